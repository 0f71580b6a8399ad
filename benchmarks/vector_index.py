"""Finds the size at which Chroma overtakes the exact scan, and the recall that it loses. Run it on an idle machine.

    python -m benchmarks.vector_index [--sizes 1000 10000 100000] [--vectors http://HOST:8000]

Random vectors would mislead, because real ones cluster. So a few thousand texts are embedded, and each stored vector
is a blend of three of those. The requests are embedded for real. Times are of the vector search alone.
"""

from __future__ import annotations

import argparse
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.workload import Workload, p50, seconds
from memguard import MemGuard
from memguard.models import Vectors, unit
from memguard.reading.embedding import default_embedder

_TOP = 10


class Blends:
    """An embedder that gives each new text a new blend of real vectors, whatever it says."""

    def __init__(self, real: Vectors) -> None:
        self._real = real
        self._chance = np.random.default_rng(0)

    def embed_documents(self, texts: list[str]) -> Any:
        chosen = self._real[self._chance.integers(len(self._real), size=(len(texts), 3))]
        weights = self._chance.uniform((1, 0.3, 0.1), (1, 1, 0.5), size=(len(texts), 3))
        return unit(np.einsum("nk,nkd->nd", weights, chosen))

    def embed_query(self, text: str) -> Any:
        return self.embed_documents([text])[0]


def search(guard: MemGuard, queries: Vectors) -> tuple[float, float, list[set[int]]]:
    """The seconds that the index took to catch up, its median milliseconds, and each query's best slots."""
    with guard._store.locked(["default"]) as [space]:
        catching_up = seconds(space.dense.scores, queries[0])
        median = p50([seconds(space.dense.scores, query) for query in queries])
        return catching_up, median, [set(np.argsort(-space.dense.scores(q)[0])[:_TOP].tolist()) for q in queries]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sizes", type=int, nargs="+", default=[1_000, 10_000, 30_000, 100_000])
    parser.add_argument("--real", type=int, default=4_000, help="how many texts to embed")
    parser.add_argument("--queries", type=int, default=200)
    parser.add_argument("--vectors", default="chroma", help='"chroma" or a Chroma server\'s URL')
    parser.add_argument("--texts", type=Path, help="a file of memories, one a line")
    parser.add_argument("--requests", type=Path, help="a file of requests, one a line")
    options = parser.parse_args()
    if min(*options.sizes, options.real, options.queries) < _TOP:
        parser.error(f"every count must be at least {_TOP}")

    workload, embedder = Workload.load(options.texts, options.requests), default_embedder()
    blends = Blends(embedder.embed(workload.texts[: options.real]))
    queries = embedder.embed(workload.requests[: options.queries])
    print(f"| memories | exact, ms | Chroma, ms | Chroma's recall@{_TOP} | indexed a second |\n|---|---|---|---|---|")
    with (
        tempfile.TemporaryDirectory() as folder,
        MemGuard(folder, embeddings=blends) as exact,
        MemGuard(folder, embeddings=blends, vectors=options.vectors) as chroma,
    ):
        held = 0
        for size in sorted(set(options.sizes)):
            for start in range(held, size, 50_000):
                exact.add_many({"text": "the", "speaker": "Ana"} for _ in range(min(50_000, size - start)))
            _, scan, truth = search(exact, queries)
            indexing, approximate, found = search(chroma, queries)
            recall = sum(len(right & got) for right, got in zip(truth, found, strict=True)) / (_TOP * len(queries))
            rate, held = (size - held) / indexing, size
            print(f"| {size:,} | {scan:.2f} | {approximate:.2f} | {recall:.3f} | {rate:,.0f} |", flush=True)


if __name__ == "__main__":
    main()
