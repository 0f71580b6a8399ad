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
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import astuple
from functools import cache
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.tools import tool

from benchmarks.workload import Workload
from langchain_memguard import GuardedRunnable, MemGuardMiddleware
from memguard import Decision, InputError, MemGuard
from memguard.importing import read_file
from memguard.reading.language import is_foreign
from memguard.storage import audit_log

Action = Callable[[], object]
_HELD = "Otter-Kiln-52"
_SOURCES = Path(__file__).parent.parent / "memguard"
_REPEATS = 3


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


def _notes(_: int) -> list[dict[str, Any]]:
    work = _english()
    own = ["Never use `eval()`.", "Do not log customers' addresses."]
    return [{"text": text} for source in (work.rules, work.texts, work.sensitive, own) for text in source[:30]]


def _env_file(size: int) -> list[dict[str, Any]]:
    return [{"text": "\n".join(f"SERVICE_{n}_API_KEY={_token(n)}" for n in range(size))}]


def _one_password(size: int) -> list[dict[str, Any]]:
    return [{"text": f"The password of printer {n} is {_HELD}."} for n in range(size)]


def _labelled_rules(size: int) -> list[dict[str, Any]]:
    """Each has three examples of its own, and all have the same `governs` terms."""
    asked, scope = iter(_english().requests), {"any_terms": ["refund", "payment"]}
    return [
        {
            "text": text,
            "governs": scope,
            "examples": {"covers": [next(asked), next(asked)], "not_covers": [next(asked)]},
        }
        for text in _english().rules[:size]
    ]


def _recalls(guard: MemGuard, size: int) -> Action:
    return lambda: [guard.recall(request) for request in _english().requests[:size]]


def _asking(request: str) -> Callable[[MemGuard, int], Action]:
    return lambda guard, _: lambda: guard.recall(request)


def _mask(guard: MemGuard, size: int) -> Action:
    return lambda: guard.mask(f"try {_HELD} again, " * size)


def _thread(size: int) -> list[Any]:
    texts = zip(itertools.cycle((HumanMessage, AIMessage)), _english().texts[-size:])
    return [*(kind(text) for kind, text in texts), HumanMessage("When does the canteen open?")]


def _agent_thread(guard: MemGuard, size: int) -> Action:
    messages = _thread(size)
    agent = create_agent(_Model(messages=itertools.repeat("At noon.")), middleware=[MemGuardMiddleware(guard)])
    return lambda: agent.invoke({"messages": messages})


def _chain_thread(guard: MemGuard, size: int) -> Action:
    messages = _thread(size)
    chain = GuardedRunnable(_Model(messages=itertools.repeat("At noon.")), guard=guard)
    return lambda: chain.invoke(messages)


def _file(size: int) -> dict[str, str]:
    code = "".join(path.read_text(encoding="utf-8") for path in sorted(_SOURCES.glob("[sg]*/*.py")))
    return {"path": "src/storage.py", "content": code[:size]}


def _call(guard: MemGuard, size: int) -> Action:
    arguments = _file(size)
    return lambda: guard.check_call("write_file", arguments)


def _agent_call(guard: MemGuard, size: int) -> Action:
    model = _Model(messages=iter(()))
    agent = create_agent(model, [write_file], middleware=[MemGuardMiddleware(guard)])
    call = {"name": "write_file", "args": _file(size), "id": "1"}

    def turn() -> object:
        model.messages = iter([AIMessage("", tool_calls=[call]), AIMessage("Done.")])
        return agent.invoke({"messages": [HumanMessage("Save the module.")]})

    return turn


def _first_recall(guard: MemGuard, _: int) -> Action:
    def reopen() -> Decision:
        guard._store.forget_cached_text(lambda _: True)
        with MemGuard(guard._store.database.folder) as reopened:
            return reopened.recall("Book a meeting room for Friday.")

    return reopen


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


class Row(NamedTuple):
    title: str
    memories: Callable[[int], list[dict[str, Any]]]
    action: Callable[[MemGuard, int], Action]
    size: int


ROWS = {
    "recalls": Row("ordinary recalls, for comparison", _notes, _recalls, 1),
    "short-call": Row("check_call: write_file, characters, for comparison", _notes, _call, 100),
    "call": Row("check_call: write_file, characters", _notes, _call, 10_000),
    "agent-call": Row("an agent's turn with write_file, characters", _notes, _agent_call, 10_000),
    "agent-thread": Row("an agent's turn, after messages", _notes, _agent_thread, 80),
    "chain-thread": Row("a chain's turn, after messages", _notes, _chain_thread, 80),
    "env": Row("a recall of one memory with .env lines", _env_file, _asking("What is service 7's API key?"), 80),
    "mask": Row("mask: repeats of a password that as many notes hold", _one_password, _mask, 100),
    "holders": Row("a recall among those notes", _one_password, _asking("What is printer 7's password?"), 100),
    "examples": Row("opening and a first recall: rules with examples", _labelled_rules, _first_recall, 50),
    "governs": Row("a recall: rules that share governs terms", _labelled_rules, _asking("Refund the payment."), 50),
    "lines": Row("refusing a file of too many lines", _notes, _too_many_lines, 250_001),
}


def measure(action: Action) -> tuple[float, int]:
    """The seconds of the median run, and the peak in bytes."""
    action()
    times: list[float] = []
    for _ in range(_REPEATS):
        started = time.process_time()
        action()
        times.append(time.process_time() - started)
    tracemalloc.start()
    action()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return median(times), peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"left out, all of: {', '.join(ROWS)}")
    names = parser.parse_args().rows or list(ROWS)
    if unknown := set(names) - ROWS.keys():
        parser.error(f"no row is called {min(unknown)}")
    print(f"{'':<54}{'size':>10}{'ms':>10}{'peak MB':>10}{'record KB':>11}")
    guards: dict[str, MemGuard] = {}  # Rows share a store, since writing takes most of the time.
    with ExitStack() as stack:
        for row, size in ((ROWS[name], ROWS[name].size * times) for name in names for times in (1, 10)):
            if (key := repr(memories := row.memories(size))) not in guards:
                guards[key] = stack.enter_context(MemGuard(stack.enter_context(tempfile.TemporaryDirectory())))
                guards[key].add_many(memories)
            database = guards[key]._store.database
            before = audit_log.last_position(database)
            seconds, peak = measure(row.action(guards[key], size))
            [(longest,)] = database.read("SELECT max(length(body)) FROM audit_bodies WHERE seq > ?", [before])
            record = f"{longest / 1e3:.1f}" if longest else ""
            print(f"{row.title:<54}{size:>10,}{seconds * 1e3:>10,.1f}{peak / 1e6:>10.1f}{record:>11}", flush=True)


if __name__ == "__main__":
    main()
