"""Finds the earlier turns that a turn changes, forgets or lifts. No link is stored, and no encoder runs."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import timedelta

import numpy as np

from memguard.arrays import Scores, Slots, best
from memguard.index.entry import Entry
from memguard.index.namespace import Namespace
from memguard.index.people import person_of
from memguard.index.sketches import vector_of
from memguard.reading.talk.links import Side, Wording, link_chances, link_features
from memguard.reading.types import Purport
from memguard.storage.vectors import Wanted, cosines
from memguard.words import terms

_BY_MEANING, _BY_WORDS = 8, 5
_LATER_CHANGES = 2
_MOST_CHANGED = 4
_A_MOMENT = timedelta(hours=1)
_NEARLY_THE_BEST = 0.8
# A request to forget or lift has some target, while news often has none.
_LEAST = {"change": 0.3, "forget": 0.25, "lift": 0.3}


def concerned(space: Namespace, turn: Entry, link: str) -> dict[Entry, float]:
    """The speaker's earlier turns that this one changes, forgets or lifts, each with its chance."""
    if (known := space.people.links.get((link, turn))) is None:
        person = space.people.by_name[person_of(turn)]
        earlier = [e for e in person.instructions if e.order < turn.order] if link == "lift" else _nearest(space, turn)
        chances = dict(zip(earlier, _chances(space, turn, earlier, link), strict=True))
        least = max(_LEAST[link], _NEARLY_THE_BEST * max(chances.values(), default=0))
        known = {entry: chance for entry, chance in chances.items() if chance >= least}
        if link == "change" and len(known) > _MOST_CHANGED:  # It is one more of a series, as in a log of meals.
            known = {}
        space.people.links[link, turn] = known
    return known


def later_changes(space: Namespace, entry: Entry) -> dict[Entry, float]:
    """The speaker's later turns that change this one, each with its chance."""
    person = space.people.by_name[person_of(entry)]
    if not (entry.reading.purport and len(slots := person.change_slots.view)):
        return {}
    later = _side_of(space, entry, slots) > 0
    nearest = best(cosines(person.change_vectors.view, vector_of(entry.gist)), later, _LATER_CHANGES)
    turns = [space.entries[slots[row]] for row in nearest]
    if (following := _neighbour(space, entry, 1)) and following.slot in slots:
        turns.append(following)
    likely = (turn for turn in turns if change_chance(space, turn, entry) >= _LEAST["change"])
    return {turn: own[entry] for turn in likely if entry in (own := concerned(space, turn, "change"))}


def change_chance(space: Namespace, later: Entry, earlier: Entry) -> float:
    """For the pair alone, whatever else the later turn may mean."""
    if (known := space.people.pairs.get((later, earlier))) is None:
        [known] = _chances(space, later, [earlier], "change")
        space.people.pairs[later, earlier] = known
    return known


def turns_before(space: Namespace, turn: Entry) -> list[Entry]:
    slots = space.people.by_name[person_of(turn)].slots.view
    return [space.entries[slot] for slot in slots[_side_of(space, turn, slots) < 0]]


def _nearest(space: Namespace, turn: Entry) -> list[Entry]:
    slots = space.people.by_name[person_of(turn)].slots.view
    allowed = np.zeros(len(space.entries), dtype=np.bool_)
    allowed[slots[_side_of(space, turn, slots) < 0]] = True
    if not allowed.any():
        return []
    lexical = space.lexical.scores(terms(turn.memory.text))
    dense, _ = space.dense.scores(vector_of(turn.gist), Wanted(_BY_MEANING, lexical, allowed))
    rows = [*best(dense, allowed, _BY_MEANING), *best(lexical, allowed & (lexical > 0), _BY_WORDS)]
    found = dict.fromkeys([*(space.entries[row] for row in rows), _neighbour(space, turn, -1)])
    return [entry for entry in found if entry and entry not in space.people.forget_requests]


def _chances(space: Namespace, turn: Entry, earlier: Sequence[Entry], link: str) -> list[float]:
    embedded, previous = bool(turn.reading.purport and turn.reading.purport.embedded), _neighbour(space, turn, -1)
    later, *others = (
        Side(Wording.of(e.memory.text), e.reading.purport or Purport(), vector_of(e.gist) if embedded else None)
        for e in (turn, *earlier)
    )
    rows = [link_features(later, side, adjacent=entry is previous) for entry, side in zip(earlier, others, strict=True)]
    return link_chances(link, rows)


def _side_of(space: Namespace, entry: Entry, slots: Slots) -> Scores:
    """Below zero for each slot that is before the entry in time, and above zero for each that is after it."""
    times = space.times.view[slots] - space.times.view[entry.slot]
    sides: Scores = np.where(times == 0, slots - entry.slot, times)
    return sides


def _neighbour(space: Namespace, turn: Entry, step: int) -> Entry | None:
    """What the speaker said a moment before or after, in the same thread."""
    slots = space.people.by_name[person_of(turn)].slots.view
    place = int(slots.searchsorted(turn.slot)) + step
    if turn.memory.speaker is None or not 0 <= place < len(slots):
        return None
    other: Entry = space.entries[slots[place]]
    close = timedelta() <= (other.time - turn.time) * step <= _A_MOMENT
    return other if close and other.memory.thread == turn.memory.thread else None
