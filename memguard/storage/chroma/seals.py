"""Checksums of an embedded collection's index files.

Chroma trusts those files, and a damaged or half-written one crashes the whole process. So they are checked first.
"""

from __future__ import annotations

import json
import sqlite3
import zlib
from contextlib import closing
from pathlib import Path


class Seal:
    def __init__(self, folder: Path, collection_id: str) -> None:
        with closing(sqlite3.connect(folder / "chroma.sqlite3")) as connection:
            query = "SELECT id FROM segments WHERE collection = ? AND scope = 'VECTOR'"
            [(segment,)] = connection.execute(query, [collection_id])
        self._segment = folder / segment
        self._file = folder / f"{segment}.seal"
        self._seen = self._stamps()

    def holds(self) -> bool:
        return self._checksums() == (json.loads(self._file.read_bytes()) if self._file.exists() else {})

    def renew(self) -> None:
        """Cheap unless Chroma has written since the last time."""
        if (stamps := self._stamps()) != self._seen and stamps:
            self._file.write_text(json.dumps(self._checksums()), encoding="utf-8")
            self._seen = stamps

    def _stamps(self) -> set[tuple[str, int, int]]:
        return {
            (path.name, stat.st_size, stat.st_mtime_ns) for path in self._segment.glob("*") for stat in [path.stat()]
        }

    def _checksums(self) -> dict[str, int]:
        return {path.name: _checksum(path) for path in self._segment.glob("*")}


def _checksum(path: Path) -> int:
    value = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            value = zlib.crc32(block, value)
    return value
