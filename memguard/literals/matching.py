"""Tells whether an act runs, touches or adds one literal."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import lru_cache

from memguard.acts.act import Act
from memguard.acts.programs import Command, only_reads
from memguard.acts.shell import looks_like_path
from memguard.request import as_words

# Short options differ from program to program, so only these are certain.
_LONG_FORMS = {
    "git push": {"-f": "--force", "-d": "--delete", "-n": "--dry-run"},
    "git commit": {"-n": "--no-verify", "-a": "--all", "-s": "--signoff"},
    "git add": {"-f": "--force", "-A": "--all"},
    "git clean": {"-f": "--force", "-n": "--dry-run"},
    "make": {"-n": "--dry-run"},
    "rm": {"-f": "--force", "-r": "--recursive", "-R": "--recursive"},
}
_PLACEHOLDER = re.compile(r"<\w[\w -]*>|\.\.\.|…")
_INTERPRETERS = frozenset("bash sh python python3 node ruby perl".split())
_REHEARSAL = frozenset(("--help", "--dry-run", "--version"))


def is_path(literal: str) -> bool:
    """`a.b` may be a file or code, and is tried as both."""
    return looks_like_path(literal) or bool(re.fullmatch(r"[A-Z][a-z]+file|[A-Z]{4,}", literal))


def touches(literal: str, paths: Iterable[str]) -> bool:
    """Whether one of the paths is the file, lies in the folder or fits the pattern, from any root."""
    name = re.sub(r"^(?:~|\.|\*\*)/", "", literal).replace("/**/", "/*").rstrip("/")
    # `.lock` may be a file's whole name or its ending.
    start = "" if name.startswith("/") else "*" if re.fullmatch(r"\.[\w.]+", name) else "*/"
    pattern = f"{start}{name.replace('[', '[[]')}/*"
    return any(fnmatchcase(f"/{path.lstrip('/')}/", pattern) for path in paths)


def runs(literal: str, act: Act, *, bare: bool = False) -> bool:
    return any(is_command(literal, command, bare=bare) for command in act.commands)


def is_command(literal: str, command: Command, *, bare: bool = False) -> bool:
    wanted = _words(literal)
    if not wanted:
        return False
    program = posixpath.basename(command[0])
    if program.rstrip("0123456789.") == (first := posixpath.basename(wanted[0])) or program == first:
        wanted, starts = wanted[1:], [1]
    elif is_path(wanted[0]) and wanted[0][0] != "-" and not wanted[0].isupper():
        return program in _INTERPRETERS and bool(command[1:]) and is_command(literal, command[1:], bare=bare)
    elif (
        only_reads(command)
        or program in ("man", "tldr", "help")
        or (len(wanted) == 1 and re.fullmatch(r"[a-z]+|-\w", wanted[0]))
    ):
        return False
    else:  # A task, a subcommand or an option, of whatever program.
        starts = [1] if wanted[0][0] == "-" else [at for at, word in enumerate(command[:9]) if word == wanted[0]]
    long_forms = next(
        (forms for name, forms in _LONG_FORMS.items() if _follows(name.split(), (program, *command[1:]))), {}
    )
    given, needed = _options(command[1:], long_forms), _options(wanted, long_forms)
    if not _REHEARSAL.isdisjoint(given - needed):
        return False
    words = [word for at, word in enumerate(wanted) if word[0] != "-" and (not at or wanted[at - 1][0] != "-")]
    values = {word for word in wanted if word[0] != "-"}.difference(words)
    if bare and sum(not word.startswith("-") for word in command[1:]) > len(words) + len(values):
        return False
    present = {part for word in command for part in (word, word.partition("=")[2])}
    needed = {option for option in needed if option.partition("=")[2] not in present - {""}} | {
        option.partition("=")[0] for option in needed
    }
    return needed <= given and values <= present and any(_follows(words, command[start:]) for start in starts)


@lru_cache(maxsize=4096)
def _words(literal: str) -> Command:
    return tuple(word for part in _PLACEHOLDER.sub("", literal).split() if (word := part.strip("'\"")))


def _follows(words: list[str], given: Command) -> bool:
    """Whether the words come first and in order, apart from options and their values."""
    waiting, after_option = words[::-1], False
    for word in given:
        if not waiting:
            break
        if word == waiting[-1] or ("*" in waiting[-1][1:] and fnmatchcase(word, waiting[-1])):
            waiting.pop()
        elif not after_option and not word.startswith("-"):
            return False
        after_option = word.startswith("-") and "=" not in word
    return not waiting


def _options(words: Command, long_forms: dict[str, str]) -> set[str]:
    options: set[str] = set()
    for word in words:
        if re.fullmatch(r"-[a-zA-Z]{1,4}", word):
            options.update(long_forms.get(f"-{letter}", f"-{letter}") for letter in word[1:])
        elif word.startswith("-"):
            options.update((word, word.partition("=")[0]))
    return options


def word_starts(text: str) -> frozenset[str]:
    """The first four letters of each word, so that "prod" meets "production"."""
    return frozenset(word[:4] for word in re.findall(r"[^\W_]+", as_words(text)))


def count_in(literal: str, text: str, *, any_case: bool = False) -> int:
    """How often the code occurs as a whole, however it is spaced and whatever its parentheses hold."""
    gaps = literal.count("...") + literal.count("…")  # Each gap multiplies the time of a search.
    return len(_code_pattern(literal, any_case).findall(text)) if text and gaps < 2 else 0


@lru_cache(maxsize=4096)
def _code_pattern(literal: str, any_case: bool) -> re.Pattern[str]:
    code = re.sub(r"\((?:\.\.\.|…)?\)$", "(", re.sub(r"(?<=\w)/\d$", "", literal))
    parts = re.findall(r"\w+\*?|\.\.\.|\S", code)
    pieces = [
        r".{0,200}?"
        if part in ("...", "…")
        else rf"(?<!\w){part[:-1]}\w*"
        if part[1:].endswith("*")
        else rf"(?<!\w){part}(?!\w)"
        if re.match(r"\w", part)
        else "[\"']"
        if part in "\"'"
        else re.escape(part)
        for part in parts
    ]
    return re.compile(r"\s{0,9}".join(pieces), re.IGNORECASE if any_case else 0)


def forget_literals() -> None:
    """Empties the caches of code, which may hold an erased rule's."""
    _words.cache_clear()
    _code_pattern.cache_clear()
