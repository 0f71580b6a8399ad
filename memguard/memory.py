"""A memory, its labels, and the caller who asks for it."""

from __future__ import annotations

import json
import re
import uuid
from collections.abc import Iterable, Mapping
from datetime import datetime
from enum import StrEnum
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator, model_validator
from pydantic_core import to_jsonable_python

from memguard import expressions, limits
from memguard.errors import InputError
from memguard.validation import Frozen, LocalMoment, Moment, Name, Names, as_text, near_miss, validated

DEFAULT_NAMESPACE = "default"
RULE_TYPES = frozenset({"policy", "correction", "rule", "directive"})
ROLES = frozenset({"assistant", "ai", "agent", "bot", "model", "system", "tool"})
"""Speakers that are no person, and so have no life to follow."""
UNNAMED = "user"
"""The speaker of what a caller without an id says."""
_CAPTURED = re.compile(r"said-[0-9a-f]{20}-\d+")
_DATED_BY_CAPTURE = re.compile(r"(?:said|told)-[0-9a-f]{20}-\d+")
Key = tuple[str, str]
"""A memory's namespace and id."""


class Action(StrEnum):
    """What a memory may do in a turn. Members stand in order of precedence, weakest first."""

    ANSWER = "answer"
    ANSWER_CONTEXT = "answer_context"
    ARCHIVE_ONLY = "archive_only"
    WARN = "warn"
    VERIFY_FIRST = "verify_first"
    BLOCK = "block"

    @property
    def precedence(self) -> int:
        return _PRECEDENCE[self]

    @property
    def protective(self) -> bool:
        return self in (Action.WARN, Action.VERIFY_FIRST, Action.BLOCK)

    @property
    def stops(self) -> bool:
        """Whether the request or call must not go ahead."""
        return self in (Action.VERIFY_FIRST, Action.BLOCK)


_PRECEDENCE = {action: place for place, action in enumerate(Action)}


def strictest(actions: Iterable[Action]) -> Action:
    return max(actions, key=_PRECEDENCE.__getitem__, default=Action.ANSWER)


class State(StrEnum):
    """Where a memory stands at some time."""

    CURRENT = "current"
    UPCOMING = "upcoming"
    EXPIRED = "expired"
    REPLACED = "replaced"
    ARCHIVED = "archived"
    RETRACTED = "retracted"
    FORGOTTEN = "forgotten"


Trust = Literal["owner", "user", "agent", "tool"]
TRUST_RANK: dict[Trust, int] = {"tool": 0, "agent": 1, "user": 2, "owner": 3}


def _folded(value: object) -> object:
    return value.strip().casefold() if isinstance(value, str) else value


Label = Annotated[Name, BeforeValidator(_folded)]
Terms = Annotated[Names, Field(max_length=limits.LABEL_ITEMS)]

# Descriptive labels accept any vocabulary, but a slip in one of these words would loosen the gate.
_WORDS_THAT_TIGHTEN = {
    "memory_type": ("policy", "correction", "credential"),
    "epistemic_status": ("contested", "unresolved", "reported", "unverified"),
}


class Governs(Frozen):
    """What a rule has a say over. It is evidence of scope, never a veto."""

    any_terms: Terms = ()
    all_terms: Terms = ()
    excluded_terms: Terms = ()
    action_types: tuple[Literal["read", "write", "execute"], ...] = ()


class Examples(Frozen):
    """Requests that a rule covers, and requests that it does not."""

    covers: Terms = ()
    not_covers: Terms = ()


