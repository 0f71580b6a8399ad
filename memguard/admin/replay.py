"""Decides past turns again: under another policy, or against today's memories. Nothing is recorded."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache, partial
from typing import Literal

from memguard import recording
from memguard.admin import kept_documents
from memguard.decision import Decision, Verdict
from memguard.gate.decide import decide
from memguard.gate.inputs import Candidate, Evidence, Matches, RuleMatch
from memguard.gate.text import MASK
from memguard.index.entry import Entry
from memguard.index.masker import AnyCandidate, Masker
from memguard.index.view import View
from memguard.memory import Action, Key, Memory
from memguard.pipeline import Pipeline
from memguard.policy import Policy
from memguard.reading.types import Span
from memguard.record import CUT, Considered, Record
from memguard.recording import SIGNALS, Outcome
from memguard.request import Request, ToolCall
from memguard.rules.matching import overruled_by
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


class NotReplayableError(Exception):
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
            if record is None:
                raise NotReplayableError("erased")
            old = kept(record.policy)
            if today:
                decision = decided_today(store, pipeline, record, old, policy or old).decision
            else:
                decision = _from_signals(store, record, old, policy or old)
        except NotReplayableError as skip:
            skipped.setdefault(skip.obstacle, []).append(record_id)
            continue
        replayed += 1
        if difference := _difference(record, decision):
            with store.view(record.namespaces) as view:
                changed.append(difference.model_copy(update={"request": Masker(view).for_record(record.request)}))
    return Replay(replayed=replayed, changed=tuple(changed), skipped={why: tuple(ids) for why, ids in skipped.items()})


def decided_today(store: Store, pipeline: Pipeline, record: Record, old: Policy, new: Policy) -> Outcome:
    """The turn against today's memories and overrules, and the documents that it had. Raises NotReplayableError."""
    record = kept_documents.without_outdated_rules(store, record) if record.documents else record
    request = replace(_request(record, old, new), now=datetime.now(UTC))
    if any(item.signals.verified_by for item in (*record.rules, *record.evidence)):
        raise NotReplayableError("verified")  # Its verification is spent, so it would always seem to differ.
    outcome = pipeline.rehearse(request, new)
    if record.call and record.arguments is None and record.format > 1:
        return _long_call_today(store, record, outcome.record, request, new)
    if not (masked := {document.id for document in record.documents if document.hidden}):
        return outcome
    # A mask does not read or score as the words that it hides. So what was found of the documents then stands,
    # and meets today's overrules and today's stored rules.
    documents, fresh = _documents(store, record), outcome.record
    with store.view(record.namespaces, new, request.caller) as view:
        evidence = [_evidence_today(item, documents[item.memory_id], view) for item in record.evidence]
        rules = [_candidate(RuleMatch, i, documents, view) for i in fresh.rules if i.memory_id not in masked]
        rules += [_rule_today(item, request, documents, view) for item in record.rules if item.memory_id in masked]
        guards = {key: rule for key, rule in _guards(record).items() if not _is_lifted(rule, request, documents, view)}
    matches = Matches(tuple(rules), guards | _guards(fresh), fresh.situation.acts if fresh.situation else 0)
    decision = decide(record.id, request, evidence, matches, new)
    labels = {(i.namespace, i.memory_id): {"source": i.source} for i in (*record.evidence, *record.rules, *fresh.rules)}
    return recording.record(request, evidence, matches, decision, masked_request=record.request, labels=labels)


def _long_call_today(store: Store, record: Record, fresh: Record, request: Request, policy: Policy) -> Outcome:
    """Only an excerpt is left. So what was found of the whole call stands, and only later rules read the excerpt."""
    with store.view(record.namespaces, policy, request.caller) as view:
        known = ((item, view.spaces[item.namespace].by_seq.get(item.seq)) for item in record.rules)
        rules = [_rule_today(i, request, {}, view) for i, entry in known if entry and view.state_of(entry).in_force]
        rules += [_candidate(RuleMatch, item, {}, view) for item in fresh.rules if item.seq > record.position]
    matches = Matches(tuple(rules), acts=1.0)
    decision = decide(record.id, request, (), matches, policy)
    return recording.record(request, (), matches, decision, masked_request=record.request, labels={})


def _request(record: Record, old: Policy, new: Policy) -> Request:
    if (situation := record.situation) is None or record.kind == "reply":
        raise NotReplayableError("erased")
    if not record.documents and any(not item.seq for item in (*record.evidence, *record.rules)):
        raise NotReplayableError("wrapped")
    if any(document.text == CUT for document in record.documents):
        raise NotReplayableError("wrapped")
    return Request(
        record.kind,
        record.request,
        record.namespaces,
        situation.caller,
        situation.now,
        k=record.k,
        as_of=situation.as_of,
        max_tokens=new.max_context_tokens if situation.max_tokens == old.max_context_tokens else situation.max_tokens,
        documents=tuple(kept_documents.as_memory(document, record) for document in record.documents),
        call=record.call,
        tool_call=None if record.arguments is None else ToolCall(str(record.tool), record.arguments),
    )


