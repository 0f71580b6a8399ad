"""Says whether an overrule can lift the masks that a memory got for repeating another's value."""

from __future__ import annotations

from memguard.errors import InputError
from memguard.memory import Action
from memguard.record import Considered, Record
from memguard.storage import policies
from memguard.store import Store


def has_liftable_repeats(store: Store, record: Record, item: Considered) -> bool:
    """Opening the memory lifts them there, and leaves each value withheld in its source.

    Raises InputError if one would stay, so that an overrule never seems to have worked when it has not.
    """
    sensitive = policies.find(store.database, record.policy).sensitive
    with store.view(record.namespaces) as view:
        wanted = {span.source for span in item.signals.echoes}
        sources = [e.memory for space in view.spaces.values() for e in space.entries if e.memory.id in wanted]
    blocked = {memory.id for memory in sources if memory.allowed_action_hint is Action.BLOCK}
    for span in item.signals.echoes:
        if span.source and span.source not in blocked and sensitive.of(span.kind).action != "block":
            continue
        if span.source and span.by != "label":
            raise InputError(
                f"{item.memory_id!r} repeats a value that is blocked in {span.source!r}. If that is no secret, "
                f"overrule it with memory_id={span.source!r}."
            )
        raise InputError(
            f"{item.memory_id!r} repeats what a label guards, what this caller may not see, or what was erased, and no "
            "overrule lifts that mask. Add a corrected memory that supersedes it, or correct the document."
        )
    return bool(item.signals.echoes)
