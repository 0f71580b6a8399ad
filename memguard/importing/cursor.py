"""The front matter of Cursor's rules, which says when they apply."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from memguard.importing.rows import FileError, Place, Row
from memguard.importing.syntax import parse_yaml

_FREE_TEXT = re.compile(r"^(description|globs):(.*(?:\n+(?:[ \t]|- ).*)*)", re.MULTILINE)


def take_free_text(front: str, place: Place) -> tuple[str, dict[str, Any]]:
    """`front` with blank lines for the two fields that Cursor writes without quotes, and their values."""
    fields: dict[str, Any] = {}
    for match in _FREE_TEXT.finditer(front):
        here = place.at((place.line or 1) + front.count("\n", 0, match.start()))
        try:
            fields |= parse_yaml(f"{match[1]}: {match[2]}\n", here)[0]
        except FileError:
            if re.search(r"\n\s+\w+:", match[2]):  # A label that was indented by mistake must not be lost.
                raise
            fields[match[1]] = ", ".join(re.split(r"\s*\n\s*- ", match[2].strip().removeprefix("- ")))
    return _FREE_TEXT.sub(lambda match: "\n" * match[0].count("\n"), front), fields


def as_applied(row: Row, front: Mapping[str, Any]) -> Row:
    """`row` with no wider reach than Cursor gives it."""
    always = str(front.get("alwaysApply")).strip().casefold()
    if always == "true":
        return row
    if (globs := front.get("globs")) and isinstance(text := row.fields.get("text"), str):
        patterns = ", ".join(map(str, globs)) if isinstance(globs, list) else globs
        gap = "\n" if "\n" in text else " "
        return replace(row, fields=row.fields | {"text": f"{text}{gap}(in files matching {patterns})"})
    if always == "false" and not globs and not front.get("description") and row.most_trust == "owner":
        return replace(row, most_trust="user")  # Cursor applies it only when someone mentions it.
    return row
