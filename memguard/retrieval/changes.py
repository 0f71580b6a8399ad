"""Infers that a later memory replaces an earlier one. No link is stored: each is inferred afresh for each request."""

from __future__ import annotations

import re
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from memguard.index.entry import Entry
from memguard.index.lexical import LexicalIndex, Slots
from memguard.index.namespace import Namespace
from memguard.memory import TRUST_RANK, Caller
from memguard.reading.types import states_rule
from memguard.retrieval.claims import (
    DENYING_TERMS,
    ENDING_TERMS,
    Claim,
    claims_from_json,
    clauses,
    contradicts,
    read_claims,
)
from memguard.words import terms

_COMPARED = 3
_YEAR = re.compile(r"\bin (?:[A-Z][a-z]+ )?((?:19|20)\d\d)\b")
_PLACING_TERMS = frozenset({"live", "move", "reloc", "report"})
_SURE = (None, "confirmed")


@dataclass(frozen=True, slots=True)
class Changes:
    """Change as one caller may see it at one time. A caller of None is the owner, who sees every memory."""

    space: Namespace
    caller: Caller | None
    now: datetime
    as_of: datetime | None = None

    def may_replace(self, later: Entry, earlier: Entry) -> bool:
        """Everything that an inferred replacement needs, apart from the words."""
        new, old = later.memory, earlier.memory
        if later.order <= earlier.order or later.retracted or not (self._open(later) and self._open(earlier)):
            return False
        if later.time > (self.as_of or self.now) and (self.as_of or new.created_at):
            return False
        if self.caller and not self.caller.may_see(new):
            return False
        if new.status == "provisional" or new.epistemic_status not in _SURE:
            return False
        if any(passage.doubt for passage in later.reading.passages):
            return False
        if (years := _YEAR.findall(new.text)) and int(max(years)) < earlier.time.year:
            return False  # It tells of a time before the other was said.
        rise = TRUST_RANK[new.trust] - TRUST_RANK[old.trust]
        return rise > 0 or (rise == 0 and new.speaker == old.speaker and new.trust != "tool")

    def restated_by(self, entry: Entry, request: str = "") -> Entry | None:
        """The first later memory that contradicts the part of this one that a request is about."""
        found = [
            later
            for claim in _claims(entry)
            for later in self._rivals(entry, claim, later=True)
            if any(contradicts(other, claim) for other in _claims(later))
            and self.may_replace(later, entry)
            and _is_asked(claim, entry, request)
        ]
        return min(found, key=lambda later: later.order, default=None)

    def restates(self, entry: Entry) -> Entry | None:
        """The latest earlier memory that this one is the first to contradict."""
        found = (
            earlier
            for claim in _claims(entry)
            if claim.changed or claim.single or not claim.kind
            for earlier in self._rivals(entry, claim, later=False)
            if any(contradicts(claim, other) for other in _claims(earlier))
            and not earlier.retracted
            and self.restated_by(earlier) is entry
        )
        return max(found, key=lambda earlier: earlier.order, default=None)

    def _open(self, entry: Entry) -> bool:
        memory = entry.memory
        if not entry.seq or states_rule(memory, entry.reading):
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
        times = space.times.view[slots] - space.times.view[entry.slot]
        side = np.where(times == 0, slots > entry.slot, times > 0) == later
        ordered = slots[side][np.argsort(times[side], kind="stable")].tolist()
        if len(ordered) > 2 * _COMPARED:  # The nearest few in time, and the farthest few.
            ordered = ordered[:_COMPARED] + ordered[-_COMPARED:]
        return [space.entries[slot] for slot in ordered]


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
    """A memory that says several things is outdated only for a request about the one that changed."""
    wanted = set(terms(request))
    return len(wanted.intersection(terms(claim.clause))) >= max(
        len(wanted.intersection(terms(c))) for c in clauses(entry.memory.text)
    )
