"""Turns an item of another LangGraph store into its next version here."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from memguard.errors import InputError
from memguard.items.changes import Change, Writer
from memguard.items.versions import ITEM, Path
from memguard.memory import TRUST_RANK, Memory, Trust


@dataclass(frozen=True, slots=True)
class Copied:
    """An item as its source holds it. Its times have zones."""

    path: Path
    key: str
    value: Any
    created_at: datetime
    updated_at: datetime
    expires_at: datetime | None = None
    ttl_minutes: float | None = None
    trust: Trust = "agent"


def as_memory(item: Copied, writer: Writer) -> Memory | None:
    """A new version with the item's own dates, or the stored one that equals it. None where a later write stands."""
    if not isinstance(item.value, Mapping):
        raise InputError("An item's value must be a mapping.")
    written = min(item.updated_at, writer.request.now)  # A source whose clock is ahead must not hide its items.
    writer = replace(writer, request=replace(writer.request, now=written))
    # Masks in a copied value stand for nothing of ours, so there is nothing to restore or to show.
    memory = writer.draft(Change(item.path, item.key, item.value, item.ttl_minutes), lambda *_: None, lambda _: {})
    if memory is None:
        return None
    if writer.history:
        last = writer.history[-1]
        if last.stored.value == memory.metadata[ITEM].get("value"):
            return last.entry.memory
        if last.stored.updated_at > item.updated_at or TRUST_RANK[last.entry.memory.trust] > TRUST_RANK[item.trust]:
            return None
    stored = {**memory.metadata[ITEM], "created_at": item.created_at.isoformat()}
    return memory.model_copy(update={"metadata": {ITEM: stored}, "created_at": written, "expires_at": item.expires_at})
