"""Masks a thread's messages while a run lasts, because other middleware sends them to models of its own."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any, TypedDict
from uuid import uuid4

from langchain_core.messages import BaseMessage, RemoveMessage
from langgraph.graph.message import REMOVE_ALL_MESSAGES

from langchain_memguard._forgetting import forgotten_for, without_forgotten
from langchain_memguard._scope import Scope
from langchain_memguard._values import masker, rewritten
from memguard import MASK, MemGuard
from memguard.results import masks_in

HIDDEN = "memguard_hidden"


class Hidden(TypedDict):
    scope: Scope
    """The run's own, whatever config resumes it."""
    originals: list[BaseMessage]
    masked: list[BaseMessage]
    """What stands in the thread for each of the originals."""


def hide(guard: MemGuard, state: Mapping[str, Any], scope: Scope) -> dict[str, Any]:
    """The update that masks the thread for this caller."""
    whole = revealed(state["messages"], state)
    mask = masker(guard, scope, ahead=whole)
    # deepagents gives no id to a message that was passed as a string or a tuple, and only an id can replace one.
    whole = [message if message.id else message.model_copy(update={"id": str(uuid4())}) for message in whole]
    masked = [rewritten(message, mask) for message in without_forgotten(forgotten_for(guard, scope), whole)]
    pairs = [(original, copy) for original, copy in zip(whole, masked, strict=True) if copy != original]
    hidden = Hidden(scope=scope, originals=[pair[0] for pair in pairs], masked=[pair[1] for pair in pairs])
    return _replacing(state, masked) | ({} if hidden == state.get(HIDDEN) else {HIDDEN: hidden})


def show(state: Mapping[str, Any]) -> dict[str, Any]:
    """The update that gives the thread its own words back."""
    return _replacing(state, revealed(state["messages"], state)) | {HIDDEN: None}


def revealed(messages: Sequence[BaseMessage], state: Mapping[str, Any]) -> list[BaseMessage]:
    """The messages with their values back. What other middleware has edited since, say to redact it, stays so."""
    hidden: Hidden | None = state.get(HIDDEN)
    pairs = zip(hidden["masked"], hidden["originals"], strict=True) if hidden else ()
    by_id = {original.id: (masked, original) for masked, original in pairs}
    return [_unmasked(message, *by_id[message.id]) if message.id in by_id else message for message in messages]


def _unmasked(message: BaseMessage, masked: BaseMessage, original: BaseMessage) -> BaseMessage:
    seen, raw = dict(masked), dict(original)
    parts = {name: _put_back(now, seen[name], raw[name]) for name, now in message if name in seen}
    return message.model_copy(update=parts)


def _put_back(now: Any, seen: Any, raw: Any) -> Any:
    """`now` is what has become of `seen`, which is `raw` with masks."""
    if repr(now) == repr(seen):
        return raw
    if repr(seen) == repr(raw):
        return now
    if all(isinstance(own, dict) for own in (now, seen, raw)):
        return {k: _put_back(own, seen[k], raw[k]) if k in seen and k in raw else own for k, own in now.items()}
    if all(isinstance(own, list) for own in (now, seen, raw)) and len(now) == len(seen) == len(raw):
        return list(map(_put_back, now, seen, raw))
    if all(isinstance(own, str) for own in (now, seen, raw)) and now.count(MASK) == seen.count(MASK):
        values = (raw[start:end] for start, end in masks_in(raw, seen))
        return re.sub(re.escape(MASK), lambda _: next(values), now)
    return now


def _replacing(state: Mapping[str, Any], messages: Sequence[BaseMessage]) -> dict[str, Any]:
    if any(old.id != new.id for old, new in zip(state["messages"], messages, strict=True)):
        return {"messages": [RemoveMessage(REMOVE_ALL_MESSAGES), *messages]}
    changed = [new for old, new in zip(state["messages"], messages, strict=True) if new != old]
    return {"messages": changed} if changed else {}
