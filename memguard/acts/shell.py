"""Parses a shell line into the commands that it runs and the files that it touches."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise
from typing import Any

Command = tuple[str, ...]

_SHELLS = frozenset("bash sh zsh dash".split())
_WRAPPERS = frozenset("sudo doas env time timeout nice nohup xargs command exec watch".split())
_WRAPPERS_VALUE = re.compile(r"-.*|\w+=.*|[\d.]+[smh]?|\{\}")
_READERS = frozenset(
    """basename cat cd cmp column comm cut df diff dirname du echo egrep false fd fgrep file find grep head jq less ls
    more nl od printf ps pwd realpath rg sed sort stat strings tail test tr tree true type uname uniq wc which
    whoami xxd""".split()
)
_GIT_READERS = frozenset("blame describe diff grep log ls-files rev-parse shortlog show status".split())
# Options by which a program that otherwise only reads changes a file or runs another.
_WRITING_OPTIONS = {
    "find": r"-(delete|exec.*|ok.*|fprint.*|fls)",
    "fd": r"-[xX]|--exec.*",
    "git": r"--output.*|-c|-O.*",
    "rg": r"--pre.*",
    "sed": r"-[a-zA-Z]*i.*|--in-place.*|(.*[;/\d])?[we]( .*)?",
    "sort": r"-o.*|--output.*",
    "tree": r"-o",
    "xxd": r"-r",
}
_PATTERN_FIRST = frozenset("grep egrep fgrep rg sed jq awk".split())
_TEXT_ONLY = frozenset(("echo", "printf"))
_DEEPEST = 4


@dataclass
class ShellLine:
    commands: list[Command] = field(default_factory=list)
    """Without quotes. A command that `sudo`, `xargs` or `bash -c` runs is listed after them as one of its own."""
    paths: list[str] = field(default_factory=list)
    only_reads: bool = True


@cache
def _language() -> Any:
    import tree_sitter
    import tree_sitter_bash

    return tree_sitter.Language(tree_sitter_bash.language())


def parse_shell(line: str) -> ShellLine:
    parsed = ShellLine()
    _add_line(parsed, line, 0)
    return parsed


def _add_line(parsed: ShellLine, line: str, depth: int) -> None:
    from tree_sitter import Parser

    root, folder = Parser(_language()).parse(line.encode(errors="replace")).root_node, ""
    parsed.only_reads &= not root.has_error
    for node in _in_order(root):
        if node.type == "file_redirect" and (target := node.child_by_field_name("destination")):
            if (path := _unquoted(target)) != "/dev/null" and target.type != "number":
                parsed.paths.append(posixpath.join(folder, path))
                parsed.only_reads &= b">" not in node.text
        elif node.type == "command" and (name := node.child_by_field_name("name")):
            words = (_unquoted(name), *map(_unquoted, node.children_by_field_name("argument")))
            _add_command(parsed, words, folder, depth)
            if words[0] == "cd" and words[1:]:
                folder = posixpath.join(folder, words[1])


def _add_command(parsed: ShellLine, words: Command, folder: str, depth: int) -> None:
    program, rest = posixpath.basename(words[0]), words[1:]
    parsed.commands.append((program, *rest) if words[0].startswith("/") else words)
    script = next((after for flag, after in pairwise(rest) if re.fullmatch(r"-\w*c", flag)), None)
    inner = next((rest[place:] for place, word in enumerate(rest) if not _WRAPPERS_VALUE.fullmatch(word)), ())
    if depth < _DEEPEST and (program == "eval" or (program in _SHELLS and script)):
        _add_line(parsed, " ".join(rest) if program == "eval" else str(script), depth + 1)
    elif depth < _DEEPEST and program in _WRAPPERS and inner:
        _add_command(parsed, inner, folder, depth + 1)
    else:
        reads = program in _READERS or (program == "git" and bool(rest) and rest[0] in _GIT_READERS)
        writes = program in _WRITING_OPTIONS and any(re.fullmatch(_WRITING_OPTIONS[program], word) for word in rest)
        parsed.only_reads &= reads and not writes
        operands = [] if program in _TEXT_ONLY else [word for word in rest if not word.startswith("-")]
        parsed.paths += [posixpath.join(folder, w) for w in operands[program in _PATTERN_FIRST :] if looks_like_path(w)]


def looks_like_path(word: str) -> bool:
    return "://" not in word and bool(re.fullmatch(r"[\w.~*@$+/{}\[\]-]*(/|\.[A-Za-z])[\w.~*@$+/{}\[\]-]*", word[:500]))


def _in_order(root: Any) -> Iterator[Any]:
    waiting = [root]
    while waiting:
        yield (node := waiting.pop())
        waiting += reversed(node.children)


def _unquoted(node: Any) -> str:
    text: str = node.text.decode(errors="replace")
    if node.type in ("concatenation", "command_name"):
        return "".join(map(_unquoted, node.children))
    return text[1:-1] if node.type in ("string", "raw_string") else text.replace("\\", "")
