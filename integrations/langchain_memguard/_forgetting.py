"""Masks, in the earlier messages of a conversation, what a person has asked to have forgotten."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby
from typing import Any

from langchain_core.messages import BaseMessage, convert_to_messages

from langchain_memguard._messages import is_marked, is_system, is_user
from langchain_memguard._scope import Scope
from langchain_memguard._values import Path, rewritten
from memguard import MASK, Forgotten, MemGuard
from memguard.results import masked_outside_payloads, masks_in


def forgotten_for(guard: MemGuard, scope: Scope) -> Forgotten:
    return guard.forgotten(namespace=scope["namespace"], caller=scope["caller"], thread=scope["thread"])


def without_forgotten(forgotten: Forgotten, history: Any, *, is_over: bool = False) -> Any:
    """The history in its own shape. The turn in progress stays as it is, unless the history `is_over` before it."""
    if not forgotten:
        return history
    if not isinstance(history, list | tuple):
        return _masked(forgotten, history, "", whole=False)
    messages = [_as_message(item) for item in history]
    said = _last_said(messages)
    starts = [place for place, words in enumerate(said) if not place or words is not said[place - 1]]
    this_turn = starts[-1] if said and said[-1] and not is_over else len(said)
    wiped = max((place for place in starts if any(map(forgotten.wiped_by, said[place]))), default=0)
    taken = {id(said[place]): any(map(forgotten.took, said[place])) for place in starts}
    kept = list(history)
    for place, (message, words) in enumerate(zip(messages[:this_turn], said, strict=False)):
        if not (message and is_system(message)):  # A user's words must never hide an owner's.
            whole = place < wiped or taken[id(words)]
            kept[place] = _masked(forgotten, kept[place], words[-1] if words else "", whole=whole)
    return kept


def _last_said(messages: Sequence[BaseMessage | None]) -> list[list[str]]:
    """For each message, the user's messages that it is among or follows: each alone, and joined as capture does."""
    found: list[list[str]] = []
    said: list[str] = []
    for from_user, group in groupby(messages, lambda own: bool(own and is_user(own) and not is_marked(own))):
        run = list(group)
        if from_user:
            texts = [message.text for message in run if message]
            said = [*texts, "\n".join(texts)]
        found += [said] * len(run)
    return found


def _masked(forgotten: Forgotten, message: Any, after: str, *, whole: bool) -> Any:
    """A reply can say a thing in any words, so one to a forgotten turn keeps only its ids, names and the like."""

    def mask(text: str, _: Path) -> str:
        if whole and len(text.split(maxsplit=1)) > 1:
            return MASK
        return masked_outside_payloads(text, masks_in(text, forgotten.mask(text, after=after)))

    return rewritten(message, mask)


def _as_message(item: Any) -> BaseMessage | None:
    """None for an application's own format."""
    try:
        return convert_to_messages([item])[0]
    except (ValueError, NotImplementedError, TypeError):
        return None
