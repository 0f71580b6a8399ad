"""Works out whom and what time a request is about. English only: any other request is taken as being about now."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC
from enum import Enum, auto

from memguard.evidence.periods import Period, find_period, near_days
from memguard.index.namespace import Namespace
from memguard.index.traits import WORD
from memguard.memory import ROLES
from memguard.reading.change.attributes import Attribute, asked_about
from memguard.reading.change.self_reports import RELATION
from memguard.request import Request
from memguard.words import STOP_WORDS, terms


class Tense(Enum):
    NOW = auto()
    EVENT = auto()
    """About what happened, at no particular point of a value's history: "Which cars has Ana owned?"."""
    FIRST = auto()
    BEFORE = auto()
    DURING = auto()

    @property
    def is_past(self) -> bool:
        return self not in (Tense.NOW, Tense.EVENT)


@dataclass(frozen=True, slots=True)
class Question:
    """A request as a question about a person and a time."""

    wording: str
    """What to embed. Speakers say "I", so a question about one is put in the first person."""
    terms: tuple[str, ...]
    """Its index terms, without dates and speakers' names."""
    speakers: tuple[str, ...] = ()
    """Those it names, the first foremost."""
    personal: bool = False
    """It is about that speaker, or the one who asks, and not about someone they know."""
    attribute: Attribute | None = None
    tense: Tense = Tense.NOW
    period: Period | None = None
    landmark: tuple[str, ...] = ()
    """The terms that follow "before" or "when"."""
    wants_time: bool = False
    wants_name: bool = False
    near_days: Period | None = None
    """What its "today", "tomorrow" or "next week" means."""


_QUESTION = 400  # A longer request is a message, not a question about a person or a time.
_PAST_VERB = re.compile(r"\b(?:was|were|did|had|used to)\b", re.I)
_PRESENT_VERB = re.compile(r"\b(?:is|are|am|do|does|can|should|will|now|what's|who's|where's)\b", re.I)
_EVENT = re.compile(
    r"^\W*(?:when|why|how (?:long|many times))\b|^\W*(?:what|which|where|how many)\b.*\b(?:has|have)\b \w", re.I
)
_PERFECT = re.compile(r"\b(?:has|have)\b|\wed\b", re.I)
_DOES = re.compile(r"\b(?:do|does)\b", re.I)
_FIRST = re.compile(
    r"\b(?:at first|original(?:ly)?|earliest|initially|to (?:begin|start) with|first \w+ .*mentioned)\b", re.I
)
_FIRST_IF_PAST = re.compile(r"\b(?:first|initial|at the (?:very )?(?:start|beginning|outset))\b", re.I)
_BEFORE = re.compile(r"\b(?:used to|did\b.*\buse to|previous(?:ly)?|former(?:ly)?|back then|in the past)\b", re.I)
_BEFORE_IF_PAST = re.compile(r"\b(?:before|prior|until|earlier|old|(?:my|\w's) last)\b", re.I)
_TOOL = re.compile(r"\b(?:is|are|be|been|being|get|gets|got)(?: \w+){0,4} used to (?!be\b)", re.I)
_LANDMARK = re.compile(r"(?<=\w) (?:(?P<before>before|prior to|until)|(?:back )?when|while)\b(?P<rest>.*)", re.I)
_TIME_TALK = frozenset(
    terms(
        "current currently present now right just immediately one changed before previous first still these days kind"
    )
    + terms("name type sort use mentioned earliest")
)
_WANTS_TIME = re.compile(r"^\W*(?:when|how long)\b|\b(?:what|which) (?:year|month|date|day)\b", re.I)
_WANTS_NAME = re.compile(r"\b(?:where|which|who|names?|city|cities|country|countries)\b", re.I)
_NOT_THE_VALUE = re.compile(r"\b(?:why|about|feel|think|happened|can|could|should|please)\b", re.I)
_ASKER = re.compile(r"\b(?:I|my|we|our)\b", re.I)
_SOMEONE_ELSE = re.compile(rf"\b(?:my|our) (?:\w+ )?{RELATION}(?:'s| \w)", re.I)


