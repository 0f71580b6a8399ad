"""Leaves erased records out of an import, without making current what they had replaced."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from memguard.export_format import Added, Change, History, Outdated, Published, Retracted, subject_of
from memguard.memory import Key, Memory


def history_without(erased: Sequence[Memory], new: Sequence[Memory], history: History | None) -> History | None:
    """The history with which to store `new`, with its chains closed over `erased`. None if it needs none."""
    gone, now = {memory.key for memory in erased}, datetime.now(UTC)
    if history is None:
        if not any(m.supersedes for m in erased) and gone.isdisjoint((m.namespace, m.supersedes) for m in new):
            return None
        lines = {m.key: Added(event="add", at=now, memory=m, replaces=m.supersedes) for m in (*new, *erased)}
        history = History("default", lines, ())
    # A replacement that was never true outdates nothing.
    retracted = {subject_of(change) for change in history.changes if isinstance(change, Retracted)}
    outdated = {
        (key[0], older): history.added[key].at
        for key in sorted(gone - retracted)
        if (older := _surviving(key, history.added, gone))
    }
    changes: list[Change] = [c for c in history.changes if isinstance(c, Published) or subject_of(c) not in gone]
    known = {subject_of(change) for change in changes if isinstance(change, Outdated)}
    changes += [
        Outdated(event="outdated", at=at, namespace=key[0], memory_id=key[1])
        for key, at in outdated.items()
        if key not in known
    ]
    added = {
        m.key: history.added[m.key].model_copy(update={"replaces": _surviving(m.key, history.added, gone)}) for m in new
    }
    return replace(history, added=added, changes=tuple(changes))


def _surviving(key: Key, added: Mapping[Key, Added], gone: set[Key]) -> str | None:
    """The id of the nearest memory that this one replaces, and that is not erased."""
    seen = set()
    while (older := added[key].replaces) and (key := (key[0], older)) in gone:
        if key in seen:
            return None
        seen.add(key)
    return older
