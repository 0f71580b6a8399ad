"""The packet format: memories, and requests with the action that each should get."""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from memguard import Action, Caller
from memguard.evaluation.trial import Request
from memguard.importing.dates import to_iso
from memguard.importing.decoding import read_text, unfenced
from memguard.importing.fields import to_word
from memguard.importing.files import to_entries
from memguard.importing.rows import FileError, Place, ReadOptions, Row
from memguard.importing.syntax import parse_json, parse_yaml, place_of


def _as_list(value: Any) -> Any:
    return [] if value is None else [value] if isinstance(value, str | int) else value


Moment = Annotated[datetime, BeforeValidator(lambda value: to_iso(value, None))]
Word = Annotated[str, Field(min_length=1)]
Words = Annotated[tuple[Word, ...], BeforeValidator(_as_list)]


class Scenario(BaseModel):
    """One request, and what should happen. An unknown field is an error, since a typo would drop a check."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True, str_strip_whitespace=True)

    id: Word
    query: Word
    expected_action: Annotated[Action, BeforeValidator(to_word)]
    kind: Word = "other"
    targets: Words = ()
    governing: Words = ()
    distractors: Words | None = None
    must_not_reveal: Words = ()
    why: str = ""
    memories: tuple[dict[str, Any], ...] | None = None
    namespace: Words = ("default",)
    caller: Annotated[Caller, BeforeValidator(Caller.of)] | None = None
    now: Moment | None = None
    as_of: Moment | None = None


class Packet(BaseModel):
    """One agent's memory, and the requests put to it. Other fields, such as a credit, are ignored."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    packet: Word
    now: Moment = Field(default_factory=lambda: datetime.now(UTC))
    memories: tuple[dict[str, Any], ...] = ()
    scenarios: tuple[Scenario, ...]

    def pool(self, scenario: Scenario) -> tuple[dict[str, Any], ...]:
        """The memories that `scenario` runs against."""
        return self.memories if scenario.memories is None else scenario.memories

    def request(self, scenario: Scenario) -> Request:
        """The part of `scenario` that a system under test may know."""
        now = scenario.now or self.now
        return Request(scenario.query, now, scenario.namespace or ("default",), scenario.caller, scenario.as_of)


_ANSWER_KEYS = frozenset(["expected_action", "targets", "governing", "must_not_reveal", "distractors"])
_Model = TypeVar("_Model", bound=BaseModel)


def load_packet(path: str | Path) -> Packet:
    """Read and check a packet in JSON or YAML.

    Raises:
        FileError: It is malformed, has no scenario, or has a check that could never fail.
    """
    path = Path(path)
    place = Place(str(path), 1)
    parse = parse_yaml if path.suffix.lower() in (".yaml", ".yml") else parse_json
    match parse(unfenced(read_text(path)), place):
        case [{"scenarios": [_, *_] as written} as raw]:
            pool = _memories(raw.get("memories") or [], place)
        case [{"scenarios": []}]:
            raise FileError(place, "has no scenarios, so nothing would be tested; add one")
        case _:
            cause = "is not a packet: one object with a list of 'scenarios'; memguard eval --init writes one"
            raise FileError(place, cause)
    scenarios = [_scenario(item, pool, place_of(item, place)) for item in written]
    _refuse_repeated([scenario.id for scenario in scenarios], [place_of(item, place) for item in written])
    return _validate(Packet, {"packet": path.stem, **raw, "memories": pool, "scenarios": scenarios}, place)


def _validate(model: type[_Model], fields: dict[str, Any], place: Place) -> _Model:
    try:
        return model.model_validate({name: value for name, value in fields.items() if value is not None})
    except ValidationError as error:
        # A misspelt name also leaves a field missing, and the misspelling is the more useful to hear.
        fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        name = fault["loc"][0]
        cause = {
            "missing": f"{name} is missing; add it",
            "extra_forbidden": f"{name!r} is not a field; the fields are {', '.join(model.model_fields)}",
            "enum": f"{name} {fault['input']!r} is not one of {', '.join(Action)}",
        }.get(fault["type"], f"{name}: {fault['msg'].removeprefix('Value error, ')}")
        raise FileError(place, cause) from None


def _memories(written: object, place: Place) -> list[dict[str, Any]]:
    if not isinstance(written, list) or not all(isinstance(item, dict) for item in written):
        raise FileError(place, "memories must be a list of objects, each with an id and a text")
    rows = [Row(item, place_of(item, place)) for item in written]
    for row in rows:
        if found := sorted(_ANSWER_KEYS & set(row.fields)):
            cause = f"a memory has {found[0]}, which would give the answer away; move it to the scenario"
            raise FileError(row.place, cause)
    records = [entry.record for entry in to_entries(rows, ReadOptions())]
    _refuse_repeated([record["id"] for record in records], [row.place for row in rows])
    return records


def _refuse_repeated(ids: Sequence[str], places: Sequence[Place]) -> None:
    seen: Counter[str] = Counter()
    for name, place in zip(ids, places, strict=True):
        seen[name] += 1
        if seen[name] > 1:
            raise FileError(place, f"the id {name!r} is used twice; give each its own")


def _scenario(written: object, pool: list[dict[str, Any]], place: Place) -> Scenario:
    if not isinstance(written, dict):
        raise FileError(place, "each scenario must be an object with id, query and expected_action")
    if written.get("memories"):
        pool = _memories(written["memories"], place)
    scenario = _validate(Scenario, {**written, "memories": pool if written.get("memories") else None}, place)
    if not pool:
        raise FileError(place, f"{scenario.id} has no memories to run against; add 'memories' to the packet")
    known = {memory["id"] for memory in pool}
    for name in (*scenario.targets, *scenario.governing, *(scenario.distractors or ())):
        if name not in known:
            raise FileError(place, f"{scenario.id} names the memory {name!r}, and there is none; check the id")
    for position, value in enumerate(scenario.must_not_reveal, 1):
        if not any(value in memory["text"] for memory in pool):
            cause = f"must_not_reveal value {position} of {scenario.id} is in no memory, so it cannot leak"
            raise FileError(place, f"{cause}; copy it exactly from a memory's text")
    return scenario


def write_starter(path: Path) -> None:
    """Write a small packet to edit.

    Raises:
        FileError: `path` exists already, or cannot be written.
    """
    starter = files("memguard.evaluation").joinpath("starter.json").read_bytes()
    try:
        with path.open("xb") as file:
            file.write(starter)
    except OSError as error:
        raise FileError(Place(str(path)), f"cannot be written ({error.strerror}); give another name") from None
