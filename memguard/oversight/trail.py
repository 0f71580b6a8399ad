"""The owner's view of the audit log: `guard.audit`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Unpack

from memguard.audit import integrity, log, search
from memguard.audit.integrity import Integrity
from memguard.audit.record import Record
from memguard.audit.search import Filters
from memguard.policy import Policy
from memguard.recall.pipeline import Pipeline
from memguard.recall.turn import checked_count
from memguard.store.store import Store
from memguard.validation import checked_name

_MOST_LISTED = 1_000_000
Records = list[Record]


class AuditTrail:
    def __init__(self, store: Store, pipeline: Pipeline, policy: Callable[[], Policy]) -> None:
        self._store = store
        self._database = store.database
        self._pipeline = pipeline
        self._policy = policy

    def list(self, *, limit: int = 100, before: str | None = None, **filters: Unpack[Filters]) -> Records:
        """The latest `limit` records that match, oldest first. Those whose content is gone are left out."""
        selection = search.select(filters)
        if before is not None:
            selection = selection.before(search.position_of(self._database, before))
        return search.page(self._database, selection, checked_count(limit, "limit", _MOST_LISTED), latest=True)

    def show(self, decision_id: str) -> Record:
        return log.find(self._database, checked_name(decision_id, "decision_id"))

    def verify(self, head: str | None = None) -> Integrity:
        """Checks both hash chains, and that they still hold an earlier `head`. The result is true if all is well."""
        return integrity.verify(self._database, head)
