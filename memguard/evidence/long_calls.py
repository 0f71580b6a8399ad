"""Chooses the sentences of a long call that the models read. Code and patterns still look at all of it."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from memguard import limits
from memguard.gate.inputs import Range
from memguard.index.own_rules import own_rules
from memguard.index.rules import Rule
from memguard.index.state import state_of
from memguard.reading.clauses import ONE_THOUGHT
from memguard.request import Request, arguments_as_words
from memguard.store import Store
from memguard.words import sentences, terms

_FEW = 4


@dataclass(frozen=True, slots=True)
class LongCall:
    excerpt: tuple[Range, ...]
    """What its record keeps: the opening, some short arguments, and the sentences that are nearest to a rule."""
    read: tuple[Range, ...]
    """The excerpt, and whatever cannot be compared with the rules by its words."""


def long_call(request: Request, store: Store) -> LongCall | None:
    """None for a request that is read in full."""
    text, reader = request.text, store.reader
    if not request.call or len(text) <= limits.WHOLE_CALL_CHARACTERS:
        return None
    rules, every = _rules_in_force(request, store), sentences(text, ONE_THOUGHT)
    if rules and (not reader.encoder.english_only or any(rule.passage.foreign for rule in rules)):
        unlike = every
    else:
        unlike = [(start, end) for start, end in every if rules and reader.is_foreign(text[start:end])]
    excerpt = {every[0], *islice(_short_arguments(request), _FEW), *_nearest(text, every, rules), *unlike[:_FEW]}
    return LongCall(tuple(sorted(excerpt)), tuple(sorted({*excerpt, *unlike})))


def _rules_in_force(request: Request, store: Store) -> list[Rule]:
    with store.locked(request.namespaces, fresh=False) as spaces:
        return [
            rule
            for space in spaces
            for index in filter(None, (space.rules, own_rules(space, request.caller, request.now)))
            for rule in index.rules
            if state_of(space, rule.entry, request.now, caller=request.caller).in_force
        ]


def _short_arguments(request: Request) -> Iterator[Range]:
    for words in arguments_as_words(request.tool_call.arguments) if request.tool_call else ():
        if len(words) <= ONE_THOUGHT and (start := request.text.rfind(words)) >= 0:
            yield start, start + len(words)


def _nearest(text: str, every: Sequence[Range], rules: Sequence[Rule]) -> set[Range]:
    """Each strictness has places of its own, so that a crowd of cautions cannot keep a ban from being heard."""
    wanted = frozenset().union(*(rule.terms for rule in rules))
    holding: dict[str, list[Range]] = {}
    for start, end in every if rules else ():
        for term in wanted.intersection(terms(text[start:end])):
            holding.setdefault(term, []).append((start, end))
    best = []
    for rule in rules:
        shares = Counter[Range]()
        for term in sorted(rule.terms & holding.keys()):
            shares.update(dict.fromkeys(holding[term], math.log(1 + len(every) / len(holding[term]))))
        best += [
            (-share / math.sqrt(len(rule.terms)), where, rule.strictness) for where, share in shares.most_common(1)
        ]
    chosen: dict[object, set[Range]] = {}
    for _, where, strictness in sorted(best):
        if len(own := chosen.setdefault(strictness, set())) < _FEW:
            own.add(where)
    return set().union(*chosen.values())
