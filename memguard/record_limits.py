"""Keeps an audit record within the size that docs/memories.md states. What is left replays to the same actions."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from memguard import limits
from memguard.decision import Decision
from memguard.gate.inputs import Evidence, Range, RuleMatch
from memguard.gate.render import joined
from memguard.reading.types import Reading, Span
from memguard.record import CUT, Considered, KeptDocument, Record

Item = TypeVar("Item")
_PEOPLE = ("speaker", "about", "private_to")
"""The labels by which an erasure finds a document's record."""


def rules_to_keep(rules: Sequence[RuleMatch], evidence: Sequence[Evidence], decision: Decision) -> Sequence[RuleMatch]:
    """The likeliest of each outcome and strictness, since under other thresholds it is one of those that decides."""
    if len(rules) <= limits.RECORDED_ALIKE:
        return rules
    verdicts = {verdict.key: verdict for verdict in decision.rules}
    kept, seen = {item.memory.key for item in evidence}, Counter[Hashable]()
    for rule in sorted(rules, key=lambda rule: (-rule.applies, rule.memory.key)):
        action, shown = (own.action, bool(own.text)) if (own := verdicts.get(rule.memory.key)) else (None, False)
        strictness = rule.passage_read.strictness_in(rule.memory)
        seen[kind := (action, shown, strictness, rule.overruled_by is None, rule.applies > 0)] += 1
        # An approval or an overrule reaches only the rules that the record names.
        stops = action is decision.action and decision.action.stops
        if seen[kind] <= (limits.RECORDED_STOPS if stops else limits.RECORDED_ALIKE):
            kept.add(rule.memory.key)
    return [rule for rule in rules if rule.memory.key in kept]


def context_with(rules: Sequence[RuleMatch], decision: Decision) -> str:
    """Without the words of any other rule: to erase that rule would not find this record."""
    keys = {rule.memory.key for rule in rules}
    if not any(verdict.text for verdict in decision.rules if verdict.key not in keys):
        return decision.context
    notices = joined([verdict.text for verdict in decision.rules if verdict.key in keys])
    return notices + CUT + decision.context[len(joined([verdict.text for verdict in decision.rules])) :]


def within_limits(record: Record) -> Record:
    room, items = limits.RECORDED_CHARACTERS, []
    for item in (*record.rules, *record.evidence):
        items.append(_item(item, max(room, limits.RECORDED_NOTE_CHARACTERS)))
        room -= len(item.verdict.text) if item.verdict else 0
    rules, evidence = tuple(items[: len(record.rules)]), tuple(items[len(record.rules) :])
    shown, documents = _clipped(record.shown, limits.RECORDED_CHARACTERS), tuple(_documents(record))
    return record.model_copy(update={"rules": rules, "evidence": evidence, "shown": shown, "documents": documents})


def _item(item: Considered, room: int) -> Considered:
    signals, verdict, most = item.signals, item.verdict, limits.RECORDED_ALIKE
    reasons = verdict.reasons if verdict else ()
    notes = (item.wording, signals.why, *(reason.message for reason in reasons))
    few = max(len(reasons), len(signals.echoes), len(signals.matched_terms)) <= most
    if few and max(map(len, notes)) <= limits.RECORDED_NOTE_CHARACTERS and (not verdict or len(verdict.text) <= room):
        return item
    if verdict:
        first = _first_of_each(reasons, lambda reason: (reason.code, reason.field))
        reasons = tuple(reason.model_copy(update={"message": _clipped(reason.message)}) for reason in first)
        verdict = verdict.model_copy(update={"reasons": reasons, "text": _clipped(verdict.text, room)})
    echoes, terms = _fewer(signals.echoes, signals.focus), signals.matched_terms[:most]
    signals = replace(signals, echoes=echoes, matched_terms=terms, why=_clipped(signals.why))
    return item.model_copy(update={"signals": signals, "verdict": verdict, "wording": _clipped(item.wording)})


def _documents(record: Record) -> Iterator[KeptDocument]:
    focus = {item.memory_id: item.signals.focus for item in record.evidence if not item.seq}
    room = limits.RECORDED_DOCUMENT_CHARACTERS
    for document in record.documents:
        kept = document
        if document.reading and len(document.reading.get("spans", ())) > limits.RECORDED_ALIKE:
            reading = Reading.model_validate(document.reading)
            # The gate looks at no `values`, only at what was found with them.
            reading = reading.model_copy(update={"spans": _fewer(reading.spans, focus.get(document.id)), "values": ()})
            kept = document.model_copy(update={"reading": reading.model_dump(mode="json", exclude_defaults=True)})
        if (room := room - len(kept.model_dump_json())) < 0:
            people = {name: kept.labels[name] for name in _PEOPLE if name in kept.labels}
            kept = KeptDocument(id=kept.id, text=CUT, labels=people | {"trust": kept.labels["trust"]})
        yield kept


def _fewer(spans: Sequence[Span], focus: Range | None) -> tuple[Span, ...]:
    """Of many that the gate treats alike, the last that is kept stretches over the rest, so none is left unmasked."""
    alike: dict[Hashable, list[Span]] = {}
    for span in spans:
        side = focus and (span.end <= focus[0], span.start >= focus[1])
        alike.setdefault((span.kind, span.by, span.source is None, side), []).append(span)
    kept, last = list[Span](), limits.RECORDED_ALIKE - 1
    for own in alike.values():
        kept += own[:last]
        if rest := own[last:]:
            over = {"start": min(span.start for span in rest), "end": max(span.end for span in rest)}
            kept.append(rest[0].model_copy(update=over))
    return tuple(spans if len(kept) == len(spans) else kept)


def _first_of_each(items: Iterable[Item], kind: Callable[[Item], Hashable]) -> Iterator[Item]:
    seen = Counter[Hashable]()
    for item in items:
        seen[kind(item)] += 1
        if seen[kind(item)] <= limits.RECORDED_ALIKE:
            yield item


def _clipped(text: str, most: int = limits.RECORDED_NOTE_CHARACTERS) -> str:
    """It is cut between words, since half of a value would not be masked once the store comes to know it."""
    return text if len(text) <= most else text[: most - len(CUT)].rpartition(" ")[0] + CUT
