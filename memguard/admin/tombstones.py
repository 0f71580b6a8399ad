"""What an erasure leaves so that an import can know the memory again: keyed digests, and none of its words."""

from __future__ import annotations

import hmac
import json
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from pydantic_core import to_jsonable_python

from memguard.admin.quotations import words
from memguard.giving_way import paced
from memguard.memory import Memory
from memguard.storage import events
from memguard.storage.events import Kind
from memguard.store import Store
from memguard.validation import in_utc


def tombstone(key: bytes, namespace: str, memory: Mapping[str, Any]) -> str:
    """The body of the event that erases a memory, from the memory's own body."""
    return events.as_body(content=_content(key, namespace, _in_utc(memory)), id=_digest(key, namespace, memory["id"]))


def erased(store: Store, memories: Sequence[Memory]) -> list[bool]:
    # A page at a time, since every tenant's erasures are among them, and every turn needs the connection.
    rows = events.scan(store.database, events.STORE_WIDE, memories=False, after=0, upto=events.position(store.database))
    gone = {json.loads(body).get("content") for _, _, kind, _, body in paced(rows) if kind == Kind.ERASE} - {None}
    bodies = ((m.namespace, m.model_dump(mode="json", include={"text", "speaker", "created_at"})) for m in memories)
    if not gone:
        return [False] * len(memories)
    # A store of format 2 may hold the digest of a time as it was written, with its offset.
    return [any(_content(store.key, name, own) in gone for own in (_in_utc(body), body)) for name, body in bodies]


def had_id(store: Store, seq: int, namespace: str, memory_id: str) -> bool:
    bodies = events.bodies_about(store.database, seq, Kind.ERASE)
    return any(json.loads(body).get("id") == _digest(store.key, namespace, memory_id) for body in bodies)


def _in_utc(memory: Mapping[str, Any]) -> Mapping[str, Any]:
    """A turn is the same in whatever zone its time is written."""
    said_at = memory.get("created_at")
    return {**memory, "created_at": said_at and to_jsonable_python(in_utc(datetime.fromisoformat(said_at)))}


def _content(key: bytes, namespace: str, memory: Mapping[str, Any]) -> str:
    """Without the id, which a file may give anew. The same words, said at another time, are another turn."""
    speaker = memory.get("speaker")
    return _digest(
        key, namespace, words(memory["text"]) or memory["text"], speaker, speaker and memory.get("created_at")
    )


def _digest(key: bytes, *parts: object) -> str:
    return hmac.digest(key, json.dumps(["erased", *parts]).encode(), "sha256").hex()[:16]
