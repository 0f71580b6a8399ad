"""The memories that one request may draw on, as one caller sees them at one time."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from memguard.index.entry import Entry
from memguard.index.namespace import Namespace
from memguard.index.own_rules import own_rules
from memguard.index.rules import RuleIndex
from memguard.index.state import Standing, state_of
from memguard.index.values import KnownValues
from memguard.memory import Caller, Memory
from memguard.policy import Policy
from memguard.reading.reader import Reader

ONLOOKER = Caller()
"""Whoever reads the log or the viewer. What is opened to an unnamed caller is not opened to them."""


@dataclass(frozen=True, slots=True)
class View:
    """It is valid only while its namespaces are locked: see `Store.view`."""

    spaces: Mapping[str, Namespace]
    rules: Sequence[RuleIndex]
    values: Sequence[KnownValues]
    """Like `rules`, one for each namespace, and one for a wrapped retriever's documents."""
    has_notes: bool
    reader: Reader
    policy: Policy
    caller: Caller
    now: datetime
    position: int
    """The last ledger position that it reflects."""

    @classmethod
    def of(
        cls,
        spaces: Sequence[Namespace],
        documents: Sequence[Entry],
        reader: Reader,
        policy: Policy,
        caller: Caller,
        now: datetime,
        position: int,
    ) -> View:
        rules, values = [space.rules for space in spaces], [space.values for space in spaces]
        if documents:
            rules.append(RuleIndex())
            values.append(KnownValues())
            for entry in documents:
                rules[-1].add(entry)
                values[-1].add(entry)
        has_notes = bool(documents) or any(space.has_notes for space in spaces)
        return cls(
            {space.name: space for space in spaces}, rules, values, has_notes, reader, policy, caller, now, position
        )

    def with_own_rules(self) -> View:
        """The caller's standing instructions join the owner's rules."""
        own = [index for space in self.spaces.values() if (index := own_rules(space, self.caller, self.now))]
        return replace(self, rules=[*self.rules, *own], has_notes=True) if own else self

    def space_of(self, memory: Memory) -> Namespace:
        return self.spaces[memory.namespace]

    def state_of(self, entry: Entry) -> Standing:
        """By labels, dates and declared replacements. That is all for a rule, which wording never replaces."""
        return state_of(self.space_of(entry.memory), entry, self.now, caller=self.caller)

    def reading_overruled_by(self, memory: Memory) -> str | None:
        return self.space_of(memory).grants.reading_overruled_by(memory.id, self.now) or self.opened_by(memory)

    def opened_by(self, memory: Memory) -> str | None:
        """Who set the reading aside for this caller alone."""
        grants = self.space_of(memory).grants
        return None if self.caller is ONLOOKER else grants.opened_by(memory.id, self.caller.id, self.now)
