"""The review page: a local web server, and the static files that the browser runs."""
