"""Records what people decide: verifications, refusals, overrules, changes of policy, and the undoing of each."""

from __future__ import annotations

import json
from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar

from memguard.admin import change_log, lint
from memguard.admin.change_log import Change
from memguard.admin.repeated_masks import has_liftable_repeats
from memguard.decision import ReasonCode
from memguard.errors import InputError, NotFoundError, RefusedDecisionError
from memguard.gate.text import MASK
from memguard.grants import Overrule, Verification
from memguard.index.rules import rules_of
from memguard.memory import Action, Memory
from memguard.policy import Policy
from memguard.record import Considered, Record
from memguard.request import act_digest, checked_namespaces
from memguard.storage import audit_log, events, policies
from memguard.storage.database import Queryable, Transaction
from memguard.storage.events import Kind, NewEvent
from memguard.store import Store
from memguard.validation import checked_name, checked_time, validated

Expiry = datetime | timedelta | str | None
Target = tuple[str, int, dict[str, Any]]
"""The namespace and position of a memory, and the fields of what is granted for it."""
Grant = TypeVar("Grant", Verification, Overrule)
_READINGS = frozenset(
    {ReasonCode.SENSITIVE, ReasonCode.HEARSAY, ReasonCode.DISPUTED, ReasonCode.CONFLICT, ReasonCode.REPLACED}
)
_VALUES = frozenset({ReasonCode.SENSITIVE, ReasonCode.OPENED, ReasonCode.VERIFIED})


def expiry(store: Store, expires: Expiry) -> datetime | None:
    if expires is None:
        return None
    now = datetime.now(UTC) + store.database.skew
    try:
        moment = now + expires if isinstance(expires, timedelta) else checked_time(expires, "expires")
    except OverflowError:
        raise InputError("`expires` is outside the years 1 to 9999. Give a shorter duration.") from None
    if moment <= now:
        raise InputError("`expires` is already past. Give a later time or a positive duration.")
    return moment


def verify_decision(store: Store, decision_id: str, by: str, reason: str, expires_at: datetime) -> list[Verification]:
    record = audit_log.find(store.database, decision_id)
    if record.action is not Action.VERIFY_FIRST:
        advice = " Only the owner can lift a block, with `overrule`." if record.action is Action.BLOCK else ""
        raise InputError(f"The decision {decision_id} was {record.action}, so there is nothing to verify.{advice}")
    fields = {
        "decision_id": record.id,
        "call": record.call,
        "caller": record.caller,
        "by": by,
        "reason": store.masked_reason(record.namespaces, reason),
        "expires_at": expires_at,
    }
    waiting = {(i.namespace, i.memory_id): i for i in (*record.evidence, *record.rules) if _awaits_verification(i)}
    # A value is released whatever words ask for it. A rule is lifted for this act alone.
    act = _act(store, record)
    targets = [
        (i.namespace, i.seq, {**fields, "memory_id": i.memory_id, "act": act if _is_rule(store, record, i) else None})
        for i in waiting.values()
    ]
    with store.database.write() as transaction:
        if refusal := next((c for c in _answers(transaction, record) if c.kind == "refusal" and c.by), None):
            raise RefusedDecisionError(
                f"{refusal.by} refused {record.id}. Have the request made again, or undo change {refusal.id}."
            )
        return _already_verified(transaction, record) or _append(transaction, Verification, targets)


def refuse(store: Store, decision_id: str, by: str | None, reason: str, replaced_by: str | None) -> int:
    record = audit_log.find(store.database, checked_name(decision_id, "decision_id"))
    if not record.held or (item := record.deciding) is None:
        raise InputError(f"The decision {decision_id} was not held for a person, so there is nothing to refuse.")
    said = {
        "by": None if by is None else checked_name(by, "by"),
        "reason": store.masked_reason(record.namespaces, reason),
    }
    led_to = replaced_by and audit_log.find(store.database, checked_name(replaced_by, "replaced_by")).id
    body = events.as_body(decision_id=record.id, memory_id=item.memory_id, caller=record.caller, led_to=led_to, **said)
    with store.database.write() as transaction:
        answers = _answers(transaction, record)
        if any(answer.used for answer in answers):
            raise InputError(
                f"The decision {record.id} was approved, and that has been used. It is too late to refuse."
            )
        if repeated := [answer for answer in answers if answer.kind == "refusal" and (answer.by or not by)]:
            return repeated[-1].id
        undoing = events.as_body(by=by or "a refusal", reason=said["reason"])
        withdrawn = [NewEvent(Kind.UNDO, answer.namespace, undoing, answer.id) for answer in answers if answer.stands]
        return events.append(transaction, [*withdrawn, NewEvent(Kind.REFUSE, item.namespace, body, item.seq or None)])[
            -1
        ]


def _answers(database: Queryable, record: Record) -> list[Change]:
    """The decision's approvals and refusals that have not been undone."""
    since = change_log.changes(database, record.position)
    return [c for c in since if c.decision_id == record.id and c.kind != "overrule" and not c.undone_at]