def _from_signals(store: Store, record: Record, old: Policy, new: Policy) -> Decision:
    request = _request(record, old, new)
    if record.models.get("reader", "").rpartition("-")[0] != store.reader.version.rpartition("-")[0]:
        raise NotReplayableError("reread")  # The recorded signals point into the readings of other weights.
    documents = _documents(store, record)
    with store.view(record.namespaces, new, request.caller) as view:
        then = replace(view, now=request.now, position=record.position)
        evidence = [_candidate(Evidence, item, documents, then) for item in record.evidence]
        rules = [_candidate(RuleMatch, item, documents, then) for item in record.rules]
        if new.sensitive != old.sensitive:  # Which repeats of a value are masked depends on what the policy opens.
            evidence, rules = [_with_echoes(e, then) for e in evidence], [_with_echoes(r, then) for r in rules]
    acts = record.situation.acts if record.situation else 0
    return decide(record.id, request, evidence, Matches(tuple(rules), _guards(record), acts), new)


def _documents(store: Store, record: Record) -> Mapping[str, Entry]:
    try:
        return kept_documents.entries(store, record)
    except ValueError:
        raise NotReplayableError("wrapped") from None


def _guards(record: Record) -> dict[Key, str]:
    return {(i.namespace, i.memory_id): i.signals.guarded_by for i in record.evidence if i.signals.guarded_by}


def _candidate(kind: type[AnyCandidate], item: Considered, documents: Mapping[str, Entry], view: View) -> AnyCandidate:
    if (entry := view.spaces[item.namespace].by_seq.get(item.seq) if item.seq else documents[item.memory_id]) is None:
        raise NotReplayableError("erased")
    signals = item.signals
    if signals.passage >= max(1, len(entry.reading.passages)):
        raise NotReplayableError("reread")
    if signals.replacement_inferred and not view.policy.infer_replacements:
        signals = replace(signals, replaced_by=None, replacement_inferred=False, past=False)
    reading = entry.reading.overruled() if signals.overruled_by else entry.reading
    return kind(memory=entry.memory, reading=reading, **{name: getattr(signals, name) for name in SIGNALS[kind]})


def _with_echoes(candidate: AnyCandidate, view: View) -> AnyCandidate:
    """A repeat in a wrapped document was not kept, so it cannot be found again: the record says where it was."""
    found = Masker(view).with_echoes(candidate)
    if candidate.arrival:
        return found
    still = (span for span in candidate.echoes if _is_still_masked(span, candidate, view))
    return replace(found, echoes=tuple(dict.fromkeys((*still, *found.echoes))))


def _is_still_masked(span: Span, candidate: Candidate, view: View) -> bool:
    access = view.policy.sensitive.of(span.kind)
    return span.by == "label" or (Action(access.action).stops and not access.is_open(candidate.memory, view.caller))


def _evidence_today(item: Considered, entry: Entry, view: View) -> Evidence:
    by, rival = view.reading_overruled_by(entry.memory), item.signals.conflicts_with
    if rival and (by or view.reading_overruled_by(entry.memory.model_copy(update={"id": rival}))):
        rival = None
    opened = bool(view.opened_by(entry.memory))
    echoes = tuple(span for span in _echoes_today(item, view) if not (opened and span.source))
    signals = replace(item.signals, overruled_by=by, conflicts_with=rival, echoes=echoes)
    item = item.model_copy(update={"signals": signals})
    return _with_echoes(_candidate(Evidence, item, {item.memory_id: entry}, view), view)


def _rule_today(item: Considered, request: Request, documents: Mapping[str, Entry], view: View) -> RuleMatch:
    item = item.model_copy(
        update={"signals": replace(item.signals, overruled_by=None, echoes=_echoes_today(item, view))}
    )
    rule = _with_echoes(_candidate(RuleMatch, item, documents, view), view)
    return replace(rule, overruled_by=overruled_by(rule.memory, rule.passage_read, request, view))


def _echoes_today(item: Considered, view: View) -> tuple[Span, ...]:
    """Less the repeats of a value whose source has had its reading set aside."""

    def is_lifted(source: str) -> bool:
        holders = (Memory(text=MASK, id=source, namespace=name) for name in view.spaces)
        return any(map(view.reading_overruled_by, holders))

    return tuple(s for s in item.signals.echoes if s.by == "label" or not (s.source and is_lifted(s.source)))


def _is_lifted(rule_id: str, request: Request, documents: Mapping[str, Entry], view: View) -> bool:
    stored = (space.by_id[rule_id] for space in view.spaces.values() if rule_id in space.by_id)
    rule = documents.get(rule_id) or next(stored, None)
    if rule is None or not view.state_of(rule).in_force:
        return True
    guarding = (rule.reading.passages[index] for index in rule.reading.binding_in(rule.memory))
    return all(overruled_by(rule.memory, passage, request, view) for passage in guarding if passage.disclosure >= 0.5)


def _difference(record: Record, decision: Decision) -> Difference | None:
    before = _by_memory(item.verdict for item in (*record.evidence, *record.rules) if item.verdict)
    after = _by_memory((*decision.evidence, *decision.rules))
    compared = before if record.rules_left_out else before | after
    shifts = [shift for key in compared if (shift := _shift(key, before.get(key), after.get(key)))]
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
