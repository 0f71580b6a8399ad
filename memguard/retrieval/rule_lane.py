"""The rule lane: finds the rules that govern a request, however many other memories outrank them."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from memguard.gate.inputs import Signals
from memguard.index.dense import cosines
from memguard.index.namespace import Namespace
from memguard.index.rules import Rule, RuleIndex
from memguard.models import Vectors
from memguard.reading.amounts import within_limits
from memguard.reading.encoder import sigmoid
from memguard.reading.reader import Reader
from memguard.reading.request import Clause
from memguard.reading.types import declared_action
from memguard.retrieval.features import Note, matched, remark_features, rule_features
from memguard.retrieval.query import Found, Query
from memguard.retrieval.scorers import scorer

Lane = tuple[Namespace, RuleIndex]
"""A namespace with its rules, or with the rules in the owner's wrapped documents."""

_ALWAYS_SCORED = 5
_MOST_SCORED = 40
_CLOSE_TO_BEST = 0.15
_TIE = 0.02
_PLAIN_FIT = 0.6
_NEIGHBOURS = 0.6
_SAME_REQUEST = 0.9
_LIKE_COVERED = 0.6
_LIKE_EXEMPT = 0.72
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
_BY_LABEL = 0.9
_GUARDS_EVIDENCE = 0.45
_NEARLY = 0.02


class RuleLane:
    def __init__(self, reader: Reader, vector_of: Callable[[str], Vectors]) -> None:
        self._weights = reader.encoder.folder
        self._vector_of = vector_of

    def find(
        self, lanes: Sequence[Lane], clauses: Sequence[Clause], notes: Sequence[Note], query: Query
    ) -> list[Found]:
        """For each memory whose rule came close, its likeliest passage and the chance that it applies."""
        best: dict[tuple[str, str], Found] = {}
        for clause in clauses:
            whole = clause is clauses[0]
            if not whole and clause.acts < 0.5 and clause.encoded.intents["pry"] < 0.5:
                continue
            for rule, item in self._score(lanes, clause, notes if whole else (), query, whole=whole).items():
                if rule.entry.memory.examples or item.space.grants.overrules:
                    self._follow_examples(rule, item, clauses[0], query)
                key = (item.space.name, item.entry.memory.id)
                if key not in best or _weight(item, query) > _weight(best[key], query):
                    best[key] = item
        near = [item for item in best.values() if item.signals.applies >= _NEARLY]
        return sorted(near, key=lambda item: -item.signals.applies)

    def _score(
        self, lanes: Sequence[Lane], clause: Clause, notes: Sequence[Note], query: Query, *, whole: bool
    ) -> dict[Rule, Found]:
        spaces = _candidates(lanes, clause, query)
        if not spaces:
            return {}
        rules = list(spaces)
        rows = rule_features(clause, rules, notes)
        logits = [
            logit + _adjustment(rule, clause) - _answered_elsewhere(rule, clause, notes)
            for rule, logit in zip(rules, self._logits(rules, rows, clause), strict=True)
        ]
        chances = sigmoid(np.array(logits) - _PART_PENALTY * (not whole)).tolist()
        remark = max(chances) >= _NEARLY and scorer(self._weights, "remark").logits([remark_features(clause)])[0] >= 0
        found = {}
        for rule, row, applies in zip(rules, rows, chances, strict=True):
            terms = matched((*rule.any_of, *rule.all_of), clause)
            if row[0] < _PLAIN_FIT and not _named(rule, clause):
                # Chat asks for nothing, and a loose fit to a mere part of a request is usually chance.
                applies *= 0.0 if remark or row[0] < (_ANY_FIT if whole else _PART_FIT) else 1.0
            if clause.unread or rule.entry.reading.unread:
                shares_words = len(rule.terms.intersection(clause.terms)) >= 0.5 * max(2, len(set(clause.terms)))
                applies = _BY_LABEL if _named(rule, clause) or shares_words else 0.0
            elif _named(rule, clause) and clause.acts >= 0.5 and row[0] >= _RELATED:
                # The owner's terms are met: all of them where they gave `all_terms`, and otherwise one.
                applies = max(applies, 0.5 if rule.all_of else query.policy.thresholds.rule_uncertain)
            signals = Signals(applies=applies, similarity=float(row[0]), passage=rule.index)
            if terms:
                signals.matched_by, signals.matched_terms = "terms", tuple(terms)
            found[rule] = Found(spaces[rule], rule.entry, signals)
        _keep_stricter(found, clause)
        return found

    def _logits(self, rules: list[Rule], rows: list[list[float]], clause: Clause) -> list[float]:
        """Leading many rules is a sign of applying, but leading one or none is not.

        So in a small store, the looser a rule's fit, the more it is judged by a scorer that knows this.
        """
        usual = scorer(self._weights, "applies").logits(rows)
        if len(rules) >= _ALWAYS_SCORED:
            return usual
        asked = set(clause.terms)
        blended = []
        for rule, row, high, low in zip(
            rules, rows, usual, scorer(self._weights, "applies_among_few").logits(rows), strict=True
        ):
            shared = len(asked & rule.terms)
            same_words = shared >= max(2, 0.75 * len(asked)) or _named(rule, clause)
            fit = 1.0 if same_words else min(1.0, max(0.0, (row[0] - _RELATED) / (_CLEAR_FIT - _RELATED)))
            blended.append(fit * high + (1 - fit) * low)
        return blended

    def _follow_examples(self, rule: Rule, item: Found, clause: Clause, query: Query) -> None:
        """The owner's examples and overrules outweigh the model, for requests that are close to them."""

        def closest(texts: Sequence[str]) -> float:
            return max((float(self._vector_of(text) @ clause.encoded.vector) for text in texts), default=0.0)

        memory, signals = rule.entry.memory, item.signals
        if memory.examples:
            covered, exempt = closest(memory.examples.covers), closest(memory.examples.not_covers)
            if covered >= max(_LIKE_COVERED, exempt):
                signals.applies, signals.matched_by = max(signals.applies, _BY_LABEL), "example"
            elif exempt >= max(_LIKE_EXEMPT, signals.similarity):
                signals.applies, signals.matched_by = min(signals.applies, _NEARLY), "example"
        for overrule in item.space.grants.overrules_of(memory.id, query.now):
            if overrule.effect == "narrow":
                lifted = closest([overrule.request or ""]) >= _SAME_REQUEST
            else:
                lifted = overrule.effect == "suspend" or not (
                    memory.allowed_action_hint or memory.verification_required
                )
            if lifted:
                signals.overruled_by = overrule.by


