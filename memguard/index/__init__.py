"""In-memory indexes of one namespace. All are derived from the ledger, and can be rebuilt."""
