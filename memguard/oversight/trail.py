"""The owner's view of the audit log: `guard.audit`. docs/audit.md is its manual."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TextIO, Unpack

from memguard.audit import export, integrity, log, retention, search, stats
from memguard.audit.export import Format
from memguard.audit.integrity import Integrity
from memguard.audit.record import Record
from memguard.audit.search import Filters, Selection
from memguard.audit.stats import Stats
from memguard.errors import InputError
from memguard.oversight import changes, replay, scenarios
from memguard.oversight.changes import PolicyVersion, StandingOverrule
from memguard.oversight.inspection import Inspector
from memguard.oversight.replay import Replay
from memguard.oversight.saving import replacing
from memguard.policy import Policy
from memguard.policy_file import PolicyLike, load_policy
from memguard.recall.pipeline import Pipeline
from memguard.recall.turn import checked_count
from memguard.store.store import Store
from memguard.validation import checked_name, validated

_MOST = 1_000_000
_POLL_SECONDS = 0.25


class AuditTrail:
    """Reads what any process has recorded. `Filters` lists the keywords that narrow a call."""

    def __init__(self, store: Store, pipeline: Pipeline, policy: Callable[[], Policy]) -> None:
        self._store = store
        self._database = store.database
        self._pipeline = pipeline
        self._policy = policy
        self._inspector = Inspector(store, pipeline)

    def show(self, decision_id: str) -> Record:
        return log.find(self._database, checked_name(decision_id, "decision_id"))

    def scan(self, **filters: Unpack[Filters]) -> Iterator[Record]:
        """Every record that matches, oldest first, without holding them all in memory."""
        return (record for _, record in self._rows(search.select(filters)) if record)

    def follow(self, *, last: int = 0, **filters: Unpack[Filters]) -> Iterator[Record]:
        """The `last` few records that match, and then each new one as it is written. It never ends."""
        selection, seen = search.select(filters), search.last_position(self._database)
        count = checked_count(last, "last", _MOST) if last else 0
        return self._following(search.page(self._database, selection.before(seen + 1), count), selection, seen)

    def stats(self, **filters: Unpack[Filters]) -> Stats:
        return stats.stats(self._database, search.select(filters))

    def head(self) -> str:
        """One line that stands for all that is in both chains. Keep it elsewhere, and give it to `verify`."""
        return integrity.head(self._database)

    def verify(self, head: str | None = None) -> Integrity:
        """Checks both hash chains, and that they still hold an earlier `head`. The result is true if all is well."""
        return integrity.verify(self._database, head)

    def export(
        self, to: str | os.PathLike[str] | TextIO, *, form: Format | None = None, **filters: Unpack[Filters]
    ) -> int:
        """Writes records to a file or a stream, and returns how many. A name that ends in .csv chooses CSV."""
        if form not in (None, "jsonl", "csv"):
            raise InputError('The format must be "jsonl" or "csv".')
        records = self.scan(**filters)
        if not isinstance(to, str | os.PathLike):
            return export.write(records, to, form or "jsonl")
        path = Path(to).expanduser()
        form = form or ("csv" if path.suffix.lower() == ".csv" else "jsonl")
        # Excel reads a CSV file as UTF-8 only where it starts with a byte-order mark.
        with replacing(path, "utf-8-sig" if form == "csv" else "utf-8") as stream:
            return export.write(records, stream, form)

    def prune(self, days: int | None = None) -> int:
        """Deletes the content of records older than `days`, or than the policy's retention. Returns how many."""
        days = self._policy().audit.retention_days if days is None else checked_count(days, "days", _MOST)
        if days is None:
            raise InputError("The policy keeps records for ever. Give `days`, or set `audit.retention_days`.")
        return retention.prune(self._database, days)

    def replay(self, policy: PolicyLike = None, *, today: bool = False, **filters: Unpack[Filters]) -> Replay:
        """Which turns would be decided differently under `policy`, or with `today`, by today's memories.

        With no policy, each turn keeps the one that it had.
        """
        chosen = None if policy is None else load_policy(policy)
        rows = self._rows(stats.decisions(search.select(filters)))
        return replay.replay(self._store, self._pipeline, rows, chosen, today=today)

    def add_scenario(
        self,
        decision_id: str,
        packet: str | os.PathLike[str],
        *,
        expect: str,
        targets: Sequence[str] = (),
        why: str = "",
        query: str | None = None,
        unmasked: bool = False,
    ) -> dict[str, Any]:
        """Adds a turn to a packet, with the action that it should have got, and returns the scenario.

        Withheld text is copied only with `unmasked`.
        """
        fields = {"action": expect, "targets": targets, "why": why, "query": query, "unmasked": unmasked}
        expected = validated(scenarios.Expectation, fields, "this expectation")
        return scenarios.add_scenario(self._inspector, self.show(decision_id), Path(packet).expanduser(), expected)

    def overrules(self, namespace: str | None = None) -> list[StandingOverrule]:
        """Those that have neither expired nor been undone, in one namespace or in all."""
        return changes.overrules(self._database, namespace, datetime.now(UTC))

    def policy(self, version: str) -> Policy:
        """The policy that a record names."""
        return changes.kept_policy(self._database, checked_name(version, "version"))

    def policy_versions(self) -> list[PolicyVersion]:
        """Every policy that was used or published. Published ones come last, in order."""
        return changes.policy_versions(self._database)

    # Below every annotation that means the built-in `list`.
    def list(self, *, limit: int = 100, before: str | None = None, **filters: Unpack[Filters]) -> list[Record]:
        """The latest `limit` records that match, oldest first. Those whose content is gone are left out.

        For the page before, give the first record's id as `before`.
        """
        selection = search.select(filters)
        if before is not None:
            selection = selection.before(search.position_of(self._database, before))
        return search.page(self._database, selection, checked_count(limit, "limit", _MOST))

    def _rows(self, selection: Selection) -> Iterator[tuple[str, Record | None]]:
        return search.scan(self._database, selection, 0, search.last_position(self._database))

    def _following(self, earlier: Sequence[Record], selection: Selection, seen: int) -> Iterator[Record]:
        yield from earlier
        while True:
            upto = search.last_position(self._database)
            yield from (record for _, record in search.scan(self._database, selection, seen, upto) if record)
            seen = upto
            time.sleep(_POLL_SECONDS)
