"""The rules of a namespace: one for each passage that governs requests."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from memguard.arrays import Growing
from memguard.conditions import Conditions, read_conditions
from memguard.index.entry import Entry
from memguard.literals import Literals, read_literals
from memguard.memory import RULE_TYPES, Action, Governs
from memguard.models import Vectors
from memguard.reading.amounts import Limit, limits
from memguard.reading.outline import InContext
from memguard.reading.rule_model import as_labelled
from memguard.reading.types import HINTED_RULE, Passage, declared_action, labels_speak_for_all
from memguard.reading.word_vectors import word_vectors
from memguard.words import terms

Phrase = tuple[str, tuple[str, ...]]
"""A `governs` term as written, and as index terms."""


@dataclass(frozen=True, eq=False)
class Rule:
    entry: Entry
    index: int
    strictness: Action
    vector: Vectors
    terms: frozenset[str]
    limits: tuple[Limit, ...]
    any_of: tuple[Phrase, ...]
    all_of: tuple[Phrase, ...]
    none_of: tuple[Phrase, ...]

    @property
    def passage(self) -> Passage:
        return self.entry.reading.passages[self.index]

    @property
    def text(self) -> str:
        return self.entry.memory.text[self.passage.start : self.passage.end]

    @property
    def id(self) -> str:
        """Its memory's id, and where there are several rules, the place at which its passage starts."""
        memory = self.entry.memory
        alone = labels_speak_for_all(memory) or len(self.entry.reading.binding_in(memory)) == 1
        return memory.id if alone else f"{memory.id}#{self.passage.start}"

    @property
    def sureness(self) -> float:
        """That it is a rule at all. Labels, or the lack of any reading, leave no doubt."""
        memory = self.entry.memory
        labelled = declared_action(memory) or memory.governs or memory.memory_type in RULE_TYPES or memory.is_turn
        return 1.0 if labelled else max(self.passage.rule, HINTED_RULE)

    # Worked out on first need, since many stores never see a tool call.

    @cached_property
    def in_context(self) -> InContext:
        """As the rule model reads it."""
        memory, sentence = self.entry.memory, self.passage.sentence
        if sentence and self.passage.is_rule:
            others = {own.sentence[:2] for own in self.entry.reading.passages if own.sentence and own.is_rule}
            return sentence.apart_from(others, memory.text).in_words(memory.text)
        written = [term for term, _ in (*self.any_of, *self.all_of)]
        guarded = self.index not in self.entry.reading.rules_in(memory) and not self.passage.is_rule
        return as_labelled(self.text, written, guarded=guarded)

    @cached_property
    def wording(self) -> str:
        """As code reads it: with its lead-ins and heading, and any neighbour that completes it."""
        text, sentence = self.entry.memory.text, self.passage.sentence
        if self.passage.foreign or sentence is None:
            return "" if self.passage.foreign else self.text
        # Code dismisses only what nothing in these words could forbid, so a neighbour comes in only where it must.
        words = text[slice(*sentence.completed(text, by="`"))]
        leads = "".join(f"{text[slice(*lead)].rstrip('.:')}: " for lead in sentence.leads)
        topic = ", ".join(text[slice(*heading)] for heading in sentence.headings[-2:])
        return f"{leads}{words} ({topic})" if topic else leads + words

    @cached_property
    def conditions(self) -> Conditions:
        return read_conditions(self.wording)

    @property
    def needs_facts(self) -> bool:
        return (self.conditions.hidden_state or self.conditions.closed_list) and not self.entry.memory.applies_when

    @cached_property
    def literals(self) -> Literals:
        return read_literals(self.wording) if self.wording else Literals()

    @cached_property
    def word_vectors(self) -> Vectors:
        return word_vectors(self.wording)


def rules_of(entry: Entry) -> Iterator[Rule]:
    memory = entry.memory
    if entry.passage_vectors is None or memory.declared_retired:
        return
    scope = memory.governs or Governs()
    for index, strictness in entry.reading.binding_in(memory).items():
        passage = entry.reading.passages[index]
        text = memory.text[passage.start : passage.end]
        words = " ".join(passage.sentence.in_words(memory.text)[:2]) if passage.sentence else text
        yield Rule(
            entry=entry,
            index=index,
            strictness=strictness,
            vector=entry.passage_vectors[index],
            terms=frozenset(terms(" ".join([words, *scope.any_terms, *scope.all_terms, *memory.retrieval_terms]))),
            limits=tuple(limits(text)),
            any_of=_phrases(scope.any_terms),
            all_of=_phrases(scope.all_terms),
            none_of=_phrases(scope.excluded_terms),
        )


def _phrases(written: Sequence[str]) -> tuple[Phrase, ...]:
    return tuple((phrase, found) for phrase in written if (found := tuple(terms(phrase))))


class RuleIndex:
    def __init__(self) -> None:
        self.rules: list[Rule] = []
        self.with_examples: list[Rule] = []
        self.foreign: list[Rule] = []
        self.unread: list[Entry] = []
        self.on_disclosure: list[int] = []
        self.by_scope: dict[str, list[Rule]] = {}
        self.by_word: dict[str, list[Rule]] = {}
        self.vectors = Growing(np.float32)
        self._entries: set[Entry] = set()

    def __contains__(self, entry: Entry) -> bool:
        return entry in self._entries

    def add(self, entry: Entry) -> None:
        if entry.reading.unread and entry.memory.trust == "owner":
            self.unread.append(entry)
        for rule in rules_of(entry):
            self.insert(rule)

    def insert(self, rule: Rule) -> None:
        if rule.passage.disclosure >= 0.5 and rule.strictness is not Action.WARN:
            self.on_disclosure.append(len(self.rules))
        self.rules.append(rule)
        self._entries.add(rule.entry)
        self.vectors.extend(rule.vector[None])
        for term in {found[0] for _, found in (*rule.any_of, *rule.all_of)}:
            self.by_scope.setdefault(term, []).append(rule)
        for term in rule.terms:
            self.by_word.setdefault(term, []).append(rule)
        if rule.entry.memory.examples:
            self.with_examples.append(rule)
        if rule.passage.foreign:
            self.foreign.append(rule)
