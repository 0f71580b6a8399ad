"""The evidence lane and the rule lane."""
