"""Finds audit records by what they involve, a bounded page at a time."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any, TypedDict

from memguard.errors import InputError, NotFoundError
from memguard.memory import Action
from memguard.record import HeldState, Record, RecordKind
from memguard.storage import audit_log, audit_words
from memguard.storage.database import Queryable, Row
from memguard.storage.events import timestamp
from memguard.validation import Frozen, Name, checked_name, checked_time, validated

_PAGE = 500
_TAGS = ("turn", "thread", "caller", "namespace")  # The likeliest to be rare first: it drives the query.


class Filters(TypedDict, total=False):
    """What to look for. A record must match every filter that is given."""

    action: str | None
    kind: str | None
    namespace: str | None
    caller: str | None
    thread: str | None
    turn: str | None
    """A recall's id: finds the tool calls and replies that followed it."""
    memory: str | None
    """A memory's id: finds the records in which it was a candidate."""
    since: datetime | timedelta | str | None
    until: datetime | timedelta | str | None
    """A time, which is not included, or how long ago."""


class Search(Filters, total=False):
    """Filters, and two more that take each record as it is read, so that they cannot be counted in advance."""

    search: str | None
    """Words that the masked request, or a rule that applied, must all hold, in any letter case."""
    outcome: str | None
    """What became of a held decision."""


class _Wanted(Frozen):
    search: Name | None = None
    outcome: HeldState | None = None


class _Checked(Frozen):
    action: Action | None = None
    kind: RecordKind | None = None
    namespace: Name | None = None
    caller: Name | None = None
    thread: Name | None = None
    turn: Name | None = None
    memory: Name | None = None
    since: Any = None
    until: Any = None


@dataclass(frozen=True)
class Selection:
    """Rows of the chain, as SQL. Only fixed words go into its text; every value is a parameter."""

    tables: str = "audit a"
    conditions: tuple[str, ...] = ("1 = 1",)
    parameters: tuple[Any, ...] = ()
    order: str = "a.seq"

    def where(self, condition: str, *values: Any) -> Selection:
        return replace(self, conditions=(*self.conditions, condition), parameters=(*self.parameters, *values))

    def joined(self, join: str) -> Selection:
        return replace(self, tables=f"{self.tables} {join}")

    def read(self, database: Queryable, columns: str, ending: str = "") -> list[Row]:
        query = f"SELECT {columns} FROM {self.tables} WHERE {' AND '.join(self.conditions)} {ending}"  # noqa: S608
        return database.read(query, self.parameters)

    def after(self, seq: int) -> Selection:
        return self.where(f"{self.order} > ?", seq)

    def before(self, seq: int) -> Selection:
        return self.where(f"{self.order} < ?", seq)


def select(filters: Mapping[str, Any]) -> Selection:
    wanted = validated(_Checked, filters, "these filters")
    selection = Selection()
    for place, name in enumerate(name for name in _TAGS if getattr(wanted, name) is not None):
        selection = selection.joined(f"JOIN audit_tags t{place} ON t{place}.seq = a.seq")
        selection = selection.where(f"t{place}.name = ? AND t{place}.value = ?", name, getattr(wanted, name))
        selection = replace(selection, order="t0.seq")  # The tags' own order, so that no sort is needed.
    for column in ("action", "kind"):
        if value := getattr(wanted, column):
            selection = selection.where(f"a.{column} = ?", str(value))
    if wanted.memory:
        selection = selection.where(
            """a.seq IN (SELECT seq FROM audit_tags WHERE name = 'document' AND value = ? UNION
                         SELECT seq FROM audit_tags WHERE name = 'seq' AND value IN (
                             SELECT CAST(seq AS TEXT) FROM event_bodies
                             WHERE memory_id = ? AND namespace = coalesce(?, namespace)))""",
            *(wanted.memory, wanted.memory, wanted.namespace),
        )
    if wanted.since is not None:
        selection = selection.where("a.at >= ?", _bound(wanted.since, "since"))
    if wanted.until is not None:
        selection = selection.where("a.at < ?", _bound(wanted.until, "until"))
    return selection


def search(filters: Mapping[str, Any]) -> tuple[Selection, Callable[[Record], bool]]:
    """The rows that may match, and the test that each record must pass once it is masked and has its outcome."""
    own = {name: value for name, value in filters.items() if name in _Wanted.model_fields}
    wanted = validated(_Wanted, own, "these filters")
    selection = select({name: value for name, value in filters.items() if name not in own})
    if terms := audit_words.terms(wanted.search or ""):
        selection = selection.joined("JOIN audit_words w ON w.seq = a.seq")
        selection = replace(selection, order="w.seq") if selection.order == "a.seq" else selection
    for term in terms:
        selection = selection.where("w.words LIKE ? ESCAPE '!'", "%" + re.sub("[!%_]", r"!\g<0>", term) + "%")
    if wanted.outcome:
        selection = selection.where("a.action = 'verify_first' AND a.kind != 'reply'")

    def passes(record: Record) -> bool:
        # The stored words may hold a value that was learnt later, and a hit on it would confirm a guess.
        words = audit_words.words_of(record) if terms else ""
        return all(term in words for term in terms) and wanted.outcome in (
            None,
            record.outcome and record.outcome.state,
        )

    return selection, passes


def names(database: Queryable, kind: str) -> list[str]:
    """Every namespace, caller or thread that a record names, or every memory's id."""
    if kind == "memory":
        rows = database.read("SELECT DISTINCT memory_id FROM event_bodies WHERE memory_id IS NOT NULL")
    else:
        rows = database.read("SELECT DISTINCT value FROM audit_tags WHERE name = ?", [kind])
    return [name for (name,) in rows]


def position_of(database: Queryable, record_id: str) -> int:
    if rows := database.read("SELECT seq FROM audit WHERE id = ?", [checked_name(record_id, "id")]):
        return int(rows[0][0])
    raise NotFoundError(f"No decision has the id {record_id!r}. `memguard audit list` shows the ids.")


def page(database: Queryable, selection: Selection, limit: int, *, latest: bool = True) -> list[Record]:
    """The latest records, or the first, that still have their content, oldest first."""
    ending = f"ORDER BY {selection.order} {'DESC' if latest else 'ASC'} LIMIT {limit:d}"
    rows = selection.joined("JOIN audit_bodies b ON b.seq = a.seq").read(database, "a.seq, a.id, b.body", ending)
    return [audit_log.parse(record_id, body) for _, record_id, body in sorted(rows)]


def scan(database: Queryable, selection: Selection, after: int, upto: int) -> Iterator[tuple[str, Record | None]]:
    """Each id in order, with its record, or None where the content is gone. No lock is held between pages."""
    selection = selection.joined("LEFT JOIN audit_bodies b ON b.seq = a.seq").before(upto + 1)
    ending = f"ORDER BY {selection.order} LIMIT {_PAGE}"
    while after < upto:
        rows = selection.after(after).read(database, "a.seq, a.id, b.body", ending)
        for _, record_id, body in rows:
            yield record_id, None if body is None else audit_log.parse(record_id, body)
        after = rows[-1][0] if len(rows) == _PAGE else upto


def _bound(value: datetime | timedelta | str, name: str) -> str:
    try:
        return timestamp(datetime.now(UTC) - value if isinstance(value, timedelta) else checked_time(value, name))
    except OverflowError:
        raise InputError(f"`{name}` reaches too far. Give a shorter duration.") from None
