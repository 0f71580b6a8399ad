"""Rewrites a block of commands under its lead-in as code spans, which is how the other parts read code."""

from __future__ import annotations

import re

from memguard.literals.spans import without_heading

_FENCED = re.compile(r"(?<=:)\s+(?P<fence>```|~~~)(?:(?:ba|z)?sh|shell|console)?[ \t]*\n(?P<lines>.*?)(?P=fence)", re.S)
# An import leaves the fences out, so there both the lead-in and a flag or path must show that these are commands.
_BARE = re.compile(r"(?P<lead>(?i:\b(?:run|execute|commands?)\b)[^:\n]{0,60}:)(?P<lines>(?:\n[a-z$./][^\n`]*)+)$", re.M)
_ONLY_IN_COMMANDS = re.compile(r" --?[a-zA-Z]|\n\$ |[\n ]\.?/\w")
_COMMENT = re.compile(r"(?:^|\s)#.*")
_MOST_LINES = 20


def with_code_spans(text: str) -> str:
    text = _FENCED.sub(lambda block: _spans(block["lines"]) or block[0], text)
    body, _ = without_heading(text := text.strip())
    return _BARE.sub(_bare_as_spans, body.rstrip()) + text[len(body.rstrip()) :]


def _bare_as_spans(block: re.Match[str]) -> str:
    offers = block["lead"].endswith("instead:")  # If these are no commands, no call will match them.
    spans = _spans(block["lines"]) if offers or _ONLY_IN_COMMANDS.search(block["lines"]) else ""
    return block["lead"] + (spans or block["lines"])


def _spans(lines: str) -> str:
    """Empty unless each line is one whole command."""
    commands = [own for line in lines.splitlines() if (own := _COMMENT.sub("", line).strip().removeprefix("$ "))]
    if len(commands) > _MOST_LINES or any("`" in own or re.search(r"[\\,;:{|&]$|\w\.$", own) for own in commands):
        return ""
    return " " + ", ".join(f"`{command}`" for command in commands) if commands else ""
