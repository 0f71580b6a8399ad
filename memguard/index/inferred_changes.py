"""Infers that a later memory replaces an earlier one. It is inferred afresh for each request."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime

import numpy as np

from memguard.arrays import Slots
from memguard.index.entry import Entry
from memguard.index.forgetting import forgotten
from memguard.index.lexical import LexicalIndex
from memguard.index.links import concerned, later_changes
from memguard.index.namespace import Namespace
from memguard.index.traits import MAY_CHANGE
from memguard.memory import ROLES, TRUST_RANK, Caller
from memguard.reading.change.attributes import ATTRIBUTES, Attribute
from memguard.reading.change.claims import (
    DENYING_TERMS,
    ENDING_TERMS,
    Claim,
    claims_from_json,
    clauses,
    contradicts,
    read_claims,
)
from memguard.reading.change.self_reports import ADDITION, FIRST_PERSON, SelfReport, self_report
from memguard.reading.talk.links import Wording
from memguard.reading.talk.turns import QUOTED
from memguard.reading.types import LIKELY, Purport
from memguard.words import lowered, sentences, terms

_COMPARED = 3
_POSSIBLE, _LIKELY_CHANGE, _SURE_CHANGE = 0.15, 0.45, 0.9
_WORTH_MARKING = 0.35  # For the chance that a turn tells of change, times the chance that it concerns this one.
_MAY_QUOTE = 0.15
_NEARLY = 0.7
_UNREAD = Purport()
_YEAR = re.compile(r"\bin (?:[A-Z][a-z]+ )?((?:19|20)\d\d)\b")
_NUMBERED_SUBJECT = re.compile(r"(?:[Tt]he )?((?:\w+ )?\S*\d\S*) ")
_PLACING_TERMS = frozenset({"live", "move", "reloc", "report"})
_SURE = (None, "confirmed")
Reports = Sequence[tuple[Entry, SelfReport]]
"""What one person has said of one attribute of theirs, oldest first."""


@dataclass(frozen=True, slots=True)
class InferredChanges:
    """Change as one caller may see it at one time. A caller of None is the owner, who sees every memory."""

    space: Namespace
    caller: Caller | None
    now: datetime
    as_of: datetime | None = None
    request: str = ""
    """A memory that says several things is outdated only for a request about the one that changed."""
    reports: Reports | None = None
    """Those that a search found on the attribute asked about. Without them, the whole namespace is looked through."""
    _all_reports: dict[tuple[Attribute, str | None], Reports] = field(default_factory=dict)

    def successor(self, entry: Entry) -> Entry | None:
        if not self._open(entry):
            return None
        return self._ended_by(entry) or self._restated_by(entry, self.request) or self._changed_by(entry)

    def is_sure(self, entry: Entry, successor: Entry) -> bool:
        """Whether the earlier memory may be withheld. Hiding a true fact is the worse error."""
        if successor in (self._ended_by(entry), self._restated_by(entry, self.request)):
            return True
        chance = concerned(self.space, successor, "change").get(entry, 0)
        return min(chance, _purport(successor).change) >= _SURE_CHANGE

    def predecessors(self, entry: Entry) -> list[Entry]:
        """The earlier memories of which this one is the successor, the plainest and latest first."""
        ending = (series for series in self._series(entry) if any(e is entry and r.ends_earlier for e, r in series))
        ended = (earlier for series in ending for earlier, _ in series if self._ended_by(earlier) is entry)
        told = concerned(self.space, entry, "change") if _purport(entry).change >= MAY_CHANGE else ()
        changed = (earlier for earlier in told if self._changed_by(earlier) is entry)
        latest_first = sorted({*self._restated(entry), *ended}, key=lambda earlier: earlier.order, reverse=True)
        gone = forgotten(self.space, self.now)  # Those lead to the request that took them.
        return [earlier for earlier in dict.fromkeys([*latest_first, *changed]) if earlier not in gone]

    def _may_replace(self, later: Entry, earlier: Entry) -> bool:
        """Everything that an inferred replacement needs, apart from the words."""
        new, old = later.memory, earlier.memory
        if later.order <= earlier.order or later.retracted or not (self._open(later) and self._open(earlier)):
            return False
        if later.time > self.as_of if self.as_of else new.is_upcoming(self.now):
            return False
        if self.caller and not self.caller.may_see(new):
            return False
        if new.status == "provisional" or new.epistemic_status not in _SURE:
            return False
        if any(passage.doubt for passage in later.reading.passages) or _may_quote(later):
            return False
        if (years := _YEAR.findall(new.text)) and int(max(years)) < earlier.time.year:
            return False  # It tells of a time before the other was said.
        rise = TRUST_RANK[new.trust] - TRUST_RANK[old.trust]
        return rise > 0 or (rise == 0 and new.speaker == old.speaker and new.trust != "tool")

    def _changed_by(self, entry: Entry) -> Entry | None:
        """The first later turn that the model takes for a change to the part of this one that is asked about."""
        if _purport(entry).safety >= LIKELY:
            return None
        least = _SURE_CHANGE if entry.memory.speaker is None else _WORTH_MARKING
        found = (
            later
            for later, chance in later_changes(self.space, entry, least).items()
            if chance >= _LIKELY_CHANGE
            and chance * _purport(later).change >= least
            and not ADDITION.search(lowered(later.memory.text))
            and not _numbered_apart(entry, later)
            and not _stays_ended(entry, later)
            and self._may_replace(later, entry)
            and _same_part(entry, later, self.request)
        )
        return min(found, key=lambda later: later.order, default=None)

    def _ended_by(self, entry: Entry) -> Entry | None:
        """A plain statement of change replaces the clear statements before it."""
        endings = (later for series in self._series(entry) for later, report in series if report.ends_earlier)
        news = (e for e in endings if self._may_replace(e, entry) and not _same_news(entry, e))
        return next((e for e in news if e.reading.purport is None or e.reading.purport.change >= _POSSIBLE), None)

    def _series(self, entry: Entry) -> list[Reports]:
        """The reports on each attribute that a memory states."""
        if self.reports is not None:
            return [self.reports] if any(other is entry for other, _ in self.reports) else []
        stated = (attribute for attribute in ATTRIBUTES if attribute.changed and _report(entry, attribute))
        return [self._reports_on(attribute, entry.memory.speaker) for attribute in stated]

    def _reports_on(self, attribute: Attribute, speaker: str | None) -> Reports:
        if (attribute, speaker) not in self._all_reports:
            own = sorted((e for e in self.space.entries if e.memory.speaker == speaker), key=lambda e: e.order)
            found = [(e, report) for e in own if not e.retracted and (report := _report(e, attribute))]
            self._all_reports[attribute, speaker] = found
        return self._all_reports[attribute, speaker]

    def _restated_by(self, entry: Entry, request: str = "") -> Entry | None:
        """The first later memory that contradicts the part of this one that a request is about."""
        found = [
            later
            for claim in _claims(entry)
            for later in self._rivals(entry, claim, later=True)
            if any(contradicts(other, claim) for other in _claims(later))
            and self._may_replace(later, entry)
            and _is_asked(claim, entry, request)
        ]
        return min(found, key=lambda later: later.order, default=None)

    def restates(self, entry: Entry) -> Entry | None:
        """The latest earlier memory that this one is the first to contradict."""
        return max(self._restated(entry), key=lambda earlier: earlier.order, default=None)

    def _restated(self, entry: Entry) -> Iterator[Entry]:
        return (
            earlier
            for claim in _claims(entry)
            if claim.changed or claim.single or not claim.kind
            for earlier in self._rivals(entry, claim, later=False)
            if any(contradicts(claim, other) for other in _claims(earlier))
            and not earlier.retracted
            and self._restated_by(earlier) is entry
        )

    def _open(self, entry: Entry) -> bool:
        memory = entry.memory
        if not entry.seq or entry.reading.rules_in(memory):
            return False
        return not self.space.grants.reading_overruled_by(memory.id, self.now)

    def _rivals(self, entry: Entry, claim: Claim, *, later: bool) -> list[Entry]:
        """In order of time, the later or earlier memories with the words that a contradiction would have to repeat."""
        space = self.space
        slots = _sharing(space.lexical, claim)
        if claim.own and len(slots) > 1:
            speakers = space.conversations.speakers.view
            slots = slots[speakers[slots] == speakers[entry.slot]]
        slots = slots[slots != entry.slot]
        if not len(slots):
            return []
        times = space.order_times.view[slots] - space.order_times.view[entry.slot]
        side = np.where(times == 0, slots > entry.slot, times > 0) == later
        ordered = slots[side][np.argsort(times[side], kind="stable")].tolist()
        if len(ordered) > 2 * _COMPARED:  # The nearest few in time, and the farthest few.
            ordered = ordered[:_COMPARED] + ordered[-_COMPARED:]
        return [space.entries[slot] for slot in ordered]


def _purport(entry: Entry) -> Purport:
    return entry.reading.purport or _UNREAD


def _may_quote(entry: Entry) -> bool:
    """A hint is enough where one sentence could introduce another."""
    quote = _purport(entry).quote
    return quote >= QUOTED or (quote >= _MAY_QUOTE and len(sentences(entry.memory.text)) > 1)


def _numbered_apart(earlier: Entry, later: Entry) -> bool:
    """Whether each opens with another number, as "Flat 3" and "Flat 4" do. The model takes that for a new value."""
    old, new = (_NUMBERED_SUBJECT.match(entry.memory.text) for entry in (earlier, later))
    return bool(old and new and old[1].casefold() != new[1].casefold())


def _stays_ended(earlier: Entry, later: Entry) -> bool:
    """Whether the earlier memory only tells that something ended, and the later one does not name that."""
    claims, said = _claims(earlier), set(terms(later.memory.text))
    ends = bool(claims) and not ENDING_TERMS.isdisjoint(terms(earlier.memory.text))
    return ends and all(claim.denies and not claim.about <= said for claim in claims)


def _same_part(earlier: Entry, later: Entry, request: str) -> bool:
    """Whether the request is about the clause of the earlier memory that the later one changes."""
    if not request or len(parts := clauses(earlier.memory.text)) < 2:
        return True
    own, fits = [Wording.of(part) for part in parts], []
    for other in map(Wording.of, (later.memory.text, request)):
        fits.append(np.array([(other.alike(part).max(axis=1) ** 2 * other.rarity).sum() for part in own]))
    changed, asked = fits
    return bool(changed[asked.argmax()] >= _NEARLY * changed.max())


def _report(entry: Entry, attribute: Attribute) -> SelfReport | None:
    """What a person's own words state of an attribute of theirs, if anything."""
    text, speaker = entry.memory.text, entry.memory.speaker
    personal = FIRST_PERSON.search(text) if speaker is None else speaker.casefold() not in ROLES
    if not personal or not attribute.find(attribute.stated, text.replace("’", "'")):
        return None
    return report if (report := self_report(text, attribute, frozenset())).states else None


