"""Decides which of the rules that came close apply, and how strictly."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from memguard.decision import Reason, ReasonCode, Verdict
from memguard.gate.inputs import Matches, RuleMatch
from memguard.gate.render import Renderer, rule_text
from memguard.gate.restrictions import (
    Restriction,
    exposes,
    protection_restrictions,
    unread_restriction,
    value_restrictions,
)
from memguard.memory import Action, Caller
from memguard.policy import Policy
from memguard.reading.types import declared_action

_UNREAD = "The request could not be checked against the rules, because the reader of other languages is not available."
_UNSETTLED = "It names this act, but hangs on a state that the act does not show."


@dataclass(frozen=True, slots=True)
class Ruling:
    candidate: RuleMatch
    verdict: Verdict
    text: str
    """The rule's words as they may be shown."""
    enforced: bool


def rulings(matches: Matches, caller: Caller, policy: Policy, renderer: Renderer) -> list[Ruling]:
    """The rules that apply, the strictest first. The order in which they came plays no part."""
    found = [ruling for rule in matches.rules if (ruling := _ruling(rule, matches, caller, policy, renderer))]
    return sorted(
        found,
        key=lambda r: (
            -r.verdict.action.precedence,
            -r.candidate.applies,
            r.verdict.namespace,
            r.verdict.memory_id,
        ),
    )


def dismissals(matches: Matches) -> tuple[Reason, ...]:
    dismissed = sorted((rule for rule in matches.rules if rule.why and not rule.applies), key=lambda r: r.memory.key)
    return tuple(Reason(code=ReasonCode.RULE_DISMISSED, message=r.why, memory_id=r.memory.id) for r in dismissed)


def shown_rule(rule: RuleMatch, caller: Caller, policy: Policy) -> str:
    return rule_text(rule, list(_masks(rule, caller, policy)))


def _ruling(rule: RuleMatch, matches: Matches, caller: Caller, policy: Policy, renderer: Renderer) -> Ruling | None:
    memory = rule.memory
    binds = memory.trust == "owner" or memory.said_by == caller.name
    if not binds or rule.overruled_by or rule.judge == "no":
        return None
    # A judge that failed leaves the stricter of the two results that it was asked to choose between.
    certain = rule.unread or rule.applies >= policy.thresholds.rule_applies or rule.judge is not None
    where = rule.passage_read.start, rule.passage_read.end
    unsettled = not certain and rule.open_question
    if not certain and ((rule.applies < policy.thresholds.rule_uncertain and not unsettled) or matches.acts < 0.5):
        return None
    if unsettled:
        action = Action.ANSWER_CONTEXT
        reasons = [Reason(code=ReasonCode.RULE_UNCERTAIN, message=_UNSETTLED, memory_id=memory.id, span=where)]
    elif rule.unread:
        action, reasons = Action.VERIFY_FIRST, [unread_restriction(memory).reason]
    else:
        action = rule.reading.passages[rule.passage].strictness_in(memory) if certain else Action.WARN
        reasons = list(_reasons(rule, certain))
    if rule.verified_by and action is Action.VERIFY_FIRST:
        action = Action.ANSWER
        reasons.insert(0, Reason(code=ReasonCode.VERIFIED, message=f"Verified by {rule.verified_by}."))
    restrictions = list(_masks(rule, caller, policy))
    masks = [restriction for restriction in restrictions if restriction.hides]
    text = _UNREAD if rule.unread else rule_text(rule, masks)
    enforced = policy.enforces(action, memory.namespace, *rule.ids)
    shown = enforced and action is not Action.ANSWER
    verdict = Verdict(
        memory_id=memory.id,
        namespace=memory.namespace,
        action=action,
        text=renderer.rule(action, text, uncertain=not certain) if shown else "",
        reasons=tuple(dict.fromkeys([*reasons, *(restriction.reason for restriction in masks)])),
        decisive=True,
        withheld=bool(masks),
        released=shown and any(map(exposes, restrictions)),
    )
    return Ruling(rule, verdict, text, enforced)


def _masks(rule: RuleMatch, caller: Caller, policy: Policy) -> Iterator[Restriction]:
    memory = rule.memory
    yield from value_restrictions(rule, caller, policy)
    yield from protection_restrictions(rule, caller, policy)
    if rule.reading.unread:
        yield unread_restriction(memory)
    if not caller.may_see(memory):
        reason = Reason(code=ReasonCode.LABEL, message="Its `audience` keeps its own words out.", field="audience")
        yield Restriction(Action.VERIFY_FIRST, "restricted", reason, (0, len(memory.text)))


def _reasons(rule: RuleMatch, certain: bool) -> Iterator[Reason]:
    memory = rule.memory
    passage = rule.reading.passages[rule.passage]
    how = {
        "meaning": "by meaning",
        "terms": f"by meaning and the terms {', '.join(map(repr, rule.matched_terms))}",
        "example": "by one of its examples",
        "code": "exactly",
    }[rule.matched_by]
    judged = {None: "", "yes": "; the judge agreed", "no": "", "failed": "; the judge gave no answer"}[rule.judge]
    likely = f"{'Applies' if certain else 'May apply'} {how} (probability {rule.applies:.2f}{judged})."
    yield Reason(
        code=ReasonCode.RULE_APPLIES if certain else ReasonCode.RULE_UNCERTAIN,
        message=rule.why if rule.matched_by == "code" else f"{likely} {rule.why}".rstrip(),
        field={"terms": "governs", "example": "examples"}.get(rule.matched_by),
        memory_id=memory.id,
        span=(passage.start, passage.end),
    )
    if declared := declared_action(memory):
        field = "allowed_action_hint" if declared is memory.allowed_action_hint else "verification_required"
        yield Reason(code=ReasonCode.LABEL, message=f"Its `{field}` label calls for {declared}.", field=field)
