"""Find the records in parsed JSON, YAML or table rows, however they are wrapped."""

from collections.abc import Mapping
from typing import Any

from memguard.importing import names
from memguard.importing.chats import Conversation, as_message
from memguard.importing.fields import is_empty
from memguard.importing.rows import FileError, Place, Row, Rows
from memguard.importing.syntax import place_of

_WRAPPERS = (
    "memories",
    "messages",
    "conversations",
    "records",
    "results",
    "items",
    "documents",
    "notes",
    "data",
)
_THREADS = ("id", "threadid", "conversationid", "sessionid")
_NOT_SHARED = {"id", "text", "supersedes", "metadata"}


def find_rows(values: list[Any], place: Place, rename: Mapping[str, str]) -> Rows:
    """The records and chat turns among `values`."""
    return _Finder(rename).in_list(values, place, {})


def holds_records(value: object, rename: Mapping[str, str]) -> bool:
    """Whether `value` is plainly meant as memories, and is not some other data such as a configuration."""
    if isinstance(value, list):
        return any(holds_records(item, rename) for item in value)
    if not isinstance(value, dict):
        return False
    if as_message(value) or any(isinstance(v, str) and names.has_text([k], rename) for k, v in value.items()):
        return True
    return any(holds_records(value[key], rename) for key in _wrappers(value))


def from_columns(columns: Mapping[str, Any], place: Place) -> Rows:
    """The records in what Chroma's `get` returns: parallel lists of ids, documents and metadatas."""
    ids, documents = columns["ids"], columns["documents"]
    metadatas = columns.get("metadatas") or [None] * len(ids)
    if not isinstance(metadatas, list) or not len(ids) == len(documents) == len(metadatas):
        raise FileError(place, "ids, documents and metadatas differ in length; export them again")
    found = Rows()
    for name, text, metadata in zip(ids, documents, metadatas, strict=True):
        if is_empty(text):
            found.skipped["vector without a document"] += 1
        else:
            fields = {"id": name, "page_content": text, "metadata": metadata}
            found.rows.append(Row(fields, Place(place.file, document=str(name))))
    return found


def _wrappers(item: Mapping[str, Any]) -> list[str]:
    return [k for k, v in item.items() if names.squeeze(k) in _WRAPPERS and isinstance(v, list | dict)]


class _Finder:
    def __init__(self, rename: Mapping[str, str]) -> None:
        self._rename = rename

    def in_list(self, items: list[Any], place: Place, shared: dict[str, Any], *, chat: bool = False) -> Rows:
        found, conversation = Rows(), Conversation(shared)
        messages = [as_message(item) for item in items]
        chat = chat or any(messages)
        for item, message in zip(items, messages, strict=True):
            here = place_of(item, place)
            # In a transcript, a role that we do not know must not pass for the owner's own note.
            stranger = chat and isinstance(item, dict) and item.get("role")
            if message or stranger:
                found.extend(conversation.read(self._renamed(message or item), here))
            elif not is_empty(item):
                found.extend(self._in_item(item, here, shared))
        return found

    def _renamed(self, item: Mapping[str, Any]) -> dict[str, Any]:
        return {names.standard(key, self._rename): value for key, value in item.items()}

    def _in_item(self, item: Any, place: Place, shared: dict[str, Any]) -> Rows:
        match item:
            case str():
                return Rows([Row({**shared, "text": item}, place)])
            case list():
                return self.in_list(item, place, shared)
            case {"lc": _, "kwargs": dict(inner)}:
                return self._in_item(inner, place, shared)
            case {"ids": list(), "documents": list()}:
                return from_columns(item, place)
            case dict():
                return self._in_object(item, place, shared)
        raise FileError(place, "holds a number or a truth value where a record should be")

    def _in_object(self, item: dict[str, Any], place: Place, shared: dict[str, Any]) -> Rows:
        if all(map(is_empty, item.values())):
            return Rows()
        if names.has_text(item, self._rename):
            own = self._renamed(item)
            inherited = {k: v for k, v in shared.items() if is_empty(own.get(k))}
            return Rows([Row({**item, **inherited}, place)])
        if wrappers := _wrappers(item):
            return self._in_wrapper(item, wrappers, place, shared)
        if all(isinstance(value, dict) and names.has_text(value, self._rename) for value in item.values()):
            keyed = Rows()
            for key, value in item.items():
                keyed.extend(self._in_object(value, place_of(value, place), {**shared, "id": key}))
            return keyed
        raise FileError(place, f"has no text, and no list named 'memories' or 'messages'; {names.NO_TEXT}")

    def _in_wrapper(self, item: dict[str, Any], keys: list[str], place: Place, shared: dict[str, Any]) -> Rows:
        # A namespace or a label beside the list is meant for everything in it.
        beside = {k: v for k, v in self._renamed(item).items() if k in names.FIELDS - _NOT_SHARED}
        thread = next((v for k, v in item.items() if names.squeeze(k) in _THREADS and v), None)
        found = Rows()
        for key in keys:
            chat = names.squeeze(key) == "messages"
            inner = {**shared, **({"thread": thread} if chat and thread else {}), **beside}
            items = item[key] if isinstance(item[key], list) else [item[key]]
            found.extend(self.in_list(items, place, inner, chat=chat))
        return found
