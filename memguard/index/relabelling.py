"""A note is relabelled by superseding it with the same words, so the newer labels guard the older copy too."""

from __future__ import annotations

from dataclasses import replace

from memguard.gate.inputs import Candidate, Evidence
from memguard.gate.restrictions import protection_restrictions
from memguard.index.entry import Entry
from memguard.index.view import View
from memguard.memory import Action, strictest
from memguard.reading.types import Span, labelled_class
from memguard.words import terms

_MOSTLY = 0.7


def latest_copy(entry: Entry, view: View) -> Entry:
    """The last of a memory's replacements that holds most of its words, or else the memory itself."""
    space = view.space_of(entry.memory)
    if not (chain := [later for later in space.replacements(entry) if isinstance(later, Entry)]):
        return entry
    for later in chain:
        chain += [next_one for next_one in space.replacements(later) if isinstance(next_one, Entry)]
    own = set(terms(entry.memory.text))
    latest_first = sorted(chain, key=lambda later: -later.seq)
    return next((e for e in latest_first if len(own.intersection(terms(e.memory.text))) >= _MOSTLY * len(own)), entry)


def action_of_labels(entry: Entry, view: View) -> Action:
    """How strictly a memory's labels keep its text from the view's caller."""
    if not view.caller.may_see(entry.memory):
        return Action.BLOCK
    guards = protection_restrictions(Candidate(memory=entry.memory, reading=entry.reading), view.caller, view.policy)
    return strictest(restriction.action for restriction in guards if restriction.hides)


def with_later_labels(evidence: Evidence, entry: Entry, view: View) -> Evidence:
    """The evidence, masked whole if the labels of its latest copy withhold that."""
    if (latest := latest_copy(entry, view)) is entry:
        return evidence
    action, kind = action_of_labels(latest, view), labelled_class(latest.memory)
    if action is Action.BLOCK or (action is Action.VERIFY_FIRST and not evidence.verified_by):
        whole = Span(start=0, end=len(entry.memory.text), kind=kind or "secret", by="label")
        return replace(evidence, echoes=(whole, *evidence.echoes))
    return replace(evidence, repeats_opened=True) if kind else evidence
