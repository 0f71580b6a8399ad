"""Tells two answers about one thing from two parts of one document, which are worded alike and do not disagree."""

from __future__ import annotations

import re

from memguard.evidence.closest import ClosestPassage
from memguard.reading.encoder import Encoder
from memguard.words import terms

# A heading, a lead-in, a question, a listing or a command states nothing by itself.
_NO_STATEMENT = re.compile(r"\A#{1,6} [^\n]*\Z|[:?]\Z|```|^\s*\$ |\A\S+\Z|\\$", re.MULTILINE)
# What a part of a series is about, where its form says so.
_SUBJECTS = (
    re.compile(r"\|([^|\n]+)\|[^|\n]*\|"),  # The first cell of a row.
    re.compile(r"(?:[^:;\n]{1,200}: )?[^:;\n]{1,40}: ([^:;\n]+); [^:;\n]{1,40}: "),  # The same, once imported.
    re.compile(r"(\d{1,3})[.)]\s"),
    re.compile(r"[-*•\s]*[`*]+([^`*\n]+)[`*]"),  # A term that an item defines.
    re.compile(r"[-*•\s]*(?:The )?[A-Za-z]+[ -]#?(\d+[A-Za-z]?|[A-Z])\b(?![,.:]\d|%)"),  # Step 2, Room 14b, Tier C.
)
_LEAD_IN = re.compile(r"([^:\n]{15,}): \S+ \S+ \S")
_ORDINAL = re.compile(
    r"\W*(?:first|second|third|then|next|after that|afterwards|finally|lastly)(?:ly)?,", re.IGNORECASE
)


def may_be_rivals(ours: ClosestPassage, theirs: ClosestPassage, encoder: Encoder) -> bool:
    first, second = texts = _with_number(ours), _with_number(theirs)
    if any(_NO_STATEMENT.search(text) or _ORDINAL.match(text) for text in texts):
        return False
    # Chunks overlap. A document that says both things holds them to be compatible.
    if first in theirs.entry.memory.text or second in ours.entry.memory.text:
        return False
    for form in _SUBJECTS:
        if (one := form.match(first)) and (other := form.match(second)):
            if one[1].strip().casefold() != other[1].strip().casefold():
                return False
            break
    if _items_of_one_list(ours, theirs):
        return False
    # Instructions to do different things are steps. Only those with one verb can give it two ways.
    return terms(first)[:1] == terms(second)[:1] or any(e.intents["act"] < 0.5 for e in encoder.encode(texts))


def _with_number(passage: ClosestPassage) -> str:
    """The full stop after a step's number can part it from its sentence."""
    start = passage.entry.reading.passages[passage.index].start
    number = re.search(r"(?:^|\n)\s*(\d{1,3}[.)]\s+)\Z", passage.entry.memory.text[max(0, start - 12) : start])
    return (number[1] if number else "") + passage.text.strip()


def _items_of_one_list(ours: ClosestPassage, theirs: ClosestPassage) -> bool:
    """An import gives each item its list's lead-in."""
    one, other = (_LEAD_IN.match(passage.entry.memory.text) for passage in (ours, theirs))
    return bool(one and other and one[1] == other[1]) and ours.entry.recorded_at == theirs.entry.recorded_at
