"""Measures large inputs, at a usual size and at ten times it: python -m benchmarks.large_inputs [ROW ...]

Time is the processor's. Memory is the most that Python held at once above what it held before, in a run of its own.
"""

from __future__ import annotations

import argparse
import hashlib
import itertools
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator
from dataclasses import astuple
from functools import cache
from pathlib import Path
from typing import Any

from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.tools import tool

from benchmarks.workload import Workload
from langchain_memguard import GuardedRunnable, MemGuardMiddleware
from memguard import Decision, InputError, MemGuard
from memguard.importing import read_file
from memguard.reading.language import is_foreign

Action = Callable[[], object]
Row = Callable[[MemGuard, int], Action]
_HELD = "Otter-Kiln-52"
_SOURCES = Path(__file__).parent.parent / "memguard"
_REPEATS, _ENOUGH_SECONDS = 5, 1.0


class _Model(GenericFakeChatModel):
    def bind_tools(self, *_: Any, **__: Any) -> Any:
        return self


@tool
def write_file(path: str, content: str) -> str:
    """Writes a file."""
    return f"Wrote {len(content)} characters to {path}."


def _token(number: int) -> str:
    return hashlib.sha256(str(number).encode()).hexdigest()[:24]


@cache
def _english() -> Workload:
    """Without the few texts that would load the reader of other languages."""
    return Workload(*([text for text in texts[:2_000] if not is_foreign(text)] for texts in astuple(Workload.load())))


def _with_notes(guard: MemGuard) -> Workload:
    work = _english()
    guard.add_many({"text": text} for source in (work.rules, work.texts, work.sensitive) for text in source[:30])
    return work


def _recall(guard: MemGuard, size: int) -> Action:
    requests = _with_notes(guard).requests[:size]
    return lambda: [guard.recall(request) for request in requests]


def _env(guard: MemGuard, size: int) -> Action:
    guard.add("\n".join(f"SERVICE_{n}_API_KEY={_token(n)}" for n in range(size)))
    return lambda: guard.recall("What is the API key of service 7?")


def _with_one_password(guard: MemGuard, size: int) -> None:
    guard.add_many({"text": f"The password of printer {n} is {_HELD}."} for n in range(size))


def _mask(guard: MemGuard, size: int) -> Action:
    _with_one_password(guard, size)
    return lambda: guard.mask(f"try {_HELD} again, " * size)


def _holders(guard: MemGuard, size: int) -> Action:
    _with_one_password(guard, size)
    return lambda: guard.recall("What is the password of printer 7?")


def _thread(guard: MemGuard, size: int) -> list[Any]:
    texts = zip(itertools.cycle((HumanMessage, AIMessage)), _with_notes(guard).texts[-size:])
    return [*(kind(text) for kind, text in texts), HumanMessage("When does the canteen open?")]


def _agent_thread(guard: MemGuard, size: int) -> Action:
    messages = _thread(guard, size)
    agent = create_agent(_Model(messages=itertools.repeat("At noon.")), middleware=[MemGuardMiddleware(guard)])
    return lambda: agent.invoke({"messages": messages})


def _chain_thread(guard: MemGuard, size: int) -> Action:
    messages = _thread(guard, size)
    chain = GuardedRunnable(_Model(messages=itertools.repeat("At noon.")), guard=guard)
    return lambda: chain.invoke(messages)


def _file(guard: MemGuard, size: int) -> dict[str, str]:
    _with_notes(guard)
    guard.add_many({"text": text} for text in ("Never use `eval` in Python code.", "Do not log customers' addresses."))
    code = "".join(path.read_text(encoding="utf-8") for path in sorted(_SOURCES.glob("[sg]*/*.py")))
    return {"path": "src/storage.py", "content": code[:size]}


def _call(guard: MemGuard, size: int) -> Action:
    arguments = _file(guard, size)
    return lambda: guard.check_call("write_file", arguments)


