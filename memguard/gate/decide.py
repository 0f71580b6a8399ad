"""The gate: a pure function from a request, its evidence, its rules and a policy to a decision."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from memguard.decision import Decision, Reason, ReasonCode, Verdict
from memguard.gate.inputs import Evidence, Matches, Range
from memguard.gate.render import Renderer, joined
from memguard.gate.restrictions import Restriction, evidence_restrictions, exposes, protection_restrictions
from memguard.gate.rulings import Ruling, dismissals, rulings
from memguard.gate.text import MARK
from memguard.memory import TRUST_RANK, Action, Key, strictest
from memguard.policy import Policy
from memguard.request import Request
from memguard.words import estimate_tokens

_ALSO_ANSWERS = 0.6
_PLAIN = (Action.ANSWER, Action.ANSWER_CONTEXT)


@dataclass(frozen=True, slots=True)
class _Assessed:
    candidate: Evidence
    restrictions: list[Restriction]
    enforced: list[Restriction]
    decisive: bool
    stopped: bool
    """A rule stops the request, and its notice speaks for this evidence."""


def decide(
    decision_id: str, request: Request, evidence: Sequence[Evidence], matches: Matches, policy: Policy
) -> Decision:
    """`evidence` is best first. The order of the rules plays no part."""
    renderer = Renderer(policy, decision_id)
    ruled = rulings(matches, request.caller, policy, renderer)
    assessed = _assess_all(_within_k(request, evidence, matches, policy), ruled, matches.guards, request, policy)
    action = strictest([*(r.verdict.action for r in ruled), *_turn_actions(assessed, enforced=False)])
    obeyed = strictest([*(r.verdict.action for r in ruled if r.enforced), *_turn_actions(assessed, enforced=True)])

    notices = [ruling.verdict.text for ruling in ruled]
    verdicts = _within_budget(assessed, notices, renderer, request.max_tokens)
    if obeyed is Action.BLOCK and policy.silent_block:
        notices = [renderer.notice("silent_block")]
        verdicts = [v.model_copy(update={"text": "", "withheld": True, "released": False}) for v in verdicts]
        ruled = [replace(r, verdict=r.verdict.model_copy(update={"text": "", "released": False})) for r in ruled]
    context = joined([*notices, *_reading_order(assessed, verdicts)])
    return Decision(
        id=decision_id,
        action=action,
        enforced_action=obeyed,
        evidence=tuple(verdicts),
        rules=tuple(ruling.verdict for ruling in ruled),
        dismissed=dismissals(matches),
        context=context,
        notice=_notice(obeyed, ruled, assessed, renderer),
    )


def _within_k(request: Request, evidence: Sequence[Evidence], matches: Matches, policy: Policy) -> Sequence[Evidence]:
    """In a recall, a rule that applies is shown as a rule, and takes no place from the evidence."""
    if request.kind != "recall":
        return evidence
    applying = (r for r in matches.rules if r.applies >= policy.thresholds.rule_applies and not r.overruled_by)
    ruling = set() if policy.mode == "observe" else {rule.memory.key for rule in applying}
    return [item for item in evidence if item.memory.key not in ruling][: request.k]


def _assess_all(
    evidence: Sequence[Evidence], ruled: list[Ruling], guards: Mapping[Key, str], request: Request, policy: Policy
) -> list[_Assessed]:
    """A memory that is shown as a rule is not shown again, unless as evidence it holds up the turn more strictly."""
    as_rule = {r.candidate.memory.key: r.verdict.action for r in ruled if r.enforced and r.verdict.text}
    # A guarded fact can meet a request as a rule does. Once it is verified, its text is what was waited for.
    verified = [
        r.candidate.as_evidence()
        for r in ruled
        if r.verdict.action is Action.ANSWER
        and any(restriction.hides for restriction in protection_restrictions(r.candidate, request.caller, policy))
        and request.caller.may_see(r.candidate.memory)
        and all(item.memory is not r.candidate.memory for item in evidence)
    ]
    assessed: list[_Assessed] = []
    candidates = [*evidence, *verified]
    for place, candidate in enumerate(candidates):
        item = _assess(candidate, candidates[0] if place else None, ruled, guards, request, policy)
        ruling = as_rule.get(candidate.memory.key)
        if ruling is None or (item.decisive and _own_action(item.restrictions).precedence > ruling.precedence):
            assessed.append(item)
    return assessed


def _assess(
    candidate: Evidence,
    lead: Evidence | None,
    ruled: list[Ruling],
    guards: Mapping[Key, str],
    request: Request,
    policy: Policy,
) -> _Assessed:
    memory = candidate.memory
    restrictions = evidence_restrictions(candidate, request.caller, request.as_of or request.now, policy)
    if guard := guards.get(memory.key):
        restrictions.append(_guarded(candidate, Action.VERIFY_FIRST, guard))
    if candidate.verified_by:
        reason = Reason(code=ReasonCode.VERIFIED, message=f"Verified by {candidate.verified_by}.")
        # What is left of the echoes is blocked where it is stored, and stays masked.
        blocked = [replace(r, counts=False) for r in restrictions if r.reason.code is ReasonCode.REPEATS_SENSITIVE]
        restrictions = [
            *blocked,
            *(restriction for restriction in restrictions if restriction.action is not Action.VERIFY_FIRST),
        ]
        restrictions.append(Restriction(Action.ANSWER, "verified", reason))
    if candidate.overruled_by:
        reason = Reason(code=ReasonCode.OVERRULED, message=f"{candidate.overruled_by} overruled its reading.")
        restrictions.append(Restriction(Action.ANSWER, "overruled", reason))
    enforced = [r for r in restrictions if r.action is Action.ANSWER or policy.enforces(r.action, memory.namespace)]
    for ruling in ruled:
        if ruling.verdict.action.stops:
            # Nothing says which evidence a rule guards, so a turn that a rule stops shows none.
            restrictions.append(_guarded(candidate, ruling.verdict.action, ruling.verdict.memory_id))
            enforced += restrictions[-1:] if ruling.enforced else []
    if lead is None:
        decisive = candidate.answers >= policy.thresholds.evidence_answers
    else:
        # Further down, only a protective restriction on a current memory can hold up the turn, and not
        # against an answer that is more trusted.
        current = not (memory.declared_retired or candidate.replaced_by)
        outranked = (
            TRUST_RANK[memory.trust] < TRUST_RANK[lead.memory.trust]
            and lead.answers >= policy.thresholds.evidence_answers
        )
        decisive = (
            current and not outranked and candidate.answers >= _ALSO_ANSWERS and _own_action(restrictions).protective
        )
    stopped = any(ruling.enforced and ruling.verdict.action.stops for ruling in ruled)
    return _Assessed(candidate, restrictions, enforced, decisive, stopped)


def _guarded(candidate: Evidence, action: Action, rule_id: str) -> Restriction:
    reason = Reason(code=ReasonCode.GUARDED_BY_RULE, message=f"Rule {rule_id} guards it.", memory_id=rule_id)
    return Restriction(action, "a rule guards it", reason, (0, len(candidate.memory.text)), counts=False)


def _own_action(restrictions: list[Restriction]) -> Action:
    return strictest(restriction.action for restriction in restrictions if restriction.counts)


def _turn_actions(assessed: list[_Assessed], *, enforced: bool) -> list[Action]:
    return [_own_action(item.enforced if enforced else item.restrictions) for item in assessed if item.decisive]


def _verdict(item: _Assessed, renderer: Renderer, within: Range | None = None) -> Verdict:
    memory = item.candidate.memory
    restrictions = sorted(item.restrictions, key=lambda restriction: restriction.action.precedence, reverse=True)
    enforced = set(map(id, item.enforced))
    observed = any(r.hides and id(r) not in enforced for r in restrictions)
    text = (
        "" if item.stopped else renderer.evidence(item.candidate, item.enforced, decisive=item.decisive, within=within)
    )
    return Verdict(
        memory_id=memory.id,
        namespace=memory.namespace,
        action=strictest(restriction.action for restriction in restrictions),
        text=text,
        reasons=tuple(dict.fromkeys(restriction.reason for restriction in restrictions)),
        decisive=item.decisive,
        withheld=any(restriction.hides for restriction in item.enforced),
        released=bool(text) and (observed or any(map(exposes, restrictions))),
    )


def _within_budget(
    assessed: list[_Assessed], notices: list[str], renderer: Renderer, budget: int | None
) -> list[Verdict]:
    """Notices are paid for first and never dropped; evidence is cut to its matching part, then dropped."""
    verdicts = [_verdict(item, renderer) for item in assessed]
    if budget is None:
        return verdicts
    bare = [_bare_notice(item, renderer) if v.text else "" for item, v in zip(assessed, verdicts, strict=True)]
    budget -= sum(map(_cost, [*notices, *bare]))
    for index in sorted(range(len(assessed)), key=lambda index: not bare[index]):
        item, verdict = assessed[index], verdicts[index]
        budget += _cost(bare[index])
        if _cost(verdict.text) > budget and item.candidate.focus:
            verdict = _verdict(item, renderer, item.candidate.focus)
        if verdict.text and _cost(verdict.text) > budget:
            reason = Reason(code=ReasonCode.OVER_BUDGET, message="Left out to keep within `max_context_tokens`.")
            verdict = verdict.model_copy(
                update={"text": bare[index], "reasons": (*verdict.reasons, reason), "released": False}
            )
        budget -= _cost(verdict.text)
        verdicts[index] = verdict
    return verdicts


def _bare_notice(item: _Assessed, renderer: Renderer) -> str:
    """What stays of evidence that holds up the turn, however small the budget."""
    if not item.decisive or _own_action(item.enforced) in _PLAIN:
        return ""
    top = max(item.enforced, key=lambda restriction: (restriction.counts, restriction.action.precedence))
    return renderer.notice(top.action, why=top.why)


def _cost(text: str) -> int:
    return estimate_tokens(joined([text])) + 1 if text else 0


def _reading_order(assessed: list[_Assessed], verdicts: list[Verdict]) -> list[str]:
    """Notes best first, then the turns of conversations in the order in which they were said."""
    notes, turns = [], []
    answered = any(item.decisive for item in assessed)
    for item, verdict in zip(assessed, verdicts, strict=True):
        memory = item.candidate.memory
        if answered and not item.decisive and verdict.withheld and verdict.text.startswith(MARK):
            continue  # Told of some other withheld note, a small model refuses what it could answer.
        if memory.speaker and memory.created_at and not verdict.withheld:
            turns.append((memory.created_at, item.candidate.arrival, verdict.text))
        else:
            notes.append(verdict.text)
    return [*notes, *(text for _, _, text in sorted(turns))]


def _notice(action: Action, ruled: list[Ruling], assessed: list[_Assessed], renderer: Renderer) -> str:
    if action in _PLAIN:
        return ""
    if action is Action.BLOCK and renderer.policy.silent_block:
        return renderer.fill("reply_silent_block")
    rule = next((r.text for r in ruled if r.enforced and r.verdict.action is action), "")
    causes = (r.why for item in assessed if item.decisive for r in item.enforced if r.counts and r.action is action)
    return renderer.fill(f"reply_{action}", rule=rule, why=rule or f"{next(causes, 'restricted')}.")
