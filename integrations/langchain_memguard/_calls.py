"""Gates a tool call of any size."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from langchain_memguard._pieces import pieces
from langchain_memguard._scope import Scope
from memguard import Decision, MemGuard, limits
from memguard.errors import InputError
from memguard.request import describe_call

_ROOM_FOR_THE_NAME = 2 * limits.NAME_CHARACTERS


def unreadable(name: str, arguments: Any) -> str | None:
    """What to tell a model whose call cannot be judged. That is its slip to mend, not a failure of the gate."""
    try:
        describe_call(b"", name, arguments)
    except InputError as error:
        return str(error)
    return None


def check_call(guard: MemGuard, name: str, arguments: Mapping[str, Any], scope: Scope, **about: Any) -> list[Decision]:
    """One decision, or one for each part of a call that is longer than a request may be."""
    words, digest = describe_call(b"", name, arguments)
    if len(words) <= limits.REQUEST_CHARACTERS:
        return [guard.check_call(name, arguments, **about, **scope)]
    # The gate reads no key whose value is None, yet that key ties a part's verification to this whole call.
    parts = enumerate(pieces(words, limits.REQUEST_CHARACTERS - _ROOM_FOR_THE_NAME))
    return [guard.check_call(name, {"": part, f"{digest}/{n}": None}, **about, **scope) for n, part in parts]
