"""The one source of truth: events, audit records and vectors. All SQL is here, and Chroma."""
