"""Reads and rewrites chat messages without changing their shapes."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import groupby
from typing import Any, TypeVar

from langchain_core.documents import Document
from langchain_core.messages import AIMessage, BaseMessage, ChatMessage, HumanMessage, SystemMessage

from langchain_memguard._scope import Scope
from memguard import MASK, Decision, MemGuard

Rewrite = Callable[[str], str]
Message = TypeVar("Message", bound=BaseMessage)

_MOST_DEPTH = 64
_SHORTEST_VALUE = 4
_MESSAGE_PARTS = ("content", "additional_kwargs", "artifact")
_CALL_PARTS = ("tool_calls", "invalid_tool_calls", "tool_call_chunks")
# A provider refuses a block whose payload, signature or id was changed, and a model reads no words in them.
_OPAQUE = frozenset({"type", "id", "call_id", "tool_use_id", "base64", "data", "signature", "encrypted_content"})
# Some providers repeat a call's arguments in a block. In those, `id` and `data` are the tool's own names.
_ARGUMENTS = ("input", "args", "arguments")
_DATA_URL = re.compile(r"data:[\w/+.-]{1,100};base64,[\w+/=-]*")

_SHORT_WORDS = 12
_MOST_JOINED = 3
_REFERS_BACK = re.compile(
    r"^\W*(?:and|then|also|yes|yeah|yep|sure|what about|how about)\b"
    r"|\b(?:it|its|them|those|these|again|anyway|instead|go ahead|do so|proceed|the same|(?:this|that) one)\b"
    r"|\b(?:this|that)(?:\W*$| (?:to|for|with|from|now|please)\b)",
    re.IGNORECASE,
)
_PLAIN_QUESTION = re.compile(r"^\W*(?:what|when|where|who|why|how|is|was|are|does)\b.*\?\s*$", re.I | re.DOTALL)


def masker(guard: MemGuard, scope: Scope, released_by: Decision | None = None) -> Rewrite:
    """Masks the stored values that this caller may not see."""

    @cache
    def mask(text: str) -> str:
        if len(text) < _SHORTEST_VALUE:
            return text
        return guard.mask(text, namespace=scope["namespace"], caller=scope["caller"], released_by=released_by)

    return mask


def rewritten(value: Any, rewrite: Rewrite, within: tuple[int, ...] = (), *, blocks: bool = False) -> Any:
    """A copy with every text rewritten, however deep it lies in messages, documents and containers."""
    if isinstance(value, str):
        return value if _DATA_URL.fullmatch(value) else _if_changed(value, rewrite)
    if isinstance(value, int) and not isinstance(value, bool):
        return _if_changed(value, rewrite)
    if len(within) > _MOST_DEPTH or id(value) in within:
        return MASK
    within = (*within, id(value))
    if isinstance(value, BaseMessage):
        return value.model_copy(update=_message_parts(value, rewrite, within))
    if isinstance(value, Document):
        parts = {name: rewritten(getattr(value, name), rewrite, within) for name in ("id", "page_content", "metadata")}
        return value.model_copy(update=parts)
    if isinstance(value, Mapping) and blocks:
        return {
            key: inner
            if _is_opaque(key, inner, value)
            else rewritten(inner, rewrite, within, blocks=key not in _ARGUMENTS)
            for key, inner in value.items()
        }
    if isinstance(value, Mapping):
        return {_if_changed(key, rewrite): rewritten(inner, rewrite, within) for key, inner in value.items()}
    if type(value) in (list, tuple):
        return type(value)(rewritten(inner, rewrite, within, blocks=blocks) for inner in value)
    return value


def _is_opaque(key: Any, value: Any, block: Mapping[Any, Any]) -> bool:
    holds_words = key == "data" and "text" in (block.get("type"), block.get("source_type"))
    return key in _OPAQUE and isinstance(value, str) and not holds_words


def _if_changed(value: Any, rewrite: Rewrite) -> Any:
    text = str(value)
    return value if (new := rewrite(text)) == text else new


def _message_parts(message: BaseMessage, rewrite: Rewrite, within: tuple[int, ...]) -> dict[str, Any]:
    parts = {
        name: rewritten(part, rewrite, within, blocks=name != "artifact")
        for name in _MESSAGE_PARTS
        if (part := getattr(message, name, None)) is not None
    }
    for name in _CALL_PARTS:
        if calls := getattr(message, name, None):
            parts[name] = [{**call, "args": rewritten(call["args"], rewrite, within)} for call in calls]
    return parts


def with_text(message: Message, text: str) -> Message:
    """The message with a paragraph added at its end."""
    content = message.content
    if isinstance(content, str):
        return message.model_copy(update={"content": f"{content}\n\n{text}" if content else text})
    return message.model_copy(update={"content": [*content, {"type": "text", "text": f"\n\n{text}"}]})


def with_context(system: SystemMessage | None, context: str) -> SystemMessage | None:
    """One system message, since many chat templates refuse a second."""
    return with_text(system or SystemMessage(""), f"Memory:\n{context}") if context else system


def is_user(message: BaseMessage) -> bool:
    return isinstance(message, HumanMessage) or (isinstance(message, ChatMessage) and message.role in ("user", "human"))


def latest_words(messages: Sequence[BaseMessage]) -> str:
    """What the user said last, which may be several messages in a row."""
    return next((said for said, _ in reversed(_user_turns(messages))), "")


def request_of(messages: Sequence[BaseMessage]) -> str:
    """The user's latest words, after the earlier ones that they lean on, as "then send it" does."""
    parts: list[str] = []
    for said, after_block in reversed(_user_turns(messages)[-_MOST_JOINED:]):
        parts.insert(0, said)
        follows = len(said.split()) <= _SHORT_WORDS and _REFERS_BACK.search(said)
        # "What time is it?" after a refusal is a new subject. "Do it anyway" is not.
        if not follows or (after_block and _PLAIN_QUESTION.match(said)):
            break
    return " ".join(parts)


def _user_turns(messages: Sequence[BaseMessage]) -> list[tuple[str, bool]]:
    """Each turn's words, and whether the reply before it was a refusal."""
    turns, blocked = [], False
    for from_user, group in groupby(messages, is_user):
        run = list(group)
        if from_user:
            turns.append(("\n".join(message.text for message in run), blocked))
        else:
            blocked = isinstance(run[-1], AIMessage) and run[-1].response_metadata.get("memguard_action") == "block"
    return turns