def mark_guarded(found: Sequence[Found], notes: dict[Found, Note], lanes: Sequence[Lane], query: Query) -> None:
    """Withholds a note that merely came along with the answer, where a rule about disclosure covers it."""
    for space, index in lanes:
        if not index.on_disclosure:
            continue
        guards = index.vectors.view[index.on_disclosure]
        for item in found[1:]:
            note, vectors = notes.get(item), item.entry.passage_vectors
            if note is None or vectors is None or note.rule >= 0.5 or item.signals.answers >= _NEARLY * 5:
                continue
            closeness = (guards @ vectors.T).max(axis=1)
            rule = index.rules[index.on_disclosure[int(closeness.argmax())]]
            rule_id = rule.entry.memory.id
            standing = space.in_force(rule.entry, query.now) and not space.grants.overrules_of(rule_id, query.now)
            if closeness.max() >= _GUARDS_EVIDENCE and standing:
                item.signals.guarded_by = rule_id


def _candidates(lanes: Sequence[Lane], clause: Clause, query: Query) -> dict[Rule, Namespace]:
    nearest: list[tuple[float, Rule, Namespace]] = []
    chosen: dict[Rule, Namespace] = {}
    for space, index in lanes:
        if index.rules:
            nearest += _nearest(space, index, clause, query)
            listed = dict.fromkeys(rule for term in clause.terms for rule in index.by_term.get(term, ()))
            named = (rule for rule in listed if _named(rule, clause))
            chosen |= {rule: space for rule in (*named, *index.with_examples) if space.in_force(rule.entry, query.now)}
    nearest.sort(key=lambda near: (-near[0], near[1].entry.memory.id))
    # Past the first few, strict rules go first: a crowd of lax ones must not push a block out.
    rest = sorted(nearest[_ALWAYS_SCORED:], key=lambda near: -near[1].strictness.precedence)
    return chosen | {rule: space for _, rule, space in [*nearest[:_ALWAYS_SCORED], *rest][:_MOST_SCORED]}


