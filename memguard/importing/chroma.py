"""The documents and metadata of an existing Chroma collection."""

import sqlite3
from collections import Counter
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from memguard.importing.rows import FileError, Place, Rows
from memguard.importing.shapes import from_columns

DATABASE = "chroma.sqlite3"
_PAGE = 2000
_DEFAULT = "default_tenant/default_database"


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
                return _documents(_collections(client, Path(scratch) / DATABASE), collection, place, rename)
        except (sqlite3.Error, ChromaError) as error:
            raise FileError(place, f"is not a Chroma database that can be read ({error})") from None


def _copy(database: Path, copy: Path) -> None:
    address = f"{database.resolve().as_uri()}?mode=ro"
    with closing(sqlite3.connect(address, uri=True)) as source, closing(sqlite3.connect(copy)) as target:
        source.backup(target)


def _collections(client: Any, copy: Path) -> dict[str, Any]:
    """Those of every tenant and database. A name that several have is written as tenant/database/name."""
    # Chroma's client cannot list tenants.
    with closing(sqlite3.connect(copy)) as connection:
        databases = connection.execute("SELECT tenant_id, name FROM databases").fetchall()
    found: dict[str, Any] = {}
    for tenant, database in databases:
        client.set_tenant(tenant, database)
        found |= {f"{tenant}/{database}/{collection.name}": collection for collection in client.list_collections()}
    uses = Counter(collection.name for collection in found.values())
    # The default database's collection keeps its plain name, as Chroma itself would find it.
    return {
        one.name if uses[one.name] == 1 or path == f"{_DEFAULT}/{one.name}" else path: one
        for path, one in found.items()
    }


def _documents(collections: Mapping[str, Any], name: str | None, place: Place, rename: Mapping[str, str]) -> Rows:
    if not collections:
        raise FileError(place, "holds no collection; check that this is Chroma's persist directory")
    if name is None and len(collections) == 1:
        (name,) = collections
    if name is None or name not in collections:
        cause = "holds several collections" if name is None else f"has no collection {name!r}"
        raise FileError(place, f"{cause}; pass --collection with one of: {', '.join(sorted(collections))}")
    found = Rows()
    for offset in range(0, collections[name].count(), _PAGE):
        page = collections[name].get(include=["documents", "metadatas"], limit=_PAGE, offset=offset)
        found.extend(from_columns(page, place, rename))
    return found
