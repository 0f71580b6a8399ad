"""What an erasure leaves so that an import can know the memory again: keyed digests, and none of its words."""

from __future__ import annotations

import hmac
import json
from collections.abc import Mapping, Sequence
from typing import Any

from memguard.admin.quotations import words
from memguard.memory import Memory
from memguard.storage import events
from memguard.storage.events import Kind
from memguard.store import Store


def tombstone(key: bytes, namespace: str, memory: Mapping[str, Any]) -> str:
    """The body of the event that erases a memory, from the memory's own body."""
    return events.as_body(content=_content(key, namespace, memory), id=_digest(key, namespace, memory["id"]))


def erased(store: Store, memories: Sequence[Memory]) -> list[bool]:
    gone = {json.loads(body).get("content") for _, _, _, body, _ in events.changes(store.database, Kind.ERASE)} - {None}
    bodies = ((m.namespace, m.model_dump(mode="json", include={"text", "speaker", "created_at"})) for m in memories)
    return [_content(store.key, *body) in gone for body in bodies] if gone else [False] * len(memories)


def had_id(store: Store, seq: int, namespace: str, memory_id: str) -> bool:
    bodies = events.bodies_about(store.database, seq, Kind.ERASE)
    return any(json.loads(body).get("id") == _digest(store.key, namespace, memory_id) for body in bodies)


def _content(key: bytes, namespace: str, memory: Mapping[str, Any]) -> str:
    """Without the id, which a file may give anew. The same words, said at another time, are another turn."""
    speaker = memory.get("speaker")
    return _digest(
        key, namespace, words(memory["text"]) or memory["text"], speaker, speaker and memory.get("created_at")
    )


def _digest(key: bytes, *parts: object) -> str:
    return hmac.digest(key, json.dumps(["erased", *parts]).encode(), "sha256").hex()[:16]