def _already_verified(database: Transaction, record: Record) -> list[Verification]:
    """The decision's verifications that still stand. Raises if one has been used."""
    standing: dict[int, Verification] = {}
    for name in record.namespaces:
        since = events.scan(database, name, memories=False, after=record.position, upto=events.position(database))
        for seq, _, kind, subject, body in since:
            if kind == Kind.VERIFY and (fields := json.loads(body)).get("decision_id") == record.id:
                standing[seq] = Verification(**fields, id=seq)
            elif kind == Kind.SPEND and subject in standing:
                raise InputError(
                    f"The decision {record.id} was verified, and that has been used. Have the request made again, "
                    "and verify the new decision."
                )
            elif kind == Kind.UNDO:
                standing.pop(subject, None)
    now = datetime.now(UTC) + database.skew
    return [verification for verification in standing.values() if verification.expires_at > now]


def verify_memory(
    store: Store, memory_id: str, namespace: str, caller: str | None, by: str, reason: str, expires_at: datetime
) -> list[Verification]:
    fields = {"memory_id": memory_id, "caller": caller, "by": by, "expires_at": expires_at}
    fields["reason"] = store.masked_reason([namespace], reason)
    return _grant(store, Verification, [(namespace, store.entry(memory_id, namespace).seq, fields)])


def overrule_targets(
    store: Store, decision_id: str | None, memory_id: str | None, namespace: str | None, **fields: Any
) -> list[Target]:
    """What `overrule` would write."""
    if decision_id and not memory_id:
        return _of_decision(store, decision_id, **fields)
    if memory_id and not decision_id:
        return _of_memory(store, memory_id, checked_namespaces(namespace, store.policy())[0], **fields)
    raise InputError("Give either a decision's id or `memory_id`.")


def overrule(store: Store, targets: list[Target]) -> list[Overrule]:
    return _grant(store, Overrule, targets)


def _of_decision(store: Store, decision_id: str, *, suspend: bool, **fields: Any) -> list[Target]:
    record = audit_log.find(store.database, decision_id)
    fields |= {"decision_id": decision_id, "reason": store.masked_reason(record.namespaces, fields["reason"])}
    on_rule = {"effect": "narrow", "request": record.request, "act": _act(store, record)}
    rules = [item for item in record.rules if _decided(item, record)]
    readings = [] if rules else [item for item in record.evidence if _decided(item, record)]
    if labelled := next((item for item in (*rules, *readings) if _label_would_hold(store, record, item)), None):
        raise InputError(
            f"A label or the expiry of {labelled.memory_id!r} decided {decision_id}, and no overrule lifts that. "
            f"Add a corrected memory with supersedes={labelled.memory_id!r}, or correct the document's metadata."
        )
    effects: list[tuple[Considered, dict[str, Any]]] = [
        (item, {"effect": "suspend", "rule": _deciding_rule(store, item)} if suspend else on_rule) for item in rules
    ]
    for item in readings:
        codes = {reason.code for reason in item.verdict.reasons if reason.field is None} if item.verdict else set()
        if codes & {ReasonCode.REPEATS_SENSITIVE} and not codes & _VALUES and has_liftable_repeats(store, record, item):
            effects.append((item, {"effect": "open", "caller": record.caller}))
        elif codes & _READINGS:
            effects.append(
                (item, {"effect": "open", "caller": record.caller} if codes & _VALUES else {"effect": "reading"})
            )
    if record.action is Action.ANSWER or not effects:
        raise InputError(
            f"No rule or reading restricted the decision {decision_id}. Where a declared label or an expiry did, "
            "add a corrected memory that supersedes the old one."
        )
    return [(item.namespace, item.seq, {**fields, **effect, "memory_id": item.memory_id}) for item, effect in effects]


def _deciding_rule(store: Store, item: Considered) -> int | None:
    """Where it starts in its memory's text. None where it is the only one."""
    alone = item.seq and len({rule.id for rule in rules_of(store.entry(item.memory_id, item.namespace))}) < 2
    return None if alone else item.rule_start


def _rule_named(store: Store, name: str, namespace: str) -> tuple[str, int | None]:
    """The memory's id and the rule's place in it, for the id of either."""
    memory_id, _, place = name.rpartition("#")
    with store.locked([namespace]) as [space]:
        entry = None if name in space.by_id else space.by_id.get(memory_id)
    stored = entry and any(rule.id == name for rule in rules_of(entry))
    wrapped = not entry and place.isdecimal() and audit_log.tagged(store.database, "document", memory_id)
    return (memory_id, int(place)) if stored or wrapped else (name, None)


def _of_memory(store: Store, memory_id: str, namespace: str, *, suspend: bool, **fields: Any) -> list[Target]:
    memory_id, rule = _rule_named(store, checked_name(memory_id, "memory_id"), namespace)
    if rule is not None and not suspend:
        raise InputError("That is the id of one rule. Suspend it, or give its memory's id to set the reading aside.")
    fields |= {"memory_id": memory_id, "rule": rule, "effect": "suspend" if suspend else "reading"}
    fields["reason"] = store.masked_reason([namespace], fields["reason"])
    wrapped = audit_log.tagged(store.database, "document", memory_id)
    return [(namespace, 0 if wrapped else store.entry(memory_id, namespace).seq, fields)]


