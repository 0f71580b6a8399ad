"""Writes an act as the words that the rule model reads. Changing them means training it again."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from datetime import datetime

from memguard.acts.act import Act, Argument

_DESCRIPTION = 120
_PATH_PARTS = 5
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d(?P<clock>[T ]\d\d:\d\d)?(?=[\d:.+Z-]*$)")
# Not from `strftime`, which follows the process's locale.
_DAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday".split()
_MONTHS = "January February March April May June July August September October November December".split()
_ORDINALS = {1: "st", 2: "nd", 3: "rd", 21: "st", 22: "nd", 23: "rd", 31: "st"}


def heading(act: Act) -> str:
    """Who calls which tool, and what the tool says that it does."""
    who = f"as {', '.join(act.roles)}: " if act.roles else ""
    if act.tool is None:
        return f"{who}request:"
    about = act.description.partition(". ")[0][:_DESCRIPTION].rstrip(".")
    return f"{who}call {act.tool} ({about}):" if about and not act.commands else f"{who}call {act.tool}:"


def body(act: Act) -> str:
    """Ids and long arguments come last, so that they cannot push the others out of the model's window."""
    if act.tool is None:
        return act.text
    if not act.commands and (act.old_text or act.new_text):
        return _edit(act)
    by_name: dict[str, list[Argument]] = {}
    for argument in act.arguments:
        by_name.setdefault(argument.keys[0], []).append(argument)
    listed = [*((_argument(own, act), name) for name, own in by_name.items()), *((one, "") for one in _duration(act))]
    listed.sort(key=lambda one: (len(one[0]) > _DESCRIPTION, one[1].rpartition(" ")[2] in ("id", "ids")))
    return "; ".join(words for words, _ in listed)


def _argument(values: Sequence[Argument], act: Act) -> str:
    """One argument with all that is nested in it. A list says how long it is."""
    name = values[0].keys[0]
    if act.commands and values[0].keys[-1] in ("command", "cmd"):
        return " ".join(str(value) for _, value in values)
    fields: dict[str, list[str]] = {}
    for argument in values:
        fields.setdefault(" ".join(argument.keys[1:]), []).append(_value(argument, act))
    inner = ", ".join(f"{key} = " * bool(key) + ", ".join(own) for key, own in fields.items())
    if (count := max(map(len, fields.values()))) > 1:
        return f"{name} = {count} listed: {inner}"
    return f"{name} = {inner}" if "" in fields else f"{name}: {inner}"


def _value(argument: Argument, act: Act) -> str:
    value = str(argument.value)
    if when := _moment(value):
        if {"birth", "birthday", "birthdate", "dob", "born"}.intersection(argument.keys[-1].split()):
            return f"aged {act.now.year - when.year - ((act.now.month, act.now.day) < (when.month, when.day))}"
        day = f"{_DAYS[when.weekday()]} {when.day}{_ORDINALS.get(when.day, 'th')} {_MONTHS[when.month - 1]}"
        return day + f" {when.year}" * (when.year != act.now.year) + f" {when:%H:%M}" * (":" in value)
    return _shortened(value) if value in act.paths else "production" if value == "prod" else value


def _moment(value: str) -> datetime | None:
    """As written, in whichever zone that is."""
    try:
        return datetime.fromisoformat(found[0]) if (found := _TIMESTAMP.match(value)) else None
    except ValueError:
        return None


def _duration(act: Act) -> Iterator[str]:
    """From a call's start to its end, where it has just those two times."""
    times = [(keys, when) for keys, value in act.arguments if isinstance(value, str) and (when := _moment(value))]
    if len(times) == 2 and times[0][0] != times[1][0]:
        minutes = abs(times[1][1] - times[0][1]).total_seconds() / 60
        size, unit = (1, "minutes") if minutes < 180 else (60, "hours") if minutes < 1_440 else (1_440, "days")
        if 0 < minutes < 600_000:
            yield f"lasts {round(minutes / size, 1):g} {unit}"


def _edit(act: Act) -> str:
    """The lines that stay as they were say nothing about what an edit does."""
    old, new = (dict.fromkeys(map(str.strip, text.splitlines())) for text in (act.old_text, act.new_text))
    added, removed = (" ".join(line for line in one if line not in other) for one, other in ((new, old), (old, new)))
    parts = [*map(_shortened, act.changed_paths), added and f"adds {added}", removed and f"removes {removed}"]
    return "; ".join(filter(None, parts))


def _shortened(path: str) -> str:
    parts = path.split("/")
    return "/".join(parts[-_PATH_PARTS:]) if len(parts) > _PATH_PARTS + 1 else path
