"""Works out what people have asked to have forgotten. The turns stay stored, so the owner can undo it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from datetime import datetime

import numpy as np

from memguard.index.columns import NOBODY
from memguard.index.entry import Entry
from memguard.index.links import concerned, later_changes, turns_before
from memguard.index.namespace import Namespace
from memguard.index.traits import person_of
from memguard.memory import ROLES, UNNAMED, Caller
from memguard.reading.talk.turns import forget_chance, names_a_part
from memguard.reading.types import LIKELY, SURE
from memguard.words import sentences, terms

_FIGURE = re.compile(r"\w*\d\w*(?:[-,.:/]\w+)*|(?:[^\W\d]+-)+\w*\d[\w-]*")
_CLOCK = re.compile(r"\d\d?:\d\d")  # Unrelated things happen at the same time of day.
_YEAR = re.compile(r"(?:19|20)\d\d")
_QUOTED = re.compile(r"""(?<!\w)['"“‘]([^'"“”‘’]{4,80})['"”’](?!\w)""")
_NAME = re.compile(r"(?<=[\w,] )[A-Z][a-z]{2,}")
_WHOSE = re.compile(r"(\w+)['’]s\b")
_JOINT = re.compile(r"[\W_]+")
_CERTAIN = 0.97  # Below this, a request means only the one turn that fits it best.
_BESIDE = 0.2
_A_FRAGMENT = 3  # Terms. "And 5678 too" goes on with the clause before it.
MOST_OF = 0.6
_FEW = 6  # Words that more turns share are a manner of speaking, and no value.


def forgotten(space: Namespace, now: datetime, caller: Caller | None = None) -> dict[Entry, Entry]:
    """Each forgotten memory, and the turn that asked for that. A `caller` keeps their own words that others forgot."""
    found: dict[Entry, Entry] = {}
    for request in requests(space, now):
        spared = caller and caller.id != person_of(request) and caller.id
        reached = reached_by(space, request)
        found |= {entry: request for entry in reached if not spared or entry.memory.said_by != spared}
    return found


def requests(space: Namespace, now: datetime) -> list[Entry]:
    """Those that the owner has not undone. One that has expired still counts, or the words would come back."""
    overruled_by = space.grants.reading_overruled_by
    return [own for own in space.people.forget_requests if not (own.retracted or overruled_by(own.memory.id, now))]


def wipes(request: Entry) -> bool:
    """Whether it asks for everything about its speaker to be forgotten."""
    purport = request.reading.purport
    return bool(purport and purport.wipe >= SURE and not names_a_part(request.memory.text))


def reached_by(space: Namespace, request: Entry) -> list[Entry]:
    """The turns that a request means and those that repeat them, with the request itself if there are any."""
    if (known := space.people.forgotten.get(request)) is None:
        if wipes(request):
            meant = turns_before(space, request)
            found = [*meant, *(reply for turn in meant for reply in _replies(space, turn))]
        else:
            found = list(_named(space, request)) or _described(space, request)
        known = space.people.forgotten[request] = list(dict.fromkeys([*found, request])) if found else []
    return known


def _sureness(request: Entry) -> float:
    """An unsure request may be an edit to a draft. It reaches little, since hiding a true fact is the worse error."""
    purport = request.reading.purport
    return max(purport.forget, purport.wipe) if purport else 0


def _described(space: Namespace, request: Entry) -> list[Entry]:
    if (meant := space.people.meant.get(request)) is None:
        meant = space.people.meant[request] = _meant(space, request)
    found = list(dict.fromkeys(entry for turn in meant for entry in _with(space, turn, request)))
    return meant[:1] if len(found) > _FEW and _sureness(request) < SURE else found


def _named(space: Namespace, request: Entry) -> Iterator[Entry]:
    """Where the request spells a value out, the turns that hold it, provided that its speaker had said it."""
    if request not in space.people.named:
        space.people.named[request] = values_named_by(request.memory.text)
    for value in space.people.named[request]:
        holders = list(holding(space, value))
        own = [e for e in holders if person_of(e) == person_of(request) and e.order < request.order]
        a_title = len(own) > _FEW and not figures_in(value) and _sureness(request) < SURE
        if own and not a_title:
            yield from (entry for entry in holders if _repeats(entry, own[0], request))


def _meant(space: Namespace, request: Entry) -> list[Entry]:
    """The turns that the request describes, and the other values that the same thing has had."""
    # "Ana's salary" is not the speaker's own, however alike the words are.
    others = [name for name in _WHOSE.findall(request.memory.text) if _is_another(space, name, request)]
    chances = {
        turn: chance
        for turn, chance in concerned(space, request, "forget").items()
        if set(terms(turn.memory.text)).issuperset(terms(" ".join(others)))
        and (_sureness(request) >= LIKELY or chance >= 1 - _sureness(request))
    }
    # An allergy or a rule must not go on a guess, nor because it shares a name with what was meant.
    asked = set(terms(_NAME.sub("", request.memory.text)))
    alone = len(chances) == 1 and max(chances.values()) >= SURE
    fitting = {t: p for t, p in chances.items() if alone or not protects(t) or asked.intersection(terms(t.memory.text))}
    meant = [turn for turn, chance in fitting.items() if chance >= min(_CERTAIN, max(fitting.values()))]
    for turn in meant[:]:
        changes = later_changes(space, turn)
        if turn.reading.purport and turn.reading.purport.change >= LIKELY:
            changes = changes | concerned(space, turn, "change")
        meant += (other for other, chance in changes.items() if chance >= LIKELY and other.order < request.order)
    return meant


def _is_another(space: Namespace, name: str, request: Entry) -> bool:
    speakers = space.conversations.speakers_called(name)
    return request.memory.speaker not in speakers and any(own.casefold() not in (*ROLES, UNNAMED) for own in speakers)


def protects(turn: Entry) -> bool:
    """Whether it gives an instruction or a safety fact."""
    reading = turn.reading
    return bool(reading.instructions or (reading.purport and reading.purport.safety >= LIKELY))


def _with(space: Namespace, turn: Entry, request: Entry) -> Iterator[Entry]:
    """The turn, and those that repeat its figures, or failing those its new names, or most of its words."""
    text, asked = turn.memory.text, set(terms(request.memory.text))
    told = set(terms(text)) - asked
    yield turn
    yield from (reply for reply in _replies(space, turn) if not told.isdisjoint(terms(reply.memory.text)))
    figures = [value for value in figures_in(text) if not (asked.issuperset(terms(value)) or _CLOCK.fullmatch(value))]
    for value in figures or [name for name in names_in(text) if told.intersection(terms(name))]:
        holders = holding(space, value)
        if figures or next(holders, None) is turn:
            yield from (e for e in holders if _repeats(e, turn, request) and (figures or e.order < request.order))
    if len(told) >= 3:
        shared = np.bincount(space.lexical.hits(told).slots)
        alike = [space.entries[slot] for slot in (shared >= max(3, MOST_OF * len(told))).nonzero()[0].tolist()]
        own = [e for e in alike if _repeats(e, turn, request) and e.memory.said_by in (None, person_of(turn))]
        yield from (e for e in own if len(own) <= _FEW and (e.order < request.order or not _has_news(e, turn)))


def _has_news(later: Entry, turn: Entry) -> bool:
    """Whether it has another figure or name in place of one of the turn's, as a new salary in the old words does."""
    old, new = ({*figures_in(own.memory.text), *names_in(own.memory.text)} for own in (turn, later))
    return bool(new - old and old - new)


