"""Walks through a passage, and sorts its clauses into bans, remedies and rules in words."""

from __future__ import annotations

import re
from dataclasses import replace

from memguard.literals import wording
from memguard.literals.bans import Ban, names_a_purpose, read_ban
from memguard.literals.matching import is_path
from memguard.literals.spans import MARK, ONE_FOR_ANOTHER, marked, sentences, without_heading

_LIST = re.compile(r"§\d+(?:(?:,? (?:and|or) |, )§\d+)*")
_OPENING = re.compile(r"(?:in|inside|within|under|on|against|for|if|when|while|once|during|after) [^,:]{1,80}[,:]")
_NARROWING = re.compile(r"\b(?:in|inside|under|on|against) [^,:]*|§\d+ only")
_OFFER = re.compile(r"^(?:always |only |just |please )?(?:use|run) | instead$|(?<=\d) to [a-z ]+$")
_OFFERS_A_LIST = re.compile(r"\b(?<!not )(?<!never )(?:use|run|do) th(?:is|ese) instead: (?=§)")
_REASON = ("because", "since", "which", "as it", "as they", "as th")
_REMARK = (*_REASON, "it ", "it's ", "they ", "this ", "that ", "these ", "we ", "our ")


def _may_be_a_rule(clause: str, *, follows_rule: bool) -> bool:
    """What follows a rule in its sentence may go on with it, unless it gives a reason."""
    if follows_rule and clause.startswith(_REASON):
        return False
    return wording.hints_at_a_rule(clause) or (follows_rule and not clause.startswith(("it ", "it's ", "they ")))


class Passage:
    """What its clauses turned out to be. Each is read with the lead-in and the literals that came before it."""

    def __init__(self, text: str) -> None:
        plain, self.literals = marked(text)
        body, heading = without_heading(plain)
        self.bans: list[Ban] = []
        self.allowed: list[str] = []
        self.worded = 0
        """How many clauses may be a rule that has no literal."""
        self.unread = False
        """A clause was not understood, and may be a rule in any words."""
        self.remedies: list[str] = []
        self.ruling: list[str] = []
        """The clauses of each sentence that may be a rule, without its remedy."""
        self._earlier: list[int] = []
        self._listed = wording.leads_in(heading)
        self._setting: list[str] = _NARROWING.findall(heading) if self._listed else []
        self.ruling += [heading] if self._listed else []
        self._under_rule = False
        self._just_forbade = self._has_purpose = False
        self._is_list = "\n" in body
        # A list's first line is its lead-in, with or without a colon.
        body = re.sub(r"\A([^\n]*[^\n:.])\.?\n", r"\1:\n", body)
        for clauses in sentences(_OFFERS_A_LIST.sub("use ", body)):
            self._read_sentence(clauses)
        # In "use tabs, not spaces" the words may be no programs, so they cannot settle that a call is harmless.
        for pair in ONE_FOR_ANOTHER.finditer(text):
            self.worded += 1
            self.remedies.append(pair[2])

    def _read_sentence(self, clauses: list[str]) -> None:
        opening = _OPENING.match(clauses[0] + ",")
        if opening and wording.restriction(opening[0]):
            opening = None
        setting = [opening[0]] if opening else []
        if opening and clauses[-1].endswith(":"):
            self._setting.append(opening[0])
        elif opening:
            clauses = [clauses[0][opening.end() :].strip(), *clauses[1:]]
        starts_item, earlier, rules = True, self._earlier, False
        self._just_forbade = self._has_purpose = False
        for clause in filter(None, clauses):
            if not clauses[0].startswith("prefer"):
                # What is passed over for a forbidden act is its remedy.
                clause = re.sub(r"^(?:instead of|rather than) ", "use " if self._just_forbade else "not ", clause)
            if clause.endswith(":") and wording.leads_in(clause) and not MARK.search(_NARROWING.sub("", clause)):
                self._listed = True
                self._setting += _NARROWING.findall(clause)
                rules = True
            else:
                rules |= self._read_clause(clause, setting, starts_item=starts_item, follows_rule=rules)
            starts_item = clause.endswith(":")
        if not rules and clauses[0].startswith("only "):
            self.worded += 1  # It forbids whatever it does not name.
        self._under_rule |= rules and clauses[-1].endswith(":")
        if rules or self._under_rule:
            self.ruling += [*setting, *(clause for clause in clauses if not wording.allows(clause))]
        if self._earlier is earlier:
            self._earlier = []

    def _except_paths(self, clause: str) -> None:
        """In "never call X; files under Y may", Y is an exception to the ban before it."""
        ban, named = self.bans[-1], (self.literals[int(number)] for number in MARK.findall(clause))
        if paths := tuple(one for one in named if "/" in one and is_path(one)):
            self.bans[-1] = replace(ban, exception=replace(ban.exception, literals=(*ban.exception.literals, *paths)))

    def _read_clause(self, clause: str, setting: list[str], *, starts_item: bool, follows_rule: bool) -> bool:
        """Returns whether it is, or may be, a rule."""
        found = wording.restriction(clause)
        if not found and self._listed and starts_item and clause[0] != "✅":
            found = wording.Restriction(clause)
        self._listed &= self._is_list
        follows_ban, self._just_forbade = self._just_forbade, bool(found)
        self._has_purpose |= starts_item and not found and not clause.endswith(":") and names_a_purpose(clause)
        if follows_ban and not found and self.bans and wording.exempts(clause):
            self._except_paths(clause)
        if lists := _LIST.findall(clause):
            self._earlier = [int(number) for number in MARK.findall(lists[0])] if len(lists) == 1 else []
        # Where a ban has a literal of its own, one in its subject says where it holds.
        subject = [found.subject] if found and "§" in found.what and "§" in found.subject else []
        if found and (ban := read_ban(found, self.literals, self._earlier, [*self._setting, *setting, *subject])):
            self.bans.append(replace(ban, for_a_purpose=self._has_purpose))
        elif not found and wording.allows(clause):
            named = [self.literals[int(number)] for number in MARK.findall(clause)]
            self.allowed += named
            self.unread |= not named
            if self.worded and (follows_rule or clause.endswith("instead")) and _LIST.fullmatch(_OFFER.sub("", clause)):
                self.remedies += named
            return False
        elif found or _may_be_a_rule(clause, follows_rule=follows_rule):
            self.worded += 1
        else:
            self.unread |= "§" not in clause and not clause.endswith(":") and not clause.startswith(_REMARK)
            return False
        return True
