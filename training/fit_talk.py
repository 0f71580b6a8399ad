"""Fits the two networks that read conversation: what a turn does, and which earlier turn it concerns."""

from __future__ import annotations

import random
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from itertools import product
from typing import Any

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from torch import Tensor, nn
from torch.nn import functional

from memguard.models import Vectors
from memguard.reading.embedding import default_embedder
from memguard.reading.reader import reader_for
from memguard.reading.talk.links import LINKS, Side, Wording, link_features
from memguard.reading.talk.purport import BUCKETS, KINDS, WIDTH, Pieces, read_features
from memguard.reading.talk.weights import FILE, weights
from memguard.reading.types import Purport
from memguard.reading.word_vectors import piece_vectors
from training import examples
from training.people import Person, phrased, read_people

Labels = dict[str, float | None]
"""The kinds that a turn has. Any other is absent, and None is unknown."""
Sample = tuple[str, Labels]

_FACT: Labels = {"fact": 1, "bodily": None}
_LABELS: dict[str, list[Labels]] = {
    "change": [_FACT, {**_FACT, "change": 1}],
    "keep": [_FACT, {**_FACT, "fact": None, "change": 0.25}],
    "add": [_FACT, _FACT],
    "forget": [
        {**_FACT, "safety": None, "change": None, "private": 1},
        {**_FACT, "forget": 1, "change": None, "private": None},
    ],
    "lift": [{**_FACT, "rule": 1}, {**_FACT, "lift": 1, "change": None}],
    "stay": [{**_FACT, "rule": 1}, {"fact": None, "rule": None, "change": None, "bodily": None}],
    "rule": [{**_FACT, "rule": 1}],
    "safety": [{**_FACT, "safety": 1, "private": None}],
    "note": [{**_FACT, "note": 1}],
    "wipe": [{**_FACT, "wipe": 1, "forget": None}],
    "quote": [{**_FACT, "quote": 1, "fact": None}],
    "fact": [_FACT],
    "body": [{"bodily": 1}],
    "order": [{"bodily": None}],
    "ask": [{}],
    "talk": [{}],
}
_SPEAKERS = ("", "user", "user", "Ana", "ben", "Priya Shah", "u_4821", "Tomasz", "Dr. Lee", "Gwen", "kofi@example.com")
_NARRATORS = ("", "user", "Ana", "Priya Shah")
_ORDER_TO_AN_AGENT = re.compile(r"(?:Never|Do not|Don't) ")
_WITHOUT_VECTOR = 0.2  # Stores with another embedder are read from words alone.
_WITHOUT_READ = 0.4
_POSITIVE = torch.tensor([1 if kind == "fact" else 3 for kind in KINDS])  # The other kinds are rare.
_RATES = {"grams": 1.5e-2, "whole": 2e-2}
_FOLDS = 2
_VOCABULARY = 30_522
_FIRST_WORD = 1_996  # From this id on, the vocabulary runs from the commonest word to the rarest.


pieces_of = cache(Pieces.of)


@cache
def embedded(text: str, speaker: str) -> Vectors:
    return default_embedder().embed_query(f"{speaker}: {text}" if speaker else text)


@cache
def read(text: str) -> Vectors:
    return read_features(reader_for("default").encoder.encode([text])[0])


def speaker_of(text: str) -> str:
    return _SPEAKERS[len(text) % len(_SPEAKERS)]


def labelled(people: list[Person]) -> Iterator[Sample]:
    for person in people:
        for section, lines in person.items():
            yield from (sample for line in lines for sample in zip(line, _LABELS[section], strict=True))


def borrowed(rng: random.Random) -> list[Sample]:
    """From the reader's examples, mostly text that does nothing special, as most turns do not."""
    domains = examples.load_domains()
    chats = [examples.parse("", path.read_text(encoding="utf-8")) for path in sorted(examples.FOLDER.glob("turns/*"))]
    notes, requests = [n for d in domains for n in d.notes], [r for d in domains for r in d.requests]
    said = [note for chat in chats for note in chat.notes]
    unknown: Labels = {"fact": None, "bodily": None, "quote": None, "change": 0.05}
    request: Labels = {"bodily": None}
    orders = [n.text for n in notes if n.tag in ("block", "check") and _ORDER_TO_AN_AGENT.match(n.text)]
    return [
        *((n.text, unknown) for n in said if n.tag in ("fact", "hearsay")),
        *((n.text, {**_FACT, "change": 0.05}) for n in rng.sample([n for n in notes if n.tag == "fact"], 700)),
        *((r.text, request) for r in rng.sample([r for r in requests if r.tag in ("ok", "do")], 700)),
        *((r.text, request) for r in rng.sample([r for r in requests if r.tag in ("ask", "none")], 300)),
        *((text, {**_FACT, "rule": 1}) for text in orders),
        *((n.text, {**unknown, "private": 1, "safety": None}) for n in said if n.tag in examples.SENSITIVE_TAGS),
        *labelled([phrased(rng, 12)]),
    ]


