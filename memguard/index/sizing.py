"""How many bytes of a process its loaded memories take. The figures are fitted to benchmarks/loaded_size.py."""

from __future__ import annotations

from collections.abc import Sequence
from operator import itemgetter

from memguard.index.entry import Entry
from memguard.storage.database import Row
from memguard.storage.events import BODY, PASSAGE_VECTORS, READING, VECTORS

_NAMESPACE = 24_000
_INDEXED_MEMORY = 1_200
_INDEXED_CHARACTER = 8  # Its terms, and the vectors of its chunks.
_RULE = 7_000
_ROW = 800
_ENTRY = 4_000
_METADATA_CHARACTER = 3
_PASSAGE = 1_000
_SPAN = 2_500


def of_indexes(memories: int, characters: int, rules: int) -> int:
    return _NAMESPACE + _INDEXED_MEMORY * memories + _INDEXED_CHARACTER * characters + _RULE * rules


def of_rows(rows: Sequence[Row]) -> int:
    """Memories that stay as they were stored."""
    columns = (map(itemgetter(place), rows) for place in (BODY, VECTORS, READING, PASSAGE_VECTORS))
    return _ROW * len(rows) + sum(sum(map(len, column)) for column in columns)


def of_entry(entry: Entry) -> int:
    memory, reading = entry.memory, entry.reading
    vectors = (entry.passage_vectors, entry.rule_vectors, entry.example_vectors)
    return (
        _ENTRY
        + len(memory.text)
        + (_METADATA_CHARACTER * len(repr(memory.metadata)) if memory.metadata else 0)
        + _PASSAGE * len(reading.passages)
        + _SPAN * len(reading.spans)
        + sum(own.nbytes for own in vectors if own is not None)
    )
