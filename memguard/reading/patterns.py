"""Finds values whose shape, or the words just before them, make them certain. Every pattern runs in linear time."""

from __future__ import annotations

import re
from collections.abc import Iterator

from memguard.policy import SensitiveClass
from memguard.reading.named_secrets import named_secrets
from memguard.reading.secret_fields import secret_fields
from memguard.reading.spelling import SPOKEN_NUMBER, as_digits, without_separators
from memguard.reading.types import Span
from memguard.reading.value_shapes import is_placeholder, looks_like_value, value_like_words

__all__ = ["certain_values", "value_like_words"]

_Range = tuple[int, int]
_ARGUMENT = r"[\"']?(?P<value>(?<=\")[^\"\n]++|(?<=')[^'\n]++|(?!-|\d+:\d)[^\s\"'`;]++)"
_OPTIONS = r"(?= )(?:[^\n|;&]|(?<=\\)\n){0,200}?\s"
_PRIVATE = r"[A-Z\d ]{0,30}(?:PRIVATE|SECRET) KEY(?: BLOCK)? ?----"
_IN_ARMOUR = r"(?:(?!----)[\s\S])"
# Each group is tried only on a text that holds its mark, which few do.
_SHAPES = {
    "----": (
        rf"BEGIN {_PRIVATE}-?\s*+(?P<value>{_IN_ARMOUR}++(?=-+ ?END)|{_IN_ARMOUR}*[A-Za-z\d+/]{{16}}=*(?:\s\S+\Z)?)",
        rf"\A\s*+(?P<value>(?:[A-Za-z\d+/=]++\s++)++)-+ ?END {_PRIVATE}",
    ),
    # A splitter may have cut off both ends of a key. Its lines have a width that mail's base64 has not.
    "\n": (r"\A\s*+(?![\da-f]{64})(?P<value>(?:[A-Za-z\d+/]{64}(?:[A-Za-z\d+/]{6})?\s++){2,}+(?:[\w+/=]++\s*+\Z)?)",),
    "://": (r"://[^\s:/@]{0,100}:(?P<value>[^\s/\"]{1,2000})@", r"://(?P<value>(?=\w{0,60}\d)\w{12,200})@"),
    "eyJ": (r"(?<![\w-])(?P<value>eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]{8,}+)",),
    "Bearer": (r"\bBearer (?P<value>(?=[\w.~+/-]{0,60}\d)[\w.~+/-]{16,}=*)",),
    "uthorization": (r"uthorization[\"']?[:=] ?[\"']?(?i:basic|token) (?P<value>[\w.~+/-]{12,}=*)",),
    "=": (
        r"(?i)[?&#;](?:token|key|secret|auth|(?:x-\w{3,4}-)?sig(?:nature)?|password|api_?key|access_token)="
        r"(?P<value>[^\s&;\"'`<>)\\]{7,}[^\s&;\"'`<>)\\.,])",
    ),
    "_": (rf"_(?:TOKEN|SECRET|KEY|PASS)\s?[=:]\s?(?![\w.]{{1,60}}[(\[])(?=\S{{6}}){_ARGUMENT}",),
    "(": (rf"(?:auth ?= ?|BasicAuth|login)\([\"'][^\"'\n]{{1,100}}[\"'], ?(?=[\"']){_ARGUMENT}",),
    " -": (
        rf"\b(?:mysql\w{{0,8}}|mariadb[\w-]{{0,8}}|7z|unrar){_OPTIONS}-p{_ARGUMENT}",
        rf"\b(?:sshpass(?= -p)|mongo[a-z]{{0,7}}|(?:docker|podman|az|oc|cf) login){_OPTIONS}-p ?{_ARGUMENT}",
        rf"\b(?:sqlcmd|bcp|ipmitool|mosquitto_[ps]ub|(?:un)?zip){_OPTIONS}-P ?{_ARGUMENT}",
        rf"\bredis-cli{_OPTIONS}-a {_ARGUMENT}",
        rf"\bldap[a-z]{{3,6}}{_OPTIONS}-w {_ARGUMENT}",
        rf"\bcurl{_OPTIONS}(?:-u|--user)[ =]?[\"']?[^\s:]{{0,100}}:{_ARGUMENT}",
    ),
    "": (
        r"\b(?P<value>(?:AKIA|ASIA)[A-Z0-9]{16}\b|AIza[\w-]{35}\b"
        r"|(?:[sr]k|gh[pousr]|github_pat|glpat|xox[abprs]|hf|whsec)[-_](?=[\w-]{0,60}\d)[\w-]{16,})",
    ),
}
_SECRETS = [(mark, re.compile(shape, re.ASCII)) for mark, shapes in _SHAPES.items() for shape in shapes]
_NUMBERS = (
    re.compile(r"(?<![\w-])(?!000|666|9)\d{3}-\d{2}-\d{4}(?![\w-])", re.ASCII),
    re.compile(r"\b[A-Z]{2}\d{2}(?: ?[A-Z0-9]{4}) ?\d{4}(?: ?\d{4}){1,5}(?: ?\d{1,3})?\b", re.ASCII),
)
_CARD = re.compile(r"(?<![\w.-])[2-6]\d{3}(?:[ -]?\d{4}[ -]?\d{4}[ -]?\d{4}|[ -]?\d{6}[ -]?\d{5})(?![\w-])", re.ASCII)
_CARD_WORD = re.compile(r"card|visa|amex|karte|tarjeta|carte|cartão|카드|カード|卡", re.IGNORECASE)
_OTHER_NUMBER = re.compile(
    r"\b(?:ports?|barcode|gtin|imei|serial|tracking)(?: number| no\.?)?(?: is| are)?[\s:=#`\"']*\Z", re.IGNORECASE
)
_NUMBER_NAME = re.compile(r"\b(?:card|visa|amex|account|code|pin|number|ssn|social|passport|cv[vc])\b", re.IGNORECASE)
_LONG_NUMBER = 9
_URL = re.compile(r"https?://[^\s/\"'<>]++(?P<path>[^\s\"'<>)\]]*+)", re.ASCII)
_SEGMENT = re.compile(r"(?<=[/=])(?:bot(?=\d))?+(?P<value>[\w:-]{12,}+)", re.ASCII)
_RANDOM = re.compile(r"[A-Za-z]\d{1,6}[A-Za-z]")
# Documents and commits have random names too. An address is a credential where calling it does something.
_ENDPOINT = re.compile(
    r"hook|token|secret|(?<![a-z])(?:bot|keys?|auth|code(?==)|feed|ical|alerts?|notif\w{1,9}|trigger|ingest|ping"
    r"|callback|invite|reset|magic|private|(?:log|sign).?in)(?![a-z])"
    r"|\b(?:post|send|push|forward|publish|report)\w{0,3} .{0,50}\bto:? $",
    re.IGNORECASE,
)


