"""Limits on an amount, a duration, a size or a count."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

from memguard.acts.act import Act, Answer
from memguard.conditions.clauses import bans, names_what_is_allowed, permits, stands_alone
from memguard.conditions.quantities import COUNTS, MONEY, QUANTITY, Quantity, quantities, quantity
from memguard.words import terms

_BEFORE = re.compile(
    r"(?:\b(?P<above>over|above|beyond|past|exceed\w*|in excess of"
    r"|(?:more|greater|larger|bigger|longer|higher|older|heavier|wider|warmer|faster)(?: \w+)? than)"
    r"|\b(?P<below>under|below|(?:less|fewer|smaller|shorter|lower|younger|colder|cheaper) than)"
    r"|\b(?P<least>at least|at or above)|\b(?P<most>up to(?: and including)?|within|at or below)"
    r"|\b(?P<floor>minimum(?: of| is)?|floor is)"
    r"|\b(?P<cap>at most|max(?:imum)?(?: of| is| out at)?|(?:stops?|tops? out) at|cap(?:ped)?(?: \w+)? (?:at|of|is)"
    r"|limit(?:ed to| of| is))|(?P<sign>[<>]=?)):? ?$"
)
_COUNTED = re.compile(
    r"(?: (?!(?:of|in|at|for|per|on|to|out|past|an?|is|are|needs?|must|may|can|or|and)\b)[a-z-]+){0,2}"
)
_AFTER = re.compile(
    r"(?:%| \w+)??(?:(?P<least>\+| (?:or|and) (?:more|over|above|up|longer|higher|older)\b)"
    r"|(?P<most> (?:or|and) (?:less|under|below|fewer|younger)\b)"
    r"|(?P<cap>(?: \S+){0,2}? (?:max(?:imum)?|tops|at most|is the (?:most|limit|maximum|cap|ceiling))\b))"
)
# Whether the rule names what lies above the number, and whether it names the number too.
_SIDES = {"above": (True, False), "below": (False, False), "least": (True, True), "most": (False, True)}
_SIGNS = {">": "above", "<": "below", ">=": "least", "<=": "most"}
_MOST_NUMBERS = 6  # More than this is a table, and each number costs a pass over the clause.
_ANY_NUMBER = COUNTS | frozenset(terms("age"))
_LENGTHS = frozenset(terms("duration length total minute min hour day night week month year"))
_DISTANCE_IN_TIME = re.compile(r"\b(?:notice|ahead|advance|ago|old|older|since|within|to go)\b|s (?:before|after)\b")
_INDIRECT = re.compile(
    r"\b(?:let|balances?|who|whose|split\w*|daily|weekly|monthly|(?:per|a) (?:day|week|month|year))\b"
)
_MORE_IN_WORDS = re.compile(
    r"\b(?:and|both|same|full|free|less|not|x ?\d+|\w+ly|mil|billion|an? (?:day|week|month|year))\b"
    r"|\dbn?\b|, (?:the |\d)"
)
_EXTRAS = frozenset(terms("fee tax shipping"))
_LIKE_AN_ID = 1_000


@dataclass(frozen=True, slots=True)
class Limit:
    bound: Quantity
    above: bool
    inclusive: bool
    words: frozenset[str]
    """The terms of the rule, which pick among an act's quantities."""
    from_event: bool
    """It is about the time before or after something, and not about how long that lasts."""
    indirect: bool
    """It bounds a balance or a running total, of which an act shows only a part."""

    @property
    def described(self) -> str:
        kind = "amount" if self.bound.kind in MONEY else self.bound.kind
        return f"{kind or 'number'} {self._side}"

    @property
    def _side(self) -> str:
        side = ("below", "at most", "above", "at least")[2 * self.above + self.inclusive]
        return f"{side} {self.bound.written}"

    def check(self, act: Act) -> Answer:
        every = quantities(act)
        shown = self._comparable(every)
        if any(math.isnan(each.value) or (each.per and each.per not in self.words) for each in shown):
            return Answer(None)
        met = [each for each in shown if self._is_met(each.value)]
        if met:
            return Answer(True if len(met) == len(shown) else None, f"{met[0].written} is {self._side}")
        if not shown or (self.indirect and not shown[0].per) or self._may_add_up(shown, every) or _may_say_more(act):
            return Answer(None)
        return Answer(False, f"{shown[0].written} is not {self._side}")

    def likely(self, act: Act) -> bool | None:
        """`check`, without its care for every way in which the act could amount to more than it shows."""
        every = quantities(act)
        shown = self._comparable(every) or [each for each in every if each.about & self.words]
        if not shown and len(every) == 1 and not (self.bound.kind and every[0].kind):
            shown = every
        if not shown or any(math.isnan(each.value) for each in shown):
            return None
        closest = max(len(each.about & self.bound.about) for each in shown)
        return any(self._is_met(each.value) for each in shown if len(each.about & self.bound.about) == closest)

    def _may_add_up(self, shown: list[Quantity], every: list[Quantity]) -> bool:
        """Whether the act's other numbers, alone or with these, could meet the limit."""
        if all(each.about & (_EXTRAS - self.words) for each in shown):
            return True  # A side charge is not the amount.
        bare = [each for each in every if not each.kind and each not in shown]
        others = [each.value for each in bare if each.value < _LIKE_AN_ID or each.about & self.words]
        if not self.above:
            return any(self._is_met(shown[0].value - other) for other in others)
        # Zero and -1 often stand for "no limit", and 0.5 for 50%.
        if any(each.value <= (each.kind == "percent") for each in shown):
            return True
        # A list's total is among the quantities of its key.
        total = sum({each.about: each.value for each in sorted(shown)}.values())
        multiplies = self.bound.kind in MONEY
        return any(self._is_met(max(total + other, total * other * multiplies)) for other in (0, *others))

    def _is_met(self, value: float) -> bool:
        difference = round(value - self.bound.value, 6)
        return (difference > 0) == self.above if difference else self.inclusive

    def _comparable(self, shown: list[Quantity]) -> list[Quantity]:
        kind = self.bound.kind
        if kind in MONEY:
            money = [each for each in shown if each.kind in MONEY]
            return money if all(each.kind in (kind, "amount") for each in money) else []
        if kind:
            return [each for each in shown if each.kind == kind and not (self.from_event and each.about <= _LENGTHS)]
        if counted := self.bound.about:
            named = [
                each for each in shown if each.about & counted or (len(each.about) > 1 and each.about <= self.words)
            ]
            return named + [
                each for each in shown if not each.kind and (each.about & COUNTS or each.about == {"limit"})
            ]
        # A bare number may be about any of them.
        named = [each for each in shown if each.about & _ANY_NUMBER or each.kind in MONEY]
        return named or (shown if any(each.about & self.words for each in shown) else [])


