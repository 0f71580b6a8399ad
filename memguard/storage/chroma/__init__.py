"""Chroma as the vector index. It gets ledger positions and vectors, and is never the only copy of either."""
