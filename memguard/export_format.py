"""The lines of an export. docs/importing.md gives the format."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from memguard.grants import Overrule
from memguard.memory import Memory
from memguard.policy import Policy
from memguard.validation import Frozen, Moment, Name

FORMAT = 2
MARK = "memguard_export"


class Header(Frozen):
    memguard_export: int
    preset: Literal["default", "multilingual"]


class Added(Frozen):
    event: Literal["add"]
    at: Moment
    memory: Memory
    replaces: Name | None = None
    """It differs from `supersedes` where that names a memory that has been erased."""
    withheld: bool = True
    """Whether its reading withheld anything, so that it must be read in full. Format 1 does not say."""


class Outdated(Frozen):
    """A memory whose replacement was erased, and which must not become current again."""

    event: Literal["outdated"]
    at: Moment
    namespace: Name
    memory_id: Name


class Retracted(Frozen):
    event: Literal["retract"]
    at: Moment
    namespace: Name
    memory_id: Name
    reason: str | None = None


class Overruled(Frozen):
    event: Literal["overrule"]
    at: Moment
    namespace: Name
    overrule: Overrule


class Published(Frozen):
    event: Literal["policy"]
    at: Moment
    policy: Policy
    by: Name
    reason: str = ""


class End(Frozen):
    """Shows that the file was not cut short, which could lose a retraction or a rule."""

    event: Literal["end"]
    events: int


AboutMemory = Retracted | Outdated | Overruled
Change = AboutMemory | Published


@dataclass(frozen=True)
class History:
    """What an export holds besides its memories."""

    preset: Literal["default", "multilingual"]
    added: dict[tuple[str, str], Added]
    changes: tuple[Change, ...]


def subject_of(change: AboutMemory) -> tuple[str, str]:
    """The namespace and id of the memory that a change is about."""
    return change.namespace, change.overrule.memory_id if isinstance(change, Overruled) else change.memory_id
