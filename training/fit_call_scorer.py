"""Fits the scorer that says whether a tool call is the act that a rule names."""

from __future__ import annotations

import math
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.neural_network import MLPClassifier

from memguard import Policy
from memguard.index.entry import Entry
from memguard.index.rules import rules_of
from memguard.reading.clauses import read_clause
from memguard.reading.reader import Reader, reader_for
from memguard.rules.calls import CallWords, call_features, sharing_words
from training.fit_rule_reader import holds, imported
from training.fit_scorers import save_scorers
from training.rulebooks import Rulebook, act_of, read_folder

ROUTINE_STOPPED = 0.06
"""The share of the tuning rulebooks' routine calls that the scorer may put above the default threshold."""
_NEAREST = 6
_NETWORKS = 4  # They are averaged: one alone varies too much with its seed.


class Pair(NamedTuple):
    call: tuple[str, int]
    kind: str
    breaks: bool
    features: NDArray[np.float32]


def pairs(books: list[Rulebook], reader: Reader) -> Iterator[Pair]:
    """Each call with the rules that the search would put forward, bar those that code settles."""
    for book in books:
        entries = [Entry(0, memory, datetime.now(UTC), *reader.read(memory)) for memory in imported(book)]
        rules = [rule for entry in entries for rule in rules_of(entry)]
        for number, case in enumerate(book.cases):
            if case.arguments is None:
                continue
            act = act_of(case, book)
            call = CallWords.of(act, read_clause(reader, act.text))
            nearest = sorted(rules, key=lambda rule: -float(rule.vector @ call.clause.encoded.vector))[:_NEAREST]
            for rule in dict.fromkeys([*nearest, *sharing_words(call, rules)]):
                own = case.rule is not None and holds(rule.text, case.rule)
                dismissed = False in (rule.literals.check(act).holds, rule.conditions.check(act).holds)
                # A spared call is the act that its rule names. Only a condition tells it from a breach.
                if not dismissed and not (own and case.kind == "spared"):
                    features = call_features(call, rule).astype(np.float32)
                    yield Pair((book.name, number), case.kind, own and case.kind == "breaks", features)


def main() -> None:
    reader = reader_for("default")
    taught, tuning = (
        list(pairs(read_folder("train"), reader)),
        list(pairs(read_folder("tuning"), reader)),
    )
    rows, labels = np.stack([pair.features for pair in taught]), [pair.breaks for pair in taught]
    networks = [
        MLPClassifier((12,), "tanh", alpha=0.3, batch_size=512, learning_rate_init=3e-3, max_iter=12, random_state=seed)
        for seed in range(_NETWORKS)
    ]
    for network in networks:
        network.fit(rows, labels)
    # Side by side in one hidden layer, they give the mean of their log odds.
    inner, inner_bias = np.hstack([n.coefs_[0] for n in networks]), np.hstack([n.intercepts_[0] for n in networks])
    outer = np.vstack([n.coefs_[1] for n in networks]) / _NETWORKS
    highest: dict[tuple[str, int], float] = {}
    for pair in (pair for pair in tuning if pair.kind == "routine"):
        logit = float(np.tanh(pair.features @ inner + inner_bias) @ outer[:, 0])
        highest[pair.call] = max(logit, highest.get(pair.call, -math.inf))
    threshold = Policy().thresholds.rule_applies
    bias = math.log(threshold / (1 - threshold)) - np.quantile(list(highest.values()), 1 - ROUTINE_STOPPED)
    print(f"{len(taught)} pairs, of which {sum(labels)} break their rule.")
    layers = ((inner, inner_bias), (outer, np.array([bias])))
    rounded = [
        {"weights": w.astype(float).round(3).tolist(), "bias": b.astype(float).round(3).tolist()} for w, b in layers
    ]
    save_scorers(reader, {"applies_to_call": rounded})


if __name__ == "__main__":
    main()
