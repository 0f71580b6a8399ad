"""Finds what a store's owner should fix, and turns a reading into declared labels."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Literal

from pydantic import Field

from memguard import limits, writing
from memguard.admin.conflicts import conflicts
from memguard.errors import InputError
from memguard.gate.inputs import RuleMatch
from memguard.gate.restrictions import UNREAD_CAUSE
from memguard.gate.rulings import shown_rule
from memguard.gate.text import MASK
from memguard.index.entry import Entry
from memguard.index.masker import Masker
from memguard.index.namespace import Namespace
from memguard.index.rules import rules_of
from memguard.index.state import state_of
from memguard.index.view import View
from memguard.memory import RULE_TYPES, Action, Memory, State, strictest
from memguard.policy import Policy
from memguard.reading.types import CLASS_NAMES, declared_action, labelled_class
from memguard.storage import events
from memguard.store import Store
from memguard.validation import Frozen, checked_name
from memguard.words import terms

Code = Literal[
    "unlabelled_sensitive",
    "unlabelled_rule",
    "lax_label",
    "scope_mismatch",
    "conflict",
    "expired",
    "unread",
    "needs_facts",
    "no_scope",
    "untrusted_rule",
]

_NOTES: frozenset[Code] = frozenset({"needs_facts", "no_scope", "untrusted_rule"})
_SCOPE_FITS = 0.3  # The cosine between a rule and its terms, where they share no word.
_EXCERPT = 160
_RULE_WORDS = frozenset(
    terms(
        "never not no must always only without before after first unless under over all every ever don cannot "
        "allowed required requires need needs anyone anybody circumstances exceptions should may until out"
    )
)


class Finding(Frozen):
    """One thing to fix. Nothing in it holds a withheld value."""

    code: Code
    level: Literal["warning", "note"]
    memory_id: str
    namespace: str
    message: str
    excerpt: str = ""
    """For a rule: its words as a model would see them. Other memories are never quoted."""
    other_id: str | None = None
    """For a conflict: the memory on the other side."""
    suggested: dict[str, str] = Field(default_factory=dict)
    """The labels that `accept` would declare."""


def lint(store: Store, policy: Policy, namespace: str | None, now: datetime) -> list[Finding]:
    """The findings of one namespace or of all, warnings first."""
    names = events.namespaces(store.database) if namespace is None else [checked_name(namespace, "namespace")]
    findings: list[Finding] = []
    for name in names:
        with store.view([name]) as view:
            space, entries = view.spaces[name], list(view.spaces[name].entries)
        linter = _Linter(space, replace(view, now=now))
        for entry in entries:
            with store.locked([name], fresh=False):  # For one memory at a time, so that its recalls go on.
                findings += linter.check(entry)
        for first, second, message in conflicts(store, space, entries, policy, now):
            findings.append(_finding("conflict", first, message, other_id=second.memory.id))
    return sorted(findings, key=lambda finding: finding.level == "note")


def accept(store: Store, memory_id: str, namespace: str) -> Memory:
    """Adds a copy of the memory that declares what was read from it, and supersedes it."""
    now = datetime.now(UTC)
    with store.locked([namespace]) as [space]:
        entry = store.entry(memory_id, namespace)
        if state_of(space, entry, now).state not in (State.CURRENT, State.UPCOMING):
            raise InputError(f"{memory_id!r} is replaced, retracted or expired. Accept the current memory instead.")
        if space.grants.reading_overruled_by(memory_id, now):
            raise InputError(f"The reading of {memory_id!r} was overruled. Undo that first.")
        stem = memory_id[: limits.NAME_CHARACTERS - 20]
        new_id = next(name for n in range(2, len(space.by_id) + 3) if (name := f"{stem}.{n}") not in space.by_id)
    if not (labels := _rule_labels(entry) or _sensitive_labels(entry)):
        raise InputError(f"There are no labels to accept for {memory_id!r}. `memguard lint` shows which have some.")
    copy = Memory.from_record({**entry.memory.model_dump(), **labels, "id": new_id, "supersedes": memory_id})
    writing.add(store, [copy])
    return copy


@dataclass(frozen=True)
class _Linter:
    space: Namespace
    view: View

    def check(self, entry: Entry) -> Iterator[Finding]:
        memory, state = entry.memory, self.view.state_of(entry).state
        if state in (State.RETRACTED, State.REPLACED, State.ARCHIVED, State.FORGOTTEN):
            return
        is_rule = memory.trust == "owner" and bool(entry.reading.rules_in(memory))
        if state is State.EXPIRED:
            effect = "no longer applies" if is_rule else "is withheld until someone verifies it"
            message = f"Expired on {memory.expires_at:%Y-%m-%d}, and {effect}. Supersede it, or retract it."
            yield _finding("expired", entry, message)
            return
        overruled = self.view.reading_overruled_by(memory)
        if not overruled:
            yield from self._readings(entry)
        if is_rule and (declared_action(memory) or not overruled):
            yield from self._scope(entry)
            for rule in (rule for rule in rules_of(entry) if rule.needs_facts):
                message = "It hangs on a state that a call may not show, and is then only shown. Add `applies_when`."
                yield _finding("needs_facts", entry, message, excerpt=self._excerpt(entry, rule.index))

    def _readings(self, entry: Entry) -> Iterator[Finding]:
        memory, reading = entry.memory, entry.reading
        if reading.unread:
            yield _finding("unread", entry, f"{UNREAD_CAUSE} Until then it is withheld.")
            return
        if classes := _unlabelled_classes(entry):
            labels = _sensitive_labels(entry)
            advice = "A label would withhold all of it." if labels else "Move that to a memory of its own."
            message = f"Holds {' and '.join(classes)}, and only the reading protects it. {advice}"
            yield _finding("unlabelled_sensitive", entry, message, suggested=labels)
        if not reading.rules or memory.is_turn:
            return
        read = strictest(passage.strictness for passage in reading.rules)
        if memory.trust != "owner":
            message = f"Reads as a rule, but with {memory.trust} trust it binds nothing. If it should, add it as owner."
            yield _finding("untrusted_rule", entry, message)
        elif labels := _rule_labels(entry):
            message = f"Reads as a rule ({read}), but no label says so."
            yield _finding("unlabelled_rule", entry, message, suggested=labels, excerpt=self._excerpt(entry))
        elif read is Action.BLOCK and declared_action(memory) is Action.WARN:
            message = "Reads as a prohibition, but its `allowed_action_hint` makes it only a caution."
            yield _finding("lax_label", entry, message, excerpt=self._excerpt(entry))

    def _scope(self, entry: Entry) -> Iterator[Finding]:
        memory = entry.memory
        scope = (*memory.governs.any_terms, *memory.governs.all_terms) if memory.governs else ()
        if not (scope or memory.examples or memory.applies_when):
            excerpt = self._excerpt(entry)
            words = ", ".join(self._distinctive_words(excerpt))
            message = "Has no `governs` terms or `examples`, so it is matched by its own words alone."
            yield _finding("no_scope", entry, f"{message} Consider: {words}." if words else message, excerpt=excerpt)
        elif scope and not entry.reading.foreign and not self._fits(entry, ", ".join(scope)):
            message = "Its `governs` terms are about something other than its text. Correct one of the two."
            yield _finding("scope_mismatch", entry, message, excerpt=self._excerpt(entry))

    def _fits(self, entry: Entry, scope: str) -> bool:
        text = entry.memory.text
        if not set(terms(scope)).isdisjoint(terms(text)):
            return True
        # The stored vectors are of the rule together with its terms, so they would always fit.
        ours, *theirs = self.view.reader.encoder.encode(
            [scope, *(text[p.start : p.end] for p in entry.reading.passages)]
        )
        return any(float(ours.vector @ passage.vector) >= _SCOPE_FITS for passage in theirs)

    def _excerpt(self, entry: Entry, passage: int | None = None) -> str:
        passage = next(iter(entry.reading.rules_in(entry.memory)), 0) if passage is None else passage
        rule = Masker(self.view).with_echoes(RuleMatch(memory=entry.memory, reading=entry.reading, passage=passage))
        text = shown_rule(rule, self.view.caller, self.view.policy)
        return text if len(text) <= _EXCERPT else f"{text[:_EXCERPT]}…"

    def _distinctive_words(self, excerpt: str) -> list[str]:
        words = re.findall(r"[^\W\d_]{3,}", excerpt.replace(MASK, "").removesuffix("…").casefold())
        stems = {word: found[0] for word in words if (found := terms(word)) and found[0] not in _RULE_WORDS}
        return sorted(stems, key=lambda word: -self.space.lexical.idf(stems[word]))[:4]


def _unlabelled_classes(entry: Entry) -> list[str]:
    memory = entry.memory
    guards_its_text = labelled_class(memory) or declared_action(memory) in (Action.VERIFY_FIRST, Action.BLOCK)
    if guards_its_text and not entry.reading.shows_as_rule(memory):
        return []
    return [name for kind, name in CLASS_NAMES.items() if any(span.kind == kind for span in entry.reading.spans)]


def _sensitive_labels(entry: Entry) -> dict[str, str]:
    """A rule gets none: its labels describe what it governs, not its own text."""
    if not _unlabelled_classes(entry) or entry.reading.binding_in(entry.memory):
        return {}
    kinds = {span.kind for span in entry.reading.spans}
    return {"resource_sensitivity": next(kind for kind in CLASS_NAMES if kind in kinds)}


def _rule_labels(entry: Entry) -> dict[str, str]:
    memory, reading = entry.memory, entry.reading
    labelled = declared_action(memory) or labelled_class(memory) or memory.memory_type in RULE_TYPES
    if memory.trust != "owner" or not reading.rules or labelled:
        return {}
    # A hint binds every passage alike, so a text of mixed passages must go on deciding for itself.
    strictness = {passage.strictness for passage in reading.rules}
    if len(strictness) > 1 or reading.rules != reading.passages:
        return {"memory_type": "policy"}
    return {"memory_type": "policy", "allowed_action_hint": str(strictness.pop())}


def _finding(code: Code, entry: Entry, message: str, *, note: bool = False, **fields: object) -> Finding:
    place = {"memory_id": entry.memory.id, "namespace": entry.memory.namespace}
    level = "note" if note or code in _NOTES else "warning"
    return Finding.model_validate({"code": code, "level": level, "message": message, **place, **fields})
