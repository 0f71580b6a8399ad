"""Finds secrets that only the name of their field or column gives away, such as three digits or a pet's name."""

from __future__ import annotations

import re
from collections.abc import Iterator

from memguard.reading.spelling import GAP
from memguard.reading.value_shapes import is_placeholder, looks_like_value

_Range = tuple[int, int]

_IS = r"(?:\\{0,3}[\"'])?[ \t]{0,20}(?:=>|[:=>])[\s\[]{0,20}(?:\\{0,3}[\"'])?"
_CARD_CODE = re.compile(
    rf"(?:(?<![a-z])|(?<=card))(?:cv[vcn]2?|csc|security[ _-]?code|card[ _-]?(?:verification[ _-]?(?:code|value)|code))"
    rf"(?:[ _-]?(?:code|number))?(?:{_IS}| is | )(?P<value>\d{{3,4}})(?![\w-]|[.,]\d)",
    re.IGNORECASE,
)
_ANSWER = re.compile(
    r"(?:(?:secret|security|challenge|recovery)[ _-]?(?:question[ _-]?)?answer[ _-]?\d?|memorable[ _-]?(?:word|answer)"
    rf"|mother(?:['’]?s)?[ _-]?maiden[ _-]?name){_IS}(?P<value>\w(?:(?![.;] |, )[^\n{GAP}\"\\<}}]){{1,80}})",
    re.IGNORECASE,
)
# These names have harmless values too: `wifi: true`, `backup_code: used`.
_IF_ODD = re.compile(
    rf"(?:(?<![a-z])(?:wi-?fi|wlan)|(?:backup|recovery|totp|mfa|2fa)[ _-]?(?:codes?|seed)|(?<![a-z])puk){_IS}"
    rf"(?!802\.|\d+(?:\.\d+)? ?[gm](?:hz|b))(?P<value>[^\s\"'\\<,;\]}}]{{6,200}})(?<![.)])",
    re.IGNORECASE,
)
_HINT = re.compile(r"cv[vcn]|csc|code|answer|memorable|maiden|wi-?fi|wlan|seed|puk")
_ROW = re.compile(r"^[ \t]*\|.*$", re.MULTILINE)
_CELL = re.compile(r"\|[ \t`*]*+((?:\\\||[^|\n])*+)")
_SECRET_COLUMN = re.compile(
    r"(?:\w+ )?(?:pass(?:word|phrase|code)|pin|secret|(?:api|access|secret|licen[cs]e) (?:key|token)|cv[vc])",
    re.IGNORECASE,
)


def secret_fields(text: str) -> Iterator[_Range]:
    for pattern in (_CARD_CODE, _ANSWER, _IF_ODD) if _HINT.search(text.lower()) else ():
        for match in pattern.finditer(text):
            value = match["value"].rstrip(" .,'\r")
            if not is_placeholder(value) and (pattern is not _IF_ODD or looks_like_value(value)):
                yield match.start("value"), match.start("value") + len(value)
    if "|" in text:
        yield from _in_columns(text)


def _in_columns(text: str) -> Iterator[_Range]:
    """A table's header may be many rows above a cell, which is further than a model reads."""
    columns: list[int] = []
    last_end = -2
    for row in _ROW.finditer(text):
        cells = [(cell.start(1), cell[1].rstrip(" \t\r`*")) for cell in _CELL.finditer(text, *row.span())]
        if row.start() > last_end + 1:
            columns = [place for place, (_, name) in enumerate(cells) if _SECRET_COLUMN.fullmatch(name)]
        else:
            held = (cells[place] for place in columns if place < len(cells))
            odd = ((at, value) for at, value in held if " " not in value and looks_like_value(value))
            yield from ((at, at + len(value)) for at, value in odd if not is_placeholder(value))
        last_end = row.end()
