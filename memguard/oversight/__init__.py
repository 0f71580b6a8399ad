"""What an owner does to a store from outside a turn: audit, lint, check, copy."""
