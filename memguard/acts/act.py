"""What a request or a tool call would do, in the terms that rules speak of."""

from __future__ import annotations

import posixpath
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from memguard.acts.shell import Command, ShellLine, looks_like_path, parse_shell
from memguard.acts.sql import only_selects
from memguard.request import Request, as_words
from memguard.words import terms

_SHELL_KEYS = frozenset(("command", "cmd", "commands", "command line", "shell command"))
_SHELL_TOOLS = frozenset(("bash", "shell", "terminal", "sh", "zsh"))
_PATH_KEYS = frozenset("path paths file files filename filepath directory dir folder".split())
_PATCHED_FILE = re.compile(r"^(?:\*\*\* (?:Add|Update|Delete) File: |\+\+\+ b/)(\S+)", re.MULTILINE)
_READING_VERBS = frozenset(
    "get list read search find lookup look view show describe count calculate grep glob ls inspect preview".split()
)
_DESCRIBES_READING = frozenset(terms(" ".join([*_READING_VERBS, "return fetch retrieve check"])))
_MAY_ALSO_WRITE = frozenset("and or then replace delete remove update write create send set edit".split())


class Argument(NamedTuple):
    keys: tuple[str, ...]
    """The keys that lead to it, outermost first, each as words: `amountCents` is "amount cents"."""
    value: str | int | float | bool


class Answer(NamedTuple):
    """What code can say of one question about a rule and an act."""

    holds: bool | None
    """None where it cannot tell."""
    why: str = ""


@dataclass(frozen=True, slots=True)
class Act:
    text: str
    """A request's words, or a call as words."""
    roles: tuple[str, ...]
    now: datetime
    tool: str | None = None
    """The tool's name as words. None for a request in words, which has none of the fields below."""
    description: str = ""
    arguments: tuple[Argument, ...] = ()
    """Every value. Each item of a list is one, under the list's keys."""
    commands: tuple[Command, ...] = ()
    paths: tuple[str, ...] = ()
    only_reads: bool = False
    """It is sure to change nothing."""


def parse_act(request: Request) -> Act:
    if (call := request.tool_call) is None:
        return Act(request.text, request.caller.roles, request.now)
    tool, arguments = as_words(call.name).strip(), tuple(_arguments(call.arguments, ()))
    lines = [parse_shell(line) for line in _shell_lines(tool, call.arguments)]
    texts = [(keys[-1].split()[-1:], value) for keys, value in arguments if isinstance(value, str)]
    paths = [value for key, value in texts if _PATH_KEYS.intersection(key) or looks_like_path(value)]
    paths += [path for _, value in texts for path in _PATCHED_FILE.findall(value)]
    paths += [path for line in lines for path in line.paths]
    return Act(
        request.text,
        request.caller.roles,
        request.now,
        tool,
        call.description,
        arguments,
        tuple(command for line in lines for command in line.commands),
        tuple(
            dict.fromkeys(posixpath.normpath(path.replace("\\", "/")) for path in paths if path and "@" not in path[1:])
        ),
        _only_reads(
            tool, call.description, lines, [value for key, value in texts if key in (["sql"], ["query"], ["statement"])]
        ),
    )


def _arguments(value: Any, keys: tuple[str, ...]) -> Iterator[Argument]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _arguments(inner, (*keys, as_words(key)))
    elif isinstance(value, list):
        for inner in value:
            yield from _arguments(inner, keys)
    elif value is not None:
        yield Argument(keys, value)


def _shell_lines(tool: str, arguments: dict[str, Any]) -> Iterator[str]:
    for key, value in arguments.items():
        name = as_words(key)
        if name in _SHELL_KEYS or (name in ("script", "input", "code") and _SHELL_TOOLS.intersection(tool.split())):
            if isinstance(value, str):
                yield value
            elif isinstance(value, list):
                yield "\n".join(map(str, value)) if name == "commands" else shlex.join(map(str, value))


def _only_reads(tool: str, description: str, lines: list[ShellLine], queries: list[str]) -> bool:
    """By what it runs where that shows, and otherwise by the verb that the tool's name and description start with."""
    if lines:
        return all(line.only_reads and line.commands for line in lines)
    if selects := [answer for query in queries if (answer := only_selects(query)) is not None]:
        return all(selects)
    words = tool.split()
    if not words or words[0] not in _READING_VERBS or not _MAY_ALSO_WRITE.isdisjoint(words):
        return False
    return _DESCRIBES_READING.issuperset(terms(description)[:1])
