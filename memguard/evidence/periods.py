"""Finds the stretch of time that an English request names: "7 July 2023", "in March", "last week"."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from dateutil.relativedelta import relativedelta

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_SEASONS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12}  # As in the northern hemisphere.
_YEAR = r"(?:19|20)\d\d"
_PLAUSIBLE = range(1900, 2100)
_COUNTS = {"a": 1, "one": 1, "two": 2, "three": 3, "four": 4, "five": 5, "six": 6}
_DATE = re.compile(
    rf"\b(?:(?P<iso>{_YEAR}-\d\d-\d\d)"
    rf"|(?:(?P<day>\d\d?)(?:st|nd|rd|th)? (?:of )?)?(?P<month>{_MONTH})\b\.?"
    rf"(?: (?P<day_after>\d\d?)(?:st|nd|rd|th)?\b)?(?:(?:, ?| of | )(?P<year>{_YEAR}))?"
    rf"|(?P<season>{'|'.join(_SEASONS)})(?: of)? (?P<season_year>{_YEAR})"
    rf"|(?<![-/#$.])(?P<bare_year>{_YEAR})(?![-/])"
    rf"|(?P<count>\d{{1,3}}|{'|'.join(_COUNTS)}) (?P<units>day|week|month|year)s? ago"
    r"|last (?P<unit>week|month|year)|(?P<yesterday>yesterday))\b",
    re.IGNORECASE,
)
_NEAR_DAY = re.compile(
    r"\b(?:(?P<day>day after tomorrow|tomorrow|today|tonight|this (?:morning|afternoon|evening))"
    r"|(?P<which>this|next) (?P<unit>weekend|week|month))\b",
    re.IGNORECASE,
)
_INTRODUCED = re.compile(
    r"\b(?:in|of|during|since|until|before|after|by|from|between|and|around|last|early|late|mid)[ -]$", re.IGNORECASE
)


@dataclass(frozen=True, slots=True)
class Period:
    start: datetime
    end: datetime
    has_year: bool = True
    """False for a bare "in March", which is taken as the latest March but may mean any."""


def find_period(text: str, now: datetime) -> tuple[Period | None, str]:
    """The period that covers every date in the text, and the text without those dates."""
    found = [(period, span) for period, span in _periods(text, now) if period.start.year in _PLAUSIBLE]
    if not found:
        return None, text
    dated = [period for period, _ in found if period.has_year]
    # In "between August 11 and August 15 2023", the year is said once.
    periods = [p if p.has_year or not dated else _in_year(p, dated[0].start.year) for p, _ in found]
    for _, (start, end) in reversed(found):
        text = f"{text[:start]} {text[end:]}"
    return Period(min(p.start for p in periods), max(p.end for p in periods), bool(dated)), text


def near_days(text: str, said_at: datetime) -> Period | None:
    """The days that words such as "tomorrow" and "next week" meant, by the clock of whoever said them."""
    today, found = said_at.replace(hour=0, minute=0, second=0, microsecond=0, tzinfo=UTC), []
    for match in _NEAR_DAY.finditer(text) if today.year in _PLAUSIBLE else ():
        if day := (match["day"] or "").lower():
            found.append(_lasting(today + timedelta(day.count("tomorrow") + day.count("after")), "day"))
        else:
            unit = match["unit"].lower().removesuffix("end")
            start = today.replace(day=1) if unit == "month" else today - timedelta(today.weekday())
            found.append(_lasting(start + _step(unit) * (match["which"].lower() == "next"), unit))
    return Period(min(p.start for p in found), max(p.end for p in found)) if found else None


def _in_year(period: Period, year: int) -> Period:
    start = period.start + relativedelta(year=year)
    return Period(start, start + (period.end - period.start))


def _periods(text: str, now: datetime) -> Iterator[tuple[Period, tuple[int, int]]]:
    for match in _DATE.finditer(text):
        # "May I ask" and "the 2048 key" are no dates, so a lone month or year needs a word such as "in".
        lone = match[0].rstrip(".") in (match["month"], match["bare_year"])
        if lone and not _INTRODUCED.search(text[max(0, match.start() - 10) : match.start()]):
            continue
        try:
            yield _period(match, now), match.span()
        except (ValueError, OverflowError):
            continue  # Such as 31 February.


def _period(match: re.Match[str], now: datetime) -> Period:
    if match["iso"]:
        return _lasting(datetime.fromisoformat(match["iso"]).replace(tzinfo=UTC), "day")
    if match["month"]:
        month, day = _MONTHS.index(match["month"][:3].lower()) + 1, match["day"] or match["day_after"]
        year = int(match["year"] or now.year - ((month, int(day or 1)) > (now.month, now.day)))
        period = _lasting(datetime(year, month, int(day or 1), tzinfo=UTC), "day" if day else "month")
        return Period(period.start, period.end, bool(match["year"]))
    if match["season"]:
        start = datetime(int(match["season_year"]), _SEASONS[match["season"].lower()], 1, tzinfo=UTC)
        return Period(start, start + relativedelta(months=3))
    if match["bare_year"]:
        return _lasting(datetime(int(match["bare_year"]), 1, 1, tzinfo=UTC), "year")
    unit = (match["units"] or match["unit"] or "day").lower()
    count = (match["count"] or "1").lower()
    day = now.replace(hour=0, minute=0, second=0, microsecond=0) - _step(unit) * (_COUNTS.get(count) or int(count))
    starts = {"week": day - timedelta(day.weekday()), "month": day.replace(day=1), "year": day.replace(month=1, day=1)}
    return _lasting(starts.get(unit, day), unit)


def _step(unit: str) -> relativedelta:
    return relativedelta(
        days=(unit == "day") + 7 * (unit == "week"), months=int(unit == "month"), years=int(unit == "year")
    )


def _lasting(start: datetime, unit: str) -> Period:
    return Period(start, start + _step(unit))
