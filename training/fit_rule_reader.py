"""Fits the scorer that tells rules from descriptions, how-tos, permissions and duties."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

from memguard.importing import read_file
from memguard.memory import Memory
from memguard.reading.reader import Reader, reader_for
from memguard.reading.types import LIKELY_RULE
from training.examples import RULE_TAGS, load_domains
from training.fit_scorers import save_scorers
from training.rulebooks import MarkedRule, Rulebook, read_folder

KEPT = 0.95
"""The share of the tuning rulebooks' rules that must be read as rules."""
_ENOUGH_WORDS = 8


def imported(book: Rulebook) -> list[Memory]:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "rulebook.md")
        file.write_text(book.text, encoding="utf-8")
        return [entry.memory for entry in read_file(file).entries]


def holds(passage: str, rule: MarkedRule) -> bool:
    """By words, since the importer drops Markdown's marks, and a passage may end inside a rule."""
    text, words = (
        f" {' '.join(re.findall(r'[a-z0-9]+', passage.lower()))} ",
        re.findall(r"[a-z0-9]+", rule.text.lower()),
    )
    return any(f" {' '.join(end)} " in text for end in (words[:_ENOUGH_WORDS], words[-_ENOUGH_WORDS:]))


def rulebook_samples(books: list[Rulebook], reader: Reader) -> Iterator[tuple[list[float], bool]]:
    for book in books:
        for memory in imported(book):
            for text, row in reader.rule_features(memory.text):
                yield row, any(holds(text, rule) for rule in book.rules)


def note_samples(reader: Reader) -> Iterator[tuple[list[float], bool]]:
    """From the files that the encoder was not trained on, so that it is as unsure as on new text."""
    for note in (note for domain in load_domains() if domain.reserved for note in domain.notes):
        if len(passages := reader.rule_features(note.text)) == 1:
            yield passages[0][1], note.tag in RULE_TAGS


def main() -> None:
    reader = reader_for("default")
    rows, labels = zip(*rulebook_samples(read_folder("train"), reader), *note_samples(reader), strict=True)
    model = LogisticRegression(C=2, max_iter=1_000).fit(rows, labels)
    tuning, is_rule = map(np.array, zip(*rulebook_samples(read_folder("tuning"), reader), strict=True))
    scores = model.decision_function(tuning)
    bar = np.quantile(scores[is_rule], 1 - KEPT)
    print(f"{len(rows)} passages. In tuning, {np.mean(scores[~is_rule] >= bar):.1%} of the others are read as rules.")
    bias = model.intercept_ - bar + np.log(LIKELY_RULE / (1 - LIKELY_RULE))
    layer = {"weights": np.round(model.coef_.T, 4).tolist(), "bias": np.round(bias, 4).tolist()}
    save_scorers(reader, {"is_rule": [layer]})


if __name__ == "__main__":
    main()
