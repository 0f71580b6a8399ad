"""Makes the next version of an item."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from memguard import limits, writing
from memguard.errors import InputError
from memguard.gate.text import MASK
from memguard.index.deriving import derive
from memguard.index.documents import document_id
from memguard.items import fields
from memguard.items.fields import Value
from memguard.items.versions import ITEM, Path, Stored, Version
from memguard.memory import Memory, Trust
from memguard.request import Request
from memguard.results import masks_in
from memguard.storage import events
from memguard.store import Store

Restore = Callable[[Value, Value, Value], Value | None]
"""Given a new value, and the old one as it is shown and as it is stored: the new one with what its masks stand for."""

CANNOT_RESTORE = (
    f"Nothing was saved. {MASK} stands for a value that you may not see, which is kept only where its line or field "
    "goes back unchanged under the same key. Change only the other parts, or save what is new under another key."
)
_LONGEST_TTL = 500_000_000  # Minutes, which is under a thousand years.


@dataclass(frozen=True, slots=True)
class Change:
    path: Path
    key: str
    value: Mapping[str, Any] | None
    """None deletes the item."""
    ttl_minutes: float | None = None
    ranked: bool = True
    holds_mask: bool = False


@dataclass(frozen=True, slots=True)
class Writer:
    store: Store
    namespace: str
    trust: Trust
    request: Request
    history: Sequence[Version]
    standing: Version | None

    def draft(self, change: Change, restore: Restore, shown: Callable[[Version], Value]) -> Memory | None:
        """None where there is nothing to delete. `shown` gives a version's value as the caller would see it."""
        caller, standing = self.request.caller, self.standing
        if change.value is None:
            return self._memory(change, None, caller.id) if standing else None
        if self.history and not caller.may_see(self.history[-1].entry.memory):
            raise InputError("Nothing was saved, because this caller may not change the item. Use another key.")
        if MASK in self.namespace or (MASK in change.key and not self.history):
            raise InputError(CANNOT_RESTORE)
        if change.key != change.key.encode(errors="replace").decode():
            raise InputError("The key holds broken Unicode. Decode it with its real encoding.")
        value = _checked_value(change.value)
        if not change.holds_mask:
            return self._memory(change, value, caller.id)
        if standing is None or (whole := restore(value, seen := shown(standing), standing.stored.value or {})) is None:
            raise InputError(CANNOT_RESTORE)
        # The values stay their subject's, or a policy that opens a person's own values would open them to the editor.
        memory = self._memory(change, whole, standing.entry.memory.about)
        [entry] = self.store.documents.entries([memory], self.request.now, self.request.namespaces)
        if _reveals(shown(Version(entry, Stored(**memory.metadata[ITEM]))), restore(value, seen, seen), whole):
            raise InputError(CANNOT_RESTORE)  # The edit dropped the words that marked a value as sensitive.
        return memory

    def _memory(self, change: Change, value: Value | None, about: str | None) -> Memory:
        last, now, ttl = self.history[-1] if self.history else None, self.request.now, change.ttl_minutes
        if ttl is not None and not (isinstance(ttl, int | float) and 0 < ttl <= _LONGEST_TTL):
            raise InputError(f"`ttl` must be a number of minutes above 0 and at most {_LONGEST_TTL:,}, or None.")
        key = last.stored.key if last else change.key
        text, pieces = ("(deleted)", []) if value is None else fields.as_text(key, value, self.store.reader)
        stored = Stored(
            key=key,
            stem=last.stored.stem if last else "item" + document_id(self.store.key, f"key {key}").removeprefix("doc"),
            number=1 + max((version.stored.number for version in self.history), default=0),
            value=value,
            pieces=tuple(pieces),
            created_at=self.standing.stored.created_at if self.standing else now,
            updated_at=now,
            ttl_minutes=ttl,
            ranked=change.ranked and bool(pieces),
            keeps_masked=change.holds_mask,
        )
        record = {
            **placed(stored, last),
            "text": text,
            "namespace": self.namespace,
            "status": "archived" if value is None else "active",
            "expires_at": ttl and now + timedelta(minutes=ttl),
            "trust": self.trust,
            "about": about,
            "thread": self.request.thread,
        }
        return Memory.from_record(record, "this item")


def append(store: Store, memories: Sequence[Memory]) -> bool:
    """False, with nothing written, if another writer has added one of these versions first."""
    if memories:
        store.check_embedder()
        derived = derive(memories, store.embedder, store.reader)
        with store.database.write() as transaction:
            taken = any(events.find_memory(transaction, *memory.key) for memory in memories)
            if taken or not all(
                events.find_memory(transaction, m.namespace, m.supersedes) for m in memories if m.supersedes
            ):
                return False
            writing.append(store, transaction, memories, derived)
    return True


def placed(stored: Stored, last: Version | None) -> dict[str, Any]:
    """Writers who follow the same version choose the same id, so only one of them succeeds."""
    return {
        "id": f"{stored.stem}-{stored.number}",
        "supersedes": last and last.entry.memory.id,
        "metadata": {ITEM: stored.model_dump(mode="json", exclude_defaults=True)},
    }


def _checked_value(value: Mapping[str, Any]) -> Value:
    if not isinstance(value, Mapping):
        raise InputError("An item's value must be a mapping.")
    try:
        plain: Value = Memory(text="-", metadata={ITEM: {"value": dict(value)}}).metadata[ITEM]["value"]
    except ValueError:
        plain = {}
    if value and not plain:  # Outside the handler, since the first error may quote the value.
        raise InputError(
            f"Nothing was saved. An item's value must be JSON of at most {limits.METADATA_CHARACTERS:,} characters, "
            f"nested at most {limits.METADATA_DEPTH - 2} deep. Split a larger one over several keys."
        )
    return plain


def _reveals(shown: Any, known: Any, raw: Any) -> bool:
    """Whether `shown` has any part of `raw` in view that is masked in `known`."""
    if shown == MASK or known == raw:
        return False
    if isinstance(known, dict):
        return _reveals([*shown, *shown.values()], [*known, *known.values()], [*raw, *raw.values()])
    if isinstance(known, list):
        return any(map(_reveals, shown, known, raw))
    if not isinstance(raw, str):
        return True
    was, now = ({at for own in masks_in(raw, text.rstrip(" ")) for at in range(*own)} for text in (known, shown))
    return any(raw[at].isalnum() for at in was - now)
