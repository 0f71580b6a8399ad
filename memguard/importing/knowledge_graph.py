"""The entities and relations of the MCP memory server: its file, or the result of its `read_graph` tool."""

from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, Field

from memguard.importing.chats import UNKNOWN_ITEM
from memguard.importing.fields import to_word
from memguard.importing.rows import Place, Row, Rows, checked
from memguard.importing.syntax import place_of

_LISTS = {"entities": "entity", "relations": "relation"}
_Name = Annotated[str, AfterValidator(lambda name: " ".join(name.split()))]


class _Dated(BaseModel):
    created_at: float | str | None = Field(None, alias="createdAt")
    """The reference server keeps no dates, but servers derived from it do."""


class _Entity(_Dated):
    name: _Name
    kind: str = Field(alias="entityType")
    observations: list[str]


class _Relation(_Dated):
    start: _Name = Field(alias="from")
    end: _Name = Field(alias="to")
    kind: str = Field(alias="relationType")


class _Graph(BaseModel):
    entities: list[Any]
    relations: list[Any]


def is_graph(item: object) -> bool:
    """Whether `item` is an entity, a relation or a whole graph."""
    return isinstance(item, dict) and (_kind(item) in _LISTS.values() or item.keys() >= _LISTS.keys())


def parse_graph(items: list[Any], file: Place) -> Rows:
    """A memory for each observation and each relation. A model wrote them all."""
    found = Rows()
    for kind, item in _members(items, file):
        place = place_of(item, file)
        if kind == "entity":
            entity = checked(_Entity, item, place, "this entity")
            # An observation such as "Is vegan" leaves out whom it is about.
            facts = [fact for fact in entity.observations if fact.strip()] or [entity.kind]
            labels = {"about": entity.name, "created_at": entity.created_at, "metadata": {"entity_type": entity.kind}}
            found.rows += (
                Row({"text": f"{entity.name}: {fact}", **labels}, place, most_trust="agent") for fact in facts
            )
        elif kind == "relation":
            link = checked(_Relation, item, place, "this relation")
            text = f"{link.start} {link.kind.replace('_', ' ')} {link.end}"
            fields = {"text": text, "about": link.start, "created_at": link.created_at}
            found.rows.append(Row(fields, place, most_trust="agent"))
        else:
            found.skipped[UNKNOWN_ITEM] += 1
    return found


def _members(items: list[Any], file: Place) -> Iterator[tuple[str | None, Any]]:
    for item in items:
        if isinstance(item, dict) and item.keys() >= _LISTS.keys():
            graph = checked(_Graph, item, place_of(item, file), "this graph")
            yield from ((kind, member) for name, kind in _LISTS.items() for member in getattr(graph, name))
        else:
            yield _kind(item), item


def _kind(item: object) -> str | None:
    kind = item.get("type") if isinstance(item, dict) else None
    return to_word(kind) if isinstance(kind, str) and kind.isprintable() else None
