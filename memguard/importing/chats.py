"""Chat transcripts in the OpenAI and LangChain message shapes."""

import hashlib
import unicodedata
from collections import Counter
from collections.abc import Mapping
from typing import Any

from memguard import limits
from memguard.importing import names
from memguard.importing.lookalikes import label_meant
from memguard.importing.rows import FileError, Place, Row, Rows
from memguard.importing.speakers import TRUST, role_of

UNKNOWN_ITEM = "item of an unknown kind"
_TEXT_BLOCKS = ("text", "input_text", "output_text")
# Items of OpenAI's Responses API that sit between the messages and have no role.
_STEPS = ("function_call", "function_call_output", "reasoning")
_OWN_FIELDS = ("role", "type", "name", "content", "text", "tool_calls")
_KEPT = (names.FIELDS - {"id", "metadata"}) | set(names.ALIASES)
# What the `status` of a message or an envelope says about the call that made it. It is not a memory's status.
_CALL_STATES = ("completed", "inprogress", "incomplete", "success", "succeeded", "ok", "200", "error")


def is_call_state(status: object) -> bool:
    """Whether a `status` is that of a call to a service."""
    return names.squeeze(str(status)) in _CALL_STATES


def as_message(item: Any) -> dict[str, Any] | None:
    """`item` as a flat message with a `role`, or None if it is not a message."""
    match item:
        case [str(role), str() | list() as content] if role_of(role):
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
    lowered = {_lowered(key): value for key, value in item.items()}
    role = lowered.get("role") or lowered.get("type")
    if not role_of(role):
        return None
    said = ("content", "tool_calls", "text") if lowered.get("role") else ("content",)
    return {**lowered, "role": role} if any(key in lowered for key in said) else None


def _lowered(key: str) -> str:
    return name if (name := key.strip().casefold()) in _OWN_FIELDS else key


def _is_kept(name: str, value: object) -> bool:
    if name == "metadata":
        return isinstance(value, dict)
    return name in _KEPT or (name not in _OWN_FIELDS and bool(label_meant(name, value)))


class Conversation:
    """Turns one conversation's messages, given in order, into rows."""

    def __init__(self, shared: Mapping[str, Any], *, user: str | None = None) -> None:
        self._shared = dict(shared)
        self._user = user
        self._so_far = ""
        self._thread = ""

    def read(self, message: Mapping[str, Any], place: Place, extras: Mapping[str, Any]) -> Rows:
        """The row for the next message, with `extras` as further fields, or the reason why it has none."""
        found = Rows()
        written = str(message["role"]).strip()
        role = role_of(written) or written
        content = message.get("content", message.get("text"))
        text = _text(content, place)
        if role == "system":
            # A system prompt repeats in every transcript, and often holds memories that were recalled.
            found.skipped["system message"] += 1
        elif not text:
            found.skipped["message without text"] += 1
        elif len(text) > limits.TEXT_CHARACTERS:
            # One pasted log must not keep years of conversations out.
            found.skipped[f"message of over {limits.TEXT_CHARACTERS:,} characters"] += 1
        else:
            own = {name: value for name, value in message.items() if _is_kept(name, value)}
            found.rows.append(self._row({**own, **extras}, message.get("name") or role, role, text, place))
            blocks = content if isinstance(content, list) else []
            others = sum(_words_of(block) is None for block in blocks) + bool(message.get("tool_calls"))
            found.skipped += Counter({"part of a message that is not text": others})
        return found

    def _row(self, own: Mapping[str, Any], speaker: str, role: str, text: str, place: Place) -> Row:
        follows = self._so_far
        said = " ".join(unicodedata.normalize("NFC", text).split())
        self._so_far = hashlib.sha256(f"{follows}\0{role}\0{said}".encode(errors="replace")).hexdigest()
        # From the opening turn alone, so that a transcript that has grown is still the same thread.
        self._thread = self._thread or f"chat-{self._so_far[:8]}"
        fields = self._shared | {name: value for name, value in own.items() if value}
        if is_call_state(fields.get("status")):
            del fields["status"]
        if "thread_id" not in fields:
            fields.setdefault("thread", self._thread)
        # The role alone sets trust: a message is a model's or a tool's output, and cannot vouch for itself.
        fields |= {"text": text, "trust": TRUST.get(role, "tool")}
        fields.setdefault("speaker", speaker)
        return Row(fields, place, follows, own_thread=fields.get("thread") == self._thread, user=self._user)


def _text(content: object, place: Place) -> str:
    if content is None or isinstance(content, str | int | float):
        return "" if content is None else str(content).strip()
    if not isinstance(content, list):
        raise FileError(place, "a message's content must be text or a list of content blocks")
    return "\n".join(words for block in content if (words := _words_of(block)) is not None).strip()


def _words_of(block: object) -> str | None:
    match block:
        case str(text):
            return text
        case {"text": str(text), **rest} if rest.get("type", "text") in _TEXT_BLOCKS:
            return text
    return None