def read_question(request: Request, spaces: Sequence[Namespace]) -> Question:
    if len(request.text) > _QUESTION:
        return Question(request.text, tuple(terms(request.text)))
    text = request.text.replace("’", "'")
    clock = (request.as_of or request.now).astimezone(request.zone or UTC).replace(tzinfo=UTC)
    period, undated = find_period(text, clock)
    speakers, wording = _in_first_person(undated, spaces)
    tense = _tense(text, period)
    landmark = _LANDMARK.search(wording) if tense.is_past or tense is Tense.EVENT else None
    if landmark and tense is Tense.EVENT and not landmark["before"] and asked_about(wording[: landmark.start()]):
        tense = Tense.DURING
    subject = wording[: landmark.start()] if landmark and tense.is_past else wording
    personal = bool(_ASKER.search(subject)) and not _SOMEONE_ELSE.search(subject)
    attribute = _attribute(subject, wording) if personal and tense is not Tense.EVENT else None
    caller = request.caller.id
    if personal and not speakers and caller and any(caller in s.conversations.speaker_numbers for s in spaces):
        speakers = (caller,)
    if attribute and (speakers or not any(space.has_notes for space in spaces)):
        embedded = f"{subject.rstrip(' ,?')}? {attribute.gloss}".strip()
    else:
        embedded = wording if speakers and wording.strip() else request.text
    return Question(
        embedded,
        tuple(term for term in terms(subject if attribute else wording) if not (attribute and term in _TIME_TALK)),
        speakers,
        personal,
        attribute,
        tense,
        period,
        tuple(term for term in terms(landmark["rest"]) if term not in _TIME_TALK) if landmark else (),
        wants_time=bool(_WANTS_TIME.search(text)),
        wants_name=bool(_WANTS_NAME.search(text)),
        near_days=near_days(text, clock),
    )


def _attribute(subject: str, wording: str) -> Attribute | None:
    """The attribute whose value is asked for. "What do I like about my job?" only mentions one."""
    attribute = asked_about(subject) or asked_about(wording)
    if attribute is None or _NOT_THE_VALUE.search(subject):
        return None
    rest = set(terms(attribute.without_question(subject))) - attribute.hint_terms - _TIME_TALK
    return attribute if len(rest) <= 2 else None


def _tense(text: str, period: Period | None) -> Tense:
    past = bool(_PAST_VERB.search(text))
    event = bool(_EVENT.search(text)) and not _DOES.search(text)
    if (
        event
        and (past or (_PERFECT.search(text) and not _PRESENT_VERB.search(text)))
        and not (_BEFORE.search(text) or period)
    ):
        return Tense.BEFORE if _BEFORE_IF_PAST.search(text) and past else Tense.EVENT
    if _FIRST.search(text) or (past and _FIRST_IF_PAST.search(text) and not period):
        return Tense.FIRST
    if (_BEFORE.search(text) and not _TOOL.search(text)) or (past and _BEFORE_IF_PAST.search(text)):
        return Tense.BEFORE
    if period and (past or not _PRESENT_VERB.search(text)):
        return Tense.DURING
    return Tense.EVENT if past and not _PRESENT_VERB.search(text) else Tense.NOW


def _in_first_person(text: str, spaces: Sequence[Namespace]) -> tuple[tuple[str, ...], str]:
    """The speakers that a text names, and the text with "I" and "my" in their place."""
    named: list[str] = []
    pieces, done = [], 0
    for word in WORD.finditer(text):
        if word.start() < done:
            continue
        called = [name for space in spaces for name in space.conversations.speakers_called(word[0])]
        if not called or not _is_name(word, text):
            continue
        whole = [name for name in called if text[word.start() :].casefold().startswith(name.casefold())]
        if not whole and not word[0].istitle():
            continue
        name = max(whole, key=len) if whole else called[0]
        end = word.start() + len(name) if whole else word.end()
        owns = text.startswith("'s", end)
        if named and name.casefold() in ROLES:
            continue
        named += [name] if whole else called
        pieces += [text[done : word.start()].removesuffix("the "), "my" if owns else "I"]
        done = end + 2 * owns
    return tuple(dict.fromkeys(named)), " ".join("".join([*pieces, text[done:]]).split())


def _is_name(word: re.Match[str], text: str) -> bool:
    """Whether a word that some speaker is called by means that speaker here, unlike "a user" or "will you"."""
    folded = word[0].casefold()
    if folded in ROLES or folded in ("user", "human", "customer"):
        return text[: word.start()].casefold().endswith("the ")
    return folded not in STOP_WORDS or (word[0].istitle() and word.start() > 0 and folded != "i")
