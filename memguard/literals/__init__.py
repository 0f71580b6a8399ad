"""Matches the commands, paths, tools and code that a rule names against an act."""

from memguard.literals.literals import Literals, read_literals

__all__ = ["Literals", "read_literals"]
