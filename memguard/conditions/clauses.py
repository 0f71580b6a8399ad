"""Cuts a passage into its rules, and says how a phrase bears on the rule that it stands in."""

from __future__ import annotations

import re
from typing import Protocol

from memguard.acts.act import Act, Answer
from memguard.words import lowered, sentences

_LONGEST = 2_000
_BANS = (
    r"never|not|no|nothing|nobody|none|neither|cannot|\w+n't|dont|cant|avoid\w*|forbid\w*|prohibit\w*|bann?(?:ed)?"
    r"|barred|disallowed|discourag\w+|refrain|refuse\w*|off[ -]limits|out of bounds"
)
_HOLDS = (
    r"ask|approv\w+|confirm\w*|consent|permission|authori[sz]\w+|sign-?off|signature|go-ahead|ok|okay|review"
    r"|check with|careful\w*|caution\w*|cautious|wary|beware|care|risky|sparingly|twice"
    r"|(?<!\ba )(?<!\bthe )first|before\w*|wait\w*"
)
_DEMANDS = r"must|shall|should|needs?|requires?|required|ha(?:ve|s) to|(?:is|are) to|keep|always|ensure"
_RESTRICTS = re.compile(
    rf"\b(?:{_BANS}|{_HOLDS}|{_DEMANDS}|only|alone|unless|until|reserved|restricted|confined|limit\w*|cap(?:ped)?"
    r"|max\w*|minimum|at (?:most|least)|the most|(?:hands|off) (?:off|the)|steer|instead"
    r"|rather than|nowhere|nor|(?:^|the )same (?:for|goes|on|with)|likewise"
    r"|includes|applies|go(?:es)? (?:to|past|through))\b|^(?:be|leave|\w{2,30}ing) "
)
_PERMITS = re.compile(r"\b(?:may|can|fine|feel free|freely|allowed|permitted|welcome|go ahead|(?:is|are) ok(?:ay)?)\b")
_WAIVED = re.compile(
    r"\b(?:(?:do not|does not|don't|doesn't|no) (?:need|require|have to)|needs? (?:no|not)|without(?= asking))"
    r"(?: (?:to|my|any|an?))?(?: \w+)?|\bno \w+ (?:is )?(?:needed|required)|\bno problem|\b(?:is|are) ok(?:ay)?\b"
)
# A denial that says what something is, or lacks, forbids nothing.
_DESCRIBES = re.compile(
    r"\b(?:(?:is|are|'s)(?: not|n't) (?:an?|the|our)\b(?! option| \w+ (?:way|idea))"
    r"|there(?: is| are|'s) no\b(?! \w+ing)"
    r"|ha(?:s|ve) no\b(?! place| business)|not (?:required|needed)|(?:commands?|it) (?:is|are) read-only)"
)
_HAS_VERB = re.compile(r"\b(?:is|are|was|were|will|has|have)\b|^(?:it|they|we|there)\b")
# An order in any words may be a rule. One with a number more often says what is allowed: "refund up to $100".
_IMPERATIVE = re.compile(r"(?!(?:the|an?|our|my|your|that|each|every) )[a-z]+(?<!s) \D*$")
_HEADING = re.compile(r"(?<=[.!?:\"')`]) \(([^()]{1,200})\)$")
_JOINT = re.compile(
    r"(; |, (?:and|but|nor|as (?:is|are|do|does|well as)) "
    r"|(?:,| and| but) (?=(?:never|do not|don't|no|nothing|avoid|ask before)\b)"
    r"|, (?=(?:above|over|beyond) that))(?!(?:by |to |for )?(?:no )?(?:(?:no)?(?:one|body|where) else|other|even)\b)"
    r"|, (?:so|because|since|as(?! (?:is|are|do|does|well)\b)|which) | because | [-–—] ",
    re.IGNORECASE,
)
_BAN = re.compile(rf"\b(?:{_BANS})\b")
_MORE_DEMANDS = re.compile(
    r"(?:\d|days?\b|\bwith\b).*\||\|.*\b(?:with|if|when|after|once|on|by|between|during|to|provided)\b"
)
_CONSEQUENCE = re.compile(r"\b(?:even|especially|including|regardless|whether|such as|like|e\.g|for example)\b")
_EXCEPTED = re.compile(r" (?:excepted|excluded|aside|apart)\b")
_STATEMENT = re.compile(r"\b(?:is|are|be|ha(?:s|ve)|lasts?|gets?|takes?|pays?|stays?|runs?|go(?:es)?|costs?)\b")
_OR = re.compile(r"(?<!\S)(\S+) (?:or|nor|and) (\S+)")
_SECOND_RULE = re.compile(r"\band (?:\S+ ){0,4}(?:is|are|needs?|requires?|must)\b|\b(?:too|as well)$")
# In "never sell A, B, anything over $5" and "never wire money: we lost over $5" the rule is wider than the phrase.
_ITEM_OR_STORY = re.compile(r", any|:[^,:]*, \w|[:(](?:\S* ){0,3}(?:we|i)\b")
_STATE = re.compile(
    r"\b(?:already|still|yet|until|once (?!an? \w+$)\w+ \w+|while|(?:if|when|where|after|unless) (?!you|i\b)"
    r"(?:\S+ ){1,5}(?:is|are|was|has|have|had)(?:n't)?|(?:that|who|which) (?:\S+ ){0,2}(?:is|are|was|has|have)(?:n't)?"
    r"|whose)\b|^an? \w+ed \w+ (?:cannot|can't|may not|must not|is not|is never)\b"
)
_ONLY_IF = re.compile(r"\b(?:(?:can|may) only\b.{0,80}|only )\b(?:if|when|once|while|after)\b")
_CLOSED_LIST = re.compile(r"\b(?:can|may) (.{0,200}?),? (?:but|and) (?:nothing (?:else|more)|no others?)\b")