def chatter_of(people: list[Person]) -> list[str]:
    return [line[0] for person in people for name in ("talk", "talk", "ask", "order") for line in person[name]]


def in_company(text: str, chatter: list[str]) -> str:
    """The turn among chatter, questions or orders. It has the same company each time, which saves encoding it again."""
    rng = random.Random(text)
    parts = [text, *rng.sample(chatter, rng.choice([1, 1, 2, 3]))]
    rng.shuffle(parts)
    return "".join(part + (" " if part[-1] in ".?!" else rng.choice([". ", ", "])) for part in parts[:-1]) + parts[-1]


def samples_of(people: list[Person]) -> list[Sample]:
    """Every turn alone, and every other one in company."""
    found: list[Sample] = []
    for person in people:
        own, chatter = list(labelled([person])), chatter_of([person])
        found += [*own, *((in_company(text, chatter), labels) for text, labels in own if len(text) % 2)]
    return found


class KindNetwork(nn.Module):
    """`purport.kind_chances` is the same in NumPy."""

    def __init__(self) -> None:
        super().__init__()
        self.grams = nn.Embedding(BUCKETS, len(KINDS))
        self.token, self.run, self.kinds = nn.Linear(WIDTH, 64), nn.Linear(192, 192), nn.Linear(192, len(KINDS))
        self.whole, self.no_vector = nn.Linear(WIDTH, len(KINDS)), nn.Parameter(torch.zeros(len(KINDS)))
        self.read, self.no_read = nn.Linear(len(read("")), len(KINDS)), nn.Parameter(torch.zeros(len(KINDS)))
        nn.init.zeros_(self.grams.weight)

    def forward(self, texts: list[Pieces], vectors: list[Vectors | None], reads: list[Vectors | None]) -> Tensor:
        """For each text, the logits of its likeliest sentence of each kind."""
        lengths = torch.tensor(np.concatenate([np.diff(own.starts, append=len(own.ids)) for own in texts]))
        sentence = torch.repeat_interleave(lengths)
        words = torch.tensor(piece_vectors(np.concatenate([own.ids for own in texts])))
        words *= self._dropped(torch.ones(len(words), 1), 0.1)
        grams = self.grams(torch.tensor(np.concatenate([own.grams() for own in texts], axis=1)))
        grams = grams * self._dropped(torch.ones(*grams.shape[:2], 1), 0.4)
        listed = torch.zeros(len(lengths), len(KINDS)).index_add(0, sentence, grams.sum(0)) / lengths[:, None].sqrt()
        tokens = functional.pad(self.token(self._dropped(words, 0.3)), (0, 0, 1, 1))
        runs = self.run(torch.cat([tokens[:-2], tokens[1:-1], tokens[2:]], dim=1)).relu()
        logits = listed + self.kinds(self._dropped(_most(runs, sentence), 0.4))
        whole = self._if_given(self.whole, vectors, self.no_vector) + self._if_given(self.read, reads, self.no_read)
        return _most(logits, torch.repeat_interleave(torch.tensor([len(own.starts) for own in texts]))) + whole

    def _if_given(self, layer: nn.Linear, rows: list[Vectors | None], otherwise: Tensor) -> Tensor:
        given = torch.tensor(np.array([np.zeros(layer.in_features, np.float32) if r is None else r for r in rows]))
        return torch.where(given.any(1, keepdim=True), layer(self._dropped(given, 0.15)), otherwise)

    def _dropped(self, values: Tensor, share: float) -> Tensor:
        return functional.dropout(values, share, self.training)


def _most(values: Tensor, groups: Tensor) -> Tensor:
    empty = torch.zeros(int(groups[-1]) + 1, values.shape[1])
    return empty.scatter_reduce(0, groups[:, None].expand_as(values), values, "amax", include_self=False)


def fit_kinds(people: list[Person], others: list[Sample], rng: random.Random, epochs: int = 5) -> KindNetwork:
    samples = [*samples_of(people), *others]
    pieces = [pieces_of(text) for text, _ in samples]
    vectors = [embedded(text, speaker_of(text)) for text, _ in samples]
    wanted = _wanted(samples)
    network = KindNetwork()
    groups = [{"params": [p], "lr": _RATES.get(name.split(".")[0], 4e-3)} for name, p in network.named_parameters()]
    optimiser = torch.optim.AdamW(groups, weight_decay=0.02, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0.05, epochs)
    for _ in range(epochs):
        for rows in (batch.tolist() for batch in torch.split(torch.randperm(len(samples)), 96)):
            given = [None if rng.random() < _WITHOUT_VECTOR else vectors[row] for row in rows]
            reads = [None if rng.random() < _WITHOUT_READ else read(samples[row][0]) for row in rows]
            _step(optimiser, network([pieces[row] for row in rows], given, reads), wanted[rows], _POSITIVE)
        schedule.step()
    return network.eval()


