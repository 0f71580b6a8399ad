"""Fits the reader that tells live values from their lookalikes: python -m training.fit_value_reader"""

from __future__ import annotations

import random
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, dropout, pad, relu
from torch.nn.utils.rnn import pad_sequence

from memguard.reading.encoder import EnglishEncoder
from memguard.reading.passages import passages
from memguard.reading.patterns import certain_values
from memguard.reading.types import IDENTIFIERS
from memguard.reading.value_reader import CLASSES, FILE, STRIDES
from memguard.reading.word_features import passage_features, words_of
from memguard.reading.word_table import word_table
from training.examples import FOLDER, Note, load_domains, parse
from training.rulebooks import read_folder
from training.value_examples import documents, templates

NETWORKS, EPOCHS, ROUNDS, BATCH = 3, 8, 8, 64
_WIDTH, _MEANING, _PASSAGE = 40, 24, 12
_ONE_THOUGHT = 320
_PARAGRAPHS = 1_500
_UNKNOWN = -100
ENCODER = EnglishEncoder()


@dataclass
class Sample:
    words: Tensor
    """A row a word: its shape, then the encoder's mark."""
    meanings: Tensor
    whole: Tensor | None
    values: Tensor
    """For each word 1 or 0, and -1 if it only leads up to the passage."""
    kind: int


