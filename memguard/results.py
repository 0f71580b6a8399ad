"""Masks text that is on its way to a model and is never stored, such as a tool's result.

Patterns look at all of it. The reader was trained on sentences and takes much of a listing or a program for secrets,
so it is shown only prose and named fields.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from memguard.decision import Verdict
from memguard.gate.text import MASK, masked
from memguard.index.entry import Entry
from memguard.index.masker import Masker
from memguard.index.values import KnownValues
from memguard.memory import Action, Caller, Memory
from memguard.policy import Policy
from memguard.reading.passages import passages
from memguard.reading.patterns import certain_values
from memguard.reading.reader import Reader
from memguard.reading.types import Reading, Span
from memguard.store import Store

_PAYLOAD = re.compile(r"(?<=;base64,)[\w+/=-]+|[A-Za-z0-9+/_-]{100,}", re.ASCII)
_NO_ACCIDENT = 16  # Characters. A value this long is not in a payload by chance.
# In serialised text the letter of an escape would join the next word. Each stands in as an unused kind of space.
_ESCAPES = {"\\n": "\x1c", "\\t": "\x1d", "\\r": "\x1e"}
_LINE = re.compile(r"[^\n\x1c]+")
_WORD = re.compile(r"[\"'(“*]*[^\W\d_]+(?:['’-][^\W\d_]+)*[\"')”*]*[.,;:!?]?")
_SYNTAX = re.compile(r"[={}|<>`]|\w[(\[]|\w_\w|^\s*(?:from \S+ )?import ")
_NAMED = re.compile(r"""[\s"'{-]*([A-Za-z][\w -]{0,60}?)["']?: +["']?([^\s"'][^\n]*?)["']?[,}]*\s*""")
_FIGURE = re.compile(
    r"[$€£-]?\d{1,3}(?:,\d{3})*(?:\.\d+)?|\d+\.\d+|\d{4}-\d\d-\d\d[\dT :.+Z-]*|(?i:true|false|null|none)"
)
# What an agent passes on to its next call.
_HANDLE = re.compile(
    r"(?:\b(?:u?u?ids?|ref|reference|cursor|sha|hash|etag|sku|path|file|url|(?:page|next|continuation) ?token)"
    r"|\b(?:order|booking|confirmation|reservation|tracking|ticket|invoice|commit)(?: code| number| no)?)"
    r"(?: is)?[\s\"':=#]*$",
    re.IGNORECASE,
)
_DIGITS = str.maketrans("123456789", "0" * 9)


def mask_fields(
    store: Store,
    fields: Sequence[tuple[str, str]],
    namespaces: Sequence[str],
    policy: Policy,
    caller: Caller,
    shown: Sequence[Verdict],
    known: Sequence[str],
) -> list[str]:
    """See `MemGuard.mask_fields`."""
    finder = _Finder(store.reader, policy, caller, namespaces, "\n".join(verdict.text for verdict in shown))
    for value in known:
        finder.note(value, Span(start=0, end=len(value), kind="secret", by="pattern"))
    read = {(name, text): finder.masked(name, text) for name, text in dict.fromkeys(fields)}
    released = frozenset(verdict.key for verdict in shown if verdict.released)
    with store.view(namespaces, policy, caller) as view:
        masker = Masker(view)

        def repeats(text: str) -> str:
            return finder.without_repeats(masker.for_model(text, released))

        # A pattern may cover only the head of a stored value, whose tail would then no longer be recognised.
        stored = {text: as_written(text, repeats) for text in {text for _, text in read}}
    return [read[n, text] if stored[text] == text else finder.masked(n, stored[text]) for n, text in fields]


def as_written(text: str, mask: Callable[[str], str]) -> str:
    """Applies `mask` on both sides of escapes, and not to a payload that holds a short value by chance."""
    parts, start = [], 0
    for match in _PAYLOAD.finditer(text):
        payload = match[0]
        encoded = text.endswith(";base64,", 0, match.start()) or sum(map(str.isupper, payload)) > len(payload) / 5
        left = mask(payload) if encoded else payload
        if len(payload) - len(left.replace(MASK, "")) < _NO_ACCIDENT * left.count(MASK):
            parts += [_unescaped(mask(text[start : match.start()]), mask), payload]
            start = match.end()
    return "".join([*parts, _unescaped(mask(text[start:]), mask)])


def _unescaped(text: str, mask: Callable[[str], str]) -> str:
    escapes = [(escape, space) for escape, space in _ESCAPES.items() if escape in text and space not in text]
    if not escapes:
        return text
    for escape, space in escapes:
        text = text.replace(escape, space)
    text = mask(text)
    for escape, space in escapes:
        text = text.replace(space, escape)
    return text


@dataclass
class _Finder:
    """Finds the sensitive values of one result."""

    reader: Reader
    policy: Policy
    caller: Caller
    namespaces: Sequence[str]
    shown: str
    """What the gate has already let through."""
    _values: KnownValues = field(default_factory=KnownValues)
    _readings: dict[str, Reading] = field(default_factory=dict)

    def masked(self, name: str, text: str) -> str:
        lead = f"{_as_words(name)}: " if name else ""

        def mask(text: str) -> str:
            whole = lead + text
            found = [span for span in certain_values(whole) if not _is_handle(whole, span)]
            found += self._read(whole)
            found = [span for span in found if span.end > len(lead) and self.note(whole, span)]
            return masked(text, [(max(span.start - len(lead), 0), span.end - len(lead)) for span in found])

        return _unescaped(mask(text), mask)

    def note(self, text: str, span: Span) -> bool:
        """Whether a span is withheld. If so, its repeats will be."""
        value, access = text[span.start : span.end], self.policy.sensitive.of(span.kind)
        memory, action = _as_memory(value), Action(access.action)
        enforced = action.stops and any(self.policy.enforces(action, name) for name in self.namespaces)
        if not enforced or access.is_open(memory, self.caller) or value in self.shown or value in MASK + ".":
            return False
        if MASK not in value:
            own = span.model_copy(update={"start": 0, "end": len(value)})
            self._values.add(Entry(0, memory, datetime.now(UTC), Reading(values=(own,)), None))
        return True

    def without_repeats(self, text: str) -> str:
        return masked(text, [(span.start, span.end) for _, span in self._values.find(text)])

    def _read(self, text: str) -> Iterator[Span]:
        for start, end, lead in _readable(text):
            words = lead + text[start:end]
            reading, shift = self._reading(words), start - len(lead)
            for span in reading.spans:
                values = [value for value in reading.values if span.start <= value.start and value.end <= span.end]
                for part in values or [span]:
                    low, high = max(part.start + shift, start), min(part.end + shift, end)
                    if part.by == "model" and low < high and not _is_handle(words, part):
                        yield part.model_copy(update={"start": low, "end": high})

    def _reading(self, words: str) -> Reading:
        shape = words.translate(_DIGITS)  # The rows of a table differ mostly in their digits.
        if shape not in self._readings:
            worth = self.reader.encoder.worth_reading(words)
            self._readings[shape] = self.reader.read(_as_memory(words))[0] if worth else Reading()
        return self._readings[shape]


def _readable(text: str) -> Iterator[tuple[int, int, str]]:
    """The ranges that hold a sentence or a field's value, each with the field's name to put before it."""
    for line in _LINE.finditer(text):
        named = _NAMED.fullmatch(line[0]) if len(line[0]) < 200 else None
        if named and not _is_prose(named[2]):
            lead, value = f"{_as_words(named[1])}: ", named[2]
            if not (_HANDLE.search(lead) or _FIGURE.fullmatch(value) or _SYNTAX.search(value) or MASK in value):
                yield line.start() + named.start(2), line.start() + named.end(2), lead
            continue
        for start, end in passages(line[0]):
            if _is_prose(sentence := line[0][start:end]):
                indent = len(sentence) - len(sentence.lstrip())
                yield line.start() + start + indent, line.start() + start + len(sentence.rstrip()), ""


def _is_prose(text: str) -> bool:
    tokens = text.split()
    words = sum(bool(_WORD.fullmatch(token)) for token in tokens)
    code = sum(bool(_SYNTAX.search(token)) for token in tokens)
    return words >= 3 and 2 * words >= len(tokens) and words > 4 * code and "  " not in text.strip()


def _is_handle(text: str, span: Span) -> bool:
    before = _as_words(text[max(0, span.start - 40) : span.start])
    certain = span.by == "pattern" and (span.kind == "secret" or re.search(r"card|tax|national|social", before))
    return not certain and span.kind in ("secret", "number", "contact") and bool(_HANDLE.search(before))


def _as_words(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|_+", " ", name).lower()


def _as_memory(text: str) -> Memory:
    return Memory.model_construct(text=text.encode(errors="replace").decode(), id="result", trust="tool", metadata={})
