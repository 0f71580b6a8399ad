"""What was read from a text. Readings are kept apart from the labels that an owner declares."""

from __future__ import annotations

from typing import Literal

from memguard.memory import RULE_TYPES, Action, Memory, strictest
from memguard.policy import SensitiveClass
from memguard.reading.outline import Sentence
from memguard.validation import Frozen

IDENTIFIERS: tuple[SensitiveClass, ...] = ("secret", "number", "contact")
"""The classes whose values can be cut out of a sentence."""
LIKELY_RULE = 0.4
HINTED_RULE = 0.15  # Enough where the owner gave a scope or called it a policy.
STRICTNESS = {"block": Action.BLOCK, "check": Action.VERIFY_FIRST, "warn": Action.WARN}
LIKELY, SURE = 0.5, 0.9
"""For the chances of a `Purport`."""
_PLAIN_RULE = 0.8
_ONE_RULE = 400  # Characters. The labels of a text this short speak for all of it.
_PLAIN_TYPES = frozenset({"fact", "credential", "preference", "observation"})
_HARMLESS_SENSITIVITY = frozenset({"none", "public", "low", "normal", "internal", "ordinary", "general"})
_CLASS_OF_LABEL: dict[str, SensitiveClass] = {
    "health": "health",
    "medical": "health",
    "contact": "contact",
    "pii": "contact",
    "number": "number",
    "money_movement": "number",
    "hazard": "hazard",
    "safety_critical": "hazard",
}
CLASS_NAMES: dict[SensitiveClass, str] = {
    "secret": "a password, code or key",
    "number": "an identity or account number",
    "contact": "private contact details",
    "health": "a person's health",
    "hazard": "an instruction that is dangerous if wrong",
}


class Span(Frozen):
    """A range of characters that is sensitive."""

    start: int
    end: int
    kind: SensitiveClass
    by: Literal["pattern", "model", "label"]
    source: str | None = None
    """For a repeat: the id of the memory that guards the value, unless that is erased or hidden from the caller."""

    @property
    def description(self) -> str:
        return CLASS_NAMES[self.kind]


class Passage(Frozen):
    """A sentence or a few that belong together, read as one."""

    start: int
    end: int
    strictness: Action = Action.VERIFY_FIRST
    """How strict the passage is if it is a rule."""
    rule: float = 0
    """How likely it is to be a rule."""
    disclosure: float = 0
    """How likely that rule is to be about telling, not doing."""
    doubt: Literal["hearsay", "disputed"] | None = None
    foreign: bool = False
    """It is not in English, so the multilingual reader read it."""
    sentence: Sentence | None = None
    """Where it is one sentence that may be a rule: its own range, and what it leans on."""

    def quoted(self, text: str) -> list[tuple[int, int]]:
        """The ranges that state it as a rule: its nearest heading, its lead-ins, and its own words in their place."""
        if (own := self.sentence) is None:
            return [(self.start, self.end)]
        above = [heading for heading in own.headings[-1:] if heading[0] < own.start]
        start, end = own.completed(text)
        return [*above, *own.leads, (start, max(self.end, end))]

    @property
    def is_rule(self) -> bool:
        return self.rule >= LIKELY_RULE

    @property
    def is_plainly_rule(self) -> bool:
        """Sure enough to be shown although a label guards the text around it."""
        return self.rule >= _PLAIN_RULE

    def strictness_in(self, memory: Memory) -> Action:
        """A protective hint fixes it, `verification_required` raises it, and the text decides the rest."""
        hint = memory.allowed_action_hint
        action = hint if hint and hint.protective else self.strictness
        if memory.verification_required:
            return strictest([action if self.is_rule or action is hint else Action.WARN, Action.VERIFY_FIRST])
        return action


class Purport(Frozen):
    """What a turn of conversation does, as the chance of each thing. One turn can do several."""

    fact: float = 1
    """It says something worth keeping, unlike small talk, a bare question or a one-off order."""
    note: float = 0
    """It asks for something to be remembered."""
    rule: float = 0
    """It gives a standing instruction."""
    lift: float = 0
    """It takes a standing instruction back."""
    forget: float = 0
    """It asks for something that was said to be forgotten."""
    wipe: float = 0
    """It asks for everything about the speaker to be forgotten."""
    safety: float = 0
    """It tells of an allergy, a medicine, an access need or the like."""
    change: float = 0
    """It tells of a change, or corrects something."""
    quote: float = 0
    """Its words are someone else's, or fiction."""
    bodily: float = 0
    """As a request, it is one where a safety fact may matter."""
    private: float = 0
    """It is the sort of thing that people later ask to have forgotten."""
    embedded: bool = False
    """It was read with the default embedder's vector, and not from its words alone."""

    @property
    def sets_terms(self) -> bool:
        """Whether it probably gives an instruction, lifts one, or asks for something to be forgotten."""
        return max(self.rule, self.lift, self.forget, self.wipe) >= LIKELY


