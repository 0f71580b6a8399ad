"""Scores turns of conversation, which lean on their neighbours, their speaker and their date for their meaning."""

from __future__ import annotations

import math

import numpy as np
from dateutil.relativedelta import relativedelta
from numpy.typing import NDArray

from memguard.arrays import Flags, Slots, leading
from memguard.evidence.periods import Period
from memguard.evidence.question import Question
from memguard.index.columns import NOBODY
from memguard.index.conversation import Conversations
from memguard.index.lexical import Occurrences
from memguard.index.namespace import Namespace
from memguard.memory import ROLES
from memguard.models import Vectors

# Log-odds, set on LoCoMo and Memora (docs/conversations.md). Similarities are in standard deviations.
_DENSE = 0.55
_OWN_WORDS = 0.1
_NEARBY_WORDS = 0.4
_ANSWERS_MATCH = 0.25
_NEIGHBOUR = 0.1
_THREAD = 0.9
_FIRST_NAMED, _ALSO_NAMED = 2.3, 1.2
_IN_PERIOD, _NEAR_PERIOD = 4.0, 1.0
_FACT = 1.5
_BY_ASSISTANT = -4.0  # It mostly echoes the person, and goes on doing so after they have changed their mind.
_LENGTH = 0.35
_OPENS_THREAD = 0.9
_ENDS_ASKING = -0.6
_TELLS_TIME, _TIME_WANTED = 0.45, 2.0
_NAMES, _NAME_WANTED = 0.4, 1.5

_FULL_SIZE = 400  # In a smaller store, matches stand out less from the rest, and so traits must count for less.
_MOST_SPREAD_TERMS = 12
_WEEK = 7 * 86_400
_SHARES = np.array([[1], [0.8], [0.6], [0.6], [0.4]], dtype=np.float32)  # The turn, the next two, the two before.
_WEIGHED = 600


def nearby_words(talk: Conversations, hits: Occurrences, visible: Flags) -> Vectors:
    """BM25 in which each term counts once, from the turn itself or, for less, from up to two turns away."""
    before, after = talk.before.view, talk.after.view
    end = hits.term_numbers.searchsorted(_MOST_SPREAD_TERMS)
    slots = hits.slots[:end]
    later, earlier = after.take(slots), before.take(slots)
    reached = np.array([slots, later, _step(after, later), earlier, _step(before, earlier)])
    gains = _SHARES * (hits.gains[:end] * visible.take(slots))
    # A row for each term, whose spare first place takes what falls on NOBODY.
    best = np.zeros((min(len(hits.terms), _MOST_SPREAD_TERMS), len(before) + 1), dtype=np.float32)
    np.maximum.at(best.ravel(), (reached + (hits.term_numbers[:end] * best.shape[1] + 1)).ravel(), gains.ravel())
    total: Vectors = best.sum(axis=0)[1:]
    return total


def turn_scores(
    space: Namespace,
    question: Question,
    dense: Vectors,
    lexical: Vectors,
    nearby: Vectors,
    timely: Vectors,
    visible: Flags,
) -> Vectors:
    """`dense`, `lexical` and `nearby` are standardised. A turn that the caller may not see lends nothing."""
    talk = space.conversations
    scores: Vectors = _DENSE * dense + _OWN_WORDS * lexical + _NEARBY_WORDS * nearby
    for place, name in enumerate(question.speakers):
        if name in talk.speaker_numbers:
            named = talk.speakers.view == talk.speaker_numbers[name]
            scores += np.float32(_ALSO_NAMED if place else _FIRST_NAMED) * named
    scores += np.float32(_FACT) * (talk.states_fact.view - 1)
    if not any(name.casefold() in ROLES for name in question.speakers):
        scores += np.float32(_BY_ASSISTANT) * talk.by_assistant.view
    if question.period:
        # A value that held in a month was seldom mentioned in that very month.
        scores += timely * (0.5 if question.attribute else 1)
    match = np.maximum(dense + lexical, 0) * np.float32(0.5) * visible
    # In a large store, only the turns that are still in the running are weighed further.
    rows, matching = leading(scores, visible, _WEIGHED), leading(match, visible, _WEIGHED)
    threads, before, after = talk.threads.view[rows], talk.before.view[rows], talk.after.view[rows]
    best_in_thread = np.zeros(talk.thread_count + 1, dtype=np.float32)
    np.maximum.at(best_in_thread, talk.threads.view[matching], match[matching])
    own = match[rows]
    further = _THREAD * np.where(threads == NOBODY, own, np.maximum(own, best_in_thread[threads]))
    further += _ANSWERS_MATCH * _of(match, before) * talk.asks.view[before]
    further += _NEIGHBOUR * (_of(dense, after) * visible[after] + _of(match, _step(talk.before.view, before)))
    further += min(1.0, math.sqrt(len(scores) / _FULL_SIZE)) * _traits(talk, question, rows)
    scores[rows] += further
    return scores


def closeness(period: Period, times: NDArray[np.float64]) -> Vectors:
    """The bonus for being said in a period, or around it: people often tell of a day in the week after."""
    weeks = ((times - period.end.timestamp()) / _WEEK).astype(np.float32)
    away: Vectors = np.full_like(weeks, np.inf)
    for years in range(1 if period.has_year else 5):
        edges = (edge - relativedelta(years=years) for edge in (period.start, period.end))
        start, end = ((edge - period.end).total_seconds() / _WEEK for edge in edges)
        np.minimum(away, np.maximum(3 * (start - weeks), weeks - end), out=away)
    scores: Vectors = (_NEAR_PERIOD / (1 + away * away)).astype(np.float32, copy=False)
    scores[away <= 0] = _IN_PERIOD
    return scores


def _traits(talk: Conversations, question: Question, rows: Slots) -> Vectors:
    """What makes a turn likely to hold a fact at all."""
    traits: Vectors = np.minimum(talk.lengths.view[rows], 4)
    traits -= 2.5
    traits *= _LENGTH
    opens = (talk.before.view[rows] == NOBODY) & (talk.after.view[rows] != NOBODY)
    traits += np.float32(_OPENS_THREAD) * opens * talk.states_fact.view[rows]  # With news, and not with a greeting.
    traits += np.float32(_ENDS_ASKING) * talk.ends_asking.view[rows]
    traits += np.float32(_TELLS_TIME + _TIME_WANTED * question.wants_time) * talk.tells_time.view[rows]
    traits += np.float32(_NAMES + _NAME_WANTED * question.wants_name) * talk.names_something.view[rows]
    return traits


def _step(links: Slots, slots: Slots) -> Slots:
    return np.where(slots == NOBODY, NOBODY, links.take(slots))


def _of(values: Vectors, slots: Slots) -> Vectors:
    taken: Vectors = values.take(slots) * (slots != NOBODY)
    return taken
