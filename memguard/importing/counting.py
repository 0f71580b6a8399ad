"""Refuses a file of too many records from a quick count, before the slow work of reading each."""

import json
import re
from contextlib import suppress

from memguard import limits
from memguard.importing.rows import FileError, Format, Place

_FILLED_LINE = re.compile(r"\S.*")
_JSON_LINE = re.compile(r"^\{", re.MULTILINE)
_YAML_ITEM = re.compile(r"^ *-(?=\s)", re.MULTILINE)


def check_count(count: int, place: Place, what: str = "records") -> None:
    if count > limits.BATCH_RECORDS:
        raise FileError(Place(place.file), f"has more than {limits.BATCH_RECORDS:,} {what}; split it")


def check_size(text: str, kind: Format, place: Place) -> None:
    """A table's rows are counted once its delimiter is known."""
    if len(text) <= limits.BATCH_RECORDS or kind in ("csv", "tsv"):
        return
    if kind in ("markdown", "text"):
        check_count(_count(_FILLED_LINE, text), place, "lines of text")
    elif kind == "yaml":
        first = _YAML_ITEM.search(text)
        check_count(max(text.count("\n---\n"), f"\n{text}".count(f"\n{first[0]} ") if first else 0), place)
    elif text.count(",") + text.count("\n") >= limits.BATCH_RECORDS:
        check_count(_json_records(text), place)


def _json_records(text: str) -> int:
    """Those in its list, or in the longest list of its envelope."""
    with suppress(ValueError, RecursionError):  # JSON Lines, or a fault that the real parser will explain.
        whole = json.loads(text)
        values = whole.values() if isinstance(whole, dict) else [whole]
        return max((len(own) for own in values if isinstance(own, list)), default=0)
    return _count(_JSON_LINE, text)


def _count(pattern: re.Pattern[str], text: str) -> int:
    return sum(1 for _ in pattern.finditer(text))
