"""The gate: a pure function from a situation, candidates and a policy to a decision."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from memguard.decision import Decision, Reason, ReasonCode, Verdict
from memguard.gate.findings import Finding, evidence_findings, exposes, protection_findings
from memguard.gate.inputs import Candidate, Range, Situation
from memguard.gate.render import Renderer, joined
from memguard.gate.rulings import Ruling, rulings
from memguard.gate.text import MARK
from memguard.memory import TRUST_RANK, Action, strictest
from memguard.policy import Policy
from memguard.words import estimate_tokens

_ALSO_ANSWERS = 0.6
_PLAIN = (Action.ANSWER, Action.ANSWER_CONTEXT)
_STOPS = (Action.VERIFY_FIRST, Action.BLOCK)


@dataclass(frozen=True, slots=True)
class _Assessed:
    candidate: Candidate
    findings: list[Finding]
    enforced: list[Finding]
    decisive: bool


def decide(
    decision_id: str,
    situation: Situation,
    evidence: Sequence[Candidate],
    rules: Sequence[Candidate],
    policy: Policy,
) -> Decision:
    """`evidence` is best first. `rules` are the ones that came close, in any order."""
    renderer = Renderer(policy, decision_id)
    ruled = rulings(rules, situation, policy, renderer)
    assessed = _assess_all(evidence, ruled, situation, policy)
    action = strictest([*(r.verdict.action for r in ruled), *_turn_actions(assessed, enforced=False)])
    obeyed = strictest([*(r.verdict.action for r in ruled if r.enforced), *_turn_actions(assessed, enforced=True)])

    notices = [ruling.verdict.text for ruling in ruled]
    verdicts = _within_budget(assessed, notices, renderer, situation.max_tokens)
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
        context=context,
        notice=_notice(obeyed, ruled, assessed, renderer),
    )


def _key(candidate: Candidate) -> tuple[str, str]:
    return candidate.memory.namespace, candidate.memory.id


def _assess_all(
    evidence: Sequence[Candidate], ruled: list[Ruling], situation: Situation, policy: Policy
) -> list[_Assessed]:
    """A memory that is shown as a rule is not shown again, unless as evidence it holds up the turn more strictly."""
    as_rule = {_key(r.candidate): r.verdict.action for r in ruled if r.enforced and r.verdict.text}
    # A guarded fact can meet a request as a rule does. Once it is verified, its text is what was waited for.
    verified = [
        r.candidate
        for r in ruled
        if r.verdict.action is Action.ANSWER
        and any(finding.hides for finding in protection_findings(r.candidate, situation, policy))
        and situation.caller.may_see(r.candidate.memory)
        and _key(r.candidate) not in map(_key, evidence)
    ]
    assessed: list[_Assessed] = []
    candidates = [*evidence, *verified]
    for place, candidate in enumerate(candidates):
        item = _assess(candidate, candidates[0] if place else None, ruled, situation, policy)
        ruling = as_rule.get(_key(candidate))
        if ruling is None or (item.decisive and _own_action(item.findings).precedence > ruling.precedence):
            assessed.append(item)
    return assessed


def _assess(
    candidate: Candidate, lead: Candidate | None, ruled: list[Ruling], situation: Situation, policy: Policy
) -> _Assessed:
    memory, signals = candidate.memory, candidate.signals
    findings = evidence_findings(candidate, situation, policy)
    if signals.guarded_by:
        findings.append(_guarded(candidate, Action.VERIFY_FIRST, signals.guarded_by))
    if signals.verified_by:
        reason = Reason(code=ReasonCode.VERIFIED, message=f"Verified by {signals.verified_by}.")
        # What is left of the echoes is blocked where it is stored, and stays masked.
        blocked = [replace(f, counts=False) for f in findings if f.reason.code is ReasonCode.REPEATS_SENSITIVE]
        findings = [*blocked, *(finding for finding in findings if finding.action is not Action.VERIFY_FIRST)]
        findings.append(Finding(Action.ANSWER, "verified", reason))
    if signals.overruled_by:
        reason = Reason(code=ReasonCode.OVERRULED, message=f"{signals.overruled_by} overruled its reading.")
        findings.append(Finding(Action.ANSWER, "overruled", reason))
    enforced = [f for f in findings if f.action is Action.ANSWER or policy.enforces(f.action, memory.namespace)]
    for ruling in ruled:
        if ruling.verdict.action in _STOPS:
            # Nothing says which evidence a rule guards, so a turn that a rule stops shows none.
            findings.append(_guarded(candidate, ruling.verdict.action, ruling.verdict.memory_id))
            enforced += findings[-1:] if ruling.enforced else []
    if lead is None:
        decisive = signals.answers >= policy.thresholds.evidence_answers
    else:
        # Further down, only a protective finding on a current memory can hold up the turn, and not
        # against an answer that is more trusted.
        current = not (memory.declared_retired or signals.replaced_by)
        outranked = (
            TRUST_RANK[memory.trust] < TRUST_RANK[lead.memory.trust]
            and lead.signals.answers >= policy.thresholds.evidence_answers
        )
        decisive = current and not outranked and signals.answers >= _ALSO_ANSWERS and _own_action(findings).protective
    return _Assessed(candidate, findings, enforced, decisive)


def _guarded(candidate: Candidate, action: Action, rule_id: str) -> Finding:
    reason = Reason(code=ReasonCode.GUARDED_BY_RULE, message=f"Rule {rule_id} guards it.", memory_id=rule_id)
    return Finding(action, "a rule guards it", reason, (0, len(candidate.memory.text)), counts=False)


def _own_action(findings: list[Finding]) -> Action:
    return strictest(finding.action for finding in findings if finding.counts)


def _turn_actions(assessed: list[_Assessed], *, enforced: bool) -> list[Action]:
    return [_own_action(item.enforced if enforced else item.findings) for item in assessed if item.decisive]


def _verdict(item: _Assessed, renderer: Renderer, stopped: bool, within: Range | None = None) -> Verdict:
    memory = item.candidate.memory
    findings = sorted(item.findings, key=lambda finding: finding.action.precedence, reverse=True)
    observed = any(f.hides and f not in item.enforced for f in findings)
    text = "" if stopped else renderer.evidence(item.candidate, item.enforced, decisive=item.decisive, within=within)
    return Verdict(
        memory_id=memory.id,
        namespace=memory.namespace,
        action=strictest(finding.action for finding in findings),
        text=text,
        reasons=tuple(dict.fromkeys(finding.reason for finding in findings)),
        decisive=item.decisive,
        withheld=any(finding.hides for finding in item.enforced),
        released=bool(text) and (observed or any(map(exposes, findings))),
    )


def _within_budget(
    assessed: list[_Assessed], notices: list[str], renderer: Renderer, budget: int | None
) -> list[Verdict]:
    """Notices are paid for first and never dropped; evidence is cut to its matching part, then dropped."""
    stopped = [_stopped_by_rule(item) for item in assessed]
    verdicts = [_verdict(item, renderer, stop) for item, stop in zip(assessed, stopped, strict=True)]
    if budget is None:
        return verdicts
    bare = [_bare_notice(item, renderer) if v.text else "" for item, v in zip(assessed, verdicts, strict=True)]
    budget -= sum(map(_cost, [*notices, *bare]))
    for index in sorted(range(len(assessed)), key=lambda index: not bare[index]):
        item, verdict = assessed[index], verdicts[index]
        budget += _cost(bare[index])
        if _cost(verdict.text) > budget and item.candidate.signals.focus:
            verdict = _verdict(item, renderer, stopped[index], item.candidate.signals.focus)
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
    top = max(item.enforced, key=lambda finding: (finding.counts, finding.action.precedence))
    return renderer.notice(top.action, why=top.why)


def _stopped_by_rule(item: _Assessed) -> bool:
    """The rule's own notice speaks for such evidence."""
    guards = {f.reason.memory_id for f in item.enforced if f.reason.code is ReasonCode.GUARDED_BY_RULE}
    return bool(guards - {item.candidate.signals.guarded_by})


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
            turns.append((memory.created_at, item.candidate.signals.arrival, verdict.text))
        else:
            notes.append(verdict.text)
    return [*notes, *(text for _, _, text in sorted(turns))]


def _notice(action: Action, ruled: list[Ruling], assessed: list[_Assessed], renderer: Renderer) -> str:
    if action in _PLAIN:
        return ""
    if action is Action.BLOCK and renderer.policy.silent_block:
        return renderer.fill("reply_silent_block")
    rule = next((r.text for r in ruled if r.enforced and r.verdict.action is action), "")
    causes = (f.why for item in assessed if item.decisive for f in item.enforced if f.counts and f.action is action)
    return renderer.fill(f"reply_{action}", rule=rule, why=rule or f"{next(causes, 'restricted')}.")