class Condition(Protocol):
    @property
    def described(self) -> str: ...

    def check(self, act: Act) -> Answer: ...


def rules_in(text: str) -> list[str]:
    """The clauses that restrict something. Where none plainly does, any of them may."""
    if len(text) > _LONGEST:
        return []
    text = _HEADING.sub("", re.sub(r"[^\S\n]+", " ", text.replace("**", "").replace("’", "'")).strip())
    # Neither of these ends a rule: "Rs. 500", "More than 50? Ask first."
    text = re.sub(r"(?<=\bRs)\.|\?(?= (?:\S+ ){0,5}(?i:first|ask|confirm)\b)", "", text)
    text = re.sub(r"(?<=than )an? (?=hour|day|week|month|year)", "one ", text)
    clauses, rules = [], []
    for start, end in sentences(text, _LONGEST):
        sentence = re.sub(r"^\w[.)] |[.!]$", "", " ".join(text[start:end].split()))
        parts, is_rule = [None, *_JOINT.split(sentence)], False
        for conjunction, part in zip(parts[::2], parts[1::2], strict=True):
            clauses.append(clause := _resolved(str(part), text))
            # What is joined to a rule may lean on its verb: "ask before big refunds, and any to a new card".
            words = lowered(clause)
            leans = is_rule and bool(conjunction) and not permits(words) and not _HAS_VERB.search(words)
            orders = (
                part is parts[1] and _IMPERATIVE.match(words) and not permits(words) and not _HAS_VERB.search(words)
            )
            if is_rule := leans or bool(orders) or restricts(words):
                rules.append(clause)
    return rules or clauses


def _resolved(clause: str, text: str) -> str:
    """Puts the number in the place of "that" in "up to $50; above that, ask"."""
    if back := re.search(
        r"\b(?:above|over|beyond|more than) (?:that|this)\b|\banything (?:more|\w+er)\b", lowered(clause)
    ):
        bounds = re.findall(r"\b(up to|under|below) ((?:[$€£]\d[\d,.]*k?|\d[\d,.]*(?:%| [a-z]+)))", lowered(text))
        if len(bounds) == 1:
            word, number = bounds[0][0], bounds[0][1].rstrip(",.")
            bound = f"over {number}" if word == "up to" else f"{number} or more"
            return clause[: back.start()] + bound + clause[back.end() :]
    return clause


