"""Chat transcripts in the OpenAI and LangChain message shapes."""

import hashlib
import unicodedata
from collections.abc import Mapping
from typing import Any

from memguard.importing import names
from memguard.importing.rows import FileError, Place, Row, Rows

_ROLES = {
    "user": "user", "human": "user",
    "assistant": "assistant", "ai": "assistant", "model": "assistant", "bot": "assistant",
    "tool": "tool", "function": "tool",
    "system": "system", "developer": "system",
}  # fmt: skip
_TRUST = {"user": "user", "assistant": "agent"}
_TEXT_BLOCKS = ("text", "input_text", "output_text")
# Items of OpenAI's Responses API that sit between the messages and have no role.
_STEPS = ("function_call", "function_call_output", "reasoning")
_KEPT = (names.FIELDS - {"id", "metadata"}) | {"timestamp", "thread_id"}
# What a message's `status` says about the call that made it. It is not a memory's status.
_CALL_STATES = ("completed", "in_progress", "incomplete", "success", "error")


def as_message(item: Any) -> dict[str, Any] | None:
    """`item` as a flat message with a `role`, or None if it is not a message."""
    match item:
        case [str(role), str() | list() as content] if role in _ROLES:
            return {"role": role, "content": content}
        case {"lc": _, "id": [*_, str(kind)], "kwargs": dict(inner)} if "Message" in kind:
            return {"role": kind.partition("Message")[0], **inner}
        case {"type": str(kind), "data": {"content": _} as inner}:
            return {"role": kind, **inner}
        case {"type": str(kind), **rest} if kind in _STEPS:
            return {"role": "tool", "content": rest.get("output")}
        case dict():
            return _flat_message(item)
    return None


def _flat_message(item: dict[str, Any]) -> dict[str, Any] | None:
    lowered = {key.strip().casefold(): value for key, value in item.items()}
    role = lowered.get("role") or lowered.get("type")
    if not isinstance(role, str) or role.strip().casefold() not in _ROLES:
        return None
    said = ("content", "tool_calls", "text") if lowered.get("role") else ("content",)
    return {**lowered, "role": role} if any(key in lowered for key in said) else None


class Conversation:
    """Turns one conversation's messages, given in order, into rows."""

    def __init__(self, shared: Mapping[str, Any]) -> None:
        self._shared = dict(shared)
        self._so_far = ""
        self._thread = ""

    def read(self, message: Mapping[str, Any], place: Place) -> Rows:
        """The row for the next message, or the reason why it has none."""
        found = Rows()
        written = str(message["role"]).strip()
        role = _ROLES.get(written.casefold(), written)
        text = _text(message.get("content", message.get("text")), place)
        if role == "system":
            # A system prompt repeats in every transcript, and often holds memories that were recalled.
            found.skipped["system message"] += 1
        elif not text:
            found.skipped["message without text"] += 1
        else:
            found.rows.append(self._row(message, role, text, place))
        return found

    def _row(self, message: Mapping[str, Any], role: str, text: str, place: Place) -> Row:
        follows = self._so_far
        said = " ".join(unicodedata.normalize("NFC", text).split())
        self._so_far = hashlib.sha256(f"{follows}\0{role}\0{said}".encode(errors="replace")).hexdigest()
        # From the opening turn alone, so that a transcript that has grown is still the same thread.
        self._thread = self._thread or f"chat-{self._so_far[:8]}"
        fields = self._shared | {name: value for name, value in message.items() if name in _KEPT and value}
        if fields.get("status") in _CALL_STATES:
            del fields["status"]
        if "thread_id" not in fields:
            fields.setdefault("thread", self._thread)
        # The role alone sets trust: a message is a model's or a tool's output, and cannot vouch for itself.
        fields |= {"text": text, "trust": _TRUST.get(role, "tool")}
        fields.setdefault("speaker", message.get("name") or role)
        return Row(fields, place, follows, own_thread=fields.get("thread") == self._thread)


def _text(content: object, place: Place) -> str:
    if content is None or isinstance(content, str | int | float):
        return "" if content is None else str(content).strip()
    if not isinstance(content, list):
        raise FileError(place, "a message's content must be text or a list of content blocks")
    parts = []
    for block in content:
        match block:
            case str(text):
                parts.append(text)
            case {"text": str(text)} if block.get("type", "text") in _TEXT_BLOCKS:
                parts.append(text)
    return "\n".join(parts).strip()
