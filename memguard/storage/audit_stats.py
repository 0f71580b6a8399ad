"""Counts over the audit log."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

from memguard.memory import Action
from memguard.record import Record
from memguard.storage import audit_search
from memguard.storage.audit_log import last_position
from memguard.storage.audit_search import Selection
from memguard.storage.database import Queryable
from memguard.storage.events import timestamp
from memguard.validation import Frozen

Period = Literal["minute", "hour", "day", "month"]

_RECENT = 2_000
_MOST_NAMED = 10
# Each period, the longest span that it suits, and how much of a timestamp names it.
_PERIODS: tuple[tuple[Period, timedelta, int], ...] = (
    ("minute", timedelta(hours=2), 16),
    ("hour", timedelta(days=4), 13),
    ("day", timedelta(days=120), 10),
    ("month", timedelta.max, 7),
)
_EARLIEST = "0001-01-01T00:00+00:00"


class Activity(Frozen):
    """Decisions by action. Erased ones count too, where the filters need only their time, kind or action."""

    decisions: int
    actions: dict[Action, int]
    period: Period
    over_time: dict[datetime, dict[Action, int]]
    """By the start of each period that has any, in order."""


class Cause(Frozen):
    namespace: str
    memory_id: str
    action: Action
    decisions: int


class Recent(Frozen):
    """What only the records' content can tell, over the latest 2,000 that match."""

    decisions: int
    not_enforced: int
    causes: tuple[Cause, ...]
    """The rules and memories that restricted the most turns."""
    median_milliseconds: float | None
    p95_milliseconds: float | None


class Stats(Activity):
    kinds: dict[str, int]
    without_content: int
    """Records that were erased or have passed their retention."""
    recent: Recent


def decisions(selection: Selection) -> Selection:
    """A reply repeats its turn's action, and is no decision of its own."""
    return selection.where("a.kind != 'reply'")


def activity(database: Queryable, selection: Selection) -> Activity:
    selection = decisions(selection)
    [(first, last)] = selection.read(database, "min(a.at), max(a.at)")
    span = datetime.fromisoformat(last) - datetime.fromisoformat(first) if first else timedelta()
    period, width = next((name, width) for name, longest, width in _PERIODS if span <= longest)
    rows = selection.read(database, f"substr(a.at, 1, {width}), a.action, count(*)", "GROUP BY 1, 2")
    actions = dict.fromkeys(Action, 0)
    over_time: dict[datetime, dict[Action, int]] = {}
    for start, action, count in sorted(rows):
        over_time.setdefault(datetime.fromisoformat(start + _EARLIEST[width:]), {})[Action(action)] = count
        actions[Action(action)] += count
    return Activity(decisions=sum(actions.values()), actions=actions, period=period, over_time=over_time)


def stats(database: Queryable, selection: Selection) -> Stats:
    emptied = selection.where("NOT EXISTS (SELECT 1 FROM audit_bodies b WHERE b.seq = a.seq)")
    return Stats(
        **dict(activity(database, selection)),
        kinds=dict(sorted(selection.read(database, "a.kind, count(*)", "GROUP BY 1"))),
        without_content=emptied.read(database, "count(*)")[0][0],
        recent=_recent(audit_search.page(database, decisions(selection), _RECENT)),
    )


def _recent(records: list[Record]) -> Recent:
    causes = Counter((item.namespace, item.memory_id, r.action) for r in records if (item := r.deciding))
    times = sorted(round(sum(record.milliseconds.values()), 2) for record in records)
    return Recent(
        decisions=len(records),
        not_enforced=sum(not record.enforced for record in records),
        causes=tuple(
            Cause(namespace=namespace, memory_id=memory_id, action=action, decisions=count)
            for (namespace, memory_id, action), count in causes.most_common(_MOST_NAMED)
        ),
        median_milliseconds=times[len(times) // 2] if times else None,
        p95_milliseconds=times[len(times) * 95 // 100] if times else None,
    )


def growth(database: Queryable) -> dict[str, Any]:
    """The audit log's counts in a health report."""
    total = last_position(database)

    def written_at(seq: int) -> str:
        return str(database.read("SELECT at FROM audit WHERE seq >= ? ORDER BY seq LIMIT 1", [seq])[0][0])

    older = bisect_left(range(1, total + 1), timestamp(datetime.now(UTC) - timedelta(days=1)), key=written_at)
    query = "SELECT action, count(*) FROM audit WHERE seq > ? AND kind != 'reply' GROUP BY action"
    actions: dict[str, int] = dict(database.read(query, [older]))
    query = "SELECT length(body) FROM audit_bodies WHERE seq > ? ORDER BY seq DESC LIMIT 1000"
    sizes = [size for (size,) in database.read(query, [older])]
    return {
        "actions": {action: actions.get(action, 0) for action in Action},
        "audit_records": total,
        "audit_records_last_day": total - older,
        "audit_bytes_last_day": (total - older) * sum(sizes) // max(1, len(sizes)),
    }
