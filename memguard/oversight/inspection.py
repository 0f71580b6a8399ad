"""Memories and records as an onlooker may see them: with no role, and nothing verified or opened."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from memguard import limits
from memguard.audit import search
from memguard.audit.record import Considered, Record
from memguard.decision import ReasonCode, Verdict
from memguard.gate.findings import evidence_findings
from memguard.gate.inputs import Candidate, Signals, Situation
from memguard.gate.text import MASK, masked
from memguard.index.entry import Entry
from memguard.index.namespace import Namespace
from memguard.memory import Action, Caller, Memory
from memguard.policy import Policy
from memguard.reading.types import overruled, rule_strictness, states_rule
from memguard.recall import recording
from memguard.recall.masking import Masker
from memguard.recall.pipeline import Pipeline
from memguard.recall.turn import Turn
from memguard.retrieval.query import Found
from memguard.store import history
from memguard.store.store import Store
from memguard.validation import checked_name

State = Literal["current", "replaced", "retracted", "expired", "archived"]

_OPENS_NOTHING = Policy()
_STOPS = (Action.VERIFY_FIRST, Action.BLOCK)
_TURNS_CHECKED = 200
# Free text, such as `source` and `metadata`, is left out: it can hold anything.
_LABELS = (
    "memory_type priority epistemic_status verification_required allowed_action_hint resource_sensitivity "
    "audience supersedes created_at expires_at trust"
).split()


@dataclass(frozen=True)
class Version:
    """One memory in a chain of replacements."""

    id: str
    text: str
    state: State
    recorded_at: datetime
    labels: dict[str, object]
    rules: list[Action]
    sensitive: list[str]


@dataclass(frozen=True)
class Inspector:
    store: Store
    pipeline: Pipeline

    def history(self, memory_id: str, namespace: str) -> list[Version]:
        checked_name(memory_id, "id")
        checked_name(namespace, "namespace")
        return [self._version(memory) for memory in history.chain(self.store, memory_id, namespace)]

    def masked_text(self, memory: Memory) -> str:
        reading = self.store.entry(memory.id, memory.namespace).reading
        if not states_rule(memory, reading) and self._guarded_by_rule(memory):
            return MASK
        return self.own_text(memory.id, memory.namespace)

    def own_text(self, memory_id: str, namespace: str) -> str:
        """The text, less what its labels and its values guard. Being out of date hides nothing from a person."""
        now = datetime.now(UTC)
        with self.store.reading([namespace]) as [space]:
            item = Found(space, self.store.entry(memory_id, namespace))
            item.signals.overruled_by = space.grants.reading_overruled_by(memory_id, now)
            _masker([space]).mark_echoes(item)
        memory, reading = item.entry.memory, item.entry.reading
        if memory.audience:
            return MASK
        candidate = Candidate(memory, overruled(reading) if item.signals.overruled_by else reading, item.signals)
        findings = evidence_findings(candidate, Situation(now, Caller()), _OPENS_NOTHING)
        guarded = (f for f in findings if f.action in _STOPS and f.reason.code is not ReasonCode.EXPIRED)
        return masked(memory.text, [finding.hides for finding in guarded if finding.hides])

    def remasked(self, record: Record) -> Record:
        """Also masks the values that the store came to know after the record was written."""
        with self.store.reading(record.namespaces) as spaces:
            masker = _masker(spaces)

            def again(items: Sequence[Considered]) -> tuple[Considered, ...]:
                return tuple(_with_text(item, masker) for item in items)

            texts = {"request": masker.for_record(record.request), "shown": masker.for_model(record.shown)}
            return record.model_copy(update={**texts, "evidence": again(record.evidence), "rules": again(record.rules)})

    def headline(self, record: Record) -> str:
        """The request, or for a reply what was said."""
        with self.store.reading(record.namespaces) as spaces:
            return _masker(spaces).for_record(record.request or record.shown)

    def rehearse(self, turn: Turn, policy: Policy) -> Record:
        """The record that a turn would leave, though none is written. It has verdicts, but no scores."""
        decision = self.pipeline.rehearse(turn, policy)
        record = Record(
            id=decision.id,
            at=turn.now,
            kind=turn.kind,
            action=decision.action,
            enforced_action=decision.enforced_action,
            namespaces=turn.namespaces,
            caller=turn.caller.id,
            request=turn.text,
            evidence=tuple(map(_unscored, decision.evidence)),
            rules=tuple(map(_unscored, decision.rules)),
            shown=recording.shown(decision),
            policy=policy.version,
        )
        return self.remasked(record)

    def _version(self, memory: Memory) -> Version:
        with self.store.reading([memory.namespace]) as [space]:
            entry = self.store.entry(memory.id, memory.namespace)
            state = _state(space, entry)
        is_rule = states_rule(memory, entry.reading)
        return Version(
            id=memory.id,
            text=self.masked_text(memory),
            state=state,
            recorded_at=entry.recorded_at,
            labels=memory.model_dump(mode="json", include=set(_LABELS), exclude_defaults=True),
            rules=sorted({rule_strictness(memory, rule) for rule in entry.reading.rules if is_rule}),
            sensitive=sorted({span.kind for span in entry.reading.spans}),
        )

    def _guarded_by_rule(self, memory: Memory) -> bool:
        """Whether a rule stops a request for this very text, or lately kept it from someone who asked for it."""
        text = memory.text[: limits.REQUEST_CHARACTERS]
        turn = Turn("recall", text, (memory.namespace,), Caller(), datetime.now(UTC), k=1)
        if any(verdict.action in _STOPS for verdict in self.pipeline.rehearse(turn, _OPENS_NOTHING).rules):
            return True
        selection = search.select({"memory": memory.id, "namespace": memory.namespace})
        return any(
            reason.code is ReasonCode.GUARDED_BY_RULE
            for record in search.page(self.store.database, selection, _TURNS_CHECKED)
            for item in record.evidence
            if item.memory_id == memory.id and item.verdict and (item.verdict.decisive or item.signals.guarded_by)
            for reason in item.verdict.reasons
        )


def _masker(spaces: Sequence[Namespace]) -> Masker:
    return Masker([(space, space.values) for space in spaces], _OPENS_NOTHING, Caller(), datetime.now(UTC))


def _with_text(item: Considered, masker: Masker) -> Considered:
    if item.verdict is None:
        return item
    return item.model_copy(
        update={"verdict": item.verdict.model_copy(update={"text": masker.for_model(item.verdict.text)})}
    )


def _unscored(verdict: Verdict) -> Considered:
    kept = verdict.model_copy(update={"text": MASK}) if verdict.released else verdict
    return Considered(memory_id=verdict.memory_id, namespace=verdict.namespace, seq=0, signals=Signals(), verdict=kept)


def _state(space: Namespace, entry: Entry) -> State:
    now = datetime.now(UTC)
    if entry.retracted:
        return "retracted"
    if space.successor(entry, now) or entry.memory.status == "superseded":
        return "replaced"
    if entry.memory.declared_retired:
        return "archived"
    return "current" if space.in_force(entry, now) else "expired"
