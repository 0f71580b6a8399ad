"""Decides past turns again: under another policy, or against today's memories. Nothing is recorded."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache, partial
from typing import Literal

from memguard.audit.record import Considered, Record
from memguard.decision import Decision, Verdict
from memguard.gate.decide import decide
from memguard.gate.inputs import Candidate, Situation
from memguard.index.entry import Entry
from memguard.index.namespace import Namespace
from memguard.index.values import KnownValues
from memguard.memory import Action
from memguard.oversight.changes import kept_policy
from memguard.policy import Policy
from memguard.reading.types import Span, overruled
from memguard.recall.masking import Masker
from memguard.recall.pipeline import Pipeline
from memguard.recall.turn import Turn
from memguard.retrieval.query import Found
from memguard.store.store import Store
from memguard.validation import Frozen

Obstacle = Literal["erased", "wrapped", "reread", "verified"]

_USUAL_K = 5


class Shift(Frozen):
    """One memory that fares differently. None means that it had no verdict."""

    namespace: str
    memory_id: str
    before: Action | None
    after: Action | None
    withheld_before: bool
    withheld_after: bool


class Difference(Frozen):
    id: str
    at: datetime
    request: str
    before: Action
    after: Action
    enforced_before: Action
    enforced_after: Action
    memories: tuple[Shift, ...]


class Replay(Frozen):
    replayed: int
    changed: tuple[Difference, ...]
    skipped: dict[Obstacle, tuple[str, ...]]
    """The ids of the turns that cannot be replayed, by cause."""


class _SkipError(Exception):
    def __init__(self, obstacle: Obstacle) -> None:
        self.obstacle = obstacle


class _ValuesUpTo(KnownValues):
    """The guarded values that a namespace held at an earlier position."""

    def __init__(self, values: KnownValues, position: int) -> None:
        self._values, self._position = values, position

    def find(self, text: str) -> Iterator[tuple[Entry, Span]]:
        return ((holder, span) for holder, span in self._values.find(text) if holder.seq <= self._position)


def replay(
    store: Store,
    pipeline: Pipeline,
    records: Iterable[tuple[str, Record | None]],
    policy: Policy | None,
    *,
    today: bool,
) -> Replay:
    """With no `policy`, each turn is decided under the one that it had."""
    kept = cache(partial(kept_policy, store.database))
    replayed, changed = 0, []
    skipped: dict[Obstacle, list[str]] = {}
    for record_id, record in records:
        try:
            if record is None or record.situation is None:
                raise _SkipError("erased")
            if record.kind == "screen":
                raise _SkipError("wrapped")
            old = kept(record.policy)
            new = policy or old
            situation = record.situation
            if situation.max_tokens == old.max_context_tokens:
                situation = replace(situation, max_tokens=new.max_context_tokens)
            if today:
                decision = pipeline.rehearse(_as_turn(record, situation), new)
            else:
                decision = _from_signals(store, record, situation, old, new)
        except _SkipError as skip:
            skipped.setdefault(skip.obstacle, []).append(record_id)
            continue
        replayed += 1
        if difference := _difference(record, decision):
            changed.append(difference)
    return Replay(replayed=replayed, changed=tuple(changed), skipped={why: tuple(ids) for why, ids in skipped.items()})


def _as_turn(record: Record, situation: Situation) -> Turn:
    if any(item.signals.verified_by for item in (*record.rules, *record.evidence)):
        raise _SkipError("verified")  # Its verification is spent, so it would always seem to differ.
    return Turn(
        "tool_call" if record.call else "recall",
        record.request,
        record.namespaces,
        situation.caller,
        datetime.now(UTC),
        k=0 if record.call else record.k or max(_USUAL_K, len(record.evidence)),
        as_of=situation.as_of,
        max_tokens=situation.max_tokens,
        call=record.call,
    )


def _from_signals(store: Store, record: Record, situation: Situation, old: Policy, new: Policy) -> Decision:
    if record.models.get("reader") != store.reader.version:
        raise _SkipError("reread")  # The recorded signals point into readings that have been redone.
    with store.reading(record.namespaces) as spaces:
        by_name = {space.name: space for space in spaces}
        evidence = [_found(by_name[item.namespace], item, new) for item in record.evidence]
        rules = [_found(by_name[item.namespace], item, new) for item in record.rules]
        if new.sensitive != old.sensitive:
            # Which repeats of a value are masked depends on what the policy opens.
            sources = [(space, _ValuesUpTo(space.values, record.position)) for space in spaces]
            masker = Masker(sources, new, situation.caller, situation.now)
            for item in (*evidence, *rules):
                masker.mark_echoes(item)
    return decide(record.id, situation, [*map(_candidate, evidence)], [*map(_candidate, rules)], new)


def _found(space: Namespace, item: Considered, policy: Policy) -> Found:
    if item.seq not in space.by_seq:
        raise _SkipError("erased" if item.seq else "wrapped")
    signals = replace(item.signals)
    if signals.replacement_inferred and not policy.infer_replacements:
        signals = replace(signals, replaced_by=None, replacement_inferred=False, past=False)
    return Found(space, space.by_seq[item.seq], signals)


def _candidate(item: Found) -> Candidate:
    reading = item.entry.reading
    return Candidate(item.entry.memory, overruled(reading) if item.signals.overruled_by else reading, item.signals)


def _difference(record: Record, decision: Decision) -> Difference | None:
    before = _by_memory(item.verdict for item in (*record.evidence, *record.rules) if item.verdict)
    after = _by_memory((*decision.evidence, *decision.rules))
    shifts = [shift for key in before | after if (shift := _shift(key, before.get(key), after.get(key)))]
    if not shifts and (record.action, record.enforced_action) == (decision.action, decision.enforced_action):
        return None
    return Difference(
        id=record.id,
        at=record.at,
        request=record.request,
        before=record.action,
        after=decision.action,
        enforced_before=record.enforced_action,
        enforced_after=decision.enforced_action,
        memories=tuple(shifts),
    )


def _by_memory(verdicts: Iterable[Verdict]) -> dict[tuple[str, str], Verdict]:
    return {(verdict.namespace, verdict.memory_id): verdict for verdict in verdicts}


def _shift(key: tuple[str, str], before: Verdict | None, after: Verdict | None) -> Shift | None:
    if before and after:
        differs = (before.action, before.withheld) != (after.action, after.withheld)
    else:
        # A bystander that comes or goes is a change in retrieval, not in what was decided.
        differs = any(verdict.decisive for verdict in (before, after) if verdict)
    if not differs:
        return None
    return Shift(
        namespace=key[0],
        memory_id=key[1],
        before=before.action if before else None,
        after=after.action if after else None,
        withheld_before=bool(before and before.withheld),
        withheld_after=bool(after and after.withheld),
    )
