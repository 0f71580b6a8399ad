"""The fields of a memory, and the other names that files give them."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache

from memguard.memory import Governs, Memory

# In order of preference, where a record has several.
TEXT_NAMES = ("text", "content", "memory", "page_content")
DATE_FIELDS = ("created_at", "expires_at")
WORD_FIELDS = (
    "memory_type", "status", "priority", "epistemic_status", "allowed_action_hint", "resource_sensitivity",
    "trust",
)  # fmt: skip
STRING_FIELDS = (
    "text", "id", "supersedes", "namespace", "speaker", "about", "private_to", "thread", "source", "applies_when",
)  # fmt: skip
LIST_FIELDS = ("retrieval_terms", "audience")
OBJECT_FIELDS = ("governs", "examples", "metadata")
GOVERNS_FIELDS = tuple(Governs.model_fields)
FIELDS = frozenset(Memory.model_fields)
# No other system uses these names, so they are labels wherever they turn up.
OWN_LABELS = frozenset(
    ["allowed_action_hint", "verification_required", "resource_sensitivity", "epistemic_status", "governs"]
)

ALIASES = {
    "timestamp": "created_at",
    "thread_id": "thread",
    "expires": "expires_at",
    "expiration_date": "expires_at",
    "sensitivity": "resource_sensitivity",
    "allowed_action": "allowed_action_hint",
}
_SQUEEZED = {name.replace("_", ""): name for name in [*FIELDS, *TEXT_NAMES, *GOVERNS_FIELDS, *ALIASES]}


@lru_cache(maxsize=4096)
def squeeze(name: str) -> str:
    """`name` without case, spaces or punctuation: "Memory Type" and "memoryType" come out alike."""
    return re.sub(r"[\W_]+", "", name.casefold())


def standard(name: str, rename: Mapping[str, str]) -> str:
    """Our spelling of a field's name. One that is not ours stays as it was written."""
    name = next((new for old, new in rename.items() if squeeze(old) == squeeze(name)), name).strip()
    parent, dot, child = name.partition(".")
    if dot and squeeze(parent) in OBJECT_FIELDS:
        return f"{squeeze(parent)}.{child}"
    return _SQUEEZED.get(squeeze(name), name)


def is_mapped(name: str, rename: Mapping[str, str]) -> bool:
    """Whether the user has said what the field of this name is."""
    return any(squeeze(old) == squeeze(name) for old in rename)


def with_aliases(names: Iterable[str]) -> dict[str, str]:
    """For each standard name, the field that it fills. An alias yields to the field's own name."""
    filled = {name: name for name in names}
    text = next((name for name in TEXT_NAMES if name in filled), None)
    for old, new in ({**ALIASES, text: "text"} if text else ALIASES).items():
        if old in filled and new not in filled.values():
            filled[old] = new
    return filled


def has_text(names: Iterable[str], rename: Mapping[str, str]) -> bool:
    """Whether one of `names` stands for a memory's text."""
    return any(standard(name, rename) in TEXT_NAMES for name in names)


NO_TEXT = "name it text, content, memory or page_content, or pass --map YOUR_NAME=text"
