"""What the audit, overrule, policy and ui commands share."""

from __future__ import annotations

import re
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Annotated

import typer

from memguard.cli.options import open_guard
from memguard.errors import InputError
from memguard.narration import moment as moment

if TYPE_CHECKING:
    from memguard import MemGuard

ByOption = Annotated[str, typer.Option("--by", help="Who you are. It is recorded.")]

_DURATION = re.compile(r"(\d{1,5})\s*([smhdw])", re.IGNORECASE)
_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def time_or_duration(text: str | None, option: str) -> datetime | timedelta | None:
    if text is None:
        return None
    if duration := _DURATION.fullmatch(text.strip()):
        return timedelta(**{_UNITS[duration[2].lower()]: int(duration[1])})
    try:
        return datetime.fromisoformat(text.strip())
    except ValueError:
        raise InputError(f"{option} must be a duration, such as 30m, 8h or 7d, or a time: 2026-03-09T09:00Z.") from None


def open_as_application(store: str) -> MemGuard:
    """Opens a store under the policy that its application last used, unless one is published."""
    with open_guard(store) as guard:
        published = any(version.in_force for version in guard.audit.policy_versions())
        policy = None if published else guard.audit.last_used_policy()
    return open_guard(store, policy=policy)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
