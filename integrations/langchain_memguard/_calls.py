"""Gates a tool call of any size, and cleans what the tool returns."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.messages import ToolMessage
from langgraph.types import Command

from langchain_memguard._messages import Rewrite, masker, rewritten
from langchain_memguard._pieces import pieces
from langchain_memguard._scope import Scope
from langchain_memguard._screening import only_observes
from memguard import Action, Decision, MemGuard, Verdict, limits
from memguard.errors import InputError
from memguard.gate.text import inert
from memguard.request import describe_call

RELEASED = "memguard_released"
_ROOM_FOR_THE_NAME = 2 * limits.NAME_CHARACTERS
_NAMES_THE_GATE = re.compile(r"mem[\W_]{0,8}guard", re.IGNORECASE)


def unreadable(name: str, arguments: Any) -> str | None:
    """What to tell a model whose call cannot be judged. That is its slip to mend, not a failure of the gate."""
    try:
        describe_call(b"", name, arguments)
    except InputError as error:
        return f"Not run. {error}"
    return None


def check_call(
    guard: MemGuard, name: str, arguments: Mapping[str, Any], scope: Scope, turn: str | None
) -> list[Decision]:
    """One decision, or one for each part of a call that is longer than a request may be."""
    words, digest = describe_call(b"", name, arguments)
    if len(words) <= limits.REQUEST_CHARACTERS:
        return [guard.check_call(name, arguments, turn=turn, **scope)]
    # The gate reads no key whose value is None, yet that key ties a part's verification to this whole call.
    parts = enumerate(pieces(words, limits.REQUEST_CHARACTERS - _ROOM_FOR_THE_NAME))
    return [guard.check_call(name, {"": part, f"{digest}/{n}": None}, turn=turn, **scope) for n, part in parts]


def cleaned(result: Any, guard: MemGuard, scope: Scope, turn: Decision | None, inner: Sequence[Decision]) -> Any:
    """A tool's result with withheld values masked. `inner` are the recalls that the tool made itself."""
    if only_observes(guard.policy):
        return result
    released = [[v.namespace, v.memory_id] for decision in inner for v in decision.evidence if v.released]
    mask = masker(guard, scope, also_releasing(turn, released))

    def clean(text: str) -> str:
        # Only a tool that went through the gate may carry its notices.
        return mask(inert(text) if not inner and _NAMES_THE_GATE.search(text) else text)

    return _each_message(result, clean, {RELEASED: released} if released else {})


def also_releasing(turn: Decision | None, released: Sequence[Sequence[str]]) -> Decision | None:
    """What `guard.mask` needs to leave alone both the turn's released values and those of a tool's own recall."""
    if not released:
        return turn
    more = [
        Verdict(namespace=space, memory_id=name, action=Action.ANSWER, text="", released=True)
        for space, name in released
    ]
    evidence = (*(turn.evidence if turn else ()), *more)
    return Decision(id="", action=Action.ANSWER, enforced_action=Action.ANSWER, evidence=evidence)


def tagged(message: ToolMessage, metadata: Mapping[str, Any]) -> ToolMessage:
    return message.model_copy(update={"response_metadata": {**message.response_metadata, **metadata}})


def _each_message(result: Any, clean: Rewrite, metadata: Mapping[str, Any]) -> Any:
    if isinstance(result, list):
        return [_each_message(item, clean, metadata) for item in result]
    if isinstance(result, ToolMessage):
        return tagged(rewritten(result, clean), metadata)
    if isinstance(result, Command) and isinstance(result.update, Mapping) and "messages" in result.update:
        messages = _each_message(result.update["messages"], clean, metadata)
        return dataclasses.replace(result, update={**result.update, "messages": messages})
    return result
