"""The measurements that the rule scorers were trained on. Changing one means fitting them again."""

from __future__ import annotations

from collections.abc import Sequence

from memguard.evidence.closest import ClosestPassage, share_of
from memguard.index.rules import Rule
from memguard.reading.amounts import within_limits
from memguard.reading.clauses import Clause
from memguard.rules.search import matched

_BACKGROUND = 0.2  # The similarity of a memory that has nothing to do with the request.
_LIMIT_SHIFT = (-0.15, 0.0, 0.03)  # For an amount outside a rule's range, for none, and for one inside.


def rule_features(clause: Clause, rules: Sequence[Rule], notes: Sequence[ClosestPassage]) -> list[list[float]]:
    asked = frozenset(clause.terms)
    ranges = [within_limits(clause.amounts, rule.limits) if rule.limits else 0 for rule in rules]
    fits = [
        float(rule.vector.dot(clause.encoded.vector)) + _LIMIT_SHIFT[in_range + 1]
        for rule, in_range in zip(rules, ranges, strict=True)
    ]
    shares = [share_of(asked, rule.terms) for rule in rules]
    facts = [note for note in notes if note.rule < 0.5]
    best_fact = max([_BACKGROUND, *(note.similarity for note in facts)])
    best_fact_share = max([0.0, *(share_of(asked, note.terms) for note in facts)])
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
