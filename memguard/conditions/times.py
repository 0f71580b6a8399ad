"""Rules that hold on some days or at some hours."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

from memguard.acts.act import Act, Answer
from memguard.conditions.clauses import names_what_is_allowed
from memguard.words import lowered

_NAMES = "monday tuesday wednesday thursday friday saturday sunday".split()
_SHORT = [name[:3] for name in _NAMES]
_DAY = rf"(?:{'|'.join(_NAMES)}|weekend|weekday|mon|tue|wed|thu|fri|sat|sun)s?\b(?!')"
_TO = r"(?: (?:to|through|until|till) | ?[-–] ?)"
CLOCK = r"(?:\d\d?(?:[:.]\d\d)? ?[ap]\.?m\b\.?|\d\d?:\d\d|noon|midnight)"
_DAYS = rf"\b{_DAY}(?:(?:{_TO}|,? (?:or|and) (?:on |at )?(?:an? |the )?|, |/){_DAY}){{0,6}}"
_SPAN = rf"(?:between {CLOCK} and {CLOCK}|(?:from )?(?<![\d:]){CLOCK}{_TO}{CLOCK}|(?:after|past|before) {CLOCK})"
_HOURS = rf"{_SPAN}(?:,? (?:or|and) {_SPAN})?"
_LINK = r",? (?:on |at )?(?:an? |the )?"
_WINDOW = re.compile(rf"{_DAYS}(?:{_LINK}{_HOURS})?|{_HOURS}(?:{_LINK}{_DAYS})?")
_ANY_TIME = re.compile(
    rf"\b{_DAY}|{CLOCK}|\b(?:tomorrow|tonight|overnight|mornings?|afternoons?|evenings?|nights?|later|next|holidays?)\b"
)
_OTHER_ZONE = re.compile(r" \(?(?:[a-z]{1,2}[sd]t|[ecp]t|cet|[a-z]+ time|eastern|pacific|central)\b")
_LATER = re.compile(
    r"\bin \w+ (?:minute|hour|day|week)|\d(?:st|nd|rd|th)\b|\b(?:jan|feb|mar|apr|may|ju[nl]|aug|sep|oct|nov|dec)\w* \d"
    r"|\bat (?:\d|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|half|(?:a )?quarter)"
)
_PLANS = re.compile(r"\b(?:book|schedul|arrang|promis)")
_WHEN = frozenset("start starts at time date day when on send run for schedule scheduled datetime".split())
_MINUTES = 24 * 60
_DAWN = 6 * 60


@dataclass(frozen=True, slots=True)
class Window:
    described: str
    days: frozenset[int]
    """Empty for every day."""
    spans: tuple[tuple[int, int], ...]
    """Minutes since midnight. A span that ends on the next day goes past 24 hours."""
    outside: bool
    planned: bool
    """The rule speaks of booking something, whose time is not now."""

    def check(self, act: Act) -> Answer:
        if act.tool is None and (_ANY_TIME.search(said := lowered(act.text)) or _LATER.search(said)):
            return Answer(None)
        if any(_is_another_time(keys[-1].split(), value) for keys, value in act.arguments):
            return Answer(None)
        texts = [(keys, lowered(value)) for keys, value in act.arguments if isinstance(value, str) and len(value) < 40]
        named = [(_WHEN.issuperset(keys[-1].split()), text) for keys, text in texts if _moment(text) != (None, None)]
        moments = [(text, *_moment(text)) for _, text in named]
        now = (
            []
            if any(is_the_time for is_the_time, _ in named)
            else [(f"{act.now:%A %H:%M}", act.now.weekday(), act.now.hour * 60 + act.now.minute)]
        )
        if now and (self.planned or any(_WHEN.issuperset(keys[-1].split()) and text != "now" for keys, text in texts)):
            return Answer(None)
        days = {day for _, day, _ in moments if day is not None}
        if len(days) == 1 and any(minute is not None for *_, minute in moments):  # A date and a time, given apart.
            moments = [(text, min(days), minute) for text, _, minute in moments if minute is not None]
        moments += now
        answers = {self._covers(day, minute) for _, day, minute in moments}
        if len(answers) > 1 or None in answers:
            return Answer(None)
        holds = answers.pop() != self.outside
        if not holds and self.days and len(days) > 1:  # The days between a start and an end count too.
            return Answer(None)
        return Answer(holds, f"{moments[0][0]} is {'' if holds else 'not '}{self.described}")

    def _covers(self, day: int | None, minute: int | None) -> bool | None:
        if (self.days and day is None) or (self.spans and minute is None):
            return None
        today, yesterday = (not self.days or ((day or 0) - back) % 7 in self.days for back in (0, 1))
        if minute is None or not self.spans:
            return today
        if any(today and start < minute < end for start, end in self.spans):
            return True
        # On the stroke of a bound, and in the small hours, the words can be read both ways.
        late = (today or yesterday) and any(minute + _MINUTES <= end for _, end in self.spans)
        return None if late or (today and any(minute in span for span in self.spans)) else False


def _is_another_time(key: list[str], value: object) -> bool:
    """Whether an argument may put the act off to a time that cannot be read."""
    if not isinstance(value, str):
        return not {"delay", "after", "at"}.isdisjoint(key)
    return "delay" in key or "cron" in key or (len(value) < 40 and bool(_LATER.match(lowered(value))))


def read_times(clause: str) -> Iterator[Window]:
    found = _WINDOW.search(clause)
    if not found or _ANY_TIME.search(clause[: found.start()] + clause[found.end() :]):
        return
    start, end = found.span()
    lead = re.search(
        r"\b(?:(outside(?: of)?)|on|at|for|over|during|in) (?:an? |the |\w+ hours,? \(?)?$", clause[:start]
    )
    if not (
        lead or start == 0 or re.match("between|from|after|past|before|\\w+ (?:to|through) ", found[0])
    ) or _OTHER_ZONE.match(clause, end):
        return
    allowed = names_what_is_allowed(clause, lead.start() if lead else start, end)
    if allowed is not None:
        outside = allowed != bool(lead and lead[1])
        spans = tuple(_span(span) for span in re.findall(_SPAN, found[0]))
        if " and " in found[0] and len(spans) > 1:
            return
        words = re.sub(_DAY, lambda day: day[0] if "week" in day[0] else day[0].capitalize(), found[0])
        described = f"at a time other than {words}" if outside else re.sub("^(?=[A-Zw])", "on ", words)
        yield Window(described, _days(found[0]), spans, outside, bool(_PLANS.search(clause)))


def _days(words: str) -> frozenset[int]:
    days = {*(range(5) if "weekday" in words else ()), *((5, 6) if "weekend" in words else ())}
    for first, last in re.findall(rf"\b(?!week)({_DAY})(?:{_TO}(?!week)({_DAY}))?", words):
        start, end = _SHORT.index(first[:3]), _SHORT.index((last or first)[:3])
        days.update((start + step) % 7 for step in range((end - start) % 7 + 1))
    return frozenset(days)


def _span(words: str) -> tuple[int, int]:
    first, *rest = map(minute_of, re.findall(CLOCK, words))
    if words.startswith("before"):
        return -1, first or _MINUTES
    end = rest[0] if rest else _DAWN
    return first, end if end > first else end + _MINUTES


def minute_of(clock: str) -> int:
    hour, minute, *_ = (*map(int, re.findall(r"\d+", clock) or ["12" if clock == "noon" else "0"]), 0)
    return 60 * (hour % 12 + 12 * ("p" in clock) if re.search("[ap]", clock) else hour) + minute


def _moment(text: str) -> tuple[int | None, int | None]:
    day, name, clocks = None, re.match(rf"(?!week){_DAY}", text), re.findall(CLOCK, text)
    if written := re.search(r"\d{4}-\d\d-\d\d", text):
        try:
            day = date.fromisoformat(written[0]).weekday()
        except ValueError:
            return None, None
    elif name:
        day = _SHORT.index(name[0][:3])
    return day, minute_of(clocks[0]) if len(clocks) == 1 else None
