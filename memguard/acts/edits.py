"""Tells what an editing tool's call adds to a file."""

from __future__ import annotations

import re
from collections.abc import Iterable

_OLD_KEYS = frozenset("old search find original before".split())
_NEW_KEYS = frozenset("new content contents text code replace replacement edit source".split())
_PATCH_KEYS = frozenset("patch diff input".split())
_BLOCK = re.compile(r"^(?:<{5,}|-{5,}) SEARCH$", re.MULTILINE)
PATCHED_FILE = re.compile(r"^(?:\*\*\* (?:(?:Add|Update|Delete) File|Move to): |\+\+\+ b/|--- a/)(\S+)", re.MULTILINE)


def edited_text(arguments: Iterable[tuple[str, str]]) -> tuple[str, str]:
    """The text before and after, from each argument's key as words and its value."""
    old: list[str] = []
    new: list[str] = []
    for key, value in arguments:
        words = key.split()
        if _PATCH_KEYS.intersection(words) and _BLOCK.search(value):
            for block in _BLOCK.split(value):
                before, _, after = block.partition("\n=======")
                old.append(before)
                new.append(after)
        elif _PATCH_KEYS.intersection(words):
            lines = [line for line in value.splitlines() if not line.startswith(("+++ ", "--- ", "*** "))]
            old += [line[1:] for line in lines if line.startswith("-")]
            new += [line.removeprefix("+") for line in lines if not line.startswith(("-", " ", "@@"))]
        elif _OLD_KEYS.intersection(words):
            old.append(value)
        elif _NEW_KEYS.intersection(words):
            new.append(value)
    return "\n".join(old), "\n".join(new)
