"""A rule's `applies_when`, in the Common Expression Language."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import lru_cache
from itertools import accumulate
from typing import Any

VARIABLES = ("tool", "args", "commands", "caller", "now", "facts")
LONGEST = 2_000
_DEEPEST = 20
_TYPES = frozenset("bool bytes double int list map null_type string type uint".split())
_FUNCTIONS = frozenset(
    """bytes contains double duration endsWith getDate getDayOfMonth getDayOfWeek getDayOfYear getFullYear getHours
    getMilliseconds getMinutes getMonth getSeconds int matches size startsWith string timestamp uint""".split()
)
_BOUND = re.compile(r"\.\s*(?:all|exists|exists_one|filter|map)\s*\(\s*(\w+)")
_POSITION = re.compile(r"<input>:(\d+):(\d+)")


@lru_cache(maxsize=4_096)
def _compiled(expression: str) -> Any:
    import cel

    return cel.compile(expression)


def problem_with(expression: str) -> str | None:
    """What is wrong with it and where, without quoting it."""
    depths = accumulate((character in "([{") - (character in ")]}") for character in expression)
    if len(expression) > LONGEST or max(depths, default=0) > _DEEPEST:
        return f"is over {LONGEST:,} characters, or nested more than {_DEEPEST} deep; split the rule"
    try:
        program = _compiled(expression)
    except ValueError as error:
        line, column = found.groups() if (found := _POSITION.search(str(error))) else (1, 1)
        return f"is not valid CEL at line {line}, column {column}"
    for name in sorted(set(program.variables()) - {*VARIABLES, *_TYPES, *_BOUND.findall(expression)}):
        if name.isidentifier():
            return f"names an unknown variable at {_place(name, expression)}; use {', '.join(VARIABLES)}"
    for name in sorted(set(program.functions()) - _FUNCTIONS):
        if name.isidentifier():
            return f"calls an unknown function at {_place(name, expression)}"
    return None


def holds(expression: str, variables: Mapping[str, Any]) -> bool | None:
    """None where it cannot be evaluated, or gives something other than true or false."""
    try:
        result = _compiled(expression).execute(dict(variables))
    except Exception:  # noqa: BLE001  # a missing key, a wrong type, an overflow: the caller takes the strict side
        return None
    return result if isinstance(result, bool) else None


def _place(name: str, expression: str) -> str:
    found = re.search(rf"\b{name}\b", expression)
    lines = expression[: found.start() if found else 0].split("\n")
    return f"line {len(lines)}, column {len(lines[-1]) + 1}"


def forget() -> None:
    """Empties the cache of expressions, which may hold an erased rule's."""
    _compiled.cache_clear()
