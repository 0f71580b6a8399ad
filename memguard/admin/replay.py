"""Decides past turns again: under another policy, or against today's memories. Nothing is recorded."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache, partial
from typing import Literal

from memguard.decision import Decision, Verdict
from memguard.gate.decide import decide
from memguard.gate.inputs import Evidence, Matches, RuleMatch
from memguard.index.masker import AnyCandidate, Masker
from memguard.index.view import View
from memguard.memory import Action
from memguard.pipeline import Pipeline
from memguard.policy import Policy
from memguard.record import Considered, Record, Situation
from memguard.recording import SIGNALS
from memguard.request import Request, ToolCall
from memguard.storage import policies
from memguard.store import Store
from memguard.validation import Frozen

Obstacle = Literal["erased", "wrapped", "reread", "verified"]


class Shift(Frozen):
    """One memory that fares differently. None means that it had no verdict."""

    namespace: str
    memory_id: str
    before: Action | None
    after: Action | None
    withheld_before: bool
    withheld_after: bool


class Difference(Frozen):
    """One turn that would be decided differently."""

    id: str
    at: datetime
    request: str
    before: Action
    after: Action
    enforced_before: Action
    enforced_after: Action
    memories: tuple[Shift, ...]


class Replay(Frozen):
    """The result of deciding past turns again."""

    replayed: int
    changed: tuple[Difference, ...]
    skipped: dict[Obstacle, tuple[str, ...]]
    """The ids of the turns that cannot be replayed, by cause."""


class _SkipError(Exception):
    def __init__(self, obstacle: Obstacle) -> None:
        self.obstacle = obstacle


def replay(
    store: Store,
    pipeline: Pipeline,
    records: Iterable[tuple[str, Record | None]],
    policy: Policy | None,
    *,
    today: bool,
) -> Replay:
    """With no `policy`, each turn is decided under the one that it had."""
    kept = cache(partial(policies.find, store.database))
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
            budget = new.max_context_tokens if situation.max_tokens == old.max_context_tokens else situation.max_tokens
            request = Request(
                "tool_call" if record.call else "recall",
                record.request,
                record.namespaces,
                situation.caller,
                situation.now,
                k=record.k,
                as_of=situation.as_of,
                max_tokens=budget,
                call=record.call,
                tool_call=None if record.arguments is None else ToolCall(str(record.tool), record.arguments),
            )
            if not today:
                decision = _from_signals(store, record, situation, request, old, new)
            elif any(item.signals.verified_by for item in (*record.rules, *record.evidence)):
                raise _SkipError("verified")  # Its verification is spent, so it would always seem to differ.
            else:
                decision = pipeline.rehearse(replace(request, now=datetime.now(UTC)), new).decision
        except _SkipError as skip:
            skipped.setdefault(skip.obstacle, []).append(record_id)
            continue
        replayed += 1
        if difference := _difference(record, decision):
            with store.view(record.namespaces) as view:
                changed.append(difference.model_copy(update={"request": Masker(view).for_record(record.request)}))
    return Replay(replayed=replayed, changed=tuple(changed), skipped={why: tuple(ids) for why, ids in skipped.items()})


def _from_signals(
    store: Store, record: Record, situation: Situation, request: Request, old: Policy, new: Policy
) -> Decision:
    if record.models.get("reader", "").rpartition("-")[0] != store.reader.version.rpartition("-")[0]:
        raise _SkipError("reread")  # The recorded signals point into the readings of other weights.
    with store.view(record.namespaces, new, request.caller) as view:
        then = replace(view, now=request.now, position=record.position)
        evidence = [_candidate(Evidence, item, then) for item in record.evidence]
        rules = [_candidate(RuleMatch, item, then) for item in record.rules]
        if new.sensitive != old.sensitive:  # Which repeats of a value are masked depends on what the policy opens.
            evidence, rules = [*map(Masker(then).with_echoes, evidence)], [*map(Masker(then).with_echoes, rules)]
    guards = {(i.namespace, i.memory_id): i.signals.guarded_by for i in record.evidence if i.signals.guarded_by}
    return decide(record.id, request, evidence, Matches(tuple(rules), guards, situation.acts), new)


def _candidate(kind: type[AnyCandidate], item: Considered, view: View) -> AnyCandidate:
    if (entry := view.spaces[item.namespace].by_seq.get(item.seq)) is None:
        raise _SkipError("erased" if item.seq else "wrapped")
    signals = item.signals
    if signals.passage >= max(1, len(entry.reading.passages)):
        raise _SkipError("reread")
    if signals.replacement_inferred and not view.policy.infer_replacements:
        signals = replace(signals, replaced_by=None, replacement_inferred=False, past=False)
    reading = entry.reading.overruled() if signals.overruled_by else entry.reading
    return kind(memory=entry.memory, reading=reading, **{name: getattr(signals, name) for name in SIGNALS[kind]})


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
    return {verdict.key: verdict for verdict in verdicts}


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
