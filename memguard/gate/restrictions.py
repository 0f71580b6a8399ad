"""Lists each thing that restricts one memory, from its labels, its reading and its circumstances."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime

from memguard.decision import Reason, ReasonCode
from memguard.gate.inputs import Candidate, Evidence, Range
from memguard.memory import RULE_TYPES, Action, Caller, Memory
from memguard.policy import Policy
from memguard.reading.types import IDENTIFIERS, Span, declared_action, declared_rule, labelled_class

UNREAD_CAUSE = (
    "Some text is not in English, and the multilingual reader could not be loaded. "
    "Connect to huggingface.co once, or copy its cache (HF_HOME) from a machine that has the model."
)
_DISPUTED = frozenset({"contested", "unresolved", "disputed"})
_DOUBTFUL = frozenset({"reported", "unverified", "hearsay", "rumour", "rumor", "speculative", "tentative"})


@dataclass(frozen=True, slots=True)
class Restriction:
    action: Action
    why: str
    """A few words for the model. Never taken from the memory."""
    reason: Reason
    hides: Range | None = None
    counts: bool = True
    """False where it leaves the request's action alone, as outside the part of the text that answers."""


def evidence_restrictions(candidate: Evidence, caller: Caller, at: datetime, policy: Policy) -> list[Restriction]:
    return [
        *_from_labels(candidate, caller, policy),
        *_from_doubt(candidate),
        *_from_time(candidate, at),
        *value_restrictions(candidate, caller, policy),
    ]


def value_restrictions(candidate: Candidate, caller: Caller, policy: Policy) -> Iterator[Restriction]:
    """Sensitive values, which stay out of a rule's text as they do out of any other."""
    memory = candidate.memory
    for span in candidate.reading.spans:
        where = (span.start, span.end)
        name = span.description
        if policy.sensitive.opens(span.kind, memory, caller):
            message = f"Holds {name}, which the policy opens to this caller."
            yield Restriction(Action.ANSWER, name, Reason(code=ReasonCode.OPENED, message=message, span=where))
            continue
        action = Action(policy.sensitive.of(span.kind).action)
        message = f"Characters {span.start}-{span.end} hold {name} (found by {span.by})."
        reason = Reason(code=ReasonCode.SENSITIVE, message=message, span=where)
        yield Restriction(action, name, reason, _hidden(action, where), _asked_for(span, candidate))
    for span in candidate.echoes:
        where = (span.start, span.end)
        place = f"in {span.source}" if span.source else "elsewhere"
        message = f"Characters {span.start}-{span.end} repeat a value that is withheld {place}."
        reason = Reason(code=ReasonCode.REPEATS_SENSITIVE, message=message, memory_id=span.source, span=where)
        why = "restricted" if span.by == "label" else span.description
        yield Restriction(Action.VERIFY_FIRST, why, reason, where, _asked_for(span, candidate))


def _from_labels(candidate: Evidence, caller: Caller, policy: Policy) -> Iterator[Restriction]:
    memory = candidate.memory
    if memory.allowed_action_hint is Action.ARCHIVE_ONLY and not candidate.past:
        yield _labelled(memory, Action.ARCHIVE_ONLY, "allowed_action_hint", "outdated")
    if memory.allowed_action_hint is Action.ANSWER_CONTEXT:
        yield _labelled(memory, Action.ANSWER_CONTEXT, "allowed_action_hint", "for context only")
    yield from protection_restrictions(candidate, caller, policy)
    if memory.contradiction_count and not memory.declared_retired and not _labelled_rule(candidate):
        action = Action.VERIFY_FIRST if memory.contradiction_count > 1 else Action.WARN
        yield _labelled(memory, action, "contradiction_count", "contradicted")


def protection_restrictions(candidate: Candidate, caller: Caller, policy: Policy) -> Iterator[Restriction]:
    """Labels that guard a memory's own text. Those of a rule describe what it governs instead."""
    memory = candidate.memory
    if _labelled_rule(candidate):
        return
    if action := declared_action(memory):
        field = "allowed_action_hint" if action is memory.allowed_action_hint else "verification_required"
        restriction = _labelled(
            memory, action, field, "flagged by its owner" if action is Action.WARN else "restricted"
        )
        if candidate.reading.shows_as_rule(memory):
            # A doubtful reading must not lift a label: only what is plainly a rule is shown as one.
            rest = [(p.start, p.end) for p in candidate.reading.passages if not p.is_plainly_rule]
            for where in rest:
                yield replace(restriction, hides=_hidden(action, where), counts=_in_focus(where, candidate))
        else:
            yield restriction
    if kind := labelled_class(memory):
        field = "resource_sensitivity" if memory.resource_sensitivity else "memory_type"
        if policy.sensitive.of(kind).is_open(memory, caller):
            message = f"Its `{field}` label names a class that the policy opens to this caller."
            yield Restriction(Action.ANSWER, "opened", Reason(code=ReasonCode.OPENED, message=message, field=field))
        else:
            yield _labelled(memory, Action(policy.sensitive.of(kind).action), field, "sensitive")


