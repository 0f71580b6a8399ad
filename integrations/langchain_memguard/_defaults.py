"""Gives a call's arguments as its tool will get them: with their defaults, and of the types that it declares."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from langchain_core.tools import BaseTool
from pydantic import BaseModel, FiniteFloat, TypeAdapter, ValidationError
from pydantic.json_schema import GenerateJsonSchema

_MOST_DEPTH = 32
Schema = Mapping[str, Any]
_SCALARS: dict[str, TypeAdapter[Any]] = {
    "integer": TypeAdapter(int),
    "number": TypeAdapter(FiniteFloat),
    "boolean": TypeAdapter(bool),
}
_FITTING = {str: {"string"}, bool: {"boolean"}, int: {"integer", "number"}, float: {"integer", "number"}}


def with_defaults(tool: BaseTool | None, arguments: Mapping[str, Any]) -> Any:
    if tool is None:
        return arguments
    schema: Any = tool.tool_call_schema
    if isinstance(schema, type) and issubclass(schema, BaseModel):
        schema = schema.model_json_schema(schema_generator=_WithFactories)
    elif isinstance(schema, type):
        schema = schema.schema()  # type: ignore[attr-defined]  # Pydantic 1.
    return _completed(arguments, schema, schema, 0)


class _WithFactories(GenerateJsonSchema):
    def default_schema(self, schema: Any) -> dict[str, Any]:
        factory = None if schema.get("default_factory_takes_data") else schema.get("default_factory")
        # A fresh id or time would make each attempt another call, which no approval could cover.
        if factory and (default := factory()) == factory():
            schema = {**schema, "default": default}
        return super().default_schema(schema)


def _completed(value: Any, schema: Any, root: Schema, depth: int) -> Any:
    if type(value) in _FITTING:
        return _converted(value, _shapes(value, schema, root, depth))
    for own in _shapes(value, schema, root, depth):
        if isinstance(value, Mapping):
            fields = own.get("properties", {})
            defaults = {
                name: shape["default"]
                for name, field in fields.items()
                for shape in _shapes(None, field, root, depth)
                if name not in value and shape.get("default") is not None
            }
            value = {
                name: _completed(inner, fields.get(name, own.get("additionalProperties")), root, depth + 1)
                for name, inner in {**value, **defaults}.items()
            }
        elif isinstance(value, list):
            shapes = [*own.get("prefixItems", ()), *[own.get("items")] * len(value)]
            value = [_completed(item, shape, root, depth + 1) for item, shape in zip(value, shapes, strict=False)]
    return value


def _converted(value: Any, shapes: Iterator[Schema]) -> Any:
    """A tool takes "true" for true and "7" for 7, so a rule must too."""
    declared = (shape.get("type") for shape in shapes)
    types = {name for own in declared for name in (own if isinstance(own, list) else [own]) if isinstance(name, str)}
    if not types & _FITTING[type(value)]:
        for name in filter(types.__contains__, _SCALARS):
            with suppress(ValidationError):
                return _SCALARS[name].validate_python(value)
    return value


def _shapes(value: Any, schema: Any, root: Schema, depth: int) -> Iterator[Schema]:
    """The schema, what it refers to, and those of its alternatives that the value could be."""
    if not isinstance(schema, Mapping) or depth > _MOST_DEPTH or not _could_be(value, schema):
        return
    yield schema
    target: Any = root if "$ref" in schema else None
    for step in schema.get("$ref", "").split("/")[1:]:
        target = target.get(step) if isinstance(target, Mapping) else None
    for inner in (target, *schema.get("allOf", ()), *schema.get("anyOf", ()), *schema.get("oneOf", ())):
        yield from _shapes(value, inner, root, depth + 1) if inner is not None else ()


def _could_be(value: Any, schema: Schema) -> bool:
    fields = schema.get("properties", {}).items() if isinstance(value, Mapping) else ()
    tags = ((name, field["const"]) for name, field in fields if isinstance(field, Mapping) and "const" in field)
    return all(value.get(name, tag) == tag for name, tag in tags)
