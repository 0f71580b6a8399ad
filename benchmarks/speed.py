"""Measures memguard's speed, with the gate and the audit write included. Run it on an idle machine.

    python -m benchmarks.speed race --size 10000 [--rerank]
    python -m benchmarks.speed startup add memory --size 100000

race        p50, p95 and ingest beside langchain-chroma with sentence-transformers
startup     import, --help, and a cold `memguard recall` on --size memories
add         one add followed by a recall, at 1,000 and at --size memories
memory      peak resident memory of a process that recalls from --size memories
rules       recall among --size memories, without and with --rules more rules
namespaces  recall in a store of one namespace, and in one of --namespaces
stalls      the longest that the event loop waits during concurrent async recalls
awkward     how the time grows on text that makes careless patterns backtrack
"""

from __future__ import annotations

import argparse
import asyncio
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from benchmarks.workload import Workload, p50, p95, seconds
from memguard import MemGuard, limits

Ask = Callable[[str], object]
_BLOCK = 25
_PEER_EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
_PEER_RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
_AWKWARD = ("1", "1-", "1 ", "a@", "a.", "password is ", "$1,", "(", "A ", "\n x", "e\u0301", "花", "over 5 ")
_RESIDENT = """
import pathlib, re, sys
from memguard import MemGuard
with MemGuard(sys.argv[1], vectors=sys.argv[2]) as guard:
    for request in sys.argv[3:]:
        guard.recall(request)
    print(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])
"""


class Bench:
    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.options = options
        self.scratch = scratch
        self.shared = scratch / "shared"
        self.workload = Workload.load(options.texts, options.requests)
        self.requests = self.workload.requests[: options.queries]

    def open(self, folder: Path | None = None) -> MemGuard:
        folder = folder or Path(tempfile.mkdtemp(dir=self.scratch))
        return MemGuard(folder, vectors=self.options.vectors, rerank=self.options.rerank)

    @cached_property
    def store(self) -> Path:
        """A store of --size memories, which the parts share."""
        if not self.shared.exists():  # The race leaves one behind.
            with self.open(self.shared) as guard:
                guard.add_many(self.workload.memories(self.options.size))
                guard.recall(self.requests[0])
        return self.shared

    def in_turn(self, *sides: Ask) -> list[list[float]]:
        """Times each request on each side, alternating in blocks so that a drifting machine treats them alike."""
        times: list[list[float]] = [[] for _ in sides]
        for ask in sides:
            for request in self.workload.requests[-5:]:
                ask(request)
        for start in range(0, len(self.requests), _BLOCK):
            for ask, taken in zip(sides, times, strict=True):
                time.sleep(0.3)  # The other runtime's idle threads spin for a while.
                taken += [seconds(ask, request) for request in self.requests[start : start + _BLOCK]]
        return times


def race(bench: Bench) -> None:
    from chromadb.config import Settings
    from langchain_chroma import Chroma
    from langchain_huggingface import HuggingFaceEmbeddings
    from sentence_transformers import CrossEncoder

    from langchain_memguard import GuardedRetriever

    collection = Chroma(
        embedding_function=HuggingFaceEmbeddings(model_name=_PEER_EMBEDDER),
        persist_directory=str(bench.scratch / "peer"),
        client_settings=Settings(anonymized_telemetry=False, is_persistent=True),
    )
    reranker = CrossEncoder(_PEER_RERANKER) if bench.options.rerank else None
    plain = collection.as_retriever(search_kwargs={"k": 30 if reranker else 5})

    def peer_add(records: Sequence[dict[str, Any]]) -> None:
        for start in range(0, len(records), 5_000):  # Chroma refuses a larger batch.
            collection.add_texts([record["text"] for record in records[start : start + 5_000]])

    def peer_ask(request: str) -> object:
        texts = [document.page_content for document in plain.invoke(request)]
        return reranker.rank(request, texts, top_k=5) if reranker else texts

    with bench.open(bench.shared) as guard:
        ours = GuardedRetriever(guard=guard, k=5).invoke
        records, ingest = bench.workload.memories(bench.options.size), []
        for add, ask in ((guard.add_many, ours), (peer_add, peer_ask)):
            add(records[:2])  # The models load here, off the clock.
            ask(records[0]["text"])
            ingest.append(seconds(add, records[2:]) + seconds(ask, "What is new?"))
        times = bench.in_turn(ours, peer_ask)
        if not guard.recall(records[-1]["text"]).evidence:
            raise SystemExit("memguard did not find a memory by its own text, so its times mean nothing.")
    figures = [(p50(taken), p95(taken), total) for taken, total in zip(times, ingest, strict=True)]
    for name, (median, tail, total) in zip(("memguard", "peer"), figures, strict=True):
        print(f"race: {name}: p50 {median:.1f} ms, p95 {tail:.1f} ms, ingest {len(records) / total:,.0f} a second")
    ratios = [own / other for own, other in zip(*figures, strict=True)]
    print("race: memguard's time over the peer's: p50 {:.2f}, p95 {:.2f}, ingest {:.2f}".format(*ratios))


def startup(bench: Bench) -> None:
    program = str(Path(sys.executable).parent / "memguard")
    commands = {
        "import memguard": [sys.executable, "-c", "import memguard"],
        "memguard --help": [program, "--help"],
        "cold memguard recall": [program, "recall", "--store", str(bench.store), "--", bench.requests[0]],
    }
    for name, command in commands.items():
        print(f"startup: {name}: {p50(seconds(_run, command) for _ in range(3)) / 1e3:.2f} s")


