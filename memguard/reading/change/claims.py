"""Reads plain English statements, and says whether a later one contradicts an earlier one.

It is narrow on purpose. A word such as "now" proves nothing: both statements must have the same subject, and either
give two values of one kind or affirm and deny the same thing.
"""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from operator import attrgetter

from memguard.reading.change.self_reports import ADDITION, LONG_AGO, RELATION, UNREAL
from memguard.words import lowered, sentences, terms

_LONGEST = 160
_MOST_TERMS = 4  # A longer stance is a story, which a short denial does not undo.
_LOOKED_AT = 1_500
_CLAUSE_END = re.compile(r";\s|\s[-–—]\s|(?:,\s|\s)(?i:and|but|so)\s(?=(?i:I|we|my|our)\b)")
_MAY_END_CLAUSE = re.compile(r"[; ](?:(?<=;)|[-–—] |(?i:(?:and|but|so) (?:I|we|my|our)\b))")
_OPENING = re.compile(
    r"^\W*(?:(?:actually|also|update|correction|note|fyi|btw|by the way|well|so|oh|ok|and|but|yes|no|sorry)[,:!] )+",
    re.I,
)
_MARKER = re.compile(
    r"\b(?:from now on|now|nowadays|these days|instead(?! of)|finally|just|recently|currently|really|still)\b,?", re.I
)
_LOWER_MARKER = re.compile(_MARKER.pattern)
_SAYS_CHANGED = re.compile(
    r"\b(?:now|nowadays|these days|instead|correction|update:|as of|effective|(?:my|our|the) new)", re.I
)
_TAIL = re.compile(r"(?:,\s|\s(?:since|as of|effective|because|last|this|yesterday|today|instead of)\b|\s\().*", re.I)
_CHANGED = (
    r"(?:moved|relocated|changed|switched|shifted|rescheduled|renamed|raised|lowered|increased|decreased|reduced|rose"
    r"|risen|dropped|(?:went|gone) (?:up|down))"
)
_SUBJECT = r"(?P<subject>[\w'-]+(?: [\w'-]+){0,5}?)(?=[ '])"
_TO = r"(?: from [^,]{1,40}?)? to (?P<value>.+)"
_VALUE_PATTERNS = (
    re.compile(rf"(?:I|we)(?:'ve| have)? {_CHANGED} (?=(?:the|my|our) ){_SUBJECT}{_TO}", re.I),
    re.compile(rf"{_SUBJECT}(?:'ve| has| have| was| were| got)?(?: been)? (?P<verb>{_CHANGED}){_TO}", re.I),
    re.compile(
        rf"{_SUBJECT}(?:'m| (?P<verb>is|are|am|lives?|works?(?= (?:at|for) )|reports?(?= to )|sits?"
        r"|costs?|starts?|ends?"
        r"|opens?|closes?|shuts?|meets?|runs(?= (?:on|at) )|goes out)) (?P<value>.+)",
        re.I,
    ),
)
_TELLS_CHANGE = re.compile(f" {_CHANGED} ")
_PLACED = frozenset({"is", "are", "am", "live", "lives", "sit", "sits"})
_PREPOSITION = re.compile(
    r"^(?:(?:located|based|held) )?(?:(?P<place>in|on|at)|(?P<other>for|to|with|from)) (?:the )?", re.I
)
_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)(?:uary|ruary|ch|il|e|y|ust|tember|ober|ember)?"
_KINDS = (
    ("time", re.compile(r"\d\d?(?::\d\d| ?[ap]\.?m\b)|noon|midnight", re.I)),
    ("weekday", re.compile(r"(?:mon|tues|wednes|thurs|fri|satur|sun)day", re.I)),
    (
        "date",
        re.compile(r"\d{4}-\d\d|(?:\d\d?\w{0,2} )?" + _MONTH + r"\b(?: \d|$)"),
    ),
    ("address", re.compile(r"\S+[@/]\S+|\w+(?:\.[a-z]\w+)+")),
)
_NUMBER = re.compile(r"(?P<label>[^\W\d]+ )?[$€£¥]?\d[\d,.]*(?P<unit> [a-z]+)?")
_STANCE = re.compile(
    r"(?P<subject>I|[Ww]e|[A-Z][\w-]+(?= (?:\w+s|no|doesn't|can't|quit|gave|\w+ed)\b)"
    r"|(?:[Mm]y|[Oo]ur|[Tt]he) [\w-]+)(?:'m|'ve| am| is| are| have| has)? "
    r"(?:(?P<ended>no longer|stopped|quit|gave up|given up|(?:switched|moved) (?:away )?from)"
    r"|(?P<denied>(?:do|does)(?:n't| not)|not)|(?P<hates>(?:dislike|hate)s?|can't stand))?(?P<rest>.+)"
)
_LIKES = re.compile(r"\b(?:like|love|enjoy|adore|prefer)s?\b", re.I)
_ANY_MORE = re.compile(r"\bany ?more\b", re.I)
_INSTEAD_OF = re.compile(r"\binstead of (.+)", re.I)
_NO_SUBJECT = re.compile(
    r"\b(?:it|that|this|there|he|she|they|you|your|his|her|their|what|which|who|here|these|those|one|some|things?)\b",
    re.I,
)
_NEVER_A_CLAIM = re.compile(r"\(|\S+$|(?:it|that|this|there|he|she|they|you|your|thanks|thank|hey|hi)\b", re.I)
_SELF = re.compile(r"(?:I|we|my|our)\b", re.I)
_SEVERAL = re.compile(rf"\b(?:{RELATION}|hobby|pet|dog|cat|goal|project|meeting|appointment)$", re.I)