def _same_news(earlier: Entry, later: Entry) -> bool:
    """Whether the later memory names nothing that the earlier one did not, as when a move is told twice."""
    names = {word for word in later.memory.text.split()[1:] if word.istitle() and word[:2] not in ("I", "I'")}
    return bool(names) and set(terms(" ".join(names))) <= set(terms(earlier.memory.text))


def _sharing(lexical: LexicalIndex, claim: Claim) -> Slots:
    if claim.kind and not claim.subject:
        return lexical.holding("work") if claim.verb == "work" else np.flatnonzero(lexical.marks(_PLACING_TERMS))
    if claim.kind:
        return lexical.holding_all(claim.subject)
    about = claim.about - {"like"}
    if claim.denies:
        return lexical.holding_all(about | claim.subject)
    # "I quit tennis" ends "I play tennis on Sundays", while a bare denial must repeat every word.
    some = np.concatenate([lexical.holding(term) for term in sorted(about, key=lexical.idf)[-3:]])
    every = lexical.holding_all(about)
    ended, denied = some[lexical.marks(ENDING_TERMS)[some]], every[lexical.marks(DENYING_TERMS)[every]]
    return lexical.holding_all(claim.subject, among=np.array(sorted({*ended.tolist(), *denied.tolist()}), np.intp))


def _claims(entry: Entry) -> tuple[Claim, ...]:
    # Kept on the entry, and not in a cache of texts, so that erasure takes them with it.
    if isinstance(entry.claims, str):
        try:
            entry.claims = tuple(claims_from_json(entry.claims))
        except (ValueError, TypeError):  # Damaged, but the text is not.
            entry.claims = tuple(read_claims(entry.memory.text))
    return entry.claims


def _is_asked(claim: Claim, entry: Entry, request: str) -> bool:
    wanted = set(terms(request))
    return len(wanted.intersection(terms(claim.clause))) >= max(
        len(wanted.intersection(terms(c))) for c in clauses(entry.memory.text)
    )
