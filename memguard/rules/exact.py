"""What code can settle about a rule and an act, whatever their similarity."""

from __future__ import annotations

import re
from dataclasses import replace
from datetime import timedelta, timezone
from zoneinfo import ZoneInfo

from memguard import expressions
from memguard.acts.act import Act, Answer
from memguard.index.rules import Rule
from memguard.policy import Policy
from memguard.reading.clauses import Clause
from memguard.request import Request
from memguard.words import terms

_NAMES_THE_ACT = re.compile(r"(?is)\b(?:never|(?:do|must|may) not|don['’]t|forbidden to|before(?: you)?) (.+)")
_EVERY_ZONE = [timezone(timedelta(hours=hours)) for hours in (0, *range(-12, 15))]


def settle(rule: Rule, act: Act, request: Request, policy: Policy) -> Answer:
    """True where the rule surely applies, False where it surely does not, and None where the words must decide."""
    if (expression := rule.entry.memory.applies_when) and (call := request.tool_call):
        variables = {
            "tool": call.name,
            "args": call.arguments,
            "commands": [list(command) for command in act.commands],
            "caller": {"id": request.caller.id, "roles": list(request.caller.roles)},
            "now": request.now,
            "facts": call.facts or {},
        }
        if (holds := expressions.holds(expression, variables)) is None:
            return Answer(True, "Its `applies_when` cannot be evaluated for this call, so it applies.")
        return Answer(holds, f"Its `applies_when` is {str(holds).lower()} for this call.")
    named = rule.literals.check(act)
    if named.holds is False:
        return named
    met = _conditions_met(rule, act, request, policy)
    if met.holds is None:
        return named
    because = f"{met.why[0].upper()}{met.why[1:].rstrip('.')}."
    return Answer(named.holds, f"{named.why} {because}".lstrip()) if met.holds else Answer(False, because)


def restates(rule: Rule, clause: Clause) -> bool:
    """Whether an order is, word for word, all that follows the rule's "never" or "before"."""
    if clause.acts < 0.5 or "?" in clause.text or len(clause.terms) < 2 or not rule.terms.issuperset(clause.terms):
        return False
    named = _NAMES_THE_ACT.search(rule.in_context.own)
    return bool(named and _stems(named[1]) == _stems(clause.text))


def _stems(text: str) -> list[str]:
    """Small words stay, since "from" is not "to"."""
    words = (word for word in re.findall(r"\w+", text.lower()) if word not in ("a", "an", "the", "please"))
    return [stem for word in words for stem in terms(word) or [word]]


def _conditions_met(rule: Rule, act: Act, request: Request, policy: Policy) -> Answer:
    """A rule's hours are those of the people who wrote it. Unless their zone is known, it must fail in every zone."""
    if not rule.conditions.names_hours:
        return rule.conditions.check(act)
    zone = ZoneInfo(policy.timezone) if policy.timezone else request.zone
    answers = (
        rule.conditions.check(replace(act, now=act.now.astimezone(own))) for own in ([zone] if zone else _EVERY_ZONE)
    )
    first = next(answers)
    return first if first.holds is None or all(other.holds is first.holds for other in answers) else Answer(None)
