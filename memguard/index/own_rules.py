"""A person's own standing instructions, as rules that bind that person alone."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

from memguard.index.entry import Entry
from memguard.index.links import concerned, lift_chances
from memguard.index.namespace import Namespace
from memguard.index.people import Instruction, Person
from memguard.index.rules import Rule, RuleIndex, rules_of
from memguard.index.traits import person_of
from memguard.memory import Caller
from memguard.reading.talk.links import Wording
from memguard.reading.types import LIKELY

_LIFTED = 0.3
_NEARLY = 0.8
_NAMED = 0.75


def own_rules(space: Namespace, caller: Caller, now: datetime) -> RuleIndex | None:
    """Those of the caller's instructions that they have not lifted."""
    if (person := space.people.by_name.get(caller.name)) is None or not person.instructions:
        return None
    lifted = _lifted(space, person, now)
    given = ((entry, index) for entry in person.instructions for index in entry.reading.instructions)
    if not (standing := tuple(own for own in given if own not in lifted)):
        return None
    if person.rules is None or person.rules[0] != standing:
        index = RuleIndex()
        for rule in (rule for entry in dict(standing) for rule in _as_rules(entry)):
            if (rule.entry, rule.index) not in lifted:
                index.insert(rule)
        person.rules = standing, index
    return person.rules[1]


def lifted_by(space: Namespace, turn: Entry, at: datetime) -> Entry | None:
    """The turn that took back the last of this one's instructions. A turn with a safety fact outlasts them."""
    if turn.reading.purport and turn.reading.purport.safety >= LIKELY:
        return None
    lifted = _lifted(space, space.people.by_name[person_of(turn)], at)
    lifts = [lifted[turn, index] for index in turn.reading.instructions if (turn, index) in lifted]
    return max(lifts, key=lambda lift: lift.order) if len(lifts) == len(turn.reading.instructions) else None


def _lifted(space: Namespace, person: Person, at: datetime) -> dict[Instruction, Entry]:
    """Each instruction that is taken back, and the first turn that did so."""
    lifts = (lift for lift in reversed(person.lifts) if _counts(space, lift, at))
    return {instruction: lift for lift in lifts for instruction in _taken_back(space, lift)}


def _taken_back(space: Namespace, lift: Entry) -> list[Instruction]:
    """A turn may give several instructions, of which one is meant, and one may have been given in several turns."""
    if (known := space.people.lifted.get(lift)) is None:
        least = _LIFTED / (lift.reading.purport.lift if lift.reading.purport else 1)
        meant, wording = concerned(space, lift, "lift"), Wording.of(lift.memory.text)
        fits = {turn: _fits(turn, wording) for turn, chance in lift_chances(space, lift).items() if chance >= least}
        best = {turn: max(own.values()) for turn, own in fits.items()}
        as_good = _NEARLY * max((fit for turn, fit in best.items() if turn in meant), default=math.inf)
        named = _NAMED * max(best.values(), default=0)  # The model cannot tell two rules on one subject apart.
        turns = (turn for turn in fits if best[turn] >= named and (turn in meant or best[turn] >= as_good))
        known = [(turn, index) for turn in turns for index, fit in fits[turn].items() if fit >= _NEARLY * best[turn]]
        space.people.lifted[lift] = known
    return known


def _fits(turn: Entry, lift: Wording) -> dict[int, float]:
    """For each instruction of a turn, how much of the lifting's wording it has."""
    passages = {index: turn.reading.passages[index] for index in turn.reading.instructions}
    own = {index: Wording.of(turn.memory.text[passage.start : passage.end]) for index, passage in passages.items()}
    return {index: float((lift.alike(words).max(axis=1) ** 2 * lift.rarity).sum()) for index, words in own.items()}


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
