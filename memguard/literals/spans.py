"""Finds what is code in a passage, and cuts the rest into clauses."""

from __future__ import annotations

import re
from collections.abc import Iterator

MARK = re.compile(r"§(\d+)")
"""Stands for a literal in a clause, with its number."""

_WORD = r"(?!(?:and|or|with|without|the|an?|in|on|to|it|is|by|for)\b)[a-z][\w:-]{0,30}"
_FLAG = r"--?[a-zA-Z][\w=-]{0,40}"
_CODE = re.compile(
    rf"""`([^`\n]{{1,200}})`
    | (?<![\w./~@:-])(
        (?:(?:(?<=[Rr]un\ )|(?<=[Uu]se\ )|(?<=running\ )|(?<=using\ )|(?=git\ ))(?:{_WORD}\ ){{1,3}})?
          {_FLAG}(?:\ {_FLAG})*
        | (?<=[Rr]un\ )git(?:\ {_WORD}){{1,2}}(?=[.,;]|$)
        | [~.]{{0,2}}/[\w.*/-]*[\w*/]
        | [\w.*-]{{1,60}}/(?:[\w.*-]{{1,60}}/){{0,9}}(?:[\w*-]{{0,60}}\.[a-z]+|(?![\w$<{{]))
        | \*?\.[a-z][\w.]*\w | [a-z]+(?:_[a-z]+)+(?![\w.]\w) | [A-Z][a-z]+(?:-[A-Za-z]+)+(?=\ trailer)
    )""",
    re.VERBOSE,
)
# In "use uv, never pip" the bare words may be programs.
ONE_FOR_ANOTHER = re.compile(
    r"(?i:\b(use|run)) `?([a-z]\w+)`?(?:,? | \()(?i:(?:and )?(never|not))(?: use)? "
    r"([a-z]\w+(?:(?:,? or |/|, (?=\w+,? or ))[a-z]\w+){0,3})(?:\)|(?= ?[.;(]|$))"
)
_HEADING = re.compile(r"(?<=\s)\(((?:[^()]|\([^()]*\))*)\)$")
_SENTENCE_END = re.compile(r"(?<!\be\.g)(?<!\bi\.e)[.!?] |\n|(?=[✅❌])")
_CLAUSE_END = re.compile(
    r"; | [—–-] |—|,? (?:but(?= (?:never|do|no|you|it)\b)|so(?! that)) |,? (?=(?:because|since|which)\b)"
    r"|, (?:and |but |or )?(?=(?:as|it|it's|they|that|this|you|we|i|even|use|never|not|do not|no|nothing)\b)"
    r"|, and (?=§\d+ [a-z]|[a-z])| and (?=never|do not|always)|,? (?=instead of|rather than)"
)


def marked(text: str) -> tuple[str, list[str]]:
    """The text in lower case with a mark for each literal, and the literals."""
    literals: list[str] = []

    def mark(found: re.Match[str]) -> str:
        literals.append((found[1] or found[2]).strip() or "`")
        return f"§{len(literals) - 1}" + " " * found.string[found.end() : found.end() + 1].isdigit()

    text = ONE_FOR_ANOTHER.sub(_as_code, text.replace("§", "").replace("’", "'"))
    text = _CODE.sub(mark, re.sub(r"(?<![\w/*`])\*\*(?=[\w`])|(?<=[\w.:!`])\*\*(?![/*`])", "", text)).lower()
    return re.sub(r"\bdon'?t\b(?!s)", "do not", text).replace("can't", "cannot").replace("n't", " not"), literals


def _as_code(pair: re.Match[str]) -> str:
    others = " or ".join(f"`{word}`" for word in re.split(r",? or |/|, ", pair[4]))
    return f"{pair[1]} `{pair[2]}`, {pair[3]} {others}"


def without_heading(text: str) -> tuple[str, str]:
    """A passage's body, and the heading that follows it in parentheses."""
    found = _HEADING.search(text := text.strip())
    return (text[: found.start()], found[1]) if found else (text, "")


def sentences(body: str) -> Iterator[list[str]]:
    """Each sentence as its clauses. A lead-in is a clause that ends in a colon."""
    for sentence in _SENTENCE_END.split(body):
        parts = _CLAUSE_END.split(sentence.replace(": ", ":; "))
        if clauses := [clause for part in parts if (clause := part.strip(" .!,-*"))]:
            yield clauses
