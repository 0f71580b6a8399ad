"""What was read from a text. Readings are kept apart from the labels that an owner declares."""

from __future__ import annotations

from typing import Literal

from memguard.memory import Action, Memory, strictest
from memguard.policy import SensitiveClass
from memguard.validation import Frozen

_RULE_TYPES = frozenset({"policy", "correction", "rule", "directive"})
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


class Span(Frozen):
    start: int
    end: int
    kind: SensitiveClass
    by: Literal["pattern", "model", "label"]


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

    @property
    def is_rule(self) -> bool:
        return self.rule >= 0.5


class Reading(Frozen):
    passages: tuple[Passage, ...] = ()
    spans: tuple[Span, ...] = ()
    """What to withhold: exact values where those are certain, and otherwise whole passages."""
    values: tuple[Span, ...] = ()
    """Identifier-like values, which are masked in other memories too."""
    unread: bool = False
    """The text is in a language that the reader does not know."""

    @property
    def rules(self) -> tuple[Passage, ...]:
        return tuple(passage for passage in self.passages if passage.is_rule)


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


def declared_rule(memory: Memory) -> bool:
    """Whether labels alone say that the text is a rule, not a fact that needs protecting."""
    scoped = memory.governs is not None or memory.examples is not None
    typed = memory.memory_type in _RULE_TYPES
    if declared_action(memory):
        return typed or (scoped and memory.memory_type not in _PLAIN_TYPES)
    return False


def states_rule(memory: Memory, reading: Reading) -> bool:
    """Whether protective labels describe a rule to be shown. Otherwise they guard the text itself."""
    if memory.trust != "owner":
        return False
    return declared_rule(memory) or (bool(reading.rules) and memory.memory_type not in _PLAIN_TYPES)


def rule_strictness(memory: Memory, passage: Passage) -> Action:
    """A protective hint fixes it, `verification_required` raises it, and the text decides the rest."""
    hint = memory.allowed_action_hint
    action = hint if hint and hint.protective else passage.strictness
    if memory.verification_required:
        return strictest([action if passage.is_rule or action is hint else Action.WARN, Action.VERIFY_FIRST])
    return action


def overruled(reading: Reading) -> Reading:
    """What is left of a reading that its owner has set aside: the passages, with nothing held against them."""
    return Reading(passages=tuple(passage.model_copy(update={"doubt": None}) for passage in reading.passages))
