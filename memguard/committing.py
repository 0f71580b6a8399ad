"""Writes a decision's record with the verifications that it used up, unless what it relied on has gone."""

from __future__ import annotations

from functools import partial

from memguard.policy import Policy
from memguard.recording import Outcome
from memguard.storage import audit_log, events, policies, traffic
from memguard.storage.database import Transaction
from memguard.storage.erasure_notices import Erasures
from memguard.storage.events import Kind, NewEvent
from memguard.store import Store


class StaleError(Exception):
    """Something was erased from the decision's namespaces, or its verification was used up, so it is made again."""


def commit(store: Store, outcome: Outcome, policy: Policy) -> None:
    """Raises StaleError, and writes nothing, if the decision must be made again."""
    kept = outcome.record
    with store.database.write(ledger=bool(outcome.spent)) as transaction:
        audit_log.append(transaction, kept, partial(_refuse_stale, store, transaction, outcome))
        policies.keep(transaction, policy)
        if outcome.spent:
            body = events.as_body(decision_id=kept.id)
            events.append(transaction, [NewEvent(Kind.SPEND, name, body, seq) for name, seq in outcome.spent])
    traffic.note_decision(kept.id)


def _refuse_stale(store: Store, transaction: Transaction, outcome: Outcome) -> None:
    kept = outcome.record
    erasures = Erasures.since(transaction, store.key, kept.position)
    if any(map(erasures.changed, kept.namespaces)):
        store.forget_cached_text(erasures.reached)  # The decision may have put erased words back.
        raise StaleError
    for kind in (Kind.SPEND, Kind.UNDO) if outcome.spent else ():
        if events.subjects(transaction, kind, kept.position).intersection(seq for _, seq in outcome.spent):
            raise StaleError
