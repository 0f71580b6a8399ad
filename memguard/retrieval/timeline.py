"""Puts evidence in its place in time: the present value for now, the earlier one for the past."""

from __future__ import annotations

from dataclasses import replace

from memguard.gate.inputs import Signals
from memguard.index.entry import Entry
from memguard.retrieval.asking import Asked, Tense, read_question
from memguard.retrieval.changes import Changes
from memguard.retrieval.following import Statement, ranked, statements
from memguard.retrieval.query import Found, Query
from memguard.words import terms

ERASED = "An erased memory"
"""Stands for the id of a replacement that is gone."""

_NEARLY_AS_GOOD = 0.3
_SURE = 0.5
_PROMOTED = 4
_RIVALS = 4
_WORTH_A_PLACE = 0.02
_LONGEST_CHAIN = 10_000


def place_in_time(found: list[Found], query: Query) -> list[Found]:
    """`Timeline.arrange`, for evidence that no search found."""
    timeline = Timeline(query, read_question(query, []))
    found = timeline.arrange(found)
    timeline.mark(found)
    return found


class Timeline:
    def __init__(self, query: Query, asked: Asked) -> None:
        self._query, self._asked = query, asked
        self._followed = False
        self._said: list[Statement] | None = None
        self._ended_by: dict[Entry, Entry] = {}
        self._restated: dict[Entry, Entry | None] = {}
        self._next: dict[Entry, tuple[Entry | None, bool]] = {}

    def prepare(self, found: list[Found]) -> None:
        """Does the part of the work that needs no final order, so that it can be done while the reader runs."""
        if self._said is None:
            self._said = [] if self._asked.tense is Tense.EVENT else statements(found, self._asked)

    def look_ahead(self, item: Found) -> None:
        """Reads for change now what `mark` would read later."""
        if self._query.policy.infer_replacements and item.entry.seq:
            self._restated_by(item, item.entry)

    def arrange(self, found: list[Found]) -> list[Found]:
        """Puts first the value that the request is about, and marks the notes that may be rivals to it."""
        if found:
            found = self._follow_chain(self._follow_person(found))
            self.mark([item for item in found[:_RIVALS] if item.entry.passage_vectors is not None])
        return found

    def mark(self, items: list[Found]) -> None:
        """Says of each what has replaced it. Reading for change takes time, so it is done only for what is shown."""
        for item in items:
            self._mark(item)

    def _follow_person(self, found: list[Found]) -> list[Found]:
        """Brings forward the turns that most likely give the value, for a question about someone's own life."""
        self.prepare(found)
        asked, lead, said = self._asked, found[0], self._said
        if not said or not self._worth_following(said, lead):
            return found
        self._note_endings(said)
        best = [one.item for chance, one in ranked(said, asked)[:_PROMOTED] if chance >= _WORTH_A_PLACE]
        if not best:
            return found
        self._followed = self._asked.attribute is not None
        _lead_with(best[0], lead)
        return [*best, *(item for item in found if item not in best)]

    def _follow_chain(self, found: list[Found]) -> list[Found]:
        """Moves along the chain of replacements that the best evidence is part of."""
        lead = found[0]
        chosen = self._earlier(lead, found) if self._asked.tense.is_past else None
        if chosen is not None:
            chosen.signals.past = chosen.entry.memory.speaker is not None or self._retired(chosen)
            wanted = set(self._asked.terms) - set(self._asked.landmark)
            shared = wanted.intersection(terms(lead.entry.memory.text))
            if chosen.signals.past and shared and len(shared) >= min(2, len(wanted)):
                # The reader doubts a note that lacks the date asked about, but the chain supplies that.
                chosen.signals.answers = max(chosen.signals.answers, _SURE)
        elif self._retired(lead) and not self._kept_as_past(lead):
            current = self._item(self._onward(lead)[-1], lead, found)
            rivals = (item for item in _close(found) if not self._retired(item))
            chosen = current if current and not self._retired(current) else next(rivals, lead)
        else:
            chosen = self._not_yet_in_force(lead, found) or lead
        _lead_with(chosen, lead)
        return [chosen, *(item for item in found if item is not chosen)]

    def _mark(self, item: Found) -> None:
        query, signals, entry = self._query, item.signals, item.entry
        later, inferred = self._successor(item, entry)
        if later is not None:
            signals.replaced_by, signals.replacement_inferred = later.memory.id, inferred
            signals.past |= self._kept_as_past(item)
        elif item.space.replaced_by_erased(entry, query.as_of):
            signals.replaced_by = ERASED
        elif query.as_of and entry.seq:
            # True at the time asked about, whatever has become of it since.
            since = entry.memory.declared_retired or item.space.successor(entry, query.now)
            if not since and query.policy.infer_replacements:
                since = Changes(item.space, query.caller, query.now).restated_by(entry, query.text)
            signals.past |= bool(since) or item.space.replaced_by_erased(entry)

    def _worth_following(self, said: list[Statement], lead: Found) -> bool:
        asked = self._asked
        if lead.entry.passage_vectors is not None and all(one.item is not lead for one in said):
            # A note leads. It gives way only if it does not answer, and the request is plainly about a person.
            plain = asked.speakers or (asked.attribute and any(one.told.states for one in said))
            if lead.signals.answers >= _SURE or not plain:
                return False
        if said[0].item.entry.memory.speaker is None:
            return sum(one.told.states for one in said) > 1
        if asked.attribute is None and asked.period:
            # What was said at the time, and in the question's words, tells of an event, not of a lasting value.
            return not (asked.period.start <= lead.entry.time and set(asked.terms) & set(terms(lead.entry.memory.text)))
        return asked.attribute is not None or asked.tense.is_past or any(s.told.changes and s.told.hints for s in said)

    def _note_endings(self, said: list[Statement]) -> None:
        """A plain statement of change replaces the clear statements before it."""
        sure = [one for one in said if one.chance >= _SURE and one.told.states]
        for place, one in enumerate(sure):
            changes = self._changes(one.item)
            endings = (later.item.entry for later in sure[place + 1 :] if later.told.ends_earlier)
            for later in endings:
                if changes.may_replace(later, one.item.entry) and not _same_news(one, later):
                    self._ended_by[one.item.entry] = later
                    break

    def _earlier(self, lead: Found, found: list[Found]) -> Found | None:
        """The evidence that gives the value of the time asked about."""
        if self._followed and lead.entry.replaces is None and self._successor(lead, lead.entry)[1]:
            return lead
        chain = [*self._backward(lead), *self._onward(lead)]
        if len(chain) > 1:
            return self._item(self._pick(chain), lead, found)
        if lead.entry.memory.speaker or self._retired(lead):
            return lead
        return next(filter(self._retired, _close(found)), None)

    def _pick(self, chain: list[Entry]) -> Entry:
        asked = self._asked
        if asked.tense is Tense.FIRST:
            return chain[0]
        if asked.period and all(entry.memory.created_at for entry in chain[1:]):
            end = asked.period.start if asked.tense is Tense.BEFORE else asked.period.end
            held = next((entry for entry in reversed(chain) if entry.time < end), chain[0])
            if asked.tense is Tense.DURING or held is not chain[-1]:
                return held
        named = [len(set(asked.landmark) & set(terms(entry.memory.text))) for entry in chain]
        place = named.index(max(named)) if max(named) > min(named) else len(chain) - 1
        return chain[place if asked.tense is Tense.DURING and max(named) > min(named) else max(0, place - 1)]

    def _onward(self, lead: Found) -> list[Entry]:
        chain = [lead.entry]
        while (
            len(chain) < _LONGEST_CHAIN and (later := self._successor(lead, chain[-1])[0]) and later is not lead.entry
        ):
            chain.append(later)
        return chain

    def _backward(self, lead: Found) -> list[Entry]:
        chain: list[Entry] = []
        entry = lead.entry
        infer = self._query.policy.infer_replacements and lead.entry.seq
        while older := lead.space.predecessor(entry) or (infer and self._changes(lead).restates(entry)):
            if older is lead.entry or len(chain) == _LONGEST_CHAIN:
                break
            chain.append(entry := older)
        return [entry for entry in reversed(chain) if not entry.retracted]

    def _not_yet_in_force(self, lead: Found, found: list[Found]) -> Found | None:
        """What still stands, where the best match is a replacement dated in the future."""
        start, older = lead.entry.memory.created_at, lead.space.predecessor(lead.entry)
        if older and start and start > self._query.now and lead.space.in_force(older, self._query.now):
            return self._item(older, lead, found)
        return None

    def _successor(self, item: Found, entry: Entry) -> tuple[Entry | None, bool]:
        """What replaced a memory of the item's namespace, and whether that is inferred."""
        query = self._query
        if entry.seq and entry not in self._next:
            later = item.space.successor(entry, query.as_of or query.now, as_of=query.as_of is not None)
            if later or not query.policy.infer_replacements:
                self._next[entry] = later, False
            else:
                later = self._ended_by.get(entry) or self._restated_by(item, entry)
                self._next[entry] = later, later is not None
        return self._next.get(entry, (None, False))

    def _restated_by(self, item: Found, entry: Entry) -> Entry | None:
        if entry not in self._restated:
            self._restated[entry] = self._changes(item).restated_by(entry, self._query.text)
        return self._restated[entry]

    def _retired(self, item: Found) -> bool:
        entry, as_of = item.entry, self._query.as_of
        if entry.memory.declared_retired and as_of is None:
            return True
        return self._successor(item, entry)[0] is not None or item.space.replaced_by_erased(entry, as_of)

    def _kept_as_past(self, item: Found) -> bool:
        """What was only inferred to be outdated still tells of its own time, unless the request is about now."""
        return self._successor(item, item.entry)[1] and self._asked.tense is not Tense.NOW

    def _item(self, entry: Entry, lead: Found, found: list[Found]) -> Found | None:
        """A memory of the lead's chain as evidence, if the caller may have it."""
        as_of = self._query.as_of
        if not self._query.caller.may_see(entry.memory) or (as_of and entry.time > as_of):
            return None
        fresh = Found(lead.space, entry, replace(Signals(), answers=lead.signals.answers))
        return next((item for item in found if item.entry is entry), fresh)

    def _changes(self, item: Found) -> Changes:
        return Changes(item.space, self._query.caller, self._query.now, self._query.as_of)


def _close(found: list[Found]) -> list[Found]:
    least = _NEARLY_AS_GOOD * found[0].signals.answers
    return [item for item in found if item.signals.answers >= least]


def _lead_with(chosen: Found, lead: Found) -> None:
    chosen.signals.answers = max(chosen.signals.answers, lead.signals.answers)


def _same_news(earlier: Statement, later: Entry) -> bool:
    """Whether the later memory names nothing that the earlier one did not, as when a move is told twice."""
    names = {word for word in later.memory.text.split()[1:] if word.istitle() and word[:2] not in ("I", "I'")}
    return bool(names) and set(terms(" ".join(names))) <= set(terms(earlier.item.entry.memory.text))
