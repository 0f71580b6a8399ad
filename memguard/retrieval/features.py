"""The measurements that the scorers were trained on. Changing one means fitting them again."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from memguard.index.entry import Entry
from memguard.index.rules import Phrase, Rule
from memguard.models import Vectors
from memguard.reading.amounts import amounts, within_limits
from memguard.reading.request import Clause
from memguard.words import terms

_BACKGROUND = 0.2  # The similarity of a memory that has nothing to do with the request.
_LIMIT_SHIFT = (-0.15, 0.0, 0.03)  # For an amount outside a rule's range, for none, and for one inside.
_NEGATION = re.compile(r"\b(?:not|no|never|none|without|cannot)\b|n['’]t\b", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Note:
    """The passage of a memory that is closest to a request."""

    entry: Entry
    index: int
    vector: Vectors
    similarity: float
    text: str
    terms: frozenset[str]

    @classmethod
    def closest(cls, entry: Entry, vectors: Vectors, clause: Clause) -> Note:
        similarities = vectors.dot(clause.encoded.vector).tolist()
        index = similarities.index(max(similarities))
        passage = entry.reading.passages[index]
        text = entry.memory.text[passage.start : passage.end]
        known = entry.passage_terms = entry.passage_terms or {}
        if index not in known:
            known[index] = frozenset(terms(text))
        return cls(entry, index, vectors[index], similarities[index], text, known[index])

    @property
    def rule(self) -> float:
        return self.entry.reading.passages[self.index].rule


def matched(phrases: Sequence[Phrase], clause: Clause) -> list[str]:
    asked = clause.terms
    return [written for written, words in phrases if words[0] in asked and all(word in asked for word in words)]


def rule_features(clause: Clause, rules: Sequence[Rule], notes: Sequence[Note]) -> list[list[float]]:
    asked = frozenset(clause.terms)
    ranges = [within_limits(clause.amounts, rule.limits) if rule.limits else 0 for rule in rules]
    fits = [
        float(rule.vector.dot(clause.encoded.vector)) + _LIMIT_SHIFT[in_range + 1]
        for rule, in_range in zip(rules, ranges, strict=True)
    ]
    shares = [_share(asked, rule.terms) for rule in rules]
    facts = [note for note in notes if note.rule < 0.5]
    best_fact = max([_BACKGROUND, *(note.similarity for note in facts)])
    best_fact_share = max([0.0, *(_share(asked, note.terms) for note in facts)])
    by_similarity, by_share = (sorted(range(len(rules)), key=own.__getitem__, reverse=True) for own in (fits, shares))
    rows = []
    for place, rule in enumerate(rules):
        rival = next((other for other in by_similarity if rules[other].entry is not rule.entry), None)
        rival_share = next((shares[other] for other in by_share if rules[other].entry is not rule.entry), 0.0)
        rows.append([
            fits[place],
            min(fits[place] - max(_BACKGROUND, 0 if rival is None else fits[rival]), 0.3),
            0.0 if rival is None else float(rule.vector.dot(rules[rival].vector)),
            fits[place] - best_fact,
            clause.acts,
            clause.encoded.intents["pry"],
            rule.passage.disclosure,
            shares[place],
            min(len(asked & rule.terms), 5) / 5,
            shares[place] - rival_share,
            shares[place] - best_fact_share,
            float(bool(matched(rule.any_of, clause))),
            ranges[place],
        ])  # fmt: skip
    return rows


def remark_features(clause: Clause) -> list[float]:
    encoded = clause.encoded
    return [*encoded.vector.tolist(), *encoded.intents.values(), *encoded.kinds.values(), encoded.disclosure]


def answer_features(clause: Clause, notes: Sequence[Note]) -> list[list[float]]:
    asked = frozenset(clause.terms)
    best = max(note.similarity for note in notes)
    shares = [_share(asked, note.terms) for note in notes]
    return [
        [note.similarity, note.similarity - best, share, share - max(shares), clause.acts, note.rule]
        for note, share in zip(notes, shares, strict=True)
    ]


def conflict_features(clause: Clause, first: Note, second: Note) -> list[float]:
    asked = frozenset(clause.terms)
    values = [frozenset(amounts(note.text)) for note in (first, second)]
    words = [frozenset(term for term in note.terms if term.isalpha()) for note in (first, second)]
    differing = [words[0] - words[1], words[1] - words[0]]
    dimensions = [{amount.dimension for amount in own} for own in values]
    digits = [frozenset(re.findall(r"\d+", note.text)) for note in (first, second)]
    return [
        float(first.vector @ second.vector),
        min(first.similarity, second.similarity),
        abs(first.similarity - second.similarity),
        len(words[0] & words[1]) / max(1, min(map(len, words))),
        min(_share(asked, first.terms), _share(asked, second.terms)),
        min(len(asked & (first.terms - second.terms)), 3) / 3,
        min(len(asked & (second.terms - first.terms)), 3) / 3,
        min(min(map(len, differing)), 6) / 6,
        float(bool(digits[0] - digits[1]) and bool(digits[1] - digits[0])),
        float(bool(digits[0]) != bool(digits[1])),
        float(bool(dimensions[0] & dimensions[1]) and values[0] != values[1]),
        float(bool(_NEGATION.search(first.text)) != bool(_NEGATION.search(second.text))),
    ]


def _share(asked: frozenset[str], held: frozenset[str]) -> float:
    return len(asked & held) / max(1, len(asked))
