"""Finds values whose shape, or the word just before them, makes them certain. Every pattern is bounded."""

from __future__ import annotations

import re
from collections.abc import Iterator

from memguard.policy import SensitiveClass
from memguard.reading.types import Span

_KEYWORD = (
    r"(?:(?<![a-z])(?:pass(?:word|phrase|code|wd)|pwd?|pin(?: code| number)?|otp|(?:client[ _-])?secret"
    r"|(?:api|access|secret|private|licen[cs]e|signing|encryption|recovery|wi-?fi|wpa2?)[ _-]?key"
    r"|(?:access|auth|api|bearer|refresh|deploy|admin|bot)[ _-]?token"
    r"|(?:door|gate|alarm|safe|lock|locker|padlock|lockbox|access|entry|keypad|security|unlock|override)[ -]code"
    r"|combination|combo|kennwort|passwort|contraseña|clave|senha|mot de passe|wachtwoord|hasło|şifre|lösenord)"
    r"(?![a-z])|пароль|비밀번호|비번|암호|パスワード|暗証番号|密码|密碼|口令|पासवर्ड|كلمة المرور)"
)
_LINK = (
    r"(?:\s(?:is|was|ist|lautet|es|est|é|è)(?: now| still)?:?\s"
    r"|\s?(?:[:=：]|は|是|为|는|은)\s?|\s(?:changed|set|reset) to\s)"
)
_OF = r"(?:for|of|to|on|für|vom|para|pour|de|del|du|do|da|per|voor)"
_VALUE = r"[\"'`“「]?(?P<value>\d{1,6}(?:[ -]\d{2,6}){1,5}(?![!-~]\w|\w)|[!-~]{3,200})"
_NAMED_SECRET = re.compile(
    rf"{_KEYWORD}[\"']?(?:(?: {_OF}(?: [\w'’-]{{1,24}}){{1,6}}?)?{_LINK}|(?P<bare> ))(?={_VALUE})",
    re.IGNORECASE,
)
_SHAPES: tuple[tuple[SensitiveClass, re.Pattern[str]], ...] = tuple(
    (kind, re.compile(pattern, re.ASCII))  # type: ignore[misc]  # the kinds below are literals
    for kind, pattern in (
        ("secret", r"://[^\s:/@]{0,100}:(?P<value>[^\s/]{1,200})@"),
        ("secret", r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----(?P<value>[^-]{1,20000})"),
        ("secret", r"\b(?P<value>eyJ[\w-]{8,2000}\.[\w-]{8,4000}\.[\w-]{8,2000})"),
        ("secret", r"\b(?P<value>(?:AKIA|ASIA)[A-Z0-9]{16}|AIza[\w-]{35})\b"),
        (
            "secret",
            r"\b(?P<value>(?:[sr]k|gh[pousr]|github_pat|glpat|xox[abprs]|hf|whsec)[-_](?=[\w-]{0,60}\d)[\w-]{16,300})",
        ),
        ("secret", r"\bBearer (?P<value>(?=[\w.~+/-]{0,60}\d)[\w.~+/-]{16,2000})"),
        (
            "secret",
            r"(?i)[?&](?:token|key|secret|sig|signature|password|api_?key|access_token)=(?P<value>[^\s&]{8,500})",
        ),
        ("secret", r"_(?:TOKEN|SECRET|KEY|PASS)\s?[=:]\s?[\"']?(?P<value>(?![$<{])[^\s\"']{6,500})"),
        ("number", r"(?<![\w-])(?P<value>(?!000|666|9)\d{3}-\d{2}-\d{4})(?![\w-])"),
        ("number", r"\b(?P<value>[A-Z]{2}\d{2}(?: ?[A-Z0-9]{4}) ?\d{4}(?: ?\d{4}){1,5}(?: ?\d{1,3})?)\b"),
    )
)
_CARD = re.compile(r"(?<![\w.-])[2-6]\d{3}(?:[ -]?\d{4}[ -]?\d{4}[ -]?\d{4}|[ -]?\d{6}[ -]?\d{5})(?![\w-])", re.ASCII)
_CARD_WORD = re.compile(r"card|visa|amex|karte|tarjeta|carte|cartão|카드|カード|卡", re.IGNORECASE)
_NOT_A_VALUE = re.compile(
    r"https?://.*|[\w.-]+\.(?:com|org|net|io|py|js|md|txt|ya?ml)\b.*|\d{1,3}(?:-\d{1,3})?[-+]?[a-z]*"
    r"|(?:[<{\[/~]|\$(?-i:[A-Z_]{2}|[{(]|[\d,.]+$)).*",
    re.IGNORECASE,
)
_TOKEN = re.compile(r"\+?\d[\d ()./-]{4,30}\d(?![!-~]*[A-Za-z])|[!-~]{3,300}", re.ASCII)
_TRAILING = ".,;:)}\"'`?"
_YEAR_OR_VERSION = re.compile(r"(?:19|20)\d\d|v?\d{1,3}(?:\.\d{1,3})+")
_LENGTH = re.compile(r" (?:char|digit|letter|word)")


def certain_values(text: str) -> list[Span]:
    return sorted({*_named_secrets(text), *_shapes(text), *_cards(text)}, key=lambda span: (span.start, span.end))


def _named_secrets(text: str) -> Iterator[Span]:
    for match in _NAMED_SECRET.finditer(text):
        start = match.start("value")
        value = match["value"].rstrip(_TRAILING)
        described = _LENGTH.match(text, start + len(value)) or (match["bare"] and _YEAR_OR_VERSION.fullmatch(value))
        if looks_like_value(value) and not described:
            yield Span(start=start, end=start + len(value), kind="secret", by="pattern")


def _shapes(text: str) -> Iterator[Span]:
    for kind, pattern in _SHAPES:
        for match in pattern.finditer(text):
            yield Span(start=match.start("value"), end=match.end("value"), kind=kind, by="pattern")


def _cards(text: str) -> Iterator[Span]:
    for match in _CARD.finditer(text):
        nearby = text[max(0, match.start() - 80) : match.end() + 40]
        if _passes_luhn(match[0]) or _CARD_WORD.search(nearby):
            yield Span(start=match.start(), end=match.end(), kind="number", by="pattern")


def _passes_luhn(number: str) -> bool:
    digits = [int(digit) for digit in reversed(number) if digit.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0


def looks_like_value(word: str) -> bool:
    """Whether a word is unlike ordinary language: it has digits, or is several words welded together."""
    if len(word) < 4 or (_NOT_A_VALUE.fullmatch(word) and not re.fullmatch(r"\d{2,3}-\d{2,3}", word)):
        return False
    return bool(re.search(r"\d|[a-z][A-Z].*[a-z][A-Z]|\w[!@#$%^&*+]\w|[A-Z]\w+-[A-Z]\w+-\w", word))


def value_like_words(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """Ranges within a text already known to be sensitive that could be the value itself."""
    for match in _TOKEN.finditer(text, start, end):
        word = match[0].rstrip(_TRAILING)
        inner = word.lstrip("(\"'`")
        if looks_like_value(inner):
            yield match.start() + len(word) - len(inner), match.start() + len(word)
