"""Find the records in parsed JSON, YAML or table rows, however they are wrapped."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from memguard.importing import names, speakers
from memguard.importing.chats import UNKNOWN_ITEM, Conversation, as_message, is_call_state
from memguard.importing.fields import is_empty
from memguard.importing.lookalikes import label_meant
from memguard.importing.rows import FileError, NoRecordsError, Place, Row, Rows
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
_CHATS = ("messages", "conversations")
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


def from_columns(columns: Mapping[str, Any], place: Place, rename: Mapping[str, str]) -> Rows:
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
            found.rows.append(_record(fields, Place(place.file, document=str(name)), rename))
    return found


def _record(fields: dict[str, Any], place: Place, rename: Mapping[str, str]) -> Row:
    def unmapped(item: Mapping[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in item.items() if not names.is_mapped(key, rename)}

    seen = unmapped(fields)
    if isinstance(metadata := fields.get("metadata"), dict):
        seen["metadata"] = unmapped(metadata)
    trust, user = speakers.attribution(seen)
    # Mapping mem0's `user_id` to a namespace says where a memory goes, not that the owner wrote it.
    return Row(fields, place, most_trust="agent" if speakers.is_mem0(fields) else trust, user=user)


def _wrappers(item: Mapping[str, Any]) -> list[str]:
    return [k for k, v in item.items() if names.squeeze(k) in _WRAPPERS and isinstance(v, list | dict)]


class _Finder:
    def __init__(self, rename: Mapping[str, str]) -> None:
        self._rename = rename

    def in_list(self, items: list[Any], place: Place, shared: dict[str, Any], *, chat: bool = False) -> Rows:
        found, conversation = Rows(), Conversation(shared)
        messages = [as_message(item) for item in items]
        lines = [
            None if message else self._line(item, chat=chat) for item, message in zip(items, messages, strict=True)
        ]
        chat = chat or any(messages)
        mapped = set(self._rename.values()) - names.FIELDS
        unmapped = [{key: value for key, value in line.items() if key not in mapped} for line in lines if line]
        keys = speakers.speaker_keys(unmapped, chat=chat)
        for item, message, line in zip(items, messages, lines, strict=True):
            here = place_of(item, place)
            if message:
                found.extend(conversation.read(self._renamed(message), here, {}))
            elif self._is_step(item, line, chat=chat):
                found.skipped[UNKNOWN_ITEM] += 1
            elif line and (chat or keys):
                # Among other people's words, a line that names nobody must not pass for the owner's own note.
                turn, extras = speakers.as_turn(line, keys)
                if chat:
                    extras.pop("id", None)  # Chat services number each conversation's messages from one.
                found.extend(conversation.read(turn, here, extras))
            elif not is_empty(item):
                found.extend(self._in_item(item, here, shared, chat=chat))
        return found

    def _is_step(self, item: Any, line: dict[str, Any] | None, *, chat: bool) -> bool:
        """Whether `item` is something that happened between messages. Its `results` are nobody's notes."""
        if not isinstance(item, dict) or not isinstance(kind := item.get("type"), str) or "lc" in item:
            return False
        fields, said = self._renamed(item), speakers.WORDS if line else names.TEXT_NAMES
        if any(isinstance(fields.get(name), str | int | float | list) for name in (*said, *_CHATS)):
            return False
        return chat or kind.endswith(("_call", "_call_output"))

    def _line(self, item: Any, *, chat: bool) -> dict[str, Any] | None:
        """`item` under our names, if it could be a line of a chat that does not name its `speaker` as we do."""
        if isinstance(item, str) and chat:
            return {"text": item}
        if not isinstance(item, dict) or speakers.is_mem0(item) or all(map(is_empty, item.values())):
            return None
        line = self._renamed(item)
        if not is_empty(line.get("speaker")) and not line.get("role"):
            return None
        spoken = any(map(speakers.is_sender, line)) and not line.keys().isdisjoint(speakers.WORDS)
        return line if names.has_text(line, {}) or ((spoken or line.get("role")) and not _wrappers(item)) else None

    def _renamed(self, item: Mapping[str, Any]) -> dict[str, Any]:
        return {names.standard(key, self._rename): value for key, value in item.items()}

    def _in_item(self, item: Any, place: Place, shared: dict[str, Any], *, chat: bool = False) -> Rows:
        match item:
            case str():
                return Rows([_record({**shared, "text": item}, place, self._rename)])
            case list():
                return self.in_list(item, place, shared, chat=chat)
            case {"lc": _, "kwargs": dict(inner)}:
                return self.in_list([inner], place, shared, chat=chat)
            case {"ids": list(), "documents": list()}:
                return from_columns(item, place, self._rename)
            case dict():
                return self._in_object(item, place, shared)
        raise NoRecordsError(place, "holds a number or a truth value where a record should be")

    def _in_object(self, item: dict[str, Any], place: Place, shared: dict[str, Any]) -> Rows:
        if all(map(is_empty, item.values())):
            return Rows()
        if names.has_text(item, self._rename):
            own = self._renamed(item)
            inherited = {k: v for k, v in shared.items() if is_empty(own.get(k))}
            record = {**item, **inherited}
            if speakers.is_mem0(record) and record.get("event") == "DELETE":
                return Rows(skipped=Counter(["memory that mem0 deleted"]))
            return Rows([_record(record, place, self._rename)])
        if wrappers := _wrappers(item):
            return self._in_wrapper(item, wrappers, place, shared)
        if all(isinstance(value, dict) and names.has_text(value, self._rename) for value in item.values()):
            for key, value in item.items():
                if is_empty(self._renamed(value).get("id")):
                    value["id"] = key
            return self.in_list(list(item.values()), place, shared)
        raise NoRecordsError(place, f"has no text, and no list named 'memories' or 'messages'; {names.NO_TEXT}")

    def _in_wrapper(self, item: dict[str, Any], keys: list[str], place: Place, shared: dict[str, Any]) -> Rows:
        # A namespace or a label beside the list is meant for everything in it.
        envelope = self._renamed(item)
        if isinstance(scope := envelope.pop("scope", None), dict):  # mem0's command line names the user here.
            envelope = self._renamed(scope) | envelope
        if is_call_state(envelope.get("status")):
            del envelope["status"]
        beside = {name: value for name, value in envelope.items() if _is_shared(name, value)}
        if "command" in envelope:
            beside["trust"] = "agent"
        thread = next((v for k, v in item.items() if names.squeeze(k) in _THREADS and v), None)
        others = [k for k, v in envelope.items() if v and isinstance(v, list) and k not in (*keys, *beside)]
        found = Rows(skipped=Counter("list beside the records" for _ in others))
        for key in keys:
            own_thread = {"thread": thread} if thread and names.squeeze(key) == "messages" else {}
            items = item[key] if isinstance(item[key], list) else [item[key]]
            found.extend(self.in_list(items, place, shared | own_thread | beside, chat=names.squeeze(key) in _CHATS))
        return found


def _is_shared(name: str, value: object) -> bool:
    return (
        name in names.FIELDS - _NOT_SHARED or names.squeeze(name) in speakers.SCOPES or bool(label_meant(name, value))
    )
