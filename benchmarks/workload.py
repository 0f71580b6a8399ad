"""Memories and requests for the speed benchmarks, and the timing of calls."""

from __future__ import annotations

import random
import statistics
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

EXAMPLES = Path(__file__).parent.parent / "training" / "examples"
_RULES = ("block", "check", "warn")
_SENSITIVE = ("secret", "number", "contact", "health")
_REQUESTS = ("do", "para", "ok", "ask", "pry")


@dataclass(frozen=True)
class Workload:
    texts: list[str]
    rules: list[str]
    sensitive: list[str]
    requests: list[str]

    @classmethod
    def load(cls, texts: Path | None = None, requests: Path | None = None) -> Workload:
        """Each file holds one text a line. What is not given comes from the English training examples."""
        lines = [line.partition(": ") for path in sorted(EXAMPLES.glob("*.txt")) for line in _lines(path)]

        def of(*kinds: str) -> list[str]:
            found = [text.partition(" || ")[0] for kind, _, text in lines if kind in kinds and text.isascii()]
            return _shuffled(text.replace("[[", "").replace("]]", "") for text in found)

        return cls(
            texts=_shuffled(_lines(texts)) if texts else of("fact"),
            rules=of(*_RULES),
            sensitive=of(*_SENSITIVE),
            requests=_shuffled(_lines(requests)) if requests else of(*_REQUESTS),
        )

    def turns(self, count: int, seed: int = 0) -> list[dict[str, Any]]:
        """Turns of conversation, each two of the texts, so that a large store does not repeat itself."""
        chance = random.Random(seed)
        return [
            {
                "text": " ".join(chance.choices(self.texts, k=2)),
                "speaker": ("Ana", "Raj")[n % 2],
                "thread": f"t{n // 20}",
            }
            for n in range(count)
        ]

    def memories(self, size: int) -> list[dict[str, Any]]:
        """Up to 300 of the owner's rules, facts and sensitive notes, and the rest turns."""
        share = min(100, size // 10)
        notes = [{"text": text} for source in (self.rules, self.texts, self.sensitive) for text in source[:share]]
        return [*notes, *self.turns(size - len(notes))]


def _lines(path: Path) -> list[str]:
    return [line.strip() for line in path.read_text(encoding="utf-8-sig").splitlines() if line.strip()]


def _shuffled(texts: Iterable[str]) -> list[str]:
    ordered = sorted(set(texts))
    random.Random(0).shuffle(ordered)
    return ordered


def seconds(call: Callable[..., object], *arguments: Any, **options: Any) -> float:
    started = time.perf_counter()
    call(*arguments, **options)
    return time.perf_counter() - started


def p50(times: Iterable[float]) -> float:
    """In milliseconds."""
    return statistics.median(times) * 1e3


def p95(times: Iterable[float]) -> float:
    return statistics.quantiles(times, n=20, method="inclusive")[-1] * 1e3