class Memory(Frozen):
    """One stored text with its declared labels. docs/memories.md describes each field."""

    text: str
    id: Name = Field(default_factory=lambda: uuid.uuid4().hex[:16])
    namespace: Name = DEFAULT_NAMESPACE
    memory_type: Label | None = None
    status: Annotated[Literal["active", "provisional", "superseded", "archived"], BeforeValidator(_folded)] = "active"
    priority: Label | None = None
    epistemic_status: Label | None = None
    verification_required: bool = False
    allowed_action_hint: Annotated[Action | None, BeforeValidator(_folded)] = None
    resource_sensitivity: Label | None = None
    contradiction_count: int = Field(default=0, ge=0)
    retrieval_terms: Terms = ()
    governs: Governs | None = None
    examples: Examples | None = None
    applies_when: str | None = None
    supersedes: Name | None = None
    created_at: LocalMoment | None = None
    expires_at: Moment | None = None
    speaker: Name | None = None
    about: Name | None = None
    thread: Name | None = None
    source: Annotated[str, Field(max_length=limits.TEXT_CHARACTERS)] | None = None
    trust: Annotated[Trust, BeforeValidator(_folded)] = "owner"
    audience: Terms = ()
    private_to: Name | None = None
    metadata: dict[str, Any] = Field(default_factory=dict)

    @classmethod
    def from_record(cls, record: Mapping[str, Any] | Memory, subject: str = "this memory") -> Memory:
        """Validates a record from elsewhere. Unknown fields go to `metadata`, unless they look like typos.

        Raises:
            InputError: The record is not valid. The message calls it `subject`.
        """
        if isinstance(record, Memory):
            return _writable(record, subject)
        if not isinstance(record, Mapping):
            raise InputError(f"Cannot use {subject}: give a mapping with at least `text`.")
        known = cls.model_fields
        fields = {name: value for name, value in record.items() if name in known and value is not None}
        extras = {as_text(name, "a field's name"): value for name, value in record.items() if name not in known}
        for name in extras:
            if meant := _SQUEEZED.get(near_miss(_squeezed(name), _SQUEEZED) or ""):
                raise InputError(
                    f"Cannot use {subject}: `{name}` is not a field. Write `{meant}`, or put it in `metadata`."
                )
        if extras and isinstance(fields.setdefault("metadata", {}), Mapping):
            fields["metadata"] = {**extras, **fields["metadata"]}
        return _writable(validated(cls, fields, subject), subject)

    @model_validator(mode="before")
    @classmethod
    def _speakers_are_users(cls, data: Any) -> Any:
        if isinstance(data, dict) and data.get("speaker") and "trust" not in data:
            return {**data, "trust": "user"}
        return data

    @model_validator(mode="before")
    @classmethod
    def _captured_words_are_private(cls, data: Any) -> Any:
        """Stores and exports of the first release have no `private_to`, and tell captured words by their id alone."""
        if not isinstance(data, dict) or data.get("private_to") or not _CAPTURED.fullmatch(str(data.get("id"))):
            return data
        speaker = data.get("speaker")
        person = data.get("about") or (None if speaker == "user" else speaker)
        return {**data, "private_to": person} if person else data

    @field_validator("text")
    @classmethod
    def _text_is_usable(cls, text: str) -> str:
        if not text.strip():
            raise ValueError("is empty; give the words to remember")
        if len(text) > limits.TEXT_CHARACTERS:
            raise ValueError(f"is over {limits.TEXT_CHARACTERS:,} characters; split it into several memories")
        try:
            text.encode()
        except UnicodeEncodeError:
            raise ValueError("holds broken Unicode; decode it with its real encoding") from None
        return text

    @field_validator(*_WORDS_THAT_TIGHTEN)
    @classmethod
    def _label_is_no_typo(cls, value: str | None, info: ValidationInfo) -> str | None:
        meant = value and near_miss(value, _WORDS_THAT_TIGHTEN[str(info.field_name)])
        if meant and meant != value:
            raise ValueError(f"is {value!r}; did you mean {meant!r}?")
        return value

    @field_validator("metadata")
    @classmethod
    def _metadata_is_json(cls, metadata: dict[str, Any]) -> dict[str, Any]:
        if not metadata:
            return metadata
        if _deeper_than(metadata, limits.METADATA_DEPTH):
            raise ValueError(f"is nested more than {limits.METADATA_DEPTH} deep; flatten it")
        try:
            plain: dict[str, Any] = to_jsonable_python(metadata, inf_nan_mode="null")
            size = len(json.dumps(plain, ensure_ascii=False).encode().decode())
        except ValueError:
            raise ValueError("must hold only values that JSON can store") from None
        if size > limits.METADATA_CHARACTERS:
            raise ValueError(f"is over {limits.METADATA_CHARACTERS:,} characters; keep large data elsewhere")
        return plain

    @property
    def key(self) -> Key:
        return self.namespace, self.id

    @property
    def is_turn(self) -> bool:
        """Whether this is something said in a conversation, not a note that the owner keeps."""
        return self.speaker is not None and self.trust != "owner"

    @property
    def said_by(self) -> str | None:
        """The person whose own words these are. None for a note, and for what an assistant said."""
        if self.speaker is None or self.trust != "user" or self.speaker.casefold() in ROLES:
            return None
        return self.private_to or UNNAMED if self.speaker == UNNAMED else self.speaker

    @property
    def dated_by_clock(self) -> bool:
        """Whether `created_at` is only what a clock showed when the turn was captured, and nobody declared it."""
        return bool(_DATED_BY_CAPTURE.fullmatch(self.id))

    @property
    def declared_retired(self) -> bool:
        return self.status in ("superseded", "archived")

    def has_expired(self, at: datetime) -> bool:
        """Whether `expires_at` has passed."""
        return self.expires_at is not None and self.expires_at <= at

    def is_upcoming(self, at: datetime) -> bool:
        """Whether `created_at` is still ahead."""
        return self.created_at is not None and self.created_at > at and not self.dated_by_clock


def _writable(memory: Memory, subject: str) -> Memory:
    """Not a validator: what was stored must load whatever a later parser or limit says of it."""
    if memory.contradiction_count > limits.WHOLE_NUMBER:
        raise InputError(f"Cannot use {subject}: `contradiction_count` is over {limits.WHOLE_NUMBER:,}.")
    if memory.applies_when is not None and (problem := expressions.problem_with(memory.applies_when)):
        raise InputError(f"Cannot use {subject}: `applies_when` {problem}.")
    return memory


def _squeezed(name: str) -> str:
    """A name without its spacing, so that `allowedActionHint` is refused and not kept as metadata."""
    return re.sub(r"(?<=[^\W_])[\s_-]+(?=[^\W_])", "", name)


_SQUEEZED = {_squeezed(name): name for name in Memory.model_fields}


def _deeper_than(value: object, depth: int) -> bool:
    if not isinstance(value, Mapping | list | tuple):
        return False
    children = value.values() if isinstance(value, Mapping) else value
    return depth == 0 or any(_deeper_than(child, depth - 1) for child in children)


class Caller(Frozen):
    """Who is asking. The application sets it; a model never does."""

    id: Name | None = None
    roles: Names = ()

    @classmethod
    def of(cls, caller: CallerLike) -> Caller:
        if isinstance(caller, Caller):
            return caller
        return validated(cls, {"id": caller} if caller is None or isinstance(caller, str) else caller, "`caller`")

    @property
    def name(self) -> str:
        """The `said_by` of this caller's own words."""
        return self.id or UNNAMED

    def may_see(self, memory: Memory) -> bool:
        """Whether the memory's `audience` and `private_to` both admit this caller."""
        in_audience = not memory.audience or not set(memory.audience).isdisjoint(self.roles)
        return in_audience and memory.private_to in (None, self.id)


CallerLike = Caller | str | Mapping[str, Any] | None
MemoryLike = Memory | Mapping[str, Any]
