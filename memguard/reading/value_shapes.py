"""Tells a value from a word of ordinary language, and from a placeholder that only stands for one."""

from __future__ import annotations

import re
from collections.abc import Iterator

TRAILING = ".,;:)}\"'`?"
_NOT_A_VALUE = re.compile(
    r"https?://.*|[\w.-]+\.(?:com|org|net|io|py|js|md|txt|ya?ml)\b.*|\d{1,3}(?:-\d{1,3})?[-+]?[a-z]*"
    r"|(?:[<{\[/~]|\$(?-i:[A-Z_]{2}|[{(]|[\d,.]+$)).*",
    re.IGNORECASE,
)
_UNLIKE_LANGUAGE = re.compile(r"\d|[a-z][A-Z].{0,200}[a-z][A-Z]|\w[!@#$%^&*+]\w|[A-Z]\w{1,40}-[A-Z]\w{1,40}-\w")
_TOKEN = re.compile(r"\+?\d[\d ()./-]{4,30}\d(?![!-~]{0,300}[A-Za-z])|[!-~]{3,}", re.ASCII)
_TEMPLATE = re.compile(
    r"[$#%][{(]|\{[{%]|(?:\$[A-Z][A-Z\d_]+|\$[a-z_]+|\{[\w.]*\}|<[^<>]*>?|\[[A-Za-z _-]*\]?|%\w+%?)$|https?://"
    r"|[~.]?(?:/[a-z_.-]+\d?)+/?$|(?:[a-z]{1,10}[-_]){0,3}[*xX•.…_-]{3,}$|[A-Z\d]*EXAMPLE$|\S*EXAMPLEKEY$"
)
# What stands in a secret's place in examples, schemas and messages names the secret, its type or its absence.
_DESCRIPTION = re.compile(
    r"pass(?:word|phrase|wd)|secret|token|example|placeholder|change.?(?:me|it)|redacted|withheld|^your|(?:api|_)key"
    r"|(?<![a-z])(?:your|my|key|pass|pwd?|is|be|must|not|see|ask|in the|str(?:ing)?|text|n(?:one|ull)|true|false"
    r"|undefined|required|optional|hidden|invalid|incorrect|missing|unchanged|unknown|test|dummy|todo)(?![a-z])",
    re.IGNORECASE,
)
_COMMON_DIGITS = 5  # Numbers this short meet by chance in any large body of text.
_NUMBERED = re.compile(
    r"(?:\bports?[ :=,`]{1,4}(?:\d+(?:,| and| or)? )*|\b(?:expose|order|invoice|ticket|issue|version|rfc|iso) #?"
    r"|(?:localhost|\w\.\w+|-p \d+):|\d\.|/(?:pull|issues)/)\Z",
    re.IGNORECASE,
)
_MEASURED = re.compile(
    r"\.\d|:\d{2,5}\b|/(?:tcp|udp)|%| ?(?:[kmg]i?b|ms|px|kg|km|bytes|bits?|seconds)\b", re.IGNORECASE
)


def looks_like_value(word: str) -> bool:
    """Whether a word is unlike ordinary language: it has digits, or is several words welded together."""
    if len(word) < 4 or (_NOT_A_VALUE.fullmatch(word) and not re.fullmatch(r"\d{2,3}-\d{2,3}", word)):
        return False
    return bool(_UNLIKE_LANGUAGE.search(word))


def is_template(literal: str) -> bool:
    """Whether it is a variable, a path or a blank to fill in, and nothing else."""
    return bool(_TEMPLATE.fullmatch(literal))


def is_placeholder(literal: str) -> bool:
    """Whether what stands where syntax expects a secret is a variable, a blank or a description."""
    if _TEMPLATE.match(literal):
        return True
    return bool(_DESCRIPTION.search(literal)) and not any(map(looks_like_value, literal.split()))


def numbers_something(text: str, start: int, end: int) -> bool:
    """Whether the range is a few digits that plainly count or number something, as a port or a size does."""
    if end - start > _COMMON_DIGITS or not text[start:end].isdigit():
        return False
    return bool(_NUMBERED.search(text, max(0, start - 40), start) or _MEASURED.match(text, end))


def value_like_words(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """Ranges within a text already known to be sensitive that could be the value itself."""
    for match in _TOKEN.finditer(text, start, end):
        word = match[0].rstrip(TRAILING)
        inner = word.lstrip("(\"'`")
        if looks_like_value(inner):
            yield match.start() + len(word) - len(inner), match.start() + len(word)
