"""Whose words a record holds. Only the owner's may state rules, so other people's must never pass for notes."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from memguard.importing import names
from memguard.importing.fields import is_empty
from memguard.memory import Trust

_ROLES = {
    "user": "user", "human": "user", "customer": "user",
    "assistant": "assistant", "ai": "assistant", "model": "assistant", "bot": "assistant", "agent": "assistant",
    "gpt": "assistant",
    "tool": "tool", "function": "tool",
    "system": "system", "developer": "system",
}  # fmt: skip
TRUST: dict[str | None, Trust] = {"user": "user", "assistant": "agent"}
_SENDER = re.compile(
    r"(sender|from|participant|actor|(sent|said|posted)by)(id|name|type|role)?|user(name)?|nick(name)?"
)
_AUTHOR = re.compile(r"author(id|name|role)?|who")
WORDS = (*names.TEXT_NAMES, "message", "value", "body")
# mem0 files each memory under these, and the first that is set says whose it is.
SCOPES = ("userid", "agentid", "runid")
_MEM0_FIELDS = {*SCOPES, "hash", "categories", "score", "event", "expirationdate"}


def role_of(written: object) -> str | None:
    """Our name for a chat role, which may be spelled as a LangChain class such as `AIMessageChunk`."""
    if not isinstance(written, str) or len(written) > 40:
        return None
    return _ROLES.get(names.squeeze(written).removesuffix("chunk").removesuffix("message"))


def is_mem0(record: Mapping[str, Any]) -> bool:
    """Whether a model extracted `record` from someone's conversation."""
    keys = {names.squeeze(key) for key in record}
    return "memory" in keys and not keys.isdisjoint(_MEM0_FIELDS)


def is_sender(key: str) -> bool:
    """Whether a field of this name says who spoke, wherever it stands."""
    return bool(_SENDER.fullmatch(names.squeeze(key)))


def speaker_keys(records: Sequence[Mapping[str, Any]], *, chat: bool) -> list[str]:
    """The fields that say who spoke in `records`, the most telling first. Notes have none."""
    columns: dict[str, set[str]] = {}
    for record in records:
        for key, value in record.items():
            if key not in (*names.TEXT_NAMES, "speaker", "trust") and "." not in key and (name := name_in(value)):
                columns.setdefault(key, set()).add(name)
    chat = chat or any(re.search("message(chunk)?$", kind, re.IGNORECASE) for kind in columns.get("type", ()))
    # Messages have `content`, and carry no labels. The same field beside `text` may only say where a note is from.
    labelled = not names.OWN_LABELS.isdisjoint(columns) or "memory_type" in columns
    spoken = chat or (not labelled and any("content" in record for record in records))
    by_role, by_name = [], []
    for key, values in columns.items():
        roles, name = set(map(role_of, values)), names.squeeze(key)
        one_side = not roles.isdisjoint(TRUST) and spoken and name in ("source", "name")
        if (TRUST.keys() <= roles and (chat or not labelled)) or one_side or (name == "role" and spoken):
            by_role.append(key)
        elif is_sender(key) or (_AUTHOR.fullmatch(name) and (chat or len(values) > 1 or roles != {None})):
            by_name.append(key)
        elif chat and name in ("source", "name"):
            by_role.append(key)
    return [*by_role, *sorted(by_name, key=lambda key: names.squeeze(key).endswith("id"))]


def name_in(value: object) -> str:
    """Who a speaker's field names. Some services give an object, such as `{"id": 7, "name": "Ana"}`."""
    if isinstance(value, dict):
        value = next((value[key] for key in ("role", "name", "username", "id") if value.get(key)), None)
    return str(value).strip() if isinstance(value, str | int) and not isinstance(value, bool) else ""


def as_turn(record: Mapping[str, Any], keys: Sequence[str]) -> tuple[dict[str, Any], dict[str, Any]]:
    """A line of a chat in the shape of a message, and its other fields."""
    key = next((key for key in keys if name_in(record.get(key))), None)
    who = name_in(record[key]) if key else "unknown"
    person = key and not role_of(who) and (is_sender(key) or _AUTHOR.fullmatch(names.squeeze(key)))
    text = next((key for key in WORDS if key in record), None)
    extras = {name: value for name, value in record.items() if name not in (key, text)}
    said = {"role": "user", "name": who} if person else {"role": who, "name": record.get("name")}
    return {**said, "content": record[text] if text else None}, extras


def attribution(record: Mapping[str, Any]) -> tuple[Trust, str | None]:
    """The most that a record outside a chat is trusted, and the user whom it is kept for, if any."""
    metadata = record["metadata"] if isinstance(record.get("metadata"), dict) else {}
    found = {names.squeeze(key): value for key, value in (*metadata.items(), *record.items()) if not is_empty(value)}
    if is_mem0(record):
        return "agent", next((name for key in SCOPES if (name := name_in(found.get(key)))), None)
    user = name_in(found.get("userid")) or None
    senders = [value for key, value in found.items() if is_sender(key)]
    if role := next(filter(None, map(role_of, (found.get("role"), *senders))), None):
        return TRUST.get(role, "tool"), user
    return "user" if user or senders else "owner", user
