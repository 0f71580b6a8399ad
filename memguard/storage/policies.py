"""Every policy that a record or a publication names, by its version."""

from __future__ import annotations

from memguard.errors import NotFoundError, StoreError
from memguard.policy import Policy, serialised
from memguard.storage.database import Queryable, Transaction


def keep(transaction: Transaction, policy: Policy) -> None:
    transaction.run("INSERT INTO policies VALUES (?, ?) ON CONFLICT DO NOTHING", serialised(policy))


def versions(database: Queryable) -> set[str]:
    return {version for (version,) in database.read("SELECT version FROM policies")}


def find(database: Queryable, version: str) -> Policy:
    rows = database.read("SELECT body FROM policies WHERE version = ?", [version])
    if not rows:
        raise NotFoundError(f"No policy has the version {version!r}. `memguard policy versions` lists them.")
    try:
        return Policy.model_validate_json(rows[0][0])
    except ValueError:
        raise StoreError(f"The policy {version} cannot be read. Run `memguard audit verify`.") from None