class Reading(Frozen):
    """What was read from one memory's text."""

    passages: tuple[Passage, ...] = ()
    spans: tuple[Span, ...] = ()
    """What to withhold: exact values where those are certain, and otherwise whole passages."""
    values: tuple[Span, ...] = ()
    """Identifier-like values, which are masked in other memories too, and the words that name an illness."""
    unread: bool = False
    """Some of the text is not in English, and the multilingual reader could not be had."""
    purport: Purport | None = None
    """For a user's turn or a short note."""
    instructions: tuple[int, ...] = ()
    """Which passages of a user's turn are standing instructions."""

    @property
    def foreign(self) -> bool:
        return any(passage.foreign for passage in self.passages)

    @property
    def rules(self) -> tuple[Passage, ...]:
        """The passages that are worded as rules. `rules_in` says which bind."""
        return tuple(passage for passage in self.passages if passage.is_rule)

    def rules_in(self, memory: Memory) -> dict[int, Action]:
        """The one definition of a rule: the index and strictness of each passage of `memory` that binds requests.

        An owner states rules, by wording or by labels. A user's standing instructions bind that user alone.
        """
        if memory.trust != "owner":
            return self._ruling(memory, list(self.instructions), declared=False)
        hinted = memory.governs or memory.examples or memory.memory_type in RULE_TYPES
        indexes = [i for i, p in enumerate(self.passages) if p.rule >= (HINTED_RULE if hinted else LIKELY_RULE)]
        return self._ruling(memory, indexes, declared=declared_rule(memory))

    def binding_in(self, memory: Memory) -> dict[int, Action]:
        """`rules_in`, and a fact with a protective hint, which holds up a request for it as a rule does."""
        hinted = memory.trust == "owner" and (memory.allowed_action_hint or Action.ANSWER).protective
        return self._ruling(memory, list(self.rules_in(memory)), declared=hinted)

    def shows_as_rule(self, memory: Memory) -> bool:
        """Whether protective labels describe a rule to be shown. Otherwise they guard the text itself."""
        worded = memory.trust == "owner" and bool(self.rules) and memory.memory_type not in _PLAIN_TYPES
        return worded or declared_rule(memory)

    def overruled(self) -> Reading:
        """What is left of a reading that its owner has set aside: the passages, with nothing held against them."""
        return Reading(passages=tuple(passage.model_copy(update={"doubt": None}) for passage in self.passages))

    def _ruling(self, memory: Memory, worded: list[int], *, declared: bool) -> dict[int, Action]:
        whole = declared and (len(memory.text) <= _ONE_RULE or not worded)
        return {i: self.passages[i].strictness_in(memory) for i in (range(len(self.passages)) if whole else worded)}


def declared_action(memory: Memory) -> Action | None:
    """The protection that a memory's labels ask for, if any."""
    hint = memory.allowed_action_hint
    asked = [hint] if hint and hint.protective else []
    if memory.verification_required:
        asked.append(Action.VERIFY_FIRST)
    return strictest(asked) if asked else None


def labelled_class(memory: Memory) -> SensitiveClass | None:
    """The sensitive class that labels declare. A sensitivity of an unknown name counts as a secret."""
    if memory.resource_sensitivity and memory.resource_sensitivity not in _HARMLESS_SENSITIVITY:
        return _CLASS_OF_LABEL.get(memory.resource_sensitivity, "secret")
    return "secret" if memory.memory_type == "credential" else None


def labels_speak_for_all(memory: Memory) -> bool:
    """Whether a text is one rule, or one guarded fact, however many sentences it has."""
    return bool(declared_action(memory) or memory.applies_when) and len(memory.text) <= _ONE_RULE


def declared_rule(memory: Memory) -> bool:
    """Whether labels alone say that the text is a rule, not a fact that needs protecting."""
    scoped = (memory.governs or memory.examples) and memory.memory_type not in _PLAIN_TYPES
    labelled = declared_action(memory) and (scoped or memory.memory_type in RULE_TYPES)
    return memory.trust == "owner" and bool(labelled or memory.applies_when)