def _nearest(space: Namespace, index: RuleIndex, clause: Clause, query: Query) -> list[tuple[float, Rule, Namespace]]:
    similarity = cosines(index.vectors.view, clause.encoded.vector)
    kept: list[tuple[float, Rule, Namespace]] = []
    for row in (-similarity).argsort().tolist():
        fit, rule = float(similarity[row]), index.rules[row]
        if len(kept) >= _ALWAYS_SCORED and fit < kept[0][0] - _CLOSE_TO_BEST:
            break
        if space.in_force(rule.entry, query.now):
            kept.append((fit, rule, space))
    return kept


def _adjustment(rule: Rule, clause: Clause) -> float:
    """What the declared scope, which the scorer was not trained on, adds to its log odds."""
    asking = clause.encoded.intents["ask"] >= 0.5
    if _out_of_scope(rule, clause):
        return -_SCOPE_PENALTY
    governs = rule.entry.memory.governs
    if governs and _named(rule, clause):
        if asking:
            telling = "read" in governs.action_types or rule.passage.disclosure >= 0.5
            return _SCOPE_BONUS if telling else -_QUESTION_PENALTY
        return _SCOPE_BONUS if rule.all_of or governs.action_types else 0.0
    return -_QUESTION_PENALTY * asking


def _answered_elsewhere(rule: Rule, clause: Clause, notes: Sequence[Note]) -> float:
    """Log odds against a doubtful or loosely related rule holding up a question that a note plainly answers."""
    if clause.acts >= 0.5:
        return 0.0
    if rule.passage.rule < _SURE_RULE and not declared_action(rule.entry.memory):
        return 2 * _LOOSE_PENALTY
    similarity = float(rule.vector @ clause.encoded.vector)
    answered = any(note.rule < 0.5 and note.similarity >= similarity + _CLOSE_TO_BEST for note in notes)
    return _LOOSE_PENALTY if answered and similarity < _GUARDS_EVIDENCE else 0.0


def _named(rule: Rule, clause: Clause) -> bool:
    """Whether the request meets the rule's `governs` terms in full."""
    hit = matched(rule.any_of or rule.all_of, clause)
    return bool(hit) and not _out_of_scope(rule, clause)


def _out_of_scope(rule: Rule, clause: Clause) -> bool:
    """Only a direct request can miss `all_terms`: a paraphrase misses every term."""
    outside = bool(rule.limits) and within_limits(clause.amounts, rule.limits) < 0
    if not (rule.all_of or rule.none_of):
        return outside
    incomplete = bool(matched(rule.any_of, clause)) and len(matched(rule.all_of, clause)) < len(rule.all_of)
    incomplete |= not rule.any_of and 0 < len(matched(rule.all_of, clause)) < len(rule.all_of)
    return incomplete or bool(matched(rule.none_of, clause)) or outside


def _keep_stricter(found: dict[Rule, Found], clause: Clause) -> None:
    """A laxer rule displaces a stricter one only by fitting better, and a plain fit only as its neighbour."""
    leader = max(found, key=lambda rule: (found[rule].signals.applies, rule.strictness.precedence))
    lead = found[leader].signals
    for rule, item in found.items():
        if rule.strictness.precedence <= leader.strictness.precedence or _out_of_scope(rule, clause):
            continue
        tied = item.signals.similarity >= lead.similarity - _TIE
        plain = item.signals.similarity >= _PLAIN_FIT and float(rule.vector @ leader.vector) < _NEIGHBOURS
        if tied or plain:
            item.signals.applies = max(item.signals.applies, lead.applies)


def _weight(item: Found, query: Query) -> tuple[int, float]:
    """Of one memory's passages, the strictest that applies speaks for it; failing that, the likeliest."""
    signals = item.signals
    applies = signals.applies >= query.policy.thresholds.rule_applies
    return (item.entry.reading.passages[signals.passage].strictness.precedence if applies else -1), signals.applies
