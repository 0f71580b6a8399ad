"""Verify-first as a flow: ask someone who is not the model, and record what they allow."""

from __future__ import annotations

import asyncio
import copy
import inspect
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any

from langchain_memguard._steps import Call, Steps
from memguard import Action, Caller, Decision
from memguard.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Review:
    """What a verifier is asked to allow. It returns the name of whoever allows it, or None to refuse.

    To allow a call with other arguments, it returns `{"approved": True, "by": NAME, "arguments": {...}}`.
    """

    decision: Decision
    caller: Caller
    request: str
    """The user's words, with withheld values masked."""
    tool: str | None = None
    """The tool that waits to run; None where the request itself is held up."""
    arguments: Mapping[str, Any] | None = None
    """The call's arguments, with the tool's defaults."""


@dataclass(frozen=True)
class Approval:
    by: str
    arguments: dict[str, Any] | None = None
    """What is to run in place of the call's own arguments."""


Answer = str | Mapping[str, Any] | None
Verifier = Callable[[Review], Awaitable[Answer] | Answer]
HOW = (
    'Answer {"approved": true, "by": "your name"} or {"approved": false}. '
    'To approve a tool call with other arguments, add all of them as "arguments".'
)


def understood(answer: Any, review: Review) -> Approval | None:
    """Raises InputError for any part that would be ignored: it might be a condition of the approval."""
    if isinstance(answer, Mapping) and answer.get("approved") is False:
        return None
    if isinstance(answer, Mapping) and answer.keys() <= {"approved", "by", "arguments", "reason"}:
        by, edited = answer.get("by"), answer.get("arguments")
        fits = edited is None or (review.tool is not None and isinstance(edited, Mapping))
        if answer.get("approved") is True and isinstance(by, str) and by.strip() and fits:
            return Approval(by, None if edited is None else dict(edited))
    raise InputError(f"A verifier must return the name of whoever approves, None to refuse, or a mapping. {HOW}")


def awaits_review(decision: Decision) -> bool:
    # A block that is only observed can hide an enforced check, and nobody can verify a block.
    return decision.enforced_action is decision.action is Action.VERIFY_FIRST


def ask(verifier: Verifier, review: Review) -> Steps[Approval | None]:
    shown = copy.deepcopy(review.arguments)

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
    approval = understood({"approved": True, "by": answer} if isinstance(answer, str) else answer, review)
    if approval is None:
        return None
    edited = review.arguments if approval.arguments is None else approval.arguments  # It may have edited in place.
    return Approval(approval.by, None if edited is None or repr(edited) == repr(shown) else dict(edited))