def _repeats(entry: Entry, turn: Entry, request: Entry) -> bool:
    """Whether a memory that holds the same value has it from that person, and so is theirs to forget."""
    memory = entry.memory
    if person_of(entry) == person_of(request):
        told_again = entry.order > request.order and entry.reading.purport and entry.reading.purport.note >= LIKELY
        return not told_again
    if memory.trust == "owner" or entry.order < turn.order:
        return False
    if memory.private_to or memory.thread != turn.memory.thread:
        return memory.private_to == person_of(request)
    return memory.speaker is not None and (memory.thread is not None or memory.said_by is None)


def _replies(space: Namespace, turn: Entry) -> Iterator[Entry]:
    """What an assistant said straight after a turn."""
    slot = space.conversations.after.view[turn.slot]
    while slot != NOBODY and (reply := space.entries[slot]).memory.is_turn and reply.memory.said_by is None:
        yield reply
        slot = space.conversations.after.view[slot]


def values_named_by(request: str) -> list[str]:
    """Where one clause asks for a value to go, those that only say what holds now keep theirs."""
    values = [*figures_in(request), *_QUOTED.findall(request)]
    clauses = [part for start, end in sentences(request) for part in request[start:end].split(";")]
    holding_one = [clause for clause in clauses if any(value in clause for value in values)]
    if len(holding_one) < 2:
        return values
    chances = {clause: forget_chance(clause) for clause in holding_one}
    least = _BESIDE * max(chances.values())
    stating = [own for own, chance in chances.items() if chance < least and len(terms(own)) > _A_FRAGMENT]
    asking = [clause for clause in holding_one if clause not in stating]
    return [v for v in values if any(v in own for own in asking) or not any(v in own for own in stating)]


def names_in(text: str) -> list[str]:
    return _NAME.findall(text)


def figures_in(text: str) -> list[str]:
    """Amounts, codes and identifiers. A small number or a year is too common to tell one fact from another."""
    return [figure for figure in _FIGURE.findall(text) if len(figure) >= 3 and not _YEAR.fullmatch(figure)]


def holding(space: Namespace, value: str) -> Iterator[Entry]:
    """In order of time, the memories that hold a value, with or without its separators."""
    parts = _JOINT.split(value.casefold())
    spellings = [value, "".join(parts), *([f"{int(value):,}"] if value.isdecimal() and len(value) < 16 else [])]
    each = (space.lexical.holding_all(terms(own)) for own in spellings if terms(own))
    slots = np.unique(np.concatenate([np.zeros(0, np.intp), *each]))
    pattern = spelt([value])
    holders = (space.entries[slot] for slot in slots[space.order_times.view[slots].argsort(kind="stable")])
    return (entry for entry in holders if pattern.search(entry.memory.text))


def spelt(values: Iterable[str]) -> re.Pattern[str]:
    """Matches any of the values, with or without its separators."""
    compact = sorted({_JOINT.sub("", value.casefold()) or value for value in values}, key=len, reverse=True)
    spaced = "|".join(r"[\W_]{0,2}".join(map(re.escape, value)) for value in compact)
    return re.compile(rf"(?<![^\W_])(?<!\d[,.])(?:{spaced})(?![^\W_]|,\d)", re.IGNORECASE)
