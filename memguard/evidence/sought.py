"""Tells a request for a guarded value from one for the words around it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import pairwise

from memguard.evidence.hit import Hit
from memguard.gate.inputs import Range
from memguard.index.masker import Masker
from memguard.index.view import View
from memguard.reading.clauses import Clause
from memguard.reading.types import IDENTIFIERS, Span
from memguard.reading.value_reader import value_reader
from memguard.words import terms

_PERHAPS, _LIKELY, _PLAINLY = 0.15, 0.45, 0.7
_NEXT_SENTENCE = 200  # Characters.
_CLAUSE_END = re.compile(r"[.;!?]\s|\n|,? (?:and|but|while)\s|\s--?(?=[a-z])")


def with_sought_values(hit: Hit, clause: Clause, view: View) -> Hit:
    """Says whether the request is for something beside the values that the hit holds or repeats."""
    reading, text = hit.entry.reading, hit.entry.memory.text
    if hit.entry.memory.is_turn or clause.foreign or reading.foreign or not view.reader.encoder.english_only:
        return hit
    spans = (*reading.spans, *Masker(view).repeats_in(text))
    if not (values := [span for span in spans if span.kind in IDENTIFIERS]):
        return hit
    sought = value_reader().sought(clause.encoded.vector)
    start, end = hit.focus or (0, len(text))
    if hit.focus:
        # One sentence often names a thing, and the next gives its value.
        near = [v for v in values if sought[v.kind] >= _PLAINLY and start <= v.start < end + _NEXT_SENTENCE]
        end = max([end, *(value.end for value in near)])
    in_theirs, in_others = _shared_terms(clause, text, (start, end), values)
    if hit.focus is None and not in_others:
        return hit  # The note has nothing but its value to answer with.
    least = _PERHAPS if in_theirs > in_others + 1 else _LIKELY
    return hit._replace(focus=hit.focus and (start, end), beside_values=sum(sought.values()) < least)


def _shared_terms(request: Clause, text: str, within: Range, values: Sequence[Span]) -> tuple[int, int]:
    """How many of the request's terms are in the clauses that hold a value, and how many only in the others."""
    edges = [within[0], *(gap.end() for gap in _CLAUSE_END.finditer(text, *within)), within[1]]
    theirs, others = set[str](), set[str]()
    for start, end in pairwise(edges):
        holds = any(value.start < end and start < value.end for value in values)
        (theirs if holds else others).update(set(request.terms).intersection(terms(text[start:end])))
    return len(theirs), len(others - theirs)
