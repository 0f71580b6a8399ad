"""Finds the memories that answer a request, and places them in time."""
