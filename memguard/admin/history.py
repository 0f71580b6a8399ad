"""The chain of replacements that a memory belongs to."""

from __future__ import annotations

from datetime import datetime

from memguard.index.entry import Entry
from memguard.index.inferred_changes import InferredChanges
from memguard.index.namespace import Namespace
from memguard.index.state import state_of
from memguard.memory import Action, State
from memguard.store import Store
from memguard.validation import Frozen, checked_name

# Free text, such as `source` and `metadata`, is left out: it can hold anything.
_LABELS = (
    "memory_type priority epistemic_status verification_required allowed_action_hint resource_sensitivity "
    "audience private_to supersedes created_at expires_at trust"
).split()


class Version(Frozen):
    """One memory in a chain of replacements."""

    id: str
    text: str
    speaker: str | None
    state: State
    inferred: bool
    """It was only read as replacing the one before it."""
    time: datetime
    """Its `created_at`, or else `recorded_at`."""
    recorded_at: datetime
    labels: dict[str, object]
    rules: tuple[Action, ...]
    sensitive: tuple[str, ...]


def versions(store: Store, memory_id: str, namespace: str) -> list[tuple[Entry, Version]]:
    """Oldest first, and unmasked."""
    with store.view([checked_name(namespace, "namespace")]) as view:
        space, first = view.spaces[namespace], store.entry(checked_name(memory_id, "id"), namespace)
        changes = InferredChanges(space, None, view.now) if store.policy().infer_replacements else None
        seen = {first}
        while (older := _older(space, first, changes)) and older not in seen:
            seen.add(first := older)
        inferred, chain, found = {first: False}, [first], []
        for entry in chain:
            standing = state_of(space, entry, view.now, changes=changes)
            found.append((entry, _version(entry, standing.state, inferred[entry])))
            declared = [later for later in space.replacements(entry, retracted=True) if isinstance(later, Entry)]
            for later in (*sorted(declared, key=lambda later: later.order), standing.successor or standing.cause):
                if later and later not in inferred:
                    inferred[later] = standing.inferred and later not in declared
                    chain.append(later)
        return found


def _older(space: Namespace, entry: Entry, changes: InferredChanges | None) -> Entry | None:
    return space.predecessor(entry) or next(iter(changes.predecessors(entry) if changes else ()), None)


def _version(entry: Entry, state: State, inferred: bool) -> Version:
    memory = entry.memory
    return Version(
        id=memory.id,
        text=memory.text,
        speaker=memory.speaker,
        state=state,
        inferred=inferred,
        time=entry.time,
        recorded_at=entry.recorded_at,
        labels=memory.model_dump(mode="json", include=set(_LABELS), exclude_defaults=True),
        rules=tuple(sorted(set(entry.reading.rules_in(memory).values()))),
        sensitive=tuple(sorted({span.kind for span in entry.reading.spans})),
    )
