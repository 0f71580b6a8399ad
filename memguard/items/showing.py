"""Applies the gate's verdict to an item."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

from memguard.decision import Decision, ReasonCode, Verdict
from memguard.evidence.closest import closest_passages
from memguard.evidence.finding import Found, as_evidence
from memguard.evidence.hit import Hit
from memguard.gate.decide import decide
from memguard.gate.inputs import Evidence, Matches, Range
from memguard.gate.render import joined
from memguard.gate.restrictions import evidence_restrictions
from memguard.gate.text import MASK, masked
from memguard.index.documents import document_id
from memguard.index.masker import Masker
from memguard.index.view import View
from memguard.items import fields
from memguard.items.fields import Value
from memguard.items.forgetting import Forgetting
from memguard.items.versions import Path, Version, path_of
from memguard.memory import Key
from memguard.reading.clauses import Clause
from memguard.request import Request
from memguard.results import masked_outside_payloads, masks_in
from memguard.rules.matching import match_rules

_TAG = 12
_SHORTEST = 3


@dataclass(frozen=True, slots=True)
class ShownItem:
    """An item as one caller may see it. `verdict` and `decision` are for the application, since they name its place."""

    path: Path
    key: str
    value: Value
    created_at: datetime
    updated_at: datetime
    score: float | None
    verdict: Verdict
    decision: Decision
    forgotten: frozenset[str] = frozenset()
    """What was masked at its writer's request, which the gate knows nothing of."""


def alias(secret: bytes, name: str, shown: str) -> str:
    """A masked key or label gets a tag, by which it can still be told from others and found again."""
    return name if shown == name else f"{shown}~{document_id(secret, f'item {name}')[-_TAG:]}"


def is_alias_of(secret: bytes, name: str, shown: str) -> bool:
    return MASK in shown and shown.endswith(alias(secret, name, ""))


def shown_path(secret: bytes, namespace: str, mask: Callable[[str], str]) -> Path:
    return tuple(alias(secret, label, mask(label)) for label in path_of(namespace))


def as_shown(decision: Decision, items: Sequence[ShownItem]) -> Decision:
    """The decision for the record, which must not say that the caller got what is forgotten."""
    context, verdicts = decision.context, {verdict.key: verdict for verdict in decision.evidence}
    for item in items:
        if item.forgotten and item.verdict.key in verdicts and (text := item.verdict.text):
            found = (own.span() for words in item.forgotten for own in re.finditer(re.escape(words), text))
            shown = masked(text, found)
            verdicts[item.verdict.key] = item.verdict.model_copy(update={"text": shown})
            context = context.replace(joined([text]), joined([shown]))
    return decision.model_copy(update={"context": context, "evidence": tuple(verdicts.values())})


@dataclass(frozen=True)
class Gate:
    """One request's way through the gate. Like its view, it is valid only while the store is locked."""

    request: Request
    view: View
    clauses: tuple[Clause, ...]
    matches: Matches
    """The rules that the request's words meet."""
    secret: bytes

    @cached_property
    def _forgetting(self) -> Forgetting:
        return Forgetting(self.view)

    def judge(self, decision_id: str, hits: Sequence[Hit]) -> tuple[list[Evidence], Matches, Decision]:
        evidence = [as_evidence(hit, self.request, self.view) for hit in hits]
        matches = replace(self.matches, guards=self._guards(hits, evidence))
        return evidence, matches, decide(decision_id, self.request, evidence, matches, self.view.policy)

    def rehearse(self, version: Version) -> ShownItem:
        """What the caller would get with no verification. Nothing is recorded, so it must never be returned."""
        [evidence], _, decision = self.judge("", [Hit(version.entry)])
        return self.show(version, evidence, decision, None)

    def show(self, version: Version, evidence: Evidence, decision: Decision, score: float | None) -> ShownItem:
        memory, stored = evidence.memory, version.stored
        verdict = next(own for own in (*decision.evidence, *decision.rules) if own.key == memory.key)
        hidden = self._hidden(evidence, verdict)
        by_field, own_values = fields.ranges_by_field(stored.pieces, hidden), _values_within(evidence, hidden)
        released = frozenset([memory.key] if verdict.released else [])

        def mask(text: str, ranges: Sequence[Range] = ()) -> str:
            repeats = masks_in(text, Masker(self.view).for_model(text, released))
            repeats += (found.span() for value in own_values for found in value.finditer(text))
            return masked_outside_payloads(text, [*ranges, *repeats])

        lost, forgotten = self._forgetting.lost(version), set[str]()

        def mask_field(number: int, name: str, text: str) -> str:
            ranges = lost.ranges(text, is_value=bool(number and name))
            forgotten.update(text[start:end] for start, end in ranges)
            return mask(text, [*by_field.get(number, ()), *ranges])

        key, value = fields.rewritten(stored.key, stored.value or {}, mask_field)
        if verdict.withheld and any(_hides_all(reason.code, reason.field) for reason in verdict.reasons):
            value = dict.fromkeys(value, MASK)
        path = shown_path(self.secret, memory.namespace, mask)
        key = alias(self.secret, stored.key, key)
        times = stored.created_at, stored.updated_at
        return ShownItem(path, key, value, *times, score, verdict, decision, frozenset(forgotten))

    def _hidden(self, evidence: Evidence, verdict: Verdict) -> list[Range]:
        policy = self.view.policy
        return [
            restriction.hides
            for restriction in evidence_restrictions(evidence, self.request.caller, self.request.now, policy)
            if restriction.hides
            and policy.enforces(restriction.action, verdict.namespace)
            and (not evidence.verified_by or restriction.reason in verdict.reasons)
        ]

    def _guards(self, hits: Sequence[Hit], evidence: Sequence[Evidence]) -> dict[Key, str]:
        """A key or a listing has no words for a rule to meet, so every item is judged as a recall's bystanders are."""
        if not (hits and self.clauses):
            return {}
        bystanders = tuple(replace(item, answers=0.0) for item in (evidence[0], *evidence))
        found = Found(bystanders, (), closest_passages(hits, self.clauses[0]))
        return dict(match_rules(self.request, found, self.view).guards)


def _values_within(evidence: Evidence, hidden: Sequence[Range]) -> list[re.Pattern[str]]:
    """An illness or a short code is not masked in other texts, but the rest of its own item would give it away."""
    spans = (s for s in evidence.reading.values if any(low <= s.start and s.end <= high for low, high in hidden))
    values = {evidence.memory.text[span.start : span.end] for span in spans if span.end - span.start >= _SHORTEST}
    return [re.compile(rf"(?<![^\W_]){re.escape(value)}(?![^\W_])", re.IGNORECASE) for value in values]


def _hides_all(code: ReasonCode, label: str | None) -> bool:
    """Whether a reason is about the whole item, and so also about the fields that are not in its memory's text."""
    return code in (ReasonCode.GUARDED_BY_RULE, ReasonCode.UNREAD) or label is not None
