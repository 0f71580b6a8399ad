"""Writes to the ledger, and keeps the indexes caught up with it."""
