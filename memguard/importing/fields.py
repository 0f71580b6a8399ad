"""From a row as it was typed to a record with our names and types."""

import ast
import json
import re
import shlex
import unicodedata
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from memguard.importing import names
from memguard.importing.dates import to_iso
from memguard.importing.lookalikes import label_meant
from memguard.importing.rows import DateOrder, FileError, Place, Row

_TRUE = {"true", "yes", "y", "t", "1", "1.0", "on", "x", "✓", "wahr", "ja", "vrai", "oui", "verdadero", "sí"}
_FALSE = {"false", "no", "n", "f", "0", "0.0", "off", "falsch", "nein", "faux", "non", "falso"}
# What people and programs type for "no value". Not for names: a namespace may be called "na".
_NOTHING = {"null", "none", "nil", "nan", "nat", "n/a", "na", "#n/a", "\\n", "-", "--", "–", "—"}
_NAMES = (*names.TEXT_NAMES, "id", "namespace", "speaker", "audience", "private_to")
_BETWEEN = {"governs": r"[,;|\n]", "examples": r"[|\n]"}  # an example is a sentence, with commas of its own


def is_empty(value: object) -> bool:
    """Whether `value` is a blank cell, a null, or an empty list or object."""
    return not value.strip() if isinstance(value, str) else value is None or value in ([], {})


def rename_fields(row: Row, rename: Mapping[str, str]) -> Row:
    """`row` with our field names, no empty values, and labels lifted out of its metadata."""
    fields = _standard(row.fields, rename, row.place)
    foreign = "text" not in fields
    for name in names.OBJECT_FIELDS:
        if found := _take_object(fields, name, row.place):
            fields[name] = found
    # Other systems keep everything but the text in `metadata`; a label left there would be ignored.
    liftable = names.FIELDS - {"text", "metadata"} if foreign else names.OWN_LABELS
    for key, value in list(fields.get("metadata", {}).items()):
        name = names.standard(key, rename)
        if name.startswith("metadata.") or f"metadata.{key}" in rename.values() or is_absent(name, value):
            continue
        label = name in liftable or name.startswith("governs.") or name in rename.values()
        if name not in fields and (label or (foreign and name not in names.FIELDS and label_meant(name, value))):
            fields[name] = fields["metadata"].pop(key)
    if governs := _take_object(fields, "governs", row.place):
        fields["governs"] = _standard(governs, {}, row.place)
    filled = names.with_aliases(fields)
    fields = {filled[name]: value for name, value in fields.items()}
    _refuse_lookalikes(fields, rename, row.place)
    return replace(row, fields=fields)


def _refuse_lookalikes(fields: Mapping[str, Any], rename: Mapping[str, str], place: Place) -> None:
    for name, value in fields.items():
        if name not in names.FIELDS and name not in rename.values() and (label := label_meant(name, value)):
            use, keep = (shlex.quote(f"{name}={target}") for target in (label, f"metadata.{name}"))
            raise FileError(place, f"{name!r} looks like a label; pass --map {use} if it is, or else --map {keep}")


def _standard(fields: Mapping[str, Any], rename: Mapping[str, str], place: Place) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in fields.items():
        name = names.standard(key, rename)
        if is_absent(name, value):
            continue
        if name in found:
            raise FileError(place, f"{name!r} is given twice, once as {key!r}; keep one")
        found[name] = value
    return found


def is_absent(name: str, value: object) -> bool:
    """Whether `value` says that the field `name` is not set."""
    if names.ALIASES.get(name, name) == "expires_at" and str(value).strip().casefold() == "never":
        return True
    placeholder = isinstance(value, str) and value.strip().casefold() in _NOTHING
    return is_empty(value) or (placeholder and name not in _NAMES)


