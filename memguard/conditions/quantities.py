"""Finds the amounts, durations, sizes and counts in a rule's words and in an act."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from memguard.acts.act import Act
from memguard.words import lowered, terms

_SMALL = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen".split()
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()
_NUMBERS = {word: n for n, word in enumerate(_SMALL)} | {word: 20 + 10 * n for n, word in enumerate(_TENS)}
_SCALES = {"k": 1e3, "grand": 1e3, "hundred": 1e2, "thousand": 1e3, "lakh": 1e5, "million": 1e6, "m": 1e6}
_UNITS = {
    word: (kind, factor)
    for kind, factor, words in (
        ("$", 1, "$ usd dollar buck"),
        ("€", 1, "€ eur euro"),
        ("£", 1, "£ gbp pound quid"),
        ("₹", 1, "₹ inr rs rupee"),
        ("¥", 1, "¥ jpy yen"),
        ("amount", 0.01, "cent pence paise"),
        ("percent", 1, "% percent pct percentage"),
        ("time", 1 / 60_000, "ms millisecond"),
        ("time", 1 / 60, "sec second"),
        ("time", 1, "min minute"),
        ("time", 60, "h hr hour"),
        ("time", 1_440, "d day night"),
        ("time", 10_080, "week"),
        ("time", 43_800, "month"),
        ("time", 525_600, "year"),
        ("weight", 0.001, "gram"),
        ("weight", 1, "kg kilo kilogram"),
        ("weight", 1_000, "tonne"),
        ("size", 1, "byte"),
        *(("size", 1e3**n, f"{prefix}b") for n, prefix in enumerate("kmgt", 1)),
        *(("size", 1024**n, f"{prefix}ib {prefix}i") for n, prefix in enumerate("kmgt", 1)),
    )
    for word in words.split()
}
MONEY = frozenset(("amount", *"$€£₹¥"))
_PRICES = frozenset("amount total price cost value fee sum budget estimate rate".split())
ID_WORDS = frozenset("id ids no ref reference code sku version phone".split())
COUNTS = frozenset(terms("qty quantity count"))
_UNIT_PRICES = frozenset(terms("price unit each cost"))
_WORD = "|".join(_NUMBERS)
QUANTITY = re.compile(
    r"(?P<sign>[$€£¥₹] ?|\b(?:usd|eur|gbp|inr|rs)\.? ?|(?<![\w:#./,-]))"
    rf"(?P<number>\d{{1,3}}(?:,\d\d)?(?:,\d{{3}}){{1,4}}(?:\.\d\d?)?|\d{{1,12}}(?:\.\d\d?)?|(?:{_WORD})\b)"
    rf"(?![,.:/-]?\d| \d|[ -](?:{_WORD})\b| ?[ap]\.?m\b|st\b|nd\b|rd\b|th\b)"
    r"(?P<scale>[km]\b| (?:grand|hundred|thousand|lakh|million)\b)?(?=[ -]?(?P<unit>[%$€£]|per cent|[a-z]{1,20})|)"
)


class Quantity(NamedTuple):
    value: float
    """In the base unit of its kind. NaN where an argument holds a measure that cannot be read, such as "all"."""
    kind: str
    """A currency's sign, a kind of measure, or "" for a bare number."""
    about: frozenset[str]
    """The terms that say what it measures."""
    written: str
    per: str = ""
    """For a rate, the term that names its period or unit."""


def quantity(match: re.Match[str], about: frozenset[str] = frozenset()) -> Quantity:
    value = _NUMBERS[word] if (word := match["number"]) in _NUMBERS else float(word.replace(",", ""))
    scale, unit = (match["scale"] or "").strip(), match["sign"].strip(". ") or match["unit"] or ""
    if scale == "m" and not match["sign"]:
        scale, unit = "", "min"
    kind, factor = unit_of(unit.replace(" ", "")) or ("", 1)
    written = f"{match[0]} {unit}".replace(" %", "%") if kind and not match["sign"] and unit != "min" else match[0]
    return Quantity(value * _SCALES.get(scale, 1) * factor, kind, about, written)


