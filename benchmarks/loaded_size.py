"""Compares what a loaded namespace really takes with the estimate that the memory budget goes by.

    python -m benchmarks.loaded_size [--turns 2048]

It counts what Python and numpy allocate for a namespace of one kind of memory: once it is loaded, and once each memory
has been used. If the ratios drift from 1, fit the figures in memguard/index/sizing.py again.
"""

from __future__ import annotations

import argparse
import gc
import random
import tempfile
import tracemalloc
from functools import partial
from typing import Any

from benchmarks.workload import Workload
from memguard import MemGuard


def kinds(work: Workload, turns: int) -> dict[str, list[dict[str, Any]]]:
    chance = random.Random(0)

    def long_text() -> str:
        return " ".join(chance.choices(work.texts, k=2_500))[:100_000]

    def metadata() -> dict[str, str]:
        return {f"field{number}": chance.choice(work.texts) for number in range(50)}

    return {
        "one turn": work.turns(1),
        "turns": work.turns(turns),
        "turns with 50 fields of metadata": [{**turn, "metadata": metadata()} for turn in work.turns(100)],
        "notes": [{"text": text} for text in work.texts[:200]],
        "rules": [{"text": text} for text in work.rules[:100]],
        "sensitive notes": [{"text": text} for text in work.sensitive[:100]],
        "a turn of 100,000 characters": [{"text": long_text(), "speaker": "Ana"}],
    }


def sizes(guard: MemGuard) -> tuple[int, int]:
    """The bytes that are allocated, and those that the budget counts."""
    gc.collect()
    return tracemalloc.get_traced_memory()[0], guard._store.cached_bytes()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--turns", type=int, default=2_048)
    batches = kinds(Workload.load(), parser.parse_args().turns)
    with tempfile.TemporaryDirectory() as folder:
        with MemGuard(folder) as guard:
            for name, batch in batches.items():
                guard.add_many(batch, namespace=name)
            guard.rules()  # So that what all namespaces share is not counted against the first.
        print("| namespace | memories | KB each, loaded | estimate over that | all used | estimate over that |")
        print("|---|---|---|---|---|---|")
        with MemGuard(folder) as guard:
            tracemalloc.start()
            for name, batch in batches.items():
                start, cells = sizes(guard), []
                for step in (partial(guard.rules, name), partial(guard.memories, name)):
                    step()
                    measured, estimated = (now - then for now, then in zip(sizes(guard), start, strict=True))
                    cells += [f"{measured / len(batch) / 1e3:,.1f}", f"{estimated / measured:.2f}"]
                print(f"| {name} | {len(batch):,} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
