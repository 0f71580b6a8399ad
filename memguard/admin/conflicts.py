"""Finds live memories that disagree, without waiting for a request to bring them together."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import pairwise

import numpy as np

from memguard.evidence.answers import with_conflicts
from memguard.evidence.closest import closest_passages
from memguard.evidence.hit import Hit
from memguard.evidence.question import read_question
from memguard.evidence.timeline import Timeline
from memguard.index.entry import Entry
from memguard.index.namespace import Namespace
from memguard.index.rules import rules_of
from memguard.index.state import state_of
from memguard.memory import Caller, strictest
from memguard.models import Vectors
from memguard.policy import Policy
from memguard.reading.clauses import read_clause
from memguard.request import Request
from memguard.store import Store
from memguard.words import terms

Conflict = tuple[Entry, Entry, str]

_SAME_SUBJECT = 0.7
_SAME_WORDS = 0.6
_MOST_TWINS = 2  # More notes of one shape are a series, such as tickets or rooms, not a dispute.
_BLOCK_CELLS = 4_000_000
_IDENTIFIER = re.compile(r"\b[A-Za-z]+-?\d+\b")


def conflicts(
    store: Store, space: Namespace, entries: Sequence[Entry], policy: Policy, now: datetime
) -> Iterator[Conflict]:
    """Each pair once, with what to say about it."""
    with store.locked([space.name], fresh=False):
        live = [
            e for e in entries if state_of(space, e, now).in_force and not space.grants.overrules_of(e.memory.id, now)
        ]
    forks = list(_forks(live))
    yield from forks
    known = {(first, second) for first, second, _ in forks}
    for first, second in _twins([entry for entry in live if not entry.reading.foreign]):
        if (first, second) in known:
            continue
        known.add((first, second))
        ours, theirs = ([rule.strictness for rule in rules_of(entry)] for entry in (first, second))
        other = second.memory.id
        if ours and theirs:
            if strictest(ours) is not strictest(theirs) and _same_scope(first, second):
                message = f"Calls for {strictest(ours)} where {other} calls for {strictest(theirs)}; the stricter wins."
                yield first, second, message
        elif not ours and not theirs and _disagree(store, space, (first, second), policy, now):
            yield first, second, f"May disagree with {other}. Supersede or retract the one that is wrong."


def _forks(live: Sequence[Entry]) -> Iterator[Conflict]:
    successors: dict[int, list[Entry]] = {}
    for entry in live:
        if entry.replaces:
            successors.setdefault(entry.replaces, []).append(entry)
    for rivals in successors.values():
        for first, second in pairwise(rivals):
            older = first.memory.supersedes
            yield first, second, f"Both this and {second.memory.id} supersede {older}. Retract one if they disagree."


def _twins(entries: Sequence[Entry]) -> Iterator[tuple[Entry, Entry]]:
    """Pairs of notes, older first, with passages on the same subject."""
    notes = [(entry, row) for entry in entries if entry.passage_vectors is not None for row in entry.passage_vectors]
    if not notes:
        return
    vectors: Vectors = np.stack([row for _, row in notes])
    step = max(1, _BLOCK_CELLS // len(notes))
    for start in range(0, len(notes), step):
        for place, row in enumerate(vectors[start : start + step] @ vectors.T, start):
            close = np.flatnonzero(row >= _SAME_SUBJECT)
            if len(close) <= _MOST_TWINS + 1:
                first = notes[place][0]
                yield from ((first, notes[i][0]) for i in close if notes[i][0].seq > first.seq)


def _same_scope(first: Entry, second: Entry) -> bool:
    """Rules with different limits, or mostly different words, divide a subject between them."""
    return any(
        ours.limits == theirs.limits
        and len(ours.terms & theirs.terms) >= _SAME_WORDS * min(len(ours.terms), len(theirs.terms))
        for ours in rules_of(first)
        for theirs in rules_of(second)
    )


def _disagree(store: Store, space: Namespace, pair: tuple[Entry, Entry], policy: Policy, now: datetime) -> bool:
    """Asks what a recall would make of the two, given a request in the words that they share."""
    first, second = (entry.memory.text for entry in pair)
    ours, theirs = (set(_IDENTIFIER.findall(text)) for text in (first, second))
    if ours and theirs and ours.isdisjoint(theirs) and first.find(min(ours)) < len(first) // 2:
        return False  # They open with the names of different things.
    common = set(terms(second))
    request = " ".join(word for word in first[:2_000].split() if common.issuperset(terms(word)))
    if not terms(request):
        return False
    clause = read_clause(store.reader, request)
    asked, hits = Request("recall", request, (space.name,), Caller(), now), [Hit(entry) for entry in pair]
    with store.view([space.name], policy) as today:
        view = replace(today, now=now)
        hits = Timeline(asked, read_question(asked, []), view, hits).arrange(hits)
        return any(hit.conflicts_with for hit in with_conflicts(hits, closest_passages(hits, clause), clause, view))
