"""What state a memory is in at a given time. Recall, history, lint and the viewer all ask here."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime

from memguard.index.entry import Entry
from memguard.index.forgetting import forgotten
from memguard.index.inferred_changes import InferredChanges
from memguard.index.namespace import Namespace
from memguard.index.own_rules import lifted_by
from memguard.memory import Caller, State
from memguard.storage.events import ErasedLink

ERASED = "An erased memory"
"""Stands for the id of a replacement that is gone."""


@dataclass(frozen=True, slots=True)
class Standing:
    state: State
    replaced_by: str | None = None
    successor: Entry | None = None
    """The memory that `replaced_by` names, unless it was erased."""
    inferred: bool = False
    """The successor was only read as a change, and does not declare it."""
    sure: bool = True
    """If false, it is still shown, as what was true earlier."""
    cause: Entry | None = None
    """The turn that asked for it to be forgotten."""

    @property
    def in_force(self) -> bool:
        return self.state is State.CURRENT

    @property
    def retired(self) -> bool:
        return self.state in (State.REPLACED, State.ARCHIVED)


_CURRENT = Standing(State.CURRENT)


def state_of(
    space: Namespace,
    entry: Entry,
    at: datetime,
    *,
    as_of: bool = False,
    changes: InferredChanges | None = None,
    caller: Caller | None = None,
) -> Standing:
    """`as_of` leaves out what was stored after `at`. Without `changes`, only declared replacements count.

    For a `caller`, their own words are not forgotten at someone else's request.
    """
    memory = entry.memory
    if entry.retracted:
        return Standing(State.RETRACTED)
    if memory.trust != "owner" and (request := forgotten(space, at, caller).get(entry)):
        return Standing(State.FORGOTTEN, cause=request)
    if entry.reading.instructions and (lift := lifted_by(space, entry, at)):
        return Standing(State.REPLACED, lift.memory.id, lift, inferred=True, sure=False)
    declared = [later for later in space.replacements(entry) if _counts(later, at, as_of)]
    if standing := [later for later in declared if isinstance(later, Entry)]:
        successor = max(standing, key=lambda later: later.order)
        return Standing(State.REPLACED, successor.memory.id, successor)
    if changes and (inferred := changes.successor(entry)):
        return Standing(
            State.REPLACED, inferred.memory.id, inferred, inferred=True, sure=changes.is_sure(entry, inferred)
        )
    if declared:
        return Standing(State.REPLACED, ERASED)
    if memory.declared_retired:
        return Standing(State.REPLACED if memory.status == "superseded" else State.ARCHIVED)
    if memory.has_expired(at):
        return Standing(State.EXPIRED)
    return Standing(State.UPCOMING) if memory.is_upcoming(at) else _CURRENT


def _counts(later: Entry | ErasedLink, at: datetime, as_of: bool) -> bool:
    """A dated replacement counts from its date. An undated one counts at once, and so does an erased one."""
    if isinstance(later, Entry) and later.memory.created_at:
        return not later.memory.is_upcoming(at)
    return not as_of or later.recorded_at <= at
