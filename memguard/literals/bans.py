"""Reads which literals one restriction names, and what must not be done with them."""

from __future__ import annotations

import re
from dataclasses import dataclass

from memguard.literals.matching import is_path
from memguard.literals.wording import Restriction, Verb, verb_of, waits_for_assent

_EXCEPTION = re.compile(r"\b(?:except|unless|without|until|apart|other than|outside|between|but|save)\b")
_EXAMPLE = re.compile(r"\b(?:such as|e\.g\.|like|for example|for instance|including|etc)(?!\w)")
_POINTS_BACK = re.compile(r"\b(?:(th(?:at|is|ose|ese) (?:files?|folders?|director(?:y|ies))|there)|them|it)\b")
_MESSAGE = re.compile(r"\b(?:commit|pr|pull request) (?:messages?|subjects?|titles?|descriptions?)|\btrailers?")
_EVERYWHERE = re.compile(r" (?:in|to|on|against) (?:any|every) \w+(?: \w+s)? *$")
_TOKEN = re.compile(r"§\d+|[^\W_]+(?:['-]\w+)*")
_PLACES = frozenset("in into under inside within on against to for from at over with".split())
# Words that neither narrow an act nor add another.
_EMPTY = _PLACES | frozenset(
    """a an the any anything anywhere everything everywhere ever all of or and nor by be made you your yourself hand
    manual manually direct directly straight file files folder folders directory directories contents command commands
    flag option tool task function new code please ending named called either too as well here again circumstances
    reason time case cost place bare plain raw whatsoever repo repository project this my our""".split()
)
_STATES = frozenset("if when while once after during where whose".split())


@dataclass(frozen=True, slots=True)
class Mention:
    literals: tuple[str, ...] = ()
    words: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Ban:
    literals: tuple[str, ...]
    verbs: frozenset[Verb]
    plain: bool
    """Whatever does this with one of the literals, within the scopes, is the act."""
    whole: bool
    """Nothing else is the act."""
    in_message: bool
    bare: bool
    """A command is meant only where it is given no operands."""
    scopes: tuple[Mention, ...]
    """The act must show each, as in "under `src/`" or "against production"."""
    exception: Mention
    for_a_purpose: bool = False
    """It is the other half of a sentence such as "compare floats with X, not Y", and holds only for that purpose."""


def read_ban(found: Restriction, literals: list[str], earlier: list[int], setting: list[str]) -> Ban | None:
    """None where it names no literal.

    `earlier` numbers the literals that "it" would stand for, and `setting` has the phrases that narrow it from outside.
    """
    words, exception = [*_EXCEPTION.split(found.what, maxsplit=1), ""][:2]
    words = words if exception else _EVERYWHERE.sub("", words)
    if "§" not in words and (pointer := _POINTS_BACK.search(words)):
        meant = [f"§{number}" for number in earlier if not pointer[1] or is_path(literals[number])]
        words = _POINTS_BACK.sub(" or ".join(meant), words, count=1)
    tokens = _TOKEN.findall(_EXAMPLE.sub(" with ", _MESSAGE.sub(" ", re.sub(r"(?<=\d) §", " with §", words))))
    first = next((place for place, token in enumerate(tokens) if token[0] == "§"), None)
    if first is None:
        return None
    end = next((place for place in range(first, len(tokens)) if tokens[place] in _PLACES), len(tokens))
    lead, named, scope = tokens[:first], _mention(tokens[first:end], literals), tokens[end:]
    verbs = frozenset(filter(None, map(verb_of, lead))) or frozenset(filter(None, map(verb_of, named.words)))
    last = next((word for word in reversed(lead) if word != "the"), "")
    if verbs == {"use"} and last in ("to", "in", "into", "under") and all(map(is_path, named.literals)):
        verbs = frozenset(("change",) if {"add", "adding", "put", "putting"} & {*lead} else ())
    if "delete" in verbs and not all(map(is_path, named.literals)):
        verbs -= {"delete"}
    unknown = [word for word in lead if word not in _EMPTY and verb_of(word) not in verbs]
    trailing = [word for word in named.words if not verb_of(word)]
    alternatives = "or" in tokens[first:end]
    # "Silencing the compiler with X" is any use of X, and "edit or rename X" is at least any edit.
    by_means = lead[-1:] in (["with"], ["via"], ["through"], ["using"]) and verbs <= {"use"} and len(unknown) < 3
    by_means &= not named.literals[0].startswith("-")  # In "pushing with `--all`", other programs keep that option.
    among_verbs = bool(verbs) and "or" in lead and len(unknown) < 3 and (lead[-1] in unknown or bool(verb_of(lead[-1])))
    # With no verb, "not in X" says where, and "X twice" or "X locally" says how.
    placed = not verbs and not _PLACES.isdisjoint(lead[-2:]) and not by_means
    narrowed = len(trailing) > 1 or any(word.endswith(("ly", "ed", "twice", "together")) for word in trailing)
    # "Modules under X" are just what lies under X, and "the lock file (X)" is X.
    contents = bool(verbs - {"use"}) and (
        (
            len(unknown) == 1
            and lead[-2:-1] == unknown
            and lead[-1] in _PLACES
            and named.literals[0].endswith("/")
            and unknown[0].endswith("s")
        )
        or (f"({tokens[first]}" in words and "delete" not in verbs)
    )
    # Only the model can tell whether a call is "a dry run" or "for doctests".
    excepted_in_words = bool(exception.strip()) and "§" not in exception and not waits_for_assent(exception)
    return Ban(
        named.literals,
        verbs or frozenset(("use",)),
        plain=(not unknown or by_means or among_verbs or contents)
        and not placed
        and not excepted_in_words
        and all(len(literal) > 1 for literal in named.literals)
        and (not narrowed or alternatives)
        and _STATES.isdisjoint(tokens),
        whole=not (
            unknown
            or _EXAMPLE.search(words)
            or len(trailing) > 1
            or (trailing and ("or" in tokens or "and" in tokens))
            or "or" in scope
            or placed
        ),
        in_message=bool(_MESSAGE.search(words)),
        bare="bare" in lead or "plain" in lead,
        scopes=tuple(_mention(part, literals) for part in (scope, *map(_TOKEN.findall, setting))),
        exception=_mention(_TOKEN.findall(exception), literals),
    )


def names_a_purpose(clause: str) -> bool:
    words = (word for word in _TOKEN.findall(clause) if word[0] != "§" and word not in _EMPTY)
    return any(verb_of(word) != "use" and word not in ("always", "only", "prefer") for word in words)


def _mention(tokens: list[str], literals: list[str]) -> Mention:
    return Mention(
        tuple(literals[int(token[1:])] for token in tokens if token[0] == "§"),
        tuple(token for token in tokens if token[0] != "§" and token not in _EMPTY),
    )
