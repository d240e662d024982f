"""The JSON API. An endpoint parses its request, calls the library and encodes the result."""
