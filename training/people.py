"""Parses the conversations in `people/`, which FORMAT.md describes."""

from __future__ import annotations

import random
import re
from collections import defaultdict
from pathlib import Path

FOLDER = Path(__file__).parent / "people"
_GAP = re.compile(r"\{(\w+)(?:\.(\d))?\}")
Person = dict[str, list[list[str]]]
"""For each section, its lines: each one turn, or an earlier and a later turn."""


def read_people(folder: Path = FOLDER) -> list[Person]:
    return [_person(path) for path in sorted(folder.glob("*.txt"))]


def phrased(rng: random.Random, times: int) -> Person:
    """Every line of `phrasings.txt`, that many times, with its gaps filled."""
    sections = _person(FOLDER.with_name("phrasings.txt"))
    fillers = {name[1:]: [own.split("|") for [own] in lines] for name, lines in sections.items() if name[0] == "@"}

    def filled(line: list[str]) -> list[str]:
        chosen = {name: rng.choice(rows) for name, rows in fillers.items()}
        return [_GAP.sub(lambda gap: chosen[gap[1]][int(gap[2] or 0)], text) for text in line]

    made = {name: [filled(line) for line in lines * times] for name, lines in sections.items() if name[0] != "@"}
    return defaultdict(list, made)


def _person(path: Path) -> Person:
    person: Person = defaultdict(list)
    section = ""
    for line in path.read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            section = line.strip("[]")
        elif line and not line.startswith("#"):
            person[section].append(line.split(" >> "))
    return person
