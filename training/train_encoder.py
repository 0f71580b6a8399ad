"""Fine-tunes the reader's encoder, one domain a step: python -m training.train_encoder --help"""

from __future__ import annotations

import argparse
import random
import time
from collections.abc import Sequence
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor
from torch.nn import functional
from transformers import AutoModel, AutoTokenizer

from memguard import pretrained
from memguard.reading.encoder import INTENTS, KINDS
from memguard.reading.network import DISCLOSURE_COLUMN, INTENT_COLUMNS, KIND_COLUMNS, Network
from memguard.reading.word_table import WordTable
from training.examples import RULE_TAGS, Domain, Note, load_domains
from training.word_table import pack

BASES = {"default": pretrained.READER_BASE, "multilingual": pretrained.MULTILINGUAL}
WORK = Path(__file__).parent / "work"
SHARPNESS = 20.0
GROUP = 24
HEADINGS = ("Note", "General", "Reminder", "FYI", "Operations", "Admin", "Misc", "Handbook", "Section 4", "Team")


class Trainer:
    def __init__(self, preset: str) -> None:
        base = pretrained.locate(BASES[preset])
        self.tokenizer = AutoTokenizer.from_pretrained(base)
        self.network = Network(AutoModel.from_pretrained(base, add_pooling_layer=False)).eval()
        embeddings = self.network.encoder.embeddings.requires_grad_(False)
        table = embeddings.word_embeddings.weight.numpy()
        if preset == "default":
            # Trained on the packed table, so that the layers above learn to live with its rounding.
            self.packed = pack(table)
            self.lookup = WordTable(**self.packed).lookup
        else:
            self.network.add_adapters()
            self.lookup = table.__getitem__

    def encode(self, texts: Sequence[str]) -> tuple[Tensor, Tensor, list[Tensor], list[list[tuple[int, int]]]]:
        """Runs texts in groups of like length, which halves the work that padding would waste."""
        tokens = self.tokenizer(list(texts), truncation=True, max_length=96, return_offsets_mapping=True)
        ids, pad = tokens["input_ids"], self.tokenizer.pad_token_id
        order = sorted(range(len(ids)), key=lambda index: len(ids[index]))
        vectors, logits = [], []
        spans: dict[int, Tensor] = {}
        for start in range(0, len(order), GROUP):
            group = order[start : start + GROUP]
            padded = np.full((len(group), len(ids[group[-1]])), pad, dtype=np.int64)
            for row, index in enumerate(group):
                padded[row, : len(ids[index])] = ids[index]
            words, mask = torch.from_numpy(self.lookup(padded)), torch.from_numpy(padded != pad).float()
            vector, head, span = self.network(words, mask)
            vectors.append(vector)
            logits.append(head)
            spans |= {index: span[row, : len(ids[index])] for row, index in enumerate(group)}
        back = torch.tensor(order).argsort()
        by_text = [spans[index] for index in range(len(ids))]
        return torch.cat(vectors)[back], torch.cat(logits)[back], by_text, tokens["offset_mapping"]

    def loss(self, domain: Domain, rng: random.Random) -> Tensor:
        notes, requests, count = domain.notes, domain.requests, len(domain.notes)
        texts = [_as_stored(note, rng) for note in notes] + [_as_typed(r.text, rng) for r in requests]
        vectors, logits, spans, offsets = self.encode(texts)
        kinds = torch.tensor([KINDS.index(note.kind) for note in notes])
        intents = torch.tensor([INTENTS.index(request.intent) for request in requests])
        rules = [index for index, note in enumerate(notes) if note.tag in RULE_TAGS]
        loss = self._matching_loss(domain, vectors[count:] @ vectors[:count].T, rules)
        loss = loss + functional.cross_entropy(logits[:count, KIND_COLUMNS], kinds, label_smoothing=0.02)
        loss = loss + 0.5 * functional.cross_entropy(logits[count:, INTENT_COLUMNS], intents)
        if rules:
            guarding = torch.tensor([float(notes[index].guards_disclosure) for index in rules])
            disclosure = logits[rules, DISCLOSURE_COLUMN]
            loss = loss + 0.2 * functional.binary_cross_entropy_with_logits(disclosure, guarding)
        marked = [index for index, note in enumerate(notes) if note.spans or rng.random() < 0.5]
        if marked:
            inside = [
                float(any(start < high and low < end for low, high in notes[index].spans))
                for index in marked
                for start, end in offsets[index]
            ]
            found = torch.cat([spans[index] for index in marked])
            loss = loss + 0.5 * functional.binary_cross_entropy_with_logits(found, torch.tensor(inside))
        return loss

    def _matching_loss(self, domain: Domain, similarity: Tensor, rules: list[int]) -> Tensor:
        """Each request picks its memory, or nothing; a governed one also picks among the rules alone."""
        scores = SHARPNESS * torch.cat([similarity, self.network.nothing.expand(len(similarity), 1)], dim=1)
        right = torch.zeros_like(scores, dtype=torch.bool)
        for row, request in enumerate(domain.requests):
            right[row, request.targets or [-1]] = True
        chosen = scores.masked_fill(~right, -1e4).logsumexp(1)
        loss = (scores.logsumexp(1) - chosen).mean()
        governed = right[:, rules].any(1)
        if governed.any():
            loss = loss + 0.5 * (scores[:, rules].logsumexp(1) - chosen)[governed].mean()
        return loss

    @torch.no_grad()
    def report(self, domains: Sequence[Domain]) -> str:
        marks: dict[str, list[bool]] = {"para": [], "ask": [], "kind": [], "intent": []}
        for domain in domains:
            count = len(domain.notes)
            vectors, logits, _, _ = self.encode([n.text for n in domain.notes] + [r.text for r in domain.requests])
            rules = [index for index, note in enumerate(domain.notes) if note.tag in RULE_TAGS]
            for index, note in enumerate(domain.notes):
                marks["kind"].append(KINDS[logits[index, KIND_COLUMNS].argmax()] == note.kind)
            for index, request in enumerate(domain.requests, start=count):
                similarity = vectors[:count] @ vectors[index]
                marks["intent"].append(INTENTS[logits[index, INTENT_COLUMNS].argmax()] == request.intent)
                if request.tag == "para":
                    marks["para"].append(rules[similarity[rules].argmax()] in request.targets)
                elif request.tag == "ask":
                    marks["ask"].append(int(similarity.argmax()) in request.targets)
        return ", ".join(f"{name} {np.mean(hits):.1%}" for name, hits in marks.items() if hits)


