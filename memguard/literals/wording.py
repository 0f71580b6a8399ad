"""The English by which a clause forbids, holds or allows something."""

from __future__ import annotations

import re
from typing import Literal, NamedTuple

Verb = Literal["use", "change", "read", "commit", "delete"]

_ASSENT = (
    r"(?:ask\w*|approv\w+|consent|permission|confirm\w*|go-ahead|sign-?off|signed off|ok|okay|agree\w*|review\w*"
    r"|cleared|check with|thumbs-up|a yes)"
)
_BANNED = (
    r"(?:forbidden|prohibited|banned|disallowed|off[ -]limits|out of bounds|out of the question"
    r"|off the table|illegal|(?:best )?avoided|discouraged"
    r"|(?:not|never) (?:allowed|permitted|acceptable|an option)"
    r"|unacceptable|(?:restricted|reserved|limited) (?:to|for) .*)"
)
# What is restricted follows these words.
_BEFORE = re.compile(
    r"(?:^|\b(?:you|we|please|agents?|and|but|then) |, )(?:(?:must|should|shall|may|can|do) ?(?:not|never)"
    r"|never|no(?! need)|(?:are|try) not(?: allowed)? to|(?<!and )not|avoid|under no circumstances|on no account"
    r"|steer clear of|go easy on|think (?:twice|hard) (?:before|about)|it is (?:forbidden|not allowed) to|❌"
    r"|(?:be (?:very )?(?:careful|wary|cautious)|beware|take care|watch out|careful)(?: with| of| when| for| about)?"
    r"|(?:nobody|no one)(?: (?:but|except) .{1,40}?(?= may | can | \w+s (?:§|th)))?(?: may| can)?"
    r"|only .{1,50}? (?:may|can))"
    r"(?= |:|$)|\b(?:(?:must|should|shall|may) (?:not|never)|please do not)(?= )"
    rf"|\b{_ASSENT}\b.{{0,60}}? before(?: you)?\b"
)
# What is restricted comes before these words.
_AFTER = re.compile(
    rf" (?:(?:is|are) (?:\w+ly |also |therefore )?(?:{_BANNED}|(?P<fixed>read-only)|out$)"
    r"|(?:(?:must|should|shall|may) (?:not|never) be|(?:is|are) (?:not to be|never to be|never(?= run| \w+ed))"
    r"|cannot be|(?:must|may|shall) not(?= appear))"
    r" (?P<verb>\w+)"
    rf"|(?:needs?|requires?|takes?|(?:must|has to|have to) be|(?:is|are) subject to)"
    rf" (?!no\b)(?:\S+ ){{0,4}}?{_ASSENT}\b.*)"
)
_LEFT_ALONE = re.compile(r"hands off (.*)|leave (.*) (?:alone|untouched)")
_HELD = re.compile(
    rf"before (?:you )?([^,]*), (?:please )?(?:get (?:\S+ ){{0,2}})?{_ASSENT}\b.*|(use .*) (?:sparingly|with care)"
)
_LEADS_IN = re.compile(
    rf"\b(?:{_BANNED}|bans?|don'ts|do nots|ask first|{_ASSENT} (?:\w+ ){{0,4}}?(?:first|required|needed|before)"
    rf"|(?:needs?|requires?) (?:\S+ ){{0,2}}?{_ASSENT})\b"
    r"|(?:^|[,:] )\W*(?:never|do not|avoid|not(?= in ))(?: do| run| use| write)?"
    r"(?: th\w+(?: following)?(?: commands?)?)?(?:,? in [^:]*)?\W*$"
)
_HINTS_AT_A_RULE = re.compile(
    rf"\b(?:no|not|never|no(?:body|thing|where|ne|r)|neither|cannot|only|must|shall|should|may|before\w*|first|unless"
    rf"|without|until|needs?|requires?|avoid|care\w*|wary|beware|off|alone|leave|keep|stays?|instead|rather|{_ASSENT}"
    rf"|{_BANNED}|sparingly|at most|ha(?:s|ve) to|twice|easy|same|too|either|also|likewise|as well)\b|❌"
)
_ALLOWS = re.compile(
    r"^(?:✅|(?:always |only |please |just )?(?:use|run|look at|prefer)\b)"
    r"|\b(?:is|are) (?:always )?(?:fine|ok|okay|allowed)\b"
    r"|^(?:you|anyone) (?:may|can) (?!not|never|only)|\binstead$"
)
_EXEMPTS = re.compile(r"\b(?:may|can|(?:is|are) (?:exempt|excepted|(?:an|the) exception))$")
_BY_ASSENT = re.compile(
    rf"\b(?:{_ASSENT}|explicit\w*|instruct\w+|request\w*|told|tells?|says?|said|discuss\w*|necessary|needed|reason"
    r"|i|me|you|users?|maintainers?|humans?)\b"
)
_VERBS: dict[Verb, str] = {
    "change": r"(?:hand-)?(?:edit|modif|chang|touch|writ|patch|overwrit|alter|amend)"
    r"(?:e|es|ed|s|y|ies|ied|ying|ing|ten|ications?|ments?)?",
    "read": r"(?:read|open|print|view|access|cat|look)(?:s|es|ed|ing)?",
    "delete": r"(?:delet|remov)(?:e|es|ed|ing)",
    "commit": r"commit(?:s|ted|ting)?",
    "use": r"(?:us|run|call|invok|execut|pass|add|put|set|includ|introduc|import|appear|leav)"
    r"(?:e|es|ed|s|ing|ning|ting)?",
}
_VERB = re.compile("|".join(f"(?P<{name}>{pattern})" for name, pattern in _VERBS.items()))
_ENGLISH = re.compile(r"\b(?:the|and|not|never|must|only|are|is|needs?|avoid|before|first|with|without|from|for)\b")
_READING = re.compile(
    r"\b(?:read(?!-only|y)|open|quer(?:y|ie)|access|look|tell|told|view|see\b|seen|search|list|print|show"
    r"|disclos|reveal"
    r"|shar(?:e\b|ing)|brows|fetch|inspect|select|filter|scan|grep|cat\b|dump|pull|retriev|download|cop[yi]"
    r"|export|giv(?:e|ing)"
    r"|quot|confidential|private|secret|sql|peek|consult|visit|check(?:ing)? (?:on|up)|off[ -]limits|out of bounds"
    r"|us(?:e|ed|ing)\b(?! §)|touch|(?:stay|keep) (?:out|away)|business|belong|eyes only|know)"
    # With no act for a subject, "X is for managers only" restricts all use of X.
    r"|^(?!\w+ing )[^,]*\b(?:is|are) (?:only )?(?:restricted|reserved|limited|for|not for)\b"
)
# There are too many ways to say "read" to list them, so a rule must show that it is about a change.
_CHANGE = (
    r"(?:(?:re|un|over|hand-|force-)?(?:edit|modif|chang|writ|patch|alter|amend|delet|remov|eras|wip|purg|drop|truncat"
    r"|creat|add|insert|updat|upgrad|bump|replac|renam|mov|set|commit|push|merg|bas|tag|deploy|releas|publish|post"
    r"|install|start|stop|boot|kill|disabl|enabl|send|sent|email|cancel|clos|book|schedul|assign|issu|refund|pay|paid"
    r"|buy|spend|transfer|charg|waiv|grant|revok|approv|lock|archiv|upload|submit|appl|rais|lower)"
    r"(?:e|es|s|y|ies|ied|ying|[a-z]?(?:ed|ing|en))?)"
)
_CHANGING = re.compile(
    rf"(?:^|\b(?:never|not|no|be|to|may|can|before|you|avoid|ever) )(?>{_CHANGE}\b)(?!(?:,| or| and) (?!{_CHANGE}\b))"
)