def accept(store: Store, memory_id: str, namespace: str, by: str | None, reason: str) -> Memory:
    if by is None:
        return lint.accept(store, memory_id, namespace)
    said = {"by": checked_name(by, "by"), "reason": store.masked_reason([namespace], reason)}
    copy = lint.accept(store, memory_id, namespace)
    event = NewEvent(
        Kind.ACCEPT, namespace, events.as_body(memory_id=memory_id, **said), store.entry(copy.id, namespace).seq
    )
    with store.database.write() as transaction:
        events.append(transaction, [event])
    return copy


def publish_policy(store: Store, policy: Policy, by: str, reason: str) -> int:
    reason = store.masked_reason(None, reason)
    body = events.as_body(policy=policy.model_dump(mode="json"), by=checked_name(by, "by"), reason=reason)
    with store.database.write() as transaction:
        policies.keep(transaction, policy)
        return events.append(transaction, [NewEvent(Kind.POLICY, events.STORE_WIDE, body)])[0]


def undo(store: Store, change: int, by: str, reason: str) -> None:
    if not isinstance(change, int) or not 0 < change < 2**63:
        raise InputError("A change's id is the number that `overrule`, `verify`, `refuse` or `set_policy` gave.")
    namespace = _standing(store.database, change)
    reason = store.masked_reason([namespace] if namespace else None, reason)
    body = events.as_body(by=checked_name(by, "by"), reason=reason)
    with store.database.write() as transaction:
        undoing = [NewEvent(Kind.UNDO, _standing(transaction, change), body, change)]
        kind, copy = events.kind_and_subject(transaction, change)
        if kind is Kind.ACCEPT:  # Once the labelled copy is retracted, the memory that it replaced is current again.
            undoing.append(NewEvent(Kind.RETRACT, namespace, events.as_body(reason="Its labels were undone."), copy))
        events.append(transaction, undoing)


def _standing(database: Queryable, change: int) -> str:
    if (namespace := events.namespace_of_standing_change(database, change)) is None:
        raise NotFoundError(f"No standing change has the id {change}. It may have been used or undone.")
    return namespace


def _awaits_verification(item: Considered) -> bool:
    verdict = item.verdict
    if verdict is None or not verdict.decisive or verdict.action is not Action.VERIFY_FIRST:
        return False
    return bool(item.signals.guarded_by) or any(r.code is not ReasonCode.GUARDED_BY_RULE for r in verdict.reasons)


def _act(store: Store, record: Record) -> str:
    return record.act or act_digest(store.key, record.request, record.call)


def _decided(item: Considered, record: Record) -> bool:
    return bool(item.verdict and item.verdict.decisive and item.verdict.action is record.action)


def _is_rule(store: Store, record: Record, item: Considered) -> bool:
    """False for a fact, also one that its label made meet the request as a rule does."""
    if not item.seq:  # A wrapped document is not kept, but a fact's words are masked whole.
        return any(other.memory_id == item.memory_id for other in record.rules) and not _labelled(item, whole=True)
    entry = store.entry(item.memory_id, item.namespace)
    return item.signals.unread or bool(entry.reading.rules_in(entry.memory))


def _labelled(item: Considered, *, whole: bool = False) -> bool:
    if (verdict := item.verdict) is None or (whole and f": {MASK} " not in f"{verdict.text} "):
        return False
    labels = (reason.message for reason in verdict.reasons if reason.code is ReasonCode.LABEL)
    expired = verdict.action is Action.VERIFY_FIRST and any(r.code is ReasonCode.EXPIRED for r in verdict.reasons)
    return expired or any(message.endswith(f"calls for {verdict.action}.") for message in labels)


def _label_would_hold(store: Store, record: Record, item: Considered) -> bool:
    """Whether the memory's own label would give the same action again, once it is overruled."""
    if item not in record.rules:
        return _labelled(item)
    least = policies.find(store.database, record.policy).thresholds.evidence_answers
    answers = any(e.memory_id == item.memory_id and e.signals.answers >= least for e in record.evidence)
    return answers and not _is_rule(store, record, item)


def _grant(store: Store, model: type[Grant], targets: list[Target]) -> list[Grant]:
    with store.database.write() as transaction:
        return _append(transaction, model, targets)


def _append(transaction: Transaction, model: type[Grant], targets: list[Target]) -> list[Grant]:
    kind, name = (Kind.VERIFY, "this verification") if model is Verification else (Kind.OVERRULE, "this overrule")
    grants = [validated(model, fields, name) for _, _, fields in targets]
    new = [
        NewEvent(kind, namespace, grant.model_dump_json(exclude={"id"}), subject or None)
        for grant, (namespace, subject, _) in zip(grants, targets, strict=True)
    ]
    seqs = events.append(transaction, new)
    return [grant.model_copy(update={"id": seq}) for grant, seq in zip(grants, seqs, strict=True)]
