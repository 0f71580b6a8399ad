"""What a store's owner does: audit, grant, lint, check, back up, export and erase."""
