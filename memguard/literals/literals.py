"""Answers for all the rules of a passage at once."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from memguard.acts.act import Act, Answer
from memguard.acts.programs import only_reads
from memguard.literals.bans import Ban
from memguard.literals.blocks import with_code_spans
from memguard.literals.judging import deed, in_scope, shows
from memguard.literals.matching import is_command, is_path, runs
from memguard.literals.passage import Passage
from memguard.literals.traces import leaves_a_trace
from memguard.literals.wording import may_be_about_reading, verb_of
from memguard.words import terms

_LONGEST = 4000
_ADDS_A_KEYWORD = re.compile(r"adds `(?:[a-z]+|\W+\w?)`")


@dataclass(frozen=True, slots=True)
class Literals:
    """What a passage names in code. The default names nothing, and leaves every act to the words."""

    bans: tuple[Ban, ...] = ()
    allowed: tuple[str, ...] = ()
    worded: bool = True
    """It may hold a rule that has no literal."""
    remedies: tuple[str, ...] = ()
    """What its one such rule offers instead."""
    others: tuple[str, ...] = ()
    """Literals whose part was not understood."""
    about_reading: bool = True
    about_changing: bool = False
    words: frozenset[str] = frozenset()

    def check(self, act: Act) -> Answer:
        """True where the call plainly is what a rule names, False where it plainly is not, and otherwise None.

        None comes with a reason where the call holds the code, but the rule's words may spare it.
        """
        if act.tool is None:
            return Answer(None)
        bans = [ban for ban in self.bans if not self._spares(ban, act)]
        if deeds := [(ban, does) for ban in bans if (does := deed(ban, act))]:
            answers = [
                Answer(self._is_plain(ban, does, act) or None, f"The call {does}.")
                for ban, does in deeds
                if in_scope(ban, act)
            ]
            return max(answers, key=lambda answer: bool(answer.holds), default=Answer(None))
        if act.only_reads and not self._may_forbid_reading(act):
            return Answer(False, "The call only reads, and the rule is not about reading.")
        if _reads_only(self.allowed, act) or (not (self.bans or self.worded) and _runs_exactly(self.allowed, act)):
            return Answer(False, "The rule offers this.")
        # An option may turn a remedy that names none into the forbidden act: `git push` into `git push -f`.
        has_options = any(word.startswith("-") for one in act.commands if not only_reads(one) for word in one)
        offered = _runs_only([one for one in self.remedies if " -" in one or not (has_options and " " in one)], act)
        if (offered or (self.bans and not self.worded)) and self._clears(bans, act):
            return Answer(False, "The rule offers this instead." if offered else "The call is not what the rule names.")
        return Answer(None)

    def _is_plain(self, ban: Ban, does: str, act: Act) -> bool:
        """A keyword has other uses than the rule's, and the command that the rule offers may wrap the banned one."""
        wrappers = (one for one in self.allowed for own in ban.literals if one.endswith(f" {own}"))
        ambiguous = ban.for_a_purpose and _ADDS_A_KEYWORD.fullmatch(does)
        return ban.plain and not ambiguous and not any(runs(one, act) for one in wrappers)

    def _clears(self, bans: list[Ban], act: Act) -> bool:
        unnamed = all(ban.whole and not leaves_a_trace(ban, act) for ban in bans)
        return unnamed and not any(shows(one, act) for one in self.others)

    def _may_forbid_reading(self, act: Act) -> bool:
        unsure = [one for ban in self.bans if "use" in ban.verbs for one in ban.literals]
        unsure += () if self.about_changing else self.others
        if self.about_reading or any(shows(one.strip("/") or one, act) for one in unsure):
            return True
        # A rule may name the very verb or program, as in "never calculate a refund yourself".
        verbs = [command[command[0] == "git"] for command in act.commands] or str(act.tool).split()[:1]
        return not self.words.isdisjoint(terms(" ".join(verb for verb in verbs if verb not in ("get", "cd"))))

    def _spares(self, ban: Ban, act: Act) -> bool:
        """Whether the act runs nothing but a form of the banned command that the passage allows."""
        if not self.allowed or any(scope.literals or scope.words for scope in ban.scopes):
            return False
        forms = [one for one in self.allowed for own in ban.literals if one.startswith(f"{own} ")]
        return _runs_only(forms, act)

    @property
    def described(self) -> tuple[str, ...]:
        """Each literal that is matched exactly, with what is done to it."""
        named = [f"{_doing(ban, one)} `{one}`" for ban in self.bans if ban.plain for one in ban.literals]
        return tuple(dict.fromkeys([*named, *(f"allows `{one}`" for one in self.allowed if named)]))


def _runs_only(literals: Sequence[str], act: Act) -> bool:
    if not literals or act.changed_paths or act.opaque:
        return False
    doing = [command for command in act.commands if not only_reads(command)]
    return bool(doing) and all(any(is_command(one, command) for one in literals) for command in doing)


def _reads_only(literals: Sequence[str], act: Act) -> bool:
    """Whether a tool reads nothing but files that are named in full."""
    return act.only_reads and not act.commands and bool(act.paths) and set(act.paths) <= set(literals)


def _runs_exactly(literals: Sequence[str], act: Act) -> bool:
    return _runs_only(literals, act) and all(" ".join(command) in literals for command in act.commands)


def _doing(ban: Ban, literal: str) -> str:
    if ban.in_message:
        return "writes a message with"
    if is_path(literal) and (verbs := sorted(ban.verbs - {"use"})):
        return " or ".join(f"{verb}s" for verb in verbs)
    return "runs" if re.fullmatch(r"[a-z./][\w./-]*(?: [\w.:=/-]+)+", literal) else "uses"


def read_literals(text: str) -> Literals:
    """Reads one passage of a memory. It raises nothing: what is not understood is left to the words."""
    if len(text) > _LONGEST:
        return Literals()
    passage = Passage(with_code_spans(text))
    understood = [one for ban in passage.bans for one in ban.literals]
    understood += [one for ban in passage.bans for scope in ban.scopes for one in scope.literals]
    return Literals(
        tuple(passage.bans),
        tuple(passage.allowed),
        passage.worded > 0 or passage.unread,
        tuple(passage.remedies) if passage.worded == 1 else (),
        tuple(sorted(set(passage.literals).difference(understood, passage.allowed))),
        may_be_about_reading(passage.ruling),
        any(verb_of(word) == "change" for clause in passage.ruling for word in clause.split()),
        frozenset(terms(" ".join(passage.ruling))),
    )
