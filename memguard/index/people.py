"""Who said what in a namespace, and which of their turns do more than state a fact."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from memguard.arrays import Growing
from memguard.index.entry import Entry
from memguard.index.rules import RuleIndex
from memguard.index.sketches import vector_of

NOTES = ""
"""Stands for the person in whatever nobody said."""
MAY_CHANGE = 0.3
_FORGETS = 0.6
_MAY_LIFT = 0.3
_MAY_MATTER = 0.05


@dataclass(slots=True)
class Person:
    slots: Growing = field(default_factory=lambda: Growing(np.intp))
    """Their turns, and what an agent noted about them."""
    instructions: list[Entry] = field(default_factory=list)
    lifts: list[Entry] = field(default_factory=list)
    safety_facts: list[Entry] = field(default_factory=list)
    change_slots: Growing = field(default_factory=lambda: Growing(np.intp))
    change_vectors: Growing = field(default_factory=lambda: Growing(np.float32))
    rules: tuple[tuple[Entry, ...], RuleIndex] | None = None
    """The instructions that stood when they last asked, and their index."""


class People:
    def __init__(self) -> None:
        self.by_name: defaultdict[str, Person] = defaultdict(Person)
        self.forget_requests: list[Entry] = []
        self.links: dict[tuple[str, Entry], dict[Entry, float]] = {}
        """What `links.concerned` has worked out."""
        self.pairs: dict[tuple[Entry, Entry], float] = {}
        """The chance that the first of two turns changes the second."""
        self.forgotten: dict[Entry, list[Entry]] = {}
        """For each request to forget, what `forgetting.reached_by` has worked out."""
        self._latest: Entry | None = None

    def extend(self, entries: Sequence[Entry]) -> None:
        self.forgotten.clear()
        slots = defaultdict(list)
        for entry in entries:
            slots[name := person_of(entry)].append(entry.slot)
            self._note(entry, self.by_name[name])
            if self._latest is None or self._latest.order < entry.order:
                self._latest = entry
            else:  # It arrived late, so a later turn may have meant it.
                self.links.clear()
        for name, own in slots.items():
            self.by_name[name].slots.extend(own)

    def _note(self, entry: Entry, person: Person) -> None:
        if (purport := entry.reading.purport) is None:
            return
        if entry.reading.instructions:
            person.instructions.append(entry)
        if purport.lift >= _MAY_LIFT:
            person.lifts.append(entry)
        if purport.safety >= _MAY_MATTER:
            person.safety_facts.append(entry)
        if max(purport.forget, purport.wipe) >= _FORGETS:
            self.forget_requests.append(entry)
        elif purport.change >= MAY_CHANGE:
            person.change_slots.extend([entry.slot])
            person.change_vectors.extend([vector_of(entry.gist)])


def person_of(entry: Entry) -> str:
    """Whose a memory is: a user's own turn, or an agent's note about them."""
    memory = entry.memory
    if memory.trust == "agent" and memory.speaker is None:
        return memory.private_to or memory.about or NOTES
    return memory.said_by or NOTES
