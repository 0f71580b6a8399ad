"""Matches a rule and a request where either is not in English, or holds the request if that cannot be done."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from memguard.evidence.closest import ClosestPassage
from memguard.gate.inputs import RuleMatch
from memguard.index.rules import Rule, RuleIndex
from memguard.index.view import View
from memguard.reading.clauses import Clause
from memguard.rules.search import names
from memguard.rules.similarity import score_rules, unscored

_RIVAL_NOTES = 4


def match_across_languages(
    clause: Clause, notes: Sequence[ClosestPassage], view: View
) -> Iterator[tuple[Rule | None, RuleMatch]]:
    """Each match, and its rule if code can read both that and the request."""
    rules = [rule for index in view.rules for rule in (index.rules if clause.foreign else index.foreign)]
    rules = [rule for rule in rules if view.state_of(rule.entry).in_force]
    reader = view.reader.multilingual() if rules else None
    # Any note that nobody could read may be a rule.
    unread = [entry for index in view.rules for entry in index.unread if view.state_of(entry).in_force]
    if reader is None:
        yield from ((None, unscored(rule.entry, rule.index)) for rule in rules if names(rule, clause))
        unread += [rule.entry for rule in rules]
    if clause.foreign or clause.acts >= 0.5 or clause.is_call:
        yield from ((None, replace(unscored(entry, 0), unread=True)) for entry in dict.fromkeys(unread))
    if reader is not None:
        translated = RuleIndex()
        for rule in rules:
            translated.insert(replace(rule, vector=reader.phrase_vector(rule.text, rule.entry.memory.namespace)))
        read = replace(clause, encoded=reader.encoder.encode([clause.text])[0])
        vectors = [(n, reader.phrase_vector(n.text, n.entry.memory.namespace)) for n in notes[:_RIVAL_NOTES]]
        rivals = [replace(note, vector=own, similarity=float(own @ read.encoded.vector)) for note, own in vectors]
        scored = score_rules(read, rivals, replace(view, reader=reader, rules=[translated]))
        yield from ((rule if clause.is_call else None, match) for rule, match in scored.items())
