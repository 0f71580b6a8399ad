"""Each write of an item is a memory that supersedes the last. This finds them without a scan."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from weakref import WeakKeyDictionary

from memguard.errors import InputError
from memguard.index.entry import Entry
from memguard.index.namespace import Namespace
from memguard.index.view import View
from memguard.items.fields import Piece, Value
from memguard.storage import events
from memguard.store import Store
from memguard.validation import Frozen, checked_name, validated

Path = tuple[str, ...]
ITEM = "memguard_item"
"""The metadata key under which a memory holds its item."""
_ROOT = "store"


class Stored(Frozen):
    """What a memory's metadata holds of one version of an item."""

    key: str
    stem: str
    """What the ids of all of the item's versions start with."""
    number: int
    value: Value | None = None
    """None records a deletion."""
    pieces: tuple[Piece, ...] = ()
    created_at: datetime
    updated_at: datetime
    ttl_minutes: float | None = None
    ranked: bool = True
    keeps_masked: bool = False
    """Its writer saw masks, whose values were carried over from the version before."""


@dataclass(frozen=True, slots=True)
class Version:
    entry: Entry
    stored: Stored


def namespace_of(path: Path) -> str:
    if not all(isinstance(label, str) and label and "." not in label for label in path):
        raise InputError("Each label of a namespace must be text that is not empty and has no full stop.")
    return checked_name(".".join((_ROOT, *path)), "namespace")


def path_of(namespace: str) -> Path:
    return tuple(namespace.split(".")[1:])


@dataclass
class _Keys:
    versions: dict[str, list[Version]] = field(default_factory=dict)
    entries_seen: int = 0


class Versions:
    """An erasure rebuilds a loaded namespace, and what was indexed for the old one goes with it."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._keys: WeakKeyDictionary[Namespace, _Keys] = WeakKeyDictionary()

    def by_key(self, space: Namespace) -> dict[str, list[Version]]:
        """Oldest first. The namespace must be locked."""
        keys = self._keys.setdefault(space, _Keys())
        for entry in space.entries[keys.entries_seen :]:
            if ITEM in entry.memory.metadata:
                stored = validated(Stored, entry.memory.metadata[ITEM], f"the item in {entry.memory.id!r}")
                keys.versions.setdefault(stored.key, []).append(Version(entry, stored))
            keys.entries_seen += 1
        return keys.versions

    def standing(self, view: View, namespace: str) -> Iterator[Version]:
        """The items that this caller can have now, in the order in which their keys were first written."""
        found = (current(versions, view) for versions in self.by_key(view.spaces[namespace]).values())
        return (version for version in found if version)

    def namespaces(self, prefix: Path) -> list[str]:
        """Those that start with these whole labels, in the order of their paths."""
        start = namespace_of(prefix)
        names = events.namespaces(self._store.database, start)
        return sorted((name for name in names if f"{name}.".startswith(f"{start}.") and path_of(name)), key=path_of)


def current(versions: Sequence[Version], view: View) -> Version | None:
    """None where the item is deleted, expired or erased, or is not for this caller."""
    last = next((version for version in reversed(versions) if not version.entry.retracted), None)
    if last is None or last.stored.value is None or not view.caller.may_see(last.entry.memory):
        return None
    return last if view.state_of(last.entry).in_force else None
