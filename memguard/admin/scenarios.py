"""Turns a wrong decision into a scenario in the owner's packet, for `memguard eval` to check from then on."""

from __future__ import annotations

import json
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from memguard.admin.files import replacing
from memguard.admin.history import versions
from memguard.admin.kept_documents import as_memory
from memguard.admin.onlooker import Onlooker
from memguard.errors import InputError, NotFoundError
from memguard.gate.text import MASK
from memguard.index.entry import Entry
from memguard.memory import DEFAULT_NAMESPACE, Action, Key, Memory
from memguard.record import Record
from memguard.request import checked_request
from memguard.validation import Frozen, Names

Json = dict[str, Any]


class Expectation(Frozen):
    """What should have happened."""

    action: Action
    targets: Names = ()
    why: str = ""
    query: str | None = None
    unmasked: bool = False


def add_scenario(onlooker: Onlooker, record: Record, path: Path, expected: Expectation) -> Json:
    if record.kind not in ("recall", "screen") or record.situation is None:
        raise InputError(f"A packet holds requests for memory, and {record.id} is a record of the kind {record.kind}.")
    if not record.documents and any(not item.seq for item in (*record.rules, *record.evidence)):
        raise InputError(f"An earlier version recorded {record.id}, and kept none of its documents. Ask again.")
    if path.suffix.lower() not in (".json", ".yaml", ".yml"):
        raise InputError(f"The packet {path} must end in .json, .yaml or .yml.")
    if expected.query is None and MASK in record.request:
        raise InputError("The recorded request has a masked value. Give `query`, with a made-up value in its place.")
    text, packet = _read(path)
    name = f"decision-{record.id}"
    if any(isinstance(other, dict) and other.get("id") == name for other in packet["scenarios"]):
        raise InputError(f"{path} already has the scenario {name}. Edit it there.")
    situation = record.situation
    fields = {
        "id": name,
        "kind": "regression",
        "query": checked_request(record.request if expected.query is None else expected.query),
        "expected_action": str(expected.action),
        "targets": list(expected.targets),
        "why": expected.why or f"Was decided {record.action} on {record.at:%Y-%m-%d}.",
        "namespace": [] if record.namespaces == (DEFAULT_NAMESPACE,) else list(record.namespaces),
        "caller": situation.caller.model_dump(mode="json", exclude_defaults=True),
        "now": situation.now.isoformat(),
        "as_of": situation.as_of and situation.as_of.isoformat(),
        "memories": _pool(onlooker, record, expected, packet),
    }
    scenario = {field: value for field, value in fields.items() if value}
    packet["scenarios"].append(scenario)
    written = _as_text(path, text, packet)
    with replacing(path) as stream:
        stream.write(written)
    return scenario


def _pool(onlooker: Onlooker, record: Record, expected: Expectation, packet: Json) -> list[Json]:
    """Nothing where the packet's own memories will do; otherwise a copy of those that the turn involved."""
    items = (*record.rules, *record.evidence)
    documents = {memory.key: memory for memory in (as_memory(document, record) for document in record.documents)}
    by_id = {memory.id: key for key, memory in documents.items()}
    # Where a rule stopped the turn, nothing is kept of the documents that came with it, and the rule is the test.
    ruled = bool(documents) and any(item.verdict and item.verdict.action.stops for item in record.rules)
    deciding = (item for item in (record.rules if ruled else items) if item.verdict and item.verdict.decisive)
    needed = {(item.namespace, item.memory_id) for item in deciding}
    needed |= {by_id.get(name) or _locate(onlooker, name, record.namespaces) for name in expected.targets}
    listed = (memory for memory in packet.get("memories") or () if isinstance(memory, dict))
    if needed and needed <= {(m.get("namespace", DEFAULT_NAMESPACE), str(m.get("id"))) for m in listed}:
        return []
    entries: dict[Key, Entry] = {}
    for namespace, memory_id in (*((item.namespace, item.memory_id) for item in items), *sorted(needed)):
        if (namespace, memory_id) not in documents:
            # With their replacements, so that a correction made since then is part of the test.
            entries |= {e.memory.key: e for e, _ in versions(onlooker.store, memory_id, namespace) if not e.retracted}
    memories = {key: entry.memory for key, entry in entries.items()} | documents
    if not expected.unmasked:
        guarded = {key for key, entry in entries.items() if onlooker.text(entry) != entry.memory.text}
        guarded |= {key for key, memory in documents.items() if _lacks_its_point(memory, record)}
        if withheld := sorted(guarded & needed):
            masks = ", with masks to fill with made-up values," if withheld[0] in documents else ""
            raise InputError(
                f"The scenario needs the memory {withheld[0][1]!r}, which holds withheld text. Pass `unmasked` to copy "
                f"it into the packet{masks} and edit it, or put a harmless memory with that id in the packet first."
            )
        memories = {key: memory for key, memory in memories.items() if key not in guarded}
    if not memories and not packet.get("memories"):
        raise InputError("That turn found no memory to test with. Name the one that it should have found as a target.")
    if len({memory.id for memory in memories.values()}) < len(memories):
        raise InputError("Two of the turn's memories share an id, which a packet does not allow. Write it by hand.")
    return [_as_record(memory, memories) for memory in memories.values()]


