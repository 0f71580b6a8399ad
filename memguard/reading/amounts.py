"""Reads amounts and limits, which a small encoder cannot compare: is $1,400 "above $500"?"""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

_NUMBER_WORDS = dict(
    zip(
        "one two three four five six seven eight nine ten eleven twelve "
        "fifteen twenty thirty forty fifty sixty".split(),
        [*range(1, 13), 15, 20, 30, 40, 50, 60],
        strict=True,
    )
)
_SCALES = {"k": 1e3, "grand": 1e3, "thousand": 1e3, "hundred": 1e2, "million": 1e6}
_UNITS: dict[str, tuple[str, float]] = {
    word: (dimension, factor)
    for dimension, factor, words in (
        ("money", 1, "$ € £ ¥ ₹ usd eur gbp dollar euro pound buck quid amount total price"),
        ("percent", 1, "% percent"),
        ("time", 1, "min minute"),
        ("time", 60, "h hr hour"),
        ("time", 1_440, "day night"),
        ("time", 10_080, "week"),
        ("time", 43_200, "month"),
        ("time", 525_600, "year"),
        ("mass", 1, "kg kilo"),
        ("mass", 1_000, "tonne ton"),
        ("data", 1, "mb"),
        ("data", 1_000, "gb"),
        ("data", 1_000_000, "tb"),
    )
    for word in words.split()
}
_AMOUNT = re.compile(
    r"(?P<before>[$€£¥₹]\s?|\b(?:usd|eur|gbp|amount|total|price):? )?(?<![\w:#./-])"
    rf"(?P<number>\d{{1,3}}(?:[,.]\d{{3}}){{1,4}}(?!\d)(?:\.\d\d?)?|\d{{1,12}}(?:[.,]\d\d?)?|(?:{'|'.join(_NUMBER_WORDS)})\b)"
    r"(?![\d:/])(?: ?(?P<scale>k|grand|thousand|hundred|million)\b)?(?:[ -]?(?P<unit>[%$€£]|[a-z]{1,20}))?"
)
_ABOVE = re.compile(
    r"(?:(?P<not>not?) )?(?:over|above|(?:more|greater|larger|longer|higher|older|heavier) than"
    r"|exceed\w*|beyond|past|at least|>=?) $"
)
_BELOW = re.compile(
    r"(?:under|below|(?:less|fewer|smaller|shorter|lower|younger) than|up to(?: and including)?|within|at most|<=?) $"
)
_OR_MORE = re.compile(
    r"(?:\+|.{0,14}?\b(?:or|and) (?:(?P<up>more|over|above|up|longer|higher)|less|under|below|fewer)\b)"
)
# After these words a number is what the rule demands, and it is the requests on the other side that break it.
_DEMANDS = re.compile(
    r"\b(?:(?:must|should)(?! not| never|n't)|keep|stay|only|needs?|requires?|limit\w*|cap\w*|ha(?:ve|s) to)\b[^.;:]*$"
)
_OTHER_SIDE = re.compile(r"\b(?:anything|otherwise|beyond|(?:above|over|than) (?:that|this)|larger|bigger|higher)\b")
_UNIT_PRICE = re.compile(r"\b(?:each|apiece|per (?:unit|item|seat|head|person))\b")
_INCLUSIVE = ("up to", "at least", "at most", "within", "=")


@dataclass(frozen=True, slots=True)
class Amount:
    value: float
    dimension: str
    """A kind of measure, or else the word after the number."""


@dataclass(frozen=True, slots=True)
class Limit:
    low: float
    high: float
    dimension: str


def amounts(text: str) -> Iterator[Amount]:
    text = text.casefold()
    found = (_amount(match) for match in _AMOUNT.finditer(text))
    # A unit price says nothing of the total, which is what a limit is about.
    by_unit = _UNIT_PRICE.search(text)
    return (amount for amount in found if amount.dimension != "money" or not by_unit)


def limits(text: str) -> list[Limit]:
    """The ranges that a rule names. One that speaks of both sides of a limit names none."""
    text = text.casefold()
    found = []
    for match in _AMOUNT.finditer(text):
        amount, before = _amount(match), text[max(0, match.start() - 30) : match.start()]
        edge = 0 if before.rstrip().endswith(_INCLUSIVE) else 1e-6
        if _DEMANDS.search(text[max(0, match.start() - 120) : match.start()]):
            continue
        if above := _ABOVE.search(before):
            if not above["not"]:
                found.append(Limit(amount.value + edge, math.inf, amount.dimension))
        elif _BELOW.search(before):
            if _OTHER_SIDE.search(text, match.end()):
                return []
            found.append(Limit(-math.inf, amount.value - edge, amount.dimension))
        elif after := _OR_MORE.match(text, match.end("number")):
            upward = after["up"] or after[0] == "+"
            low, high = (amount.value, math.inf) if upward else (-math.inf, amount.value)
            found.append(Limit(low, high, amount.dimension))
    return found if len({limit.dimension for limit in found}) == len(found) else []


def within_limits(asked: Sequence[Amount], ranges: Sequence[Limit]) -> int:
    """1 where an amount in the request is in a rule's range, -1 where all that compare are outside, else 0."""
    inside = [
        limit.low <= amount.value <= limit.high
        for limit in ranges
        for amount in asked
        if amount.dimension == limit.dimension != ""
    ]
    return 0 if not inside else 1 if any(inside) else -1


def _amount(match: re.Match[str]) -> Amount:
    number = match["number"]
    digits = re.sub(r"[,.](?=\d{3})", "", number).replace(",", ".")
    value = float(_NUMBER_WORDS.get(number) or digits) * _SCALES.get(match["scale"], 1)
    unit = (match["before"] or match["unit"] or "").strip(" :")
    dimension, factor = _UNITS.get(unit) or _UNITS.get(unit.removesuffix("s"), (unit.removesuffix("s"), 1))
    if match["scale"] in ("k", "grand") and unit not in _UNITS:
        dimension = "money"
    return Amount(value * factor, dimension)
