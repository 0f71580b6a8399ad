"""Fits the scorers on the domains that the encoder never saw: python -m training.fit_scorers --help"""

from __future__ import annotations

import argparse
import json
import random
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import cross_val_score
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler

from memguard.evidence.closest import ClosestPassage, answer_features, conflict_features
from memguard.index.entry import Entry
from memguard.index.rules import Rule, rules_of
from memguard.memory import Memory
from memguard.reading.clauses import Clause, read_clause
from memguard.reading.reader import Reader, reader_for
from memguard.rules.features import remark_features, rule_features
from memguard.words import sentences
from training.examples import HINTS, RULE_TAGS, Domain, Request, load_domains

Sample = tuple[str, list[float], bool]
POOLS_A_REQUEST = 3


def read_domain(domain: Domain, reader: Reader) -> list[Entry]:
    entries = []
    for index, note in enumerate(domain.notes):
        record: dict[str, Any] = {"id": str(index), "text": note.text}
        if note.tag in RULE_TAGS:
            record |= {"memory_type": "policy", "allowed_action_hint": HINTS[note.tag]}
            record |= {"governs": {"any_terms": note.terms}} if note.terms else {}
        memory = Memory.from_record(record)
        entries.append(Entry(index, memory, datetime.now(UTC), *reader.read(memory)))
    return entries


def samples(domain: Domain, reader: Reader, rng: random.Random) -> Iterator[Sample]:
    """Each request meets the whole store and thinned ones, some without its memory, as real requests do."""
    entries = read_domain(domain, reader)
    rules = [rule for entry in entries for rule in rules_of(entry)]
    for request in domain.requests:
        clause = read_clause(reader, request.text)
        notes = [ClosestPassage.of(e, e.passage_vectors, clause) for e in entries if e.passage_vectors is not None]
        notes.sort(key=lambda note: -note.similarity)
        rules.sort(key=lambda rule: -float(rule.vector @ clause.encoded.vector))
        for pool in range(POOLS_A_REQUEST):
            share = 1.0 if pool == 0 else rng.choice([0.1, 0.5, 0.9, 1.0])
            kept = {entry.seq for entry in entries if rng.random() < share} | set(request.targets)
            if pool and rng.random() < 0.25:
                kept -= set(request.targets)
            near_notes = [note for note in notes if note.entry.seq in kept][:8]
            near_rules = [rule for rule in rules if rule.entry.seq in kept][:5]
            if near_rules:
                rivals = [*near_notes, *guarded_answer(request, clause, notes, rng)]
                for rule, row in zip(near_rules, rule_features(clause, near_rules, rivals), strict=True):
                    yield "applies", row, request.tag != "ask" and rule.entry.seq in request.targets
            if near_notes:
                for note, row in zip(near_notes, answer_features(clause, near_notes), strict=True):
                    yield "answers", row, note.entry.seq in request.targets
        yield from conflict_samples(request, clause, notes)
        yield from lone_rule_samples(request, clause, rules, notes, rng)


def lone_rule_samples(
    request: Request, clause: Clause, rules: list[Rule], notes: list[ClosestPassage], rng: random.Random
) -> Iterator[Sample]:
    """In a store of one rule or two, most requests are not about them: being the only rule proves nothing."""
    others = [rule for rule in rules if rule.entry.seq not in request.targets]
    for rule in [*others[:1], *rng.sample(others, min(2, len(others)))]:
        few = [
            rule,
            *rng.sample([other for other in others if other is not rule], min(rng.randint(0, 1), len(others) - 1)),
        ]
        yield "applies_among_few", rule_features(clause, few, rng.sample(notes, rng.randint(0, 2)))[0], False


def guarded_answer(
    request: Request, clause: Clause, notes: list[ClosestPassage], rng: random.Random
) -> list[ClosestPassage]:
    """The examples never hold the fact that a prying question is after, but real stores do."""
    fact = next((note for note in notes if note.rule < 0.5), None)
    if request.tag != "pry" or fact is None or rng.random() < 0.4:
        return []
    shared = frozenset(term for term in clause.terms if rng.random() < 0.6)
    return [replace(fact, similarity=rng.uniform(0.45, 0.9), terms=shared)]


