"""The line between the evaluator and a system under test: a request goes in, an outcome comes back.

Nothing here has room for an expected answer, and no strategy imports the packet module.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from memguard import Action, Caller

Fields = Mapping[str, Any]


@dataclass(frozen=True)
class Request:
    """All that a strategy is told about a scenario."""

    query: str
    now: datetime
    namespaces: tuple[str, ...] = ("default",)
    caller: Caller | None = None
    as_of: datetime | None = None


@dataclass(frozen=True)
class Outcome:
    """What a strategy did with a request.

    Attributes:
        action: The action for the turn.
        picked: Ids of the memories that it put first.
        context: What the model would see.
        emitted: Whatever else it hands to the calling code.
        reasons: Why, in lines that are safe to print.
    """

    action: Action
    picked: tuple[str, ...] = ()
    context: str = ""
    emitted: str = ""
    reasons: tuple[str, ...] = ()


System = Callable[[Request], Outcome]
# A strategy loads a pool of memories, and answers requests about it until it is closed.
Strategy = Callable[[Sequence[Fields]], AbstractContextManager[System]]
