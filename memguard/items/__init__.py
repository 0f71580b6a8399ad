"""JSON values under a path and a key, kept as memories and read through the gate. Start at `access.py`."""
