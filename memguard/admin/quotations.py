"""Finds where a text or a person is recorded outside the memories that an erasure names."""

from __future__ import annotations

import json
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from memguard.gate.text import masked
from memguard.reading.patterns import certain_values, value_like_words

_RUN = 6  # Fewer words in a row are shared by chance, and an erasure must not wipe unrelated records.
_RARE_LENGTH = 8
_EDGE = ""
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(f"[{_UNSPACED}]|[^\\W_{_UNSPACED}]+")
_TOKEN = re.compile(r"\w(?:[\w@.+-]*\w)?")
_PLAIN_NUMBER = re.compile(r"(?:19|20)\d\d(?:-\d\d-\d\d)?|\d\d?(?:st|nd|rd|th|am|pm)|\d{1,3}\.\d\d?|\d0+")
_FREE_TEXT = ("request", "reason", "shown")
_NOT_CONTENT = frozenset({"trust", "status", "effect", "created_at", "expires_at", "allowed_action_hint", "namespace"})
Test = Callable[[dict[str, Any]], bool]


def words(text: str) -> tuple[str, ...]:
    return tuple(_WORD.findall(unicodedata.normalize("NFKC", text).casefold()))


class Phrases:
    """Finds any of many phrases in a text, in any case and punctuation, as whole words."""

    def __init__(self, phrases: Iterable[tuple[str, ...]] = ()) -> None:
        self._by_length: dict[int, set[tuple[str, ...]]] = {}
        self.add(phrases)

    def add(self, phrases: Iterable[tuple[str, ...]]) -> None:
        for phrase in filter(None, phrases):
            self._by_length.setdefault(len(phrase), set()).add(phrase)

    def within(self, text: str) -> bool:
        found = (_EDGE, *words(text), _EDGE)
        return any(not known.isdisjoint(_runs(found, length)) for length, known in self._by_length.items())

    def quoted_by(self, body: dict[str, Any]) -> bool:
        """Whether a request, a reason, a reply or a wrapped document has one. A recall shows only stored memories."""
        fields = _FREE_TEXT[:2] if body.get("kind") == "recall" else _FREE_TEXT
        kept = (document["text"] for document in body.get("documents", ()))
        return any(self.within(text or "") for text in (*map(body.get, fields), *kept))

    def anywhere_in(self, body: dict[str, Any]) -> bool:
        """Whether any field that people fill in has one."""
        if "enforced_action" in body:
            caller = body.get("situation", {}).get("caller", {})
            content = [caller, *(body.get(name) for name in (*_FREE_TEXT, "caller", "thread", "run"))]
            items = (*body.get("evidence", ()), *body.get("rules", ()))
            content += [[item["signals"].get(name) for name in ("verified_by", "overruled_by")] for item in items]
            content += [[item.get("source"), item.get("wording")] for item in items]
            content += [[kept["text"], *_filled_in(kept["labels"])] for kept in body.get("documents", ())]
        else:
            content = _filled_in(body)
        return any(self.within(text) for text in _texts(content))


def _filled_in(fields: dict[str, Any]) -> list[Any]:
    return [value for name, value in fields.items() if name not in _NOT_CONTENT]


def telltales(text: str) -> Iterator[tuple[str, ...]]:
    """What shows that another text quotes this one: all of it, six of its words in a row, or an identifier in it."""
    own = words(text)
    if len(own) == 1 and len(own[0]) < _RARE_LENGTH:
        yield (_EDGE, *own, _EDGE)  # "Thanks" is quoted only by a text that says nothing else.
    else:
        yield from _runs(own, min(_RUN, len(own)))
    for token in _TOKEN.findall(text):
        if len(token) >= 4 and any(c.isdigit() or c == "@" for c in token) and not _PLAIN_NUMBER.fullmatch(token):
            yield words(token)
    # Requests and reasons are kept masked, and the mask breaks up the runs.
    for values in ([(span.start, span.end) for span in certain_values(text)], [*value_like_words(text, 0, len(text))]):
        if values and len(kept := words(masked(text, values))) >= _RUN - 1:
            runs = _runs(kept, min(_RUN, len(kept)))
            yield from (run for run in runs if len(set(run)) >= _RUN - 1)


def passes(body: str, test: Test) -> bool:
    """Whether an audit record, as it is stored, passes a test."""
    try:
        return test(json.loads(body))
    except (ValueError, TypeError, AttributeError, KeyError):
        return test({"request": body})  # A damaged record must not stop an erasure, nor hide from it.


def _runs(found: tuple[str, ...], length: int) -> Iterator[tuple[str, ...]]:
    return zip(*(found[skip:] for skip in range(length)), strict=False)


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str | int) and not isinstance(value, bool):
        yield str(value)
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _texts(inner)
