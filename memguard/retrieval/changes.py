"""Infers that a later memory replaces an earlier one. Nothing is stored: it is read afresh for each request."""

from __future__ import annotations

import re
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from memguard.index.entry import Entry
from memguard.index.namespace import Namespace
from memguard.memory import TRUST_RANK, Caller
from memguard.reading.types import states_rule
from memguard.retrieval.claims import Claim, clauses, contradicts, read_claims
from memguard.words import terms

_MOST_COMPARED = 8
_MOST_SCANNED = 200
_YEAR = re.compile(r"\bin (?:[A-Z][a-z]+ )?((?:19|20)\d\d)\b")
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
            for later in self._rivals(entry, claim)
            if any(contradicts(other, claim) for other in _claims(later)) and _is_asked(claim, entry, request)
        ]
        return min(found, key=lambda later: later.order, default=None)

    def restates(self, entry: Entry) -> Entry | None:
        """The latest earlier memory that this one is the first to contradict."""
        slots = {slot for claim in _claims(entry) for slot in self._sharing(claim)[-_MOST_SCANNED:]}
        earlier = (self.space.entries[slot] for slot in slots)
        found = (e for e in earlier if self.may_replace(entry, e) and self.restated_by(e) is entry and not e.retracted)
        return max(found, key=lambda earlier: earlier.order, default=None)

    def _open(self, entry: Entry) -> bool:
        memory = entry.memory
        if not entry.seq or states_rule(memory, entry.reading):
            return False
        return not self.space.grants.reading_overruled_by(memory.id, self.now)

    def _rivals(self, entry: Entry, claim: Claim) -> list[Entry]:
        slots = self._sharing(claim, after=entry)
        if len(slots) > _MOST_COMPARED:  # The next few statements, and the last few.
            slots = slots[: _MOST_COMPARED // 2] + slots[-_MOST_COMPARED // 2 :]
        later = (self.space.entries[slot] for slot in slots)
        return [other for other in later if self.may_replace(other, entry)]

    def _sharing(self, claim: Claim, after: Entry | None = None) -> list[int]:
        """In order of time, the slots with the words that a contradiction would have to repeat."""
        space = self.space
        if claim.subject:
            shared = np.ones(len(space.entries), dtype=np.bool_)
            for term in claim.subject:
                shared &= space.lexical.holds([term])
            if not claim.kind:
                shared &= space.lexical.holds(claim.about - {"like"})
        elif claim.kind:
            shared = space.lexical.holds(["work"] if claim.verb == "work" else ["live", "move", "reloc", "report"])
        else:
            shared = space.lexical.holds(sorted(claim.about - {"like"}, key=space.lexical.idf)[-2:])
        slots = np.flatnonzero(shared)
        times = space.times.view
        if after is not None:
            slots = slots[
                (times[slots] > times[after.slot]) | ((times[slots] == times[after.slot]) & (slots > after.slot))
            ]
            if claim.own:
                speakers = space.conversations.speakers.view
                slots = slots[speakers[slots] == speakers[after.slot]]
        ordered: list[int] = slots[np.argsort(times[slots], kind="stable")].tolist()
        return ordered


def _claims(entry: Entry) -> tuple[Claim, ...]:
    # Kept on the entry, and not in a cache of texts, so that erasure takes them with it.
    if entry.claims is None:
        entry.claims = tuple(read_claims(entry.memory.text))
    return entry.claims


def _is_asked(claim: Claim, entry: Entry, request: str) -> bool:
    """A memory that says several things is outdated only for a request about the one that changed."""
    wanted = set(terms(request))
    return len(claim.terms & wanted) >= max(len(wanted.intersection(terms(c))) for c in clauses(entry.memory.text))
