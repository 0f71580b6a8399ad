"""Reads back what people changed: standing overrules, and every version of the policy."""

from __future__ import annotations

import json
from datetime import datetime

from memguard.grants import Overrule
from memguard.policy import Policy
from memguard.storage import audit_search, events, policies
from memguard.storage.database import Queryable
from memguard.storage.events import Kind
from memguard.validation import Frozen


class StandingOverrule(Overrule):
    """An overrule that has neither expired nor been undone."""

    namespace: str
    at: datetime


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
