"""The append-only log that is the one source of truth."""