def _agent_call(guard: MemGuard, size: int) -> Action:
    call = {"name": "write_file", "args": _file(guard, size), "id": "1"}

    def replies() -> Iterator[AIMessage]:
        while True:
            yield from (AIMessage("", tool_calls=[call]), AIMessage("Done."))

    agent = create_agent(_Model(messages=replies()), [write_file], middleware=[MemGuardMiddleware(guard)])
    return lambda: agent.invoke({"messages": [HumanMessage("Save the module.")]})


def _examples(guard: MemGuard, size: int) -> Action:
    work = _english()
    asked = iter(work.requests)
    guard.add_many(
        {"text": text, "examples": {"covers": [next(asked), next(asked)], "not_covers": [next(asked)]}}
        for text in work.rules[:size]
    )

    def first_recall() -> Decision:
        guard._store.forget_cached_text(lambda _: True)
        with MemGuard(guard._store.database.folder) as reopened:
            return reopened.recall("Book a meeting room for Friday.")

    return first_recall


def _governs(guard: MemGuard, size: int) -> Action:
    scope = {"any_terms": ["refund", "payment"]}
    guard.add_many({"text": text, "governs": scope} for text in _english().rules[:size])
    return lambda: guard.recall("Refund the payment for order 88231.")


def _too_many_lines(guard: MemGuard, size: int) -> Action:
    path = Path(str(guard._store.database.folder), "notes.jsonl")
    path.write_text("".join(f'{{"text": "Note {n}."}}\n' for n in range(size)), encoding="utf-8")

    def refuse() -> InputError:
        try:
            read_file(path)
        except InputError as error:
            return error
        raise AssertionError("The file was not refused.")

    return refuse


ROWS: dict[str, tuple[Row, str, tuple[int, int]]] = {
    "recall": (_recall, "ordinary recalls, for comparison", (1, 10)),
    "env": (_env, "a recall of one memory with .env lines", (80, 800)),
    "mask": (_mask, "mask: repeats of a password that as many notes hold", (100, 1_000)),
    "holders": (_holders, "a recall among notes that hold one password", (100, 1_000)),
    "agent-thread": (_agent_thread, "an agent's turn, after messages", (80, 800)),
    "chain-thread": (_chain_thread, "a chain's turn, after messages", (80, 800)),
    "call": (_call, "check_call: write_file, characters", (10_000, 100_000)),
    "agent-call": (_agent_call, "an agent's turn with write_file, characters", (10_000, 100_000)),
    "examples": (_examples, "opening and a first recall: rules with examples", (50, 500)),
    "governs": (_governs, "a recall: rules that share governs terms", (50, 500)),
    "lines": (_too_many_lines, "refusing a file of too many lines", (250_001, 2_000_000)),
}


def measure(action: Action) -> tuple[float, int, object]:
    """The seconds of the median run, the peak in bytes, and the result."""
    result, times = action(), list[float]()
    while len(times) < _REPEATS and sum(times) < _ENOUGH_SECONDS:
        started = time.process_time()
        action()
        times.append(time.process_time() - started)
    tracemalloc.start()
    action()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return sorted(times)[len(times) // 2], peak, result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"left out, all of: {', '.join(ROWS)}")
    names = parser.parse_args().rows or list(ROWS)
    if unknown := set(names) - ROWS.keys():
        parser.error(f"no row is called {min(unknown)}")
    print(f"{'':<54}{'size':>10}{'ms':>10}{'peak MB':>10}{'record KB':>11}")
    for row, title, sizes in map(ROWS.__getitem__, names):
        for size in sizes:
            with tempfile.TemporaryDirectory() as folder, MemGuard(folder) as guard:
                seconds, peak, _ = measure(row(guard, size))
                [(longest,)] = guard._store.database.read("SELECT max(length(body)) FROM audit_bodies")
            record = f"{longest / 1e3:.1f}" if longest else ""
            print(f"{title:<54}{size:>10,}{seconds * 1e3:>10,.1f}{peak / 1e6:>10.1f}{record:>11}", flush=True)


if __name__ == "__main__":
    main()
