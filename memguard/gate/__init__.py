"""The pure decision, and its rendering for a model."""
