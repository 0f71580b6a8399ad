"""Scores turns of conversation, which lean on their neighbours, their speaker and their date for their meaning."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from dateutil.relativedelta import relativedelta
from numpy.typing import NDArray

from memguard.index.conversation import NOBODY, Conversations
from memguard.index.lexical import Hits
from memguard.index.namespace import Namespace
from memguard.models import Vectors
from memguard.retrieval.asking import Asked
from memguard.retrieval.periods import Period

# Log-odds, set on LoCoMo conversations (docs/conversations.md). Similarities are in standard deviations.
_DENSE = 0.55
_OWN_WORDS = 0.1
_NEARBY_WORDS = 0.4
_ANSWERS_MATCH = 0.25
_NEIGHBOUR = 0.1
_THREAD = 0.4
_FIRST_NAMED, _ALSO_NAMED = 2.3, 1.2
_IN_PERIOD, _NEAR_PERIOD = 4.0, 1.0
_LENGTH = 0.35
_OPENS_THREAD = 0.9
_ENDS_ASKING = -0.6
_TELLS_TIME, _TIME_WANTED = 0.45, 2.0
_NAMES, _NAME_WANTED = 0.4, 1.5

_FULL_SIZE = 400  # In a smaller store, matches stand out less from the rest, and so traits must count for less.
_MOST_SPREAD_TERMS = 12
_WEEK = 7 * 86_400
Mask = NDArray[np.bool_]


def nearby_words(talk: Conversations, hits: Sequence[Hits], visible: Mask) -> Vectors:
    """BM25 in which each term counts once, from the turn itself or, for less, from up to two turns away."""
    before, after = talk.before.view, talk.after.view
    total = np.zeros(len(before) + 1, dtype=np.float32)  # The spare row takes what falls on NOBODY.
    for all_slots, all_gains in sorted(hits, key=lambda hit: len(hit[0]))[:_MOST_SPREAD_TERMS]:
        seen = visible[all_slots]
        slots, gains = all_slots[seen], all_gains[seen]
        best = np.zeros_like(total)
        best[slots] = gains
        for step, shares in ((after, (0.8, 0.6)), (before, (0.6, 0.4))):
            near = slots
            for share in shares:
                near = np.where(near == NOBODY, NOBODY, step[near])
                best[near] = np.maximum(best[near], share * gains)
        total += best
    return total[:-1]


def turn_scores(
    space: Namespace, asked: Asked, dense: Vectors, lexical: Vectors, nearby: Vectors, visible: Mask
) -> Vectors:
    """`dense`, `lexical` and `nearby` are standardised. A turn that the caller may not see lends nothing."""
    talk = space.conversations
    before, threads = talk.before.view, talk.threads.view
    match = np.maximum((dense + lexical) / 2, 0) * visible
    best_in_thread = np.zeros(talk.thread_count + 1, dtype=np.float32)
    np.maximum.at(best_in_thread, threads, match)
    scores: Vectors = _DENSE * dense + _OWN_WORDS * lexical + _NEARBY_WORDS * nearby
    scores += _THREAD * np.where(threads == NOBODY, match, best_in_thread[threads])
    scores += _ANSWERS_MATCH * _of(match * talk.asks.view, before)
    scores += _NEIGHBOUR * (_of(dense * visible, talk.after.view) + _of(_of(match, before), before))
    scores += min(1.0, math.sqrt(len(scores) / _FULL_SIZE)) * _traits(talk, asked)
    for place, name in enumerate(asked.speakers):
        if name in talk.speaker_numbers:
            scores[talk.speakers.view == talk.speaker_numbers[name]] += _ALSO_NAMED if place else _FIRST_NAMED
    if asked.period:
        # A value that held in a month was seldom mentioned in that very month.
        scores += closeness(asked.period, space.times.view) * (0.5 if asked.attribute else 1)
    return scores


def closeness(period: Period, times: NDArray[np.float64]) -> Vectors:
    """The bonus for being said in a period, or around it: people often tell of a day in the week after."""
    scores = np.zeros(len(times), dtype=np.float32)
    for years in range(1 if period.has_year else 5):
        start, end = ((edge - relativedelta(years=years)).timestamp() for edge in (period.start, period.end))
        weeks = np.maximum(3 * (start - times), times - end) / _WEEK
        scores = np.maximum(scores, np.where(weeks <= 0, _IN_PERIOD, _NEAR_PERIOD / (1 + weeks**2)), dtype=np.float32)
    return scores


def _traits(talk: Conversations, asked: Asked) -> Vectors:
    """What makes a turn likely to hold a fact at all."""
    lengths = talk.lengths.view
    traits: Vectors = _LENGTH * (np.minimum(lengths, 4) - 2.5)
    traits += np.float32(_OPENS_THREAD) * ((talk.before.view == NOBODY) & (talk.after.view != NOBODY))
    traits += np.float32(_ENDS_ASKING) * talk.ends_asking.view
    traits += np.float32(_TELLS_TIME + _TIME_WANTED * asked.wants_time) * talk.tells_time.view
    traits += np.float32(_NAMES + _NAME_WANTED * asked.wants_name) * talk.names_something.view
    return traits


def _of(values: Vectors, neighbours: NDArray[np.intp]) -> Vectors:
    return np.append(values, np.float32(0))[neighbours]
