"""An item that carries its decision."""

from __future__ import annotations

from datetime import datetime
from typing import Any

from langgraph.store.base import SearchItem

from langchain_memguard._documents import stamp
from memguard.items.showing import ShownItem

Fields = dict[str, Any]


class GuardedItem(SearchItem):
    """LangGraph's item. `memguard` holds its decision, as flat metadata that a model may see."""

    # A checkpoint saves the slots of this class alone, and passes them to the constructor.
    __slots__ = ("created_at", "key", "memguard", "namespace", "score", "updated_at", "value")

    def __init__(
        self,
        namespace: tuple[str, ...],
        key: str,
        value: Fields,
        created_at: datetime,
        updated_at: datetime,
        score: float | None,
        memguard: Fields,
    ) -> None:
        super().__init__(namespace, key, value, created_at, updated_at, score)
        self.memguard = memguard

    @classmethod
    def of(cls, shown: ShownItem) -> GuardedItem:
        stamped = {
            name.removeprefix("memguard_"): own for name, own in stamp(shown.decision, shown.verdict.action).items()
        }
        decision = {**stamped, "memory": shown.verdict.memory_id, "notice": shown.decision.notice}
        return cls(shown.path, shown.key, shown.value, shown.created_at, shown.updated_at, shown.score, decision)

    def dict(self) -> Fields:
        return {**super().dict(), "memguard": self.memguard}
