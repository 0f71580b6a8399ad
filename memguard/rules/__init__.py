"""Finds the rules that govern a request."""
