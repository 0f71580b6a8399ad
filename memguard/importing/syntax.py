"""JSON and YAML parsed into plain values whose objects remember their line."""

import json
import json.decoder
import json.scanner
import re
from bisect import bisect_left
from collections.abc import Iterable
from typing import Any

import yaml

from memguard.importing import names
from memguard.importing.rows import FileError, Place

_TOO_DEEP = "is nested too deeply; flatten it"
_SPACE = re.compile(r"\s*")
_YAML_TAG = "tag:yaml.org,2002:"


class Located(dict[str, Any]):
    """An object, with the place where it starts."""

    def __init__(self, pairs: Iterable[tuple[str, Any]], place: Place) -> None:
        super().__init__()
        self.place = place
        for key, value in pairs:
            # Parsers keep the last of two equal keys, which could quietly undo a label.
            if key in self:
                known = names.standard(key, {}) in (
                    *names.FIELDS,
                    *names.TEXT_NAMES,
                )  # Any other may be a note's words.
                raise FileError(place, f"{repr(key) if known else 'a name'} is given twice; keep one")
            self[key] = value


def place_of(value: object, otherwise: Place) -> Place:
    """Where `value` starts, if it knows."""
    return value.place if isinstance(value, Located) else otherwise


def parse_json(text: str, place: Place) -> list[Any]:
    """Each JSON value in `text`, which starts at `place`: one for JSON, many for JSON Lines."""
    breaks = [match.start() for match in re.finditer("\n", text)]

    def at(offset: int) -> Place:
        return place.at((place.line or 1) + bisect_left(breaks, offset))

    def parse_object(start: tuple[str, int], strict: bool, scan: Any, *_: Any) -> tuple[Located, int]:
        pairs, end = json.decoder.JSONObject(start, strict, scan, None, list)  # type: ignore[attr-defined]
        return Located(pairs, at(start[1] - 1)), end

    # Only the pure-Python scanner lets an object learn its offset; typeshed does not list these names.
    decoder: Any = json.JSONDecoder(parse_constant=lambda _: None)  # pandas writes NaN for an empty cell
    decoder.parse_object = parse_object
    decoder.scan_once = json.scanner.py_make_scanner(decoder)  # type: ignore[attr-defined]

    values, offset = [], _skip_space(text, 0)
    while offset < len(text):
        try:
            value, offset = decoder.raw_decode(text, offset)
        except json.JSONDecodeError as error:
            raise FileError(at(min(error.pos, len(text.rstrip()))), _json_cause(error)) from None
        except RecursionError:
            raise FileError(at(offset), _TOO_DEEP) from None
        except FileError:
            raise
        except ValueError:  # Python's own cap on the digits of an integer
            raise FileError(at(offset), "holds a number that is too long; put it in quotes") from None
        values.append(value)
        offset = _skip_space(text, offset)
    return values


def _skip_space(text: str, offset: int) -> int:
    match = _SPACE.match(text, offset)
    return match.end() if match else offset


def _json_cause(error: json.JSONDecodeError) -> str:
    before, after = error.doc[: error.pos].rstrip(), error.doc[error.pos :].strip()
    if not after:
        cause = "the file ends in the middle of a value; was it cut short?"
    elif before.endswith(",") and after[0] in "]}":
        cause = f"remove the comma before {after[0]!r}"
    elif after.startswith(("//", "/*", "#")):
        cause = "JSON has no comments; remove this one"
    elif after[0] in "'“”‘’":
        cause = 'use straight double quotes (")'
    else:
        cause = f"{error.msg.removesuffix(' at').removesuffix(' starting').lower()} at column {error.colno}"
    return f"is not valid JSON: {cause}"


def parse_yaml(text: str, place: Place) -> list[Any]:
    """Each YAML document in `text`, which starts at `place`. No tag is ever executed."""
    builder = _YamlBuilder(place, budget=10 * len(text) + 100_000)
    try:
        return [builder.build(node) for node in yaml.compose_all(text, Loader=yaml.SafeLoader)]
    except yaml.MarkedYAMLError as error:
        # The error's own message quotes the line, and its `problem` a word of it. Either may be a secret.
        line, column = (mark.line, mark.column) if (mark := error.problem_mark) else (0, 0)
        fix = "indent with spaces, and quote text that holds ': ' or starts with a symbol"
        cause = f"is not valid YAML at column {column + 1}; {fix}"
        raise FileError(builder.at(line), cause) from None
    except yaml.reader.ReaderError as error:
        cause = "is not valid YAML: it has a control character; remove it"
        raise FileError(builder.at(text.count("\n", 0, error.position)), cause) from None
    except RecursionError:
        raise FileError(place, _TOO_DEEP) from None


class _YamlBuilder:
    """Builds values from nodes, keeping scalars as typed: YAML itself reads `007` as 7 and `no` as false."""

    def __init__(self, place: Place, budget: int) -> None:
        self._place = place
        self._budget = budget

    def at(self, line_index: int) -> Place:
        return self._place.at((self._place.line or 1) + line_index)

    def build(self, node: yaml.Node) -> Any:
        place = self.at(node.start_mark.line)
        self._budget -= 1 + len(node.value)
        if self._budget < 0:
            raise FileError(place, "its aliases expand to far more than the file holds; write the values out")
        if isinstance(node, yaml.SequenceNode):
            return [self.build(item) for item in node.value]
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, place)
        return _scalar(node)

    def _mapping(self, node: yaml.MappingNode, place: Place) -> Located:
        if not all(isinstance(key, yaml.ScalarNode) for key, _ in node.value):
            raise FileError(place, "a field's name is a list or a mapping; quote the text")
        found = Located(((key.value, self.build(value)) for key, value in node.value), place)
        merged = found.pop("<<", [])
        for defaults in merged if isinstance(merged, list) else [merged]:
            if not isinstance(defaults, dict):
                raise FileError(place, "'<<' takes a mapping, or a list of them")
            found.update({key: value for key, value in defaults.items() if key not in found})
        return found


def _scalar(node: yaml.Node) -> Any:
    kind, text = node.tag.removeprefix(_YAML_TAG), node.value
    if kind == "null":
        return None
    if kind == "bool" and text.lower() in ("true", "false"):
        return text.lower() == "true"
    if kind in ("int", "float") and re.fullmatch(r"-?(0|[1-9]\d{0,14})(\.\d{0,8}[1-9])?", text):
        return json.loads(text)
    return text
