"""Reads the audit log's filters as people type them: names in any letter case, and dates in words."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

from dateutil import parser, tz
from dateutil.relativedelta import relativedelta

from memguard.errors import InputError
from memguard.storage import audit_search
from memguard.storage.database import Queryable
from memguard.validation import checked_name, in_utc

_NAMES = ("namespace", "caller", "thread", "memory")
_CHOICES = ("action", "kind", "outcome")
_AGE = re.compile(
    r"(\d{1,5})\s*(s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:ours?)?|d(?:ays?)?|w(?:eeks?)?)(?: ago)?", re.IGNORECASE
)
_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_DAYS_AGO = {"today": 0, "yesterday": 1}


def typed_filters(database: Queryable, typed: Mapping[str, str | None]) -> dict[str, Any]:
    filters: dict[str, Any] = {}
    for name, given in typed.items():
        if not (text := (given or "").strip()):
            continue
        if name in _NAMES:
            filters[name] = _spelling(database, name, checked_name(text, name))
        elif name in ("since", "until"):
            filters[name] = _moment(text, name)
        else:
            filters[name] = re.sub(r"[\s-]+", "_", text.lower()) if name in _CHOICES else text
    return filters


def _spelling(database: Queryable, kind: str, typed: str) -> str:
    known = [name for name in audit_search.names(database, kind) if name.casefold() == typed.casefold()]
    if typed in known or not known:
        return typed
    if len(known) > 1:
        raise InputError(f"The {kind} {typed!r} could be {' or '.join(map(repr, sorted(known)))}. Type one exactly.")
    return known[0]


def _moment(text: str, name: str) -> datetime | timedelta:
    if age := _AGE.fullmatch(text):
        return timedelta(**{_UNITS[age[2][0].lower()]: int(age[1])})
    try:
        start, length = _period(text, name)
        return start + length if name == "until" else start
    except InputError:
        raise
    except (ValueError, OverflowError):
        raise InputError(
            f"`{name}` must be a day, such as yesterday or 9 March 2026, a time, or an age, such as 30m or 7d."
        ) from None


def _period(text: str, name: str) -> tuple[datetime, relativedelta]:
    """Its start and its length, so that `until` can take in the whole of a day or a month."""
    today = datetime.combine(datetime.now(UTC), time.min, UTC)
    if (ago := _DAYS_AGO.get(text.lower())) is not None:
        return today - timedelta(ago), relativedelta(days=1)
    with suppress(ValueError):
        return datetime.combine(date.fromisoformat(text), time.min, UTC), relativedelta(days=1)
    with suppress(ValueError):
        return in_utc(datetime.fromisoformat(text)), relativedelta()
    if text.isdecimal():
        raise ValueError

    def read(default: datetime, *, day_first: bool = False) -> datetime:
        return parser.parse(text, default=default, dayfirst=day_first, tzinfos=_zone)

    if not re.match(r"\d{4}\b", text) and read(today) != read(today, day_first=True):
        raise InputError(f"`{name}` could be read with the day or the month first. Name the month, as in 9 March 2026.")
    # What the text leaves out comes from the default, so another default shows what that is.
    first = today.replace(month=1, day=1)
    start, other = read(first), read(first.replace(day=8, hour=1))
    if start.month != read(first.replace(month=3)).month:  # A time of today, or a day of this week.
        start = read(today - timedelta(6)) if start.weekday() == read(first.replace(day=2)).weekday() else read(today)
    elif start.day != other.day:
        return start, relativedelta(months=1)
    if start > today + timedelta(1) and start.year != read(first - relativedelta(years=4)).year:
        start -= relativedelta(years=1)  # In January, "30 December" is the one that has been.
    return start, relativedelta(days=0 if start.hour == other.hour else 1)


def _zone(name: str | None, offset: int | None) -> Any:
    if name and offset is None:
        raise ValueError  # An abbreviation such as IST names several zones.
    return tz.tzoffset(None, offset or 0)
