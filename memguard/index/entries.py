"""A namespace's entries. Most stay as they were stored until something needs them."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import TypeVar, cast, overload

from memguard.index import sizing
from memguard.index.deriving import gist_of, parsed_entry
from memguard.index.entry import Entry
from memguard.storage.database import Row
from memguard.storage.events import derived_in

Name = TypeVar("Name", bound=Hashable)


class Entries(Sequence[Entry]):
    def __init__(self) -> None:
        self._held: list[Entry | Row] = []
        self.size = 0
        """In bytes, by estimate. It grows as they are parsed."""

    def extend(self, held: Sequence[Entry] | Sequence[Row]) -> None:
        """A row is one of `events.rows`."""
        self._held += held
        if held and isinstance(held[0], Entry):
            self.size += sum(map(sizing.of_entry, cast("Sequence[Entry]", held)))
        else:
            self.size += sizing.of_rows(cast("Sequence[Row]", held))

    def __len__(self) -> int:
        return len(self._held)

    @overload
    def __getitem__(self, slot: int) -> Entry: ...
    @overload
    def __getitem__(self, slot: slice) -> list[Entry]: ...
    def __getitem__(self, slot: int | slice) -> Entry | list[Entry]:
        if isinstance(slot, slice):
            return [self[one] for one in range(len(self))[slot]]
        if not isinstance(entry := self._held[slot], Entry):
            row, entry = entry, parsed_entry(entry)
            self._held[slot] = entry
            self.size += sizing.of_entry(entry) - sizing.of_rows([row])
        entry.slot = int(slot) % len(self._held)
        return entry

    def gists(self, slots: Iterable[int]) -> list[bytes]:
        """Without parsing anything."""
        held = (self._held[slot] for slot in slots)
        return [own.gist if isinstance(own, Entry) else gist_of(derived_in(own)) for own in held]


class Lookup(Mapping[Name, Entry]):
    """The entries by one of their names."""

    def __init__(self, entries: Entries) -> None:
        self._entries = entries
        self.slots: dict[Name, int] = {}

    def __getitem__(self, name: Name) -> Entry:
        return self._entries[self.slots[name]]

    def __contains__(self, name: object) -> bool:
        return name in self.slots

    def __iter__(self) -> Iterator[Name]:
        return iter(self.slots)

    def __len__(self) -> int:
        return len(self.slots)
