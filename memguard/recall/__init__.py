"""The way from a request to a recorded decision."""
