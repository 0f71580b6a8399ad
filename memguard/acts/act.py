"""What a request or a tool call would do, in the terms that rules speak of."""

from __future__ import annotations

import posixpath
import re
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, NamedTuple

from memguard.acts.edits import PATCHED_FILE, edited_text
from memguard.acts.programs import Command, messages, only_reads
from memguard.acts.shell import ShellLine, looks_like_path, parse_shell
from memguard.acts.sql import deletes, only_selects
from memguard.request import Request, as_words
from memguard.words import terms

_SHELL_KEYS = frozenset(("command", "cmd", "commands", "command line", "shell command"))
_SHELL_TOOLS = frozenset("bash shell terminal sh zsh powershell".split())
_RUNNING = frozenset("run exec execute command commands cmd".split())
_FOLDER_KEYS = frozenset(("cwd", "workdir", "working dir", "working directory", "directory"))
_FEEDING_KEYS = frozenset("args arguments argv stdin env command script".split())
_PATH_KEYS = frozenset("path paths file files filename filepath directory dir folder".split())
_READING_VERBS = frozenset(
    "get list read search find lookup look view show describe count calculate grep glob ls inspect preview".split()
)
_DESCRIBES_READING = frozenset(terms(" ".join([*_READING_VERBS, "return fetch retrieve check"])))
_EDITING = frozenset(
    "edit editor write create replace patch insert append delete remove move rename save update overwrite".split()
)
_MAY_ALSO_WRITE = _EDITING | frozenset(
    """and or then send set mark lock reset clear export schedule destination output download publish share add drop
    purge cancel""".split()
)
_DESCRIBES_WRITING = frozenset(terms(" ".join(_EDITING)))
_SECOND_VERB = re.compile(r"\b(?:and|then|also) \w+ (?:it|them|the|an?)\b")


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
    changed_paths: tuple[str, ...] = ()
    """The files that it is sure to change. A program that it runs may change others."""
    old_text: str = ""
    """What an edit replaces."""
    new_text: str = ""
    """What it writes into those files."""
    messages: tuple[str, ...] = ()
    """What a commit, a tag or a pull request that it makes would say."""
    statements: tuple[str, ...] = ()
    """The arguments that hold a query."""
    opaque: bool = False
    """Its shell line may run more than `commands` shows."""


def parse_act(request: Request) -> Act:
    if (call := request.tool_call) is None:
        return Act(request.text, request.caller.roles, request.now)
    tool, arguments = as_words(call.name).strip(), tuple(_arguments(call.arguments, ()))
    texts = [(keys[-1], value) for keys, value in arguments if isinstance(value, str)]
    paths = [value for key, value in texts if _PATH_KEYS.intersection(key.split()[-1:])]
    paths += [path for key, value in texts if key not in _SHELL_KEYS for path in PATCHED_FILE.findall(value)]
    # An editor's `command` names one of its own actions.
    edits = bool(paths and _EDITING.intersection(tool.split())) and ("command", "view") not in texts
    folder = next((value for key, value in texts if key in _FOLDER_KEYS), "")
    lines = [] if edits else [parse_shell(line, folder) for line in _shell_lines(tool, call.arguments)]
    fed = any(_FEEDING_KEYS.intersection(keys[0].split()) for keys, _ in arguments if keys[0] not in _SHELL_KEYS)
    opaque = any(line.opaque or fed for line in lines)
    commands = tuple(command for line in lines for command in line.commands)
    written = "\n".join(text for line in lines if line.changed for text in line.written)
    old_text, new_text = edited_text(texts) if edits else ("", written)
    said = [message for command in commands for message in messages(command)]
    said += [value for key, value in texts if key == "message" and "commit" in tool.split()]
    statements = tuple(value for key, value in texts if key.split()[-1:] in (["sql"], ["query"], ["statement"]))
    others = [value for key, value in texts if not edits and key != "pattern" and looks_like_path(value)]
    return Act(
        request.text,
        request.caller.roles,
        request.now,
        tool,
        call.description or ("Deletes data" if any(map(deletes, statements)) else ""),
        arguments,
        commands,
        _normalised([*paths, *others, *(path for line in lines for path in line.paths)]),
        not opaque and _only_reads(tool, call.description, arguments, lines, statements),
        _normalised(paths if edits else (path for line in lines for path in line.changed)),
        old_text,
        new_text,
        tuple(said),
        statements,
        opaque,
    )


def _normalised(paths: Iterable[str]) -> tuple[str, ...]:
    files = (path.replace("\\", "/") for path in paths if path and ("/" in path or "@" not in path[1:]))
    return tuple(dict.fromkeys(map(posixpath.normpath, files)))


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


def _only_reads(
    tool: str, description: str, arguments: tuple[Argument, ...], lines: list[ShellLine], queries: tuple[str, ...]
) -> bool:
    """By what it runs where that shows, and otherwise by the verb that the tool's name and description start with."""
    words = tool.split()[2 * tool.startswith("mcp ") :]  # The second word names the server.
    asked = [word for keys, value in arguments if value is not False for word in keys[-1].split()[:1]]
    asked += [str(value).lower() for keys, value in arguments if keys[-1] == "mode"]
    actions = [str(value).lower() for keys, value in arguments if keys[-1] in ("action", "operation", "method")]
    if not _READING_VERBS.issuperset(actions):
        return False
    if not words or not _MAY_ALSO_WRITE.isdisjoint([*words, *asked]) or _SECOND_VERB.search(description):
        return False
    if lines:
        # To a device or a browser, `test` and `type` are no programs.
        in_shell = bool(_SHELL_TOOLS.intersection(words)) or _RUNNING.issuperset(words)
        return in_shell and all(line.only_reads and line.commands for line in lines)
    if selects := [answer for query in queries if (answer := only_selects(query)) is not None]:
        return all(selects) and (len(words) == 1 or words[-1] in ("sql", "query")) and len(selects) == len(queries)
    # To list one item may be to put it on sale.
    lists_one = words[0] == "list" and not description and not any(w[-1] == "s" or w in _PATH_KEYS for w in words[1:])
    # After a vendor's name, any verb but "get" may be a noun, as in `start_search`.
    second = len(words) > 1 and words[1] in _READING_VERBS and bool(description or words[1] == "get")
    reads = second or (words[0] in _READING_VERBS and not lists_one)
    described = terms(description)
    return reads and _DESCRIBES_READING.issuperset(described[:1]) and _DESCRIBES_WRITING.isdisjoint(described)


def steps(act: Act) -> list[Act]:
    """Each command that does something in a long shell line, as an act by itself, so that the rest cannot hide it."""
    doing = (command for command in act.commands if command[0] != "cd" and not only_reads(command))
    lines = {shlex.join(command): command for command in doing if len(act.commands) > 2}
    return [
        replace(act, text=f"{act.tool}: command {line}", arguments=(Argument(("command",), line),), commands=(command,))
        for line, command in lines.items()
    ]