ENDING_TERMS = frozenset(terms("longer stopped quit gave given switched moved anymore instead"))
DENYING_TERMS = frozenset(terms("not don't doesn't dislike hate stand"))
"""A denial holds one of these or of the above, which spares reading the many memories that hold none."""


@dataclass(frozen=True, slots=True)
class Claim:
    clause: str
    subject: frozenset[str]
    """Empty for "I" and "we"."""
    own: bool
    """It is in the first person, so only the same speaker can change it."""
    about: frozenset[str]
    """The terms of the value, or of what is affirmed or denied."""
    kind: str = ""
    """The kind of value; empty where the claim affirms or denies."""
    verb: str = ""
    changed: bool = False
    denies: bool = False
    single: bool = False
    """A person has one of these at a time, so their later word stands without any word of change."""
    adds: bool = False


_fields = attrgetter(*Claim.__slots__)


def clauses(text: str) -> list[str]:
    text = text[:_LOOKED_AT].replace("’", "'")
    whole = [text[start:end] for start, end in sentences(text)]
    if _MAY_END_CLAUSE.search(text) or not text.isprintable():
        return [part.strip() for sentence in whole for part in _CLAUSE_END.split(sentence)]
    return [sentence.strip() for sentence in whole]


def read_claims(text: str) -> list[Claim]:
    found: list[Claim] = []
    for clause in clauses(text):
        if len(clause) > _LONGEST or "?" in clause or _NEVER_A_CLAIM.match(clause):
            continue
        lower, plain = lowered(clause), _OPENING.sub("", clause)
        if _LOWER_MARKER.search(lower):
            plain = _MARKER.sub("", plain)
        plain = " ".join(plain.split()).rstrip(".!")
        claims = [claim for read in (_value, _stance, _dropped) if (claim := read(clause, plain))]
        if claims and not (UNREAL.search(lower) or LONG_AGO.search(lower)):
            found += claims
    return found


def claims_as_json(text: str) -> str:
    """A text's claims as they are stored with its reading, which spares each recall the patterns."""
    rows = [[sorted(v) if isinstance(v, frozenset) else v for v in _fields(claim)] for claim in read_claims(text)]
    return json.dumps(rows, ensure_ascii=False, separators=(",", ":"))


def claims_from_json(stored: str) -> list[Claim]:
    rows = json.loads(stored)
    return [Claim(clause, frozenset(of), own, frozenset(about), *rest) for clause, of, own, about, *rest in rows]


def contradicts(later: Claim, earlier: Claim) -> bool:
    if later.adds or (later.subject, later.own, bool(later.kind)) != (earlier.subject, earlier.own, bool(earlier.kind)):
        return False
    if not later.kind:
        opposite = later.denies != earlier.denies
        return opposite and (later.about == earlier.about or (later.changed and later.about < earlier.about))
    same_verb = later.verb == earlier.verb or (
        "" in (later.verb, earlier.verb) and "work" not in (later.verb, earlier.verb)
    )
    # "The shop is now busy" does not undo "The shop is small".
    comparable = later.kind == earlier.kind and (later.kind != "words" or not later.verb)
    differs = not (later.about <= earlier.about or earlier.about <= later.about)
    return same_verb and comparable and differs and (later.changed or later.single)


