"""One request, checked, with everything that the caller said about it."""

from __future__ import annotations

import hmac
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Any, Literal

from memguard import limits
from memguard.errors import InputError
from memguard.memory import DEFAULT_NAMESPACE, Action, Caller, CallerLike, Memory
from memguard.policy import Policy
from memguard.validation import as_text, checked_count, checked_name, checked_time

Namespaces = str | Sequence[str] | None
When = datetime | str | None
_OPENING = re.compile(r"^\s*(?:please,? )?(?:can|could|would|will) you\b")


@dataclass(frozen=True, slots=True)
class ToolCall:
    name: str
    arguments: dict[str, Any]
    """Plain JSON values."""
    description: str = ""
    facts: Mapping[str, Any] | None = None
    """The application's state, for a rule's `applies_when`."""


@dataclass(frozen=True, slots=True)
class Request:
    """A recall, a wrapped retriever's documents or a tool call."""

    kind: Literal["recall", "screen", "tool_call"]
    text: str
    namespaces: tuple[str, ...]
    """Empty where none was named, until `under` has settled that."""
    caller: Caller
    now: datetime
    k: int = 0
    zone: tzinfo | None = None
    """That in which the caller gave `now`."""
    as_of: datetime | None = None
    max_tokens: int | None = None
    documents: tuple[Memory, ...] = ()
    tool_call: ToolCall | None = None
    call: str | None = None
    """A digest that only the same tool call has."""
    act: str | None = None
    """A digest that only the same call, or the same words, have. Approvals are bound to it."""
    thread: str | None = None
    run: str | None = None
    parent: str | None = None
    """For a tool call: the id of the recall that led to it."""
    halts_on: tuple[Action, ...] = ()
    """The actions on which the application calls no model."""

    @classmethod
    def checked(
        cls,
        kind: Literal["recall", "screen", "tool_call"],
        text: str,
        namespace: Namespaces,
        caller: CallerLike,
        *,
        now: When = None,
        as_of: When = None,
        max_tokens: int | None = None,
        thread: str | None = None,
        run: str | None = None,
        parent: str | None = None,
        halts_on: Sequence[str] = (),
        **fields: Any,
    ) -> Request:
        """Builds one from a caller's arguments. Raises InputError where one is not valid."""
        if not isinstance(halts_on, list | tuple) or any(
            action not in ("block", "verify_first") for action in halts_on
        ):
            raise InputError('`halts_on` must be a list that holds only "block" and "verify_first".')
        return cls(
            kind,
            checked_request(text, limits.CALL_CHARACTERS if kind == "tool_call" else limits.REQUEST_CHARACTERS),
            () if namespace is None else _checked_names(namespace),
            Caller.of(caller),
            datetime.now(UTC) if now is None else checked_time(now, "now"),
            zone=None if now is None else datetime.fromisoformat(str(now)).tzinfo or UTC,
            as_of=None if as_of is None else checked_time(as_of, "as_of"),
            max_tokens=None if max_tokens is None else checked_count(max_tokens, "max_tokens", 10_000_000),
            thread=None if thread is None else checked_name(as_text(thread, "thread"), "thread"),
            run=None if run is None else checked_name(as_text(run, "run"), "run"),
            parent=None if parent in (None, "") else checked_name(parent, "turn"),
            halts_on=tuple(map(Action, halts_on)),
            **fields,
        )

    @classmethod
    def of_call(
        cls,
        key: bytes,
        name: str,
        arguments: Mapping[str, Any],
        description: object,
        facts: object,
        *scope: Any,
        **options: Any,
    ) -> Request:
        """`checked`, for a tool call. `scope` is the namespace and the caller."""
        words, digest = describe_call(key, name, arguments)
        if not isinstance(description, str | None) or not isinstance(facts, Mapping | None):
            raise InputError("`description` must be text, and `facts` a mapping.")
        if description and len(description) > limits.TEXT_CHARACTERS:
            raise InputError(f"`description` is over {limits.TEXT_CHARACTERS:,} characters. Pass only its start.")
        plain = json.loads(json.dumps(dict(arguments), default=repr, ensure_ascii=False).encode(errors="replace"))
        call = ToolCall(name, plain, description or "", dict(facts or {}))
        return cls.checked("tool_call", words, *scope, call=digest, tool_call=call, **options)

    def shifted(self, skew: timedelta) -> Request:
        """By the server's clock, which every process shares, unless the caller gave `now`."""
        return replace(self, now=self.now + skew) if skew and self.zone is None else self

    def under(self, policy: Policy, key: bytes | None = None) -> Request:
        """With the policy's defaults for what the caller left out, and with a store's `key`, its `act`."""
        act = act_digest(key, self.text, self.call) if key else None
        budget = self.max_tokens or (policy.max_context_tokens if self.kind == "recall" else None)
        return replace(self, namespaces=self.namespaces or checked_namespaces(None, policy), max_tokens=budget, act=act)


def wording(text: str) -> str:
    """A request's words in their order, without what cannot change the act: case, courtesy and stops."""
    words = [word.rstrip(".,;:!?") or word for word in _OPENING.sub("", text.lower()).split()]
    return " ".join(word for word in words if word not in ("the", "please", "thanks"))


def act_digest(key: bytes, text: str, call: str | None) -> str:
    """It is keyed, as the text may hold a secret. The part before the dash tells which store made it."""
    store, act = (hmac.digest(key, part.encode(), "sha256").hex() for part in ("act", f"act {call or wording(text)}"))
    return f"{store[:8]}-{act[:32]}"


def checked_request(text: object, longest: int = limits.REQUEST_CHARACTERS) -> str:
    if not isinstance(text, str) or not text.strip():
        raise InputError("The request must be text, and not empty.")
    if len(text) > longest:
        raise InputError(f"The request is over {longest:,} characters. Pass only the question, or a smaller call.")
    return text.encode(errors="replace").decode()


def checked_namespaces(namespace: Namespaces, policy: Policy) -> tuple[str, ...]:
    if namespace is None:
        if policy.require_namespace:
            raise InputError("The policy requires a namespace, and none was given. Pass `namespace=`.")
        return (DEFAULT_NAMESPACE,)
    return _checked_names(namespace)


def _checked_names(namespace: str | Sequence[str]) -> tuple[str, ...]:
    names = [namespace] if isinstance(namespace, str) or not isinstance(namespace, Sequence) else namespace
    if not names:
        raise InputError("`namespace` is an empty list. Name at least one.")
    return tuple(dict.fromkeys(checked_name(name, "namespace") for name in names))


def describe_call(key: bytes, name: str, arguments: Mapping[str, Any]) -> tuple[str, str]:
    """A tool call as words for the rule lane, and a digest that only the same call has."""
    if not isinstance(arguments, Mapping):
        raise InputError("A tool call's arguments must be a mapping.")
    checked_name(name, "name")
    try:
        exact = json.dumps([name, dict(arguments)], sort_keys=True, default=repr)
        listed = ", ".join(arguments_as_words(json.loads(exact)[1]))
    except (TypeError, ValueError, RecursionError):
        raise InputError("A tool call's arguments must be plain JSON values with text keys.") from None
    return f"{as_words(name)}: {listed}".rstrip(": "), hmac.digest(key, exact.encode(), "sha256").hex()


def arguments_as_words(value: Any, label: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from arguments_as_words(inner, as_words(key))
    elif isinstance(value, list):
        for inner in value:
            yield from arguments_as_words(inner, label)
    elif value is not None:
        yield f"{label} {value}".strip()


def as_words(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[_.-]+", " ", name).lower()
