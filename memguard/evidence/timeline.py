"""Puts evidence in its place in time: the present value for now, the earlier one for the past."""

from __future__ import annotations

from dataclasses import replace

from memguard.evidence.hit import Hit
from memguard.evidence.periods import near_days
from memguard.evidence.personal_facts import ranked, statements
from memguard.evidence.question import Question, Tense
from memguard.index.entry import Entry
from memguard.index.forgetting import forgotten
from memguard.index.inferred_changes import InferredChanges
from memguard.index.state import Standing, state_of
from memguard.index.view import View
from memguard.memory import State
from memguard.request import Request
from memguard.words import terms

_NEARLY_AS_GOOD = 0.3
_SURE = 0.5
_PROMOTED = 4
_RIVALS = 4
_WORTH_A_PLACE = 0.02
_LONGEST_CHAIN = 10_000


class Timeline:
    def __init__(self, request: Request, question: Question, view: View, hits: list[Hit]) -> None:
        self._request, self._question, self._view = request, question, view
        self._said = [] if question.tense is Tense.EVENT else statements(hits, question)
        reports = [(one.entry, one.told) for one in self._said if one.chance >= _SURE and one.told.states]
        self._changes = {
            name: InferredChanges(space, request.caller, request.now, request.as_of, request.text, reports)
            for name, space in view.spaces.items()
            if view.policy.infer_replacements
        }
        self._standings: dict[Entry, Standing] = {}

    def standing(self, entry: Entry) -> Standing:
        """At the time that the request is about. Reading for change takes time, so it is done once."""
        if entry not in self._standings:
            request, memory = self._request, entry.memory
            self._standings[entry] = state_of(
                self._view.space_of(memory),
                entry,
                request.as_of or request.now,
                as_of=request.as_of is not None,
                changes=self._changes.get(memory.namespace),
                caller=request.caller,
            )
        return self._standings[entry]

    def arrange(self, hits: list[Hit]) -> list[Hit]:
        """Puts first the value that the request is about, and dates the notes that may be rivals to it."""
        if not hits:
            return hits
        promoted = self._promoted(hits)
        hits = _led_by(promoted, hits)
        chosen = self._along_chain(hits, followed=bool(promoted) and self._question.attribute is not None)
        hits = self._by_day(self._with_successors(_led_by([chosen], hits)))
        return [*(h if h.entry.passage_vectors is None else self.dated(h) for h in hits[:_RIVALS]), *hits[_RIVALS:]]

    def dated(self, hit: Hit) -> Hit:
        """The hit, with what has replaced it, and whether it is offered as the past."""
        entry, standing = hit.entry, self.standing(hit.entry)
        if standing.replaced_by:
            past = hit.past or self._kept_as_past(entry)
            return hit._replace(replaced_by=standing.replaced_by, replacement_inferred=standing.inferred, past=past)
        if self._request.as_of and entry.seq:
            # True at the time asked about, whatever has become of it since.
            changes = self._changes.get(entry.memory.namespace)
            since = changes and replace(changes, as_of=None, reports=())
            if state_of(self._view.space_of(entry.memory), entry, self._request.now, changes=since).retired:
                return hit._replace(past=True)
        return hit

    def _with_successors(self, hits: list[Hit]) -> list[Hit]:
        """For a question about now, what changed a memory goes before it, even if the search missed that."""
        if self._question.tense is not Tense.NOW or self._request.kind != "recall":
            return hits
        ordered: dict[Entry, Hit] = {}
        for hit in hits:
            if len(ordered) < self._request.k and (standing := self.standing(hit.entry)).inferred:
                if current := self._as_hit(self._onward(hit.entry)[-1], hits):
                    ordered.setdefault(current.entry, current if ordered else current.answering(hit.answers))
                if standing.sure and len(ordered) > _RIVALS:
                    continue  # It would be withheld, and its place is worth more to another.
            ordered.setdefault(hit.entry, hit)
        return list(ordered.values())

    def _by_day(self, hits: list[Hit]) -> list[Hit]:
        """For a question about "tomorrow", what said so of that day goes first, and what said so of a past day last."""
        if (asked := self._question.near_days) is None:
            return hits
        meeting, rest, over = list[Hit](), list[Hit](), list[Hit]()
        for place, hit in enumerate(hits):
            entry = hit.entry
            own = near_days(entry.memory.text, entry.time) if entry.seq and not entry.reading.rules else None
            if own and own.end <= asked.start:
                over.append(hit._replace(past=True, answers=0.0))
            else:
                (meeting if own and own.start < asked.end and place < self._request.k else rest).append(hit)
        return [*meeting, *rest, *over]

    def _promoted(self, hits: list[Hit]) -> list[Hit]:
        """The turns that most likely give the value, for a question about someone's own life."""
        if not self._said or not self._worth_following(hits[0]):
            return []
        by_entry = {hit.entry: hit for hit in hits}
        likeliest = ranked(self._said, self._question, self._view.space_of(self._said[0].entry.memory).lexical)
        return [by_entry[one.entry] for chance, one in likeliest[:_PROMOTED] if chance >= _WORTH_A_PLACE]

    def _worth_following(self, lead: Hit) -> bool:
        question, said = self._question, self._said
        if lead.entry.passage_vectors is not None and all(one.entry is not lead.entry for one in said):
            # A note leads. It gives way only if it does not answer, and the request is plainly about a person.
            plain = question.speakers or (question.attribute and any(one.told.states for one in said))
            if lead.answers >= _SURE or not plain:
                return False
        if said[0].entry.memory.speaker is None:
            return sum(one.told.states for one in said) > 1
        if question.attribute is None and question.period:
            # What was said at the time, and in the question's words, tells of an event, not of a lasting value.
            in_its_words = set(question.terms) & set(terms(lead.entry.memory.text))
            return not (question.period.start <= lead.entry.time and in_its_words)
        changed = any(one.told.changes and one.told.hints for one in said)
        return question.attribute is not None or question.tense.is_past or changed

    def _along_chain(self, hits: list[Hit], *, followed: bool) -> Hit:
        """Moves along the chain of replacements that the best evidence is part of."""
        lead, question = hits[0], self._question
        if question.tense.is_past and (chosen := self._earlier(hits, followed=followed)):
            past = chosen.entry.memory.speaker is not None or self._retired(chosen.entry)
            wanted = set(question.terms) - set(question.landmark)
            shared = wanted.intersection(terms(lead.entry.memory.text))
            # The reader doubts a note that lacks the date asked about, but the chain supplies that.
            sure = past and shared and len(shared) >= min(2, len(wanted))
            return chosen._replace(past=past).answering(_SURE if sure else 0)
        if self._retired(lead.entry) and not self._kept_as_past(lead.entry):
            current = self._as_hit(self._onward(lead.entry)[-1], hits)
            rivals = (hit for hit in _close(hits) if not self._retired(hit.entry))
            return current if current and not self._retired(current.entry) else next(rivals, lead)
        # Where the best match is a replacement dated in the future, what it will replace still stands.
        older = self._view.space_of(lead.entry.memory).predecessor(lead.entry)
        if older and self._view.state_of(lead.entry).state is State.UPCOMING and self._view.state_of(older).in_force:
            return self._as_hit(older, hits) or lead
        return lead

    def _earlier(self, hits: list[Hit], *, followed: bool) -> Hit | None:
        """The evidence that gives the value of the time asked about."""
        lead = hits[0]
        if followed and lead.entry.replaces is None and self.standing(lead.entry).inferred:
            return lead
        chain = [*self._backward(lead.entry), *self._onward(lead.entry)]
        if len(chain) > 1:
            return self._as_hit(self._pick(chain), hits)
        if lead.entry.memory.speaker or self._retired(lead.entry):
            return lead
        return next((hit for hit in _close(hits) if self._retired(hit.entry)), None)

    def _pick(self, chain: list[Entry]) -> Entry:
        tense, period = self._question.tense, self._question.period
        if tense is Tense.FIRST:
            return chain[0]
        if period and all(entry.memory.created_at for entry in chain[1:]):
            end = period.start if tense is Tense.BEFORE else period.end
            held = next((entry for entry in reversed(chain) if entry.time < end), chain[0])
            if tense is Tense.DURING or held is not chain[-1]:
                return held
        named = [len(set(self._question.landmark) & set(terms(entry.memory.text))) for entry in chain]
        place = named.index(max(named)) if max(named) > min(named) else len(chain) - 1
        return chain[place if tense is Tense.DURING and max(named) > min(named) else max(0, place - 1)]

    def _onward(self, start: Entry) -> list[Entry]:
        chain = [start]
        while len(chain) < _LONGEST_CHAIN and (later := self.standing(chain[-1]).successor) and later is not start:
            chain.append(later)
        return chain

    def _backward(self, start: Entry) -> list[Entry]:
        chain, entry = list[Entry](), start
        space, changes = self._view.space_of(start.memory), start.seq and self._changes.get(start.memory.namespace)
        while older := space.predecessor(entry) or (changes and changes.restates(entry)):
            if older is start or len(chain) == _LONGEST_CHAIN:
                break
            chain.append(entry := older)
        return [entry for entry in reversed(chain) if not entry.retracted]

    def _retired(self, entry: Entry) -> bool:
        """A label has no date, so it does not say that the memory was retired `as_of` some time."""
        standing = self.standing(entry)
        return standing.retired and bool(standing.replaced_by or self._request.as_of is None)

    def _kept_as_past(self, entry: Entry) -> bool:
        """What was only inferred to be outdated still tells of its own time, unless the request is about now."""
        return self.standing(entry).inferred and (
            self._question.tense is not Tense.NOW or not self.standing(entry).sure
        )

    def _as_hit(self, entry: Entry, hits: list[Hit]) -> Hit | None:
        """A memory of the lead's chain as evidence, if the caller may have it."""
        as_of = self._request.as_of
        if not self._request.caller.may_see(entry.memory) or (as_of and entry.time > as_of):
            return None
        if entry in forgotten(self._view.space_of(entry.memory), self._request.now, self._request.caller):
            return None
        return next((hit for hit in hits if hit.entry is entry), Hit(entry))


def _close(hits: list[Hit]) -> list[Hit]:
    return [hit for hit in hits if hit.answers >= _NEARLY_AS_GOOD * hits[0].answers]


def _led_by(leaders: list[Hit], hits: list[Hit]) -> list[Hit]:
    """The new first answers at least as well as the old."""
    if not leaders:
        return hits
    moved = {hit.entry for hit in leaders}
    return [leaders[0].answering(hits[0].answers), *leaders[1:], *(hit for hit in hits if hit.entry not in moved)]
