"""Parses a shell line into the commands that it runs and the files that it touches."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise
from typing import Any

from memguard.acts import programs
from memguard.acts.programs import Command

_SHELLS = frozenset("bash sh zsh dash".split())
# Programs that run another, each with its options that take a value.
_WRAPPERS = {
    **dict.fromkeys("time nohup command exec npx bunx uvx".split(), ""),
    **{"sudo": "ugCDh", "doas": "u", "env": "uC", "timeout": "sk", "nice": "n", "xargs": "InPLd", "watch": "n"},
}
_RUNNERS = re.compile(r"(?:uv|poetry|pipenv|pdm|pipx) run|(?:bundle|pnpm|npm|yarn) (?:exec|dlx)|python[\d.]* -m")
_SETTING = re.compile(r"\w+=.*|\d+(?:\.\d+)?[smh]?", re.DOTALL)
_PATH = re.compile(r"[\w.~*@$+/{}\[\]-]+")
_DEEPEST = 4
_LONGEST_PATH = 500
# The parser's time grows faster than the length of a broken line, and than its count of pipes and here-documents.
_LONGEST_LINE = 20_000
_MOST_JOINTS = 200


@dataclass
class ShellLine:
    commands: list[Command] = field(default_factory=list)
    """Without quotes. A command that `sudo`, `xargs` or `bash -c` runs is listed after them as one of its own."""
    paths: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    written: list[str] = field(default_factory=list)
    """Text that is printed or fed to a command, and so may end in a file."""
    only_reads: bool = True
    opaque: bool = False
    """It may run commands that are not listed."""


@cache
def _language() -> Any:
    import tree_sitter
    import tree_sitter_bash

    return tree_sitter.Language(tree_sitter_bash.language())


def parse_shell(line: str, folder: str = "") -> ShellLine:
    joints = [joint.start() for joint in re.finditer(r"\||<<", line)]
    end = min([_LONGEST_LINE, *joints[_MOST_JOINTS:]])
    parsed = ShellLine(opaque=len(line) > end)
    _add_line(parsed, line[:end], folder[-_LONGEST_PATH:], 0)
    parsed.only_reads &= not parsed.opaque
    return parsed


def _add_line(parsed: ShellLine, line: str, folder: str, depth: int) -> None:
    from tree_sitter import Parser

    root = Parser(_language()).parse(line.encode(errors="replace")).root_node
    parsed.opaque |= root.has_error
    for node in _in_order(root, parsed):
        if node.type == "file_redirect" and (targets := node.children_by_field_name("destination")):
            # The grammar takes the arguments that follow a redirection for more targets.
            parsed.opaque |= len(targets) > 1
            path, signs = _unquoted(targets[0]), "".join(child.type for child in node.children if not child.is_named)
            if path != "/dev/null" and not ("&" in signs[1:] and path.isdigit()):
                parsed.paths.append(posixpath.join(folder, path))
                parsed.changed += parsed.paths[-1:] if ">" in signs else []
                parsed.only_reads &= ">" not in signs
        elif node.type == "heredoc_body":
            parsed.written.append(node.text.decode(errors="replace"))
        elif node.type in ("variable_assignment", "function_definition"):
            parsed.only_reads = False  # Either can make a reading program run anything.
        elif node.type == "command" and (name := node.child_by_field_name("name")):
            words = (_unquoted(name), *map(_unquoted, node.children_by_field_name("argument")))
            _add_command(parsed, words, folder, depth)
            if words[0] == "cd" and words[1:]:
                folder = posixpath.join(folder, words[1])[-_LONGEST_PATH:]


def _add_command(parsed: ShellLine, words: Command, folder: str, depth: int) -> None:
    program, rest = posixpath.basename(words[0]), words[1:]
    parsed.commands.append((program, *rest) if words[0].startswith("/") else words)
    parsed.only_reads &= words[0] in (program, f"/bin/{program}", f"/usr/bin/{program}")
    script = _script(program, rest)
    inner = _wrapped(program, rest)
    parsed.opaque |= "$" in program or "`" in program
    # A script, or what is piped to a shell, may hold any command.
    parsed.opaque |= not script and (program in (*_SHELLS, "source", ".", "ssh") or program.endswith(".sh"))
    if (script or inner) and depth >= _DEEPEST:
        parsed.opaque = True
    elif script:
        parsed.only_reads &= program in _SHELLS and len(rest) == 2
        _add_line(parsed, script, folder, depth + 1)
    elif inner:
        # A wrapper's options may write, and what `xargs` adds may be an option.
        plain = len(inner) == len(rest) or program == "timeout"
        parsed.only_reads &= plain and program in ("sudo", "time", "timeout", "nice", "command")
        _add_command(parsed, inner, folder, depth + 1)
    else:
        command = (program, *rest)
        parsed.only_reads &= programs.only_reads(command)
        parsed.paths += [posixpath.join(folder, word) for word in programs.operands(command) if looks_like_path(word)]
        parsed.changed += [posixpath.join(folder, word) for word in programs.changed_files(command)]
        parsed.written += [" ".join(rest)] if program in programs.TEXT_ONLY else []
        if program == "sed":
            parsed.written += [
                part for word in rest if word[:1] == "s" and word[1:] for part in word.split(word[1])[2:3]
            ]


def _script(program: str, rest: Command) -> str | None:
    """The shell line that a program is given to run."""
    if program == "eval":
        return " ".join(rest)
    if program == "ssh":
        return " ".join(_after_options(rest, "bcEeFiJLlOopRS")[1:])
    return next((after for flag, after in pairwise(rest) if program in _SHELLS and re.fullmatch(r"-\w*c", flag)), None)


def _wrapped(program: str, rest: Command) -> Command:
    """The command that a wrapper runs, or nothing."""
    runner = bool(rest and _RUNNERS.fullmatch(f"{program} {rest[0]}"))
    if not runner and (program not in _WRAPPERS or (program == "command" and rest[:1] in (("-v",), ("-V",)))):
        return ()
    return _after_options(rest[runner:], _WRAPPERS.get(program, ""))


def _after_options(words: Command, valued: str) -> Command:
    place = 0
    while place < len(words) and (words[place].startswith("-") or _SETTING.fullmatch(words[place])):
        place += 1 + (len(words[place]) == 2 and words[place][0] == "-" and words[place][1] in valued)
    return words[place:]


def looks_like_path(word: str) -> bool:
    return len(word) <= _LONGEST_PATH and bool(_PATH.fullmatch(word) and re.search(r"/|\.[A-Za-z]", word))


def _in_order(root: Any, parsed: ShellLine) -> Iterator[Any]:
    """Stops at deep substitutions, since each level repeats the text of all that it holds."""
    waiting = [(root, 0)]
    while waiting:
        node, depth = waiting.pop()
        yield node
        if depth > _DEEPEST:
            parsed.opaque = True
        else:
            depth += node.type in ("command_substitution", "process_substitution")
            waiting += [(child, depth) for child in reversed(node.children)]


def _unquoted(node: Any) -> str:
    text: str = node.text.decode(errors="replace")
    if node.type in ("concatenation", "command_name"):
        return "".join(map(_unquoted, node.children))
    if node.type == "ansi_c_string":
        return text
    return text[1:-1] if node.type in ("string", "raw_string") else text.replace("\\", "")
