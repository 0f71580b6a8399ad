"""The documents and metadata of an existing Chroma collection."""

import sqlite3
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from memguard.importing.rows import FileError, Place, Rows
from memguard.importing.shapes import from_columns

DATABASE = "chroma.sqlite3"
_PAGE = 2000


def parse_chroma(path: Path, collection: str | None, rename: Mapping[str, str]) -> Rows:
    """The documents of `collection` in the Chroma folder at `path`, which is left as it is."""
    # Importing chromadb takes a second, which the other formats should not pay.
    import chromadb
    from chromadb.config import Settings
    from chromadb.errors import ChromaError

    database = path / DATABASE if path.is_dir() else path
    place = Place(str(path))
    if not database.is_file():
        raise FileError(place, f"has no {DATABASE}; give a file, or Chroma's persist directory")
    # Opening a folder migrates it, and a second process can corrupt it, so Chroma gets a private copy.
    with TemporaryDirectory(prefix="memguard-chroma-") as scratch:
        try:
            _copy(database, Path(scratch) / DATABASE)
            client: Any = chromadb.PersistentClient(scratch, Settings(anonymized_telemetry=False))
            with closing(client):
                return _documents(client, collection, place, rename)
        except (sqlite3.Error, ChromaError) as error:
            raise FileError(place, f"is not a Chroma database that can be read ({error})") from None


def _copy(database: Path, copy: Path) -> None:
    address = f"{database.resolve().as_uri()}?mode=ro"
    with closing(sqlite3.connect(address, uri=True)) as source, closing(sqlite3.connect(copy)) as target:
        source.backup(target)


def _documents(client: Any, name: str | None, place: Place, rename: Mapping[str, str]) -> Rows:
    collections = {collection.name: collection for collection in client.list_collections()}
    if not collections:
        raise FileError(place, "holds no collection; check that this is Chroma's persist directory")
    if name is None and len(collections) == 1:
        (name,) = collections
    if name not in collections:
        cause = "holds several collections" if name is None else f"has no collection {name!r}"
        raise FileError(place, f"{cause}; pass --collection with one of: {', '.join(sorted(collections))}")
    found = Rows()
    for offset in range(0, collections[name].count(), _PAGE):
        page = collections[name].get(include=["documents", "metadatas"], limit=_PAGE, offset=offset)
        found.extend(from_columns(page, place, rename))
    return found
