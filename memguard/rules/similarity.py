"""Scores rules against one clause by similarity. It serves the languages that the rule model cannot read."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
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
from memguard.reading.types import declared_action
from memguard.rules.features import remark_features, rule_features
from memguard.rules.search import matched, misses_scope, names, near

_ALWAYS_SCORED = 5
_CLOSE_TO_BEST = 0.15
_TIE = 0.02
_PLAIN_FIT = 0.6
_NEIGHBOURS = 0.6
_PART_PENALTY = 1.5  # A part of a request lacks context, so it needs a clearer match than the whole.
_PART_FIT = 0.45
_CLEAR_FIT = 0.5
_ANY_FIT = 0.24
_SCOPE_PENALTY = 1.5
_SCOPE_BONUS = 1.0
_QUESTION_PENALTY = 0.7  # A question does less harm than an act, and the guarded answer has its own protection.
_RELATED = 0.3
_SURE_RULE = 0.6
_LOOSE_PENALTY = 2.0
BY_LABEL = 0.9
GUARDS_EVIDENCE = 0.45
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
        logit + _adjustment(rule, clause) - _answered_elsewhere(rule, clause, notes)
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
    return found | _stricter_rivals(found, clause)


def _logits(rules: list[Rule], rows: list[list[float]], clause: Clause, weights: Path) -> list[float]:
    """Leading many rules is a sign of applying, but leading one or none is not.

    So in a small store, the looser a rule's fit, the more it is judged by a scorer that knows this.
    """
    usual = scorer(weights, "applies").logits(rows)
    if len(rules) >= _ALWAYS_SCORED:
        return usual
    asked = set(clause.terms)
    blended = []
    for rule, row, high, low in zip(rules, rows, usual, scorer(weights, "applies_among_few").logits(rows), strict=True):
        same_words = len(asked & rule.terms) >= max(2, 0.75 * len(asked)) or names(rule, clause)
        fit = 1.0 if same_words else min(1.0, max(0.0, (row[0] - _RELATED) / (_CLEAR_FIT - _RELATED)))
        blended.append(fit * high + (1 - fit) * low)
    return blended


def _adjustment(rule: Rule, clause: Clause) -> float:
    """What the declared scope, which the scorer was not trained on, adds to its log odds."""
    asking = clause.encoded.intents["ask"] >= 0.5
    if _out_of_scope(rule, clause):
        return -_SCOPE_PENALTY
    governs = rule.entry.memory.governs
    if governs and names(rule, clause):
        if asking:
            telling = "read" in governs.action_types or rule.passage.disclosure >= 0.5
            return _SCOPE_BONUS if telling else -_QUESTION_PENALTY
        return _SCOPE_BONUS if rule.all_of or governs.action_types else 0.0
    return -_QUESTION_PENALTY * asking


def _answered_elsewhere(rule: Rule, clause: Clause, notes: Sequence[ClosestPassage]) -> float:
    """Log odds against a doubtful or loosely related rule holding up a question that a note plainly answers."""
    if clause.acts >= 0.5:
        return 0.0
    if rule.passage.rule < _SURE_RULE and not declared_action(rule.entry.memory):
        return 2 * _LOOSE_PENALTY
    similarity = float(rule.vector @ clause.encoded.vector)
    answered = any(note.rule < 0.5 and note.similarity >= similarity + _CLOSE_TO_BEST for note in notes)
    return _LOOSE_PENALTY if answered and similarity < GUARDS_EVIDENCE else 0.0


def _out_of_scope(rule: Rule, clause: Clause) -> bool:
    return misses_scope(rule, clause) or (bool(rule.limits) and within_limits(clause.amounts, rule.limits) < 0)


def _stricter_rivals(found: dict[Rule, RuleMatch], clause: Clause) -> dict[Rule, RuleMatch]:
    """A laxer rule displaces a stricter one only by fitting better, and a plain fit only as its neighbour."""
    leader = max(found, key=lambda rule: (found[rule].applies, rule.strictness.precedence))
    lead, raised = found[leader], {}
    for rule, match in found.items():
        if rule.strictness.precedence <= leader.strictness.precedence or _out_of_scope(rule, clause):
            continue
        tied = match.similarity >= lead.similarity - _TIE
        if tied or (match.similarity >= _PLAIN_FIT and float(rule.vector @ leader.vector) < _NEIGHBOURS):
            raised[rule] = replace(match, applies=lead.applies)
    return raised


def unscored(entry: Entry, passage: int) -> RuleMatch:
    return RuleMatch(memory=entry.memory, reading=entry.reading, arrival=entry.seq, passage=passage, applies=BY_LABEL)
