"""Runs a step whose output is not gated yet, out of sight of the run's callbacks and tracers."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any

from langchain_core.runnables.config import RunnableConfig, ensure_config, var_child_runnable_config


@contextmanager
def unwatched(config: RunnableConfig | None) -> Iterator[RunnableConfig]:
    """Gives the config to pass on. The application's own context variables stay as they are."""
    # The tracers take a while to import, and only a wrapped retriever needs them.
    from langchain_core.tracers.context import run_collector_var, tracing_v2_callback_var
    from langsmith import tracing_context

    quiet = ensure_config(config)
    quiet["callbacks"] = []
    quiet.pop("run_id", None)
    quiet.pop("run_name", None)
    settings: list[tuple[ContextVar[Any], Any]] = [
        (var_child_runnable_config, quiet),
        (run_collector_var, None),
        (tracing_v2_callback_var, None),
    ]
    with ExitStack() as stack:
        stack.enter_context(tracing_context(enabled=False, parent=False))
        for variable, value in settings:
            stack.callback(variable.reset, variable.set(value))
        yield quiet
