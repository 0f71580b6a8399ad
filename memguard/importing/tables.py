"""CSV and TSV: find the delimiter and the header, then read the rows."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice

from memguard import limits
from memguard.importing import names
from memguard.importing.counting import check_count
from memguard.importing.rows import FileError, NoRecordsError, Place
from memguard.importing.syntax import Located

# The last is for a file of one column, whose commas are part of the text.
_DELIMITERS = (",", ";", "\t", "|", "\x1f")
_HEADER_WITHIN = 30


@dataclass(frozen=True)
class _Header:
    line: int
    delimiter: str
    cells: list[str]
    known: int


def parse_table(text: str, place: Place, rename: Mapping[str, str], skipped: Counter[str]) -> list[Located]:
    """The rows under the header, by column name. What is left out is counted in `skipped`."""
    # Only ever raised: the limit is the whole process's, and its default refuses a long note.
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    lines = io.StringIO(text).readlines()
    header = _find_header(lines, place, rename)
    _refuse_rows_above(lines, header, place)
    if len(lines) > limits.BATCH_RECORDS:
        rows = csv.reader(lines[header.line :], delimiter=header.delimiter, skipinitialspace=True)
        check_count(sum(map(any, rows)), place)
    skipped.update("line above the header" for line in lines[: header.line - 1] if re.search(r"\w", line))
    return by_column(header.cells, _cells(lines, header, place), place.at(header.line), skipped)


def _find_header(lines: list[str], place: Place, rename: Mapping[str, str]) -> _Header:
    """The line with a text column and the most known names. csv.Sniffer is misled by titles and prose."""
    found = []
    filled = ((number, line) for number, line in enumerate(lines, 1) if line.strip(" ,;\t\n"))
    for number, line in islice(filled, _HEADER_WITHIN):
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            if names.has_text(cells, rename) and (len(cells) > 1 or delimiter == _DELIMITERS[-1]):
                known = {names.standard(cell, rename) for cell in cells} & {*names.FIELDS, *names.TEXT_NAMES}
                found.append(_Header(number, delimiter, cells, len(known)))
    if not found:
        raise NoRecordsError(place.at(1), f"no header names a column of text; add a header, and {names.NO_TEXT}")
    return max(found, key=lambda header: (header.known, len(header.cells) > 1))


def _refuse_rows_above(lines: list[str], header: _Header, place: Place) -> None:
    """A title is skipped, but rows as full as the header are data that would be lost."""
    width = sum(bool(cell.strip()) for cell in header.cells)
    for number, line in enumerate(lines[: header.line - 1], 1):
        cells = next(csv.reader([line], delimiter=header.delimiter), [])
        if width > 2 and sum(bool(cell.strip()) for cell in cells) >= width and not line.startswith("#"):
            cause = f"is a full row above the header on line {header.line}; move it down or remove it"
            raise FileError(place.at(number), cause)


def _cells(lines: list[str], header: _Header, place: Place) -> Iterator[tuple[Place, list[str]]]:
    body = lines[header.line :]
    start = 0
    while start < len(body):
        here = place.at(header.line + start + 1)
        cells, used = _next_row(body, start, header.delimiter, here)
        yield here, cells
        start += used


def _next_row(body: list[str], start: int, delimiter: str, place: Place) -> tuple[list[str], int]:
    """The row that starts at `body[start]`, and how many lines it takes."""
    lines = (body[index] for index in range(start, len(body)))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        return next(reader), reader.line_num
    except csv.Error:
        line = body[start]
    # Padding after a closing quote is harmless, and the strict reader refuses it. So are quotes in a TSV.
    tight = re.sub(rf'"[ \xa0]+(?={re.escape(delimiter)}|$)', '"', line)
    try:
        return next(csv.reader([tight], delimiter=delimiter, skipinitialspace=True, strict=True)), 1
    except csv.Error:
        if delimiter in "\t\x1f" and line.count('"') % 2 == 0:
            return line.split(delimiter), 1
        cause = 'a quoted cell is not closed properly; close it, and write a quote inside it as ""'
        raise FileError(place, cause) from None


def by_column(
    header: list[str], rows: Iterable[tuple[Place, list[str]]], place: Place, skipped: Counter[str]
) -> list[Located]:
    """Each row that has something in it, as an object with the names in `header`."""
    header = [cell.strip() for cell in header]
    Located(((name, None) for name in header if name), place)  # refuses a repeated column
    # pandas writes its row numbers first, under no name.
    unnamed = [index for index, name in enumerate(header) if not name and index > 0]
    found = []
    for here, raw in rows:
        cells = [cell.strip() for cell in raw]
        if not any(cells) or cells == header:
            continue
        if any(cells[len(header) :]) or any(cells[index] for index in unnamed if index < len(cells)):
            cause = "has a cell under no column's name; name the column, or quote text that holds a delimiter"
            raise FileError(here, cause)
        if not header[0] and cells[0] and not cells[0].isdigit():
            skipped["cell in an unnamed first column"] += 1
        pairs = [(name, cell) for name, cell in zip(header, cells, strict=False) if name]
        if any(cell for _, cell in pairs):
            found.append(Located(pairs, here))
    return found
