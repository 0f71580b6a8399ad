"""The second step of a decision: the rules that govern a request, however many other memories outrank them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache

from memguard.acts.act import Act, Answer, parse_act, steps
from memguard.evidence.finding import Found
from memguard.gate.inputs import Matches, RuleMatch
from memguard.index.masker import Masker
from memguard.index.rules import Rule
from memguard.index.view import View
from memguard.memory import Action, Key, Memory
from memguard.models import Vectors
from memguard.reading.clauses import Clause, read_clause
from memguard.reading.encoder import sigmoid
from memguard.reading.types import Passage
from memguard.request import Request
from memguard.rules.exact import restates, settle
from memguard.rules.judge import CLEAR
from memguard.rules.long_edits import lines_with_banned_code
from memguard.rules.other_languages import match_across_languages
from memguard.rules.reading_together import Weighed, read_together, worth_reading
from memguard.rules.search import UNLIKELY, matched, misses_scope, names, put_forward
from memguard.rules.similarity import BY_LABEL, NEARLY, score_rules, unscored

ByCode = Callable[[Rule], Answer]
_WORTH_A_REASON = 1.0  # These five are log odds.
_WORTH_A_SECOND_LOOK = -2.5
_OUT_OF_CONTEXT = 0.5
_WORD_FOR_WORD = 3.0
_OUT_OF_SCOPE = 3.0
_TERMS_MET = 0.5
_LIKE_COVERED = 0.6
_LIKE_EXEMPT = 0.72
_BYSTANDER = 0.1
_GUARDS_EVIDENCE = 0.45


def match_rules(request: Request, found: Found, view: View) -> Matches:
    """For each memory with a rule that came close, the rule that speaks for it and the chance that it applies."""
    clauses, best = found.clauses, dict[Key, RuleMatch]()
    act = parse_act(request)
    by_code = cache(lambda rule: settle(rule, act, request, view.policy))
    worded = (*_by_model(act, clauses, by_code, request, view), *_by_similarity(found, view))
    for scored in (*_settled(worded, by_code, view), *_exactly(by_code, request, view)):
        # An expression is the owner's last word on a call.
        final = scored.memory.applies_when and request.tool_call
        match = scored if final else _with_examples(scored, clauses[0], view)
        match = replace(match, overruled_by=overruled_by(match.memory, match.passage_read, request, view))
        if (key := match.memory.key) not in best or _weight(match, view) > _weight(best[key], view):
            best[key] = match
    near = sorted(
        (m for m in best.values() if m.applies >= NEARLY or m.why or m.open_question), key=lambda match: -match.applies
    )
    return Matches(
        rules=tuple(_for_gate(match, request, view) for match in near),
        guards=_guarded_bystanders(request, found, view),
        acts=1.0 if request.call else max((clause.acts for clause in clauses), default=0.0),
    )


def _by_model(
    act: Act, clauses: Sequence[Clause], by_code: ByCode, request: Request, view: View
) -> Iterator[tuple[Rule, RuleMatch]]:
    """For English. What code has settled is not read, and keeps the search's guess."""
    english = [clause for clause in clauses if not clause.foreign and view.reader.encoder.english_only]
    if not english or not any(index.rules for index in view.rules):
        return
    logits: dict[Rule, float] = {}
    weighed: list[Weighed] = []

    def group(rule: Rule) -> object:
        return rule.strictness, bool(overruled_by(rule.entry.memory, rule.passage, request, view))

    def surely_blocks(one: Weighed) -> bool:
        """Nothing that comes later can lift it, and no other rule can be stricter."""
        rule, memory = one.rule, one.rule.entry.memory
        sure = sigmoid(one.logit - _OUT_OF_CONTEXT) >= max(CLEAR, view.policy.thresholds.rule_applies)
        liftable = memory.examples or misses_scope(rule, english[0]) or by_code(rule).holds is False
        enforced = group(rule) == (Action.BLOCK, False) and view.policy.enforces(Action.BLOCK, memory.namespace)
        return bool(sure and enforced and not liftable)

    parts = (*steps(act), *lines_with_banned_code(act, view))
    alone = ((step, [read_clause(view.reader, step.text)]) for step in parts if english[0].whole)
    for step, own in ((act, english), *alone):
        leads = {c: put_forward(step, c, view.rules, lambda rule: view.state_of(rule.entry).in_force) for c in own}
        floor = worth_reading(step, own)
        for clause, rules in leads.items():
            for rule, lead in [*rules.items()]:
                logits.setdefault(rule, UNLIKELY)
                if (lead >= floor or names(rule, clause)) and by_code(rule).holds is not None:
                    logits[rule] = max(rules.pop(rule) + _WORTH_A_REASON, logits[rule])
                elif restates(rule, clause):
                    logits[rule] = _WORD_FOR_WORD
                elif step is not act and lead < _WORTH_A_SECOND_LOOK:
                    del rules[rule]
        for one in read_together(step, leads, by_code, group, surely_blocks):
            weighed.append(one)
            logits[one.rule] = max(one.logit - _OUT_OF_CONTEXT * (step is not act), logits[one.rule])
    open_questions = {one.rule for one in weighed if one.open_question and act.tool}
    for rule, logit in logits.items():
        if logit > UNLIKELY or names(rule, english[0]) or rule.entry.memory.examples:
            yield rule, _in_scope(rule, logit, english[0], view, open_question=rule in open_questions)