def restricts(clause: str) -> bool:
    return bool(_RESTRICTS.search(_DESCRIBES.sub("", _WAIVED.sub("", clause))))


def permits(clause: str) -> bool:
    return not restricts(clause) and bool(_PERMITS.search(clause) or _WAIVED.search(clause))


def bans(words: str) -> bool:
    return bool(_BAN.search(words))


def names_what_is_allowed(clause: str, start: int, end: int) -> bool | None:
    """True for the phrase in "only on Fridays", False in "never on Fridays", and None where it could be either."""
    before, after = clause[:start], clause[end:]
    if _CONSEQUENCE.search(before) or _EXCEPTED.match(after) or len(_BAN.findall(before.rpartition(":")[2])) > 1:
        return None
    if not stands_alone(clause, start, end):
        return None
    if opener := re.search(r"\b(?:unless|except|other than|apart from|without|until)\b(.*)", before):
        sure = restricts(before[: opener.start()] or after) and not bans(opener[1])
    elif opener := re.search(r"\bonly\b(.*)", before):
        if re.search(r"\S (?:may|can)\b", opener[1]):
            return False
        sure = not bans(clause)
    elif re.match(r"(?: \S+)? only(?:$|, )", after):
        sure = not bans(clause)
    elif not bans(clause) and (opener := re.search(rf"\b(?!^should)(?:{_DEMANDS}|wait)\b([^:]*)$", before)):
        if re.search(rf"\b(?:{_HOLDS}|(?<!be )for|if|when)\b", opener[1]):
            return False
        sure = not re.search(rf"\b(?:{_HOLDS})\b", after)
    else:
        return None if permits(clause) or _only_states(clause, start) else False
    # Where it is one of several demands, meeting it is not enough.
    between = opener[1] if opener else ""
    return True if sure and len(between.split()) < 5 and not _MORE_DEMANDS.search(between + "|" + after) else None


def _only_states(clause: str, start: int) -> bool:
    """Whether it says how things are, as in "a shift lasts ten hours or less". That may name either side."""
    forbids = re.search(rf"\b(?:{_BANS}|{_HOLDS}|only)\b(?!-)", clause)
    return not forbids and bool(_STATEMENT.search(clause[:start].rpartition(":")[2], 1))


def stands_alone(clause: str, start: int, end: int) -> bool:
    """Whether the phrase bears on the whole clause. In "never pay cash or spend over $50" it bears on one half."""
    after = re.split(rf"\b(?:{_HOLDS}|{_DEMANDS}|{_BANS}|is|are|may|can|only)\b", clause[end:], maxsplit=1)[0]
    if re.search(r" (?:or|nor|and)\b", after) and not re.match(
        r" and (?:\w+ )?no ?(?:one|body|where|other)", clause[end:]
    ):
        return False
    verb = max((ban.end() for ban in _BAN.finditer(clause, 0, start)), default=0)
    if _SECOND_RULE.search(clause, end) or _ITEM_OR_STORY.search(clause, verb, start):
        return False
    for joint in _OR.finditer(clause[:start] + "_", verb):
        left, right = joint.groups()
        alike = any(left.endswith(ending) and right.rstrip(",").endswith(ending) for ending in ("ed", "ing"))
        bare_verb = re.search(r"(?:^|\b(?:never|not|don't|may|can|be) )$", clause[: joint.start()])
        if right.endswith("_") or not (alike or bare_verb):
            return False
    return True


def hangs_on_state(clause: str) -> bool:
    """A ban with a clause on how things stand. A demand to ask applies whatever the state, so it is left out."""
    conditional = (bans(clause) and _STATE.search(clause)) or _ONLY_IF.search(clause)
    return bool(conditional) and not re.search(r"\b(?:i|me|my|you|ask\w*|even)\b", clause)


def lists_what_is_allowed(text: str) -> bool:
    """In "you may do A or B, and nothing else", the acts that resemble the rule are those that it allows."""
    return bool((closed := _CLOSED_LIST.search(text)) and not bans(text[: closed.start()] + closed[1]))
