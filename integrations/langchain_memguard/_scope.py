"""Whose turn it is. The namespace and the caller come from the application, never from a model."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from typing import Any, TypedDict, TypeVar

from langchain_core.runnables.config import RunnableConfig, var_child_runnable_config
from pydantic import BaseModel

from memguard import Decision
from memguard.errors import InputError
from memguard.memory import Caller, CallerLike

Run = Mapping[str, Any]
"""A run's `configurable` values, and over them the fields of its LangGraph context."""
NamespaceSource = str | Sequence[str] | Callable[[Run], str | Sequence[str]] | None
CallerSource = CallerLike | Callable[[Run], CallerLike]

# Prefixed, because an application's own `namespace` would lead to one that holds no rules.
NAMESPACE_KEY = "memguard_namespace"
CALLER_KEY = "memguard_caller"
_RUNTIME_KEY = "__pregel_runtime"
Value = TypeVar("Value")


class Scope(TypedDict):
    """Keywords that `recall`, `screen` and `check_call` all take."""

    namespace: str | Sequence[str] | None
    caller: CallerLike
    thread: str | None
    run: str | None


@dataclasses.dataclass(frozen=True)
class ToolRun:
    """Links the middleware to the retrievers and memory tools that run inside one of its tool calls."""

    scope: Scope
    decisions: list[Decision] = dataclasses.field(default_factory=list)


tool_run: ContextVar[ToolRun | None] = ContextVar("memguard_tool_run", default=None)


def scope_of(config: RunnableConfig | None, namespace: NamespaceSource, caller: CallerSource) -> Scope:
    run = _values(config)
    if enclosing := tool_run.get():
        # A reviewer may have resumed the run under another config, but the turn is still the user's.
        turn = enclosing.scope
        run |= {NAMESPACE_KEY: turn["namespace"]} if namespace is None or NAMESPACE_KEY in run else {}
        run |= {CALLER_KEY: turn["caller"]} if caller is None or CALLER_KEY in run else {}
    thread = run.get("thread_id")
    scope = Scope(
        namespace=_chosen(namespace, run, NAMESPACE_KEY),
        caller=_chosen(caller, run, CALLER_KEY),
        thread=None if thread in (None, "") else str(thread),
        run=_run_id(config or var_child_runnable_config.get() or {}),
    )
    if scope["namespace"] is None and callable(namespace):
        raise InputError("The `namespace` function returned None. Return a name or a list of names.")
    return scope


def own_namespace(scope: Scope) -> str | None:
    """Where a turn writes: the last one named, as in `["company", "user-17"]`."""
    names = scope["namespace"]
    if names is None or isinstance(names, str):
        return names
    if not isinstance(names, Sequence) or not names:
        raise InputError("`namespace` must be a name or a list of at least one name.")
    return names[-1]


def inside_tool() -> bool:
    """Whether a model's tool call started this run, so that a model wrote its input."""
    steps = _values(None).get("checkpoint_ns", "").split("|")
    return tool_run.get() is not None or any(step.startswith("tools:") for step in steps)


def _run_id(config: RunnableConfig) -> str | None:
    """Leads from an audit record to the trace."""
    run_id = config.get("run_id") or getattr(config.get("callbacks"), "parent_run_id", None)
    return str(run_id) if run_id else None


def _values(config: RunnableConfig | None) -> dict[str, Any]:
    # LangChain replaces the enclosing run's `configurable` with a nested call's; that would drop the namespace.
    enclosing, own = var_child_runnable_config.get() or {}, config or {}
    values = {**(enclosing.get("configurable") or {}), **(own.get("configurable") or {})}
    values |= {key: value for key, value in own.items() if key in (NAMESPACE_KEY, CALLER_KEY)}
    context = getattr(values.get(_RUNTIME_KEY), "context", None)
    if context is not None:
        values |= {name: value for name, value in _fields(context).items() if value is not None}
    for key in values:
        if isinstance(key, str) and key.startswith("memguard_") and key not in (NAMESPACE_KEY, CALLER_KEY):
            raise InputError(f"The run sets `{key}`, which is not a setting. Use `{NAMESPACE_KEY}` or `{CALLER_KEY}`.")
    return values


def _fields(context: Any) -> Mapping[str, Any]:
    if isinstance(context, Mapping):
        return context
    if isinstance(context, BaseModel):
        return dict(context)
    if dataclasses.is_dataclass(context):
        return {field.name: getattr(context, field.name) for field in dataclasses.fields(context)}
    return {name: getattr(context, name) for name in dir(context) if not name.startswith("_")}


def _chosen(source: Value | Callable[[Run], Value], run: Run, key: str) -> Value:
    if not callable(source):
        named: Value | None = run.get(key)
        if source is not None and named is not None and _meaning(named, key) != _meaning(source, key):
            name = key.removeprefix("memguard_")
            raise InputError(
                f"The run sets `{key}`, but the constructor fixes another `{name}`. To let runs choose, leave "
                f"`{name}=` out, or pass a function of the run's values."
            )
        return named if source is None and named is not None else source
    try:
        return source(run)
    except KeyError as missing:
        name = key.removeprefix("memguard_")
        raise InputError(f"The `{name}` function needs {missing} in the run's `configurable` or context.") from None


def _meaning(value: Any, key: str) -> object:
    if key == CALLER_KEY:
        caller = Caller.of(value)
        return caller.id, set(caller.roles)
    return list(value) if isinstance(value, list | tuple) else [value]
