"""Gates a tool call of any size."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from langchain_memguard._pieces import pieces
from langchain_memguard._scope import Scope
from langchain_memguard._screening import only_observes
from memguard import Decision, MemGuard, limits
from memguard.errors import InputError
from memguard.request import checked_namespaces, describe_call

_ROOM_FOR_THE_NAME = 2 * limits.NAME_CHARACTERS


def unreadable(guard: MemGuard, name: str, arguments: Any, scope: Scope) -> str | None:
    """What to tell a model whose call cannot be judged. That is its slip to mend, not a failure of the gate."""
    try:
        words, _ = describe_call(b"", name, arguments)
    except InputError as error:
        return str(error)
    if len(words) > limits.CALL_CHARACTERS and not only_observes(guard.policy):
        names = checked_namespaces(scope["namespace"], guard.policy)
        # Words can be read in parts, but an expression needs the whole call.
        if any(memory.applies_when for namespace in names for memory in guard.memories(namespace)):
            return f"The arguments are over {limits.CALL_CHARACTERS:,} characters. Make several smaller calls."
    return None


def check_call(guard: MemGuard, name: str, arguments: Mapping[str, Any], scope: Scope, **about: Any) -> list[Decision]:
    """One decision, or one for each part of a call that is longer than the gate takes."""
    words, digest = describe_call(b"", name, arguments)
    if len(words) <= limits.CALL_CHARACTERS:
        return [guard.check_call(name, arguments, **about, **scope)]
    # The gate reads no key whose value is None, yet that key ties a part's verification to this whole call.
    parts = enumerate(pieces(words, limits.CALL_CHARACTERS - _ROOM_FOR_THE_NAME))
    return [guard.check_call(name, {"": part, f"{digest}/{n}": None}, **about, **scope) for n, part in parts]
