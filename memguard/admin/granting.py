"""Records what people allow: verifications, overrules, changes of policy, and the undoing of each."""

from __future__ import annotations

from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar

from memguard.decision import ReasonCode
from memguard.errors import InputError, NotFoundError
from memguard.grants import Overrule, Verification
from memguard.memory import Action
from memguard.policy import Policy
from memguard.record import Considered, Record
from memguard.storage import audit_log, events, policies
from memguard.storage.database import Queryable
from memguard.storage.events import Kind, NewEvent
from memguard.store import Store
from memguard.validation import checked_name, checked_time, validated

Expiry = datetime | timedelta | str | None
Grant = TypeVar("Grant", Verification, Overrule)
_READINGS = frozenset(
    {ReasonCode.SENSITIVE, ReasonCode.HEARSAY, ReasonCode.DISPUTED, ReasonCode.CONFLICT, ReasonCode.REPLACED}
)


def expiry(expires: Expiry) -> datetime | None:
    if expires is None:
        return None
    now = datetime.now(UTC)
    try:
        moment = now + expires if isinstance(expires, timedelta) else checked_time(expires, "expires")
    except OverflowError:
        raise InputError("`expires` is outside the years 1 to 9999. Give a shorter duration.") from None
    if moment <= now:
        raise InputError("`expires` is already past. Give a later time or a positive duration.")
    return moment


def verify_decision(store: Store, decision_id: str, by: str, expires_at: datetime) -> list[Verification]:
    record = audit_log.find(store.database, decision_id)
    if record.action is not Action.VERIFY_FIRST:
        advice = " Only the owner can lift a block, with `overrule`." if record.action is Action.BLOCK else ""
        raise InputError(f"The decision {decision_id} was {record.action}, so there is nothing to verify.{advice}")
    fields = {"call": record.call, "caller": record.caller, "by": by, "expires_at": expires_at}
    waiting = [item for item in (*record.rules, *record.evidence) if _awaits_verification(item)]
    return _append(store, Verification, [(i.namespace, i.seq, {**fields, "memory_id": i.memory_id}) for i in waiting])


def verify_memory(
    store: Store, memory_id: str, namespace: str, caller: str | None, by: str, expires_at: datetime
) -> list[Verification]:
    fields = {"memory_id": memory_id, "caller": caller, "by": by, "expires_at": expires_at}
    return _append(store, Verification, [(namespace, store.entry(memory_id, namespace).seq, fields)])


def overrule_decision(store: Store, decision_id: str, *, suspend: bool, **fields: Any) -> list[Overrule]:
    record = audit_log.find(store.database, decision_id)
    fields |= {"decision_id": decision_id, "reason": store.masked_reason(record.namespaces, fields["reason"])}
    on_rule = {"effect": "suspend"} if suspend else {"effect": "narrow", "request": record.request}
    targets = [
        (item.namespace, item.seq, {**fields, **effect, "memory_id": item.memory_id})
        for items, effect in ((record.rules, on_rule), (_misread(record), {"effect": "reading"}))
        for item in items
        if item.verdict and item.verdict.decisive and item.verdict.action is record.action
    ]
    if record.action is Action.ANSWER or not targets:
        raise InputError(
            f"No rule or reading restricted the decision {decision_id}. Where a declared label or an expiry did, "
            "add a corrected memory that supersedes the old one."
        )
    return _append(store, Overrule, targets)


def overrule_memory(store: Store, memory_id: str, namespace: str, *, suspend: bool, **fields: Any) -> list[Overrule]:
    fields |= {"memory_id": memory_id, "effect": "suspend" if suspend else "reading"}
    fields["reason"] = store.masked_reason([namespace], fields["reason"])
    return _append(store, Overrule, [(namespace, store.entry(memory_id, namespace).seq, fields)])


def publish_policy(store: Store, policy: Policy, by: str, reason: str) -> int:
    reason = store.masked_reason(["default"], reason)
    body = events.as_body(policy=policy.model_dump(mode="json"), by=checked_name(by, "by"), reason=reason)
    with store.database.write() as transaction:
        policies.keep(transaction, policy)
        return events.append(transaction, [NewEvent(Kind.POLICY, events.STORE_WIDE, body)])[0]


def undo(store: Store, change: int, by: str, reason: str) -> None:
    if not isinstance(change, int) or not 0 < change < 2**63:
        raise InputError("A change's id is the number that `overrule`, `verify` or `set_policy` gave.")
    namespace = _standing(store.database, change)
    body = events.as_body(by=checked_name(by, "by"), reason=store.masked_reason([namespace or "default"], reason))
    with store.database.write() as transaction:
        events.append(transaction, [NewEvent(Kind.UNDO, _standing(transaction, change), body, change)])


def _standing(database: Queryable, change: int) -> str:
    if (namespace := events.namespace_of_standing_change(database, change)) is None:
        raise NotFoundError(f"No standing overrule, verification or change of policy has the id {change}.")
    return namespace


def _awaits_verification(item: Considered) -> bool:
    verdict = item.verdict
    if verdict is None or not verdict.decisive or verdict.action is not Action.VERIFY_FIRST:
        return False
    return bool(item.signals.guarded_by) or any(r.code is not ReasonCode.GUARDED_BY_RULE for r in verdict.reasons)


def _misread(record: Record) -> list[Considered]:
    """Evidence that a reading restricted, in a turn where no rule was as strict."""
    if any(item.verdict and item.verdict.action is record.action for item in record.rules):
        return []
    return [
        item
        for item in record.evidence
        if item.verdict and any(r.code in _READINGS and r.field is None for r in item.verdict.reasons)
    ]


def _append(store: Store, model: type[Grant], targets: list[tuple[str, int, dict[str, Any]]]) -> list[Grant]:
    kind, name = (Kind.VERIFY, "this verification") if model is Verification else (Kind.OVERRULE, "this overrule")
    grants = [validated(model, fields, name) for _, _, fields in targets]
    new = [
        NewEvent(kind, namespace, grant.model_dump_json(exclude={"id"}), subject or None)
        for grant, (namespace, subject, _) in zip(grants, targets, strict=True)
    ]
    with store.database.write() as transaction:
        seqs = events.append(transaction, new)
    return [grant.model_copy(update={"id": seq}) for grant, seq in zip(grants, seqs, strict=True)]
