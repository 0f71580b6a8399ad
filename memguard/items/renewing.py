"""Restarts an item's time to live. That writes a new version, which keeps the overrules of the last."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields
from datetime import timedelta

from memguard import writing
from memguard.grants import Overrule
from memguard.index.deriving import derive
from memguard.index.view import View
from memguard.items.changes import placed
from memguard.items.versions import ITEM, Version
from memguard.memory import Memory
from memguard.storage import events
from memguard.storage.erasure_notices import Erasures
from memguard.storage.events import Kind, NewEvent
from memguard.store import Store

_SLACK = 1.1  # A renewal grants a little extra, and most reads then need none.


@dataclass(frozen=True, slots=True)
class Renewal:
    memory: Memory
    masks: list[Overrule]
    """What erasures keep masked in the version that it follows."""
    position: int


def due(versions: Iterable[Version], view: View) -> list[Renewal]:
    """For those items whose time to live a read must restart."""
    renewals = []
    for version in versions:
        memory, stored = version.entry.memory, version.stored
        life = timedelta(minutes=stored.ttl_minutes or 0)
        if life and memory.expires_at and memory.expires_at < view.now + life:
            place = placed(stored.model_copy(update={"number": stored.number + 1}), version)
            renewed = memory.model_copy(update={**place, "expires_at": view.now + life * _SLACK})
            overrules = view.space_of(memory).grants.overrules_of(memory.id, view.now)
            renewals.append(Renewal(renewed, [own for own in overrules if own.effect == "mask"], view.position))
    return renewals


def append(store: Store, renewal: Renewal) -> None:
    """Writes nothing if another writer came first, or if an erasure has since changed what must stay masked."""
    memory = renewal.memory
    store.check_embedder()
    derived = derive([memory], store.embedder, store.reader)
    with store.database.write() as transaction:
        erasures = Erasures.since(transaction, store.key, renewal.position)
        if events.find_memory(transaction, *memory.key) or erasures.changed(memory.namespace):
            return
        writing.append(store, transaction, [memory], derived)
        if renewal.masks and (found := events.find_memory(transaction, *memory.key)):
            copies = (mask.model_copy(update={"memory_id": memory.id}) for mask in renewal.masks)
            bodies = (copy.model_dump_json(exclude={"id"}) for copy in copies)
            events.append(transaction, [NewEvent(Kind.OVERRULE, memory.namespace, body, found[0]) for body in bodies])


def across(view: View) -> View:
    """The view, with a person's overrule holding for every renewal. A copy would outlive the overrule's undoing."""
    return _AcrossRenewals(*(getattr(view, field.name) for field in fields(view)))


class _AcrossRenewals(View):
    __slots__ = ()

    def reading_overruled_by(self, memory: Memory) -> str | None:
        return next(filter(None, (View.reading_overruled_by(self, own) for own in self._alike(memory))), None)

    def opened_by(self, memory: Memory) -> str | None:
        return next(filter(None, (View.opened_by(self, own) for own in self._alike(memory))), None)

    def _alike(self, memory: Memory) -> Iterator[Memory]:
        """The memory, and the overruled versions that stem from the same `put`."""
        yield memory
        if (put := _put_of(memory)) is not None:
            space = self.space_of(memory)
            entries = (space.by_id.get(overrule.memory_id) for overrule in space.grants.overrules.values())
            yield from (entry.memory for entry in entries if entry and _put_of(entry.memory) == put)


def _put_of(memory: Memory) -> tuple[object, ...] | None:
    item = memory.metadata.get(ITEM)
    return (item.get("stem"), item.get("updated_at"), memory.text) if isinstance(item, dict) else None