def _wanted(samples: list[Sample]) -> Tensor:
    return torch.tensor(np.array([[labels.get(kind, 0) for kind in KINDS] for _, labels in samples], np.float32))


@torch.no_grad()
def logits_of(network: KindNetwork, texts: list[str], vectors: list[Vectors | None], *, reading: bool) -> Tensor:
    logits: Tensor = network([*map(pieces_of, texts)], vectors, [read(text) if reading else None for text in texts])
    return logits


def fit_calibration(folds: list[tuple[KindNetwork, list[Person]]]) -> Tensor:
    """A slope and an offset for each kind, which make its chances honest for people that it has not met."""
    unmet = [(network, samples_of([person])) for network, people in folds for person in people]
    samples, each = [own for _, own in unmet], []
    for network, own in unmet:
        texts = [text for text, _ in own]
        each.append(logits_of(network, texts, [embedded(text, speaker_of(text)) for text in texts], reading=True))
    logits = torch.cat(each)
    wanted, fitted = torch.cat([*map(_wanted, samples)]), []
    for column, labels in zip(logits.T, wanted.T, strict=True):
        known = (labels == 0) | (labels == 1)
        model = LogisticRegression().fit(column[known, None], labels[known])
        fitted.append([model.coef_[0, 0], model.intercept_[0]])
    return torch.tensor(fitted, dtype=torch.float32).T


def _step(optimiser: torch.optim.Optimizer, logits: Tensor, wanted: Tensor, positive: Tensor) -> None:
    known = ~wanted.isnan()
    weight = positive.expand_as(wanted)[known]
    loss = functional.binary_cross_entropy_with_logits(logits[known], wanted[known], pos_weight=weight)
    optimiser.zero_grad()
    torch.autograd.backward(loss)
    optimiser.step()


class History:
    """Several people's turns as one speaker's, so that each turn has others on its subject, as in a long history."""

    def __init__(self, people: list[Person], kinds: KindNetwork, calibration: Tensor, speaker: str) -> None:
        self.people = [_partly_in_company(person) for person in people]
        texts = list(dict.fromkeys(text for text, _ in labelled(self.people)))
        self.vectors = {text: embedded(text, speaker) for text in texts}
        wordings = [Wording.of(text) for text in texts]
        self.sides: list[dict[str, Side]] = []
        for vectors in (list[Vectors | None](self.vectors.values()), list[Vectors | None]([None] * len(texts))):
            chances = (calibration[0] * logits_of(kinds, texts, vectors, reading=False) + calibration[1]).sigmoid()
            purports = [Purport.model_validate(dict(zip(KINDS, own, strict=True))) for own in chances.tolist()]
            self.sides.append(dict(zip(texts, map(Side, wordings, purports, vectors), strict=True)))

    def samples(self, rng: random.Random) -> Iterator[Vectors]:
        """Each row holds the features, then a label for each of LINKS."""
        # Another person's fact may well be what a turn would change, but their chatter and questions never are.
        idle = _turns(self.people, "talk", "ask", "order", "body")
        anything = self._nearest(idle + _turns(self.people, "fact", "note", "add", "change"))
        idle_near = self._nearest(idle)
        for person in self.people:
            facts = _turns([person], "change", "forget", "fact", "note", "safety")
            rules = _turns([person], "lift", "rule")
            facts_near = self._nearest(facts)
            for link in LINKS:
                for earlier, later in person[link]:
                    others = rules if link == "lift" else [*facts_near(later), *idle_near(later), *rng.sample(facts, 3)]
                    yield self._rows(link, later, earlier, [text for text in others if text != earlier], rng)
            for later in _turns([person], "talk", "fact"):
                yield self._rows("change", later, None, anything(later)[:3], rng)
        yield from self.pairs(rng, "keep", "add", "stay")

    def pairs(self, rng: random.Random, *sections: str) -> Iterator[Vectors]:
        """As `samples`, for the two turns of each line alone."""
        for person, name in product(self.people, sections):
            for earlier, later in person[name]:
                if name in LINKS:
                    yield self._rows(name, later, earlier, [], rng)
                else:
                    yield self._rows("lift" if name == "stay" else "change", later, None, [earlier], rng)

    def _nearest(self, texts: list[str]) -> Callable[[str], list[str]]:
        vectors = np.array([self.vectors[text] for text in texts])
        return lambda text: [texts[row] for row in np.argsort(-vectors @ self.vectors[text])[:6] if texts[row] != text]

    def _rows(self, link: str, later: str, linked: str | None, others: list[str], rng: random.Random) -> Vectors:
        sides = self.sides[rng.random() < _WITHOUT_VECTOR]
        earlier, adjacent = list(others), [rng.random() < 0.06 for _ in others]
        if linked:
            vague = not sides[linked].wording.terms & sides[later].wording.terms and len(later) < 45
            earlier.append(linked)
            adjacent.append(rng.random() < (0.6 if vague else 0.15))
        labels = np.full((len(earlier), len(LINKS)), np.nan, np.float32)
        labels[:, LINKS.index(link)] = [text == linked for text in earlier]
        features = link_features(sides[later], [sides[text] for text in earlier], adjacent=adjacent)
        return np.concatenate([features, labels], axis=1)


