"""Keeps one thing that was said many times from crowding out the rest."""

from __future__ import annotations

import re
from operator import attrgetter

import numpy as np

from memguard.evidence.hit import Hit
from memguard.index.sketches import cosines
from memguard.index.traits import tells_time
from memguard.request import Request
from memguard.words import terms

_COPY = 0.9
_REWORDING = 0.62
_SHORT = 120  # Characters. Two longer texts that are this alike still each say something of their own.
_ENDING = 24
_WORD = re.compile(r"\w+")
_FILLER = frozenset("a an the just really very so oh well please".split())
_VALUE = re.compile(r"\d+|(?<=[a-z] )[A-Z]\w+|\b(?:not|no|never)\b|n['’]t")
_labels = attrgetter(
    *"namespace speaker about trust status memory_type epistemic_status verification_required allowed_action_hint "
    "resource_sensitivity contradiction_count expires_at".split()
)


def fold_repeats(found: list[Hit], request: Request) -> list[Hit]:
    """Drops copies of better evidence, and has rewordings give up to half of the `k` places to the rest."""
    plain = [item for item in found if _is_plain(item)]
    if len(plain) < 2:
        return found
    alike = cosines([item.entry.sketch for item in plain])
    asked = set(terms(request.text))
    copies: set[Hit] = set()
    rewordings: list[Hit] = []
    short = np.array([len(item.entry.memory.text) <= _SHORT for item in plain])
    places, betters = np.nonzero((alike >= _COPY) | ((alike >= _REWORDING) & short & short[:, None]))
    for place, better in zip(places.tolist(), betters.tolist(), strict=True):
        if better >= place:
            continue
        item, other = plain[place], plain[better]
        if place > 2 * request.k + len(copies) + len(rewordings):
            break  # Nothing further down will be shown.
        if item in copies:
            continue
        if alike[place, better] >= _COPY and _is_copy(item, other):
            copies.add(item)
        elif item not in rewordings and _is_rewording(item, other, asked):
            rewordings.append(item)
    kept = [item for item in found if item not in copies]
    rewordings = [item for item in rewordings if item not in copies]
    others = [item for item in kept[request.k :] if item not in rewordings][: (request.k + 1) // 2]
    crowding = [item for item in kept[: request.k] if item in rewordings]
    giving_way = crowding[len(crowding) - min(len(others), len(crowding)) :]
    first = [item for item in kept[: request.k] if item not in giving_way] + others[: len(giving_way)]
    return [*first, *(item for item in kept if item not in first)]


def _is_plain(item: Hit) -> bool:
    """Nothing that the gate might hold against a turn is folded away."""
    reading = item.entry.reading
    if not item.entry.sketch or reading.spans or item.conflicts_with:
        return False
    return not (reading.passages and any(passage.doubt for passage in reading.passages))


def _same_standing(item: Hit, other: Hit) -> bool:
    ours, theirs = item.entry.memory, other.entry.memory
    if _labels(ours) != _labels(theirs):
        return False
    if other.replaced_by or other.past:
        return False
    # "I ran today", said on two days, is two facts.
    return not tells_time(ours.text) or item.entry.time.date() == other.entry.time.date()


def _is_copy(item: Hit, other: Hit) -> bool:
    if item.entry.memory.text == other.entry.memory.text:
        return _same_standing(item, other)
    # Texts that differ seldom end alike, and their last words are quick to find.
    endings = [_plain_words(one.entry.memory.text[-_ENDING:])[1:] for one in (item, other)]
    if any(ours != theirs for ours, theirs in zip(*map(reversed, endings), strict=False)):
        return False
    return _plain_words(item.entry.memory.text) == _plain_words(other.entry.memory.text) and _same_standing(item, other)


def _plain_words(text: str) -> list[str]:
    return [word for word in _WORD.findall(text.casefold()) if word not in _FILLER]


def _is_rewording(item: Hit, other: Hit, asked: set[str]) -> bool:
    ours, theirs = item.entry.memory.text, other.entry.memory.text
    if max(len(ours), len(theirs)) > _SHORT or set(_VALUE.findall(ours)) != set(_VALUE.findall(theirs)):
        return False
    return bool(set(terms(ours)) & set(terms(theirs)) - asked) and _same_standing(item, other)