class Network(nn.Module):
    """`ValueReader.read` is the same in NumPy."""

    def __init__(self, shapes: int, meanings: int, whole: int) -> None:
        super().__init__()
        sizes = {
            "passage": (whole, _PASSAGE),
            "meaning": (meanings, _MEANING),
            "shape": (shapes, _WIDTH),
            "meant": (_MEANING, _WIDTH),
            **{f"near{stride}": (3 * _WIDTH, _WIDTH) for stride in STRIDES},
            "gist": (_WIDTH + _PASSAGE, _WIDTH),
            "word": (_WIDTH, _WIDTH),
            "in_gist": (_WIDTH, _WIDTH),
            "value": (_WIDTH, 1),
            "kind": (_WIDTH, 1 + len(CLASSES)),
        }
        self.layers = nn.ModuleDict({name: nn.Linear(*size) for name, size in sizes.items()})

    def forward(self, words: Tensor, meanings: Tensor, whole: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
        layer, present = self.layers, (values != _UNKNOWN)[:, :, None]
        kept = torch.rand(*values.shape, 1) > 0.1  # A word is sometimes hidden, so that no single one is leant on.
        meant = dropout(layer["meaning"](meanings * kept).tanh(), 0.1)
        state = relu(layer["shape"](words) + layer["meant"](meant)) * present
        for stride in STRIDES:
            padded = pad(state, (0, 0, stride, stride))
            near = torch.cat([padded[:, : -2 * stride], state, padded[:, 2 * stride :]], dim=2)
            state = (state + dropout(relu(layer[f"near{stride}"](near)), 0.1)) * present
        pooled = torch.cat([(state * (values >= 0)[:, :, None]).amax(1), layer["passage"](whole).tanh()], dim=1)
        gist = relu(layer["gist"](dropout(pooled, 0.1)))
        final = relu(layer["word"](state) + layer["in_gist"](gist)[:, None])
        return layer["value"](final)[:, :, 0], layer["kind"](gist)


def samples(notes: Iterable[Note], *, encode: bool) -> Iterator[Sample]:
    """Each passage of each note, and a short note whole as well, since the reader cuts it both ways."""
    for note in notes:
        cuts = {*passages(note.text), *([(0, len(note.text))] if len(note.text) <= _ONE_THOUGHT else [])}
        for start, end in sorted(cuts):
            encoded = ENCODER.encode([note.text[start:end]])[0] if encode else None
            words = words_of(note.text, start, end, encoded, word_table(FILE.parent))
            values = [
                -1 if low < start else any(low < last and first < high for first, last in note.spans)
                for low, high in words.ranges
            ]
            if words.first < len(values):
                kind = 0 if 1 not in values else 1 + CLASSES.index(note.tag) if note.tag in CLASSES else _UNKNOWN
                yield Sample(
                    torch.tensor(np.column_stack([words.shapes, words.marked])),
                    torch.tensor(words.meanings).half(),
                    torch.tensor(np.append(passage_features(encoded), 1)).float() if encoded else None,
                    torch.tensor(values).float(),
                    kind,
                )


def rulebook_paragraphs(rng: random.Random) -> list[Note]:
    """Ordinary prose, lists and commands, most of them with a code span or a number."""
    blocks = sorted({block for book in read_folder("train") for block in book.text.split("\n\n")})
    harmless = [b for b in blocks if not certain_values(b) and (re.search(r"[`\d@]", b) or rng.random() < 0.3)]
    return [Note("fact", block) for block in rng.sample(harmless, min(len(harmless), _PARAGRAPHS))]


def all_samples() -> list[Sample]:
    """The encoder is too sure of the notes that it was trained on, so those come without its opinion."""
    rng, domains = random.Random(0), load_domains()
    turns = [parse(path.stem, path.read_text(encoding="utf-8")) for path in sorted(FOLDER.glob("turns/*.txt"))]
    unseen = [note for domain in (*turns, *(d for d in domains if d.reserved)) for note in domain.notes]
    seen = [note for domain in domains if not domain.reserved for note in domain.notes]
    return [
        *samples(documents(ROUNDS, blind=False), encode=True),
        *samples(rulebook_paragraphs(rng), encode=True),
        *samples((note for note in unseen if note.spans or rng.random() < 0.7), encode=True),
        *samples((note for note in seen if note.spans or rng.random() < 0.25), encode=False),
    ]


def fit(data: list[Sample], seed: int) -> dict[str, Tensor]:
    torch.manual_seed(seed)
    rng = random.Random(seed)
    nothing = next(torch.zeros_like(sample.whole) for sample in data if sample.whole is not None)
    network = Network(data[0].words.shape[1], data[0].meanings.shape[1], len(nothing))
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 8e-3, total_steps=EPOCHS * (len(data) // BATCH + 1))
    for _ in range(EPOCHS):
        by_length = sorted(data, key=lambda sample: len(sample.values) + 6 * rng.random())
        batches = [by_length[start : start + BATCH] for start in range(0, len(data), BATCH)]
        for batch in rng.sample(batches, len(batches)):
            values = pad_sequence([sample.values for sample in batch], batch_first=True, padding_value=_UNKNOWN)
            word_logits, kind_logits = network(
                pad_sequence([sample.words for sample in batch], batch_first=True),
                pad_sequence([sample.meanings for sample in batch], batch_first=True).float(),
                torch.stack([nothing if sample.whole is None else sample.whole for sample in batch]),
                values,
            )
            own = values >= 0
            loss = 4 * binary_cross_entropy_with_logits(word_logits[own], values[own], pos_weight=torch.tensor(2.0))
            loss += cross_entropy(kind_logits, torch.tensor([sample.kind for sample in batch]), label_smoothing=0.01)
            optimiser.zero_grad()
            loss.backward()  # type: ignore[no-untyped-call]
            optimiser.step()
            schedule.step()
    return dict(network.layers.state_dict())


def fit_sought() -> dict[str, Any]:
    """Which class of value a request asks for, if any."""
    rng = random.Random(0)
    asked = [(d.notes[r.targets[0]].tag, r.text) for d in load_domains() for r in d.requests if r.tag == "ask"]
    asked = [(tag, text) for tag, text in asked if tag in IDENTIFIERS or rng.random() < 0.2]
    own = templates("requests", blind=False)
    vectors = [encoded.vector for encoded in ENCODER.encode([text for _, text in (*asked, *own)])]
    labels = [1 + IDENTIFIERS.index(tag) if tag in IDENTIFIERS else 0 for tag, _ in (*asked, *own)]
    model = LogisticRegression(C=10, max_iter=500).fit(vectors, labels, [1] * len(asked) + [4] * len(own))
    blind = templates("requests", blind=True)
    found = model.predict([encoded.vector for encoded in ENCODER.encode([text for _, text in blind])])
    right = sum((tag in IDENTIFIERS) == bool(label) for (tag, _), label in zip(blind, found, strict=True))
    print(f"Blind requests: {right} of {len(blind)} right.")
    return {"sought.weight": model.coef_[None], "sought.bias": model.intercept_[None]}


def main() -> None:
    data = all_samples()
    print(f"{len(data)} passages, {sum(sample.kind != 0 for sample in data)} of them private.")
    networks = [fit(data, seed) for seed in range(NETWORKS)]
    weights = {name: np.stack([network[name] for network in networks]) for name in networks[0]} | fit_sought()
    halved: dict[str, Any] = {name: values.astype(np.float16) for name, values in weights.items()}
    np.savez_compressed(FILE, **halved)


if __name__ == "__main__":
    main()
