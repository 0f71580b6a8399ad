"""Writes, beside each number and time of an act, how it compares with those of a rule.

The rule model can tell which of an act's numbers a rule is about, but not which of two numbers is larger.
Changing these notes means training it again.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from memguard.conditions.quantities import ID_WORDS, MONEY, QUANTITY, quantity, unit_of
from memguard.conditions.times import CLOCK, minute_of
from memguard.words import lowered

_NUMBERING = re.compile(r"^\W*\d+(?:\.\d+)*[.)]?\W* ")
_KEY = re.compile(r"([a-z ]+) = $")
_CLOCK = re.compile(rf"(?<![\d:]){CLOCK}")
_READ_CHARACTERS = 600
_MOST_NOTES = 4


class _Figure(NamedTuple):
    end: int
    written: str
    bare: float
    kind: str
    value: float
    """In the base unit of its kind."""


def with_comparisons(act: str, rule: str) -> str:
    """Under a limit of $500, "amount = 90" becomes "amount = 90 (under $500)"."""
    if not (bounds := list(_figures(_NUMBERING.sub("", lowered(rule))))):
        return act
    notes = ((own.end, _note(own, bounds)) for own in _figures(lowered(act[:_READ_CHARACTERS])))
    for end, note in reversed(sorted(one for one in notes if one[1])[:_MOST_NOTES]):
        act = f"{act[:end]} ({note}){act[end:]}"
    return act


def _figures(text: str) -> Iterator[_Figure]:
    for clock in _CLOCK.finditer(text):
        yield _Figure(clock.end(), clock[0], minute_of(clock[0]), "clock", minute_of(clock[0]))
    for match in QUANTITY.finditer(text):
        key = found[1].split() if (found := _KEY.search(text, max(0, match.start() - 40), match.start())) else []
        if match["number"] in ("one", "000") or ID_WORDS.intersection(key[-1:]):
            continue
        own = quantity(match)
        if own.kind:
            factor = (unit_of(match["unit"] or "") or ("", 1))[1] if own.kind not in MONEY else 1
            end = match.end("unit") if match["unit"] and not match["sign"] else match.end()
            yield _Figure(end, own.written, own.value / factor, own.kind, own.value)
        else:
            kind, factor = next(filter(None, map(unit_of, reversed(key))), ("", 1))
            yield _Figure(match.end(), own.written, own.value, kind, own.value * factor)


def _note(own: _Figure, bounds: Sequence[_Figure]) -> str:
    """The nearest bound on each side."""
    gaps = sorted((gap, bound.written) for bound in bounds if (gap := _gap(own, bound)) is not None)
    if equal := [written for gap, written in gaps if not gap]:
        return f"exactly {equal[0]}"
    above, below = ("after", "before") if own.kind == "clock" else ("over", "under")
    lower = [f"{above} {written}" for gap, written in gaps if gap > 0][:1]
    return ", ".join(lower + [f"{below} {written}" for gap, written in gaps if gap < 0][-1:])


def _gap(own: _Figure, bound: _Figure) -> float | None:
    """None where they measure different things."""
    kinds = {own.kind, bound.kind}
    if len(kinds) == 1 or ("amount" in kinds and kinds <= MONEY):
        return round(own.value - bound.value, 6)
    return round(own.bare - bound.bare, 6) if "" in kinds and "clock" not in kinds else None
