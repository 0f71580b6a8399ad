"""What an audit record keeps of its candidates' own words: only what someone with no role may see."""

from __future__ import annotations

import re
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any

from memguard.decision import Decision
from memguard.gate.inputs import Candidate, Matches, Range, RuleMatch
from memguard.gate.restrictions import protection_restrictions
from memguard.gate.text import masked
from memguard.index.masker import Masker
from memguard.memory import Caller, Key
from memguard.policy import Policy
from memguard.record import CUT, KeptDocument

_STRICTEST = Policy()
_WORD = re.compile(r"[^\W_]{4,}")
_TRIMMED = re.compile(r"\S(?:.*\S)?", re.DOTALL)
_LONGEST_SOURCE = 300
_NO_LABELS = {"id", "namespace", "text", "metadata"}
_IN_FREE_WORDS = ("source", "retrieval_terms", "governs", "examples", "speaker", "about", "thread")
Labels = Mapping[Key, dict[str, Any]]


def excerpt(text: str, hidden: Sequence[Range], kept: Sequence[Range]) -> str:
    """The masked text, or only its `kept` ranges if there are any. A cut can split a value, so masks come first."""
    parts = _joined(kept) or ((0, len(text)),)
    return CUT.join(masked(text, hidden, part) for part in parts) + CUT * (parts[-1][1] < len(text))


def masked_labels(candidates: Iterable[Candidate], masker: Masker) -> Labels:
    """All the labels of each wrapped document, and the source of each stored memory, which keeps the rest itself."""
    found = {}
    for candidate in candidates:
        memory = candidate.memory
        if memory.key in found or (candidate.arrival and not memory.source):
            continue
        wanted = {"source"} if candidate.arrival else None
        labels = memory.model_dump(mode="json", include=wanted, exclude=_NO_LABELS, exclude_defaults=True)
        lost = _words(memory.text) - _words(masked(memory.text, _guarded(candidate)))
        labels = with_masks(labels, masker, lost)
        found[memory.key] = labels | ({"source": labels["source"][-_LONGEST_SOURCE:]} if memory.source else {})
    return found


def with_masks(labels: dict[str, Any], masker: Masker, lost: Container[str] = ()) -> dict[str, Any]:
    """The labels, less guarded values and the `lost` words: a file's name can give away what its text withholds."""
    return labels | {name: _masked_label(labels[name], lost, masker) for name in _IN_FREE_WORDS if name in labels}


def wording(rule: RuleMatch) -> str:
    """The sentence that states the rule."""
    passages = rule.reading.passages
    within = (passages[rule.passage].start, passages[rule.passage].end) if passages else None
    return masked(rule.memory.text, _guarded(rule), within).strip()


def kept_documents(
    evidence: Iterable[Candidate], matches: Matches, decision: Decision, labels: Labels
) -> tuple[KeptDocument, ...]:
    """The documents of a wrapped retriever, in the order in which the gate ranked them."""
    stopped = any(verdict.action.stops for verdict in decision.rules)
    found: dict[Key, Candidate] = {}
    for candidate in (*evidence, *matches.rules):
        if not candidate.arrival:
            found.setdefault(candidate.memory.key, candidate)
    return tuple(_kept(c, labels[key], under_rule=stopped or key in matches.guards) for key, c in found.items())


def _kept(candidate: Candidate, labels: dict[str, Any], *, under_rule: bool) -> KeptDocument:
    memory = candidate.memory
    # Nothing says which words a rule guards, so where one stops the turn, only the rules themselves are kept.
    hidden = _joined([*_guarded(candidate), *(_all_but_rules(candidate) if under_rule else ())])
    return KeptDocument(
        id=memory.id,
        text=masked(memory.text, hidden),
        labels={**labels, "trust": memory.trust},
        hidden=hidden,
        reading=candidate.reading.model_dump(mode="json", exclude_defaults=True) if hidden else None,
    )


def _guarded(candidate: Candidate) -> list[Range]:
    memory, reading = candidate.memory, candidate.reading
    if candidate.repeats_opened or reading.unread or not Caller().may_see(memory):
        return [(0, len(memory.text))]
    labelled = (restriction.hides for restriction in protection_restrictions(candidate, Caller(), _STRICTEST))
    return [*((span.start, span.end) for span in (*reading.spans, *candidate.echoes)), *filter(None, labelled)]


def _all_but_rules(candidate: Candidate) -> list[Range]:
    text, reading = candidate.memory.text, candidate.reading
    rules = _joined((reading.passages[i].start, reading.passages[i].end) for i in reading.rules_in(candidate.memory))
    edges = [0, *(edge for rule in rules for edge in rule), len(text)]
    between = (_TRIMMED.search(text, start, end) for start, end in zip(edges[::2], edges[1::2], strict=True))
    return [words.span() for words in between if words]


def _joined(ranges: Iterable[Range]) -> tuple[Range, ...]:
    """In order, with those that touch made one, as `masked` gives them one mask."""
    joined: list[Range] = []
    for start, end in sorted(ranges):
        if joined and start <= joined[-1][1]:
            joined[-1] = (joined[-1][0], max(end, joined[-1][1]))
        elif start < end:
            joined.append((start, end))
    return tuple(joined)


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text.casefold()))


def _masked_label(value: Any, lost: Container[str], masker: Masker) -> Any:
    if isinstance(value, dict):
        return {k: v if k == "action_types" else _masked_label(v, lost, masker) for k, v in value.items()}
    if isinstance(value, list):
        return [_masked_label(inner, lost, masker) for inner in value]
    return masker.for_record(value, [word.span() for word in _WORD.finditer(value) if word[0].casefold() in lost])
