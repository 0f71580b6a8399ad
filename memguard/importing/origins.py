"""Notes in each imported memory which file it came from, so that a later sync can follow that file."""

import hashlib
import json
import os
from dataclasses import replace
from functools import cache
from pathlib import Path, PurePath
from typing import Any

from memguard.importing.files import Contents, Entry
from memguard.memory import DEFAULT_NAMESPACE, Memory
from memguard.validation import in_utc

KEY = "memguard_file"


class Places:
    """Digests of the paths under one file or folder. A path in plain words could name a person."""

    def __init__(self, contents: Contents, name: str | None) -> None:
        self._given = Path(str(contents.path))
        # Only a folder is resolved: a link to a file may be pointed at its next edition.
        self._folder = self._given if self._given.is_dir() else self._given.parent
        named = self._given.name if self._folder != self._given else ""
        self._base = PurePath(f"name:{name}") if name else self._folder.resolve() / named
        self._audience = (contents.options.namespace or DEFAULT_NAMESPACE, contents.options.private_to)
        self.of = cache(self._of)

    def name_of(self, path: str | Path) -> str:
        """As a person would cite it."""
        return os.fsencode(Path(path).relative_to(self._folder).as_posix()).decode(errors="replace")

    def _of(self, path: str | Path) -> list[str]:
        """For the path itself, and then for each folder that holds it."""
        whole = self._base / Path(path).relative_to(self._given)
        return [_digest(self._audience, place.as_posix())[:12] for place in (whole, *whole.parents)]


def with_origins(contents: Contents, name: str | None) -> Contents:
    """The contents, with each memory's origin in its metadata, and its file's name as its `source` if it has none."""
    if contents.path is None:
        return contents
    places = Places(contents, name)
    replaced = {(entry.memory.namespace, entry.memory.supersedes) for entry in contents.entries}
    return replace(contents, entries=[_marked(e, places, replaced=e.memory.key in replaced) for e in contents.entries])


def origin_of(memory: Memory) -> dict[str, Any]:
    """Empty for a memory that no file gave. Metadata is anyone's to write, so its form is checked."""
    origin = memory.metadata.get(KEY)
    if not isinstance(origin, dict) or not isinstance(places := origin.get("places"), list) or not places:
        return {}
    names = [*places, *(value for field, value in origin.items() if field != "places")]
    return origin if all(isinstance(name, str) for name in names) else {}


def with_origin(memory: Memory, origin: dict[str, Any], **fields: Any) -> Memory:
    return memory.model_copy(update={"metadata": {**memory.metadata, KEY: origin}, **fields})


def _marked(entry: Entry, places: Places, *, replaced: bool) -> Entry:
    memory = entry.memory
    # The same moment in another zone is no edit.
    universal = memory.model_copy(update={"created_at": memory.created_at and in_utc(memory.created_at)})
    labels = universal.model_dump(mode="json", exclude={"text", "source", "metadata"}, exclude_defaults=True)
    origin: dict[str, Any] = {
        "places": places.of(entry.place.file),
        "digest": _digest(memory.text.split(), labels, replaced),
    }
    origin |= {} if "id" in entry.derived else {"id": memory.id}
    return replace(entry, memory=with_origin(memory, origin, source=memory.source or places.name_of(entry.place.file)))


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:20]
