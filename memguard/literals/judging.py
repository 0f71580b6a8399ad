"""Tells whether an act plainly does what a ban names."""

from __future__ import annotations

import re

from memguard.acts.act import Act
from memguard.acts.programs import only_reads, operands
from memguard.literals.bans import Ban
from memguard.literals.matching import count_in, is_path, runs, touches, word_starts
from memguard.request import as_words

_NAMES_ONLY = frozenset("cd du ls stat test".split())
_DONE_BY = {"commit": (("git", "add"), ("git", "commit")), "delete": (("rm",), ("rmdir",), ("git", "rm"))}


def deed(ban: Ban, act: Act) -> str | None:
    """What the act does with a literal of the ban, as in "runs `pip`". None where it does nothing that is plain."""
    return next((f"{verb} `{literal}`" for literal in ban.literals if (verb := _does(ban, literal, act))), None)


def _does(ban: Ban, literal: str, act: Act) -> str | None:
    if ban.in_message:
        return "writes" if any(count_in(literal, message, any_case=True) for message in act.messages) else None
    if is_path(literal):
        if "change" in ban.verbs and touches(literal, act.changed_paths):
            return "changes"
        opens = not act.commands or any(command[0] not in _NAMES_ONLY for command in act.commands)
        if "read" in ban.verbs and opens and touches(literal, {*act.paths}.difference(act.changed_paths)):
            return "reads"
        for verb, starts in _DONE_BY.items():
            files = (path for one in act.commands if one[:1] in starts or one[:2] in starts for path in operands(one))
            if verb in ban.verbs and touches(literal, files):
                return f"{verb}s"
    if "use" in ban.verbs:
        if runs(literal, act, bare=ban.bare) or _ends_an_operand(literal, act):
            return "runs"
        if act.tool == as_words(literal).strip():
            return "calls"
        if literal[:3].isupper() and any(count_in(literal, _unquoted(one), any_case=True) for one in act.statements):
            return "runs"
    writes = "use" in ban.verbs or ("change" in ban.verbs and not is_path(literal))
    if writes and act.new_text and not all(path.endswith((".md", ".rst", ".txt")) for path in act.changed_paths):
        return (
            "adds" if count_in(literal, _uncommented(act.new_text, literal)) > count_in(literal, act.old_text) else None
        )
    return None


def _ends_an_operand(literal: str, act: Act) -> bool:
    """A tag such as `@next` or `:latest` is written onto the name before it."""
    doing = (command for command in act.commands if not only_reads(command))
    return bool(re.fullmatch(r"[@:]\w+", literal)) and any(w.endswith(literal) for one in doing for w in operands(one))


def _unquoted(statement: str) -> str:
    return re.sub(r"'[^']*'|--.*", "", statement)


def _uncommented(code: str, literal: str) -> str:
    """Without comments that mention the literal. What is no mere word may be a directive to a tool."""
    if literal.isalpha():
        code = re.sub(r"'[^'\n]{0,200}'|\"[^\"\n]{0,200}\"", lambda text: "" if " " in text[0] else text[0], code)
        code = re.sub(r" (?://|#) .*", "", code)
    lines = ((line, re.match(r"\s*(?://+|#+) (.*)", line)) for line in code.splitlines())
    return "\n".join(
        line
        for line, comment in lines
        if not comment or (not literal.isalpha() and literal[:4] in line[: comment.start(1) + 4])
    )


def in_scope(ban: Ban, act: Act) -> bool:
    """Whether the act shows what the ban is narrowed to, and none of its exceptions."""
    shown = word_starts(" ".join(act.changed_paths) if act.changed_paths else act.text)
    if any(shows(one, act) for one in ban.exception.literals) or word_starts(" ".join(ban.exception.words)) & shown:
        return False
    return all(
        any(shows(one, act) for one in scope.literals)
        if scope.literals
        else word_starts(" ".join(scope.words)) <= shown
        for scope in ban.scopes
    )


def shows(literal: str, act: Act) -> bool:
    """Whether the act has it as a path, a command, a key or a value."""
    if touches(literal if "/" in literal else f"*{literal}", act.paths) or runs(literal, act):
        return True
    values = " ".join(map(" ".join, act.commands)) if act.commands else act.new_text or act.text
    names = (act.tool, *(keys[-1] for keys, _ in act.arguments))
    return as_words(literal).strip() in names or count_in(literal, values, any_case=True) > 0
