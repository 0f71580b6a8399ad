"""Markdown and plain-text notes: a memory for each paragraph, list item or table row."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from memguard.importing import names
from memguard.importing.cursor import as_applied, take_free_text
from memguard.importing.rows import FileError, Place, Row, Rows
from memguard.importing.shapes import find_rows, holds_records
from memguard.importing.syntax import parse_json, parse_yaml
from memguard.importing.tables import by_column
from memguard.words import leads_in

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(?=[\w\"'][\w \"'-]*:\s)(.*?\n)---[ \t]*(?:\n|\Z)", re.DOTALL)
_TEXT_KEY = re.compile(rf'"({"|".join(names.TEXT_NAMES)})"\s*:', re.IGNORECASE)
_DIRECTIVE = re.compile(r"(never|always|do not|don['’]?t|avoid|forbidden|prohibited|ask)\b", re.IGNORECASE)
_SENTENCE_END = re.compile(r"[.!?。！？][\"'”’)*_`]*$")
_COMMENT = re.compile(r"<!--(?:(?!<!--).)*?-->", re.DOTALL)
_LISTS = ("bullet_list", "ordered_list")
_CODE = ("fence", "code_block")
_DEEPEST = 100
_WRAPPED_FROM = 50  # a shorter line was ended by its writer, not by the margin


def parse_notes(text: str, place: Place, rename: Mapping[str, str], *, plain: bool) -> Rows:
    """The notes in `text`. In `plain` text a line is a note, unless its sentence runs on to the next."""
    shared: dict[str, Any] = {}
    skipped: Counter[str] = Counter()
    if front := _FRONT_MATTER.match(text):
        shared = _front_matter(front[1], place.at(text.count("\n", 0, front.start(1)) + 1), rename)
        skipped.update("id or text in the front matter" for name in ("id", *names.TEXT_NAMES) if shared.pop(name, None))
        text = "\n" * front[0].count("\n") + text[front.end() :]
    text = re.sub(r"(?m)^([ \t]*)[•◦▪‣·–][ \t]+", r"\1- ", text)
    text = re.sub(r"(?m)^([ \t]*(?:#+|[-*+]))\xa0", r"\1 ", text)  # Pasted from a web page.
    # The source of each block is kept as typed, since `*` and `_` may belong to a password. A link
    # reference would swallow a line such as "[wifi]: guest".
    markdown = MarkdownIt("commonmark", {"maxNesting": _DEEPEST}).enable("table").disable(["reference", "inline"])
    if plain:
        markdown.disable(["code", "html_block"])
    tokens = markdown.parse(text)
    # The parser drops what lies deeper, without a word.
    if deep := next((token.map for token in tokens if token.level >= _DEEPEST - 2 and token.map), None):
        raise FileError(place.at(deep[0] + 1), "is nested too deeply; flatten it")
    blocks = SyntaxTreeNode(tokens).children
    reader = _NoteReader(place, rename, plain=plain)
    found = reader.read(blocks)
    prose = (token.content for token in tokens if token.type in ("inline", "html_block"))
    found.skipped += skipped + Counter("HTML comment" for part in prose for _ in _COMMENT.finditer(part))
    found.rows = [
        as_applied(replace(row, fields=_with_defaults(row.fields, shared, rename)), shared) for row in found.rows
    ]
    return found


def _front_matter(text: str, place: Place, rename: Mapping[str, str]) -> dict[str, Any]:
    text, free = take_free_text(text, place)
    fields: object = next(iter(parse_yaml(text, place)), {})
    if not isinstance(fields, dict):
        raise FileError(place, "the front matter must be lines of 'name: value'")
    return {names.standard(key, rename): value for key, value in (fields | free).items()}


def _with_defaults(own: dict[str, Any], shared: dict[str, Any], rename: Mapping[str, str]) -> dict[str, Any]:
    stated = {names.standard(key, rename) for key, value in own.items() if value not in ("", None)}
    return own | {name: value for name, value in shared.items() if name not in stated}


def _source(node: SyntaxTreeNode) -> str:
    """A block's text: wrapped lines joined, code verbatim, nested items on lines of their own."""
    if node.type in _CODE:
        return node.content.rstrip()
    if node.type in ("inline", "html_block"):
        return " ".join(filter(None, map(str.strip, _COMMENT.sub("", node.content).split("\n"))))
    marker = "- " if node.type in _LISTS else ""
    return "\n".join(marker + part for child in node.children if (part := _source(child)))


