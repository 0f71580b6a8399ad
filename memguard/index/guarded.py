"""Something that must be masked where it is repeated, and the memories that hold it."""

from __future__ import annotations

from dataclasses import dataclass, field

from memguard.index.entry import Entry
from memguard.reading.types import Span


@dataclass(slots=True, eq=False)
class Guarded:
    """One value or statement, as read in one way. A text is searched for it once, however many memories hold it."""

    read_as: Span
    """Only its `kind` and `by` count."""
    holders: list[Entry] = field(default_factory=list)
    """In the order of the ledger."""

    def held_by(self, entry: Entry) -> None:
        if entry not in self.holders[-1:]:
            self.holders.append(entry)

    def at(self, start: int, end: int) -> Span:
        return Span(start=start, end=end, kind=self.read_as.kind, by=self.read_as.by)
