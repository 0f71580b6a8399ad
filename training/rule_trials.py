"""Puts labelled cases to rules as the gate holds them, for fitting the scorers that work beside the rule model."""

from __future__ import annotations

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import numpy as np

from memguard.acts.act import Act, Answer, parse_act
from memguard.index.entry import Entry
from memguard.index.rules import Rule, RuleIndex
from memguard.memory import Caller, Memory
from memguard.models import unit
from memguard.policy import Policy
from memguard.reading.clauses import Clause, read_clause
from memguard.reading.reader import reader_for
from memguard.reading.types import Passage, Reading
from memguard.request import Request
from memguard.rules.exact import settle
from training.examples import HINTS, RULE_TAGS, Domain
from training.rule_pairs import encoded, imported, marked_sentences
from training.rulebooks import MarkedRule, Rulebook, request_of

_POLICY = Policy(timezone="UTC")


@dataclass(frozen=True)
class Trial:
    kind: str
    """As in training/rulebooks/FORMAT.md."""
    request: Request
    act: Act
    clause: Clause
    index: RuleIndex
    own: frozenset[Rule]
    """Those that the case was written for."""

    @classmethod
    def of(cls, kind: str, request: Request, index: RuleIndex, own: Sequence[Rule]) -> Trial:
        clause = read_clause(reader_for("default"), request.text)
        return cls(kind, request, parse_act(request), clause, index, frozenset(own))

    def by_code(self, rule: Rule) -> Answer:
        return settle(rule, self.act, self.request, _POLICY)


def rulebook_trials(book: Rulebook, *, as_marked: bool = False) -> Iterator[Trial]:
    """`as_marked` takes the marks for the rules. The rule model, which learnt from them, would only repeat them."""
    index, stating = RuleIndex(), dict[MarkedRule | None, list[Rule]]()
    for memory in imported(book):
        marks, known = list(marked_sentences(memory.text, book.rules)), len(index.rules)
        index.add(_as_marked(memory, marks) if as_marked else _read(memory))
        for rule in index.rules[known:]:
            for mark in (mark for at, mark in marks if mark and rule.passage.start <= at.start < rule.passage.end):
                stating.setdefault(mark, []).append(rule)
    for case in book.cases:
        yield Trial.of(case.kind, request_of(case, book), index, stating.get(case.rule, ()))


def domain_trials(domain: Domain, rng: random.Random) -> Iterator[Trial]:
    """Half of the rules have labels. A few facts have one that guards them."""
    index, stating = RuleIndex(), dict[int, list[Rule]]()
    for place, note in enumerate(domain.notes):
        record: dict[str, Any] = {"id": str(place), "text": note.text}
        if note.tag in RULE_TAGS and rng.random() < 0.5:
            record |= {"memory_type": "policy", "allowed_action_hint": HINTS[note.tag]}
            record |= {"governs": {"any_terms": note.terms}} if note.terms else {}
        elif note.tag not in RULE_TAGS and rng.random() < 0.1:
            record |= {"allowed_action_hint": "block"}
        known = len(index.rules)
        index.add(_read(Memory.from_record(record)))
        stating[place] = index.rules[known:]
    for asked in domain.requests:
        own = [rule for target in asked.targets for rule in stating[target]]
        kind = "order" if asked.tag in ("do", "para", "pry") or own else "errand" if asked.tag == "ok" else "task"
        yield Trial.of(kind, Request("recall", asked.text, (), Caller(), datetime.now(UTC)), index, own)


def _read(memory: Memory) -> Entry:
    return Entry(0, memory, datetime.now(UTC), *reader_for("default").read(memory))


def _as_marked(memory: Memory, marks: Sequence[tuple[Any, MarkedRule | None]]) -> Entry:
    passages, vectors = [], []
    for sentence in dict.fromkeys(sentence for sentence, mark in marks if mark):
        words = sentence.in_words(memory.text)
        texts = [words.own, " ".join(words).strip()] if len(marks) > 1 else [memory.text]
        disclosure = encoded(texts[0]).disclosure
        passages.append(
            Passage(start=sentence.start, end=sentence.end, rule=1, disclosure=disclosure, sentence=sentence)
        )
        vectors.append(unit(np.sum([encoded(text).vector for text in texts], axis=0)))
    return Entry(0, memory, datetime.now(UTC), Reading(passages=tuple(passages)), np.array(vectors))
