"""What the common programs of a shell do with their arguments."""

from __future__ import annotations

import re
from itertools import pairwise

Command = tuple[str, ...]

TEXT_ONLY = frozenset(("echo", "printf"))
_PATTERN_FIRST = frozenset("grep egrep fgrep rg sed jq awk".split())
_READERS = frozenset(
    """basename cat cd cmp column comm cut df diff dirname du echo egrep false fd fgrep file find grep head jq less ls
    more nl od printf ps pwd realpath rg sed sort stat strings tail test tr tree true type uname uniq wc which
    whoami xxd""".split()
)
_GIT_READERS = frozenset("blame describe diff grep log ls-files rev-parse shortlog show status".split())
# Options by which a program that otherwise only reads changes a file or runs another.
_WRITING_OPTIONS = {
    "fd": r"-\w*[xX]|--exec",
    "file": r"-\w*C|--comp",
    "find": r"-(delete|exec|ok|fprint|fls)",
    "git": r"--(out|op|ext)|-\w*O",
    "less": r"-\w*[oO]|--(log|LOG)|\+",
    "rg": r"--(pre|hostname-bin)",
    "sed": r"-(?![nEr]+$)",
    "sort": r"-\w*o|--(o|co)",
    "tree": r"-\w*[oR]",
}
_SED_PRINTS = re.compile(r"(?:(?:\d+|\$|/[^/\\]*/),?){0,2}[pdq]|s/[^/\\]*/[^/\\]*/[gip]*")
_CHANGES_ALL = frozenset("rm rmdir unlink mv touch truncate tee shred".split())
_MESSAGE_FLAG = re.compile(r"-[a-z]?m|--(?:message|title|body|trailer)")


def operands(command: Command) -> list[str]:
    """The arguments that may be files: no options, search patterns or messages."""
    if command[0] in TEXT_ONLY:
        return []
    said = set(messages(command))
    words = [word for word in command[1:] if word and not word.startswith("-") and word not in said]
    return words[2:] if command[:2] == ("git", "grep") else words[command[0] in _PATTERN_FIRST :]


def messages(command: Command) -> list[str]:
    """What a commit, a tag or a pull request would say."""
    if command[0] not in ("git", "gh", "glab", "hg", "jj"):
        return []
    joined = [word.partition("=") for word in command]
    return [value for flag, _, value in joined if value and _MESSAGE_FLAG.fullmatch(flag)] + [
        word for flag, word in pairwise(command) if _MESSAGE_FLAG.fullmatch(flag)
    ]


def only_reads(command: Command) -> bool:
    program, rest = command[0], command[1:]
    if program not in _READERS and not (program == "git" and rest and rest[0] in _GIT_READERS):
        return False
    # A variable may hold any option.
    if (writing := _WRITING_OPTIONS.get(program)) and any(re.match(rf"{writing}|[$`]", word) for word in rest):
        return False
    if program == "sed":
        return bool(_SED_PRINTS.fullmatch(next((word for word in rest if not word.startswith("-")), "")))
    # These two write to their second operand.
    return program not in ("uniq", "xxd") or len(operands(command)) + rest.count("-") < 2


def changed_files(command: Command) -> list[str]:
    """The files that it is sure to change. Other programs may change files too."""
    program, files = command[0], operands(command)
    if program in ("sed", "perl") and any(re.match(r"-[a-zA-Z]{0,3}i|--in-place", word) for word in command):
        return files[program == "perl" :]
    if command[:2] in (("git", "rm"), ("git", "mv")):
        return files[1:]
    return files if program in _CHANGES_ALL else files[-1:] if program in ("cp", "rsync") else []
