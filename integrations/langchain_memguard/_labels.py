"""The labels of documents from elsewhere: those that the application maps, and those that can only restrict."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from langchain_core.documents import Document

from memguard import Action, Memory
from memguard.errors import InputError
from memguard.importing import names
from memguard.importing.fields import convert, is_absent

Labels = Mapping[str, str | None] | Callable[[Document], Mapping[str, Any]] | None
Owner = bool | Mapping[str, Any] | Callable[[Document], bool]

_LABELS = frozenset(Memory.model_fields) - {"text", "id", "namespace", "supersedes", "trust", "metadata"}
_RESTRICTING = ("verification_required", "resource_sensitivity", "audience", "allowed_action_hint", "memory_type")
# These restrict a fact, but would end or weaken a rule.
_RESTRICTING_FACTS = (*_RESTRICTING, "expires_at", "epistemic_status", "contradiction_count")


@dataclass(frozen=True)
class Labeller:
    labels: Labels
    owner: Owner

    def __post_init__(self) -> None:
        if isinstance(self.labels, Mapping):
            _check([ours for ours in self.labels.values() if ours is not None])
        if isinstance(self.owner, Mapping) and not self.owner:
            raise InputError('`owner` is empty. Give metadata to match, such as {"doc_type": "handbook"}, or True.')

    def __call__(self, document: Document) -> dict[str, Any]:
        metadata, owned = document.metadata, self.owns(document)
        if callable(self.labels):
            fields = dict(self.labels(document))
            _check(list(fields))
        else:
            mapped = self.labels or {}
            fields = {ours: metadata[key] for key, ours in mapped.items() if ours and not _blank(metadata.get(key))}
            metadata = {key: value for key, value in metadata.items() if key not in mapped}
        return {**dict(_restrictions(metadata, owned=owned)), **fields, "trust": "owner" if owned else "tool"}

    def owns(self, document: Document) -> bool:
        if isinstance(self.owner, Mapping):
            metadata = document.metadata
            return all(key in metadata and metadata[key] == value for key, value in self.owner.items())
        return bool(self.owner(document) if callable(self.owner) else self.owner)


def _restrictions(metadata: Mapping[Any, Any], *, owned: bool) -> Iterator[tuple[str, Any]]:
    """The labels that stand under memguard's own names, as far as they restrict. A document may always hide itself."""
    for key, written in metadata.items():
        name = names.standard(str(key), {})
        if name not in (_RESTRICTING if owned else _RESTRICTING_FACTS) or is_absent(name, written):
            continue
        try:
            value = convert(name, list(written) if isinstance(written, tuple | set | frozenset) else written, None)
            value = getattr(Memory.from_record({"text": name, name: value}), name)
        except (ValueError, InputError):
            # Raising would let one stranger's document stop every search that finds it.
            name, value = "verification_required", True
        if name == "allowed_action_hint" and owned and value is not Action.BLOCK:
            # A hint would fix a rule's strictness, even below what its words say.
            name, value = "verification_required", value is Action.VERIFY_FIRST
        if value and (name != "memory_type" or value == "credential"):
            yield name, value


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
