"""Verify-first as a flow: ask someone who is not the model, and record what they allow."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any

from langchain_memguard._steps import Call, Steps
from memguard import Action, Caller, Decision
from memguard.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Review:
    """What a verifier is asked to allow. It returns the name of whoever allows it, or None to refuse."""

    decision: Decision
    caller: Caller
    request: str
    """The user's words, with withheld values masked."""
    tool: str | None = None
    """The tool that waits to run; None where the request itself is held up."""
    arguments: Mapping[str, Any] | None = None


Verifier = Callable[[Review], Awaitable[str | None] | str | None]


def awaits_review(decision: Decision) -> bool:
    # A block that is only observed can hide an enforced check, and nobody can verify a block.
    return decision.enforced_action is decision.action is Action.VERIFY_FIRST


def ask(verifier: Verifier, review: Review) -> Steps[str | None]:
    def directly() -> Any:
        answer = verifier(review)
        if inspect.iscoroutine(answer):
            answer.close()
            raise InputError("The verifier is async. Run with `ainvoke` or `astream`, or give a plain function.")
        return answer

    async def awaiting() -> Any:
        answer = await asyncio.to_thread(verifier, review)
        return await answer if inspect.isawaitable(answer) else answer

    answer = yield Call(directly, awaiting)
    if answer is None or answer is False or answer == "":
        return None
    if not isinstance(answer, str):
        raise InputError("A verifier must return the name of whoever approves, or None to refuse.")
    return answer
