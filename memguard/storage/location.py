"""Opens the database that a location names."""

from __future__ import annotations

import os
import re
from pathlib import Path

from memguard.errors import InputError, StoreError
from memguard.storage.database import Database
from memguard.storage.sqlite import SqliteDatabase, is_store

Location = str | os.PathLike[str] | None
_POSTGRESQL = ("postgresql://", "postgres://")
_NOT_A_FOLDER = re.compile(r"://|^\s*postgres(ql)?:|(^|\s)(password|dbname)=|\x00", re.IGNORECASE)


def open_database(location: Location) -> Database:
    if location is None:
        return SqliteDatabase(None)
    if not isinstance(location, str | os.PathLike) or not os.fspath(location).strip():
        raise InputError("A store's location must be a folder or a URL. Leave it out for a store that keeps nothing.")
    text = os.fspath(location)
    if text.startswith(_POSTGRESQL):
        return _open_postgres(text)
    # A connection string, or a URL that went through Path, would become a folder named after its password.
    if _NOT_A_FOLDER.search(text):
        raise InputError("A store's location must be a folder, or a URL that begins with postgresql://.")
    return SqliteDatabase(Path(location).expanduser().absolute())


def holds_store(location: str | os.PathLike[str]) -> bool:
    """A server is not asked: its store is made on first use."""
    return "://" in os.fspath(location) or is_store(Path(location).expanduser())


def is_postgres(location: Location) -> bool:
    return isinstance(location, str) and location.startswith(_POSTGRESQL)


def _open_postgres(url: str) -> Database:
    try:
        from memguard.storage.postgres.database import PostgresDatabase
    except ImportError:
        raise StoreError('PostgreSQL needs the `postgres` extra: pip install "psycopg[binary]".') from None
    return PostgresDatabase(url)