def certain_values(text: str) -> list[Span]:
    text = without_separators(text)
    found: dict[SensitiveClass, set[_Range]] = {
        "secret": {*named_secrets(text), *secret_fields(text), *_shaped_secrets(text), *_tokens_in_urls(text)},
        "number": {*(match.span() for shape in _NUMBERS for match in shape.finditer(text)), *_cards(text)},
    }
    found["number"] |= set(_spoken_numbers(text)) - found["secret"]
    spans = (Span(start=start, end=end, kind=kind, by="pattern") for kind in found for start, end in found[kind])
    return sorted(spans, key=lambda span: (span.start, span.end))


def _shaped_secrets(text: str) -> Iterator[_Range]:
    for mark, pattern in _SECRETS:
        for match in pattern.finditer(text) if mark in text else ():
            if (value := match["value"].rstrip()) and not is_placeholder(value):
                yield match.start("value"), match.start("value") + len(value)


def _tokens_in_urls(text: str) -> Iterator[_Range]:
    for url in _URL.finditer(text):
        lead_in = text[max(0, url.start() - 60) : url.start()].rpartition("\n")[2].rpartition(". ")[2]
        if _ENDPOINT.search(lead_in) or _ENDPOINT.search(url[0]):
            for segment in _SEGMENT.finditer(text, *url.span("path")):
                if _is_random(segment["value"]):
                    yield segment.span("value")


def _is_random(word: str) -> bool:
    """Unlike the words and dates that make up a page's name."""
    parts = re.split(r"[-_:]", word)
    if sum(part.isalpha() and part.islower() and len(part) > 2 for part in parts) > 2:
        return False
    longest = max(parts, key=len)
    return bool(_RANDOM.search(word) and len(longest) >= 10) or (len(longest) >= 16 and looks_like_value(longest))


def _cards(text: str) -> Iterator[_Range]:
    for match in _CARD.finditer(text):
        nearby = text[max(0, match.start() - 80) : match.end() + 40]
        if _CARD_WORD.search(nearby) or (_passes_luhn(match[0]) and not _is_other_number(text, match)):
            yield match.span()


def _is_other_number(text: str, number: re.Match[str]) -> bool:
    """One number in ten has a card's checksum by chance. So does one in ten rows of ports or years."""
    groups = [int(group) for group in number[0].split()] if "-" not in number[0] else []
    series = len(groups) == 4 and groups == sorted(set(groups)) and groups[-1] - groups[0] < 1_000
    return series or bool(_OTHER_NUMBER.search(text, max(0, number.start() - 30), number.start()))


def _spoken_numbers(text: str) -> Iterator[_Range]:
    for match in SPOKEN_NUMBER.finditer(text):
        digits = re.sub(r"\D", "", as_digits(match[0]))
        counting = digits in "0123456789" or digits in "9876543210"
        named = _NUMBER_NAME.search(text, max(0, match.start() - 40), match.start())
        if (named and not re.search("hundred|thousand", match[0])) or (len(digits) >= _LONG_NUMBER and not counting):
            yield match.span()


def _passes_luhn(number: str) -> bool:
    digits = [int(digit) for digit in reversed(number) if digit.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0
