"""The shape of a namespace's conversations: who spoke, in which thread, and after whom."""

from __future__ import annotations

import math
import re
from bisect import bisect
from collections.abc import Sequence

import numpy as np

from memguard.arrays import Growing
from memguard.index.entry import Entry

NOBODY = -1
"""For a memory without a speaker or a thread, and for a neighbour that does not exist."""
WORD = re.compile(r"\w+")

_TIME_WORD = re.compile(
    r"\b(?:yesterday|today|tonight|tomorrow|ago|last|next|recently|since|weekend|week|month|years?|20\d\d"
    r"|(?:mon|tues|wednes|thurs|fri|satur|sun)day)\b"
)
_NAME = re.compile(r'(?<=[a-z] )[A-Z][a-z]+|"')
_ENDS_ASKING = re.compile(r"\?\s*(?:\([^()]*\))?$")
_LOOKED_AT = 1_000  # Characters; a turn's traits show early.


def tells_time(text: str) -> bool:
    return _TIME_WORD.search(text[:_LOOKED_AT].lower()) is not None


class Conversations:
    """Each array has one row for each slot."""

    def __init__(self) -> None:
        self.speaker_numbers: dict[str, int] = {}
        self.speakers = Growing(np.intp)
        self.threads = Growing(np.intp)
        self.before = Growing(np.intp)
        self.after = Growing(np.intp)
        self.lengths = Growing(np.float32)
        """The logarithm of the number of index terms."""
        self.asks = Growing(np.bool_)
        self.ends_asking = Growing(np.bool_)
        self.tells_time = Growing(np.bool_)
        self.names_something = Growing(np.bool_)
        self.states_fact = Growing(np.float32)
        """The chance that a person's turn is more than small talk. It is 1 where that was not read."""
        self.by_assistant = Growing(np.bool_)
        self._by_first_word: dict[str, list[str]] = {}
        self._threads: dict[str, tuple[int, list[Entry]]] = {}

    @property
    def thread_count(self) -> int:
        return len(self._threads)

    def speakers_called(self, word: str) -> list[str]:
        return self._by_first_word.get(word.casefold(), [])

    def extend(self, entries: Sequence[Entry], term_counts: Sequence[int]) -> None:
        self.speakers.extend([self._speaker_number(entry.memory.speaker) for entry in entries])
        self.before.extend([NOBODY] * len(entries))
        self.after.extend([NOBODY] * len(entries))
        self.threads.extend([self._join_thread(entry) for entry in entries])
        self.lengths.extend([math.log1p(count) for count in term_counts])
        self.states_fact.extend([entry.reading.purport.fact if entry.reading.purport else 1 for entry in entries])
        self.by_assistant.extend([entry.memory.is_turn and not entry.memory.said_by for entry in entries])
        texts = [entry.memory.text if entry.memory.speaker else "" for entry in entries]
        self.asks.extend(["?" in text for text in texts])
        self.ends_asking.extend(["?" in text and bool(_ENDS_ASKING.search(text[-200:])) for text in texts])
        self.tells_time.extend([tells_time(text) for text in texts])
        self.names_something.extend([self._names_something(text) for text in texts])

    def _names_something(self, text: str) -> bool:
        return any(not self.speakers_called(name) for name in _NAME.findall(text, 0, _LOOKED_AT))

    def _speaker_number(self, speaker: str | None) -> int:
        if speaker is None:
            return NOBODY
        if speaker not in self.speaker_numbers:
            self.speaker_numbers[speaker] = len(self.speaker_numbers)
            if word := WORD.search(speaker):
                self._by_first_word.setdefault(word[0].casefold(), []).append(speaker)
        return self.speaker_numbers[speaker]

    def _join_thread(self, entry: Entry) -> int:
        """Links a turn in by its time, so that one which arrives late still gets its true neighbours."""
        if entry.memory.speaker is None or entry.memory.thread is None:
            return NOBODY
        number, turns = self._threads.setdefault(entry.memory.thread, (len(self._threads), []))
        late = bool(turns) and entry.order < turns[-1].order
        place = bisect(turns, entry.order, key=lambda turn: turn.order) if late else len(turns)
        if place:
            self._link(turns[place - 1], entry)
        if late:
            self._link(entry, turns[place])
        turns.insert(place, entry)
        return number

    def _link(self, first: Entry, second: Entry) -> None:
        self.after.view[first.slot], self.before.view[second.slot] = second.slot, first.slot
