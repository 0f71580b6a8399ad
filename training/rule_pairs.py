"""Turns the labelled rulebooks and notes into what the rule model learns from: sentences, and acts put to them."""

from __future__ import annotations

import math
import random
import re
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import NamedTuple

from memguard.acts import wording
from memguard.acts.act import Act, parse_act
from memguard.conditions.comparisons import with_comparisons
from memguard.importing import read_file
from memguard.memory import Memory
from memguard.reading.encoder import Encoded, EnglishEncoder
from memguard.reading.outline import InContext, Sentence, outline
from memguard.reading.rule_model import as_labelled
from memguard.words import terms
from training.examples import RULE_TAGS, Domain
from training.rulebooks import MarkedRule, Rulebook, request_of

_RELATION_OF_CASE = {"breaks": "breaks", "order": "breaks", "spared": "spared", "unknown": "unknown"}
_SOUNDS_LIKE_A_RULE = 0.15
_RIVALS = 6
_ENCODER = EnglishEncoder()


class Item(NamedTuple):
    sentence: InContext
    kind: str
    act: str = ""
    relation: str = ""
    """Empty, like `act`, for a sentence alone."""


class Line(NamedTuple):
    sentence: InContext
    kind: str
    rule: object = None
    """What cases name it by."""


@dataclass(frozen=True)
class Asked:
    """One act, with the rule that it was written for and the other sentences that a search would put forward."""

    own: list[Item]
    rivals: list[Item]

    def some_rivals(self, count: int, rng: random.Random) -> list[Item]:
        """The nearest are the likeliest to be drawn."""
        drawn = sorted(range(len(self.rivals)), key=lambda place: rng.random() * (place + 1))[:count]
        return [self.rivals[place] for place in drawn]


@cache
def encoded(text: str) -> Encoded:
    return _ENCODER.encode([text])[0]


def imported(book: Rulebook) -> list[Memory]:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "rulebook.md")
        file.write_text(book.text, encoding="utf-8")
        return [entry.memory for entry in read_file(file).entries]


def marked_sentences(text: str, rules: Sequence[MarkedRule]) -> Iterator[tuple[Sentence, MarkedRule | None]]:
    """Each sentence of a rulebook or of a note from it, with the rule that covers most of it, if any."""
    found = [(rule, at.span()) for rule in rules for at in _pattern(rule.text).finditer(text)]
    for sentence in outline(text):
        shares = [(min(end, sentence.end) - max(start, sentence.start), rule) for rule, (start, end) in found]
        own = [rule for share, rule in shares if share >= min(len(rule.text), sentence.end - sentence.start) / 2]
        for rule in own or [None]:  # type: ignore[list-item]
            yield sentence, rule


@cache
def _pattern(rule: str) -> re.Pattern[str]:
    return re.compile(r"(?<!\w)" + r"[\s>]+".join(map(re.escape, rule.split())))


def from_rulebook(book: Rulebook, *, whole: bool) -> tuple[list[Item], list[Asked]]:
    """`whole` reads it as `add` would, and otherwise as `import` would."""
    texts = [book.text] if whole else [memory.text for memory in imported(book)]
    lines = [
        Line(sentence.in_words(text), rule.action if rule else "none", rule)
        for text in texts
        for sentence, rule in marked_sentences(text, book.rules)
    ]
    asked = [
        _asked(parse_act(request_of(case, book)), case.rule, _RELATION_OF_CASE.get(case.kind, "other"), lines)
        for case in book.cases
    ]
    return [Item(line.sentence, line.kind) for line in lines], asked


def from_domain(domain: Domain, rng: random.Random) -> tuple[list[Item], list[Asked]]:
    """A note of several sentences has one tag, so the encoder says which of them is the rule."""
    lines, alone = [], []
    for place, note in enumerate(domain.notes):
        sentences = [sentence.in_words(note.text) for sentence in outline(note.text)]
        if note.tag not in RULE_TAGS:
            alone += [Item(sentence, "none") for sentence in sentences if note.tag != "hazard"]
            if rng.random() < 0.2:
                lines.append(Line(as_labelled(note.text, guarded=True), "none", place))
            continue
        own = max(sentences, key=lambda sentence: _rule_chance(sentence.own))
        alone.append(Item(own, note.tag))
        lines.append(Line(as_labelled(note.text, note.terms) if rng.random() < 0.35 else own, note.tag, place))
    asked = []
    for request in domain.requests:
        act = Act(request.text, (), datetime.now(UTC))
        others = [line for line in lines if line.rule not in request.targets[1:]]
        asked.append(_asked(act, request.targets[0] if request.targets else None, "breaks", others))
    return alone, asked


def _asked(act: Act, rule: object, relation: str, lines: list[Line]) -> Asked:
    words = f"{wording.heading(act)} {wording.body(act)}"
    own = [line for line in lines if rule is not None and line.rule == rule]
    taken = {line.sentence for line in own}
    # The sentences beside a broken rule often restate it, and would teach that it is not broken.
    taken |= {line.sentence for line in lines for one in own if relation != "other" and _beside(line, one)}
    others = [line for line in lines if line.sentence not in taken and _may_be_rule(line)]
    vector, asked = encoded(act.text).vector, set(terms(words))

    def nearness(line: Line) -> float:
        held = _terms(line.sentence.own)
        overlap = len(asked & held) / math.sqrt(len(held) + 1)
        return float(encoded(line.sentence.own).vector @ vector) + 0.2 * overlap - 0.05 * (line.kind == "none")

    rivals = sorted(others, key=nearness, reverse=True)[:_RIVALS]

    def put_to(line: Line, relation: str) -> Item:
        return Item(line.sentence, line.kind, with_comparisons(words, line.sentence.own), relation)

    return Asked([put_to(line, relation) for line in own[:1]], [put_to(line, "other") for line in rivals])


def _beside(line: Line, rule: Line) -> bool:
    return line.kind == "none" and rule.sentence.own in (line.sentence.before + line.sentence.after)


def _may_be_rule(line: Line) -> bool:
    return line.rule is not None or _rule_chance(line.sentence.own) >= _SOUNDS_LIKE_A_RULE


def _rule_chance(text: str) -> float:
    return sum(encoded(text).kinds[tag] for tag in RULE_TAGS)


@cache
def _terms(text: str) -> frozenset[str]:
    return frozenset(terms(text))