def _in_scope(rule: Rule, logit: float, clause: Clause, view: View, *, open_question: bool) -> RuleMatch:
    """The match, after what the owner's `governs` terms say of it."""
    applies = float(sigmoid(logit - _OUT_OF_SCOPE * misses_scope(rule, clause)))
    if names(rule, clause) and (clause.is_call or clause.acts >= 0.5):
        applies = max(applies, _TERMS_MET if rule.all_of else view.policy.thresholds.rule_uncertain)
    met = tuple(matched((*rule.any_of, *rule.all_of), clause))
    return replace(
        unscored(rule.entry, rule.index),
        applies=applies,
        similarity=float(rule.vector @ clause.encoded.vector),
        matched_by="terms" if met else "meaning",
        matched_terms=met,
        open_question=open_question,
    )


def _by_similarity(found: Found, view: View) -> Iterator[tuple[Rule | None, RuleMatch]]:
    """For other languages."""
    for clause in found.clauses:
        notes = [*found.passages.values()] if clause.whole else []
        if not view.reader.encoder.english_only:
            yield from score_rules(clause, notes, view).items()
        yield from match_across_languages(clause, notes, view)


def _settled(scored: Iterable[tuple[Rule | None, RuleMatch]], by_code: ByCode, view: View) -> Iterator[RuleMatch]:
    """What code can tell outweighs any score. A rule is dismissed with a reason only where it came close."""
    for rule, match in scored:
        if rule is None or match.applies < NEARLY or (settled := by_code(rule)).holds:
            yield match
        elif settled.holds is False:
            close = match.applies >= view.policy.thresholds.rule_uncertain
            yield replace(match, applies=0.0, why=settled.why if close else "", open_question=False)
        else:
            yield replace(match, why=settled.why) if settled.why else match


def _exactly(by_code: ByCode, request: Request, view: View) -> Iterator[RuleMatch]:
    """The rules whose expression or code the call meets, however little else they share with it."""
    for rule in (rule for index in view.rules for rule in index.rules if request.tool_call):
        exact = rule.entry.memory.applies_when or rule.literals.bans
        if exact and by_code(rule).holds and view.state_of(rule.entry).in_force:
            yield replace(unscored(rule.entry, rule.index), applies=1.0, matched_by="code", why=by_code(rule).why)


def _closest(texts: Sequence[str], stored: Sequence[Vectors], namespace: str, clause: Clause, view: View) -> float:
    reader = view.reader
    if clause.foreign or any(map(reader.is_foreign, texts)):
        reader = reader.multilingual() or reader
    asked = clause.encoded.vector if reader is view.reader else reader.phrase_vector(clause.text)
    vectors = stored if stored and reader is view.reader else (reader.phrase_vector(t, namespace) for t in texts)
    return max((float(vector @ asked) for vector in vectors), default=0.0)


def _with_examples(match: RuleMatch, clause: Clause, view: View) -> RuleMatch:
    """The owner's examples outweigh the model, for requests that are close to them."""
    if not match.unread and (examples := match.memory.examples):
        entry = view.space_of(match.memory).by_seq.get(match.arrival)  # A wrapped retriever's document has none.
        stored = [] if entry is None or entry.example_vectors is None else list(entry.example_vectors)
        covered = _closest(examples.covers, stored[: len(examples.covers)], match.memory.namespace, clause, view)
        exempt = _closest(examples.not_covers, stored[len(examples.covers) :], match.memory.namespace, clause, view)
        if covered >= max(_LIKE_COVERED, exempt):
            return replace(match, applies=max(match.applies, BY_LABEL), matched_by="example", why="")
        if exempt >= max(_LIKE_EXEMPT, match.similarity):
            return replace(match, applies=min(match.applies, NEARLY), matched_by="example", why="", open_question=False)
    return match


def overruled_by(memory: Memory, passage: Passage, request: Request, view: View) -> str | None:
    """Who has lifted a rule for this request."""
    for overrule in reversed(view.space_of(memory).grants.overrules_of(memory.id, view.now)):
        if overrule.lifts(memory, passage):
            return overrule.by
        if overrule.effect == "narrow" and overrule.spares(request, Masker(view).for_record(request.text)):
            return overrule.by
    return None


def _weight(match: RuleMatch, view: View) -> tuple[int, float]:
    """Of one memory's passages, the strictest that applies speaks for it; failing that, the likeliest."""
    if match.overruled_by:
        return -1, min(match.applies, view.policy.thresholds.rule_uncertain) - 2e-6
    if match.unread:
        return Action.VERIFY_FIRST.precedence, 0
    if match.why and not match.applies:
        return -1, view.policy.thresholds.rule_uncertain - 1e-6
    if match.applies < view.policy.thresholds.rule_applies:
        return -1, match.applies
    # While the rest are only observed, a rule that is enforced must be the one to speak.
    strictness = match.passage_read.strictness
    enforced = view.policy.enforces(strictness, match.memory.namespace, *match.ids)
    return strictness.precedence + len(Action) * (enforced and view.policy.mode != "enforce"), match.applies


def _for_gate(match: RuleMatch, request: Request, view: View) -> RuleMatch:
    masker, granted = Masker(view), view.space_of(match.memory).grants.verification(match.memory.id, request)
    memory, reading = match.memory, match.reading
    quotable = request.caller.may_see(memory) and reading.shows_as_rule(memory) and not reading.spans
    settled = replace(
        match,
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
            rule = index.rules[index.on_disclosure[int(closeness.argmax())]]
            if (
                closeness.max() >= _GUARDS_EVIDENCE
                and view.state_of(rule.entry).in_force
                and not overruled_by(rule.entry.memory, rule.passage, request, view)
            ):
                guards[evidence.memory.key] = rule.entry.memory.id
    return guards
