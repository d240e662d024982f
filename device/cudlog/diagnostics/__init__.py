"""Device status, self-test and benchmark."""