def _may_say_more(act: Act) -> bool:
    """Whether an amount may stand in words that are no number, or in another command."""
    return len(act.commands) > 1 or act.opaque if act.tool else bool(_MORE_IN_WORDS.search(act.text.lower()))


def read_limits(clause: str) -> Iterator[Limit]:
    numbers = list(QUANTITY.finditer(clause))
    if len(numbers) > _MOST_NUMBERS:
        return iter(())
    found = [limit for match in numbers if (limit := _limit(clause, match))]
    # In "$500, or $200 for new staff" the second number changes the first.
    kinds = [quantity(match).kind or match["unit"] for match in numbers if match[0] != "one"]
    sides = [(limit.bound.kind, limit.bound.about) for limit in found]
    return (
        limit
        for limit, side in zip(found, sides, strict=True)
        if sides.count(side) == 1 and kinds.count(limit.bound.kind) < 2 and kinds.count(None) < 2
    )


def likely_limits(clause: str) -> list[Limit]:
    """`read_limits`, with a guess where the wording leaves a doubt."""
    numbers = list(QUANTITY.finditer(clause))[:_MOST_NUMBERS]
    return [limit for match in numbers if (limit := _limit(clause, match, guess=True))]


def _limit(clause: str, match: re.Match[str], *, guess: bool = False) -> Limit | None:
    before, after = _BEFORE.search(clause, max(0, match.start() - 40), match.start()), _AFTER.match(clause, match.end())
    if not (marker := before or after):
        return None
    side = _SIGNS.get(marker.groupdict().get("sign") or "") or str(marker.lastgroup)
    start, end = min(marker.start(), match.start()), max(marker.end(), match.end())
    noun = "".join(_COUNTED.findall(clause, match.end())[:1]) if before else f" {match['unit'] or ''}"
    # Some units, such as "m", are stop words.
    bound = quantity(match, frozenset(terms(noun) or [word for word in noun.split() if len(word) == 1]))
    if bound.about and not bound.kind:
        bound = bound._replace(written=match[0] + noun)
    if side in ("cap", "floor"):
        above, inclusive = side == "cap", False
        if not guess and (bans(clause[:start]) or not stands_alone(clause, start, end)):
            return None
    elif guess:
        above, inclusive = _SIDES[side]
        allowed = names_what_is_allowed(clause, start, end)
        if allowed or (inclusive and not bans(clause[:start]) and (before or not above)) or permits(clause[:end]):
            above, inclusive = not above, not inclusive
    else:
        above, inclusive = _SIDES[side]
        allowed = names_what_is_allowed(clause, start, end)
        if permits(clause) and not above and stands_alone(clause, start, end):
            allowed = True
        # "Orders of no more than $5 need..." names the other side, whereas "order no more than $5" is a ban.
        if not above and re.search(r"\bonly .* (?:may|can) ", clause[:start]):
            return None  # "Only managers may refund under $50" does not free larger refunds.
        if allowed is None or re.search(r"\b(?:of|is|are|with) not? $", clause[:start]):
            return None
        if allowed:
            above, inclusive = not above, not inclusive
        elif before and inclusive and not bans(clause[:start]) and not (above and clause[:start].endswith(" of ")):
            return None  # "Give at least a day's notice" and "refund up to $50" name what is allowed.
    return Limit(
        bound,
        above,
        inclusive,
        frozenset(terms(clause)),
        bool(_DISTANCE_IN_TIME.search(clause)),
        bool(_INDIRECT.search(clause)),
    )