def _is_title(node: SyntaxTreeNode) -> bool:
    """Whether a heading is one. A note with a ruled line under it parses as a heading too."""
    if node.type != "heading":
        return False
    one_line = "\n" not in node.children[0].content
    return node.markup.startswith("#") or (one_line and not _source(node).endswith((".", "!")))


def _under(headings: list[str], text: str) -> str:
    """A note with its headings: "Vegan" means nothing without "Ana", nor "deploy" without "Never"."""
    orders = "".join(f"{title}: " for title in headings if _DIRECTIVE.match(title))
    # A topic goes last: in front, it makes the reader take an order such as "Never push" for a plain fact.
    topics = ", ".join(title for title in headings if not _DIRECTIVE.match(title))
    gap = "\n" if "\n" in text else " "
    return orders + text + (f"{gap}({topics})" if topics else "")


@dataclass
class _Heading:
    level: int
    title: str
    place: Place
    shown: bool
    """Whether the notes under it carry its words. The document's title is no note's topic."""
    notes: int = 0
    records: int = 0


class _NoteReader:
    def __init__(self, place: Place, rename: Mapping[str, str], *, plain: bool) -> None:
        self._place, self._rename, self._plain = place, rename, plain
        self._found = Rows()
        self._headings: list[_Heading] = []
        self._last_note: Row | None = None
        self._last_item: Row | None = None
        self._sections: list[tuple[Row, list[str]]] = []

    def read(self, blocks: list[SyntaxTreeNode]) -> Rows:
        tops = [block for block in blocks if block.type == "heading" and block.tag == "h1"]
        for block in blocks:
            if _is_title(block):
                self._heading(block, document=tops == [block] and block is blocks[0])
            else:
                self._block(block)
        self._close_headings(1)
        for note, headings in self._sections:
            note.fields["text"] = _under(headings, note.fields["text"])
        return self._found

    def _at(self, node: SyntaxTreeNode, offset: int = 0) -> Place:
        return self._place.at((node.map[0] if node.map else 0) + 1 + offset)

    def _heading(self, node: SyntaxTreeNode, *, document: bool) -> None:
        level, title = int(node.tag[1]), _source(node)
        self._close_headings(level)
        self._last_note = None
        if title:
            self._headings.append(_Heading(level, title, self._at(node), not document or bool(_DIRECTIVE.match(title))))

    def _close_headings(self, level: int) -> None:
        """A heading that no note carries is a note itself, since it may be all there is of a rule."""
        while self._headings and self._headings[-1].level >= level:
            heading = self._headings.pop()
            ordered = any(_DIRECTIVE.match(other.title) for other in self._headings)
            if heading.notes:
                self._found.skipped += Counter({"document title": int(not heading.shown)})
            elif heading.records and not _DIRECTIVE.match(heading.title):
                self._found.skipped["heading above records"] += 1
            elif re.fullmatch(r"[A-Za-z]+:?", heading.title) and not ordered:
                self._found.skipped["one-word heading with nothing under it"] += 1
            else:
                self._note(heading.title, heading.place)

    def _add_records(self, records: Rows) -> None:
        self._found.extend(records)
        for heading in self._headings:
            heading.records += 1

    def _block(self, node: SyntaxTreeNode) -> None:
        if node.type in _LISTS:
            lead = self._take_lead()
            for item in node.children:
                self._item(item, lead)
        elif node.type in _CODE:
            self._code(node)
        elif node.type == "table":
            self._table(node)
        elif self._plain and node.type in ("paragraph", "heading"):
            self._lines_of(node)
        else:
            self._note(_source(node), self._at(node))

    def _take_lead(self) -> str:
        """Take back a note such as "Never do these:", without which the items below say the opposite."""
        last = self._last_note
        if last is None:
            return ""
        text = last.fields["text"]
        if not text.rstrip("*_").endswith(":") and (last is self._last_item or self._plain or not leads_in(text)):
            return ""
        self._found.rows.pop()
        self._last_note = None
        return f"{text} " if text.rstrip("*_").endswith(":") else f"{text}\n- "

    def _item(self, item: SyntaxTreeNode, lead: str) -> None:
        for child in item.children:
            if child.type == "fence" and (records := self._records(child)):
                self._add_records(records)
                item.children = [other for other in item.children if other is not child]
        if text := _source(item):
            self._note(lead + text, self._at(item))
        self._last_note = None if lead else self._last_note
        self._last_item = self._last_note

    def _note(self, text: str, place: Place) -> None:
        if re.search(r"\w", text):
            self._last_note = Row({"text": text}, place)
            self._found.rows.append(self._last_note)
            self._sections.append((self._last_note, [h.title.rstrip(":") for h in self._headings if h.shown]))
            for heading in self._headings:
                heading.notes += 1
        elif text:
            self._found.skipped["note without a letter or digit"] += 1

    def _lines_of(self, node: SyntaxTreeNode) -> None:
        lines = node.children[0].content.split("\n")
        prose = bool(_SENTENCE_END.search(lines[-1].strip()))
        notes: list[tuple[int, str]] = []
        previous = ""
        for offset, line in enumerate(part.strip() for part in lines):
            open_ended = previous and not _SENTENCE_END.search(previous)
            runs_on = prose and (len(previous) >= _WRAPPED_FROM or line[:1].islower())
            if open_ended and (runs_on or previous.endswith((",", ":"))):
                notes[-1] = (notes[-1][0], f"{notes[-1][1]} {line}")
            else:
                notes.append((offset, line))
            previous = line
        for offset, text in notes:
            self._note(text, self._at(node, offset))

    def _records(self, fence: SyntaxTreeNode) -> Rows | None:
        """The memories in a fenced JSON block; None if it is only code."""
        language = fence.info.strip().casefold()
        if language not in ("json", "jsonl", "") or not fence.content.lstrip().startswith(("{", "[")):
            return None
        try:
            values = parse_json(fence.content, self._at(fence, 1))
        except FileError:
            # Read as code, a broken record would lose its labels.
            if language and _TEXT_KEY.search(fence.content):
                raise
            return None
        return find_rows(values, self._at(fence), self._rename) if holds_records(values, self._rename) else None

    def _code(self, node: SyntaxTreeNode) -> None:
        if node.type == "fence" and (records := self._records(node)):
            self._add_records(records)
            self._last_note = None
        elif self._last_note is not None:
            self._last_note.fields["text"] += f"\n{_source(node)}"  # a command belongs to its introduction
        else:
            self._note(_source(node), self._at(node))

    def _table(self, node: SyntaxTreeNode) -> None:
        lines = [row for part in node.children for row in part.children]
        rows = [(self._at(row), [_source(cell) for cell in row.children]) for row in lines]
        (place, header), *body = rows
        if names.has_text(header, self._rename):
            records = by_column(header, body, place, self._found.skipped)
            self._add_records(find_rows(list(records), place, self._rename))
        elif not body:
            self._note("; ".join(filter(None, header)), place)
        else:
            lead = self._take_lead()
            for here, cells in body:
                pairs = zip(header, cells, strict=True)
                said = "; ".join(f"{name}: {cell}" if name else cell for name, cell in pairs if cell)
                self._note(said and lead + said, here)
        self._last_note = None