class Restriction(NamedTuple):
    what: str
    """The words for the act that is forbidden or held."""
    subject: str = ""
    """The words before an active ban, which say whom or what it binds."""


def restriction(clause: str) -> Restriction | None:
    if left := _LEFT_ALONE.fullmatch(clause):
        return Restriction(f"touch {left[1] or left[2]}")
    if held := _HELD.fullmatch(clause):
        return Restriction(held[1] or held[2])
    if after := _AFTER.search(clause):
        verb = "change" if after["fixed"] else "use read change" if "limits" in after[0] else after["verb"] or ""
        return Restriction(f"{verb} {clause[: after.start()]} {clause[after.end() :]}")
    before = _BEFORE.search(clause)
    return Restriction(clause[before.end() :], clause[: before.start()]) if before else None


def may_be_about_reading(clauses: list[str]) -> bool:
    """Also where there is no clause, none that is plainly English, or a rule in words that names no change."""
    items = [clause for clause in clauses if not clause.endswith(":")] or clauses  # A lead-in names no act.
    worded = (restriction(clause) or Restriction(clause) for clause in items if "§" not in clause)
    names_a_change = all(_CHANGING.search(found.what.strip()) for found in worded)
    return not (names_a_change and any(map(_ENGLISH.search, clauses))) or any(map(_READING.search, clauses))


def leads_in(words: str) -> bool:
    """Whether a heading or a lead-in forbids or holds what is listed under it."""
    return bool(_LEADS_IN.search(words))


def hints_at_a_rule(words: str) -> bool:
    return bool(_HINTS_AT_A_RULE.search(words))


def allows(clause: str) -> bool:
    return bool(_ALLOWS.search(clause)) and not re.search(
        r"\b(?:before|first|unless|until|without|with care|sparingly|\w+ only)\b", clause
    )


def exempts(clause: str) -> bool:
    return bool(_EXEMPTS.search(clause))


def waits_for_assent(exception: str) -> bool:
    """Whether an exception is someone's word or a judgement, which no call can show."""
    return bool(_BY_ASSENT.search(exception))


def verb_of(word: str) -> Verb | None:
    found = _VERB.fullmatch(word)
    return next((verb for verb in _VERBS if found and found[verb]), None)