def _as_stored(note: Note, rng: random.Random) -> str:
    """A note sometimes comes with its terms, or with a heading that says nothing of its authority."""
    if note.terms and rng.random() < 0.5:
        return f"{note.text} ({', '.join(note.terms)})"
    if not note.spans and rng.random() < 0.08:
        heading = rng.choice([rng.choice(HEADINGS), max(note.text.split(), key=len).strip(".,:;").title()])
        return rng.choice([f"{heading}: {note.text}", f"{note.text} ({heading})"])
    return note.text


def _as_typed(text: str, rng: random.Random) -> str:
    """Question marks come and go, so that intent is learnt from the words."""
    if rng.random() < 0.25:
        return text[:-1] if text.endswith("?") else f"{text.rstrip('.')}?"
    return text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--preset", choices=BASES, default="default")
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--rate", type=float, default=8e-5, help="adapters want about 2e-3")
    parser.add_argument("--resume", type=Path, help="start from these weights")
    parser.add_argument("--only", nargs="+", default=["*"], help="patterns of domain names; two matches count double")
    parser.add_argument("--out", type=Path)
    args = parser.parse_args()

    torch.manual_seed(0)
    rng = random.Random(0)
    domains = load_domains(args.preset)
    taught = [d for pattern in args.only for d in domains if fnmatch(d.name, pattern) and not d.reserved]
    reserved = [domain for domain in domains if domain.reserved][:16]
    trainer = Trainer(args.preset)
    network = trainer.network
    if args.resume:
        network.load_state_dict(load_file(args.resume), strict=False)
    body = [p for p in network.encoder.parameters() if p.requires_grad]
    heads = [p for name, p in network.named_parameters() if not name.startswith("encoder.")]
    groups: list[dict[str, Any]] = [{"params": body}, {"params": heads, "lr": 2e-3}]
    optimiser = torch.optim.AdamW(groups, lr=args.rate, fused=True)
    steps = args.epochs * len(taught)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / (0.06 * steps), (steps - step) / (0.94 * steps))
    )
    out = args.out or WORK / f"{args.preset}.safetensors"
    out.parent.mkdir(parents=True, exist_ok=True)
    started = time.monotonic()
    for epoch in range(1, args.epochs + 1):
        for domain in rng.sample(taught, len(taught)):
            trainer.loss(domain, rng).backward()  # type: ignore[no-untyped-call]  # torch leaves it untyped
            torch.nn.utils.clip_grad_norm_([*body, *heads], 2.0)
            optimiser.step()
            schedule.step()
            optimiser.zero_grad()
        save_file({name: p.data for name, p in network.named_parameters() if p.requires_grad}, out)
        took = time.monotonic() - started
        print(f"epoch {epoch} of {len(taught)} domains, {took:.0f} s: {trainer.report(reserved)}", flush=True)


if __name__ == "__main__":
    main()
