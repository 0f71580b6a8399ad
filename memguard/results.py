"""Masks text that is on its way to a model and is never stored, such as a tool's result.

Patterns look at all of it. The reader was trained on sentences and takes much of a listing or a program for secrets,
so it is shown only prose and named fields.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from memguard.decision import Verdict
from memguard.gate.inputs import Range
from memguard.gate.text import MASK, masked
from memguard.index.entry import Entry
from memguard.index.masker import Masker
from memguard.index.values import KnownValues
from memguard.memory import Action, Caller, Memory
from memguard.policy import Policy, SensitiveClass
from memguard.reading.passages import passages
from memguard.reading.patterns import certain_values
from memguard.reading.sensitive import IDENTIFIERS
from memguard.reading.types import Reading, Span
from memguard.store import Store

_PAYLOAD = re.compile(r"(?<=;base64,)[\w+/=-]+|[A-Za-z0-9+/_-]{100,}", re.ASCII)
_NO_ACCIDENT = 16  # Characters. A value this long is not in a payload by chance.
_LINE = re.compile(r"(?:(?!\\n)[^\n])+")  # In serialised text, a line ends at an escape.
_WORD = re.compile(r"[\"'(“*]*[^\W\d_]+(?:['’-][^\W\d_]+)*[\"')”*]*[.,;:!?]?")
_UNSPACED = re.compile(r"[\u0900-\u0eff\u3040-\u9fff]{4}")  # Scripts whose words `_WORD` cannot count.
_SYNTAX = re.compile(r"[={}|<>`]|\w[(\[]|\w_\w|^\s*(?:from \S+ )?import ")
_NAMED = re.compile(r"""[\s"'{-]*([A-Za-z][\w -]{0,60}?)["']?: +["']?([^\s"'][^\n]*?)["']?[,}]*\s*""")
_FIGURE = re.compile(
    r"[$€£-]?\d{1,3}(?:,\d{3})*(?:\.\d+)?|\d+\.\d+|\d{4}-\d\d-\d\d[\dT :.+Z-]*|(?i:true|false|null|none)"
)
# What an agent passes on to its next call.
_HANDLE = re.compile(
    r"(?:\b(?:u?u?ids?|e-?mail|login|user ?name|ref|reference|cursor|sha|hash|etag|sku|path|file|url"
    r"|(?:page|next|continuation) ?token)"
    r"|\b(?:order|booking|confirmation|reservation|tracking|ticket|invoice|commit)(?: code| number| no)?)"
    r"(?: is)?[\s\"':=#]*$",
    re.IGNORECASE,
)
_SENSITIVE_NAME = re.compile(r"\b(?:card|visa|amex|tax|national|pass(?:port|word)|secret)\b")
_NOBODYS = Memory(text="A result", id="result")
_WITH_DIGITS = re.compile(r"(?<!\S)(?=\S*\d)\S*\w")
_ROWS_SAMPLED = 3  # Of rows that differ only in their numbers and ids, this many harmless ones vouch for the rest.
_ANNOUNCED = 0.8


@dataclass
class Finder:
    """Finds the sensitive values of one result. `MemGuard.mask_fields` describes the arguments."""

    store: Store
    namespaces: Sequence[str]
    policy: Policy
    caller: Caller
    shown: Sequence[Verdict]
    passed_on: Collection[str]
    _values: KnownValues = field(default_factory=KnownValues)
    _noted: set[str] = field(default_factory=set)
    _spans: dict[str, list[Span]] = field(default_factory=dict)
    _harmless: Counter[str] = field(default_factory=Counter)

    def mask(self, fields: Sequence[tuple[str, str]], known: Iterable[str]) -> list[str]:
        for value in known:
            self._note(value, "secret")
        found = {pair: self._found(*pair) for pair in dict.fromkeys(fields)}
        texts = {text for _, text in fields}
        released = frozenset(verdict.key for verdict in self.shown if verdict.released)
        with self.store.view(self.namespaces, self.policy, self.caller) as view:
            masker = Masker(view)
            stored = {text: masker.for_model(text, released) for text in texts}
        repeats = {
            text: [*masks_in(text, stored[text]), *((span.start, span.end) for _, span in self._values.find(text))]
            for text in texts
        }
        return [masked_outside_payloads(text, [*found[name, text], *repeats[text]]) for name, text in fields]

    def _found(self, name: str, text: str) -> list[Range]:
        lead = f"{as_words(name)}: " if name else ""
        whole, ranges = lead + text, []
        certain = (span for span in certain_values(whole) if not is_handle(whole, span))
        for span in (*certain, *self._read(whole)):
            start, end = max(span.start - len(lead), 0), span.end - len(lead)
            if start < end and self._withholds(value := text[start:end], span.kind):
                ranges.append((start, end))
                # A plain word may be a false alarm, which would then spread through the result.
                if span.kind in IDENTIFIERS and not value.isalpha() and (span.by == "pattern" or len(value) < 64):
                    self._note(value, span.kind)
        return ranges

    def _withholds(self, value: str, kind: SensitiveClass) -> bool:
        access = self.policy.sensitive.of(kind)
        action = Action(access.action)
        enforced = action.stops and any(self.policy.enforces(action, name) for name in self.namespaces)
        let_through = value in MASK or any(value in verdict.text for verdict in self.shown)
        return enforced and not let_through and not access.is_open(_NOBODYS, self.caller)

    def _note(self, value: str, kind: SensitiveClass) -> None:
        if value not in self._noted and MASK not in value and self._withholds(value, kind):
            self._noted.add(value)
            reading = Reading(values=(Span(start=0, end=len(value), kind=kind, by="model"),))
            self._values.add(Entry(0, _as_memory(value), datetime.now(UTC), reading, None))

    def _read(self, text: str) -> Iterator[Span]:
        for start, end, name in readable(text):
            words = f"{name}: {text[start:end]}" if name else text[start:end]
            template = _WITH_DIGITS.sub(lambda token: "1234" if len(token[0]) > 3 else "1", words)
            if words not in self._spans and self._harmless[template] < _ROWS_SAMPLED:
                self._spans[words] = list(self._sensitive(words, template, name))
                self._harmless[template] += not self._spans[words]
            shift = end - len(words)
            for span in self._spans.get(words, ()):
                yield span.model_copy(update={"start": max(span.start + shift, start), "end": span.end + shift})

    def _sensitive(self, words: str, template: str, name: str) -> Iterator[Span]:
        reader = self.store.reader
        reading = reader.read(_as_memory(words))[0]
        if reading.unread:
            yield Span(start=0, end=len(words), kind="secret", by="model")
        for span in reading.spans:
            if span.by != "model" or (name in self.passed_on and span.kind in ("number", "contact")):
                continue
            # The reader takes any random string for a secret, so the words around it must say so by themselves.
            doubted = span.kind == "secret" and not reader.is_foreign(words)
            if doubted and reader.encoder.encode([template])[0].kinds["secret"] < _ANNOUNCED:
                continue
            parts = [span]
            if span.kind in IDENTIFIERS:  # A sentence that only speaks of passwords holds none.
                values = [value for value in reading.values if span.start <= value.start and value.end <= span.end]
                parts = values or (parts if name or span.kind == "contact" else [])
            for part in parts:
                value = words[part.start : part.end]
                numeric = 2 * sum(map(str.isdigit, value)) > len(value)
                if (numeric or span.kind != "number") and not is_handle(words, part):
                    yield part


def masks_in(raw: str, seen: str) -> list[Range]:
    """The range of `raw` that each mask of `seen` stands for."""
    first, *pieces = seen.split(MASK)
    found, start = [], len(first)
    for number, piece in enumerate(pieces, start=1):
        end = len(raw) - len(piece) if number == len(pieces) else raw.index(piece, start + 1)
        found.append((start, end))
        start = end + len(piece)
    return found


def masked_outside_payloads(text: str, ranges: Sequence[Range]) -> str:
    """Encoded data holds short values by chance, and a mask would corrupt it."""
    if not ranges:
        return text
    encoded = bytearray(len(text))
    for run in _PAYLOAD.finditer(text):
        if text.endswith(";base64,", 0, run.start()) or sum(map(str.isupper, run[0])) > len(run[0]) / 5:
            encoded[run.start() : run.end()] = b"\1" * len(run[0])
    return masked(
        text, [(start, end) for start, end in ranges if end - start >= _NO_ACCIDENT or 0 in encoded[start:end]]
    )


def readable(text: str) -> Iterator[tuple[int, int, str]]:
    """The ranges that hold a sentence or a field's value, each with the field's name."""
    for line in _LINE.finditer(text):
        named = _NAMED.fullmatch(line[0]) if len(line[0]) < 200 else None
        if named and not _is_prose(named[2]):
            name, value = as_words(named[1]), named[2]
            handle = _HANDLE.search(name) and not _SENSITIVE_NAME.search(name)
            if not (handle or _FIGURE.fullmatch(value) or _SYNTAX.search(value) or MASK in value):
                yield line.start() + named.start(2), line.start() + named.end(2), name
            continue
        for start, end in passages(line[0]):
            if _is_prose(sentence := line[0][start:end]):
                indent = len(sentence) - len(sentence.lstrip())
                yield line.start() + start + indent, line.start() + start + len(sentence.rstrip()), ""


def _is_prose(text: str) -> bool:
    if _UNSPACED.search(text):
        return not _SYNTAX.search(text)
    tokens = text.split()
    words = sum(bool(_WORD.fullmatch(token)) for token in tokens)
    code = sum(bool(_SYNTAX.search(token)) for token in tokens)
    return words >= 3 and 2 * words >= len(tokens) and words > 4 * code and "  " not in text.strip()


def is_handle(text: str, span: Span) -> bool:
    before = as_words(text[max(0, span.start - 40) : span.start]).rpartition("\n")[2]
    handle = _HANDLE.search(before)
    if handle is None or span.kind not in IDENTIFIERS or _SENSITIVE_NAME.search(before):
        return False
    # A page's token is only called one, and one long id in ten has a card's checksum.
    by_accident = "token" in handle[0] if span.kind == "secret" else text[span.start : span.end].isdigit()
    return span.by != "pattern" or by_accident


def as_words(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|_+", " ", name).lower()


def _as_memory(text: str) -> Memory:
    """As a turn of conversation, which the reader screens before it reads, and holds to a higher bar than a note."""
    text = text.encode(errors="replace").decode()
    return Memory.model_construct(text=text, id="result", speaker="", trust="tool", metadata={})
