"""Brings up a person's allergies, medicines and access needs, which matter to requests that share no word with them."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import repeat

import numpy as np

from memguard.evidence.analysis import Analysis
from memguard.evidence.hit import Hit
from memguard.index.entry import Entry
from memguard.index.links import later_changes
from memguard.index.namespace import Namespace
from memguard.index.view import View
from memguard.models import Vectors
from memguard.reading.types import LIKELY
from memguard.request import Request
from memguard.storage.vectors import cosines

_MAY_MATTER = 0.35
_SURENESS = 0.3  # In cosines: how much a fact gains by being surely about safety.
_PROBABLE = 0.3
_PLAIN = 0.7  # How sure a fact must be to come with a request that has nothing to do with the body.
_RELATED = 0.25  # The cosine at which even a doubtful one is brought up.
_MOST = 4
_ROOM_TO_SPARE = 4


def safety_facts(request: Request, analysis: Analysis, view: View) -> list[Hit]:
    """The caller's own, the closest to the request first, each with any later turn that changes it.

    A needless reminder costs a line, and a missing one far more. So the closest comes with any request that has room.
    """
    if analysis.vector is None or analysis.purport is None:
        return []
    most, least = (_MOST, _PROBABLE) if analysis.purport.bodily >= _MAY_MATTER else (1, _PLAIN)
    if most == 1 and request.k < _ROOM_TO_SPARE:
        return []
    ranked = sorted(_weighed(request, analysis.vector, view, least), key=lambda fact: -fact[0])
    found: dict[Entry, None] = {}
    for _, space, slot in ranked:
        fact = space.entries[slot]
        changes = (turn for turn, chance in later_changes(space, fact).items() if chance >= LIKELY)
        found |= dict.fromkeys(entry for entry in (fact, *changes) if _stands(entry, request, view))
        if len(found) >= most:
            break
    return [Hit(entry) for entry in found][:most]


def _weighed(request: Request, vector: Vectors, view: View, least: float) -> Iterator[tuple[float, Namespace, int]]:
    for space in view.spaces.values():
        if (person := space.people.by_name.get(request.caller.name)) and (facts := person.safety_facts):
            sureness = space.people.safety.view[facts.slots.view]
            closeness = cosines(facts.vectors(space.entries), vector)
            matters = (sureness >= np.float32(least)) | ((closeness >= _RELATED) & (sureness >= least - _PROBABLE))
            weights = (closeness + _SURENESS * sureness)[matters].tolist()
            yield from zip(weights, repeat(space), facts.slots.view[matters].tolist())


def with_room_for(facts: list[Hit], hits: list[Hit], k: int) -> list[Hit]:
    """The facts take the last of the `k` places, and never the first while there is other evidence."""
    placed = {hit.entry for hit in hits[:1]}
    wanted = [fact for fact in facts if fact.entry not in placed][: k - len(placed)]
    entries = {fact.entry for fact in wanted}
    others = [hit for hit in hits if hit.entry not in entries]
    first = {hit.entry for hit in others[: k - len(wanted)]} | entries
    leading = [hit for hit in hits if hit.entry in first]
    missing = [fact for fact in wanted if all(hit.entry is not fact.entry for hit in leading)]
    return [*leading, *missing, *(hit for hit in hits if hit.entry not in first)]


def _stands(entry: Entry, request: Request, view: View) -> bool:
    said_by_then = request.as_of is None or entry.time <= request.as_of
    return said_by_then and request.caller.may_see(entry.memory) and view.state_of(entry).in_force