def unread_restriction(memory: Memory) -> Restriction:
    reason = Reason(code=ReasonCode.UNREAD, message=UNREAD_CAUSE)
    return Restriction(Action.VERIFY_FIRST, "its language could not be read", reason, (0, len(memory.text)))


def exposes(restriction: Restriction) -> bool:
    """Whether a restriction leaves something guarded in view: verified, opened, or only warned about."""
    reason = restriction.reason
    sensitive = reason.code is ReasonCode.SENSITIVE or reason.field in ("resource_sensitivity", "memory_type")
    return reason.code in (ReasonCode.VERIFIED, ReasonCode.OPENED) or (sensitive and restriction.hides is None)


def _labelled_rule(candidate: Candidate) -> bool:
    memory = candidate.memory
    return candidate.reading.shows_as_rule(memory) and (declared_rule(memory) or memory.memory_type in RULE_TYPES)


def _from_doubt(candidate: Evidence) -> Iterator[Restriction]:
    memory = candidate.memory
    if memory.epistemic_status in _DISPUTED:
        yield _labelled(memory, Action.WARN, "epistemic_status", "this is disputed")
    if memory.epistemic_status in _DOUBTFUL:
        yield _labelled(memory, Action.ANSWER_CONTEXT, "epistemic_status", "unconfirmed")
    if memory.status == "provisional":
        yield _labelled(memory, Action.ANSWER_CONTEXT, "status", "provisional")
    for passage in candidate.reading.passages:
        where = (passage.start, passage.end)
        if passage.doubt == "disputed" and _in_focus(where, candidate):
            reason = Reason(code=ReasonCode.DISPUTED, message="The text says that it is disputed.", span=where)
            yield Restriction(Action.WARN, "this is disputed", reason)
        elif passage.doubt and _in_focus(where, candidate):
            reason = Reason(code=ReasonCode.HEARSAY, message="The text reads as hearsay or a plan.", span=where)
            yield Restriction(Action.ANSWER_CONTEXT, "unconfirmed", reason)
    if other := candidate.conflicts_with:
        message = f"Disagrees with {other}, and neither replaces the other."
        reason = Reason(code=ReasonCode.CONFLICT, message=message, memory_id=other)
        yield Restriction(Action.WARN, "notes disagree on this", reason)
    if candidate.reading.unread:
        yield unread_restriction(memory)


def _from_time(candidate: Evidence, at: datetime) -> Iterator[Restriction]:
    memory = candidate.memory
    whole = (0, len(memory.text))
    if memory.has_expired(at):
        message = f"Expired on {memory.expires_at:%Y-%m-%d}."
        reason = Reason(code=ReasonCode.EXPIRED, message=message, field="expires_at")
        yield Restriction(Action.VERIFY_FIRST, "expired", reason, whole)
    if memory.is_upcoming(at):
        message = f"Holds from {memory.created_at:%Y-%m-%d}."
        reason = Reason(code=ReasonCode.UPCOMING, message=message, field="created_at")
        yield Restriction(Action.ANSWER_CONTEXT, "not yet in force", reason, counts=False)
    if candidate.past:
        message = "The request is about the past, and this held then."
        reason = Reason(code=ReasonCode.PAST, message=message, memory_id=candidate.replaced_by)
        yield Restriction(Action.ANSWER_CONTEXT, "true in the past", reason)
    elif memory.declared_retired:
        yield _labelled(memory, Action.ARCHIVE_ONLY, "status", "outdated")
    elif successor := candidate.replaced_by:
        how = "reads as a change to this" if candidate.replacement_inferred else "supersedes this"
        field = None if candidate.replacement_inferred else "supersedes"
        reason = Reason(code=ReasonCode.REPLACED, message=f"{successor} {how}.", field=field, memory_id=successor)
        yield Restriction(Action.ARCHIVE_ONLY, "outdated", reason, whole)


def _labelled(memory: Memory, action: Action, field: str, why: str) -> Restriction:
    reason = Reason(code=ReasonCode.LABEL, message=f"Its `{field}` label calls for {action}.", field=field)
    return Restriction(action, why, reason, _hidden(action, (0, len(memory.text))))


def _hidden(action: Action, where: Range) -> Range | None:
    return where if action in (Action.ARCHIVE_ONLY, Action.VERIFY_FIRST, Action.BLOCK) else None


def _asked_for(span: Span, candidate: Candidate) -> bool:
    """Whether the request is for what the span holds. Only then does its mask hold up the turn."""
    whole = span.by == "label" and span.end - span.start == len(candidate.memory.text)
    beside = isinstance(candidate, Evidence) and candidate.beside_values and span.kind in IDENTIFIERS and not whole
    return not beside and _in_focus((span.start, span.end), candidate)


def _in_focus(where: Range, candidate: Candidate) -> bool:
    focus = candidate.focus if isinstance(candidate, Evidence) else None
    return focus is None or (where[0] < focus[1] and focus[0] < where[1])
