"""Rewrites every text in a value of any shape, and keeps the shape."""

from __future__ import annotations

import copy
import dataclasses
import re
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from langchain_core.messages import BaseMessage
from pydantic import BaseModel

from langchain_memguard._scope import Scope
from memguard import MASK, Decision, MemGuard
from memguard.results import masked_outside_payloads, masks_in

Path = tuple[str | int, ...]
"""The keys, field names and indexes that lead to a text."""
Rewrite = Callable[[str, Path], str]

_MOST_DEPTH = 64
_SHORTEST_VALUE = 4
_CALL_PARTS = ("tool_calls", "invalid_tool_calls", "tool_call_chunks")
# A provider refuses a block whose payload, signature or id was changed, and a model reads no words in them.
_OPAQUE = re.compile(r"type|id|call_id|tool_use_id|base64|data|encrypted_content|\w*signatures?_*", re.IGNORECASE)
# Some blocks hold a call's arguments or a tool's data. In those, `id` and `data` are the tool's own names.
_OWN_DATA = ("input", "args", "arguments", "json")
_ADDRESSES = ("url", "image_url", "source", "file_uri")


def masker(guard: MemGuard, scope: Scope, released_by: Decision | None = None, ahead: Any = None) -> Rewrite:
    """Masks the stored values that this caller may not see. All the texts in `ahead` take one look at the store."""
    done: dict[str, str] = {}

    def fetch(every: Iterable[str]) -> None:
        if texts := [text for text in every if len(text) >= _SHORTEST_VALUE and text not in done]:
            seen = guard.mask_many(texts, namespace=scope["namespace"], caller=scope["caller"], released_by=released_by)
            for text, own in zip(texts, seen, strict=True):
                done[text] = masked_outside_payloads(text, masks_in(text, own))

    def mask(text: str, _: Path) -> str:
        fetch([text])
        return done.get(text, text)

    found: dict[str, str] = {}
    rewritten(ahead, lambda text, _: found.setdefault(text, text))
    fetch(found)
    return mask


def rewritten(value: Any, rewrite: Rewrite, path: Path = (), *, blocks: bool = False) -> Any:
    """The value itself where no text changes, and otherwise a copy. `blocks` says that it is a message's content."""
    return _Walk(rewrite).of(value, path, blocks=blocks)


def is_signed_thinking(block: Any) -> bool:
    """Whether it is a signed block of Anthropic, Bedrock or Gemini, in its own form or in LangChain's standard one."""
    if not isinstance(block, Mapping):
        return False
    kind = block.get("type")
    if kind == "non_standard":
        return is_signed_thinking(block.get("value"))
    parts = (block, block.get("extras"), block.get("reasoning_content"))
    signed = any(part.get("signature") or part.get("redacted_content") for part in parts if isinstance(part, Mapping))
    return kind == "redacted_thinking" or (signed and kind in ("thinking", "reasoning", "reasoning_content"))


