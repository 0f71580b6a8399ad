"""Cuts a note into sentences, each with the headings, lead-ins and neighbours that it may lean on."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from memguard.words import leads_in, sentences

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

Range = tuple[int, int]
_LONGEST = 600
_WRAPPED_FROM = 50  # A shorter line was ended by its writer, not by the margin.
_MARKER = re.compile(r"[ \t>]*(?:#{1,6}\s+|(?:(?:[-*+•]|\d{1,3}[.)])\s+)*)")
_TOPIC = re.compile(r"(?<=\s)\((?:[^()\n]|\([^()\n]*\)){1,200}\)\s*\Z")
_CODE_SPAN = re.compile(r"`[^`\n]{1,200}`")
_REFERS_BACK = re.compile(r"\b(?:it|them|th[eo]se|this|that|there)\b", re.IGNORECASE)
_GOES_ON = re.compile(
    r"^\W{0,3}(?:but|however|except|unless|otherwise|(?:the only )?exception|th(?:is|at) includes)|\binstead\b",
    re.IGNORECASE,
)
_CLOSING_EMPHASIS = re.compile(r"(?<=[.!?])[*_]+(?=\s)")


class Sentence(NamedTuple):
    start: int
    end: int
    headings: tuple[Range, ...] = ()
    leads: tuple[Range, ...] = ()
    """What introduces its list, outermost first."""
    before: Range | None = None
    after: Range | None = None
    """Its neighbours in the paragraph."""

    def moved(self, offset: int) -> Sentence:
        def at(part: Range) -> Range:
            return part[0] + offset, part[1] + offset

        leaning = tuple(map(at, self.headings)), tuple(map(at, self.leads))
        return Sentence(*at(self[:2]), *leaning, self.before and at(self.before), self.after and at(self.after))

    def completed(self, text: str, by: str = "") -> Range:
        """With a neighbour that it refers back to, if that holds `by` and it does not, and one that qualifies it."""
        own, start, end = text[self.start : self.end], self.start, self.end
        if self.before and _REFERS_BACK.search(own) and (not by or (by in text[slice(*self.before)] and by not in own)):
            start = self.before[0]
        if self.after and _GOES_ON.search(text[slice(*self.after)]):
            end = self.after[1]
        return start, end

    def apart_from(self, rules: Collection[Range], text: str) -> Sentence:
        """Without a neighbour that is a rule of its own, since the rule model would take a breach of that for this."""
        start, end = self.completed(text)
        return self._replace(
            before=None if self.before in rules and start == self.start else self.before,
            after=None if self.after in rules and end == self.end else self.after,
        )

    def in_words(self, text: str) -> InContext:
        above = [f"{text[slice(*heading)]}:" for heading in self.headings]
        above += [text[slice(*at)] for at in (*self.leads, self.before) if at]
        return InContext(" ".join(above), text[self.start : self.end], text[slice(*self.after)] if self.after else "")


class InContext(NamedTuple):
    """A sentence between the words that come before and after it."""

    before: str
    own: str
    after: str = ""


class _Block(NamedTuple):
    start: int
    end: int
    kind: str
    depth: int
    """A heading's level, or how many lists it is in."""


def outline(text: str) -> list[Sentence]:
    """A closing parenthesis is a heading to all of the text: that is where an import puts it."""
    topic = _TOPIC.search(text)
    body = text[: topic.start()] if topic and text[: topic.start()].strip() else text
    topics = ((len(body) + 1, len(text.rstrip()) - 1),) if body != text else ()
    found: list[Sentence] = []
    headings: dict[int, Range] = {}
    leads: dict[int, Range] = {}
    for block in _blocks(body):
        if not (own := _sentences_of(body, block)):
            continue
        if block.kind == "heading":
            headings, leads = {level: at for level, at in headings.items() if level < block.depth}, {}
        leads = {depth: at for depth, at in leads.items() if depth < block.depth}
        above = (*topics, *headings.values())
        for before, at, after in zip([None, *own], own, [*own[1:], None], strict=False):
            found.append(Sentence(*at, above, tuple(leads.values()), before, after))
        if block.kind == "heading":
            headings[block.depth] = (own[0][0], own[-1][1])
        elif block.depth or leads_in(body[slice(*own[-1])]):
            leads[block.depth] = own[-1]
    return found or [Sentence(0, len(text))]


@cache
def _markdown() -> MarkdownIt:
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark").enable("table").disable(["reference", "inline", "code", "html_block", "lheading"])


def _blocks(text: str) -> Iterator[_Block]:
    """They cover every line that holds a word, whatever the parser makes of it."""
    if "\n" not in text.strip():
        yield _Block(0, len(text), "text", 0)
        return
    starts = [0, *(end.end() for end in re.finditer(r"\r\n?|\n", text)), len(text)]
    lists, read, in_header = 0, 0, False
    for token in _markdown().parse(text.replace("•", "-")):
        lists += token.nesting * token.type.endswith(("_list_open", "_list_close"))
        in_header = token.type == "thead_open" or (in_header and token.type != "thead_close")
        if token.map and token.type in ("heading_open", "paragraph_open", "tr_open", "fence"):
            start, end = (starts[line] for line in token.map)
            yield _Block(read, start, "text", lists)
            if token.type == "heading_open":
                yield _Block(start, end, "heading", int(token.tag[1]))
            elif token.type == "paragraph_open":
                yield _Block(start, end, "text", lists)
            else:  # Rows and code hang from what stands above them, as items do.
                yield _Block(start, end, "whole", lists + 1 + (token.type == "tr_open" and not in_header))
            read = end
    yield _Block(read, len(text), "text", 0)


def _sentences_of(text: str, block: _Block) -> list[Range]:
    marker = _MARKER.match(text, block.start, block.end)
    start = marker.end() if marker else block.start
    plain = _CODE_SPAN.sub(lambda span: "x" * len(span[0]), text[start : block.end])
    plain = _CLOSING_EMPHASIS.sub(lambda marks: " " * len(marks[0]), plain)
    if block.kind != "text":
        plain = re.sub(r"[.!?\n]", ",", plain)
    elif plain.rstrip().endswith((".", "!", "?", ":")):
        plain = re.sub(rf"(?m)^(.{{{_WRAPPED_FROM},}})\n", r"\1 ", plain)
    plain = plain.replace(":\n", ": ")
    pieces = ((start + low, text[start + low : start + high]) for low, high in sentences(plain, _LONGEST))
    return [(low, low + len(piece.rstrip())) for low, piece in pieces if re.search(r"\w", piece)]
