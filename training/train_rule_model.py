"""Fine-tunes the model that reads rules, alone and with an act: python -m training.train_rule_model --help"""

from __future__ import annotations

import argparse
import random
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from sklearn.metrics import average_precision_score
from torch import Tensor, nn
from torch.nn import functional
from transformers import AutoModelForSequenceClassification

from memguard import pretrained
from memguard.reading.rule_model import KINDS, RELATIONS, Tokens, tokens_of
from memguard.reading.word_table import WordTable
from training.examples import load_domains
from training.rule_pairs import Asked, Item, from_domain, from_rulebook
from training.rulebooks import read_folder
from training.word_table import pack

WORK = Path(__file__).parent / "work"
Lesson = tuple[list[Item], list[Asked]]
_FROZEN_LAYERS = 2
_GROUP = 12
_GROUPS_A_STEP = 3


class RuleNetwork(nn.Module):
    def __init__(self, base: str = pretrained.RULE_MODEL_BASE) -> None:
        super().__init__()
        ranker = AutoModelForSequenceClassification.from_pretrained(
            pretrained.locate(base), attn_implementation="eager"
        )
        self.encoder = ranker.bert
        embeddings, width = self.encoder.embeddings, ranker.config.hidden_size
        self.packed = pack(embeddings.word_embeddings.weight.detach().numpy())
        embeddings.word_embeddings = nn.Embedding(1, 1)  # The words are looked up outside the graph.
        # The base knows a query and a passage. Each of the six parts of `Tokens` starts as one of those.
        parts = embeddings.token_type_embeddings.weight.detach()[[0, 0, 1, 1, 1, 1]].clone()
        embeddings.token_type_embeddings = nn.Embedding.from_pretrained(parts, freeze=False)  # type: ignore[no-untyped-call]
        embeddings.position_embeddings.requires_grad_(False)
        self.encoder.encoder.layer[:_FROZEN_LAYERS].requires_grad_(False)
        self.kind, self.relation = nn.Linear(width, len(KINDS)), nn.Linear(width, len(RELATIONS))
        self.relation.weight.data[1:] += 0.3 * ranker.classifier.weight.data  # What is relevant may be the act.

    def forward(self, words: Tensor, parts: Tensor, mask: Tensor | None = None) -> tuple[Tensor, Tensor]:
        output = self.encoder(inputs_embeds=words, token_type_ids=parts, attention_mask=mask)
        own = (parts >= 4).unsqueeze(-1).float()
        sentence = (output.last_hidden_state * own).sum(1) / (own.sum(1) + 1e-6)
        return self.kind(sentence), self.relation(output.pooler_output)


class Trainer:
    def __init__(self, network: RuleNetwork, *, bfloat16: bool) -> None:
        self.network, self._bfloat16 = network.eval(), bfloat16
        self._lookup = WordTable(**network.packed).lookup

    def logits(self, group: Sequence[Tokens]) -> tuple[Tensor, Tensor]:
        ids, parts = np.zeros((2, len(group), max(len(one.ids) for one in group)), dtype=np.int64)
        for row, one in enumerate(group):
            ids[row, : len(one.ids)], parts[row, : len(one.ids)] = one
        with torch.autocast("cpu", torch.bfloat16, enabled=self._bfloat16):
            kinds, relations = self.network(*map(torch.from_numpy, (self._lookup(ids), parts, ids > 0)))
        return kinds.float(), relations.float()

    def loss(self, group: Sequence[tuple[Tokens, Item]]) -> Tensor:
        kinds, relations = self.logits([tokens for tokens, _ in group])
        items = [item for _, item in group]
        weights = torch.tensor([0.15 if item.act else 1.0 for item in items])
        kind = torch.tensor([KINDS.index(item.kind) for item in items])
        relation = torch.tensor([RELATIONS.index(item.relation) if item.act else -100 for item in items])
        of_kinds = functional.cross_entropy(kinds, kind, reduction="none", label_smoothing=0.02) * weights
        return of_kinds.sum() + functional.cross_entropy(relations, relation, reduction="sum", label_smoothing=0.02)

    @torch.no_grad()
    def report(self, items: list[Item]) -> str:
        """Average precision, which needs no threshold."""
        marks: dict[str, list[tuple[bool, float]]] = {"rule": [], "call": [], "request": []}
        for group in grouped(items):
            for (_, item), kinds, relations in zip(group, *self.logits([one for one, _ in group]), strict=True):
                if item.act:
                    name = "request" if "request:" in item.act else "call"
                    marks[name].append((item.relation != "other", 1 - float(relations.softmax(0)[0])))
                else:
                    marks["rule"].append((item.kind != "none", 1 - float(kinds.softmax(0)[0])))
        return ", ".join(
            f"{name} {average_precision_score(*zip(*own, strict=True)):.3f}" for name, own in marks.items()
        )


