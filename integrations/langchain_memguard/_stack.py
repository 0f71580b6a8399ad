"""Puts the gate where it is safe among an agent's other middleware, in whatever order they were listed.

LangChain has no hook for this, and deepagents adds middleware of its own on both sides of the user's. So the gate
gives `create_agent` another list while that collects its tools, which is before any hook is wired.
"""

from __future__ import annotations

import copy
import ctypes
import inspect
import sys
from collections.abc import Mapping
from types import FrameType
from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware
from langchain_core.tools import BaseTool

from memguard.errors import InputError

Middleware = AgentMiddleware[Any, Any, Any]


def arrange(gate: Middleware, front: Middleware) -> None:
    """Has the agent that is being built run `front` first and `gate` last. The caller's own list is not touched.

    Raises:
        InputError: A subagent's tools cannot be gated.
    """
    frame, code = inspect.currentframe(), inspect.unwrap(create_agent).__code__
    while frame and frame.f_code is not code:
        frame = frame.f_back
    stack = frame.f_locals["middleware"] if frame else ()
    others = [own for own in stack if own is not gate and not isinstance(own, type(front))]
    if frame and others and any(own is gate for own in stack):
        # Of two tools with one name LangChain keeps the later, and an agent's own come after its middleware's.
        tools = [*(tool for own in others for tool in _delegating_tools(own, gate)), *(frame.f_locals["tools"] or ())]
        _rebind(frame, middleware=[front, *others, gate], tools=tools)


def _rebind(frame: FrameType, **arguments: Any) -> None:
    variables = frame.f_locals
    for name, value in arguments.items():
        variables[name] = value
    if sys.version_info < (3, 13):  # Before that, `f_locals` is a copy.
        ctypes.pythonapi.PyFrame_LocalsToFast(ctypes.py_object(frame), ctypes.c_int(0))


def _delegating_tools(middleware: Any, gate: Middleware) -> list[BaseTool]:
    """The `task` tool of deepagents, made again with the gate in each subagent."""
    deepagents = sys.modules.get("deepagents.middleware.subagents")
    if deepagents is None or not isinstance(middleware, deepagents.SubAgentMiddleware):
        return []
    gated = copy.copy(middleware)
    gated._subagents = [_gated(subagent, gate) for subagent in middleware._subagents]  # noqa: SLF001
    gated.private_state_keys = middleware.private_state_keys  # Setting these builds the tool.
    return list(gated.tools)


def _gated(subagent: Mapping[str, Any], gate: Middleware) -> Mapping[str, Any]:
    if "runnable" not in subagent:
        own = subagent.get("middleware", [])
        return subagent if any(other.name == gate.name for other in own) else {**subagent, "middleware": [*own, gate]}
    graph = subagent["runnable"]
    if "tools" in getattr(graph, "nodes", ()) and "memguard_turn" not in graph.channels:
        raise InputError(
            f"The subagent {subagent['name']!r} is compiled already, so its tools would run ungated. "
            "Build it with `create_agent(..., middleware=[MemGuardMiddleware(guard)])`."
        )
    return subagent
