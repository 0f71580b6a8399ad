"""Builds a decision's audit record, and writes it together with the verifications that it used up."""

from __future__ import annotations

import secrets
from collections.abc import Sequence
from datetime import datetime

from memguard.audit import log
from memguard.audit.record import Considered, Record
from memguard.decision import Decision, Verdict
from memguard.gate.inputs import Signals
from memguard.ledger import events
from memguard.ledger.database import Database
from memguard.ledger.events import Kind, NewEvent
from memguard.policy import Policy
from memguard.retrieval.query import Found

_RELEASED = "[shown in full, and not kept in the record]"


class StaleError(Exception):
    """Something that the decision relied on was erased or used up meanwhile, so it must be made again."""


def considered(found: Sequence[Found], verdicts: Sequence[Verdict]) -> tuple[Considered, ...]:
    by_key = {(verdict.namespace, verdict.memory_id): _for_record(verdict) for verdict in verdicts}
    return tuple(
        Considered(
            memory_id=item.entry.memory.id,
            namespace=item.entry.memory.namespace,
            seq=item.entry.seq,
            signals=item.signals,
            verdict=by_key.get((item.entry.memory.namespace, item.entry.memory.id)),
        )
        for item in found
    )


def as_released(decision: Decision, keys: set[tuple[str, str]]) -> Decision:
    """The decision with these memories' texts marked as not to be kept."""
    if not keys:
        return decision

    def marked(verdicts: Sequence[Verdict]) -> tuple[Verdict, ...]:
        return tuple(
            v.model_copy(update={"released": True}) if v.text and (v.namespace, v.memory_id) in keys else v
            for v in verdicts
        )

    return decision.model_copy(update={"evidence": marked(decision.evidence), "rules": marked(decision.rules)})


def shown(decision: Decision) -> str:
    context = decision.context
    released = [verdict.text for verdict in (*decision.rules, *decision.evidence) if verdict.released]
    for text in sorted(released, key=len, reverse=True):
        context = context.replace(text.replace("\n", "\n  "), _RELEASED)
    return context


def reply_record(turn: Record, masked_reply: str, now: datetime) -> Record:
    """A reply may repeat what its turn showed, so it names the same memories and is erased with them."""
    verdicts = [item.verdict for item in (*turn.evidence, *turn.rules) if item.verdict]
    bare = [item.model_copy(update={"verdict": None, "signals": Signals()}) for item in (*turn.evidence, *turn.rules)]
    return Record(
        **turn.model_dump(include={"action", "enforced_action", "namespaces", "caller", "thread", "run", "policy"}),
        id=secrets.token_hex(8),
        at=now,
        kind="reply",
        turn=turn.id,
        evidence=tuple(bare),
        shown=_RELEASED if any(verdict.released for verdict in verdicts) else masked_reply,
    )


def write(database: Database, record: Record, policy: Policy, spent: Sequence[tuple[str, int]]) -> None:
    with database.write() as transaction:
        if events.position(transaction) != record.position:
            gone = (events.subjects(transaction, kind, record.position) for kind in (Kind.SPEND, Kind.UNDO))
            used = set().union(*gone)
            if events.subjects(transaction, Kind.ERASE, record.position) or any(seq in used for _, seq in spent):
                raise StaleError
        if spent:
            body = events.as_body(decision_id=record.id)
            events.append(transaction, [NewEvent(Kind.SPEND, namespace, body, seq) for namespace, seq in spent])
        log.keep_policy(transaction, policy)
        log.append(transaction, record)


def _for_record(verdict: Verdict) -> Verdict:
    return verdict.model_copy(update={"text": _RELEASED}) if verdict.released else verdict
