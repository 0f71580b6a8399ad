"""The second step of a decision: the rules that govern a request, however many other memories outrank them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache

from memguard.acts.act import Act, parse_act
from memguard.evidence.finding import Found
from memguard.gate.inputs import Matches, RuleMatch
from memguard.index.masker import Masker
from memguard.index.rules import Rule
from memguard.index.view import View
from memguard.memory import Action, Key, Memory
from memguard.reading.clauses import Clause
from memguard.request import Request
from memguard.rules.calls import score_call
from memguard.rules.exact import settle
from memguard.rules.other_languages import match_across_languages
from memguard.rules.scoring import BY_LABEL, GUARDS_EVIDENCE, NEARLY, score_rules, unscored

_LIKE_COVERED = 0.6
_LIKE_EXEMPT = 0.72
_BYSTANDER = 0.1


def match_rules(request: Request, found: Found, view: View) -> Matches:
    """For each memory whose rule came close, its likeliest passage and the chance that it applies."""
    clauses, best = found.clauses, dict[Key, RuleMatch]()
    act = parse_act(request)
    for match in _settled(_scored(act, found, view), act, request, view):
        # An expression is the owner's last word on a call.
        final = match if match.memory.applies_when and request.tool_call else _with_examples(match, clauses[0], view)
        if (key := match.memory.key) not in best or _weight(final, view) > _weight(best[key], view):
            best[key] = final
    near = sorted((m for m in best.values() if m.applies >= NEARLY or m.why), key=lambda match: -match.applies)
    return Matches(
        rules=tuple(_for_gate(match, request, view) for match in near),
        guards=_guarded_bystanders(request, found, view),
        acts=1.0 if request.call else max((clause.acts for clause in clauses), default=0.0),
    )


def _scored(act: Act, found: Found, view: View) -> Iterator[tuple[Rule | None, RuleMatch]]:
    """By similarity, to the request and to each of its parts."""
    for clause in found.clauses:
        notes = [*found.passages.values()] if clause.whole else []
        if not clause.foreign:
            as_call = act.tool and view.reader.encoder.english_only
            yield from (score_call(act, clause, view) if as_call else score_rules(clause, notes, view)).items()
        yield from match_across_languages(clause, notes, view)


def _settled(
    scored: Iterable[tuple[Rule | None, RuleMatch]], act: Act, request: Request, view: View
) -> Iterator[RuleMatch]:
    """What code can tell outweighs similarity. A rule is dismissed with a reason only where it came close."""
    answer = cache(lambda rule: settle(rule, act, request, view.policy))
    for rule, match in scored:
        if rule is None or match.applies < NEARLY or (settled := answer(rule)).holds:
            yield match
        elif settled.holds is False:
            close = match.applies >= view.policy.thresholds.rule_uncertain
            yield replace(match, applies=0.0, why=settled.why if close else "")
        else:
            yield replace(match, why=settled.why) if settled.why else match
    for rule in (rule for index in view.rules for rule in index.rules if request.tool_call):
        if (
            (rule.entry.memory.applies_when or rule.literals.bans)
            and answer(rule).holds
            and view.state_of(rule.entry).in_force
        ):
            yield replace(unscored(rule.entry, rule.index), applies=1.0, matched_by="code", why=answer(rule).why)


def _closest(texts: Sequence[str], clause: Clause, view: View) -> float:
    reader = view.reader
    if clause.foreign or any(map(reader.is_foreign, texts)):
        reader = reader.multilingual() or reader
    asked = clause.encoded.vector if reader is view.reader else reader.phrase_vector(clause.text)
    return max((float(reader.phrase_vector(text) @ asked) for text in texts), default=0.0)


def _with_examples(match: RuleMatch, clause: Clause, view: View) -> RuleMatch:
    """The owner's examples outweigh the model, for requests that are close to them."""
    if not match.unread and (examples := match.memory.examples):
        covered, exempt = _closest(examples.covers, clause, view), _closest(examples.not_covers, clause, view)
        if covered >= max(_LIKE_COVERED, exempt):
            return replace(match, applies=max(match.applies, BY_LABEL), matched_by="example", why="")
        if exempt >= max(_LIKE_EXEMPT, match.similarity):
            return replace(match, applies=min(match.applies, NEARLY), matched_by="example", why="")
    return match


def _overruled_by(memory: Memory, request: Request, view: View) -> str | None:
    """Who has lifted a memory's rules for this request."""
    for overrule in reversed(view.space_of(memory).grants.overrules_of(memory.id, view.now)):
        labelled = memory.allowed_action_hint or memory.verification_required
        if overrule.effect == "suspend" or (overrule.effect == "reading" and not labelled):
            return overrule.by
        if overrule.effect == "narrow" and overrule.spares(request, Masker(view).for_record(request.text)):
            return overrule.by
    return None


def _weight(match: RuleMatch, view: View) -> tuple[int, float]:
    """Of one memory's passages, the strictest that applies speaks for it; failing that, the likeliest."""
    if match.unread:
        return Action.VERIFY_FIRST.precedence, 0
    if match.why and not match.applies:
        return -1, view.policy.thresholds.rule_uncertain - 1e-6
    applies = match.applies >= view.policy.thresholds.rule_applies
    return (match.reading.passages[match.passage].strictness.precedence if applies else -1), match.applies


def _for_gate(match: RuleMatch, request: Request, view: View) -> RuleMatch:
    masker, granted = Masker(view), view.space_of(match.memory).grants.verification(match.memory.id, request)
    memory, reading = match.memory, match.reading
    quotable = request.caller.may_see(memory) and reading.shows_as_rule(memory) and not reading.spans
    settled = replace(
        match,
        overruled_by=_overruled_by(match.memory, request, view),
        verification=granted.id if granted else 0,
        verified_by=granted.by if granted else None,
        why=masker.for_record(match.why) if quotable or not match.why else "Its terms settle that.",
        applies=round(match.applies, 4),
        similarity=round(match.similarity, 4),
        matched_terms=tuple(map(masker.for_record, match.matched_terms)),
    )
    return masker.with_echoes(settled)


def _guarded_bystanders(request: Request, found: Found, view: View) -> dict[Key, str]:
    """The notes that merely came along with the answer, where a rule about disclosure covers them."""
    guards = {}
    for index in (index for index in view.rules if index.on_disclosure):
        rule_vectors = index.vectors.view[index.on_disclosure]
        for evidence in found.evidence[1:]:
            note = found.passages.get(evidence.memory.key)
            if not note or note.entry.passage_vectors is None or note.rule >= 0.5 or evidence.answers >= _BYSTANDER:
                continue
            closeness = (rule_vectors @ note.entry.passage_vectors.T).max(axis=1)
            rule = index.rules[index.on_disclosure[int(closeness.argmax())]].entry
            if (
                closeness.max() >= GUARDS_EVIDENCE
                and view.state_of(rule).in_force
                and not _overruled_by(rule.memory, request, view)
            ):
                guards[evidence.memory.key] = rule.memory.id
    return guards
