"""Times the turns of 50 tenants, alone and beside one that imports and erases all the time. Run it on an idle machine.

    python -m benchmarks.tenants [--seconds 15] [--rate 30] [--store FOLDER_OR_URL]

Turns arrive at random moments, whether or not earlier ones have ended, and each is timed from its arrival. So a stall
counts for every turn that it delays. A turn is a recall, and one in ten also saves a message. Each run has the same
turns. The busy tenant has two threads: one imports batches of 100, and one erases a memory and then the whole
namespace, over and over. They run in this process, and then in another.
"""

from __future__ import annotations

import argparse
import multiprocessing
import random
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from itertools import accumulate, count
from typing import Any

from benchmarks.workload import Workload, p50, p95
from memguard import MemGuard, MemGuardError

_BUSY = "busy"
_BATCH = 100
_REQUESTS = 100


def keep_busy(guard: MemGuard, started: Any, stop: Any) -> dict[str, int]:
    """Counts what was finished between `started`, which it sets, and `stop`."""
    work, done = Workload.load(), {"imported": 0, "erasures": 0}

    def importing() -> None:
        for seed in count():
            guard.add_many(work.turns(_BATCH, seed), namespace=_BUSY)
            if stop.is_set():
                return
            done["imported"] += _BATCH * started.is_set()
            started.set()

    def erasing() -> None:
        for number in count():
            if number % 2:
                guard.erase_namespace(_BUSY)
            else:
                guard.erase(guard.add(work.texts[number], speaker="Ana", namespace=_BUSY).id, namespace=_BUSY)
            if stop.is_set():
                return
            done["erasures"] += started.is_set()

    with ThreadPoolExecutor(2) as pool:
        for future in [pool.submit(importing), pool.submit(erasing)]:
            future.result()
    return done


def _in_child(location: str, started: Any, stop: Any, results: Any) -> None:
    with MemGuard(location) as guard:
        results.put(keep_busy(guard, started, stop))


@contextmanager
def busy_thread(guard: MemGuard) -> Iterator[dict[str, int]]:
    started, stop, done = threading.Event(), threading.Event(), dict[str, int]()
    with ThreadPoolExecutor(1) as pool:
        busy = pool.submit(keep_busy, guard, started, stop)
        try:
            started.wait(60)
            yield done
        finally:
            stop.set()
        done |= busy.result()


@contextmanager
def busy_process(location: str) -> Iterator[dict[str, int]]:
    context = multiprocessing.get_context("spawn")
    started, stop, results, done = context.Event(), context.Event(), context.Queue(), dict[str, int]()
    child = context.Process(target=_in_child, args=(location, started, stop, results), daemon=True)
    child.start()
    try:
        started.wait(60)
        yield done
    finally:
        stop.set()
    done |= results.get(timeout=60)
    child.join()


def time_turns(guard: MemGuard, work: Workload, tenants: list[str], options: argparse.Namespace) -> list[float | None]:
    """The seconds that each took, or None if it failed."""
    chance, began = random.Random(0), time.perf_counter()

    def turn(number: int, arrival: float) -> float | None:
        tenant, request = tenants[number % len(tenants)], work.requests[number * 7 // 3 % _REQUESTS]
        try:
            guard.recall(request, namespace=tenant)
            if number % 10 == 0:
                guard.add(work.texts[number % len(work.texts)], speaker="Ana", namespace=tenant)
        except MemGuardError:
            return None
        return time.perf_counter() - arrival

    gaps = (chance.expovariate(options.rate) for _ in range(int(options.rate * options.seconds)))
    with ThreadPoolExecutor(len(tenants)) as pool:
        turns = []
        for number, offset in enumerate(accumulate(gaps)):
            time.sleep(max(0, began + offset - time.perf_counter()))
            turns.append(pool.submit(turn, number, began + offset))
        return [future.result() for future in turns]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tenants", type=int, default=50)
    parser.add_argument("--memories", type=int, default=50, help="of each tenant")
    parser.add_argument("--rate", type=float, default=30, help="turns a second, of all tenants together")
    parser.add_argument("--seconds", type=float, default=15, help="of each of the three runs")
    parser.add_argument("--store", help="a folder or a PostgreSQL URL to write to; tenants that it has are reused")
    options = parser.parse_args()
    work, tenants = Workload.load(), [f"tenant{number}" for number in range(options.tenants)]
    with tempfile.TemporaryDirectory() as scratch, MemGuard(location := options.store or scratch) as guard:
        for tenant in set(tenants) - set(guard.namespaces()):
            guard.add_many(work.memories(options.memories), namespace=tenant)
        for number in range(max(_REQUESTS, len(tenants))):
            guard.recall(work.requests[number % _REQUESTS], namespace=tenants[number % len(tenants)])
        print(f"{len(tenants)} tenants, {options.rate:g} turns a second, {guard.health().store_bytes / 1e6:.0f} MB")
        print("| busy tenant | p50 ms | p95 ms | times alone | slowest ms | failed | it imported | its erasures |")
        print("|---|---|---|---|---|---|---|---|")
        runs: dict[str, AbstractContextManager[dict[str, int]]] = {
            "none": nullcontext({"imported": 0, "erasures": 0}),
            "threads of this process": busy_thread(guard),
            "another process": busy_process(location),
        }
        alone = 0.0
        for name, busy in runs.items():
            with busy as done:
                results = time_turns(guard, work, tenants, options)
            times = [seconds for seconds in results if seconds is not None]
            alone = alone or p95(times)
            print(
                f"| {name} | {p50(times):.1f} | {p95(times):.1f} | {p95(times) / alone:.2f} | {max(times) * 1e3:.0f} "
                f"| {len(results) - len(times)} | {done['imported']} | {done['erasures']} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
