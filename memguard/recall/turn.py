"""One request, checked, with everything that the caller said about it."""

from __future__ import annotations

import hmac
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from memguard import limits
from memguard.errors import InputError
from memguard.memory import DEFAULT_NAMESPACE, Caller, Memory
from memguard.policy import Policy
from memguard.validation import checked_name

Namespaces = str | Sequence[str] | None


@dataclass(frozen=True, slots=True)
class Turn:
    kind: Literal["recall", "screen", "tool_call"]
    text: str
    namespaces: tuple[str, ...]
    caller: Caller
    now: datetime
    k: int = 0
    as_of: datetime | None = None
    max_tokens: int | None = None
    documents: tuple[Memory, ...] = ()
    call: str | None = None
    thread: str | None = None
    run: str | None = None
    parent: str | None = None


def checked_request(text: object) -> str:
    if not isinstance(text, str) or not text.strip():
        raise InputError("The request must be text, and not empty.")
    if len(text) > limits.REQUEST_CHARACTERS:
        raise InputError(f"The request is over {limits.REQUEST_CHARACTERS:,} characters. Pass only the question.")
    return text.encode(errors="replace").decode()


def checked_count(value: object, name: str, most: int) -> int:
    if not isinstance(value, int) or isinstance(value, bool) or not 1 <= value <= most:
        raise InputError(f"`{name}` must be a whole number from 1 to {most:,}.")
    return value


def checked_namespaces(namespace: Namespaces, policy: Policy) -> tuple[str, ...]:
    if namespace is None:
        if policy.require_namespace:
            raise InputError("The policy requires a namespace, and none was given. Pass `namespace=`.")
        return (DEFAULT_NAMESPACE,)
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
        listed = ", ".join(_flattened(json.loads(exact)[1], ""))
    except (TypeError, ValueError, RecursionError):
        raise InputError("A tool call's arguments must be plain JSON values with text keys.") from None
    return f"{_as_words(name)}: {listed}".rstrip(": "), hmac.digest(key, exact.encode(), "sha256").hex()


def _flattened(value: Any, label: str) -> Iterator[str]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _flattened(inner, _as_words(key))
    elif isinstance(value, list):
        for inner in value:
            yield from _flattened(inner, label)
    elif value is not None:
        yield f"{label} {value}".strip()


def _as_words(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[_.-]+", " ", name).lower()