def _value(clause: str, plain: str) -> Claim | None:
    patterns = _VALUE_PATTERNS if _TELLS_CHANGE.search(lowered(plain)) else _VALUE_PATTERNS[-1:]
    match = next(filter(None, (pattern.fullmatch(plain) for pattern in patterns)), None)
    if match is None or _NO_SUBJECT.search(subject := match["subject"]) or re.match(r"not?\b", match["value"]):
        return None
    verb = (match.groupdict().get("verb") or "am").lower()
    moved = match.re is not _VALUE_PATTERNS[-1]
    value = _TAIL.sub("", match["value"])
    preposition = _PREPOSITION.match(value)
    value = value[preposition.end() :] if preposition else value
    own, things = bool(_SELF.match(subject)), frozenset(terms(subject)) - {"new", "current"}
    if not things and not (own and (verb.startswith(("live", "work", "report")) or verb in ("moved", "relocated"))):
        return None
    kind = "favourite" if things & {"favourit", "favorit"} else _kind(value, verb, placed=bool(preposition))
    return Claim(
        clause,
        things,
        own,
        frozenset(terms(value)) | frozenset(re.findall(r"\b[A-Z]\b", value)),
        kind,
        verb="" if moved else "be" if verb in _PLACED else verb.removesuffix("s"),
        changed=moved or bool(_SAYS_CHANGED.search(clause)),
        single=own and verb != "are" and subject.lower() != "we" and not _SEVERAL.search(subject) and verb != "work",
        adds=bool(ADDITION.search(lowered(clause))),
    )


def _kind(value: str, verb: str, *, placed: bool) -> str:
    for name, pattern in _KINDS:
        if pattern.match(value):
            return name
    if number := _NUMBER.match(value):
        return f"number {' '.join(terms(number['label'] or ''))}" if number["label"] else f"number{_unit(number)}"
    if value[:1].isupper():
        return "place" if placed or verb in ("moved", "relocated") else "name"
    return "words"


def _unit(number: re.Match[str]) -> str:
    unit = "".join(terms(number["unit"] or ""))
    return "" if unit in ("", "per", "euro", "dollar", "pound") else f" of {unit}"


def _stance(clause: str, plain: str) -> Claim | None:
    match = _STANCE.fullmatch(plain)
    if match is None or _NO_SUBJECT.search(match["subject"]):
        return None
    rest = match["rest"]
    if "instead of" in plain.lower():
        rest = _INSTEAD_OF.sub("", rest)
    if match["ended"]:
        rest = re.sub(r" to .*", "", rest) if match["ended"].endswith("from") else _TAIL.sub("", rest)
    kept = _ANY_MORE.sub("", rest) if "more" in rest.lower() else rest
    about = frozenset(terms(_LIKES.sub("like", kept))) | ({"like"} if match["hates"] else set())
    ended = bool(match["ended"] or (match["denied"] and kept != rest))
    if not about - {"like"} or len(about) > _MOST_TERMS or (len(about) < 2 and _NO_SUBJECT.search(rest)):
        return None
    denies = bool(match["ended"] or match["denied"] or match["hates"])
    subject = match["subject"]
    own = bool(_SELF.match(subject))
    if denies and not (own or ended or _SAYS_CHANGED.search(clause)):
        return None  # Of someone else, a bare denial is a disagreement, not a change.
    return Claim(clause, frozenset(terms(subject)), own, about, changed=ended, denies=denies)


def _dropped(clause: str, plain: str) -> Claim | None:
    """Using Emacs "instead of Vim" denies using Vim."""
    dropped = _INSTEAD_OF.search(plain) if "instead of" in plain.lower() else None
    match = _STANCE.fullmatch(plain) if dropped else None
    if not dropped or not match or _NO_SUBJECT.search(subject := match["subject"]):
        return None
    about = frozenset(terms(f"{match['rest'].split()[0]} {_TAIL.sub('', dropped[1])}"))
    own = bool(_SELF.match(subject))
    return Claim(clause, frozenset(terms(subject)), own, about, changed=len(about) > 1, denies=True)
