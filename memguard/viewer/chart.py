"""Lays out the chart of actions over time."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime

from dateutil.relativedelta import relativedelta

from memguard import Action, Activity

_FEWEST_BARS = 24
_STEPS: dict[str, tuple[relativedelta, str]] = {
    "minute": (relativedelta(minutes=1), "%d %b %H:%M"),
    "hour": (relativedelta(hours=1), "%d %b %H:%M"),
    "day": (relativedelta(days=1), "%d %b %Y"),
    "month": (relativedelta(months=1), "%b %Y"),
}


@dataclass(frozen=True)
class Segment:
    """`top` and `height` are percentages of the tallest bar."""

    action: Action
    count: int
    top: float
    height: float


@dataclass(frozen=True)
class Bar:
    start: datetime
    end: datetime
    label: str
    segments: list[Segment]


@dataclass(frozen=True)
class Chart:
    bars: list[Bar]
    tallest: int


def chart(activity: Activity) -> Chart | None:
    """Quiet periods get an empty bar, so that the axis is true to time."""
    if not activity.over_time:
        return None
    step, label = _STEPS[activity.period]
    tallest = max(sum(counts.values()) for counts in activity.over_time.values())
    first, start = min(activity.over_time), max(activity.over_time)
    bars: list[Bar] = []
    while start >= first or len(bars) < _FEWEST_BARS:
        bars.append(Bar(start, start + step, start.strftime(label), _stack(activity.over_time.get(start, {}), tallest)))
        start -= step
    return Chart(bars[::-1], tallest)


def _stack(counts: dict[Action, int], tallest: int) -> list[Segment]:
    """The strictest stands on the axis, where a small number is easiest to compare."""
    segments, top = [], 100.0
    for action in sorted(counts, key=lambda action: -action.precedence):
        height = 100 * counts[action] / tallest
        top -= height
        segments.append(Segment(action, counts[action], round(top, 2), round(height, 2)))
    return segments
