"""Gathers what each page shows. Every text of a memory or a request is masked first."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import lru_cache
from http import HTTPStatus
from typing import Any, Generic, TypeVar, get_args

from memguard import MASK, Finding, InputError, MemGuard, MemGuardError, NotFoundError, Record, narration
from memguard.memory import DEFAULT_NAMESPACE
from memguard.record import HeldState, RecordKind
from memguard.viewer.chart import chart
from memguard.viewer.offers import DURATIONS, Offers, Signature
from memguard.viewer.rule_rows import firings, rule_rows
from memguard.viewer.site import Fields, Page, Site
from memguard.viewer.trials import Trials, known_namespace

Item = TypeVar("Item")

PAGE_SIZE = 50
_SHORT_PAGE = 20
_RECENT = 2_000
_FILTERS = ("search", "outcome", "action", "kind", "namespace", "caller", "thread", "memory", "since", "until")


@dataclass(frozen=True)
class Slice(Generic[Item]):
    """One numbered page of a list."""

    rows: Sequence[Item]
    total: int
    earlier: str | None
    later: str | None


class Pages:
    def __init__(self, guard: MemGuard, site: Site, *, own_policy: bool) -> None:
        self._guard, self._audit, self._site = guard, guard.audit, site
        self._offers, self._trials = Offers(guard, site), Trials(guard, own_policy=own_policy)
        # Each reads much of the store, so it is kept while someone pages and nothing is written.
        self._activity = lru_cache(maxsize=16)(lambda _state, **filters: guard.audit.activity(**filters))
        self._report = lru_cache(maxsize=4)(lambda _state, **filters: guard.audit.report(**filters))
        self._findings = lru_cache(maxsize=4)(lambda namespace, *_: guard.lint(namespace))
        self._firings = lru_cache(maxsize=1)(lambda _head: firings(self._audit.list(limit=_RECENT)))

    def answer(self, path: str, fields: Fields, form: Fields | None) -> Page:
        try:
            return self._route(path, fields, form)
        except NotFoundError as error:
            return self._error(HTTPStatus.NOT_FOUND, "Not found", error)
        except InputError as error:
            return self._error(HTTPStatus.BAD_REQUEST, "That cannot be done", error)
        except MemGuardError as error:
            return self._error(HTTPStatus.INTERNAL_SERVER_ERROR, "The store cannot be used", error)

    def _route(self, path: str, fields: Fields, form: Fields | None) -> Page:
        match path.strip("/").split("/"):
            case [""]:
                return self._timeline(fields)
            case ["turn", decision_id]:
                return self._turn(decision_id, fields)
            case ["memory"]:
                return self._memory(fields.get("id", ""), fields.get("namespace", DEFAULT_NAMESPACE))
            case ["rules"]:
                return self._rules(fields)
            case ["report"]:
                return self._enforcement(fields)
            case ["findings"]:
                return self._lint(fields)
            case ["changes"]:
                changes = self._audit.changes(self._namespace(fields))[::-1]
                return self._page("changes", fields, changes=self._slice(changes, "/changes", fields, PAGE_SIZE))
            case ["change"]:
                return self._change(fields, form)
            case ["try"]:
                return self._try(fields, form)
        raise NotFoundError("The viewer has no such page.")

    def _error(self, status: HTTPStatus, title: str, error: object) -> Page:
        return replace(self._site.page("error", title=title, message=str(error)), status=status)

    def _page(self, template: str, fields: Fields, **values: Any) -> Page:
        """For the pages to which a change returns."""
        done = self._offers.change(fields["done"]) if "done" in fields else None
        return self._site.page(template, fields=fields, done=done, **values)

    def _timeline(self, fields: Fields) -> Page:
        typed = {name: fields[name].strip() for name in _FILTERS if fields.get(name, "").strip()}
        choices = {"kind": get_args(RecordKind), "outcome": get_args(HeldState)}
        try:
            filters: Any = self._audit.typed_filters(typed)
            records, has_newer, has_older = self._window(filters, fields.get("before"), fields.get("after"))
        except InputError as error:
            return self._site.page("timeline", filters=typed, choices=choices, activity=None, error=str(error))
        # A count of unread matches could confirm a secret, so a search has no chart.
        counted = not filters.keys() & {"search", "outcome"}
        activity = self._activity((self._audit.head(), _this_minute()), **filters) if counted else None
        return self._site.page(
            "timeline",
            filters=typed,
            choices=choices,
            activity=activity,
            chart=activity and chart(activity),
            rows=narration.one_row_each(records)[::-1],
            newer=records and has_newer and self._site.link("/", **typed, after=records[-1].id),
            older=records and has_older and self._site.link("/", **typed, before=records[0].id),
        )

    def _window(self, filters: Any, before: str | None, after: str | None) -> tuple[list[Record], bool, bool]:
        """A page, and whether there are newer and older ones. It starts from a record, so new ones never shift it."""
        if after:
            found = self._audit.list(limit=PAGE_SIZE + 1, after=after, **filters)
            return found[:PAGE_SIZE], len(found) > PAGE_SIZE, True
        found = self._audit.list(limit=PAGE_SIZE + 1, before=before or None, **filters)
        return found[-PAGE_SIZE:], bool(before), len(found) > PAGE_SIZE

    def _turn(self, decision_id: str, fields: Fields) -> Page:
        record = self._audit.show(decision_id)
        offers, obstacle = self._offers.for_turn(record)
        decisive = [
            item.verdict for item in (*record.rules, *record.evidence) if item.verdict and item.verdict.decisive
        ]
        # A packet takes neither a masked request nor withheld text.
        testable = record.kind == "recall" and MASK not in record.request and not any(v.withheld for v in decisive)
        scenario = ("audit", "scenario", record.id, "packet.json", "--expect", "answer")
        return self._page(
            "turn",
            fields,
            record=record,
            followers=narration.one_row_each(self._audit.followers(record.id)),
            offers=offers,
            obstacle=obstacle,
            changes=[change for change in self._audit.changes()[::-1] if change.decision_id == record.id],
            scenario=testable and record.deciding in record.rules and self._site.command(*scenario),
        )

    def _memory(self, memory_id: str, namespace: str) -> Page:
        versions = self._audit.masked_versions(memory_id, namespace)
        turns = [
            r for r in self._audit.list(limit=_SHORT_PAGE, memory=memory_id, namespace=namespace) if r.kind != "reply"
        ]
        return self._site.page(
            "memory",
            memory_id=memory_id,
            namespace=namespace,
            versions=versions,
            changes=[c for c in self._audit.changes(namespace)[::-1] if c.memory_id == memory_id and c.stands],
            rows=turns[::-1],
            parts={record.id: _part_played(record, namespace, memory_id) for record in turns},
        )

    def _rules(self, fields: Fields) -> Page:
        namespace, terms = self._namespace(fields), fields.get("search", "").casefold().split()
        rows = rule_rows(
            self._audit.masked_rules(namespace), self._firings(self._audit.head()), self._audit.changes(namespace)
        )
        rows = [
            r for r in rows if all(t in f"{r.rule.text} {r.rule.source} {r.rule.memory_id}".casefold() for t in terms)
        ]
        rules = self._slice(rows, "/rules", fields, PAGE_SIZE)
        return self._page("rules", fields, rules=rules, recent=_RECENT, form={"namespace": namespace or ""})

    def _enforcement(self, fields: Fields) -> Page:
        filters = self._audit.typed_filters({name: fields.get(name) for name in ("namespace", "since", "until")})
        report = self._report((self._audit.head(), _this_minute()), **filters)
        causes = self._slice(report.causes, "/report", fields, _SHORT_PAGE)
        return self._page("report", fields, report=report, causes=causes)

    def _lint(self, fields: Fields) -> Page:
        # Memories expire with no write.
        found = self._findings(self._namespace(fields), self._audit.head().partition("ledger:")[2], _this_minute())
        findings = self._slice(found, "/findings", fields, _SHORT_PAGE)
        return self._page("findings", fields, findings=findings, quote=self._quote)

    def _quote(self, finding: Finding, memory_id: str) -> str:
        if finding.excerpt and memory_id == finding.memory_id:
            return finding.excerpt
        return next(v.text for v in self._audit.masked_versions(memory_id, finding.namespace) if v.id == memory_id)

    def _change(self, fields: Fields, form: Fields | None) -> Page:
        if form is not None and self._site.reviewer is None:
            return self._error(HTTPStatus.FORBIDDEN, "Read-only", "Start the viewer with `--reviewer NAME` to do that.")
        offer, error = self._offers.named(fields), None
        if form is not None and self._site.reviewer:
            try:
                if (length := form.get("expires")) and length not in DURATIONS:
                    raise InputError(f"The change can last {' or '.join(DURATIONS)}, or until it is undone.")
                signed = Signature(self._site.reviewer, form.get("reason", "").strip(), DURATIONS.get(length or ""))
                return Page.moved(f"{offer.back}{'&' if '?' in offer.back else '?'}done={offer.make(signed)}")
            except InputError as problem:
                error = str(problem)
        return self._site.page("change", offer=offer, fields=fields, durations=DURATIONS, error=error)

    def _try(self, fields: Fields, form: Fields | None) -> Page:
        policy = self._trials.policy()
        if form is not None:
            try:
                return Page.moved(self._site.link("/try", trial=self._trials.keep(form)))
            except InputError as error:
                return self._site.page("try", form=form, record=None, policy=policy, error=str(error))
        trial = self._trials.run(fields["trial"]) if "trial" in fields else None
        return self._site.page("try", form=trial.form if trial else {}, record=trial and trial.record, policy=policy)

    def _namespace(self, fields: Fields) -> str | None:
        return known_namespace(self._guard, typed) if (typed := fields.get("namespace", "").strip()) else None

    def _slice(self, items: Sequence[Item], path: str, fields: Fields, size: int) -> Slice[Item]:
        if not re.fullmatch(r"[1-9][0-9]{0,8}", number := fields.get("page", "1")):
            raise InputError("`page` must be a whole number from 1.")
        page, last = int(number), max(1, -(-len(items) // size))
        if page > last:
            raise NotFoundError(f"There is no page {page:,}. The list ends on page {last:,}.")
        kept = {name: fields.get(name) for name in ("namespace", "search", "since", "until")}
        earlier, later = (
            self._site.link(path, **kept, page=n) if 1 <= n <= last else None for n in (page - 1, page + 1)
        )
        return Slice(items[(page - 1) * size : page * size], len(items), earlier, later)


def _part_played(record: Record, namespace: str, memory_id: str) -> str:
    own = [
        item for item in (*record.rules, *record.evidence) if (item.namespace, item.memory_id) == (namespace, memory_id)
    ]
    return narration.part_played(max(own, key=lambda item: item.verdict is not None), record) if own else ""


def _this_minute() -> datetime:
    return datetime.now(UTC).replace(second=0, microsecond=0)
