"""What the application says about documents from elsewhere. Nothing else in their metadata counts as a label."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from langchain_core.documents import Document

from memguard import Memory
from memguard.errors import InputError

Labels = Mapping[str, str] | Callable[[Document], Mapping[str, Any]] | None
Owner = bool | Mapping[str, Any] | Callable[[Document], bool]

_LABELS = frozenset(Memory.model_fields) - {"text", "id", "namespace", "supersedes", "trust", "metadata"}


@dataclass(frozen=True)
class Labeller:
    labels: Labels
    owner: Owner

    def __post_init__(self) -> None:
        if isinstance(self.labels, Mapping):
            _check(list(self.labels.values()))
        if isinstance(self.owner, Mapping) and not self.owner:
            raise InputError('`owner` is empty. Give metadata to match, such as {"doc_type": "handbook"}, or True.')

    def __call__(self, document: Document) -> dict[str, Any]:
        if callable(self.labels):
            fields = dict(self.labels(document))
            _check(list(fields))
        else:
            mapped = (self.labels or {}).items()
            fields = {ours: value for theirs, ours in mapped if not _blank(value := document.metadata.get(theirs))}
        return {**fields, "trust": "owner" if self.owns(document) else "tool"}

    def owns(self, document: Document) -> bool:
        if isinstance(self.owner, Mapping):
            metadata = document.metadata
            return all(key in metadata and metadata[key] == value for key, value in self.owner.items())
        return bool(self.owner(document) if callable(self.owner) else self.owner)


def _blank(value: object) -> bool:
    """Chroma cannot store None, so people store an empty string for a label that is not set."""
    return value is None or (isinstance(value, str) and not value.strip())


def _check(names: list[str]) -> None:
    for name in names:
        if name not in _LABELS:
            raise InputError(
                f"`labels` sets {name!r}, which is not a label. Use `owner` for trust, "
                f"or one of: {', '.join(sorted(_LABELS))}."
            )
