"""Writes a decision's record with the verifications that it used up, unless what it relied on has gone."""

from __future__ import annotations

from memguard.policy import Policy
from memguard.recording import Outcome
from memguard.storage import audit_log, events, policies
from memguard.storage.database import Database
from memguard.storage.events import Kind, NewEvent


class StaleError(Exception):
    """Something that the decision relied on was erased or used up meanwhile, so it must be made again."""


def commit(database: Database, outcome: Outcome, policy: Policy) -> None:
    """Raises StaleError, and writes nothing, if the decision must be made again."""
    kept = outcome.record
    with database.write() as transaction:
        if events.position(transaction) != kept.position:
            used = set().union(*(events.subjects(transaction, kind, kept.position) for kind in (Kind.SPEND, Kind.UNDO)))
            if events.subjects(transaction, Kind.ERASE, kept.position) or any(seq in used for _, seq in outcome.spent):
                raise StaleError
        if outcome.spent:
            body = events.as_body(decision_id=kept.id)
            events.append(transaction, [NewEvent(Kind.SPEND, name, body, seq) for name, seq in outcome.spent])
        policies.keep(transaction, policy)
        audit_log.append(transaction, kept)