def add(bench: Bench) -> None:
    def add_and_recall(guard: MemGuard) -> Ask:
        return lambda request: guard.recall(guard.add(request, speaker="Ana").text)

    few = min(1_000, bench.options.size)
    with bench.open() as small, bench.open(bench.store) as large:
        small.add_many(bench.workload.memories(few))
        times = bench.in_turn(add_and_recall(small), add_and_recall(large))
    _compare("add", f"{few:,} memories", f"{bench.options.size:,}", times)


def memory(bench: Bench) -> None:
    if sys.platform != "linux":
        raise SystemExit("The part `memory` reads /proc, so it needs Linux.")
    output = _run([sys.executable, "-c", _RESIDENT, str(bench.store), bench.options.vectors, *bench.requests[:20]])
    print(f"memory: peak resident {int(output) * 1024 / 1e6:,.0f} MB")


def rules(bench: Bench) -> None:
    count = min(bench.options.rules, len(bench.workload.rules))
    with bench.open(bench.store) as shared:
        shared.backup(bench.scratch / "ruled")
        with MemGuard(bench.scratch / "ruled", rerank=bench.options.rerank) as ruled:
            ruled.add_many({"text": text} for text in bench.workload.rules[-count:])
            with MemGuard(bench.store, rerank=bench.options.rerank) as plain:  # Two copies cannot share a Chroma.
                _compare("rules", "as it is", f"with {count:,} more", bench.in_turn(plain.recall, ruled.recall))


def namespaces(bench: Bench) -> None:
    count, chance = bench.options.namespaces, random.Random(0)
    records = [{"text": bench.workload.rules[0]}, *bench.workload.turns(4)]
    with bench.open() as one, bench.open() as many:
        one.add_many(records)
        many.add_many({**record, "namespace": f"user{n}"} for n in range(count) for record in records)
        times = bench.in_turn(one.recall, lambda text: many.recall(text, namespace=f"user{chance.randrange(count)}"))
    _compare("namespaces", "one", f"a random one of {count:,}", times)


def stalls(bench: Bench) -> None:
    async def longest_wait(guard: MemGuard, requests: Sequence[str]) -> float:
        recalls, waits = asyncio.gather(*map(guard.arecall, requests)), []
        while not recalls.done():
            started = time.perf_counter()
            await asyncio.sleep(0.001)
            waits.append(time.perf_counter() - started - 0.001)
        await recalls
        return max(waits) * 1e3

    with bench.open(bench.store) as guard:
        cold, warm = (asyncio.run(longest_wait(guard, some)) for some in (bench.requests[:1], bench.requests))
    print(f"stalls: at most {cold:.0f} ms during the first recall, {warm:.0f} ms during {len(bench.requests)} at once")


def awkward(bench: Bench) -> None:
    """Four times the text takes four times as long where growth is linear, and sixteen where it is quadratic."""
    longest = min(limits.TEXT_CHARACTERS, 10 * bench.options.size)
    with MemGuard() as guard:
        guard.add_many(bench.workload.memories(30))
        calls: dict[str, tuple[Ask, int]] = {
            "add": (lambda text: guard.add(text, namespace="awkward"), longest),
            "recall": (guard.recall, min(longest, limits.REQUEST_CHARACTERS)),
            "mask": (guard.mask, longest),
        }
        for name, (call, length) in calls.items():
            call("Warm up.")
            times = {
                piece: [seconds(call, piece * (size // len(piece))) for size in (length // 4, length)]
                for piece in _AWKWARD
            }
            piece, (short, long) = max(times.items(), key=lambda item: item[1][1] / item[1][0])
            slowest = max(taken for _, taken in times.values())
            print(
                f"awkward: {name}: at most {slowest:.2f} s for {length:,} characters; "
                f"four times the text takes at most {long / short:.1f} times as long ({piece!r})"
            )


def _compare(part: str, first: str, second: str, times: list[list[float]]) -> None:
    before, after = map(p50, times)
    print(f"{part}: p50 {before:.1f} ms ({first}), {after:.1f} ms ({second}): {after / before:.2f} times")


def _run(command: list[str]) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout  # noqa: S603  # our own


# `race` makes the shared store, and `add` comes last among its users, because it adds to it.
PARTS = {part.__name__: part for part in (race, startup, memory, rules, stalls, add, namespaces, awkward)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help="left out, all of them")
    parser.add_argument("--size", type=int, default=10_000, help="memories in the store")
    parser.add_argument("--queries", type=int, default=200)
    parser.add_argument("--rules", type=int, default=1_000)
    parser.add_argument("--namespaces", type=int, default=10_000)
    parser.add_argument("--rerank", action="store_true")
    parser.add_argument("--vectors", default="exact", help='"exact", "chroma" or a Chroma server\'s URL')
    parser.add_argument("--texts", type=Path, help="a file of memories, one a line")
    parser.add_argument("--requests", type=Path, help="a file of requests, one a line")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no part is called {unknown.pop()}; choose from {', '.join(PARTS)}")
    if min(options.size, options.queries) < 10 or min(options.rules, options.namespaces) < 1:
        parser.error("--size and --queries must be at least 10, and --rules and --namespaces at least 1")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(options, Path(scratch))
        print(
            f"{options.size:,} memories, {len(bench.requests)} requests, vectors: {options.vectors.rpartition('@')[2]}"
        )
        for name, part in PARTS.items():
            if name in (options.parts or PARTS):
                part(bench)


if __name__ == "__main__":
    main()
