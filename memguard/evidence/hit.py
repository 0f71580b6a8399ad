"""One memory on its way through the evidence lane."""

from __future__ import annotations

from typing import NamedTuple

from memguard.index.entry import Entry


class Hit(NamedTuple):
    """Its fields are those of the `Evidence` that it becomes. A tuple, because each recall copies dozens."""

    entry: Entry
    lexical: float = 0.0
    dense: float = 0.0
    fused: float = 0.0
    focus: tuple[int, int] | None = None
    rerank: float | None = None
    answers: float = 0.0
    replaced_by: str | None = None
    replacement_inferred: bool = False
    past: bool = False
    conflicts_with: str | None = None
    beside_values: bool = False

    def answering(self, at_least: float) -> Hit:
        return self._replace(answers=max(self.answers, at_least))