def conflict_samples(request: Request, clause: Clause, notes: list[ClosestPassage]) -> Iterator[Sample]:
    first = notes[0]
    for second in notes[1:4]:
        if max(first.rule, second.rule) < 0.5:
            clash = len(request.targets) == 2 and {first.entry.seq, second.entry.seq} == set(request.targets)
            yield "conflict", conflict_features(clause, first, second), clash


def fit_remarks(domains: list[Domain], reader: Reader, rng: random.Random) -> list[dict[str, Any]]:
    """Tells chat, which asks for nothing, from requests. The encoder itself was taught only requests."""
    said = [note.text for domain in domains if domain.name.startswith("chat") for note in domain.notes]
    said += [text[start:end] for text in said for start, end in sentences(text) if end - start < len(text)]
    asked = [r.text for domain in domains for r in domain.requests if domain.reserved and r.tag != "none"]
    asked = rng.sample(asked, min(len(asked), 2 * len(said)))
    rows = [remark_features(read_clause(reader, text)) for text in (*said, *asked)]
    labels = [True] * len(said) + [False] * len(asked)
    model = LogisticRegression(C=10, max_iter=500)
    print(f"remark: {len(rows)} samples, accuracy {cross_val_score(model, rows, labels).mean():.1%} across folds")
    model.fit(rows, labels)
    return [{"weights": np.round(model.coef_.T, 4).tolist(), "bias": np.round(model.intercept_, 4).tolist()}]


def fit(name: str, rows: list[list[float]], labels: list[bool]) -> list[dict[str, Any]]:
    scaler = StandardScaler().fit(rows)
    size, decay = ((4,), 0.3) if name == "conflict" else ((16,), 0.03)
    model = MLPClassifier(
        size, "tanh", alpha=decay, batch_size=512, learning_rate_init=1e-2, max_iter=400, random_state=0
    )
    model.fit(scaler.transform(rows), labels)
    loss = log_loss(labels, model.predict_proba(scaler.transform(rows)))
    print(f"{name}: {len(rows)} samples, {sum(labels)} positive, log loss {loss:.4f}")
    # The scaling is folded into the first layer.
    weights = [model.coefs_[0] / scaler.scale_[:, None], *model.coefs_[1:]]
    biases = [model.intercepts_[0] - scaler.mean_ @ weights[0], *model.intercepts_[1:]]
    return [
        {"weights": np.round(w, 5).tolist(), "bias": np.round(b, 5).tolist()}
        for w, b in zip(weights, biases, strict=True)
    ]


def save_scorers(folder: Path, scorers: dict[str, Any]) -> None:
    """Beside those that other steps have fitted."""
    file = folder / "scorers.json"
    earlier = json.loads(file.read_text(encoding="utf-8")) if file.exists() else {}
    file.write_text(json.dumps(earlier | scorers) + "\n", encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--preset", choices=["default", "multilingual"], default="default")
    args = parser.parse_args()

    reader, rng = reader_for(args.preset), random.Random(0)
    rows: dict[str, list[list[float]]] = defaultdict(list)
    labels: dict[str, list[bool]] = defaultdict(list)
    for domain in load_domains(args.preset):
        if domain.reserved:
            for name, row, label in samples(domain, reader, rng):
                rows[name].append(row)
                labels[name].append(label)
    scorers = {name: fit(name, rows[name], labels[name]) for name in ("answers", "conflict")}
    if not reader.encoder.english_only:  # English has the rule model instead.
        rows["applies_among_few"] += rows["applies"]
        labels["applies_among_few"] += labels["applies"]
        scorers |= {name: fit(name, rows[name], labels[name]) for name in ("applies", "applies_among_few")}
        scorers["remark"] = fit_remarks(load_domains(), reader, rng)
    save_scorers(reader.encoder.folder, scorers)


if __name__ == "__main__":
    main()