@dataclasses.dataclass
class _Walk:
    rewrite: Rewrite
    _within: list[int] = dataclasses.field(default_factory=list)
    _edits: int = 0
    _looped: set[int] = dataclasses.field(default_factory=set)

    def of(self, value: Any, path: Path, *, blocks: bool = False) -> Any:
        if value is None or isinstance(value, bool | type):
            return value
        if id(value) in self._within:
            self._looped.add(id(value))
            return MASK
        if len(self._within) > _MOST_DEPTH:
            self._edits += 1
            return MASK
        self._within.append(id(value))
        try:
            edits, new = self._edits, self._by_shape(value, path, blocks)
            # A reference back is cut only in a copy, where it would lead to the unmasked original.
            return value if id(value) in self._looped and edits == self._edits else new
        finally:
            self._within.pop()

    def _by_shape(self, value: Any, path: Path, blocks: bool) -> Any:
        if isinstance(value, BaseMessage):
            return self._message(value, path)
        if isinstance(value, Mapping):
            return self._mapping(value, path, blocks)
        if isinstance(value, BaseModel):
            changes = self._changes(dict(value), path)
            return value.model_copy(update=changes) if changes else value
        if dataclasses.is_dataclass(value):
            changes = self._changes({own.name: getattr(value, own.name) for own in dataclasses.fields(value)}, path)
            changed = copy.copy(value) if changes else value
            for name, inner in changes.items():
                object.__setattr__(changed, name, inner)  # It may be frozen.
            return changed
        if isinstance(value, tuple) and hasattr(value, "_asdict"):
            changes = self._changes(value._asdict(), path)
            return value._replace(**changes) if changes else value  # type: ignore[attr-defined]
        if isinstance(value, list | tuple | set | frozenset | deque):
            return self._items(value, path, blocks)
        # Any other object reaches a model as its text.
        text = value.decode(errors="replace") if isinstance(value, bytes | bytearray) else str(value)
        if isinstance(value, bytes | bytearray) and ("\ufffd" in text or "\0" in text):
            return value
        if (new := self.rewrite(text, path)) == text:
            return value
        self._edits += 1
        return new.encode() if isinstance(value, bytes | bytearray) else new

    def _changes(self, parts: Mapping[Any, Any], path: Path, *, blocks: bool = False) -> dict[Any, Any]:
        changes: dict[Any, Any] = {}
        for key, inner in parts.items():
            if not (blocks and _is_opaque(key, inner, parts)):
                new = self.of(inner, (*path, _name(key, parts)), blocks=blocks and key not in _OWN_DATA)
                changes |= {} if new is inner else {key: new}
        return changes

    def _mapping(self, value: Mapping[Any, Any], path: Path, blocks: bool) -> Any:
        changes = self._changes(value, path, blocks=blocks)
        keys = {} if blocks else {key: new for key in value if (new := self.of(key, ())) is not key}
        if not (changes or keys):
            return value
        changed: dict[Any, Any] = {}
        for key, inner in value.items():
            name = keys.get(key, key)
            changed[f"{name} {len(changed)}" if name in changed else name] = changes.get(key, inner)
        return changed

    def _items(self, value: Any, path: Path, blocks: bool) -> Any:
        pair = isinstance(value, tuple) and len(value) == 2 and isinstance(value[0], str) and value[0].isidentifier()
        new = [self.of(item, (*path, value[0] if pair and n else n), blocks=blocks) for n, item in enumerate(value)]
        if all(after is before for after, before in zip(new, value, strict=True)):
            return value
        if blocks:  # A provider would fetch a masked address, and fail. It refuses thinking that was edited.
            kept = [
                after
                for after, before in zip(new, value, strict=True)
                if after is before or (_address(after) == _address(before) and not is_signed_thinking(before))
            ]
            new = kept or [{"type": "text", "text": MASK}]
        return next(kind for kind in (list, tuple, set, frozenset, deque) if isinstance(value, kind))(new)

    def _message(self, message: BaseMessage, path: Path) -> BaseMessage:
        parts = {
            "content": self.of(message.content, path, blocks=True),
            "additional_kwargs": self.of(message.additional_kwargs, path, blocks=True),
        }
        if hasattr(message, "artifact"):
            parts["artifact"] = self.of(message.artifact, path)
        for name in _CALL_PARTS:
            if calls := getattr(message, name, None):
                parts[name] = [{**call, "args": self.of(call["args"], path)} for call in calls]
        return message.model_copy(update=parts)


def _name(key: Any, parts: Mapping[Any, Any]) -> str:
    """In `{"name": "PIN", "value": 4821}`, what the value is stands beside it."""
    if str(key).lower() != "value":
        return str(key)
    names = (inner for other, inner in parts.items() if str(other).lower() in ("name", "key", "label", "field"))
    return next((name for name in names if isinstance(name, str)), str(key))


def _is_opaque(key: Any, value: Any, block: Mapping[Any, Any]) -> bool:
    if key == "data" and ("text" in (block.get("type"), block.get("source_type")) or " " in str(value)):
        return False
    return bool(_OPAQUE.fullmatch(str(key))) and (isinstance(value, str) or "signature" in key.lower())


def _address(block: Any) -> Any:
    if not isinstance(block, Mapping) or block.get("type") in ("text", "search_result"):
        return None
    inner = next((block[key] for key in _ADDRESSES if key in block), None)
    return inner if isinstance(inner, str) else _address(inner)
