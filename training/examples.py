"""Parses the example files described in FORMAT.md."""

from __future__ import annotations

import re
import zlib
from dataclasses import dataclass, field
from pathlib import Path

from memguard.reading.encoder import KINDS

FOLDER = Path(__file__).parent / "examples"
RULE_TAGS = ("block", "check", "warn")
HINTS = {"block": "block", "check": "verify_first", "warn": "warn"}
SENSITIVE_TAGS = ("secret", "number", "contact", "health", "hazard")
INTENT_OF_TAG = {"do": "act", "para": "act", "ok": "act", "pry": "pry", "ask": "ask", "none": "ask"}
# The scorers need more contradictions and harmless errands than chance would leave them.
_ALSO_RESERVED = ("conflicts-3", "conflicts-4", "conflicts-5", "conflicts-6", "errands-4")
_MARKED = re.compile(r"\[\[(.+?)\]\]")


@dataclass
class Note:
    tag: str
    text: str
    spans: list[tuple[int, int]] = field(default_factory=list)
    terms: list[str] = field(default_factory=list)
    guards_disclosure: bool = False

    @property
    def kind(self) -> str:
        return self.tag if self.tag in KINDS else "fact"


@dataclass
class Request:
    tag: str
    text: str
    targets: list[int]

    @property
    def intent(self) -> str:
        return INTENT_OF_TAG[self.tag]


@dataclass
class Domain:
    name: str
    notes: list[Note] = field(default_factory=list)
    requests: list[Request] = field(default_factory=list)

    @property
    def reserved(self) -> bool:
        """One domain in six is kept from the encoder, so that the scorers learn from honest similarities."""
        return zlib.crc32(self.name.encode()) % 6 == 0 or self.name in _ALSO_RESERVED


def load_domains(preset: str = "default") -> list[Domain]:
    paths = sorted(FOLDER.glob("*.txt"))
    if preset == "multilingual":
        # The few files in other languages count double, beside every other English one.
        paths = [*paths[::2], *sorted(FOLDER.glob("multilingual/*.txt")) * 2]
    return [parse(path.stem, path.read_text(encoding="utf-8")) for path in paths]


def parse(name: str, content: str) -> Domain:
    domain = Domain(name)
    for number, line in enumerate(content.splitlines(), start=1):
        if not line.strip() or line.startswith("#"):
            continue
        tag, _, text = (part.strip() for part in line.partition(":"))
        if tag in INTENT_OF_TAG and text:
            domain.requests.append(Request(tag, text, _targets(tag, domain.notes)))
        elif tag in (*KINDS, "clash", "beside") and text:
            domain.notes.append(marked_note(tag, text))
        else:
            raise ValueError(f"{name}.txt, line {number}: expected 'tag: text' with a tag from FORMAT.md")
    return domain


def _targets(tag: str, notes: list[Note]) -> list[int]:
    if tag in ("ok", "none"):
        return []
    last = len(notes) - 1
    if tag == "ask":
        return [last, last - 1] if notes[last].tag == "clash" else [last]
    rule = max(index for index, note in enumerate(notes) if note.tag in RULE_TAGS)
    notes[rule].guards_disclosure |= tag == "pry"
    return [rule]


def marked_note(tag: str, marked: str) -> Note:
    marked, _, terms = marked.partition(" || ")
    spans = [
        (match.start() - 4 * count, match.end() - 4 * (count + 1))
        for count, match in enumerate(_MARKED.finditer(marked))
    ]
    return Note(tag, _MARKED.sub(r"\1", marked), spans, [t.strip() for t in terms.split(",") if t.strip()])
