"""The owner's view of the audit log: `guard.audit`. docs/audit.md is its manual."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TextIO, Unpack

from memguard.admin import audit_export, change_log, replay, report, scenarios
from memguard.admin.audit_export import Format
from memguard.admin.change_log import PolicyVersion, StandingOverrule
from memguard.admin.files import replacing
from memguard.admin.history import Version
from memguard.admin.onlooker import Onlooker
from memguard.admin.replay import Replay
from memguard.admin.report import Report
from memguard.decision import Decision
from memguard.errors import InputError
from memguard.memory import CallerLike
from memguard.pipeline import Pipeline
from memguard.policy import Policy
from memguard.policy_file import PolicyLike, load_policy
from memguard.record import Record
from memguard.request import Namespaces, Request
from memguard.storage import audit_log, audit_search, audit_stats, integrity, policies, retention
from memguard.storage.audit_search import Filters, Selection
from memguard.storage.audit_stats import Activity, Stats
from memguard.storage.integrity import Integrity
from memguard.store import Store
from memguard.validation import checked_count, checked_name, validated

_MOST = 1_000_000
_POLL_SECONDS = 0.25


class AuditTrail:
    """Reads what any process has recorded. Wherever a method takes `filters`, they are the keywords of Filters.

    Records also lose the values that the store came to know after they were written.
    Any method raises InputError for an argument that is not valid, and StoreError if the store cannot be used.
    """

    def __init__(self, store: Store, pipeline: Pipeline) -> None:
        self._store = store
        self._database = store.database
        self._pipeline = pipeline
        self._onlooker = Onlooker(store, pipeline)

    def show(self, decision_id: str) -> Record:
        """One record. Raises NotFoundError if none has that `decision_id`, or its content is gone."""
        return self._onlooker.remasked(audit_log.find(self._database, checked_name(decision_id, "decision_id")))

    def masked_versions(self, memory_id: str, namespace: str) -> Sequence[Version]:
        """`MemGuard.versions`, for the same `memory_id` and `namespace`, as someone with no role may see them."""
        return self._onlooker.versions(memory_id, namespace)

    def rehearse(self, query: str, *, namespace: Namespaces = None, caller: CallerLike = None) -> Record:
        """The masked record that `recall` would leave for that `query`, `namespace` and `caller`. None is written."""
        return self._onlooker.rehearse(Request.checked("recall", query, namespace, caller, k=5))

    def rehearse_call(
        self, name: str, arguments: Mapping[str, Any], *, namespace: Namespaces = None, caller: CallerLike = None
    ) -> Decision:
        """What `check_call` would decide for that `name`, `arguments`, `namespace` and `caller`, off the record."""
        request = Request.of_call(self._store.key, name, arguments, None, None, namespace, caller)
        return self._pipeline.rehearse(request).decision

    def scan(self, **filters: Unpack[Filters]) -> Iterator[Record]:
        """Every record that matches, oldest first, without holding them all in memory."""
        return (self._onlooker.remasked(record) for _, record in self._rows(audit_search.select(filters)) if record)

    def follow(self, *, last: int = 0, **filters: Unpack[Filters]) -> Iterator[Record]:
        """The `last` few records that match, and then each new one as it is written. It never ends."""
        selection, seen = audit_search.select(filters), audit_log.last_position(self._database)
        count = checked_count(last, "last", _MOST) if last else 0
        earlier = audit_search.page(self._database, selection.before(seen + 1), count)
        return map(self._onlooker.remasked, self._following(earlier, selection, seen))

    def stats(self, **filters: Unpack[Filters]) -> Stats:
        """Counts and timings of the records that match."""
        return audit_stats.stats(self._database, audit_search.select(filters))

    def activity(self, **filters: Unpack[Filters]) -> Activity:
        """The part of `stats` that reads no record's content, and so is quick."""
        return audit_stats.activity(self._database, audit_search.select(filters))

    def head(self) -> str:
        """One line that stands for all that is in both chains. Keep it elsewhere, and give it to `verify`."""
        return integrity.head(self._database)

    def verify(self, head: str | None = None) -> Integrity:
        """Checks both hash chains, and that they still hold an earlier `head`. The result is true if all is well."""
        return integrity.verify(self._database, head)

    def export(
        self, to: str | os.PathLike[str] | TextIO, *, form: Format | None = None, **filters: Unpack[Filters]
    ) -> int:
        """Writes records `to` a file or a stream, and counts them. Left out, `form` follows the file's name."""
        if form not in (None, "jsonl", "csv"):
            raise InputError('The format must be "jsonl" or "csv".')
        records = self.scan(**filters)
        if not isinstance(to, str | os.PathLike):
            return audit_export.write(records, to, form or "jsonl")
        path = Path(to).expanduser()
        form = form or ("csv" if path.suffix.lower() == ".csv" else "jsonl")
        # Excel reads a CSV file as UTF-8 only where it starts with a byte-order mark.
        with replacing(path, "utf-8-sig" if form == "csv" else "utf-8") as stream:
            return audit_export.write(records, stream, form)

    def prune(self, days: int | None = None) -> int:
        """Deletes the content of records older than `days`, or than the policy's retention. Returns how many."""
        days = self._store.policy().audit.retention_days if days is None else checked_count(days, "days", _MOST)
        if days is None:
            raise InputError("The policy keeps records for ever. Give `days`, or set `audit.retention_days`.")
        return retention.prune(self._database, days)

    def replay(self, policy: PolicyLike = None, *, today: bool = False, **filters: Unpack[Filters]) -> Replay:
        """Which turns would be decided differently under `policy`, or with `today`, by today's memories.

        With no policy, each turn keeps the one that it had.
        """
        chosen = None if policy is None else load_policy(policy)
        rows = self._rows(audit_stats.decisions(audit_search.select(filters)))
        return replay.replay(self._store, self._pipeline, rows, chosen, today=today)

    def report(self, *, limit: int = 2_000, **filters: Unpack[Filters]) -> Report:
        """What enforcement stops, or would stop, of the latest `limit` decisions, and the causes with their remedies.

        A turn is decided again if what restricted it has since been overruled, replaced or opened by a policy.
        """
        return report.report(self._onlooker, audit_search.select(filters), checked_count(limit, "limit", _MOST))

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

        Args:
            decision_id: The turn.
            packet: A JSON or YAML file, which is made if it is missing.
            expect: The right action.
            targets: The ids of the memories that should have been found.
            why: A note for the packet's reader.
            query: In place of the recorded request, which is needed where that has a mask.
            unmasked: Also copy withheld text.

        Raises:
            NotFoundError: There is no such decision or target.
        """
        fields = {"action": expect, "targets": targets, "why": why, "query": query, "unmasked": unmasked}
        expected = validated(scenarios.Expectation, fields, "this expectation")
        return scenarios.add_scenario(self._onlooker, self.show(decision_id), Path(packet).expanduser(), expected)

    def overrules(self, namespace: str | None = None) -> list[StandingOverrule]:
        """Those that have neither expired nor been undone, in one `namespace` or in all."""
        return change_log.overrules(self._database, namespace, datetime.now(UTC))

    def policy(self, version: str) -> Policy:
        """The policy that a record names. Raises NotFoundError if none has that `version`."""
        return policies.find(self._database, checked_name(version, "version"))

    def last_used_policy(self) -> Policy | None:
        """The policy that an application last brought with it, which other processes know only from its records."""
        return change_log.last_used_policy(self._database)

    def policy_versions(self) -> list[PolicyVersion]:
        """Every policy that was used or published. Published ones come last, in order."""
        return change_log.policy_versions(self._database)

    # Below every annotation that means the built-in `list`.
    def list(
        self, *, limit: int = 100, before: str | None = None, after: str | None = None, **filters: Unpack[Filters]
    ) -> list[Record]:
        """The latest `limit` records that match, oldest first. Those whose content is gone are left out.

        For the page before, give the first record's id as `before`; for the next, the last one's as `after`.
        Raises NotFoundError if no record has that id.
        """
        selection = audit_search.select(filters)
        if before is not None:
            selection = selection.before(audit_search.position_of(self._database, before))
        if after is not None:
            selection = selection.after(audit_search.position_of(self._database, after))
        page = audit_search.page(self._database, selection, checked_count(limit, "limit", _MOST), latest=after is None)
        return [self._onlooker.remasked(record) for record in page]

    def _rows(self, selection: Selection) -> Iterator[tuple[str, Record | None]]:
        return audit_search.scan(self._database, selection, 0, audit_log.last_position(self._database))

    def _following(self, earlier: Sequence[Record], selection: Selection, seen: int) -> Iterator[Record]:
        yield from earlier
        while True:
            upto = audit_log.last_position(self._database)
            yield from (record for _, record in audit_search.scan(self._database, selection, seen, upto) if record)
            seen = upto
            time.sleep(_POLL_SECONDS)
