"""Rules that keep an act for one role, or keep it from one."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from memguard.acts.act import Act, Answer
from memguard.conditions.clauses import bans

_WHO = r"((?:[\w/'-]+,? ){0,6}?[\w/'-]+)"
_MAY = r"(?:may|can|(?:is|are) (?:allowed|permitted)|gets? to)"
_ELSE = r" and (?:by |for )?(?:no ?(?:one|body) else|only)"
_ONLY = [
    re.compile(pattern)
    for pattern in (
        rf"(?:^|[,:] )only (?!(?:if|when|after|with|on|in|to) ){_WHO} {_MAY}\b",
        r"(?:^|[,:] )only ((?:the|an?) (?:[\w-]+ ){0,2}?[\w-]+) \w+s\b",
        rf"\b(?:only (?:be )?(?:\w+ )?by|unless you(?: are|'re)|(?:reserved|restricted) (?:to|for)) "
        rf"{_WHO}(?=$|[,.:]| \()",
        rf"\b(?:by|(?:is|are) for|(?:permitted|open|available) to) {_WHO}(?: only\b(?! to)| alone\b|{_ELSE})",
        rf"\b(?:no ?(?:one|body)|everyone) (?:but|except|other than|outside) {_WHO}(?= {_MAY}\b)",
        r"\b(?:no ?(?:one|body)|everyone) (?:but|except) (the (?:[\w-]+ )??[\w-]+)(?:$| \w+s\b)",
        r"(?:\b(?:is|are)|[:=]) (?!for )((?:[\w-]+ )?[\w-]+)[ -]only$",
        rf"^{_WHO} (?:is|are) the only \w+ (?:allowed|permitted|who)\b",
    )
]
# Only a word of rank shows that the subject of "X may not" is some callers, rather than all of them or a thing.
_RANKS = "intern|trainee|apprentice|volunteer|contractor|temp"
_JUNIORS = re.compile(
    rf"(?:^|: | \w+, )(?:an? )?({_RANKS})s? "
    r"(?:(?:may|must|shall|should|can) ?(?:not|never)|can't|(?:is|are) not (?:allowed |permitted )?to) (?!be\b)"
)
_APPROVES = re.compile(r"\b(?:approved|authori[sz]ed|confirmed|signed off|reviewed) (?:only )?by")
_STILL_BINDS = re.compile(
    r"\b(?:up to|at most|under|below|only|after|once|provided|if|needs?|must"
    r"|with \S+ (?:\S+ )?(?:approval|consent|sign-off))\b|, (?:with|on|in)\b"
)
_FILLERS = frozenset("the a an our of member members team staff role named whoever is".split())


@dataclass(frozen=True, slots=True)
class Role:
    written: str
    names: tuple[frozenset[str], ...]
    exempt: bool
    """Whether the rule spares these roles. Otherwise it binds them alone."""

    @property
    def described(self) -> str:
        return f"caller is {'not ' * self.exempt}{self.written}"

    def check(self, act: Act) -> Answer:
        held = [(role, _name(role)) for role in act.roles]
        if self.exempt:
            role = next((role for role, name in held if name in self.names), None)
            return Answer(False, f"the caller's role is {role}") if role else Answer(True, f"the {self.described}")
        if any(name & self.names[0] for _, name in held):
            return Answer(True, f"the {self.described}")
        is_other = held and not re.search(_RANKS, " ".join(act.roles).lower())
        return Answer(False, f"the caller is not {self.written}") if is_other else Answer(None)


def read_roles(clause: str) -> Iterator[Role]:
    if junior := _JUNIORS.search(clause):
        yield Role(_one(junior[1]), (_name(junior[1]),), exempt=False)
    elif found := next(filter(None, (pattern.search(clause) for pattern in _ONLY)), None):
        names = tuple(name for part in re.split(r",| or | and |/", found[1]) if (name := _name(part)))
        # In "only managers may refund, up to $50" the rest binds managers too.
        rest = clause[found.end() :]
        is_role = names and not re.search(r"\b(?:me|him|her|us|them|hand)\b|(?<!of|or|nd|.,) the ", found[1])
        if is_role and not bans(rest) and not _STILL_BINDS.search(rest) and not _APPROVES.search(clause):
            yield Role(_one(found[1]), names, exempt=True)


def _name(role: str) -> frozenset[str]:
    # Stems would make an "account" of an "accountant", and a "manager" of "management".
    words = re.findall(r"[^\W_]+", role.lower())
    return frozenset(word.removesuffix("s") for word in words if word not in _FILLERS)


def _one(who: str) -> str:
    if re.search(r"^(?:the|an?|whoever) |\b(?:or|and|of)\b", who):
        return who
    return f"{'an' if who[0] in 'aeiou' else 'a'} {re.sub(r'(?<=[^s])s$', '', who)}"
