"""Tells whether an act may do what a ban names in a way that is not plain: by another tool, option or spelling."""

from __future__ import annotations

import re

from memguard.acts.act import Act
from memguard.acts.programs import TEXT_ONLY, messages, only_reads
from memguard.literals.bans import Ban
from memguard.literals.matching import count_in, is_path, touches, word_starts

# A variable's setting, or a line that feeds text to a program.
_FED = re.compile(r"\b\w+=\S*|(?:<<|\b(?:echo|printf) )[\s\S]*")
_SWEEPS = re.compile(r"grep|\brg\b|search|[*?$]")


def leaves_a_trace(ban: Ban, act: Act) -> bool:
    if act.opaque or ("commit" in ban.verbs and word_starts(act.text) & word_starts("git commit")):
        return True
    # Text may reach a file or a message under any key or option.
    values = " ".join(str(value) for _, value in act.arguments)
    if ban.in_message:
        unseen = re.search(r"[$`]| -F| --file", values) or not act.messages
        return bool(unseen and "commit" in act.text) or any(
            count_in(one, values, any_case=True) for one in ban.literals
        )
    return any(_trace(ban, literal, act) for literal in ban.literals)


def _trace(ban: Ban, literal: str, act: Act) -> bool:
    # What is no command may be a marker in a message, and what looks like a file may be a setting.
    marker = not re.match(r"[a-z./-]", literal) and any(count_in(literal, message) for message in act.messages)
    if marker or ("/" not in literal and count_in(literal, f"{act.old_text}\n{act.new_text}")):
        return True
    # A folder above it, or a pattern, may take a file in.
    paths = {path.lower() for path in (*act.paths, *act.changed_paths)} if is_path(literal) else ()
    name = re.sub(r"\{.*\}", "*", literal.lower().lstrip("/"))
    kin = [name, f"{name}.*"] if name.startswith(".") else [name]  # `.env` may stand for `.env.local` too.
    if any(path == "." or any(touches(one, [path]) for one in kin) or touches(path, [name]) for path in paths):
        return True
    if "use" not in ban.verbs and is_path(literal):
        # A program may change files that it does not name, and a search may read them.
        if not all(map(only_reads, act.commands)) or ("read" in ban.verbs and _SWEEPS.search(act.text)):
            return True
        return bool(act.commands or not act.paths) and word_starts(literal) <= _doing(ban, act)
    if not ban.verbs <= {"use", "commit"} and (act.changed_paths or act.statements):
        return True  # The value of a setting can change where its name does not show.
    if act.changed_paths and not act.commands:
        name = max(re.findall(r"[^\W_]+", literal.lower()), key=len, default="")
        return not act.new_text or name in act.new_text.lower()
    return _may_run(literal, act, _doing(ban, act))


def _may_run(literal: str, act: Act, shown: frozenset[str]) -> bool:
    program, *rest = literal.split()
    initials = {word.lstrip("-")[:1] for word in (program, *rest) if word.startswith("-")}
    given = [word for command in act.commands if not only_reads(command) for word in command[1:]]
    # An option may be given in its other length, or as a sign before an operand.
    letters = {letter for word in given if word[:1] == "-" for letter in (word[2:3] if word[1:2] == "-" else word[1:])}
    # A tool of another name may do what a command does.
    if rest and not act.commands and not act.only_reads:
        return True
    if initials & letters or any(word.startswith(("+", "$")) for word in given):
        return True
    if not (rest and program.isalpha() and program.islower() and act.commands):
        return not word_starts(literal) or bool(word_starts(literal) & shown)
    own = [command for command in act.commands if command[0] == program]
    # A short subcommand may be another name for the same, as in `npm i`.
    if any(len(word) < 3 and word.isalpha() for command in own for word in command[1:4]):
        return True
    if initials and own and not _FED.search(act.text) and not any(re.search("^[-:]| ", word) for word in given):
        return False
    return bool(word_starts(" ".join(rest)) & shown) or any(len("".join(command[1:2])) < 3 for command in own)


def _doing(ban: Ban, act: Act) -> frozenset[str]:
    """The act's words, without those that only mention something."""
    if not act.commands:
        return word_starts(f"{act.text} {act.description}")
    kept = [one for one in act.commands if one[0] not in TEXT_ONLY and ("read" in ban.verbs or not only_reads(one))]
    said = {message for one in kept for message in messages(one)}
    words = [word for one in kept for word in one if word not in said]
    return word_starts(" ".join([*words, act.new_text, *(() if act.only_reads else _FED.findall(act.text))]))
