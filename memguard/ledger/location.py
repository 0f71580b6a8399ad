"""Opens the database that a location names."""

from __future__ import annotations

import os
from pathlib import Path

from memguard.errors import InputError
from memguard.ledger.database import Database
from memguard.ledger.sqlite import SqliteDatabase

Location = str | os.PathLike[str] | None


def open_database(location: Location) -> Database:
    if location is None:
        return SqliteDatabase(None)
    if not isinstance(location, str | os.PathLike) or not os.fspath(location).strip():
        raise InputError("A store's location must be a folder. Leave it out for a store that keeps nothing.")
    if "://" in os.fspath(location):
        raise InputError("A store's location must be a folder, not a URL.")
    return SqliteDatabase(Path(location).expanduser().absolute())
