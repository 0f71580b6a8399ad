"""A person's own standing instructions, as rules that bind that person alone."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

from memguard.index.entry import Entry
from memguard.index.links import concerned
from memguard.index.namespace import Namespace
from memguard.index.rules import Rule, RuleIndex, rules_of
from memguard.index.traits import person_of
from memguard.memory import Caller

_LIFTED = 0.3


def own_rules(space: Namespace, caller: Caller, now: datetime) -> RuleIndex | None:
    """Those of the caller's instructions that they have not lifted."""
    if (person := space.people.by_name.get(caller.name)) is None:
        return None
    if not (standing := tuple(entry for entry in person.instructions if not lifted_by(space, entry, now))):
        return None
    if person.rules is None or person.rules[0] != standing:
        index = RuleIndex()
        for rule in (rule for entry in standing for rule in _as_rules(entry)):
            index.insert(rule)
        person.rules = standing, index
    return person.rules[1]


def lifted_by(space: Namespace, instruction: Entry, at: datetime) -> Entry | None:
    """The turn in which its speaker took an instruction back."""
    for turn in space.people.by_name[person_of(instruction)].lifts:
        lifts = turn.reading.purport.lift if turn.reading.purport else 0
        if lifts * concerned(space, turn, "lift").get(instruction, 0) >= _LIFTED and _counts(space, turn, at):
            return turn
    return None


def _counts(space: Namespace, lift: Entry, at: datetime) -> bool:
    """An instruction is lifted only for as long as the turn that lifts it stands."""
    memory = lift.memory
    if lift.retracted or memory.declared_retired or memory.is_upcoming(at) or memory.has_expired(at):
        return False
    if any(not (isinstance(later, Entry) and later.memory.is_upcoming(at)) for later in space.replacements(lift)):
        return False
    return not space.grants.reading_overruled_by(memory.id, at)


def _as_rules(entry: Entry) -> Iterator[Rule]:
    """A turn keeps its vectors apart from `passage_vectors`, which would make the evidence lane take it for a note."""
    return (replace(rule, entry=entry) for rule in rules_of(replace(entry, passage_vectors=entry.rule_vectors)))
