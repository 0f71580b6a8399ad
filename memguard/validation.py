"""Turns bad input into one clear error that does not quote the input."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, date, datetime, timezone
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    StringConstraints,
    ValidationError,
)

from memguard import limits
from memguard.errors import InputError

Model = TypeVar("Model", bound=BaseModel)
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_BARE_NUMBER = re.compile(r"\s*\d{1,8}(\.\d*)?\s*")


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True, defer_build=True)


def in_utc(moment: datetime) -> datetime:
    """A time without a zone is taken as UTC, so that a store means the same on every machine."""
    try:
        return moment.replace(tzinfo=UTC) if moment.tzinfo is None else moment.astimezone(UTC)
    except OverflowError:
        raise ValueError("is outside the years 1 to 9999") from None


def with_zone(moment: datetime) -> datetime:
    """Keeps the offset, which says what day it was for the speaker. ISO 8601 cannot store one with seconds."""
    universal, offset = in_utc(moment), moment.utcoffset()
    return moment.astimezone(timezone(offset)) if offset and not offset.seconds % 60 else universal


def _printable(name: str) -> str:
    if not name.strip() or _CONTROL.search(name):
        raise ValueError("must not be blank or hold control characters")
    return name


def _whole_number_as_text(value: object) -> object:
    return str(value) if type(value) is int else value


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _no_bare_year(value: object) -> object:
    # Taken as Unix time, "2027" or 20271231 is in 1970, and a rule that expires then would never apply.
    if isinstance(value, str | int | float) and _BARE_NUMBER.fullmatch(str(value)):
        raise ValueError("is not a whole date; write it as 2027-12-31")
    return value


Moment = Annotated[datetime, BeforeValidator(_no_bare_year), AfterValidator(in_utc)]
LocalMoment = Annotated[datetime, BeforeValidator(_no_bare_year), AfterValidator(with_zone)]
Name = Annotated[
    str,
    StringConstraints(max_length=limits.NAME_CHARACTERS),
    BeforeValidator(_whole_number_as_text),
    AfterValidator(_printable),
]
Names = Annotated[tuple[Name, ...], BeforeValidator(_as_list)]


def validated(model: type[Model], data: Any, subject: str) -> Model:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        problems = [_describe(problem) for problem in error.errors()[:3]]
    # Raised outside the handler: the pydantic error holds the input, and would stay attached as context.
    raise InputError(f"Cannot use {subject}: {'; '.join(problems)}.")


def _describe(problem: Any) -> str:
    field = ".".join(quotable(part, 80) for part in problem["loc"][:4])
    message = str(problem["msg"]).removeprefix("Value error, ")
    if problem["type"] == "extra_forbidden":
        message = "is not a known field; check its spelling"
    elif problem["type"] in ("enum", "literal_error"):
        message = f"is {quotable(problem['input'])!r}, but{message.removeprefix('Input')}"
    elif problem["type"] == "missing":
        message = "is required"
    elif message.startswith(("Input ", "String ", "Tuple ")):
        message = message.partition(" ")[2]
    return f"`{field}` {message}" if field else message


def as_text(value: object, what: str) -> str:
    try:
        return str(value)
    except ValueError:  # Python writes out no number of more than 4,300 digits.
        raise InputError(f"`{what}` holds a number that is too long.") from None


def quotable(value: object, longest: int = 24) -> str:
    """The start of any value, for an error's message."""
    try:
        return str(value)[:longest]
    except ValueError:
        return "a very long number"


def checked_id(value: object, what: str) -> str:
    """An id to look up. One that nothing has is for the lookup to report."""
    if len(text := as_text(value, what)) > limits.NAME_CHARACTERS:
        raise InputError(f"`{what}` must be text of 1 to {limits.NAME_CHARACTERS} characters.")
    return text.encode(errors="replace").decode()


def checked_name(value: object, what: str) -> str:
    if not isinstance(value, str) or not value.strip() or len(value) > limits.NAME_CHARACTERS:
        raise InputError(f"`{what}` must be text of 1 to {limits.NAME_CHARACTERS} characters.")
    if any(character < " " or "\ud800" <= character <= "\udfff" for character in value):
        raise InputError(f"`{what}` must not hold control characters or broken Unicode.")
    return value


def checked_reason(value: object) -> str:
    if not isinstance(value, str) or len(value) > limits.REQUEST_CHARACTERS:
        raise InputError(f"`reason` must be text of at most {limits.REQUEST_CHARACTERS:,} characters.")
    return value.encode(errors="replace").decode()


def checked_items(values: object, kind: type, complaint: str) -> Iterator[Any]:
    """One at a time, so that whoever takes them can stop at a limit."""
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        raise InputError(complaint)
    for value in values:
        if not isinstance(value, kind):
            raise InputError(complaint)
        yield value


def checked_time(value: datetime | date | str, what: str) -> datetime:
    try:
        return in_utc(value if isinstance(value, datetime) else datetime.fromisoformat(str(value)))
    except ValueError:
        raise InputError(f"`{what}` must be a datetime or ISO 8601, such as 2026-03-09T09:00Z.") from None


def near_miss(word: str, known: Iterable[str]) -> str | None:
    """The known word that `word` is at most one insertion, deletion, change or swap away from."""
    word = word.strip().casefold()
    for name in known:
        shared = next((i for i, pair in enumerate(zip(word, name, strict=False)) if pair[0] != pair[1]), None)
        start = min(len(word), len(name)) if shared is None else shared
        ours, theirs = word[start:], name[start:]
        swapped = ours[1:2] + ours[:1] + ours[2:]
        if ours[1:] in (theirs, theirs[1:]) or theirs[1:] == ours or swapped == theirs:
            return name
    return None


def checked_count(value: object, name: str, most: int) -> int:
    if not isinstance(value, int) or isinstance(value, bool) or not 1 <= value <= most:
        raise InputError(f"`{name}` must be a whole number from 1 to {most:,}.")
    return value
