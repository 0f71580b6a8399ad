"""Fits the prefilter that spares the encoder most turns of conversation: python -m training.fit_prefilter"""

from __future__ import annotations

import random
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from memguard.reading import wordpieces
from memguard.reading.encoder import WEIGHTS
from memguard.reading.prefilter import SPAN
from memguard.reading.word_table import WordTable
from training.examples import FOLDER, SENSITIVE_TAGS, load_domains, parse

RECALL = 0.96
"""The share of the reserved examples with something to find that the prefilter lets through."""
WIDTH, FEATURES = 32, 64
STEPS, BATCH, LONGEST = 2_000, 128, 80
_WANTED = (*SENSITIVE_TAGS, "hearsay", "disputed")


@dataclass(frozen=True)
class Example:
    ids: list[int]
    wanted: bool
    spoken: bool
    reserved: bool


class Network(nn.Module):
    def __init__(self, table: Tensor) -> None:
        super().__init__()
        self.table = table
        self.token = nn.Linear(table.shape[1], WIDTH)
        self.run = nn.Conv1d(WIDTH, FEATURES, SPAN, padding=SPAN // 2)
        self.score = nn.Linear(FEATURES, 1)
        self.dropout = nn.Dropout(0.25)

    def forward(self, texts: list[list[int]]) -> Tensor:
        """The score of each run of tokens."""
        ids = nn.utils.rnn.pad_sequence([torch.tensor(own) for own in texts], batch_first=True)
        tokens = self.token(self.dropout(self.table[ids])).relu() * (ids > 0)[..., None]
        features = self.run(tokens.transpose(1, 2)).relu().transpose(1, 2)
        scores: Tensor = self.score(self.dropout(features))[..., 0].masked_fill(ids == 0, -30)
        return scores


def load_examples() -> list[Example]:
    turns = sorted(FOLDER.glob("turns/*.txt"))
    domains = [*load_domains(), *(parse(f"chat-{path.stem}", path.read_text(encoding="utf-8")) for path in turns)]
    return [
        Example(
            wordpieces.encode(note.text, LONGEST)[0],
            note.tag in _WANTED or bool(note.spans),
            domain.name.startswith("chat"),
            domain.name.endswith(("friends-8", "mixed-4", "mixed-7")) or (domain.reserved and bool(domain.requests)),
        )
        for domain in domains
        for note in domain.notes
    ]


def train(network: Network, examples: list[Example], rng: random.Random) -> None:
    """Half of each batch is chat, and half of the texts sit beside some ordinary chat."""
    weights = [6.0 if example.spoken else 1.0 if example.wanted else 0.5 for example in examples]
    chatter = [example.ids for example in examples if example.spoken and not example.wanted]
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 1e-2, total_steps=STEPS)
    for _ in range(STEPS):
        batch = rng.choices(examples, weights, k=BATCH)
        texts = [_beside(example.ids, rng.choice(chatter), rng) for example in batch]
        wanted = torch.tensor([float(example.wanted) for example in batch])
        loss = nn.functional.binary_cross_entropy_with_logits(network(texts).logsumexp(1), wanted)
        optimiser.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]  # torch leaves it untyped
        optimiser.step()
        schedule.step()


def _beside(ids: list[int], chatter: list[int], rng: random.Random) -> list[int]:
    return rng.choice([ids, ids, ids[:-1] + chatter[1:], chatter[:-1] + ids[1:]])


def main() -> None:
    torch.manual_seed(0)
    folder = WEIGHTS / "default"
    words = np.load(folder / "words.npz")
    network = Network(torch.from_numpy(WordTable(**words).lookup(np.arange(len(words["scales"])))))
    examples = load_examples()
    train(network, [example for example in examples if not example.reserved], random.Random(0))
    reserved = [example for example in examples if example.reserved]
    with torch.no_grad():
        peaks = network.eval()([example.ids for example in reserved]).amax(1)
    wanted, spoken = (torch.tensor([getattr(example, name) for example in reserved]) for name in ("wanted", "spoken"))
    bar = peaks[wanted].quantile(1 - RECALL)
    passes = (peaks >= bar).float()
    print(f"reserved turns: {passes[spoken & wanted].mean():.0%} of the telling ones pass, ", end="")
    print(f"and {passes[spoken & ~wanted].mean():.0%} of the ordinary ones")
    learnt = {
        "token": network.token.weight,
        "token_bias": network.token.bias,
        "run": network.run.weight.transpose(1, 2).flatten(1),
        "run_bias": network.run.bias,
        "score": network.score.weight[0],
        "bar": bar - network.score.bias[0],
    }
    arrays = {name: values.detach().half().numpy() for name, values in learnt.items()}
    np.savez_compressed(folder / "prefilter.npz", allow_pickle=False, **arrays)


if __name__ == "__main__":
    main()
