"""Lets sync and async entry points share one implementation.

The logic is a generator of ordinary blocking code. It yields only to call the application's own code, which
may be async. `arun` does the blocking parts on a worker thread, and holds no thread while it awaits.
"""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Generator
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

Result = TypeVar("Result")


@dataclass(frozen=True)
class Call:
    sync: Callable[[], Any]
    asynchronous: Callable[[], Awaitable[Any]]


Steps = Generator[Call, Any, Result]


@dataclass(frozen=True)
class _Done(Generic[Result]):
    result: Result


def run(steps: Steps[Result]) -> Result:
    step: Call | _Done[Result] = _advance(steps.send, None)
    while isinstance(step, Call):
        try:
            value = step.sync()
        except Exception as error:  # noqa: BLE001  # It is raised again, where the call was made.
            step = _advance(steps.throw, error)
        else:
            step = _advance(steps.send, value)
    return step.result


async def arun(steps: Steps[Result]) -> Result:
    step: Call | _Done[Result] = await asyncio.to_thread(_advance, steps.send, None)
    while isinstance(step, Call):
        try:
            value = await step.asynchronous()
        except Exception as error:  # noqa: BLE001  # It is raised again, where the call was made.
            step = await asyncio.to_thread(_advance, steps.throw, error)
        else:
            step = await asyncio.to_thread(_advance, steps.send, value)
    return step.result


def _advance(resume: Callable[[Any], Call], value: Any) -> Call | _Done[Any]:
    try:
        return resume(value)
    except StopIteration as stop:
        return _Done(stop.value)
