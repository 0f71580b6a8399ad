"""Reads chat messages, and adds to them without changing their shapes."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import dropwhile, groupby, takewhile
from typing import TypeVar

from langchain_core.messages import AIMessage, BaseMessage, ChatMessage, HumanMessage, SystemMessage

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


def with_context(system: SystemMessage | None, context: str) -> SystemMessage | None:
    """One system message, since many chat templates refuse a second."""
    return with_text(system or SystemMessage(""), f"Memory:\n{context}") if context else system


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
