"""A request as the two lanes see it, and what they find for it."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime

from memguard.gate.inputs import Signals
from memguard.index.entry import Entry
from memguard.index.namespace import Namespace
from memguard.memory import Caller
from memguard.policy import Policy


@dataclass(frozen=True, slots=True)
class Query:
    text: str
    k: int
    caller: Caller
    now: datetime
    as_of: datetime | None
    policy: Policy


@dataclass(slots=True, eq=False)
class Found:
    space: Namespace
    entry: Entry
    signals: Signals = field(default_factory=Signals)
