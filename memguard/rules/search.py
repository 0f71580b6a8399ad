"""The quick search: it puts forward the few rules that are worth reading together with an act."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from memguard.acts.act import Act
from memguard.index.rules import Phrase, Rule, RuleIndex
from memguard.models import Vectors
from memguard.reading.clauses import Clause
from memguard.reading.rule_model import rule_model
from memguard.reading.scorers import scorer
from memguard.reading.word_vectors import word_vectors
from memguard.storage.vectors import cosines
from memguard.words import terms

InForce = Callable[[Rule], bool]
UNLIKELY = -9.0
_UNRELATED, _UNRELATED_QUESTION = 0.22, 0.3  # A request in words that is this far from a rule is not worth scoring.
_NEAREST = 8
_MOST_NEAR = 40
_CLOSE_TO_BEST = 0.15
_BY_SHARED_WORDS = 4
_LIKE_WORD = 0.55


@dataclass(frozen=True)
class ActWords:
    """An act, or a part of one, in the forms that are compared with a rule."""

    act: Act
    clause: Clause
    verb: frozenset[str]
    """The terms of the tool's name, or of the commands that it runs."""
    described: frozenset[str]
    terms: frozenset[str]
    vectors: Vectors
    verb_vectors: Vectors

    @classmethod
    def of(cls, act: Act, clause: Clause) -> ActWords:
        verb = " ".join(word for command in act.commands for word in command[:2]) or act.tool or ""
        description = "" if act.commands else act.description
        own = frozenset(terms(verb)), frozenset(terms(description)), frozenset(clause.terms)
        return cls(act, clause, *own, word_vectors(clause.text), word_vectors(f"{verb} {description}"))


def put_forward(act: Act, clause: Clause, indexes: Sequence[RuleIndex], in_force: InForce) -> dict[Rule, float]:
    """The English rules that come near, each with a first guess at its log odds of applying."""
    least = -math.inf if act.tool else _UNRELATED_QUESTION if clause.only_asks else _UNRELATED
    if not any((cosines(i.vectors.view, clause.encoded.vector) >= least).any() for i in indexes if i.rules):
        return {rule: UNLIKELY for rule in _by_labels(clause, indexes, in_force) if not rule.passage.foreign}
    words = ActWords.of(act, clause)
    rules = [rule for rule in candidates(words, indexes, in_force) if not rule.passage.foreign]
    scored = [rule for rule in rules if rule.vector @ clause.encoded.vector >= least]
    logits = scorer(rule_model().folder, "search").logits([search_features(words, rule) for rule in scored])
    return dict.fromkeys(rules, UNLIKELY) | dict(zip(scored, logits, strict=True))


def candidates(words: ActWords, indexes: Sequence[RuleIndex], in_force: InForce) -> list[Rule]:
    return list(dict.fromkeys([*near(words.clause, indexes, in_force), *_sharing_words(words, indexes, in_force)]))


def near(clause: Clause, indexes: Sequence[RuleIndex], in_force: InForce) -> list[Rule]:
    """By meaning, by the owner's terms, or because they have examples."""
    nearest = [one for index in indexes if index.rules for one in _nearest(index, clause, in_force)]
    nearest.sort(key=lambda one: (-one[0], one[1].entry.memory.id))
    # Past the first few, strict rules go first: a crowd of lax ones must not push a block out.
    rest = sorted(nearest[_NEAREST:], key=lambda one: -one[1].strictness.precedence)
    by_meaning = (rule for _, rule in [*nearest[:_NEAREST], *rest][:_MOST_NEAR])
    return list(dict.fromkeys([*_by_labels(clause, indexes, in_force), *by_meaning]))


def _by_labels(clause: Clause, indexes: Sequence[RuleIndex], in_force: InForce) -> Iterator[Rule]:
    for index in indexes:
        listed = dict.fromkeys(rule for term in clause.terms for rule in index.by_scope.get(term, ()))
        yield from filter(in_force, (*(rule for rule in listed if names(rule, clause)), *index.with_examples))


def _nearest(index: RuleIndex, clause: Clause, in_force: InForce) -> list[tuple[float, Rule]]:
    similarity = cosines(index.vectors.view, clause.encoded.vector)
    kept: list[tuple[float, Rule]] = []
    for row in (-similarity).argsort().tolist():
        fit, rule = float(similarity[row]), index.rules[row]
        if len(kept) >= _NEAREST and fit < kept[0][0] - _CLOSE_TO_BEST:
            break
        if in_force(rule):
            kept.append((fit, rule))
    return kept


def _sharing_words(words: ActWords, indexes: Sequence[RuleIndex], in_force: InForce) -> Iterable[Rule]:
    """The encoder often misses a rule that names the act's very path or program."""
    shares: dict[Rule, float] = {}
    for index in indexes:
        for term in sorted((words.terms | words.described) & index.by_word.keys()):
            for rule in index.by_word[term]:
                shares[rule] = shares.get(rule, 0) + 1 / math.sqrt(len(rule.terms) * len(index.by_word[term]))
    ranked = sorted(shares, key=lambda rule: (-shares[rule], rule.entry.memory.id, rule.index))
    return islice(filter(in_force, ranked), _BY_SHARED_WORDS)


def matched(phrases: Sequence[Phrase], clause: Clause) -> list[str]:
    asked = clause.terms
    return [written for written, words in phrases if words[0] in asked and all(word in asked for word in words)]


def names(rule: Rule, clause: Clause) -> bool:
    """Whether the request meets the rule's `governs` terms in full."""
    return bool(matched(rule.any_of or rule.all_of, clause)) and not misses_scope(rule, clause)


def misses_scope(rule: Rule, clause: Clause) -> bool:
    """Only a direct request can miss `all_terms`: a paraphrase misses every term."""
    met = len(matched(rule.all_of, clause))
    direct = matched(rule.any_of, clause) if rule.any_of else met
    return bool((direct and met < len(rule.all_of)) or matched(rule.none_of, clause))


def search_features(words: ActWords, rule: Rule) -> NDArray[np.float64]:
    """Changing one means fitting the scorer again."""
    act, encoded, conditions = words.act, words.clause.encoded, rule.conditions
    shared = words.terms & rule.terms
    alike = np.einsum("cd,rd->cr", words.vectors, rule.word_vectors)
    like_verb = np.einsum("cd,rd->cr", words.verb_vectors, rule.word_vectors).max(axis=1)
    similarity, worded = 2 * float(rule.vector @ encoded.vector), act.tool is None
    measures = [
        *(similarity, worded, similarity * worded, rule.passage.disclosure),
        *(encoded.intents[name] for name in ("act", "pry")),
        *(encoded.kinds[name] for name in ("fact", "block", "check")),
        *(len(own & rule.terms) / max(1, len(own)) for own in (words.verb, words.described, words.terms)),
        len(shared) / max(1, len(rule.terms)),
        min(len(shared), 6) / 3,
        min(len(shared - words.verb), 4) / 2,
        *(math.log1p(len(own)) / 3 for own in (rule.terms, words.terms)),
        *map(bool, (words.described, act.only_reads, act.commands, act.paths, rule.literals.bans)),
        *map(bool, (conditions.described, conditions.hidden_state)),
        alike.max(axis=1).mean(),
        alike.max(axis=0).mean(),
        min((alike.max(axis=0) > _LIKE_WORD).sum(), 8) / 4,
        like_verb.mean(),
        like_verb.max(),
    ]
    return np.concatenate([measures, 20 * rule.vector * encoded.vector, 2 * encoded.vector])
