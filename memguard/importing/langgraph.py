"""The items of a LangGraph store, and the file of its `SqliteStore`."""

from __future__ import annotations

import json
import sqlite3
from collections import Counter
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from memguard.importing.rows import FileError, Place, ReadOptions
from memguard.items.copying import Copied
from memguard.validation import in_utc

_SQLITE = b"SQLite format 3\0"


def is_sqlite(path: Path) -> bool:
    """Whether `path` is an SQLite database. A pipe is not opened, since that would use up its text."""
    with suppress(OSError):  # The reader of text files reports it.
        if path.is_file():
            with path.open("rb") as file:
                return file.read(len(_SQLITE)) == _SQLITE
    return False


def parse_langgraph(path: Path, options: ReadOptions) -> tuple[list[tuple[Copied, Place]], Counter[str]]:
    """The items that have not expired, and a count of those that have. The database is only read."""
    file = Place(str(path))
    if options.namespace is not None or options.private_to is not None:
        raise FileError(file, "a LangGraph store's items keep their namespaces; leave out --namespace and --private-to")
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as database:
            database.row_factory = sqlite3.Row
            rows = database.execute("SELECT rowid, * FROM store ORDER BY prefix, key").fetchall()
    except sqlite3.Error:
        # SQLite's own message quotes a cell that it cannot decode.
        cause = "is an SQLite database, but not a LangGraph store that can be read; for Chroma, give its folder"
        raise FileError(file, cause) from None
    places = [file.within(f"row {row['rowid']}") for row in rows]
    items = [(_item(dict(row), place, options), place) for row, place in zip(rows, places, strict=True)]
    now = datetime.now(UTC)
    live = [(item, place) for item, place in items if item.expires_at is None or item.expires_at > now]
    return live, Counter({"expired item": len(items) - len(live)})


def _item(row: dict[str, Any], place: Place, options: ReadOptions) -> Copied:
    try:
        return Copied(
            path=tuple(row["prefix"].split(".")),
            key=row["key"],
            value=json.loads(row["value"]),
            created_at=_time(row["created_at"]),
            updated_at=_time(row["updated_at"]),
            expires_at=row.get("expires_at") and _time(row["expires_at"]),
            ttl_minutes=row.get("ttl_minutes"),
            trust="tool" if options.trust == "tool" else "agent",
        )
    except (AttributeError, KeyError, RecursionError, TypeError, ValueError):
        raise FileError(place, "lacks a namespace, a JSON value or a date; repair or delete that row") from None


def _time(written: str) -> datetime:
    return in_utc(datetime.fromisoformat(written))
