"""Who said what in a namespace, and which of their turns do more than state a fact."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from memguard.arrays import Growing
from memguard.index.columns import Columns
from memguard.index.entries import Entries
from memguard.index.entry import Entry
from memguard.index.rules import RuleIndex
from memguard.index.sketches import vectors_of
from memguard.index.traits import asks_to_forget, may_lift, person_of
from memguard.models import Vectors

Instruction = tuple[Entry, int]
"""A turn, and one of its passages."""
_MAY_MATTER = 0.05


class Turns:
    """Some of a person's turns."""

    def __init__(self) -> None:
        self.slots = Growing(np.intp)
        self._vectors = Growing(np.float32)

    def __len__(self) -> int:
        return len(self.slots)

    def vectors(self, entries: Entries) -> Vectors:
        """Made on first need: most people in a namespace are not asked about."""
        if len(missing := self.slots.view[len(self._vectors) :]):
            self._vectors.extend(vectors_of(entries.gists(missing.tolist())))
        return self._vectors.view


@dataclass(slots=True)
class Person:
    slots: Growing = field(default_factory=lambda: Growing(np.intp))
    """Their turns, and what an agent noted about them."""
    instructions: list[Entry] = field(default_factory=list)
    lifts: list[Entry] = field(default_factory=list)
    safety_facts: Turns = field(default_factory=Turns)
    changes: Turns = field(default_factory=Turns)
    rules: tuple[tuple[Instruction, ...], RuleIndex] | None = None
    """The instructions that stood when they last asked, and their index."""


class People:
    def __init__(self) -> None:
        self.by_name: defaultdict[str, Person] = defaultdict(Person)
        self.forget_requests: list[Entry] = []
        self.safety = Growing(np.float32)
        """For each slot, the chance that it tells of an allergy or the like."""
        self.links: dict[tuple[str, Entry], dict[Entry, float]] = {}
        """What `links.concerned` has worked out."""
        self.meant: dict[Entry, list[Entry]] = {}
        """For each request to forget, the earlier turns that it describes. Later turns do not alter them."""
        self.forgotten: dict[Entry, list[Entry]] = {}
        """For each request to forget, what `forgetting.reached_by` has worked out."""
        self.named: dict[Entry, list[str]] = {}
        """For each request to forget, the values that it wants gone."""
        self.lifted: dict[Entry, list[Instruction]] = {}
        """What each turn takes back, as `own_rules` has worked it out."""
        self._latest = -math.inf

    def extend(self, columns: Columns) -> None:
        rows, start = columns.rows, len(self.safety)
        self.forgotten.clear()
        if rows["time"].min() < self._latest:  # One arrived late, so a later turn may have meant it.
            self.links.clear()
            self.meant.clear()
            self.lifted.clear()
        self._latest = max(self._latest, rows["time"].max())
        self.safety.extend(rows["safety"])
        for name, places in columns.groups("person"):
            person, own = self.by_name[name], np.array(places)
            person.slots.extend(start + own)
            person.changes.slots.extend(start + own[rows["may_change"][own]])
            person.safety_facts.slots.extend(start + own[rows["safety"][own] >= np.float32(_MAY_MATTER)])

    def note(self, entry: Entry) -> None:
        """For each entry that `may_govern`."""
        person = self.by_name[person_of(entry)]
        if entry.reading.instructions:
            person.instructions.append(entry)
        if may_lift(entry):
            person.lifts.append(entry)
        if asks_to_forget(entry):
            self.forget_requests.append(entry)