def _take_object(fields: dict[str, Any], name: str, place: Place) -> dict[str, Any]:
    """Remove and join an object's parts: itself, JSON in a cell, and columns such as `governs.any_terms`."""
    whole = _literal(fields.pop(name, {}))
    if not isinstance(whole, dict):
        raise FileError(place, f"{name} must be an object; in a table, use JSON or columns like {name}.NAME")
    parts = [key for key in fields if key.startswith(f"{name}.")]
    if name == "governs":
        parts += [key for key in names.GOVERNS_FIELDS if key in fields]
    return {**whole, **{key.removeprefix(f"{name}."): fields.pop(key) for key in parts}}


def _literal(value: Any) -> Any:
    """The list or object that a cell spells out, as JSON or as pandas writes it; otherwise the cell."""
    if isinstance(value, str) and value.strip()[:1] in ("[", "{"):
        for parse in (json.loads, ast.literal_eval):
            try:
                return json.loads(json.dumps(parse(value.strip())))
            except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                continue
    return value


def convert_values(row: Row, date_order: DateOrder | None) -> dict[str, Any]:
    """The fields of a renamed `row`, each in the type that a memory takes."""
    if "text" not in row.fields:
        raise FileError(row.place, f"has no text; fill it in or remove the record, or else {names.NO_TEXT}")
    record = {}
    for name, value in row.fields.items():
        try:
            record[name] = convert(name, value, date_order)
        except ValueError as error:
            # The value is never quoted: it may be a secret in the wrong column.
            raise FileError(row.place, f"{name} {error}") from None
    return record


def convert(name: str, value: Any, date_order: DateOrder | None) -> Any:
    """`value` in the type of the field `name`. Raises ValueError, which does not quote it, if it has no such form."""
    if name == "resource_sensitivity" and to_word(str(value)) in _TRUE | _FALSE:
        return "secret" if _boolean(value) else "none"
    if name in names.STRING_FIELDS:
        return _string(value)
    if name in names.WORD_FIELDS:
        return to_word(value)
    if name in names.DATE_FIELDS:
        return to_iso(value, date_order)
    if name in names.LIST_FIELDS:
        return _strings(value)
    if name == "verification_required":
        return _boolean(value)
    if name == "contradiction_count":
        return _count(value)
    if name in ("governs", "examples"):
        terms = {key: _strings(item, _BETWEEN[name]) for key, item in value.items() if not is_empty(item)}
        return {key: list(map(to_word, item)) if key == "action_types" else item for key, item in terms.items()}
    return value.strip() if isinstance(value, str) else value


def _string(value: object) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise ValueError("must be text; put it in quotes")
    text = unicodedata.normalize("NFC", str(value)).replace("\r\n", "\n")
    # Text pasted from a terminal: "\x1b[1mNever" would hide its first word from the reader.
    text = re.sub(r"\x1b\[[\d;]*m", "", text).rstrip("\0").strip()
    if re.search("[\ud800-\udfff]", text):
        raise ValueError("holds half of a character (a lone \\ud800 to \\udfff); remove it")
    return text


def to_word(value: object) -> str:
    """A label's value in our spelling: "Verify First" is `verify_first`."""
    return re.sub(r"[\s-]+", "_", unicodedata.normalize("NFKC", _string(value)).casefold().rstrip("."))


def _strings(value: object, between: str = _BETWEEN["governs"]) -> list[str]:
    items = _literal(value)
    if not isinstance(items, list):
        items = re.split(between, _string(items))
    return [_string(item) for item in items if not is_empty(item)]


def _boolean(value: object) -> bool:
    word = to_word(str(value))
    if word not in _TRUE | _FALSE:
        raise ValueError("is neither true nor false; write true, false, yes or no")
    return word in _TRUE


def _count(value: object) -> int:
    if not (match := re.fullmatch(r"\+?(\d{1,9})([.,]0{1,2})?([eE]\+?0+)?", str(value).strip())):
        raise ValueError("is not a count; write a whole number such as 0 or 2")
    return int(match[1])
