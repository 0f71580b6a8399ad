"""Pauses an agent until a person has answered a review."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from langgraph.func import task
from langgraph.types import interrupt

from langchain_memguard._review import HOW, Answer, Review, understood
from langchain_memguard._steps import Call, Steps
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

    def dumped() -> list[dict[str, Any]]:
        return [decision.model_dump(mode="json") for decision in decide()]

    async def adumped() -> list[dict[str, Any]]:
        return await asyncio.to_thread(dumped)

    as_task: Any = task(name="memguard")

    async def awaiting() -> Any:
        return await as_task(adumped)()

    dumps = yield Call(lambda: as_task(dumped)().result(), awaiting)
    return [Decision.model_validate(dump) for dump in dumps]
