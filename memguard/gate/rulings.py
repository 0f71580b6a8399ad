"""Decides which of the rules that came close apply, and how strictly."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from memguard.decision import Reason, ReasonCode, Verdict
from memguard.gate.findings import Finding, exposes, protection_findings, value_findings
from memguard.gate.inputs import Candidate, Situation
from memguard.gate.render import Renderer, rule_text
from memguard.memory import Action
from memguard.policy import Policy
from memguard.reading.types import declared_action, rule_strictness


@dataclass(frozen=True, slots=True)
class Ruling:
    candidate: Candidate
    verdict: Verdict
    text: str
    """The rule's words as they may be shown."""
    enforced: bool


def rulings(rules: Sequence[Candidate], situation: Situation, policy: Policy, renderer: Renderer) -> list[Ruling]:
    """The rules that apply, the strictest first. The order in which they came plays no part."""
    found = [ruling for rule in rules if (ruling := _ruling(rule, situation, policy, renderer))]
    return sorted(
        found,
        key=lambda r: (
            -r.verdict.action.precedence,
            -r.candidate.signals.applies,
            r.verdict.namespace,
            r.verdict.memory_id,
        ),
    )


def is_close_call(applies: float, policy: Policy) -> bool:
    return policy.thresholds.rule_uncertain <= applies < 0.85


def shown_rule(rule: Candidate, situation: Situation, policy: Policy) -> str:
    return rule_text(rule, list(_masks(rule, situation, policy)))


def _ruling(rule: Candidate, situation: Situation, policy: Policy, renderer: Renderer) -> Ruling | None:
    memory, signals = rule.memory, rule.signals
    if memory.trust != "owner" or signals.overruled_by or signals.judge == "no":
        return None
    # A judge that failed leaves the stricter of the two results that it was asked to choose between.
    certain = signals.applies >= policy.thresholds.rule_applies or signals.judge is not None
    if not certain and (signals.applies < policy.thresholds.rule_uncertain or situation.acts < 0.5):
        return None
    passage = rule.reading.passages[signals.passage]
    action = rule_strictness(memory, passage) if certain else Action.WARN
    reasons = list(_reasons(rule, situation, certain))
    if signals.verified_by and action is Action.VERIFY_FIRST:
        action = Action.ANSWER
        reasons.insert(0, Reason(code=ReasonCode.VERIFIED, message=f"Verified by {signals.verified_by}."))
    findings = list(_masks(rule, situation, policy))
    masks = [finding for finding in findings if finding.hides]
    text = rule_text(rule, masks)
    enforced = policy.enforces(action, memory.namespace, memory.id)
    shown = enforced and action is not Action.ANSWER
    verdict = Verdict(
        memory_id=memory.id,
        namespace=memory.namespace,
        action=action,
        text=renderer.rule(action, text, uncertain=not certain) if shown else "",
        reasons=tuple(dict.fromkeys([*reasons, *(finding.reason for finding in masks)])),
        decisive=True,
        withheld=bool(masks),
        released=shown and any(map(exposes, findings)),
    )
    return Ruling(rule, verdict, text, enforced)


def _masks(rule: Candidate, situation: Situation, policy: Policy) -> Iterator[Finding]:
    memory = rule.memory
    yield from value_findings(rule, situation, policy)
    yield from protection_findings(rule, situation, policy)
    if not situation.caller.may_see(memory):
        reason = Reason(code=ReasonCode.LABEL, message="Its `audience` keeps its own words out.", field="audience")
        yield Finding(Action.VERIFY_FIRST, "restricted", reason, (0, len(memory.text)))


def _reasons(rule: Candidate, situation: Situation, certain: bool) -> Iterator[Reason]:
    memory, signals = rule.memory, rule.signals
    passage = rule.reading.passages[signals.passage]
    how = {
        "meaning": "by meaning",
        "terms": f"by meaning and the terms {', '.join(map(repr, signals.matched_terms))}",
        "example": "by one of its examples",
    }[signals.matched_by]
    judged = {None: "", "yes": "; the judge agreed", "no": "", "failed": "; the judge gave no answer"}[signals.judge]
    yield Reason(
        code=ReasonCode.RULE_APPLIES if certain else ReasonCode.RULE_UNCERTAIN,
        message=f"{'Applies' if certain else 'May apply'} {how} (probability {signals.applies:.2f}{judged}).",
        field={"terms": "governs", "example": "examples"}.get(signals.matched_by),
        memory_id=memory.id,
        span=(passage.start, passage.end),
    )
    if declared := declared_action(memory):
        field = "allowed_action_hint" if declared is memory.allowed_action_hint else "verification_required"
        yield Reason(code=ReasonCode.LABEL, message=f"Its `{field}` label calls for {declared}.", field=field)
    if rule.reading.unread or situation.unread:
        message = "The reader does not know the language, so only terms and shared words were used."
        yield Reason(code=ReasonCode.UNREAD, message=message)
