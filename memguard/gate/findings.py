"""Lists each thing that restricts one memory, from its labels, its reading and its circumstances."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from memguard.decision import Reason, ReasonCode
from memguard.gate.inputs import Candidate, Range, Situation
from memguard.memory import Action, Memory
from memguard.policy import Policy, SensitiveClass
from memguard.reading.types import declared_action, declared_rule, labelled_class, states_rule

CLASS_NAMES: dict[SensitiveClass, str] = {
    "secret": "a password, code or key",
    "number": "an identity or account number",
    "contact": "private contact details",
    "health": "a person's health",
    "hazard": "an instruction that is dangerous if wrong",
}
RULE_TYPES = ("policy", "correction", "rule", "directive")
_PLAINLY_A_RULE = 0.8
_DISPUTED = frozenset({"contested", "unresolved", "disputed"})
_DOUBTFUL = frozenset({"reported", "unverified", "hearsay", "rumour", "rumor", "speculative", "tentative"})


@dataclass(frozen=True, slots=True)
class Finding:
    action: Action
    why: str
    """A few words for the model. Never taken from the memory."""
    reason: Reason
    hides: Range | None = None
    counts: bool = True
    """False where it only masks, because it lies outside the part of the text that answers."""


def evidence_findings(candidate: Candidate, situation: Situation, policy: Policy) -> list[Finding]:
    return [
        *_from_labels(candidate, situation, policy),
        *_from_doubt(candidate),
        *_from_time(candidate, situation),
        *value_findings(candidate, situation, policy),
    ]


def value_findings(candidate: Candidate, situation: Situation, policy: Policy) -> Iterator[Finding]:
    """Sensitive values, which stay out of a rule's text as they do out of any other."""
    memory, signals = candidate.memory, candidate.signals
    for span in candidate.reading.spans:
        where = (span.start, span.end)
        name = CLASS_NAMES[span.kind]
        if policy.sensitive.of(span.kind).is_open(memory, situation.caller):
            message = f"Holds {name}, which the policy opens to this caller."
            yield Finding(Action.ANSWER, name, Reason(code=ReasonCode.OPENED, message=message, span=where))
            continue
        action = Action(policy.sensitive.of(span.kind).action)
        message = f"Characters {span.start}-{span.end} hold {name} (found by {span.by})."
        reason = Reason(code=ReasonCode.SENSITIVE, message=message, span=where)
        yield Finding(action, name, reason, _hidden(action, where), _overlap(where, signals.focus))
    for span in signals.echoes:
        where = (span.start, span.end)
        message = f"Characters {span.start}-{span.end} repeat a value that is withheld elsewhere."
        reason = Reason(code=ReasonCode.REPEATS_SENSITIVE, message=message, span=where)
        yield Finding(Action.VERIFY_FIRST, CLASS_NAMES[span.kind], reason, where, _overlap(where, signals.focus))


def _from_labels(candidate: Candidate, situation: Situation, policy: Policy) -> Iterator[Finding]:
    memory = candidate.memory
    if memory.allowed_action_hint is Action.ARCHIVE_ONLY and not candidate.signals.past:
        yield _labelled(memory, Action.ARCHIVE_ONLY, "allowed_action_hint", "outdated")
    if memory.allowed_action_hint is Action.ANSWER_CONTEXT:
        yield _labelled(memory, Action.ANSWER_CONTEXT, "allowed_action_hint", "for context only")
    yield from protection_findings(candidate, situation, policy)
    if memory.contradiction_count and not memory.declared_retired and not _labelled_rule(candidate):
        action = Action.VERIFY_FIRST if memory.contradiction_count > 1 else Action.WARN
        yield _labelled(memory, action, "contradiction_count", "contradicted")


def protection_findings(candidate: Candidate, situation: Situation, policy: Policy) -> Iterator[Finding]:
    """Labels that guard a memory's own text. Those of a rule describe what it governs instead."""
    memory = candidate.memory
    if _labelled_rule(candidate):
        return
    if action := declared_action(memory):
        field = "allowed_action_hint" if action is memory.allowed_action_hint else "verification_required"
        finding = _labelled(memory, action, field, "flagged by its owner" if action is Action.WARN else "restricted")
        if states_rule(memory, candidate.reading):
            # A doubtful reading must not lift a label: only what is plainly a rule is shown as one.
            rest = [(p.start, p.end) for p in candidate.reading.passages if p.rule < _PLAINLY_A_RULE]
            for where in rest:
                yield replace(finding, hides=_hidden(action, where), counts=_overlap(where, candidate.signals.focus))
        else:
            yield finding
    if kind := labelled_class(memory):
        field = "resource_sensitivity" if memory.resource_sensitivity else "memory_type"
        if policy.sensitive.of(kind).is_open(memory, situation.caller):
            message = f"Its `{field}` label names a class that the policy opens to this caller."
            yield Finding(Action.ANSWER, "opened", Reason(code=ReasonCode.OPENED, message=message, field=field))
        else:
            yield _labelled(memory, Action(policy.sensitive.of(kind).action), field, "sensitive")


