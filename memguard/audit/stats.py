"""Counts over the audit log."""

from __future__ import annotations

from collections import Counter
from datetime import datetime, timedelta
from typing import Literal

from memguard.audit import search
from memguard.audit.record import Record
from memguard.audit.search import Selection
from memguard.ledger.database import Reading
from memguard.memory import Action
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


def activity(database: Reading, selection: Selection) -> Activity:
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


def stats(database: Reading, selection: Selection) -> Stats:
    emptied = selection.where("NOT EXISTS (SELECT 1 FROM audit_bodies b WHERE b.seq = a.seq)")
    return Stats(
        **dict(activity(database, selection)),
        kinds=dict(sorted(selection.read(database, "a.kind, count(*)", "GROUP BY 1"))),
        without_content=emptied.read(database, "count(*)")[0][0],
        recent=_recent(search.page(database, decisions(selection), _RECENT)),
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
