"""Works out which evidence really answers, and whether two answers disagree."""

from __future__ import annotations

from pathlib import Path

from memguard.memory import TRUST_RANK
from memguard.reading.request import Clause
from memguard.retrieval.features import Note, answer_features, conflict_features
from memguard.retrieval.query import Found, Query
from memguard.retrieval.scorers import scorer

_SURE = 0.5
_TURN_ANSWERS = 0.35
_UNREAD_SHARE = 0.3
_RIVALS = 3
_CONFLICT = 0.5


def closest_notes(found: list[Found], clause: Clause) -> dict[Found, Note]:
    return {
        item: Note.closest(item.entry, vectors, clause)
        for item in found
        if (vectors := item.entry.passage_vectors) is not None
    }


def rank_answers(found: list[Found], notes: dict[Found, Note], clause: Clause | None, weights: Path) -> list[Found]:
    """Sets `answers` on each candidate. Notes are reordered by it; turns keep the places that the lane gave them."""
    if found and found[0] not in notes and (found[0].signals.dense >= _TURN_ANSWERS or found[0].signals.lexical):
        found[0].signals.answers = _SURE
    if clause is None or not notes:
        return found
    chances = scorer(weights, "answers").chances(answer_features(clause, list(notes.values())))
    for (item, note), chance in zip(notes.items(), chances, strict=True):
        item.signals.answers = chance
        if clause.unread or item.entry.reading.unread:
            shared = len(note.terms.intersection(clause.terms)) / max(1, len(set(clause.terms)))
            item.signals.answers = _SURE if item is found[0] and shared >= _UNREAD_SHARE else 0.0
        if len(item.entry.reading.passages) > 1:
            passage = item.entry.reading.passages[note.index]
            item.signals.focus = (passage.start, passage.end)
    by_chance = iter(sorted(notes, key=lambda item: -item.signals.answers))
    ranked = [next(by_chance) if item in notes else item for item in found]
    turn_leads = found[0] not in notes and found[0].signals.answers > 0
    least = 0.9 if turn_leads else _SURE
    return sorted(ranked, key=lambda item: not (item in notes and item.signals.answers >= least))


def mark_conflicts(found: list[Found], notes: dict[Found, Note], clause: Clause, query: Query, weights: Path) -> None:
    """Compares the best answer with its nearest rivals, where both are current and neither is doubted."""
    live = [item for item in found[: _RIVALS + 1] if item in notes and _stands(item, notes[item], query)]
    if not live or live[0] is not found[0]:
        return
    first = live[0]
    for second in live[1:]:
        ours, theirs = notes[first], notes[second]
        asked = set(clause.terms)
        # Two words of the request that only the first has: the request itself tells the two apart.
        told_apart = len(asked & ours.terms - theirs.terms) >= 2 and not asked & theirs.terms - ours.terms
        if ours.terms == theirs.terms or told_apart:
            continue
        [chance] = scorer(weights, "conflict").chances([conflict_features(clause, ours, theirs)])
        if chance >= _CONFLICT:
            for item, rival in ((first, second), (second, first)):
                # A less trusted memory restricts only itself.
                if TRUST_RANK[rival.entry.memory.trust] >= TRUST_RANK[item.entry.memory.trust]:
                    item.signals.conflicts_with = item.signals.conflicts_with or rival.entry.memory.id


def _stands(item: Found, note: Note, query: Query) -> bool:
    entry = item.entry
    if item.signals.replaced_by or item.signals.past or entry.reading.unread or note.rule >= _SURE:
        return False
    if entry.reading.passages[note.index].doubt or item.space.grants.reading_overruled_by(entry.memory.id, query.now):
        return False
    return item.space.in_force(entry, query.now)
