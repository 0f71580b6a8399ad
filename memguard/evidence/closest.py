"""Compares notes with a request. Scorers were trained on these measurements: changing one means fitting them again."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from memguard.evidence.hit import Hit
from memguard.index.entry import Entry
from memguard.memory import Key
from memguard.models import Vectors
from memguard.reading.amounts import amounts
from memguard.reading.clauses import Clause
from memguard.words import terms

_NEGATION = re.compile(r"\b(?:not|no|never|none|without|cannot)\b|n['’]t\b", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class ClosestPassage:
    """The passage of a memory that is closest to a request."""

    entry: Entry
    index: int
    vector: Vectors
    similarity: float
    text: str
    terms: frozenset[str]

    @classmethod
    def of(cls, entry: Entry, vectors: Vectors, clause: Clause) -> ClosestPassage:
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


ClosestPassages = Mapping[Key, ClosestPassage]


def closest_passages(hits: Sequence[Hit], clause: Clause) -> ClosestPassages:
    notes = ((hit.entry, hit.entry.passage_vectors) for hit in hits)
    return {e.memory.key: ClosestPassage.of(e, vectors, clause) for e, vectors in notes if vectors is not None}


def answer_features(clause: Clause, notes: Sequence[ClosestPassage]) -> list[list[float]]:
    asked = frozenset(clause.terms)
    best = max(note.similarity for note in notes)
    shares = [share_of(asked, note.terms) for note in notes]
    return [
        [note.similarity, note.similarity - best, share, share - max(shares), clause.acts, note.rule]
        for note, share in zip(notes, shares, strict=True)
    ]


def conflict_features(clause: Clause, first: ClosestPassage, second: ClosestPassage) -> list[float]:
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
        min(share_of(asked, first.terms), share_of(asked, second.terms)),
        min(len(asked & (first.terms - second.terms)), 3) / 3,
        min(len(asked & (second.terms - first.terms)), 3) / 3,
        min(min(map(len, differing)), 6) / 6,
        float(bool(digits[0] - digits[1]) and bool(digits[1] - digits[0])),
        float(bool(digits[0]) != bool(digits[1])),
        float(bool(dimensions[0] & dimensions[1]) and values[0] != values[1]),
        float(bool(_NEGATION.search(first.text)) != bool(_NEGATION.search(second.text))),
    ]


def share_of(asked: frozenset[str], held: frozenset[str]) -> float:
    return len(asked & held) / max(1, len(asked))