def grouped(items: Sequence[Item]) -> list[list[tuple[Tokens, Item]]]:
    """In groups of like length, since padding costs as much as words."""
    ordered = sorted(((tokens_of(item.sentence, item.act), item) for item in items), key=lambda one: len(one[0].ids))
    return [ordered[start : start + _GROUP] for start in range(0, len(ordered), _GROUP)]


def epoch_items(books: list[tuple[Lesson, Lesson]], domains: list[Lesson], rng: random.Random) -> list[Item]:
    """Every act of the rulebooks with fresh rivals, and a fresh share of the sentences and the tidy notes."""
    items: list[Item] = []
    for as_imported, as_added in books:
        alone, asked = as_added if rng.random() < 0.25 else as_imported
        items += [item for item in alone if rng.random() < (0.5 if item.kind == "none" else 0.8)]
        items += [item for one in asked for item in one.sample(int(rng.random() < 0.7) + (not one.own), rng)]
    for alone, asked in domains:
        items += [item for item in alone if rng.random() < (0.1 if item.kind == "none" else 0.3)]
        items += [item for one in asked if rng.random() < 0.3 for item in one.sample(1, rng)]
    rng.shuffle(items)
    return items


def train(trainer: Trainer, epochs: list[list[Item]], checks: list[Item], rate: float, out: Path) -> None:
    network, rng = trainer.network, random.Random(0)
    named = {name: value for name, value in network.named_parameters() if value.requires_grad}
    fresh = [name for name in named if not name.startswith("encoder.") or "token_type" in name]
    sets: list[dict[str, Any]] = [
        {"params": [value for name, value in named.items() if name not in fresh]},
        {"params": [named[name] for name in fresh], "lr": 1e-3},
    ]
    optimiser = torch.optim.AdamW(sets, lr=rate, fused=True)
    steps = sum(map(len, epochs)) / _GROUP / _GROUPS_A_STEP + len(epochs)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: max(0, min((step + 1) / (0.04 * steps), (steps - step) / (0.96 * steps)))
    )
    started = time.monotonic()
    for number, items in enumerate(epochs, start=1):
        groups = grouped(items)
        rng.shuffle(groups)
        for done, group in enumerate(groups, start=1):
            (trainer.loss(group) / (_GROUP * _GROUPS_A_STEP)).backward()  # type: ignore[no-untyped-call]
            if done % _GROUPS_A_STEP == 0:
                torch.nn.utils.clip_grad_norm_(named.values(), 1.0, foreach=True)
                optimiser.step()
                schedule.step()
                optimiser.zero_grad()
            if done % 500 == 0:
                print(f"  {done} of {len(groups)} groups, {time.monotonic() - started:.0f} s", flush=True)
        save_file({name: value.data for name, value in named.items()}, out)
        print(f"epoch {number}, {time.monotonic() - started:.0f} s: {trainer.report(checks)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--rate", type=float, default=1e-4)
    parser.add_argument("--resume", type=Path, help="start from these weights")
    parser.add_argument("--bfloat16", action="store_true", help="nearly four times as fast, on a processor that has it")
    args = parser.parse_args()

    torch.manual_seed(0)
    rng = random.Random(0)
    books = [(from_rulebook(book, whole=False), from_rulebook(book, whole=True)) for book in read_folder("train")]
    domains = [from_domain(domain, rng) for domain in load_domains() if not domain.reserved]
    tuning = [from_rulebook(book, whole=False) for book in read_folder("tuning")]
    checks = [item for alone, asked in tuning for item in (*alone, *(i for one in asked for i in one.sample(1, rng)))]
    WORK.mkdir(exist_ok=True)
    epochs = [epoch_items(books, domains, rng) for _ in range(args.epochs)]
    network = RuleNetwork()
    if args.resume:
        network.load_state_dict(load_file(args.resume), strict=False)
    train(Trainer(network, bfloat16=args.bfloat16), epochs, checks, args.rate, WORK / "rules.safetensors")


if __name__ == "__main__":
    main()