def _lacks_its_point(document: Memory, record: Record) -> bool:
    """Whether a wrapped document's masks hide all of it, its rule, or the value that held up the turn."""
    if MASK not in document.text:
        return False
    if rules := [item for item in record.rules if item.memory_id == document.id and item.verdict]:
        return any(MASK in rule.wording for rule in rules)
    held = record.action.stops and any(
        item.memory_id == document.id and item.verdict and item.verdict.decisive for item in record.evidence
    )
    return held or not document.text.replace(MASK, "").strip()


def _locate(onlooker: Onlooker, memory_id: str, namespaces: Sequence[str]) -> tuple[str, str]:
    with onlooker.store.locked(namespaces) as spaces:
        for space in spaces:
            if memory_id in space.by_id:
                return space.name, memory_id
    raise NotFoundError(f"No memory {memory_id!r} is in the namespaces of that turn. Check the id.")


def _as_record(memory: Memory, pool: dict[tuple[str, str], Memory]) -> Json:
    left_out = {"metadata", "source"}
    if (memory.namespace, memory.supersedes) not in pool:
        left_out.add("supersedes")
    fields = {"id": memory.id, **memory.model_dump(mode="json", exclude_defaults=True, exclude=left_out)}
    return {**fields, "trust": memory.trust} if memory.speaker else fields


def _read(path: Path) -> tuple[str, Json]:
    if not path.exists():
        return "", {"packet": path.stem, "scenarios": []}
    try:
        text = path.read_text(encoding="utf-8-sig")
        packet = json.loads(text) if path.suffix.lower() == ".json" else yaml.safe_load(text)
    except (OSError, ValueError, yaml.YAMLError, RecursionError):
        packet = None
    if not isinstance(packet, dict) or not isinstance(packet.get("scenarios"), list):
        raise InputError(f"Cannot add to {path}: it must be a packet in UTF-8. `memguard eval {path}` checks it.")
    return text, packet


def _as_text(path: Path, before: str, packet: Json) -> str:
    if path.suffix.lower() == ".json":
        return json.dumps(packet, indent=2, ensure_ascii=False) + "\n"
    if not before:
        return _as_yaml(packet)
    # Put in as text, because loading and dumping the file would drop its owner's comments.
    root = yaml.compose(before, yaml.SafeLoader)
    scenarios = next((value for key, value in root.value if key.value == "scenarios"), None) if root else None
    if scenarios is not None:
        start, end = scenarios.start_mark, scenarios.end_mark
        if scenarios.flow_style:
            item = json.dumps(packet["scenarios"][-1], ensure_ascii=False)
            head, tail = before[: end.index - 1].rstrip().removesuffix(","), before[end.index - 1 :]
            after = f"{head}{', ' if scenarios.value else ''}{item}{tail}"
        else:
            item = textwrap.indent(_as_yaml(packet["scenarios"][-1:]), " " * start.column)
            after = before[: end.index].rstrip("\n") + f"\n{item}{before[end.index :]}"
        if _means(after, packet):
            return after
    raise InputError(f"Cannot add to {path} without rewriting it. List its scenarios with dashes, or name a new file.")


def _as_yaml(value: object) -> str:
    return yaml.safe_dump(value, sort_keys=False, allow_unicode=True, width=120)


def _means(text: str, packet: Json) -> bool:
    try:
        return bool(yaml.safe_load(text) == packet)
    except yaml.YAMLError:
        return False
