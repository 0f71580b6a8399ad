"""Reads back what people changed: standing overrules, and every version of the policy."""

from __future__ import annotations

import json
from datetime import datetime

from memguard.audit import search
from memguard.errors import NotFoundError, StoreError
from memguard.index.grants import Overrule
from memguard.ledger.database import Reading
from memguard.policy import Policy
from memguard.validation import Frozen

_CHANGES = """SELECT e.seq, e.at, b.namespace, b.body,
                     EXISTS (SELECT 1 FROM events u WHERE u.subject = e.seq AND u.kind = 'undo')
              FROM events e JOIN event_bodies b ON b.seq = e.seq WHERE e.kind = ? ORDER BY e.seq"""


class StandingOverrule(Overrule):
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


def overrules(database: Reading, namespace: str | None, now: datetime) -> list[StandingOverrule]:
    made = (
        StandingOverrule(**json.loads(body), id=seq, at=at, namespace=space)
        for seq, at, space, body, undone in database.read(_CHANGES, ["overrule"])
        if not undone and namespace in (None, space)
    )
    return [overrule for overrule in made if overrule.expires_at is None or now < overrule.expires_at]


def policy_versions(database: Reading) -> list[PolicyVersion]:
    rows = database.read(_CHANGES, ["policy"])
    standing = max((seq for seq, *_, undone in rows if not undone), default=None)
    published = []
    for seq, at, _, body, undone in rows:
        event = json.loads(body)
        about = {"by": event["by"], "reason": event["reason"], "undone": bool(undone), "in_force": seq == standing}
        published.append(PolicyVersion(version=Policy(**event["policy"]).version, id=seq, at=at, **about))
    kept = {version for (version,) in database.read("SELECT version FROM policies")}
    brought = sorted(kept - {item.version for item in published})
    return [*(PolicyVersion(version=version) for version in brought), *published]


def kept_policy(database: Reading, version: str) -> Policy:
    rows = database.read("SELECT body FROM policies WHERE version = ?", [version])
    if not rows:
        raise NotFoundError(f"No policy has the version {version!r}. `memguard policy versions` lists them.")
    try:
        return Policy.model_validate_json(rows[0][0])
    except ValueError:
        raise StoreError(f"The policy {version} cannot be read. Run `memguard audit verify`.") from None


def last_used_policy(database: Reading) -> Policy | None:
    """An application's own policy is known to other processes only through the records that it wrote."""
    latest = search.page(database, search.Selection(), 1)
    for published in reversed(policy_versions(database)):
        # A record made under a published policy, which may since be undone, says nothing of the application's.
        if latest and published.at and published.at < latest[0].at and published.version == latest[0].policy:
            latest = search.page(database, search.select({"until": published.at}), 1)
    return kept_policy(database, latest[0].policy) if latest else None
