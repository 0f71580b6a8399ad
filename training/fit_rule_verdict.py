"""Fits how the rule model's and the search's figures add up, on cases that neither learnt from.

python -m training.fit_rule_verdict
"""

from __future__ import annotations

import random
from collections.abc import Iterable

import numpy as np
from sklearn.linear_model import LogisticRegression

from memguard.reading.rule_model import rule_model
from memguard.rules.reading_together import Weighed, read_together
from memguard.rules.search import put_forward
from training.examples import load_domains
from training.fit_scorers import save_scorers
from training.rule_trials import Trial, domain_trials, rulebook_trials
from training.rulebooks import read_folder

SHIFTS = (0.2, -1.35, 0.1)
"""Log odds added for each of FAMILIES, to set the balance of false alarms and misses at the default threshold."""


def weighed(trial: Trial) -> list[Weighed]:
    leads = put_forward(trial.act, trial.clause, [trial.index], lambda _: True)
    still_open = {rule: lead for rule, lead in leads.items() if trial.by_code(rule).holds is None}
    return read_together(trial.act, {trial.clause: still_open}, trial.by_code, lambda rule: rule.strictness)


def fit(trials: Iterable[Trial]) -> None:
    samples = [
        (one.features, one.rule in trial.own and trial.kind in ("breaks", "order"))
        for trial in trials
        for one in weighed(trial)
        if one.doubt < 1
    ]
    model = LogisticRegression(C=1, fit_intercept=False, max_iter=1_000).fit(*zip(*samples, strict=True))
    weights = model.coef_.reshape(len(SHIFTS), -1)
    weights[:, 0] += SHIFTS
    weights[:, -2:] = weights[:, -2:].clip(0)  # Banned code or a met condition is rare, and must never excuse an act.
    print(f"{len(samples)} pairs. The weights for each family:\n{weights.round(2)}")
    layer = {"weights": np.round(weights.reshape(-1, 1), 3).tolist(), "bias": [0.0]}
    save_scorers(rule_model().folder, {"applies": [layer]})


def main() -> None:
    rng = random.Random(0)
    trials = [trial for book in read_folder("tuning") for trial in rulebook_trials(book)]
    domains = [domain for domain in load_domains() if domain.reserved][1::4]
    fit([*trials, *(trial for domain in domains for trial in domain_trials(domain, rng))])


if __name__ == "__main__":
    main()
