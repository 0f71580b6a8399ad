"""Works out which evidence really answers, and whether two answers disagree."""

from __future__ import annotations

from itertools import compress, permutations

from memguard.evidence.closest import ClosestPassage, ClosestPassages, answer_features, conflict_features
from memguard.evidence.hit import Hit
from memguard.evidence.rivals import may_be_rivals
from memguard.index.entry import Entry
from memguard.index.view import View
from memguard.memory import TRUST_RANK
from memguard.reading.change.self_reports import BESIDE_OTHERS
from memguard.reading.clauses import Clause
from memguard.reading.scorers import scorer

_SURE = 0.5
_TURN_ANSWERS = 0.35
_UNREAD_SHARE = 0.3
_RIVALS = 3
_CONFLICT = 0.5


def rank_answers(hits: list[Hit], passages: ClosestPassages, clause: Clause | None, view: View) -> list[Hit]:
    """The hits with their `answers`. Notes are reordered by it; turns keep the places that the search gave them."""
    is_note = [hit.entry.memory.key in passages for hit in hits]
    turn_leads = bool(hits) and not is_note[0] and bool(hits[0].dense >= _TURN_ANSWERS or hits[0].lexical)
    if turn_leads:
        hits = [hits[0].answering(_SURE), *hits[1:]]
    if clause is None or not passages:
        return hits
    closest = list(passages.values())
    chances = scorer(view.reader.encoder.folder, "answers").chances(answer_features(clause, closest))
    notes = []
    for hit, passage, chance in zip(compress(hits, is_note), closest, chances, strict=True):
        reading = hit.entry.reading
        if clause.foreign or reading.foreign:
            shared = len(passage.terms.intersection(clause.terms)) / max(1, len(set(clause.terms)))
            chance = _SURE if hit is hits[0] and shared >= _UNREAD_SHARE else 0.0
        part = reading.passages[passage.index]
        notes.append(hit._replace(answers=chance, focus=(part.start, part.end) if reading.passages[1:] else hit.focus))
    by_chance = iter(sorted(notes, key=lambda hit: -hit.answers))
    ranked = [(next(by_chance) if note else hit, note) for hit, note in zip(hits, is_note, strict=True)]
    least = 0.9 if turn_leads else _SURE
    return [hit for hit, _ in sorted(ranked, key=lambda pair: not (pair[1] and pair[0].answers >= least))]


def with_conflicts(hits: list[Hit], passages: ClosestPassages, clause: Clause, view: View) -> list[Hit]:
    """Compares the best answer with its nearest rivals, where both are current and neither is doubted."""
    near = ((hit, passages.get(hit.entry.memory.key)) for hit in hits[: _RIVALS + 1])
    live = [passage for hit, passage in near if passage and _stands(hit, passage, view)]
    if not live or live[0].entry is not hits[0].entry:
        return hits
    ours, asked, rivals = live[0], set(clause.terms), dict[Entry, str]()
    for theirs in live[1:]:
        # Two words of the request that only the first has: the request itself tells the two apart.
        told_apart = len(asked & ours.terms - theirs.terms) >= 2 and not asked & theirs.terms - ours.terms
        if ours.terms == theirs.terms or told_apart:
            continue
        [chance] = scorer(view.reader.encoder.folder, "conflict").chances([conflict_features(clause, ours, theirs)])
        if chance < _CONFLICT or not may_be_rivals(ours, theirs, view.reader.encoder):
            continue
        for one, other in permutations((ours.entry, theirs.entry)):
            # A less trusted memory restricts only itself.
            if TRUST_RANK[other.memory.trust] >= TRUST_RANK[one.memory.trust]:
                rivals.setdefault(one, other.memory.id)
    return [hit._replace(conflicts_with=rivals[hit.entry]) if hit.entry in rivals else hit for hit in hits]


def _stands(hit: Hit, passage: ClosestPassage, view: View) -> bool:
    entry = hit.entry
    if hit.replaced_by or hit.past or entry.reading.foreign or passage.rule >= _SURE:
        return False
    if entry.reading.passages[passage.index].doubt or view.reading_overruled_by(entry.memory):
        return False
    return view.state_of(entry).in_force and not BESIDE_OTHERS.search(passage.text.lower())
