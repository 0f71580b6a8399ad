"""A store in PostgreSQL. Only `location.py` imports it, since its driver is an extra."""
