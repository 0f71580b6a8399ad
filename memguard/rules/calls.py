"""Scores rules against a tool call. Each rule is judged alone, by a scorer that was fitted to labelled rulebooks."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from memguard.acts.act import Act
from memguard.gate.inputs import RuleMatch
from memguard.index.rules import Rule
from memguard.index.view import View
from memguard.models import Vectors
from memguard.reading.clauses import Clause
from memguard.reading.encoder import sigmoid
from memguard.reading.scorers import scorer
from memguard.reading.word_vectors import word_vectors
from memguard.rules.features import matched
from memguard.rules.scoring import candidates, names, unscored
from memguard.words import terms

_BY_SHARED_WORDS = 3
_LIKE_WORD = 0.55
_PART_PENALTY = 1.0  # In log odds. A part of a call lacks context, so it needs a clearer match than the whole.
_EXCLUDED_PENALTY = 1.5
_TERMS_MET = 0.5


@dataclass(frozen=True)
class CallWords:
    """A call, or a part of one, in the forms that are compared with a rule."""

    act: Act
    clause: Clause
    verb: frozenset[str]
    """The terms of the tool's name, or of the commands that it runs."""
    described: frozenset[str]
    terms: frozenset[str]
    vectors: Vectors
    verb_vectors: Vectors

    @classmethod
    def of(cls, act: Act, clause: Clause) -> CallWords:
        verb = " ".join(word for command in act.commands for word in command[:2]) or act.tool or ""
        description = "" if act.commands else act.description
        own = frozenset(terms(verb)), frozenset(terms(description)), frozenset(clause.terms)
        return cls(act, clause, *own, word_vectors(clause.text), word_vectors(f"{verb} {description}"))


def score_call(act: Act, clause: Clause, view: View) -> dict[Rule, RuleMatch]:
    call = CallWords.of(act, clause)
    everything = (rule for index in view.rules for rule in index.rules if view.state_of(rule.entry).in_force)
    rules = [
        r for r in dict.fromkeys([*candidates(clause, view), *sharing_words(call, everything)]) if not r.passage.foreign
    ]
    logits = scorer(view.reader.encoder.folder, "applies_to_call").logits([call_features(call, r) for r in rules])
    found = {}
    for rule, logit in zip(rules, logits, strict=True):
        excluded = matched(rule.none_of, clause.call or clause)
        applies = float(sigmoid(logit - _PART_PENALTY * (not clause.whole) - _EXCLUDED_PENALTY * bool(excluded)))
        if names(rule, clause.call or clause):  # The scorer knows nothing of the owner's terms.
            applies = max(applies, _TERMS_MET if rule.all_of else view.policy.thresholds.rule_uncertain)
        met = tuple(matched((*rule.any_of, *rule.all_of), clause))
        found[rule] = replace(
            unscored(rule.entry, rule.index),
            applies=applies,
            similarity=float(rule.vector @ clause.encoded.vector),
            matched_by="terms" if met else "meaning",
            matched_terms=met,
        )
    return found


def sharing_words(call: CallWords, rules: Iterable[Rule]) -> list[Rule]:
    """The encoder often misses a rule that names the call's very path or program."""
    wanted = call.terms | call.described
    shares = {rule: len(shared) / math.sqrt(len(rule.terms)) for rule in rules if (shared := wanted & rule.terms)}
    return sorted(shares, key=lambda rule: (-shares[rule], rule.entry.memory.id))[:_BY_SHARED_WORDS]


def call_features(call: CallWords, rule: Rule) -> NDArray[np.float64]:
    """Changing one means fitting the scorer again."""
    act, encoded, conditions = call.act, call.clause.encoded, rule.conditions
    shared = call.terms & rule.terms
    alike = np.einsum("cd,rd->cr", call.vectors, rule.word_vectors)
    like_verb = np.einsum("cd,rd->cr", call.verb_vectors, rule.word_vectors).max(axis=1)
    chance = min(max(rule.passage.rule, 0.4), 0.999)
    measures = [
        2 * float(rule.vector @ encoded.vector),
        math.log(chance / (1 - chance)) / 4,
        *(encoded.intents[name] for name in ("act", "pry")),
        *(encoded.kinds[name] for name in ("fact", "block", "check")),
        *(len(own & rule.terms) / max(1, len(own)) for own in (call.verb, call.described, call.terms)),
        len(shared) / max(1, len(rule.terms)),
        min(len(shared), 6) / 3,
        min(len(shared - call.verb), 4) / 2,
        *(math.log1p(len(own)) / 3 for own in (rule.terms, call.terms)),
        *map(bool, (call.described, act.only_reads, act.commands, act.paths, rule.literals.bans)),
        *map(bool, (conditions.described, conditions.hidden_state, conditions.check(act).holds)),
        alike.max(axis=1).mean(),
        alike.max(axis=0).mean(),
        min((alike.max(axis=0) > _LIKE_WORD).sum(), 8) / 4,
        like_verb.mean(),
        like_verb.max(),
    ]
    return np.concatenate([measures, 20 * rule.vector * encoded.vector, 2 * encoded.vector, 2 * rule.vector])
