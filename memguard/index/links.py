"""Finds the earlier turns that a turn changes, forgets or lifts. No encoder runs."""

from __future__ import annotations

import json
from collections.abc import Callable
from datetime import timedelta

import numpy as np

from memguard.arrays import Scores, Slots, best
from memguard.index.entry import Entry
from memguard.index.namespace import Namespace
from memguard.index.sketches import vector_of
from memguard.index.traits import asks_to_forget, may_change, person_of
from memguard.reading.talk.links import Side, Wording, link_chances, link_features
from memguard.reading.types import Purport
from memguard.storage.vectors import Wanted, cosines
from memguard.words import terms

WordingOf = Callable[[str], Wording]
_BY_MEANING, _BY_WORDS = 8, 5
_LATER_CHANGES = 2
_MOST_CHANGED = 4
_CROWD, _SURE_IN_A_CROWD = 3, 0.7
_A_MOMENT = timedelta(hours=1)
_NEARLY_THE_BEST = 0.8
# A request to forget or lift has some target, while news often has none.
_LEAST = {"change": 0.3, "forget": 0.25, "lift": 0.3}


def concerned(space: Namespace, turn: Entry, link: str) -> dict[Entry, float]:
    """The speaker's earlier turns that this one changes, forgets or lifts, each with its chance."""
    if (known := space.people.links.get((link, turn))) is None:
        chances = (link == _stored_link(turn) and _stored(space, turn)) or _worked_out(space, turn, link)
        least = max(_LEAST[link], _NEARLY_THE_BEST * max(chances.values(), default=0))
        likely = {seq: chance for seq, chance in chances.items() if chance >= least}
        more_of_the_same = link == "change" and _is_more_of_the_same(turn, [*chances.values()], len(likely))
        known = {} if more_of_the_same else {space.by_seq[seq]: chance for seq, chance in likely.items()}
        space.people.links[link, turn] = known
    return known


def _is_more_of_the_same(turn: Entry, chances: list[float], likely: int) -> bool:
    """Whether it fits too many earlier turns to change any: in a log of meals, or in talk about a favourite subject."""
    crowded = sum(chance >= _LEAST["change"] for chance in chances) > _CROWD
    sureness = max(chances, default=0) * (turn.reading.purport.change if turn.reading.purport else 0)
    return likely > _MOST_CHANGED or (crowded and sureness < _SURE_IN_A_CROWD)


def later_changes(space: Namespace, entry: Entry, least: float = 0) -> dict[Entry, float]:
    """The speaker's later turns that change this one, each with its chance. `least` is for their `Purport.change`."""
    changes = space.people.by_name[person_of(entry)].changes
    if not (entry.reading.purport and len(slots := changes.slots.view)):
        return {}
    later = _side_of(space, entry, slots) > 0
    nearest = best(cosines(changes.vectors(space.entries), vector_of(entry.gist)), later, _LATER_CHANGES)
    turns = [space.entries[slots[row]] for row in nearest]
    if (following := _neighbour(space, entry, 1)) and may_change(following):
        turns.append(following)
    telling = (turn for turn in turns if turn.reading.purport and turn.reading.purport.change >= least)
    return {turn: own[entry] for turn in telling if entry in (own := concerned(space, turn, "change"))}


def lift_chances(space: Namespace, turn: Entry) -> dict[Entry, float]:
    """For each of the speaker's earlier instructions, however much better another fits."""
    return {space.by_seq[seq]: chance for seq, chance in _worked_out(space, turn, "lift").items()}


def stored_form(space: Namespace, turn: Entry, wording_of: WordingOf) -> str:
    """The last position considered, and the chance that a turn changes or forgets each of the nearest before it."""
    chances = _worked_out(space, turn, _stored_link(turn), wording_of)
    return json.dumps([int(space.seqs.view[-1]), [*chances.items()]], separators=(",", ":"))


def _stored_link(turn: Entry) -> str:
    return "forget" if asks_to_forget(turn) else "change"


def _stored(space: Namespace, turn: Entry) -> dict[int, float]:
    """Empty unless it still holds: one of those turns may have been erased, or an earlier one have arrived since."""
    try:
        considered, pairs = json.loads(turn.changes or "[0,[]]")
        chances = {seq: float(chance) for seq, chance in pairs}
        slots = space.people.by_name[person_of(turn)].slots.view
        since = slots[slots.searchsorted(space.seqs.view.searchsorted(int(considered), side="right")) :]
    except (ValueError, TypeError):  # Damaged, but the texts are not.
        return {}
    stands = all(seq in space.by_seq for seq in chances) and not (_side_of(space, turn, since) < 0).any()
    return chances if stands else {}


def _worked_out(space: Namespace, turn: Entry, link: str, wording_of: WordingOf = Wording.of) -> dict[int, float]:
    """By ledger position."""
    person = space.people.by_name[person_of(turn)]
    earlier = [e for e in person.instructions if e.order < turn.order] if link == "lift" else _nearest(space, turn)
    if not earlier:
        return {}
    embedded, previous = bool(turn.reading.purport and turn.reading.purport.embedded), _neighbour(space, turn, -1)
    later, *others = (
        Side(wording_of(e.memory.text), e.reading.purport or Purport(), vector_of(e.gist) if embedded else None)
        for e in (turn, *earlier)
    )
    chances = link_chances(link, link_features(later, others, adjacent=[entry is previous for entry in earlier]))
    return {entry.seq: round(chance, 3) for entry, chance in zip(earlier, chances, strict=True)}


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


def _side_of(space: Namespace, entry: Entry, slots: Slots) -> Scores:
    """Below zero for each slot that is before the entry in time, and above zero for each that is after it."""
    times = space.order_times.view[slots] - space.order_times.view[entry.slot]
    sides: Scores = np.where(times == 0, slots - entry.slot, times)
    return sides


def _neighbour(space: Namespace, turn: Entry, step: int) -> Entry | None:
    """What the speaker said a moment before or after, in the same thread."""
    slots = space.people.by_name[person_of(turn)].slots.view
    place = int(slots.searchsorted(turn.slot)) + step
    if turn.memory.speaker is None or not 0 <= place < len(slots):
        return None
    other: Entry = space.entries[slots[place]]
    close = timedelta() <= (other.order[0] - turn.order[0]) * step <= _A_MOMENT
    return other if close and other.memory.thread == turn.memory.thread else None
