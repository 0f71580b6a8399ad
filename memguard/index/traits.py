"""What the indexes note about each memory, apart from its words and vectors. It is stored: see `columns.VERSION`."""

from __future__ import annotations

import re

from memguard.index.documents import SYNCED
from memguard.index.entry import Entry
from memguard.reading.types import LIKELY, declared_action, labelled_class

NOTES = ""
"""Stands for the person in whatever nobody said."""
WORD = re.compile(r"\w+")
MAY_CHANGE = 0.3
_MAY_FORGET = 0.2
_MAY_LIFT = 0.3
_TIME_WORD = re.compile(
    r"\b(?:yesterday|today|tonight|tomorrow|ago|last|next|recently|since|weekend|week|month|years?|20\d\d"
    r"|(?:mon|tues|wednes|thurs|fri|satur|sun)day)\b"
)
_NAME = re.compile(r'(?<=[a-z] )[A-Z][a-z]+|"')
_ENDS_ASKING = re.compile(r"\?\s*(?:\([^()]*\))?$")
_LOOKED_AT = 1_000  # Characters; a turn's traits show early.


def person_of(entry: Entry) -> str:
    """Whose a memory is: a user's own turn, or an agent's note about them."""
    memory = entry.memory
    if memory.trust == "agent" and memory.speaker is None:
        return memory.private_to or memory.about or NOTES
    return memory.said_by or NOTES


def first_name(speaker: str) -> str | None:
    return word[0].casefold() if (word := WORD.search(speaker)) else None


def tells_time(text: str) -> bool:
    return _TIME_WORD.search(text[:_LOOKED_AT].lower()) is not None


def ends_asking(text: str) -> bool:
    return "?" in text and bool(_ENDS_ASKING.search(text[-200:]))


def names_in(text: str) -> list[str]:
    return _NAME.findall(text, 0, _LOOKED_AT)


def asks_to_forget(entry: Entry) -> bool:
    purport = entry.reading.purport
    return purport is not None and (purport.forget >= _MAY_FORGET or purport.wipe >= LIKELY)


def may_lift(entry: Entry) -> bool:
    return entry.reading.purport is not None and entry.reading.purport.lift >= _MAY_LIFT


def may_change(entry: Entry) -> bool:
    purport = entry.reading.purport
    return purport is not None and purport.change >= MAY_CHANGE and not asks_to_forget(entry)


def may_govern(entry: Entry) -> bool:
    """Whether it can bear on a request that does not find it, and so must be parsed as soon as it is loaded."""
    memory, reading = entry.memory, entry.reading
    guarded = reading.spans or reading.values or memory.audience or labelled_class(memory) or declared_action(memory)
    binds = reading.unread or reading.binding_in(memory)
    return bool(guarded or binds or may_lift(entry) or asks_to_forget(entry) or SYNCED in memory.metadata)
