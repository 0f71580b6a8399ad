"""The shape of a namespace's conversations: who spoke, in which thread, and after whom."""

from __future__ import annotations

from itertools import islice

import numpy as np

from memguard.arrays import Growing, Scores, Slots
from memguard.index.columns import NOBODY, Columns
from memguard.index.traits import first_name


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
        self._by_first_name: dict[str | None, list[str]] = {}
        self._thread_numbers: dict[str, int] = {}
        self._last_in_thread = Growing(np.intp)

    @property
    def thread_count(self) -> int:
        return len(self._thread_numbers)

    def speakers_called(self, word: str) -> list[str]:
        return self._by_first_name.get(word.casefold(), [])

    def extend(self, columns: Columns, times: Scores) -> None:
        """`times` are those of every slot, the new ones included."""
        rows, start, known = columns.rows, len(self.speakers), len(self.speaker_numbers)
        self.speakers.extend(columns.numbered("speaker", self.speaker_numbers))
        for speaker in [*islice(reversed(self.speaker_numbers), len(self.speaker_numbers) - known)][::-1]:
            self._by_first_name.setdefault(first_name(speaker), []).append(speaker)
        self.threads.extend(columns.numbered("thread", self._thread_numbers))
        self._last_in_thread.extend(np.full(self.thread_count - len(self._last_in_thread), NOBODY))
        self.before.extend(np.full(len(rows), NOBODY))
        self.after.extend(np.full(len(rows), NOBODY))
        if len(turns := start + np.flatnonzero(rows["thread"] != NOBODY)):
            self._link(turns, times)
        self.lengths.extend(rows["log_terms"])
        self.states_fact.extend(rows["fact"])
        self.by_assistant.extend(rows["by_assistant"])
        self.asks.extend(rows["asks"])
        self.ends_asking.extend(rows["ends_asking"])
        self.tells_time.extend(rows["tells_time"])
        self.names_something.extend(rows["names_something"])

    def _link(self, turns: Slots, times: Scores) -> None:
        """Links turns in by their time, so that one which arrives late still gets its true neighbours."""
        threads, last_in_thread = self.threads.view, self._last_in_thread.view
        last = last_in_thread[threads[turns]]
        linked = np.concatenate([np.array(sorted({*last.tolist()} - {NOBODY}), np.intp), turns])
        if len(late := threads[turns[(last != NOBODY) & (times[turns] < times[last])]]):
            linked = np.concatenate([linked[~np.isin(threads[linked], late)], np.flatnonzero(np.isin(threads, late))])
        linked = linked[np.lexsort((times[linked], threads[linked]))]
        goes_on = np.append(threads[linked[:-1]] == threads[linked[1:]], False)
        earlier, later, ends = linked[goes_on], linked[1:][goes_on[:-1]], linked[~goes_on]
        self.after.view[earlier], self.before.view[later] = later, earlier
        last_in_thread[threads[ends]] = ends
