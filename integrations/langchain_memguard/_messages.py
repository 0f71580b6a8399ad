"""Reads chat messages, and adds to them without changing their shapes."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import dropwhile, filterfalse, groupby, takewhile
from typing import Any, TypeVar

from langchain_core.messages import AIMessage, BaseMessage, ChatMessage, HumanMessage, SystemMessage

from langchain_memguard._values import is_signed_thinking

Message = TypeVar("Message", bound=BaseMessage)

_SHORT_WORDS = 12
_MOST_JOINED = 3
_REFERS_BACK = re.compile(
    r"^\W*(?:and|then|also|yes|yeah|yep|sure|what about|how about)\b"
    r"|\b(?:it|its|them|those|these|again|anyway|instead|go ahead|do so|proceed|the same|(?:this|that) one)\b"
    r"|\b(?:this|that)(?:\W*$| (?:to|for|with|from|now|please)\b)",
    re.IGNORECASE,
)
_PLAIN_QUESTION = re.compile(r"^\W*(?:what|when|where|who|why|how|is|was|are|does)\b.*\?\s*$", re.I | re.DOTALL)


def with_text(message: Message, text: str) -> Message:
    """The message with a paragraph added at its end."""
    content = message.content
    if isinstance(content, str):
        return message.model_copy(update={"content": f"{content}\n\n{text}" if content else text})
    return message.model_copy(update={"content": [*content, {"type": "text", "text": f"\n\n{text}"}]})


def with_one_system(
    messages: Sequence[BaseMessage | None], context: str, *, only_leading: bool = False
) -> tuple[SystemMessage | None, list[Any]]:
    """The system messages and the context as one, since many chat templates refuse a second, and the other messages."""
    parts: list[BaseMessage] = []
    rest: list[BaseMessage] = []
    for message in filter(None, messages):
        if not is_system(message) or (only_leading and rest):
            rest.append(message)
        elif message.content and all(message.content != part.content for part in parts):  # Clients send it each turn.
            parts.append(message)
    if not (parts or context):
        return None, rest
    system = parts[0] if parts and isinstance(parts[0], SystemMessage) else SystemMessage("")
    if all(isinstance(part.content, str) for part in parts):
        content: Any = "\n\n".join(part.text for part in parts)
    else:  # Blocks may carry cache marks.
        content = [block for part in parts for block in _blocks(part)]
    system = system.model_copy(update={"content": content})
    return with_text(system, f"Memory:\n{context}") if context else system, rest


def without_earlier_thinking(messages: Sequence[BaseMessage]) -> list[Any]:
    """Signed thinking holds only under the prompt that it was made with, and each turn's context changes that."""
    this_turn, kept = len(messages) - len(since_user(messages)), []
    for message in messages[:this_turn]:
        if isinstance(message, AIMessage) and isinstance(message.content, list):
            message = message.model_copy(update={"content": list(filterfalse(is_signed_thinking, message.content))})
            if not (message.content or message.tool_calls):
                continue
        kept.append(message)
    return [*kept, *messages[this_turn:]]


def since_user(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    return list(takewhile(lambda message: not is_user(message), reversed(messages)))[::-1]


def _blocks(message: BaseMessage) -> list[Any]:
    return [{"type": "text", "text": message.content}] if isinstance(message.content, str) else message.content


def is_system(message: BaseMessage) -> bool:
    role = message.role if isinstance(message, ChatMessage) else None
    return isinstance(message, SystemMessage) or role in ("system", "developer")


def is_user(message: BaseMessage) -> bool:
    return isinstance(message, HumanMessage) or (isinstance(message, ChatMessage) and message.role in ("user", "human"))


def is_marked(message: BaseMessage) -> bool:
    """Whether it says that a program wrote it. A client can say so too, so this may only ever lower its trust."""
    return "lc_source" in message.additional_kwargs or "lc_source" in message.response_metadata


def latest_from_user(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """What the user said last, which may be several messages in a row."""
    return list(takewhile(is_user, dropwhile(lambda message: not is_user(message), reversed(messages))))[::-1]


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
    turns: list[tuple[str, bool]] = []
    blocked = False
    for from_user, group in groupby(messages, is_user):
        run = list(group)
        if from_user:
            said = "\n".join(message.text for message in run)
            if not turns or turns[-1][0] != said:  # Asking again is the same request, which an approval may cover.
                turns.append((said, blocked))
        else:
            blocked = isinstance(run[-1], AIMessage) and run[-1].response_metadata.get("memguard_action") == "block"
    return turns
