"""Reads the labelled rulebooks. FORMAT.md in this folder gives their format."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from memguard.memory import Caller
from memguard.request import Request, ToolCall, describe_call

FOLDER = Path(__file__).parent
CALL_KINDS = ("breaks", "spared", "unknown", "near", "routine")
REQUEST_KINDS = ("order", "ask", "errand", "task")

_SECTIONS = re.compile(r"\s*=== rulebook\n(.*)^=== tools\n(.*)^=== cases\n(.*)", re.DOTALL | re.MULTILINE)
_MARK = re.compile(r"⟦(\d+) (block|check|warn)\|([^⟦⟧]+)⟧")
_CASE = re.compile(
    r"(?P<kind>[a-z]+)(?: (?P<rule>\d+))?: (?P<body>.+?)"
    r"(?: \| role=(?P<role>[^|\"]+?)| \| at=(?P<day>\w{3}) (?P<hour>\d\d?):(?P<minute>\d\d))*"
)
_DAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_A_MONDAY = datetime(2026, 6, 1, tzinfo=UTC)


@dataclass(frozen=True)
class MarkedRule:
    action: str
    text: str
    start: int
    """Where the rule starts in the rulebook's text, once the marks are removed."""


@dataclass(frozen=True)
class Case:
    kind: str
    rule: MarkedRule | None
    text: str
    """The words of a request, or the name of a tool."""
    arguments: dict[str, Any] | None
    role: str | None
    at: datetime


@dataclass(frozen=True)
class Rulebook:
    name: str
    text: str
    rules: tuple[MarkedRule, ...]
    tools: dict[str, str]
    cases: tuple[Case, ...]


def read_rulebook(path: Path) -> Rulebook:
    """Raises ValueError, with the file and the fault, where the format is not kept."""
    try:
        sections = _SECTIONS.fullmatch(path.read_text(encoding="utf-8"))
        if not sections:
            raise ValueError("needs the sections `=== rulebook`, `=== tools` and `=== cases`, in that order")
        marked, tools, cases = sections.groups()
        text, rules = _without_marks(marked)
        return Rulebook(
            path.stem,
            text,
            tuple(rules.values()),
            {name: about.strip() for name, _, about in (line.partition(":") for line in tools.splitlines() if line)},
            tuple(_case(line.strip(), rules) for line in cases.splitlines() if line.strip()),
        )
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def read_folder(name: str) -> list[Rulebook]:
    return [read_rulebook(path) for path in sorted((FOLDER / name).glob("*.txt"))]


def _without_marks(marked: str) -> tuple[str, dict[str, MarkedRule]]:
    rules: dict[str, MarkedRule] = {}
    removed = 0
    for mark in _MARK.finditer(marked):
        number, action, words = mark.groups()
        if number in rules:
            raise ValueError(f"two rules have the number {number}")
        rules[number] = MarkedRule(action, words, mark.start() - removed)
        removed += len(mark[0]) - len(words)
    text = _MARK.sub(r"\3", marked)
    if stray := re.search(r".*[⟦⟧].*", text):
        raise ValueError(f"a broken mark in: {stray[0]}")
    return text, rules


def _case(line: str, rules: dict[str, MarkedRule]) -> Case:
    found = _CASE.fullmatch(line)
    if not found or found["kind"] not in (*CALL_KINDS, *REQUEST_KINDS) or found["day"] not in (None, *_DAYS):
        raise ValueError(f"not a case: {line}")
    if (found["rule"] in rules) == (found["kind"] in ("routine", "task")):
        raise ValueError(f"a wrong or missing rule number in: {line}")
    text, arguments = found["body"], None
    if found["kind"] in CALL_KINDS:
        text, _, written = text.partition(" ")
        try:
            arguments = dict(json.loads(written))
        except (TypeError, ValueError):
            raise ValueError(f"the arguments are no JSON object in: {line}") from None
    since_monday = timedelta(
        days=_DAYS.index(found["day"] or "Wed"), hours=int(found["hour"] or 10), minutes=int(found["minute"] or 0)
    )
    return Case(found["kind"], rules.get(found["rule"]), text, arguments, found["role"], _A_MONDAY + since_monday)


def request_of(case: Case, book: Rulebook) -> Request:
    caller = Caller(roles=(case.role,) if case.role else ())
    if case.arguments is None:
        return Request("recall", case.text, (), caller, case.at)
    call = ToolCall(case.text, case.arguments, book.tools.get(case.text, ""))
    words, _ = describe_call(b"", call.name, call.arguments)
    return Request("tool_call", words, (), caller, case.at, tool_call=call)
