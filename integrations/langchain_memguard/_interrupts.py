"""Pauses an agent until a person has answered a review."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from langchain_core.runnables import ensure_config
from langgraph.func import task
from langgraph.types import interrupt

from langchain_memguard._review import HOW, Answer, Review, understood
from langchain_memguard._steps import Call, Result, Steps, arun, run
from memguard import Decision
from memguard.errors import InputError


def ask_person(review: Review) -> Answer:
    question = {
        "decision": review.decision.id,
        "notice": review.decision.notice,
        "caller": review.caller.id,
        "request": review.request,
        "tool": review.tool,
        "arguments": review.arguments,
        "how": HOW,
    }
    answer: Answer = interrupt(question)
    while True:
        with suppress(InputError):
            understood(answer, review)
            return answer
        # An error would leave the thread stuck, since LangGraph replays the same answer.
        answer = interrupt({**question, "error": "That answer was not understood."})


def checkpointed(decide: Callable[[], list[Decision]]) -> Steps[list[Decision]]:
    """Decides once, although LangGraph runs a paused step again from its start.

    So there is one audit record, and the person's answer applies to the decision that they were shown.
    """

    def dumped() -> Steps[list[dict[str, Any]]]:
        yield from ()
        return [decision.model_dump(mode="json") for decision in decide()]

    return [Decision.model_validate(dump) for dump in (yield from remembered(dumped))]


def remembered(steps: Callable[[], Steps[Result]]) -> Steps[Result]:
    """Takes the steps once. When a paused run resumes, their result, which must be plain data, is read back."""
    as_task: Any = task(name="memguard")

    def directly() -> Result:
        return run(steps())

    async def on_the_loop() -> Result:
        return await arun(steps())

    async def awaiting() -> Any:
        return await as_task(on_the_loop)()

    result: Result = yield Call(lambda: as_task(directly)().result(), awaiting)
    return result


def can_pause() -> bool:
    """Whether the run has a checkpointer."""
    return ensure_config()["configurable"].get("__pregel_checkpointer") is not None
