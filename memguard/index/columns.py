"""What the indexes need of a run of memories, as arrays. Stored, it spares a load from parsing each memory."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC
from typing import Any

import numpy as np
from numpy.typing import NDArray

from memguard.giving_way import paced
from memguard.index import traits
from memguard.index.chunks import index_terms
from memguard.index.entry import Entry
from memguard.index.lexical import Postings

VERSION = 3
"""Raise this when the layout changes, or what `index_terms` or traits.py give, as a new bar for rules would."""
NOBODY = -1
"""For a name that a memory lacks, and for a neighbour that does not exist."""
_NAMED = ("speaker", "thread", "person", "private_to", "audience")
_ROW = np.dtype(
    [
        *((name, "<i8") for name in ("seq", "replaces")),
        *((name, "<f8") for name in ("time", "clock_time", "order_time")),
        *((name, "<i4") for name in ("chunks", "characters", "terms", *_NAMED)),
        *((name, "<f4") for name in ("log_terms", "fact", "safety")),
        *((name, "?") for name in ("note", "by_assistant", "may_change", "governs")),
        *((name, "?") for name in ("asks", "ends_asking", "tells_time", "names_something")),
    ]
)
_PAIR = np.dtype("<i4")


@dataclass(frozen=True, slots=True)
class Columns:
    rows: NDArray[Any]
    """One for each memory. The fields in `_NAMED` are places in `names`."""
    ids: list[str]
    names: list[Any]
    postings: Postings

    @classmethod
    def of(cls, entries: Sequence[Entry], is_speaker: Callable[[str], object]) -> Columns:
        """`is_speaker` knows the first names of those who spoke earlier."""
        words = [index_terms(entry.memory) for entry in paced(entries)]
        called = {traits.first_name(name) for name in {entry.memory.speaker for entry in entries} if name}
        places: dict[Any, int] = {}

        def row(entry: Entry, terms: int) -> tuple[Any, ...]:
            memory, purport = entry.memory, entry.reading.purport
            thread, said = (memory.thread, memory.text) if memory.speaker else (None, "")
            named = (memory.speaker, thread, traits.person_of(entry), memory.private_to, memory.audience or None)
            return (
                *(entry.seq, entry.replaces or 0),
                *(entry.time.timestamp(), entry.time.replace(tzinfo=UTC).timestamp(), entry.order[0].timestamp()),
                *(len(entry.chunks), len(memory.text), terms),
                *(NOBODY if name is None else places.setdefault(name, len(places)) for name in named),
                *(math.log1p(terms), purport.fact if purport else 1, purport.safety if purport else 0),
                *(entry.passage_vectors is not None, memory.is_turn and not memory.said_by),
                *(traits.may_change(entry), traits.may_govern(entry)),
                *("?" in said, traits.ends_asking(said), traits.tells_time(said)),
                any(name.casefold() not in called and not is_speaker(name) for name in traits.names_in(said)),
            )

        rows = np.array([row(entry, len(own)) for entry, own in paced(zip(entries, words, strict=True))], dtype=_ROW)
        return cls(rows, [entry.memory.id for entry in entries], list(places), Postings.of(words))

    @classmethod
    def from_bytes(cls, stored: bytes) -> Columns:
        start = stored.index(b"\n") + 1
        ids, names, terms, ends = json.loads(stored[:start])
        rows = np.frombuffer(stored, _ROW, len(ids), start)
        pairs = np.frombuffer(stored, _PAIR, offset=start + rows.nbytes).reshape(-1, 2)
        names = [tuple(name) if isinstance(name, list) else name for name in names]
        return cls(rows, ids, names, Postings(terms, ends, pairs, rows["terms"]))

    def as_bytes(self) -> bytes:
        head = json.dumps([self.ids, self.names, self.postings.terms, self.postings.ends], separators=(",", ":"))
        return b"".join([head.encode(), b"\n", self.rows.tobytes(), self.postings.pairs.astype(_PAIR).tobytes()])

    def __len__(self) -> int:
        return len(self.rows)

    def groups(self, field: str) -> Iterable[tuple[Any, list[int]]]:
        """Each name in a field, in order of first use, with the rows that have it."""
        rows: dict[int, list[int]] = {}
        for row, place in enumerate(self.rows[field].tolist()):
            if place != NOBODY:
                rows.setdefault(place, []).append(row)
        return ((self.names[place], own) for place, own in rows.items())

    def numbered(self, field: str, numbers: dict[str, int]) -> list[int]:
        """For each row, the number of its name in a field. New names are added to `numbers`."""
        places = self.rows[field].tolist()
        known = {p: numbers.setdefault(self.names[p], len(numbers)) for p in dict.fromkeys(places) if p != NOBODY}
        return [known.get(place, NOBODY) for place in places]
