"""Follows one thing about a person through their turns, to the turn that gives its value at the time asked about.

No single turn is certain to be a statement of it. So each gets a chance of being one, and the order comes from those
chances: the present value is in a turn that is a statement and has no statement of change after it.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from memguard.evidence.hit import Hit
from memguard.evidence.question import Question, Tense
from memguard.index.entry import Entry
from memguard.index.lexical import LexicalIndex
from memguard.memory import ROLES
from memguard.reading.change.self_reports import FIRST_PERSON, SelfReport, may_tell_change, self_report
from memguard.words import terms

# Log-odds that a turn states the attribute, set on model-labelled histories (docs/conversations.md).
_SIMILARITY = 10.0  # For each unit of cosine below the closest turn.
_STATES, _HINT, _CHANGES, _ASIDE = 2.5, 0.8, 0.5, -2.0
_MOST_DOUBT = 1.0  # That low similarity casts on a plain statement.
_KNOWN, _UNKNOWN = -1.5, -0.5
# The chance that a statement gives a new value.
_WITH_WORDS_OF_CHANGE, _WITHOUT = 0.95, 0.3
_CLOSEST = 10
_TOLD_LATER = 0.05
_SITTING = 6 * 3_600  # Seconds.
_VAGUE = frozenset(terms("move join start took take get got buy bought switch new live work role place job car gym"))


@dataclass(frozen=True, slots=True)
class Statement:
    entry: Entry
    told: SelfReport
    chance: float

    @property
    def time(self) -> float:
        return self.entry.time.timestamp()

    @property
    def change(self) -> float:
        return self.chance * (_WITH_WORDS_OF_CHANGE if self.told.changes or self.told.ends_earlier else _WITHOUT)


def statements(found: list[Hit], question: Question) -> list[Statement]:
    """What the person asked about has said among the candidates, oldest first."""
    own = [item for item in found if question.personal and _may_state(item, question)]
    if not own:
        return []
    closest = max(item.dense for item in own)
    if question.attribute is None:  # Similarity is then nearly all that there is to go by.
        own = sorted(own, key=lambda item: -item.dense)[:_CLOSEST]
    wanted = frozenset(question.terms)
    if not (question.attribute or question.period or question.tense.is_past):
        # Nothing is then followed without a change to follow, and most questions have none.
        telling_change = (
            self_report(text, None, wanted) for item in own if may_tell_change(text := item.entry.memory.text, wanted)
        )
        if not any(told.changes and told.hints for told in telling_change):
            return []
    said = []
    for item in own:
        told = self_report(item.entry.memory.text, question.attribute, wanted)
        distance = _SIMILARITY * (closest - item.dense)
        if told.states and question.attribute and question.attribute.gloss:  # Only similarity tells favourites apart.
            distance = min(distance, _MOST_DOUBT)
        odds = (_KNOWN if question.attribute else _UNKNOWN) - distance
        odds += _STATES * told.states + _HINT * min(told.hints, 3) + _ASIDE * told.aside
        odds += _CHANGES * (told.changes and told.hints > 0) + _STATES * told.ends_earlier
        said.append(Statement(item.entry, told, 1 / (1 + math.exp(-odds))))
    surest = max(said, key=lambda statement: statement.chance).entry.memory
    person = (surest.namespace, surest.speaker)
    said = [one for one in said if (one.entry.memory.namespace, one.entry.memory.speaker) == person]
    return sorted(said, key=lambda statement: statement.entry.order)


def ranked(said: list[Statement], question: Question, lexical: LexicalIndex) -> list[tuple[float, Statement]]:
    """Each statement with its chance of giving the value that is asked for, the likeliest first."""
    landmark = _landmark_time(question, said, lexical)
    if question.tense is Tense.FIRST:
        chances = [one.chance * _none(o.chance for o in said if _apart(o, one)) for one in said]
    elif question.tense is Tense.BEFORE and (end := question.period.start if question.period else landmark):
        chances = _held_at(said, end.timestamp() - _SITTING)
    elif question.tense is Tense.BEFORE:
        chances = [one.chance * _exactly_one(_changes_by_sitting([o for o in said if _apart(one, o)])) for one in said]
    elif question.tense is Tense.DURING and (end := question.period.end if question.period else landmark):
        chances = _held_at(said, end.timestamp() + (-1 if question.period else _SITTING))
    else:
        chances = _held_at(said, said[-1].time)
    return sorted(zip(chances, said, strict=True), key=lambda pair: -pair[0])


def _may_state(item: Hit, question: Question) -> bool:
    memory = item.entry.memory
    if not item.entry.seq:
        return False
    if question.speakers:
        return memory.speaker == question.speakers[0]
    if memory.speaker is not None:
        return memory.speaker.casefold() not in ROLES
    return bool(question.attribute and FIRST_PERSON.search(memory.text)) and not item.entry.reading.rules_in(memory)


def _apart(earlier: Statement, later: Statement) -> bool:
    """Within one sitting people elaborate, so only plain words of change separate two of its statements."""
    if later.entry.order <= earlier.entry.order:
        return False
    undated = later.entry.memory.created_at is None
    return later.time - earlier.time > _SITTING or later.told.ends_earlier or (undated and later.told.states)


def _held_at(said: list[Statement], end: float) -> list[float]:
    until = [one for one in said if one.time <= end]
    return [
        one.chance * _none(o.change for o in until if _apart(one, o))
        if one.time <= end
        else one.chance * _TOLD_LATER * _none(o.change for o in said if o.time > end and (o is one or _apart(o, one)))
        for one in said
    ]


def _landmark_time(question: Question, said: list[Statement], lexical: LexicalIndex) -> datetime | None:
    """When the thing in "before the Subaru" or "when I lived in Tulsa" first came up, if it ever did."""
    common = question.attribute.hint_terms if question.attribute and question.tense is Tense.BEFORE else frozenset()
    known = [term for term in question.landmark if term in lexical and not (term in common and term in question.terms)]
    known = [term for term in known if term not in _VAGUE]
    if not known:
        return None
    rarest = max(known, key=lexical.idf)
    mentions = [one for one in said if rarest in terms(one.entry.memory.text) and not one.told.aside]
    likely = [one.entry.time for one in mentions if one.chance >= 0.3 or question.tense is Tense.DURING]
    return min(likely, default=None)


def _changes_by_sitting(later: list[Statement]) -> list[float]:
    sittings: list[float] = []
    for before, one in zip([None, *later], later, strict=False):
        if before is None or _apart(before, one):
            sittings.append(one.change)
        else:
            sittings[-1] = max(sittings[-1], one.change)
    return sittings


def _none(chances: Iterable[float]) -> float:
    return math.prod(1 - chance for chance in chances)


def _exactly_one(chances: list[float]) -> float:
    return _none(chances) * sum(chance / (1 - chance) for chance in chances)
