"""Verify-first as a flow: ask someone who is not the model, and record what they allow."""

from __future__ import annotations

import asyncio
import copy
import inspect
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from langchain_memguard._steps import Call, Steps
from memguard import Action, Caller, Decision, MemGuard, limits
from memguard.errors import InputError, RefusedDecisionError
from memguard.validation import checked_name


@dataclass(frozen=True, kw_only=True)
class Review:
    """What a verifier is asked to allow. It returns the name of whoever allows it, or None to refuse.

    To allow a call with other arguments, it returns `{"approved": True, "by": NAME, "arguments": {...}}`.
    `{"approved": False, "by": NAME}` refuses by name, and either may give a `"reason"` for the audit log.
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
class Response:
    """A verifier's answer, as it was understood."""

    approved: bool
    by: str | None = None
    reason: str = ""
    arguments: dict[str, Any] | None = None
    """What is to run in place of the call's own arguments."""


Answer = str | Mapping[str, Any] | None
Verifier = Callable[[Review], Awaitable[Answer] | Answer]
HOW = (
    'Answer {"approved": true, "by": "your name"} or {"approved": false, "by": "your name"}, with any "reason". '
    'To approve a tool call with other arguments, add all of them as "arguments".'
)


def understood(answer: Any, review: Review) -> Response:
    """Raises InputError for any part of an approval that would be ignored: it might be a condition."""
    if isinstance(answer, Mapping):
        by, edited = answer.get("by"), answer.get("arguments")
        reason = str(answer.get("reason") or "")[: limits.REQUEST_CHARACTERS]
        name = None
        with suppress(InputError):  # A refusal stands even with a name that cannot be recorded.
            name = checked_name(by, "by")
        if answer.get("approved") is False:
            return Response(False, name, reason)
        fits = edited is None or (review.tool is not None and isinstance(edited, Mapping))
        if (
            answer.get("approved") is True
            and name
            and fits
            and answer.keys() <= {"approved", "by", "arguments", "reason"}
        ):
            return Response(True, name, reason, None if edited is None else dict(edited))
    raise InputError(f"A verifier must return the name of whoever approves, None to refuse, or a mapping. {HOW}")


def recorded(
    guard: MemGuard, decisions: Iterable[Decision], response: Response, replaced_by: str | None = None
) -> bool:
    """Puts a response to held decisions on record. Gives whether they may go ahead."""
    held = [decision.id for decision in decisions if awaits_review(decision)]
    if response.approved and response.by and replaced_by is None:
        try:
            for decision_id in held:
                guard.verify(decision_id, by=response.by, reason=response.reason)
        except RefusedDecisionError:
            return False  # Someone refused it elsewhere while the run waited.
        return True
    for decision_id in held:
        with suppress(InputError):  # Another run has used an approval of it. This one still stops.
            guard.refuse(decision_id, by=response.by, reason=response.reason, replaced_by=replaced_by)
    return False


def halts_on(verifier: Verifier | None) -> tuple[str, ...]:
    """With a verifier, a held request ends the turn or is decided again, so no model gets its first context."""
    return ("block", "verify_first") if verifier else ("block",)


def awaits_review(decision: Decision) -> bool:
    # A block that is only observed can hide an enforced check, and nobody can verify a block.
    return decision.enforced_action is decision.action is Action.VERIFY_FIRST


def ask(verifier: Verifier, review: Review) -> Steps[Response]:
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
        return Response(False)
    response = understood({"approved": True, "by": answer} if isinstance(answer, str) else answer, review)
    edited = review.arguments if response.arguments is None else response.arguments  # It may have edited in place.
    if not response.approved or edited is None or repr(edited) == repr(shown):
        return replace(response, arguments=None)
    return replace(response, arguments=dict(edited))