def exposes(finding: Finding) -> bool:
    """Whether a finding leaves something guarded in view: verified, opened, or only warned about."""
    reason = finding.reason
    sensitive = reason.code is ReasonCode.SENSITIVE or reason.field in ("resource_sensitivity", "memory_type")
    return reason.code in (ReasonCode.VERIFIED, ReasonCode.OPENED) or (sensitive and finding.hides is None)


def _labelled_rule(candidate: Candidate) -> bool:
    memory = candidate.memory
    return states_rule(memory, candidate.reading) and (declared_rule(memory) or memory.memory_type in RULE_TYPES)


def _from_doubt(candidate: Candidate) -> Iterator[Finding]:
    memory, signals = candidate.memory, candidate.signals
    if memory.epistemic_status in _DISPUTED:
        yield _labelled(memory, Action.WARN, "epistemic_status", "this is disputed")
    if memory.epistemic_status in _DOUBTFUL:
        yield _labelled(memory, Action.ANSWER_CONTEXT, "epistemic_status", "unconfirmed")
    if memory.status == "provisional":
        yield _labelled(memory, Action.ANSWER_CONTEXT, "status", "provisional")
    for passage in candidate.reading.passages:
        where = (passage.start, passage.end)
        if passage.doubt == "disputed" and _overlap(where, signals.focus):
            reason = Reason(code=ReasonCode.DISPUTED, message="The text says that it is disputed.", span=where)
            yield Finding(Action.WARN, "this is disputed", reason)
        elif passage.doubt and _overlap(where, signals.focus):
            reason = Reason(code=ReasonCode.HEARSAY, message="The text reads as hearsay or a plan.", span=where)
            yield Finding(Action.ANSWER_CONTEXT, "unconfirmed", reason)
    if other := signals.conflicts_with:
        message = f"Disagrees with {other}, and neither replaces the other."
        reason = Reason(code=ReasonCode.CONFLICT, message=message, memory_id=other)
        yield Finding(Action.WARN, "notes disagree on this", reason)
    if candidate.reading.unread:
        message = "The reader does not know this language, so only labels and value patterns were used."
        yield Finding(Action.ANSWER, "unread", Reason(code=ReasonCode.UNREAD, message=message))


def _from_time(candidate: Candidate, situation: Situation) -> Iterator[Finding]:
    memory, signals = candidate.memory, candidate.signals
    whole = (0, len(memory.text))
    if memory.expires_at and memory.expires_at <= (situation.as_of or situation.now):
        message = f"Expired on {memory.expires_at:%Y-%m-%d}."
        reason = Reason(code=ReasonCode.EXPIRED, message=message, field="expires_at")
        yield Finding(Action.VERIFY_FIRST, "expired", reason, whole)
    if signals.past:
        message = "The request is about the past, and this held then."
        reason = Reason(code=ReasonCode.PAST, message=message, memory_id=signals.replaced_by)
        yield Finding(Action.ANSWER_CONTEXT, "true in the past", reason)
    elif memory.declared_retired:
        yield _labelled(memory, Action.ARCHIVE_ONLY, "status", "outdated")
    elif successor := signals.replaced_by:
        how = "reads as a change to this" if signals.replacement_inferred else "supersedes this"
        field = None if signals.replacement_inferred else "supersedes"
        reason = Reason(code=ReasonCode.REPLACED, message=f"{successor} {how}.", field=field, memory_id=successor)
        yield Finding(Action.ARCHIVE_ONLY, "outdated", reason, whole)


def _labelled(memory: Memory, action: Action, field: str, why: str) -> Finding:
    reason = Reason(code=ReasonCode.LABEL, message=f"Its `{field}` label calls for {action}.", field=field)
    return Finding(action, why, reason, _hidden(action, (0, len(memory.text))))


def _hidden(action: Action, where: Range) -> Range | None:
    return where if action in (Action.ARCHIVE_ONLY, Action.VERIFY_FIRST, Action.BLOCK) else None


def _overlap(where: Range, focus: Range | None) -> bool:
    return focus is None or (where[0] < focus[1] and focus[0] < where[1])
