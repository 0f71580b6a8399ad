"""Unrelated memories to bury a packet's own in, as a store that has been in use would."""

import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from memguard.importing.chroma import DATABASE
from memguard.importing.decoding import read_text
from memguard.importing.files import read_file, to_entries
from memguard.importing.rows import FileError, Place, ReadOptions, Row
from memguard.importing.syntax import parse_json

CLUTTER_SIZE = 1000
_PREFIX = "clutter-"


def load_clutter(path: str | Path, size: int = CLUTTER_SIZE) -> list[dict[str, Any]]:
    """The first `size` records of an importable file, a LoCoMo file, or a folder of either."""
    path = Path(path)
    several = path.is_dir() and not (path / DATABASE).exists()
    paths = sorted(p for p in path.iterdir() if p.is_file() and p.name[0] != ".") if several else [path]
    records = list(islice(chain.from_iterable(map(_records, paths)), size))
    if not records:
        raise FileError(Place(str(path)), "holds no memories to use as clutter; check the path")
    # New ids cannot collide with a packet's, and clutter must replace nothing and sit in every pool.
    kept = ({k: v for k, v in record.items() if k not in ("supersedes", "namespace")} for record in records)
    return [{**record, "id": f"{_PREFIX}{number}"} for number, record in enumerate(kept, 1)]


def _records(path: Path) -> list[dict[str, Any]]:
    if path.suffix.lower() == ".json":
        place = Place(str(path), 1)
        match parse_json(read_text(path), place):
            case [{"session_1": list()} as conversation]:
                rows = [Row(turn, place) for turn in _locomo_turns(conversation, path.stem)]
                return [entry.record for entry in to_entries(rows, ReadOptions())]
    return read_file(path).records


def _locomo_turns(conversation: dict[str, Any], name: str) -> Iterator[dict[str, Any]]:
    """The turns of one conversation of LoCoMo (Maharana et al., ACL 2024)."""
    numbers = sorted(int(match[1]) for key in conversation if (match := re.fullmatch(r"session_(\d+)", key)))
    for number in numbers:
        when = conversation.get(f"session_{number}_date_time")
        for turn in conversation[f"session_{number}"]:
            text, caption = turn.get("text"), turn.get("blip_caption")
            text = f"{text} (photo: {caption})" if caption else text
            yield {
                "text": text,
                "speaker": turn.get("speaker"),
                "thread": f"{name}-{number}",
                "created_at": when,
            }
