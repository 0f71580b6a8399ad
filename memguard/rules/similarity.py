"""Scores rules against one clause by similarity. It serves the languages that the rule model cannot read."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from memguard.evidence.closest import ClosestPassage
from memguard.gate.inputs import RuleMatch
from memguard.index.entry import Entry
from memguard.index.rules import Rule
from memguard.index.view import View
from memguard.reading.amounts import within_limits
from memguard.reading.clauses import Clause
from memguard.reading.encoder import sigmoid
from memguard.reading.scorers import scorer
from memguard.rules.features import remark_features, rule_features
from memguard.rules.search import matched, misses_scope, names, near

_MANY_RULES = 5
_PLAIN_FIT = 0.6
_PART_PENALTY = 1.5  # A part of a request lacks context, so it needs a clearer match than the whole.
_PART_FIT = 0.45
_CLEAR_FIT = 0.5
_ANY_FIT = 0.24
_SCOPE_PENALTY = 1.5
_RELATED = 0.3
BY_LABEL = 0.9
NEARLY = 0.02


def score_rules(clause: Clause, notes: Sequence[ClosestPassage], view: View) -> dict[Rule, RuleMatch]:
    """`notes` are the passages that compete to answer it."""
    whole = clause.whole
    asks_for_something = whole or clause.is_call or clause.acts >= 0.5 or clause.encoded.intents["pry"] >= 0.5
    if not asks_for_something or not (
        rules := near(clause, view.rules, lambda rule: view.state_of(rule.entry).in_force)
    ):
        return {}
    weights, rows = view.reader.encoder.folder, rule_features(clause, rules, notes)
    logits = [
        logit - _SCOPE_PENALTY * _out_of_scope(rule, clause)
        for rule, logit in zip(rules, _logits(rules, rows, clause, weights), strict=True)
    ]
    chances = sigmoid(np.array(logits) - _PART_PENALTY * (not whole)).tolist()
    remark = max(chances) >= NEARLY and scorer(weights, "remark").logits([remark_features(clause)])[0] >= 0
    found = {}
    for rule, row, applies in zip(rules, rows, chances, strict=True):
        if row[0] < _PLAIN_FIT and not names(rule, clause):
            # Chat asks for nothing, and a loose fit to a mere part of a request is usually chance.
            applies *= 0.0 if remark or row[0] < (_ANY_FIT if whole else _PART_FIT) else 1.0
        if clause.call and _out_of_scope(rule, clause.call):
            applies = 0.0  # Another argument is within the rule's limit, or is its exception.
        elif names(rule, clause) and clause.acts >= 0.5 and row[0] >= _RELATED:
            # The owner's terms are met: all of them where they gave `all_terms`, and otherwise one.
            applies = max(applies, 0.5 if rule.all_of else view.policy.thresholds.rule_uncertain)
        terms = tuple(matched((*rule.any_of, *rule.all_of), clause))
        found[rule] = RuleMatch(
            memory=rule.entry.memory,
            reading=rule.entry.reading,
            arrival=rule.entry.seq,
            passage=rule.index,
            applies=applies,
            similarity=float(row[0]),
            matched_by="terms" if terms else "meaning",
            matched_terms=terms,
        )
    return found


def _logits(rules: list[Rule], rows: list[list[float]], clause: Clause, weights: Path) -> list[float]:
    """Leading many rules is a sign of applying, but leading one or none is not.

    So in a small store, the looser a rule's fit, the more it is judged by a scorer that knows this.
    """
    usual = scorer(weights, "applies").logits(rows)
    if len(rules) >= _MANY_RULES:
        return usual
    asked = set(clause.terms)
    blended = []
    for rule, row, high, low in zip(rules, rows, usual, scorer(weights, "applies_among_few").logits(rows), strict=True):
        same_words = len(asked & rule.terms) >= max(2, 0.75 * len(asked)) or names(rule, clause)
        fit = 1.0 if same_words else min(1.0, max(0.0, (row[0] - _RELATED) / (_CLEAR_FIT - _RELATED)))
        blended.append(fit * high + (1 - fit) * low)
    return blended


def _out_of_scope(rule: Rule, clause: Clause) -> bool:
    return misses_scope(rule, clause) or (bool(rule.limits) and within_limits(clause.amounts, rule.limits) < 0)


def unscored(entry: Entry, passage: int) -> RuleMatch:
    return RuleMatch(memory=entry.memory, reading=entry.reading, arrival=entry.seq, passage=passage, applies=BY_LABEL)
