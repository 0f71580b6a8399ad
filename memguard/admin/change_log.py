"""Reads back what people changed: approvals, refusals, overrules, accepted labels, and every version of the policy."""

from __future__ import annotations

import json
from datetime import UTC, datetime
from typing import Any, Literal

from memguard.grants import Overrule
from memguard.policy import Policy
from memguard.storage import audit_search, events, policies
from memguard.storage.database import Queryable
from memguard.storage.events import Kind
from memguard.validation import Frozen

_KINDS = {Kind.VERIFY: "approval", Kind.REFUSE: "refusal", Kind.OVERRULE: "overrule", Kind.ACCEPT: "labels"}


class StandingOverrule(Overrule):
    """An overrule that has neither expired nor been undone."""

    namespace: str
    at: datetime


class Change(Frozen):
    """One thing that a person allowed, refused or corrected."""

    id: int
    """The id to give to `undo`."""
    kind: Literal["approval", "refusal", "overrule", "labels"]
    at: datetime
    by: str | None
    """None for a refusal that came with no name."""
    reason: str = ""
    namespace: str
    memory_id: str
    decision_id: str | None = None
    caller: str | None = None
    expires_at: datetime | None = None
    overrule: Overrule | None = None
    used: bool = False
    led_to: str | None = None
    """The decision that used an approval, or that judged the call with which a reviewer replaced a refused one."""
    undone_at: datetime | None = None
    undone_by: str | None = None
    undone_because: str = ""

    @property
    def stands(self) -> bool:
        """Whether it is still in force, and can be undone."""
        return not (self.used or self.undone_at or (self.expires_at and self.expires_at <= datetime.now(UTC)))


class PolicyVersion(Frozen):
    """One publication of a policy, or with no `id`, a policy that an application brought with it."""

    version: str
    id: int | None = None
    """The id to give to `undo`."""
    at: datetime | None = None
    by: str | None = None
    reason: str = ""
    undone: bool = False
    in_force: bool = False


def changes(database: Queryable, after: int = 0) -> list[Change]:
    """Those after a position in the ledger, oldest first."""
    found: dict[int, dict[str, Any]] = {}
    for seq, at, kind, subject, namespace, written in events.decided_by_people(database, after):
        body = json.loads(written)
        if kind in _KINDS:
            own = {name: value for name, value in body.items() if name in Change.model_fields}
            overrule = Overrule(**body, id=seq) if kind == Kind.OVERRULE else None
            found[seq] = {
                **own,
                "id": seq,
                "kind": _KINDS[kind],
                "at": at,
                "namespace": namespace,
                "overrule": overrule,
            }
        elif subject in found and kind == Kind.SPEND:
            found[subject] |= {"used": True, "led_to": body.get("decision_id")}
        elif subject in found:
            found[subject] |= {"undone_at": at, "undone_by": body["by"], "undone_because": body["reason"]}
    return [Change(**fields) for fields in found.values()]


def overrules(database: Queryable, namespace: str | None, now: datetime) -> list[StandingOverrule]:
    made = (
        StandingOverrule(**json.loads(body), id=seq, at=at, namespace=space)
        for seq, at, space, body, undone in events.changes(database, Kind.OVERRULE)
        if not undone and namespace in (None, space)
    )
    return [overrule for overrule in made if overrule.expires_at is None or now < overrule.expires_at]


def policy_versions(database: Queryable) -> list[PolicyVersion]:
    rows = events.changes(database, Kind.POLICY)
    standing = max((seq for seq, *_, undone in rows if not undone), default=None)
    published = []
    for seq, at, _, body, undone in rows:
        event = json.loads(body)
        about = {"by": event["by"], "reason": event["reason"], "undone": bool(undone), "in_force": seq == standing}
        published.append(PolicyVersion(version=Policy(**event["policy"]).version, id=seq, at=at, **about))
    brought = sorted(policies.versions(database) - {item.version for item in published})
    return [*(PolicyVersion(version=version) for version in brought), *published]


def last_used_policy(database: Queryable) -> Policy | None:
    latest = audit_search.page(database, audit_search.Selection(), 1)
    for published in reversed(policy_versions(database)):
        # A record made under a published policy, which may since be undone, says nothing of the application's.
        if latest and published.at and published.at < latest[0].at and published.version == latest[0].policy:
            latest = audit_search.page(database, audit_search.select({"until": published.at}), 1)
    return policies.find(database, latest[0].policy) if latest else None
