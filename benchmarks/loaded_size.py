"""Compares what a loaded namespace really takes with the estimate that the memory budget goes by.

    python -m benchmarks.loaded_size [--turns 1500]

It counts what Python and numpy allocate while a namespace of one kind of memory loads. If the ratios drift from 1, fit
the figures in memguard/index/sizing.py again.
"""

from __future__ import annotations

import argparse
import gc
import random
import tempfile
import tracemalloc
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--turns", type=int, default=1_500)
    batches = kinds(Workload.load(), parser.parse_args().turns)
    with tempfile.TemporaryDirectory() as folder:
        with MemGuard(folder) as guard:
            for name, batch in batches.items():
                guard.add_many(batch, namespace=name)
            guard.memories()  # So that what all namespaces share is not counted against the first.
        print("| namespace | memories | measured KB each | estimate over measured |\n|---|---|---|---|")
        with MemGuard(folder) as guard:
            tracemalloc.start()
            for name, batch in batches.items():
                gc.collect()
                before, estimated = tracemalloc.get_traced_memory()[0], guard._store.cached_bytes()
                guard.memories(name)
                gc.collect()
                measured = tracemalloc.get_traced_memory()[0] - before
                ratio = (guard._store.cached_bytes() - estimated) / measured
                print(f"| {name} | {len(batch):,} | {measured / len(batch) / 1e3:,.1f} | {ratio:.2f} |")


if __name__ == "__main__":
    main()
