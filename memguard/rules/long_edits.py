"""Has a line of a long edit judged as an edit by itself, where it holds code that a rule bans in some cases."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from memguard import limits
from memguard.acts.act import Act, Argument
from memguard.index.view import View
from memguard.literals.matching import count_in, is_path

_MOST_LINES = 4
_AROUND = 120  # Characters. A generated file may be one line.


def lines_with_banned_code(act: Act, view: View) -> list[Act]:
    """A plain ban needs no model, and is matched in the whole edit."""
    if len(act.text) <= limits.WHOLE_CALL_CHARACTERS or not act.new_text or act.commands:
        return []
    old = set(map(str.strip, act.old_text.splitlines()))
    added = [line for line in map(str.strip, act.new_text.splitlines()) if line not in old]
    rules = (rule for index in view.rules for rule in index.rules if view.state_of(rule.entry).in_force)
    bans = (ban for rule in sorted(rules, key=lambda rule: -rule.strictness.precedence) for ban in rule.literals.bans)
    banned = dict.fromkeys(code for ban in bans for code in ban.literals if "use" in ban.verbs or not is_path(code))
    lines = dict.fromkeys(_first_with(code, added, act.new_text) for code in banned)
    return [_only(act, line) for line in islice(filter(None, lines), _MOST_LINES)]


def _first_with(code: str, lines: Sequence[str], whole: str) -> str:
    word = max(re.findall(r"\w+", code), key=len, default=code)
    line = next((line for line in lines if word in line and count_in(code, line)), "") if word in whole else ""
    return line[max(0, line.find(word) - _AROUND) :][: 2 * _AROUND]


def _only(act: Act, line: str) -> Act:
    arguments = (Argument(("content",), line), *(Argument(("path",), path) for path in act.changed_paths[:1]))
    text = f"{act.tool}: {', '.join(f'{keys[0]} {value}' for keys, value in arguments)}"
    return replace(act, text=text, arguments=arguments, old_text="", new_text=line)
