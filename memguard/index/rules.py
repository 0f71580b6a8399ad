"""The rules of a namespace: one for each passage that governs requests."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from memguard.index.entry import Entry
from memguard.index.growing import Growing
from memguard.memory import Action, Governs
from memguard.models import Vectors
from memguard.reading.amounts import Limit, limits
from memguard.reading.types import Passage, declared_rule, rule_strictness
from memguard.words import terms

_UNLABELLED = 0.4
_HINTED = 0.15  # Enough where the owner gave a scope or called it a policy.
_SHORT = 400

Phrase = tuple[str, tuple[str, ...]]
"""A `governs` term as written, and as index terms."""


@dataclass(frozen=True, slots=True, eq=False)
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


def rules_of(entry: Entry) -> Iterator[Rule]:
    """Below the owner, wording and labels restrict only the memory that holds them."""
    memory = entry.memory
    if memory.trust != "owner" or entry.passage_vectors is None or memory.declared_retired:
        return
    scope = memory.governs or Governs()
    for index in _ruling_passages(entry):
        passage = entry.reading.passages[index]
        text = memory.text[passage.start : passage.end]
        yield Rule(
            entry=entry,
            index=index,
            strictness=rule_strictness(memory, passage),
            vector=entry.passage_vectors[index],
            terms=frozenset(terms(" ".join([text, *scope.any_terms, *scope.all_terms, *memory.retrieval_terms]))),
            limits=tuple(limits(text)),
            any_of=_phrases(scope.any_terms),
            all_of=_phrases(scope.all_terms),
            none_of=_phrases(scope.excluded_terms),
        )


def _ruling_passages(entry: Entry) -> list[int]:
    memory, passages = entry.memory, entry.reading.passages
    declared = declared_rule(memory) or (memory.allowed_action_hint or Action.ANSWER).protective
    if declared and len(memory.text) <= _SHORT:
        return list(range(len(passages)))
    hinted = memory.governs or memory.examples or memory.memory_type in ("policy", "correction")
    read = [index for index, p in enumerate(passages) if p.rule >= (_HINTED if hinted else _UNLABELLED)]
    return read or (list(range(len(passages))) if declared else [])


def _phrases(written: Sequence[str]) -> tuple[Phrase, ...]:
    return tuple((phrase, found) for phrase in written if (found := tuple(terms(phrase))))


class RuleIndex:
    def __init__(self) -> None:
        self.rules: list[Rule] = []
        self.with_examples: list[Rule] = []
        self.on_disclosure: list[int] = []
        self.by_term: dict[str, list[Rule]] = {}
        self.vectors = Growing(np.float32)

    def add(self, entry: Entry) -> None:
        for rule in rules_of(entry):
            if rule.passage.disclosure >= 0.5 and rule.strictness is not Action.WARN:
                self.on_disclosure.append(len(self.rules))
            self.rules.append(rule)
            self.vectors.extend(rule.vector[None])
            for term in {found[0] for _, found in (*rule.any_of, *rule.all_of)}:
                self.by_term.setdefault(term, []).append(rule)
            if entry.memory.examples:
                self.with_examples.append(rule)
