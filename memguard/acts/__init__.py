"""Parses what a request or a tool call would do."""
