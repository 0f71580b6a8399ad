"""Puts the gate where it is safe among an agent's other middleware, in whatever order they were listed.

LangChain has no hook for this, and deepagents adds middleware of its own on both sides of the user's. So the gate
finds the list while `create_agent` collects its tools, which is before any hook is wired.
"""

from __future__ import annotations

import copy
import inspect
import sys
from collections.abc import Mapping
from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware
from langchain_core.tools import BaseTool

from memguard.errors import InputError

Middleware = AgentMiddleware[Any, Any, Any]


def arrange(gate: Middleware, front: Middleware) -> list[BaseTool]:
    """Moves `gate` to the end of the list, and puts `front` at its start. Gives the tools that the gate must add.

    Raises:
        InputError: The middleware is not a list, or a subagent's tools cannot be gated.
    """
    stack = _being_wired()
    if not any(own is gate for own in stack):
        return []
    others = [own for own in stack if own is not gate and not isinstance(own, type(front))]
    arranged = [front, *others, gate] if others else [gate]
    place = next(number for number, own in enumerate(stack) if own is gate)
    # LangChain is part of the way through the list, and will not go back for what moves to where it has been.
    missed = [own for own in arranged[: place + 1] if own not in stack[: place + 1]]
    if list(stack) != arranged:
        if not isinstance(stack, list):
            raise InputError(
                "Give `middleware` as a list, so that MemGuardMiddleware can take its place among the others."
            )
        stack[:] = arranged
    tools = [tool for own in missed for tool in getattr(own, "tools", ())]
    # Of two tools with one name, LangChain keeps the later. The gate is asked once more if it has moved.
    if arranged[place:] == [gate]:
        tools += [tool for own in others for tool in _delegating_tools(own, gate)]
    return tools


def _being_wired() -> Any:
    frame, code = inspect.currentframe(), inspect.unwrap(create_agent).__code__
    while frame and frame.f_code is not code:
        frame = frame.f_back
    return frame.f_locals["middleware"] if frame else ()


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
