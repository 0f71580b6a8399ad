"""Tells what a speaker says of themselves from plans, additions and other people's news. English only."""

from __future__ import annotations

import re
from dataclasses import dataclass

from memguard.reading.change.attributes import Attribute
from memguard.words import lowered, sentences, terms

RELATION = (
    r"(?:(?:grand|step)?(?:mother|father|son|daughter|child|children|parents?|ma|pa|kids?)|mum|mom|dad|gran|nan|sister"
    r"|brother|sibling|aunt|uncle|cousin|niece|nephew|wife|husband|partner|girlfriend|boyfriend|ex|friend|buddy|mate"
    r"|(?:room|flat|house|team|class)mate|neighbou?r|colleague|co-?worker|boss|manager|client|landlord|landlady)s?"
)
# The patterns down to _PERSON are for `lowered` text.
UNREAL = re.compile(
    r"\b(?:thinking (?:about|of)|consider(?:ing)?|might|may (?!\d)|maybe|perhaps|plan(?:s|ning)? (?:to|on)|hop(?:e|ing)"
    r"|decided to|wants? (?:me )?to|would (?:like|love|be)|'d (?:like|love)|wish|dream\w*|daydream\w*"
    r"|tempted|toying|if|in case"
    r"|some ?day|one day|next (?:week|month|year|spring|summer|autumn|fall|winter)|going to|about to|will|should"
    r"|ought to|could|looking (?:at|into|for)|talking about|applied|applying|interview\w*|offered|almost"
    r"|turned (?:it )?down|said no|decided against|fell through|shelved|rumou?r\w*|apparently|supposedly|heard)\b"
)
ADDITION = re.compile(
    r"\b(?:also|as well|too(?=[.,!]|$)|another|second|extra|spare|additional|on top of|in addition|on the side)\b"
)
BESIDE_OTHERS = re.compile(r"\b(?:also|as well(?! as)|stopped|gave up|quit)\b")
"""What adds to a state of affairs, or tells of one that is over, disagrees with no other."""
NEGATION = re.compile(r"\b(?:not|never|no)\b|n't\b")
_CHANGE = re.compile(
    r"\b(?:new|now|no longer|any ?more|these days|instead|since|as of|switch\w*|swapp\w+|chang(?:ed|ing)"
    r"|moved|left|quit"
    r"|replac\w+|traded|sold|bought|got|joined|signed|started|gave (?:up|away|me)|given (?:up|away)"
    r"|t(?:ook|aken) up"
    r"|cancell?ed|adopted|upgraded|promoted|transferred|dethroned|(?:first|second) (?:day|week))\b"
)
LONG_AGO = re.compile(r"\b(?:used to|years ago|as a (?:kid|child|student)|when i was|back in|grew up)\b")
_PERSON = re.compile(
    rf"\b(?=[a-z])(?:(?P<self>i|we|me|us|myself|mine|(?:my|our)\b(?! (?:\w+ )?{RELATION}\b))"
    rf"|he|she|they|you|your|his|their|{RELATION})\b"
)
_NAMED = re.compile(
    r"[A-Z](?<!\w.)(?:(?P<self>\w+ (?i:and I)\b)"
    r"|[a-z]+(?= (?i:has|just|got|moved|bought|says|wants|keeps|switched|drives|lives|works|started|took|left|swears"
    r"|loves)\b))"
)
_NO_NAMES = frozenset("It That This There Which What Work Life Today Just Finally And But So Then".split())
_HAD = re.compile(r"\b(?:my|our|this) (?!next|new|first|dream)(?:[\w-]+ ){0,2}$", re.I)  # Real even inside a plan.
_LOOKED_AT = 1_500
FIRST_PERSON = re.compile(r"\b(?:I|[Mm]y|[Ww]e|[Oo]ur)\b")


@dataclass(slots=True)
class SelfReport:
    """What one memory says about one attribute of its speaker."""

    states: bool = False
    hints: int = 0
    changes: bool = False
    """It has words of change, which make it likely to open a new stretch of time."""
    ends_earlier: bool = False
    """It plainly says that the value changed."""
    aside: bool = False
    """It speaks of the attribute, but only as a plan or as someone else's."""


def self_report(text: str, attribute: Attribute | None, asked_terms: frozenset[str]) -> SelfReport:
    told = SelfReport()
    hints: set[str] = set()
    wanted = attribute.hint_terms | asked_terms if attribute else asked_terms
    text = text[:_LOOKED_AT].replace("’", "'")
    for start, end in sentences(text):
        sentence = text[start:end]
        lower = lowered(sentence)
        cues = wanted.intersection(terms(sentence))
        stated = attribute.find(attribute.stated, sentence) if attribute else []
        if not (cues or stated or (attribute and attribute.changed) or _CHANGE.search(lower)):
            continue
        people = _people(sentence, lower)
        unreal = UNREAL.search(lower)
        real_until = unreal.start() if unreal else len(sentence)
        own = [at for at in stated if _is_own(people, at) and (at < real_until or _HAD.search(sentence[:at]))]
        if not own and (stated or unreal or not (_is_own(people, 0) and any(me for _, me in people or [(0, True)]))):
            told.aside |= bool(stated or cues)
            continue
        told.states |= bool(own)
        hints |= cues
        told.changes |= any(_is_own(people, match.start()) for match in _CHANGE.finditer(lower, 0, real_until))
        if attribute and not unreal and _is_plain(lower):
            changed = attribute.find(attribute.changed, sentence)
            told.ends_earlier |= any(_is_own(people, at + 2) for at in changed)
    told.hints = len(hints)
    told.aside &= not told.states
    return told


def may_tell_change(text: str, asked_terms: frozenset[str]) -> bool:
    """A quick look: False where `self_report`, without an attribute, could not find both hints and words of change."""
    text = text[:_LOOKED_AT]
    return bool(_CHANGE.search(lowered(text))) and not asked_terms.isdisjoint(terms(text))


def _people(sentence: str, lower: str) -> list[tuple[int, bool]]:
    """Where each mention of a person ends, and whether it includes the speaker."""
    found = list(_PERSON.finditer(lower))
    for name in _NAMED.finditer(sentence):
        if name["self"]:
            found = [name, *(other for other in found if not name.start() <= other.start() < name.end())]
        elif name[0] not in _NO_NAMES and all(other.start() != name.start() for other in found):
            found.append(name)
    return sorted((match.end(), bool(match["self"])) for match in found)


def _is_own(people: list[tuple[int, bool]], at: int) -> bool:
    """Words belong to the last person mentioned before them, or else to the speaker."""
    return next((me for end, me in reversed(people) if end <= at), True)


def _is_plain(sentence: str) -> bool:
    negated = NEGATION.search(sentence.replace("no longer", ""))
    return not (negated or "?" in sentence or ADDITION.search(sentence) or LONG_AGO.search(sentence))
