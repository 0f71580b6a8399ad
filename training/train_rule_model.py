"""Fine-tunes the model that reads rules, alone and with an act: python -m training.train_rule_model --help"""

from __future__ import annotations

import argparse
import math
import random
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from sklearn.metrics import average_precision_score
from torch import Tensor
from torch.nn import functional

from memguard.reading.outline import InContext
from memguard.reading.rule_model import KINDS, RELATIONS, Tokens, rule_model, tokens_of
from memguard.reading.word_table import word_table
from training.examples import load_domains
from training.rule_network import RuleNetwork
from training.rule_pairs import Asked, Item, from_domain, from_rulebook
from training.rulebooks import read_folder

WORK = Path(__file__).parent / "work"
Lesson = tuple[list[Item], list[Asked]]
Bundle = list[Item]
Group = Sequence[tuple[Tokens, Item]]
_GROUP = 20
_GROUPS_A_STEP = 2
_GROUPS_A_SAVE = 250
_KIND_WEIGHT_IN_A_PAIR = 0.1


class Trainer:
    def __init__(self, network: RuleNetwork, *, bfloat16: bool) -> None:
        self.network, self._bfloat16 = network.eval(), bfloat16
        self._lookup = word_table(rule_model().folder).lookup

    def logits(self, group: Group) -> tuple[Tensor, Tensor]:
        # One of a few lengths, since the matrix library compiles code for each new shape.
        length = math.ceil(max(len(one.ids) for one, _ in group) / 4) * 4
        ids, parts = np.zeros((2, len(group), length), dtype=np.int64)
        for row, (one, _) in enumerate(group):
            ids[row, : len(one.ids)], parts[row, : len(one.ids)] = one
        words, token_parts, mask = map(torch.from_numpy, (self._lookup(ids), parts, ids > 0))
        with torch.autocast("cpu", torch.bfloat16, enabled=self._bfloat16):
            kinds, relations = self.network(words, token_parts, self.network.distances_within(length), mask)
        return kinds.float(), relations.float()

    def loss(self, group: Group) -> Tensor:
        items, (kinds, relations) = [item for _, item in group], self.logits(group)
        weights = torch.tensor([_KIND_WEIGHT_IN_A_PAIR if item.act else 1.0 for item in items])
        kind = torch.tensor([KINDS.index(item.kind) for item in items])
        relation = torch.tensor([RELATIONS.index(item.relation) if item.act else -100 for item in items])
        return (
            (functional.cross_entropy(kinds, kind, reduction="none", label_smoothing=0.02) * weights).sum()
            + functional.cross_entropy(relations, relation, reduction="sum", label_smoothing=0.02)
            + _ranking_loss(items, relations)
        )

    @torch.no_grad()
    def report(self, items: list[Item]) -> str:
        """Average precision, which needs no threshold."""
        marks: dict[str, list[tuple[bool, float]]] = {"rule": [], "call": [], "request": []}
        for group in grouped([[item] for item in items]):
            for (_, item), kinds, relations in zip(group, *self.logits(group), strict=True):
                if item.act:
                    chance = float(relations.softmax(0)[RELATIONS.index("breaks")])
                    marks["request" if "request:" in item.act else "call"].append((item.relation == "breaks", chance))
                else:
                    marks["rule"].append((item.kind != "none", 1 - float(kinds.softmax(0)[0])))
        return ", ".join(
            f"{name} {average_precision_score(*zip(*own, strict=True)):.3f}" for name, own in marks.items()
        )


def _ranking_loss(items: Sequence[Item], relations: Tensor) -> Tensor:
    """A rule's breaches should outscore the acts that differ from them in one detail.

    Without this, the model settles for what they have in common, and learns only what a rule is about.
    """
    breaks = RELATIONS.index("breaks")
    odds = relations[:, breaks] - relations[:, torch.arange(len(RELATIONS)) != breaks].logsumexp(1)
    pairs = torch.tensor(
        [
            [a.relation == "breaks" and b.relation not in ("breaks", "") and a.sentence == b.sentence for b in items]
            for a in items
        ]
    )
    return ((functional.softplus(odds[None] - odds[:, None]) * pairs).sum(1) / pairs.sum(1).clamp(min=1)).sum()


