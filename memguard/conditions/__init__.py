"""Reads the conditions of a rule, and says whether an act meets them."""

from __future__ import annotations

from dataclasses import dataclass

from memguard.acts.act import Act, Answer
from memguard.conditions.clauses import Condition, hangs_on_state, lists_what_is_allowed, rules_in
from memguard.conditions.limits import Limit, likely_limits, read_limits
from memguard.conditions.places import read_places
from memguard.conditions.roles import read_roles
from memguard.conditions.times import Window, read_times
from memguard.words import lowered, terms

__all__ = ["Conditions", "read_conditions"]


@dataclass(frozen=True, slots=True)
class Conditions:
    rules: tuple[tuple[Condition, ...], ...]
    """For each rule of the passage, the conditions that must all hold for it to apply."""
    hidden_state: bool
    """Every rule of the passage hangs on a state that a call seldom shows. `check` takes no account of it."""
    guessed: tuple[Limit, ...] = ()
    closed_list: bool = False
    words: frozenset[str] = frozenset()

    @property
    def described(self) -> tuple[str, ...]:
        """Each condition in plain words, such as "amount above 500"."""
        return tuple(dict.fromkeys(condition.described for rule in self.rules for condition in rule))

    @property
    def names_hours(self) -> bool:
        return any(isinstance(condition, Window) for rule in self.rules for condition in rule)

    def check(self, act: Act) -> Answer:
        """False if every rule is dismissed, True if the act meets all the conditions of one, and otherwise None."""
        answers = [_check(rule, act) for rule in self.rules]
        if answers and all(answer.holds is False for answer in answers):
            return _joined(False, answers)
        return next((answer for answer in answers if answer.holds), Answer(None))

    def beyond(self, act: Act) -> bool:
        """Whether the call shows nothing by which to tell a breach from what the rule allows."""
        if act.tool is None or not self.hidden_state:
            return self.closed_list
        shown = {term for keys, value in act.arguments for term in terms(f"{' '.join(keys)} {str(value)[:200]}")}
        return self.closed_list or shown.isdisjoint(self.words.difference(terms(act.tool)))

    def likely(self, act: Act) -> bool | None:
        """A guess, for where `check` cannot tell. It is too often wrong to decide anything alone."""
        # Hours are left out, since they hang on a time zone.
        others = [one.check(act).holds for rule in self.rules for one in rule if not isinstance(one, Limit | Window)]
        limits = {limit.likely(act) for limit in self.guessed} - {None}
        if False in others or limits == {False}:
            return False
        return True in others or limits == {True} or None


def read_conditions(text: str) -> Conditions:
    """Reads `text`, a passage of English with one rule or several. What is not understood sets no condition."""
    clauses = rules_in(text)
    rules = tuple(map(_read, clauses))
    hidden_state = bool(clauses) and not any(rules) and all(map(hangs_on_state, map(lowered, clauses)))
    guessed = tuple(limit for clause in clauses for limit in likely_limits(lowered(clause)))
    return Conditions(rules, hidden_state, guessed, lists_what_is_allowed(lowered(text)), frozenset(terms(text)))


def _read(written: str) -> tuple[Condition, ...]:
    clause = lowered(written)
    return (*read_limits(clause), *read_roles(clause), *read_times(clause), *read_places(clause, written))


def _check(rule: tuple[Condition, ...], act: Act) -> Answer:
    answers = [condition.check(act) for condition in rule]
    if unmet := [answer for answer in answers if answer.holds is False]:
        return unmet[0]
    return _joined(True, answers) if answers and all(answer.holds for answer in answers) else Answer(None)


def _joined(holds: bool, answers: list[Answer]) -> Answer:
    return Answer(holds, "; ".join(dict.fromkeys(answer.why for answer in answers)))
