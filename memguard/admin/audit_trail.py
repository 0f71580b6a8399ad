"""The owner's view of the audit log: `guard.audit`. docs/audit.md is its manual."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO, TypeVar, Unpack, cast

from memguard.admin import audit_export, change_log, granting, previews, replay, report, scenarios
from memguard.admin.audit_export import Format
from memguard.admin.change_log import Change, PolicyVersion, StandingOverrule
from memguard.admin.files import replacing
from memguard.admin.history import Version
from memguard.admin.onlooker import Onlooker
from memguard.admin.outcomes import Outcomes
from memguard.admin.previews import Preview
from memguard.admin.replay import Replay
from memguard.admin.report import Report
from memguard.admin.rule_list import UnderstoodRule
from memguard.admin.typed_filters import typed_filters
from memguard.decision import Decision
from memguard.errors import InputError, NotFoundError
from memguard.grants import Overrule
from memguard.memory import CallerLike
from memguard.pipeline import Pipeline
from memguard.policy import Policy
from memguard.policy_file import PolicyLike, load_policy
from memguard.record import Record
from memguard.request import Namespaces, Request
from memguard.storage import audit_log, audit_search, audit_stats, events, integrity, policies, retention
from memguard.storage.audit_search import Filters, Search, Selection
from memguard.storage.audit_stats import Activity, Stats
from memguard.storage.integrity import Integrity
from memguard.store import Store
from memguard.validation import checked_count, checked_name, validated

AnyOverrule = TypeVar("AnyOverrule", bound=Overrule)

_MOST = 1_000_000
_BATCH = 500
_POLL_SECONDS = 0.25


class AuditTrail:
    """Reads what any process has recorded. Wherever a method takes `filters`, they are the keywords of Filters.
    `list`, `scan`, `follow` and `export` take those of Search.

    Records also lose the values that the store came to know after they were written.
    Any method raises InputError for an argument that is not valid, and StoreError if the store cannot be used.
    """

    def __init__(self, store: Store, pipeline: Pipeline) -> None:
        self._store = store
        self._database = store.database
        self._pipeline = pipeline
        self._onlooker = Onlooker(store, pipeline)
        self._outcomes = lru_cache(maxsize=1)(lambda _position: Outcomes(change_log.changes(store.database)))

    def show(self, decision_id: str) -> Record:
        """One record. Raises NotFoundError if none has that `decision_id`, or its content is gone."""
        return self._read([audit_log.find(self._database, checked_name(decision_id, "decision_id"))])[0]

    def followers(self, decision_id: str) -> list[Record]:
        """The calls and the reply after that `decision_id`, and what its approval or edit led to, oldest first."""
        found, record = [*self.scan(turn=decision_id)], self.show(decision_id)
        if record.outcome and (led_to := record.outcome.led_to):
            with suppress(NotFoundError):  # It may have been erased.
                found += [self.show(led_to), *self.followers(led_to)]
        return sorted(found, key=lambda follower: follower.at)

    def masked_versions(self, memory_id: str, namespace: str) -> Sequence[Version]:
        """`MemGuard.versions`, for the same `memory_id` and `namespace`, as someone with no role may see them."""
        return self._onlooker.versions(memory_id, namespace)

    def masked_rules(self, namespace: str | None = None) -> list[UnderstoodRule]:
        """`MemGuard.rules`, for one `namespace` or all, as someone with no role may see them."""
        names = events.namespaces(self._database) if namespace is None else [checked_name(namespace, "namespace")]
        return self._onlooker.rules(names)

    def rehearse(
        self,
        query: str,
        arguments: Mapping[str, Any] | None = None,
        *,
        namespace: Namespaces = None,
        caller: CallerLike = None,
        policy: PolicyLike = None,
    ) -> Record:
        """The masked record that a request would leave. None is written.

        Args:
            query: As for `recall`, or with `arguments`, the name of a tool.
            namespace, caller: As for `recall`.
            policy: In place of the one in force.
        """
        if arguments is None:
            request = Request.checked("recall", query, namespace, caller, k=5)
        else:
            request = Request.of_call(self._store.key, query, arguments, None, None, namespace, caller)
        return self._onlooker.rehearse(request, None if policy is None else load_policy(policy))

    def rehearse_call(
        self, name: str, arguments: Mapping[str, Any], *, namespace: Namespaces = None, caller: CallerLike = None
    ) -> Decision:
        """What `check_call` would decide for that `name`, `arguments`, `namespace` and `caller`, off the record."""
        request = Request.of_call(self._store.key, name, arguments, None, None, namespace, caller)
        return self._pipeline.rehearse(request).decision

    def typed_filters(self, typed: Mapping[str, str | None]) -> Search:
        """Filters from what a person `typed`: names in any letter case, and days, times or ages in words."""
        return cast(Search, typed_filters(self._database, typed))

    def scan(self, **filters: Unpack[Search]) -> Iterator[Record]:
        """Every record that matches, oldest first, without holding them all in memory."""
        selection, passes = audit_search.search(filters)
        return filter(passes, self._read_all(self._rows(selection)))

    def follow(self, *, last: int = 0, **filters: Unpack[Search]) -> Iterator[Record]:
        """The `last` few records that match, and then each new one as it is written. It never ends."""
        (selection, passes), seen = audit_search.search(filters), audit_log.last_position(self._database)
        earlier = self._page(selection.before(seen + 1), passes, checked_count(last, "last", _MOST)) if last else []
        return chain(earlier, filter(passes, self._following(selection, seen)))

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
        self, to: str | os.PathLike[str] | TextIO, *, form: Format | None = None, **filters: Unpack[Search]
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
        return self._masked_replay(replay.replay(self._store, self._pipeline, rows, chosen, today=today))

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
        standing = change_log.overrules(self._database, namespace, datetime.now(UTC))
        masked = self._onlooker.masked(text for o in standing for text in (o.reason, o.request or ""))
        return [_with_masks(overrule, masked) for overrule in standing]

    def changes(self, namespace: str | None = None) -> list[Change]:
        """Every approval, refusal, overrule and acceptance of labels, oldest first, in one `namespace` or in all."""
        found = [change for change in change_log.changes(self._database) if namespace in (None, change.namespace)]
        texts = ((c.reason, c.undone_because, (c.overrule and c.overrule.request) or "") for c in found)
        masked = self._onlooker.masked(chain.from_iterable(texts))
        return [
            change.model_copy(
                update={
                    "reason": masked[change.reason],
                    "undone_because": masked[change.undone_because],
                    "overrule": change.overrule and _with_masks(change.overrule, masked),
                }
            )
            for change in found
        ]

    def preview_overrule(
        self,
        decision_id: str | None = None,
        *,
        suspend: bool = False,
        memory_id: str | None = None,
        namespace: str | None = None,
    ) -> Preview:
        """What `MemGuard.overrule` would do with that `decision_id`, or `memory_id` and `namespace`, and `suspend`.

        It raises as that would, and writes nothing.
        """
        fields = {"by": "preview", "reason": "", "suspend": suspend}
        targets = granting.overrule_targets(self._store, decision_id, memory_id, namespace, **fields)
        planned = [(name, Overrule(**{**own, "reason": "Not yet made."})) for name, _, own in targets]
        return self._preview(planned, undoing=False)

    def preview_undo(self, *change_ids: int) -> Preview:
        """What undoing overrules would do. Raises NotFoundError unless one stands for each of the `change_ids`."""
        standing = {o.id: o for o in change_log.overrules(self._database, None, datetime.now(UTC))}
        if missing := [change_id for change_id in change_ids if change_id not in standing]:
            raise NotFoundError(f"No standing overrule has the id {missing[0]}. `memguard overrules` lists them.")
        return self._preview([(standing[n].namespace, standing[n]) for n in change_ids], undoing=True)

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
        self, *, limit: int = 100, before: str | None = None, after: str | None = None, **filters: Unpack[Search]
    ) -> list[Record]:
        """The latest `limit` records that match, oldest first. Those whose content is gone are left out.

        For the page before, give the first record's id as `before`; for the next, the last one's as `after`.
        Raises NotFoundError if no record has that id.
        """
        selection, passes = audit_search.search(filters)
        if before is not None:
            selection = selection.before(audit_search.position_of(self._database, before))
        if after is not None:
            selection = selection.after(audit_search.position_of(self._database, after))
        return [*self._page(selection, passes, checked_count(limit, "limit", _MOST), latest=after is None)]

    def _page(
        self, selection: Selection, passes: Callable[[Record], bool], limit: int, *, latest: bool = True
    ) -> Sequence[Record]:
        found: Sequence[Record] = ()
        size, rest = limit, selection
        while True:
            rows = audit_search.page(self._database, rest, size, latest=latest)
            kept = tuple(filter(passes, self._read(rows)))
            found = (*kept, *found)[-limit:] if latest else (*found, *kept)[:limit]
            if len(found) == limit or len(rows) < size:
                return found
            edge = audit_search.position_of(self._database, rows[0 if latest else -1].id)
            size, rest = _BATCH, selection.before(edge) if latest else selection.after(edge)

    def _read(self, records: Sequence[Record]) -> Sequence[Record]:
        """As they may leave here: with their outcomes, and masked."""
        outcomes = self._outcomes(events.position(self._database))
        return self._onlooker.remasked([*map(outcomes.added_to, records)])

    def _read_all(self, rows: Iterator[tuple[str, Record | None]]) -> Iterator[Record]:
        records = (record for _, record in rows if record)
        while batch := tuple(islice(records, _BATCH)):
            yield from self._read(batch)

    def _preview(self, overrules: Sequence[tuple[str, Overrule]], *, undoing: bool) -> Preview:
        made = previews.preview(self._onlooker, overrules, undoing=undoing)
        masked = self._onlooker.masked(text for o in made.overrules for text in (o.reason, o.request or ""))
        shown = tuple(_with_masks(overrule, masked) for overrule in made.overrules)
        return made.model_copy(update={"overrules": shown, "turns": self._masked_replay(made.turns)})

    def _masked_replay(self, result: Replay) -> Replay:
        masked = self._onlooker.masked(change.request for change in result.changed)
        changed = tuple(change.model_copy(update={"request": masked[change.request]}) for change in result.changed)
        return result.model_copy(update={"changed": changed})

    def _rows(self, selection: Selection) -> Iterator[tuple[str, Record | None]]:
        return audit_search.scan(self._database, selection, 0, audit_log.last_position(self._database))

    def _following(self, selection: Selection, seen: int) -> Iterator[Record]:
        while True:
            upto = audit_log.last_position(self._database)
            yield from self._read_all(audit_search.scan(self._database, selection, seen, upto))
            seen = upto
            time.sleep(_POLL_SECONDS)


def _with_masks(overrule: AnyOverrule, masked: Mapping[str, str]) -> AnyOverrule:
    request = overrule.request and masked[overrule.request]
    return overrule.model_copy(update={"reason": masked[overrule.reason], "request": request})
