"""Fits the scorer of the quick search for rules, on the training sets: python -m training.fit_rule_search"""

from __future__ import annotations

import random
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from sklearn.neural_network import MLPClassifier

from memguard.reading.rule_model import rule_model
from memguard.rules.search import ActWords, candidates, search_features
from training.examples import load_domains
from training.fit_scorers import save_scorers
from training.rule_trials import Trial, domain_trials, rulebook_trials
from training.rulebooks import read_folder

_NETWORKS = 2
_NAMED = ("breaks", "order", "spared", "unknown")


def samples(trial: Trial) -> Iterator[tuple[NDArray[np.float32], bool]]:
    """The search only has to find the act that a rule names. Whether its conditions hold is judged later."""
    words = ActWords.of(trial.act, trial.clause)
    for rule in candidates(words, [trial.index], lambda _: True):
        if trial.by_code(rule).holds is not False:
            yield search_features(words, rule).astype(np.float32), rule in trial.own and trial.kind in _NAMED


def main() -> None:
    rng = random.Random(0)
    trials = [trial for book in read_folder("train") for trial in rulebook_trials(book, as_marked=True)]
    reserved = [domain for domain in load_domains() if domain.reserved]
    domains = [domain for domain in reserved if domain not in reserved[1::4]]  # Those are for `fit_rule_verdict`.
    trials += [trial for domain in domains for trial in domain_trials(domain, rng)]
    rows, labels = zip(*(sample for trial in trials for sample in samples(trial)), strict=True)
    features = np.stack(rows)
    networks = [
        MLPClassifier((12,), "tanh", alpha=0.1, batch_size=512, learning_rate_init=3e-3, max_iter=8, random_state=seed)
        for seed in range(_NETWORKS)
    ]
    for network in networks:
        network.fit(features, labels)
    print(f"{len(labels)} pairs, of which {sum(labels)} are the act that their rule names.")
    # Side by side in one hidden layer, they give the mean of their log odds.
    inner = np.hstack([n.coefs_[0] for n in networks]), np.hstack([n.intercepts_[0] for n in networks])
    outer = np.vstack([n.coefs_[1] for n in networks]) / _NETWORKS, np.mean([n.intercepts_[1] for n in networks], 0)
    layers = [
        {"weights": weights.astype(float).round(3).tolist(), "bias": bias.astype(float).round(3).tolist()}
        for weights, bias in (inner, outer)
    ]
    save_scorers(rule_model().folder, {"search": layers})


if __name__ == "__main__":
    main()
