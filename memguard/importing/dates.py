"""Dates as people and spreadsheets spell them, to ISO 8601. An ambiguous one is an error."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from dateutil import parser, tz

from memguard.importing.rows import DateOrder
from memguard.validation import with_zone

_YEAR_LAST = re.compile(r"(?<![\d:./-])(\d{1,2})([./-]) ?(\d{1,2})\2 ?(\d{4}|\d{2})(?!\d)")
_SPREADSHEET_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)
_SPREADSHEET_DAYS = (20_000, 80_000)  # 1954 to 2119
_UNIX_SECONDS = (1e8, 1e10)  # 1973 to 2286


def order_shown(values: Iterable[object]) -> DateOrder | None:
    """Whether the day or the month comes first, where the dates among `values` show it and agree."""
    shown: set[DateOrder] = set()
    for value in values:
        if isinstance(value, str) and (match := _YEAR_LAST.search(value)):
            if int(match[1]) > 12:
                shown.add("dmy")
            if int(match[3]) > 12:
                shown.add("mdy")
    return shown.pop() if len(shown) == 1 else None


def to_iso(value: object, order: DateOrder | None) -> str:
    """`value` as an ISO 8601 time with its own offset, which says what day it was. One with no zone is in UTC.

    Raises:
        ValueError: It is not one certain date. The message continues a sentence that names the field.
    """
    text = " ".join(str(value).split())
    moment = _from_number(text) or _from_words(_year_first(text, order))
    try:
        return with_zone(moment).isoformat()
    except (OverflowError, ValueError):
        raise ValueError("is out of range; write it as 2024-02-01") from None


def _from_number(text: str) -> datetime | None:
    if not re.fullmatch(r"\d+([.,]\d+)?", text):
        return None
    number = float(text.replace(",", "."))
    if _SPREADSHEET_DAYS[0] <= number < _SPREADSHEET_DAYS[1]:
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(number * 86_400))
    for per_second in (1, 1000):
        if _UNIX_SECONDS[0] <= number / per_second < _UNIX_SECONDS[1]:
            return datetime.fromtimestamp(number / per_second, UTC)
    if len(text) in (8, 14):  # 20240201, with or without a time
        return None
    raise ValueError("is not a date; write it as 2024-02-01")


def _year_first(text: str, order: DateOrder | None) -> str:
    match = _YEAR_LAST.search(text)
    if not match:
        return text
    first, second, year = int(match[1]), int(match[3]), parser.parserinfo().convertyear(int(match[4]))
    if order is None:
        if first > 12 or first == second or (match[2] == "." and second <= 12):  # dots put the day first
            order = "dmy"
        elif second > 12:
            order = "mdy"
        else:
            raise ValueError("could have the day or the month first; pass --date-order dmy or mdy")
    day, month = (first, second) if order == "dmy" else (second, first)
    if month > 12:
        raise ValueError(f"is not a date in the order {order}; write it as 2024-02-01")
    return f"{text[: match.start()]}{year}-{month:02}-{day:02}{text[match.end() :]}"


def _zone(name: str | None, offset: int | None) -> tz.tzoffset | None:
    # dateutil would ignore a name such as CST, which stands for several zones.
    if name and offset is None:
        raise ValueError("names a time zone by its letters")
    return None if offset is None else tz.tzoffset(None, offset)


def _from_words(text: str) -> datetime:
    # dateutil reads "GMT+2" the POSIX way, as two hours behind.
    text = re.sub(r"(?:GMT|UTC)(?=[+-]\d)", "", text)
    try:
        # dateutil fills what is missing from a default, so two defaults show whether anything was.
        one, other = (
            parser.parse(text, default=default, tzinfos=_zone)
            for default in (datetime(2000, 1, 1, tzinfo=UTC), datetime(2004, 3, 3, tzinfo=UTC))
        )
    except (ValueError, OverflowError, ArithmeticError):
        raise ValueError("is not a date; write it as 2024-02-01 or 2024-02-01T09:30:00+01:00") from None
    if one.date() != other.date():
        raise ValueError("lacks a day, a month or a year; write it as 2024-02-01")
    if (start := re.match(r"\d{4}[./-](\d{1,2})[./-]", text)) and int(start[1]) != one.month:
        raise ValueError("has no such month; write it as 2024-02-01")
    return one