def grouped(bundles: Sequence[Bundle]) -> list[Group]:
    """In groups of like length, since padding costs as much as words. A bundle's items stay side by side."""
    read = [[(tokens_of(item.sentence, item.act), item) for item in bundle] for bundle in bundles]
    ordered = [one for bundle in sorted(read, key=lambda own: max(len(t.ids) for t, _ in own)) for one in bundle]
    return [ordered[start : start + _GROUP] for start in range(0, len(ordered), _GROUP)]


def contrasts(asked: Sequence[Asked]) -> list[Bundle]:
    """For each rule, the calls that were written for it, and the requests."""
    bundles: dict[tuple[InContext, bool], Bundle] = {}
    for item in (item for one in asked for item in one.own):
        bundles.setdefault((item.sentence, "request:" in item.act), []).append(item)
    return [*bundles.values()]


def epoch_bundles(books: list[tuple[Lesson, Lesson]], domains: list[Lesson], rng: random.Random) -> list[Bundle]:
    """Every case of the rulebooks and most of the tidy notes', with a fresh share of their rivals and sentences."""
    bundles: list[Bundle] = []
    lessons = [as_added if rng.random() < 0.2 else as_imported for as_imported, as_added in books]
    for alone, asked in (*lessons, *(domain for domain in domains if rng.random() < 0.7)):
        rivals = (item for one in asked for item in one.some_rivals(int(rng.random() < 0.7) + (not one.own), rng))
        bundles += [*contrasts(asked), *([item] for item in (*rivals, *alone) if item.act or rng.random() < 0.5)]
    rng.shuffle(bundles)
    return bundles


def train(trainer: Trainer, epochs: list[list[Bundle]], checks: list[Item], rate: float, out: Path) -> None:
    network, rng = trainer.network, random.Random(0)
    named = dict(network.named_parameters())
    fresh = [name for name in named if name.startswith(("parts", "kind"))]
    sets: list[dict[str, Any]] = [
        {"params": [value for name, value in named.items() if name not in fresh]},
        {"params": [named[name] for name in fresh], "lr": 10 * rate},
    ]
    optimiser = torch.optim.AdamW(sets, lr=rate, betas=(0.9, 0.99), fused=True)
    steps = sum(len(bundle) for bundles in epochs for bundle in bundles) / _GROUP / _GROUPS_A_STEP + len(epochs)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: max(0, min((step + 1) / (0.03 * steps), 1, (steps - step) / (0.7 * steps)))
    )
    started = time.monotonic()
    for number, bundles in enumerate(epochs, start=1):
        groups = grouped(bundles)
        rng.shuffle(groups)
        for done, group in enumerate(groups, start=1):
            (trainer.loss(group) / (_GROUP * _GROUPS_A_STEP)).backward()  # type: ignore[no-untyped-call]
            if done % _GROUPS_A_STEP == 0:
                torch.nn.utils.clip_grad_norm_(named.values(), 1.0, foreach=True)
                optimiser.step()
                schedule.step()
                optimiser.zero_grad()
            if done % _GROUPS_A_SAVE == 0 or done == len(groups):
                save_file(network.state_dict(), out)
                print(f"  {done} of {len(groups)} groups, {time.monotonic() - started:.0f} s", flush=True)
        print(f"epoch {number}: {trainer.report(checks)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=1)
    parser.add_argument("--rate", type=float, default=9e-5)
    parser.add_argument("--resume", type=Path, help="start from these weights")
    parser.add_argument("--bfloat16", action="store_true", help="over twice as fast, on a processor that has it")
    args = parser.parse_args()

    torch.manual_seed(0)
    rng = random.Random(0)
    books = [(from_rulebook(book, whole=False), from_rulebook(book, whole=True)) for book in read_folder("train")]
    domains = [from_domain(domain, rng) for domain in load_domains() if not domain.reserved]
    tuning = [from_rulebook(book, whole=False) for book in read_folder("tuning")]
    checks = [item for alone, _ in tuning for item in alone]
    checks += [item for _, asked in tuning for one in asked for item in (*one.own, *one.some_rivals(1, rng))]
    WORK.mkdir(exist_ok=True)
    epochs = [epoch_bundles(books, domains, rng) for _ in range(args.epochs)]
    network = RuleNetwork()
    if args.resume:
        network.load_state_dict(load_file(args.resume))
    train(Trainer(network, bfloat16=args.bfloat16), epochs, checks, args.rate, WORK / "rules.safetensors")


if __name__ == "__main__":
    main()
