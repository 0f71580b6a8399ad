"""Which of a thread's human messages are the caller's own words. Summaries, graders and other agents write some too."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import takewhile
from typing import NotRequired, TypedDict

from langchain_core.messages import AIMessage, BaseMessage

from langchain_memguard._messages import is_marked, is_user, latest_from_user, since_user
from langchain_memguard._scope import Scope


class Turn(TypedDict):
    heard: list[str | None]
    """The ids of the human messages that this turn or an earlier one has met."""
    own: list[str | None]
    """Those with which the run began. No others can be the caller's."""
    scope: Scope | None
    """Set by the first recall, so that a resumed run is judged as its caller's whatever config resumes it."""
    ended: bool
    refused: NotRequired[dict[str, list[str]]]
    follows: NotRequired[list[str | None]]
    """The ids of what came after the last human message before this run, which need not bring one of its own."""


def opened(messages: Sequence[BaseMessage], last: Turn | None) -> Turn:
    heard = set(last.get("heard", ()) if last else ())
    own = [message.id for message in latest_from_user(messages) if message.id not in heard]
    follows = [message.id for message in since_user(messages)]
    return Turn(heard=human_ids(messages), own=own, scope=None, ended=False, follows=follows)


def human_ids(messages: Sequence[BaseMessage]) -> list[str | None]:
    return [message.id for message in messages if is_user(message)]


def unheard(messages: Sequence[BaseMessage], turn: Turn) -> list[BaseMessage]:
    """The human messages that the model is about to answer, and that the turn has not met."""
    heard = set(turn.get("heard", ()))
    return [message for message in since_reply(messages) if is_user(message) and message.id not in heard]


def without_summaries(messages: Sequence[BaseMessage], turn: Turn) -> list[BaseMessage]:
    """A summary that this run put before the request is history. One that came with the input may be a client's."""
    heard = set(turn.get("heard", ()))
    ahead = takewhile(lambda message: message.id not in heard, messages)
    added = {message.id for message in ahead if is_marked(message) and message is not messages[-1]}
    return [message for message in messages if message.id not in added]


def since_reply(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    return list(takewhile(lambda message: not isinstance(message, AIMessage), reversed(messages)))[::-1]
