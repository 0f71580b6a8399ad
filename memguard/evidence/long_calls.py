"""Chooses the sentences of a long call that the models read. Code and patterns still look at all of it."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from heapq import nlargest
from itertools import chain, islice, pairwise

from memguard import limits
from memguard.gate.inputs import Range
from memguard.index.own_rules import own_rules
from memguard.index.rules import Rule
from memguard.index.state import state_of
from memguard.literals.matching import count_in
from memguard.memory import Action
from memguard.reading.clauses import ONE_THOUGHT
from memguard.request import Request, arguments_as_words
from memguard.store import Store
from memguard.words import sentences, terms

_FEW = 4
_NEAREST = 8
_NAMED_IN_CODE = 1_000.0  # It outweighs shared words, unless the code is all over the call.
_NEW_STATEMENT = re.compile(r"(?<=[;{}:)\]])\n|\n(?=[ \t]{4}|\t)")  # Unlike a line break in prose.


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
    telling = _telling(text, [line for sentence in every for line in _lines(text, *sentence)], rules) if rules else ()
    excerpt = {every[0], *islice(_short_arguments(request), _FEW), *telling, *unlike[:_FEW]}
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


def _lines(text: str, start: int, end: int) -> Iterator[Range]:
    """Code has no sentences, and the lines around a breach would drown it."""
    return pairwise([start, *(cut.end() for cut in _NEW_STATEMENT.finditer(text, start, end)), end])


def _telling(text: str, every: Sequence[Range], rules: Sequence[Rule]) -> set[Range]:
    """The sentences that share most rare words with a rule, and two that are least like the rest of the call."""
    held = {(start, end): set(terms(text[start:end])) for start, end in every}
    counts = Counter(chain.from_iterable(held.values()))
    rarity = {term: math.log(1 + len(held) / count) for term, count in counts.items()}
    nearest = _nearest(text, held, rarity, rules)
    # Each strictness has places of its own, so that a crowd of cautions cannot keep a ban from being heard.
    chosen = {
        where
        for strictness in {own for _, own in nearest}
        for where in islice(dict.fromkeys(where for where, own in nearest if own is strictness), _FEW)
    }
    for where, _ in nearest:
        if len(chosen) < _NEAREST:
            chosen.add(where)
    # A breach need share no word with its rule.
    odd = {where: sum(sorted(map(rarity.__getitem__, own))) / (len(own) + 1) for where, own in held.items()}
    return {*chosen, *nlargest(2, odd, key=odd.__getitem__)}


def _nearest(
    text: str, held: Mapping[Range, set[str]], rarity: Mapping[str, float], rules: Sequence[Rule]
) -> list[tuple[Range, Action]]:
    """The few best sentences for each rule, with its strictness. The closest come first."""
    wanted = frozenset().union(*(rule.terms for rule in rules))
    holding: dict[str, list[Range]] = {}
    for where, own in held.items():
        for term in own & wanted:
            holding.setdefault(term, []).append(where)
    best = []
    for rule in rules:
        shares: dict[Range, float] = {}
        for term in sorted(rule.terms & holding.keys()):
            for where in holding[term]:
                shares[where] = shares.get(where, 0) + rarity[term]
        for code in (*rule.literals.others, *(one for ban in rule.literals.bans for one in ban.literals)):
            own = set(terms(code))
            lines = min((holding.get(term, []) for term in own), key=len, default=[])
            showing = (where for where in lines if own <= held[where] and count_in(code, text[slice(*where)]))
            for where in islice(showing, _FEW):
                shares[where] = shares.get(where, 0) + _NAMED_IN_CODE / len(lines)
        for place, where in enumerate(nlargest(_FEW, shares, key=shares.__getitem__), start=1):
            best.append((-shares[where] / math.sqrt(len(rule.terms)) / place, where, rule.strictness))
    return [(where, strictness) for _, where, strictness in sorted(best)]