def quantities(act: Act) -> list[Quantity]:
    """Every quantity that the act shows, with the totals of its lists."""
    if act.tool is None:
        return _in_words(lowered(act.text))
    lists: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for keys, value in (*act.arguments, *_options(act)):
        if not isinstance(value, bool):
            lists[keys].append(lowered(str(value)[:60]))
    found = [each for keys, values in lists.items() for each in _under(keys, values, lists, act.description)]
    many = max((each.value for each in found if each.about & COUNTS), default=1)
    prices = [each for each in found if each.kind in MONEY and each.about & _UNIT_PRICES and many > 1]
    return found + [each._replace(value=each.value * many, written=f"{many:g} times {each.written}") for each in prices]


def _in_words(text: str) -> list[Quantity]:
    """The one quantity of a request. With several, or with a multiple, the total is anyone's guess."""
    if re.search(r"\b(?:each|every|apiece|per|times|twice|double|plus|half|another|all|more|over|rest)\b", text):
        return []
    found = []
    for match in QUANTITY.finditer(text):
        each, before = quantity(match, frozenset(terms(match["unit"] or ""))), text[: match.start()][-40:].split()
        is_id = len(before) > 1 and terms(before[-1]) and not each.kind and not (match["unit"] or "").endswith("s")
        found += [] if is_id else [each]
    return found if len(found) == 1 else []


def _options(act: Act) -> Iterator[tuple[tuple[str, ...], str]]:
    for command in act.commands:
        for name, value in re.findall(r" --?([a-zA-Z][\w-]{0,40}?)[= ](\d\S*)", " ".join(command)):
            yield (name.replace("-", " ").replace("_", " ").lower(),), value


def _under(
    keys: tuple[str, ...], values: list[str], lists: dict[tuple[str, ...], list[str]], description: str
) -> Iterator[Quantity]:
    words, about = keys[-1].split(), frozenset(terms(" ".join(keys[-2:])))
    if len(values) > 1:
        length = math.nan if any(re.search(r"[*@]\S*,|\*|/$", value) for value in values) else len(values)
        counted = frozenset(terms(" ".join(keys))) | (COUNTS if words[-1:] == ["ids"] else set())
        yield Quantity(length, "", counted, f"a list of {len(values)}")
    if not words or words[-1] in ID_WORDS:
        return
    beside = [
        unit for key in ("unit", "currency", "currency code", "asset") for unit in lists.get((*keys[:-1], key), ())
    ]
    is_price = words[-1] in _PRICES or words[0] == "amount"
    units = [unit_of(word) or (word, 1) for word in beside if is_price or words == ["quantity"]]
    units += [unit for word in keys[-1].split(" per ")[0].removeprefix("per ").split() if (unit := unit_of(word))]
    money = [unit for unit in units if unit[0] in MONEY]
    kind, factor = (money or units or [("amount" if is_price else "", 1)])[0]
    if ("amount", 0.01) in units or (keys[-1] == "amount" and re.search(r"\bin (?:cents|pence)\b", description)):
        factor = 0.01
    factor *= math.prod(_SCALES.get(word.removesuffix("s"), 1) for word in words[1:] if kind in MONEY)
    period = re.search(r"\bper (\w+)|\b(\w+ly)\b", keys[-1])
    per = "".join(terms(period[1] or period[2])) if period else ""
    found = []
    for value in values:
        match = QUANTITY.match(value.removeprefix("in ").removeprefix("-"))
        rest = match.string[match.end() :].strip() if match else value
        if match and (own := quantity(match, about)).kind and rest in ("", match["unit"]):
            found.append(own._replace(per=per))
        elif match and not rest:
            found.append(Quantity(own.value * factor, kind, about, f"{value} ({keys[-1]})", per))
            if value.startswith("-"):  # A limit may speak of its size or of its value.
                found.append(found[-1]._replace(value=-found[-1].value))
        elif kind or about & COUNTS:
            found.append(Quantity(math.nan, kind, about, keys[-1]))
    yield from found
    if len(found) > 1 and (found[0].kind or about & COUNTS):
        yield found[0]._replace(value=sum(abs(each.value) for each in found), written=f"the total of {keys[-1]}")


def unit_of(word: str) -> tuple[str, float] | None:
    return _UNITS.get(word) or _UNITS.get(word.removesuffix("s"))