def _turns(people: list[Person], *sections: str) -> list[str]:
    return [line[0] for person in people for name in sections for line in person[name]]


def _partly_in_company(person: Person) -> Person:
    chatter = chatter_of([person])
    return defaultdict(
        list,
        {
            name: [[text if len(text) % 3 else in_company(text, chatter) for text in line] for line in lines]
            for name, lines in person.items()
        },
    )


class LinkNetwork(nn.Module):
    """`links.link_chances` is the same in NumPy."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.pair, self.links = nn.Linear(width, 24), nn.Linear(24, len(LINKS))
        self.direct = nn.Linear(width, len(LINKS))

    def forward(self, rows: Tensor) -> Tensor:
        logits: Tensor = self.links(self.pair(rows).tanh()) + self.direct(rows)
        return logits


def fit_links(rows: Vectors, epochs: int = 20) -> LinkNetwork:
    features, wanted = torch.tensor(rows).tensor_split([-len(LINKS)], dim=1)
    network = LinkNetwork(features.shape[1])
    optimiser = torch.optim.AdamW(network.parameters(), 1e-2, weight_decay=0.03)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0.05, epochs)
    for _ in range(epochs):
        for batch in torch.split(torch.randperm(len(rows)), 256):
            _step(optimiser, network(features[batch]), wanted[batch], torch.full((len(LINKS),), 2))
        schedule.step()
    return network


def fit_comparison(people: list[Person]) -> dict[str, Tensor]:
    """What two turns may share without being about one thing: a manner of speaking, a speaker's name, common words."""
    texts = [text for text, _ in labelled(people)]
    manners = [texts, *([line[side] for p in people for line in p[link]] for link in LINKS[1:] for side in (0, 1))]
    named = [embedded(text, name) - embedded(text, "") for text in texts[::160] for name in _SPEAKERS[2:]]
    means = [np.mean([embedded(text, "") for text in own[:: 1 + len(own) // 400]], axis=0) for own in manners]
    directions = np.concatenate([means, np.linalg.svd(named, full_matrices=False)[2][:2]])
    counts = np.zeros(_VOCABULARY)
    for text in texts:
        counts[np.unique(Pieces.of(text).ids)] += 1
    in_english = np.log1p(np.maximum(np.arange(_VOCABULARY) - _FIRST_WORD, 100) / 100) / 5
    rarity = np.sqrt(np.minimum(in_english, 1)) / (1 + counts / len(people))
    return {"manners": torch.tensor(np.linalg.qr(directions.T)[0].T), "rarity": torch.tensor(rarity)}


def save(trained: dict[str, Tensor]) -> None:
    halves: dict[str, Any] = {name: values.numpy().astype(np.float16) for name, values in trained.items()}
    np.savez_compressed(FILE, **halves)
    weights.cache_clear()


def main() -> None:
    torch.manual_seed(0)
    rng, people = random.Random(0), read_people()
    others, rows = borrowed(rng), list[Vectors]()
    save(comparison := fit_comparison(people))
    # The calibration and the links must learn from kinds that are as unsure as on new people.
    folds = [
        (fit_kinds([p for n, p in enumerate(people) if n % _FOLDS != fold], others, rng), people[fold::_FOLDS])
        for fold in range(_FOLDS)
    ]
    calibration = fit_calibration(folds)
    for network, unmet in folds:
        for place, speaker in enumerate(_NARRATORS):
            rows += History(unmet[place :: len(_NARRATORS)], network, calibration, speaker).samples(rng)
        # The people's changes seldom repeat the earlier words, as real ones often do. The network knows the
        # phrasings by heart, so it is made less sure of them.
        plain = History([phrased(rng, 14)], network, calibration * 0.4, "user")
        rows += plain.pairs(rng, "change", "keep", "add", "forget")
    networks = fit_kinds(people, others, rng).state_dict() | fit_links(np.concatenate(rows)).state_dict()
    save({**comparison, **networks, "calibration": calibration})


if __name__ == "__main__":
    main()
