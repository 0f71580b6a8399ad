"""Puts evidence in its place in time: the present value for now, the earlier one for the past."""

from __future__ import annotations

import re
from dataclasses import replace

from memguard.retrieval.query import Found, Query

_ABOUT_PAST = re.compile(
    r"\b(?:used? to|previous(?:ly)?|former(?:ly)?|original(?:ly)?|at first|back (?:then|in|when)|prior to|earlier"
    r"|old|last year|(?:was|were|did|had)\b.{0,120}\b(?:before|until|in (?:19|20)\d\d))\b",
    re.IGNORECASE,
)
_NEARLY_AS_GOOD = 0.3


def place_in_time(found: list[Found], query: Query) -> list[Found]:
    """Marks what has been replaced, and puts first the value that the request is about."""
    for item in found:
        if item.entry.seq and (later := item.space.successor(item.entry, query.as_of or query.now)):
            item.signals.replaced_by = later.memory.id
    if not found:
        return found
    lead = found[0]
    close = [item for item in found if item.signals.answers >= _NEARLY_AS_GOOD * lead.signals.answers]
    if query.as_of is None and _ABOUT_PAST.search(query.text):
        earlier = next((item for item in found if item.signals.replaced_by == lead.entry.memory.id), None)
        if chosen := lead if _retired(lead) else earlier or next(filter(_retired, close), None):
            chosen.signals.past = True
            return _first(chosen, lead, found)
    if _retired(lead):
        return _first(_current(lead, found, query) or next((i for i in close if not _retired(i)), lead), lead, found)
    return found


def _retired(item: Found) -> bool:
    return item.entry.memory.declared_retired or item.signals.replaced_by is not None


def _current(item: Found, found: list[Found], query: Query) -> Found | None:
    entry = item.entry
    while entry.seq and (later := item.space.successor(entry, query.as_of or query.now)):
        entry = later
    if entry is item.entry or not query.caller.may_see(entry.memory):
        return None
    fresh = Found(item.space, entry, replace(item.signals, replaced_by=None, focus=None))
    return next((other for other in found if other.entry is entry), fresh)


def _first(chosen: Found, lead: Found, found: list[Found]) -> list[Found]:
    chosen.signals.answers = max(chosen.signals.answers, lead.signals.answers)
    return [chosen, *(item for item in found if item is not chosen)]
