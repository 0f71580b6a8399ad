"""Rules about where an act goes: recipients, excepted paths, environments, branches and directions."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass

from memguard.acts.act import Act, Answer
from memguard.acts.programs import changed_files, only_reads
from memguard.conditions.clauses import Condition, bans, names_what_is_allowed, permits, stands_alone
from memguard.words import lowered, terms

_NAME = r"`?[\w@~./*-]{0,80}[./][\w*-][\w./*-]{0,80}`?|`?[\w-]{1,40}/`?"
_NAMES = rf"(?P<names>(?:{_NAME})(?:(?:,| or| and) (?:{_NAME})){{0,5}})"
_LINKS = (
    r"(?: (?:of|for|those|the|our|files|ones|it|is|they|are|addresses|an|address|ending|to|at|in|under|inside)){0,4}"
)
_EXCEPTED = re.compile(
    r"\b(?:(?P<only>only(?: by email)? (?:to|in|under|with|inside))|outside|except|other than|apart from|unless"
    rf"|any(?:where|one) but){_LINKS} {_NAMES}"
)
_ONLY_THERE = re.compile(rf"\b(?P<only>to|with|in){_LINKS} {_NAMES}(?: addresses)?(?: only$| and nowhere else)")
_AT = r"\b(?:to|into|in|on|against|from)"
_MOVES = re.compile(r"\b(?:mov|transfer|tak|withdraw|cop[yi]|pay|paid|sen[dt])")
_ADDRESS = re.compile(r"(?<![\w.+-])[\w.+-]{1,64}@[\w.-]{1,100}\w")
_TO = frozenset(
    "to cc bcc recipient recipients email emails with invitees attendees into destination dest target".split()
)
_FROM = frozenset("from source src sender origin".split())
_AUDIENCES = frozenset("group groups list lists channel audience visibility".split())
_STAGES = {
    "production": "prod",
    "live": "prod",
    "prd": "prod",
    "development": "dev",
    "testing": "test",
    "stage": "staging",
}
_ENVIRONMENTS = frozenset("prod staging dev test sandbox qa preview local".split())
_SETTINGS = frozenset("env environment stage context cluster channel project db database".split())
_BRANCHES = frozenset(("main", "master", "trunk"))
_ANOTHER = {"branch": re.compile(r"[-_]"), "environment": re.compile(r"\b(?:pre|non)[-_]")}


@dataclass(frozen=True, slots=True)
class Outside:
    names: tuple[str, ...]
    """Domains, addresses or paths. A name such as `notes.md` could be a domain or a file."""

    @property
    def described(self) -> str:
        return f"{'a path' if '/' in self.names[0] else 'a recipient or path'} is outside {' and '.join(self.names)}"

    def check(self, act: Act) -> Answer:
        values = [(_words(" ".join(keys)), lowered(str(value))) for keys, value in act.arguments]
        recipients = [value for keys, value in values if keys & _TO and not keys & {"name", "reply", "from", "sender"}]
        if "/" in self.names[0] or not (recipients or any(_ADDRESS.search(value) for _, value in values)):
            return self._check_paths(act)
        # An address under any other key may be a recipient too, and a name or a link may lead anywhere.
        addresses = [
            found
            for keys, value in values
            if not (keys & _FROM and keys <= _FROM | {"email"})
            for found in _ADDRESS.findall(value)
        ]
        endings = tuple(f"{mark}{name.lower()}" for name in self.names for mark in (" " if "@" in name else "@."))
        if stranger := next((address for address in addresses if not f" {address}".endswith(endings)), None):
            return Answer(True if stranger in recipients else None, f"{stranger} is outside {' and '.join(self.names)}")
        unclear = any(_ADDRESS.sub("", value).strip(" ,;") for value in recipients)
        # A switch or a group may widen the audience.
        unclear |= any(value == "true" or keys & _AUDIENCES for keys, value in values)
        if unclear or not (recipients and addresses) or any(value.startswith("http") for _, value in values):
            return Answer(None)
        return Answer(False, f"every recipient is within {' or '.join(self.names)}")

    def _check_paths(self, act: Act) -> Answer:
        folders = tuple(f"{posixpath.normpath(name)}/" for name in self.names)
        for path in act.paths:
            if not f"{path}/".startswith(folders) or re.search(r"[$`{]|/\.[*?[]", path):
                comparable = "/" in self.names[0] and path.startswith("/") == folders[0].startswith("/")
                return Answer(True, f"{path} is outside {' and '.join(self.names)}") if comparable else Answer(None)
        # A bare word in a command may be a file too, and a command without any works on the current folder.
        operands = [
            [word for word in words[1:] if not re.fullmatch(r"-[\w-]+", word)] or ["."] for words in act.commands
        ]
        operands += [[str(value)] for keys, value in act.arguments if _words(keys[-1]) & (_TO | {"paths", "root"})]
        if not act.paths or any(posixpath.normpath(word) not in act.paths for words in operands for word in words):
            return Answer(None)
        # Other programs may write anywhere.
        if act.opaque or not all(
            only_reads(words) or changed_files(words) or words[0] == "mkdir" for words in act.commands
        ):
            return Answer(None)
        return Answer(False, f"every path is under {' or '.join(self.names)}")


@dataclass(frozen=True, slots=True)
class Target:
    """An environment or a branch."""

    kind: str
    names: frozenset[str]

    @property
    def described(self) -> str:
        return f"{self.kind} is {' or '.join(sorted(self.names))}"

    def check(self, act: Act) -> Answer:
        said = " ".join([act.tool or "", *(f"{' '.join(keys)} {value}" for keys, value in act.arguments)])
        named = self.names & _words(said)
        settings = [(keys[-1], str(value)) for keys, value in act.arguments]
        settings += [pair for words in act.commands for pair in re.findall(r" --(\w+)[= ](\S+)", " ".join(words))]
        if self.kind == "branch":
            # The branch that a merge names is the one that it takes from.
            keys = ("base", "target branch") if "merge" in (act.tool or "") else ("branch", "base", "target branch")
            shown = [value for key, value in settings if key in keys]
            for words in (words for words in act.commands if words[:2] == ("git", "push")):
                options = [word for word in words if word.startswith("-")]
                plain = all(re.fullmatch(r"-[uf]+|--force[\w-]*|--set-upstream", option) for option in options)
                shown += [word for word in words if word not in options][3:] if plain else []
            if not all(re.fullmatch(r"\w[\w./-]*", value) and value != "HEAD" for value in shown):
                shown = []
        else:
            shown = [
                value
                for key, value in settings
                if key in _SETTINGS and _words(re.split("[-_]", value)[-1]) & _ENVIRONMENTS
            ]
            if "promot" in said or any(key.startswith("env") and value not in shown for key, value in settings):
                shown = []
        if named:
            # `fix-main-menu` is not main, and `pre-prod` is not production.
            plain = any(named & _words(value) and not _ANOTHER[self.kind].search(value) for value in shown)
            return Answer(True if plain else None, f"the {self.described}")
        return Answer(False, f"the {self.kind} is {shown[0]}") if shown and len(act.commands) < 2 else Answer(None)


@dataclass(frozen=True, slots=True)
class Direction:
    way: str
    place: str

    @property
    def described(self) -> str:
        return f"it goes {self.way} {self.place}"

    def check(self, act: Act) -> Answer:
        source, goal = (
            [str(value) for keys, value in act.arguments if side & _words(" ".join(keys))] for side in (_FROM, _TO)
        )
        named, other = (goal, source) if self.way == "into" else (source, goal)
        here, there = (set(terms(self.place)) <= set(terms(" ".join(side))) for side in (named, other))
        if here:
            return Answer(True, self.described)
        return Answer(False, f"it does not go {self.way} {self.place}") if there and named else Answer(None)


def read_places(clause: str, written: str) -> Iterator[Condition]:
    """`written` is the clause with its capitals, which tell paths apart."""
    if permits(clause):
        return
    if found := _ONLY_THERE.search(clause) or _EXCEPTED.search(clause):
        before, after = clause[: found.start()], clause[found.end() :]
        is_sender = re.search(r"\b(?:from|by) (?:\S+ ){0,2}$", before)
        has_more = re.search(r"\b(?:with|if|when|after|once|on|that|which)\b", after) and found[0][:7] != "outside"
        if stands_alone(clause, *found.span()) and not (is_sender or has_more or (found["only"] and bans(before))):
            names = re.findall(_NAME, written[slice(*found.span("names"))])
            yield Outside(tuple(name.strip("`@").rstrip(".*") for name in names))
        return
    if re.search(r"\b(?:only|but|outside|except|than|unless|else\w*|without|until|before \w+ing to)\b", clause):
        return
    for kind, known in (("environment", _ENVIRONMENTS), ("branch", _BRANCHES)):
        choices = "|".join([*known, *_STAGES])
        place = re.search(rf"{_AT} (?:the (?!main (?!branch))|(?!live \w))`?({choices})\b(?![./-])", clause)
        place = place or re.search(r"\b(prod|production)\b(?= (?:data|deploy|rollout|release))", clause)
        if place and (_words(place[1]) & known) - {"test", "local"} and _is_forbidden(clause, place):
            yield Target(kind, _words(clause) & known)
    way = re.search(
        r"\b(out of|from|into) (?:the |my |our )?([a-z]{3,30})(?: account)?(?=$|,| (?:needs?|is)\b)", clause
    )
    if way and terms(way[2]) and _MOVES.search(clause, 0, way.start()) and _is_forbidden(clause, way):
        yield Direction(way[1], way[2])


def _is_forbidden(clause: str, phrase: re.Match[str]) -> bool:
    return names_what_is_allowed(clause, *phrase.span()) is False


def _words(text: str) -> frozenset[str]:
    return frozenset(_STAGES.get(word, word) for word in re.findall("[a-z]+", text.lower()))
