"""The part of the gate that stands before an agent's other middleware."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from langchain.agents.middleware import AgentMiddleware, hook_config
from langchain.agents.middleware.types import ToolCallRequest
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langgraph.runtime import Runtime
from langgraph.types import Command, Send

from langchain_memguard import _hiding
from langchain_memguard._approving import Judged
from langchain_memguard._replies import instead_of, reply_metadata
from langchain_memguard._results import with_messages
from langchain_memguard._scope import Scope
from langchain_memguard._steps import Call, Steps, arun, run
from memguard import MemGuard

_REVIEWERS_EDITS = "hitl_edited_tool_calls"


class MemGuardFront(AgentMiddleware[Any, Any, Any]):
    """Shows the others a masked thread, and keeps forbidden calls from any that would run a tool itself."""

    def __init__(
        self,
        guard: MemGuard,
        scope: Callable[[], Scope],
        admit: Callable[[ToolCallRequest], Steps[ToolMessage | Judged]],
        failure_reply: str | None,
        state_schema: type[Any],
    ) -> None:
        super().__init__()
        self._guard, self._scope, self._admit, self._failure_reply = guard, scope, admit, failure_reply
        self.state_schema = state_schema

    @hook_config(can_jump_to=["end"])
    def before_agent(self, state: Any, runtime: Runtime[Any]) -> Any:  # noqa: ARG002
        return self._hide(state, None)

    @hook_config(can_jump_to=["end"])
    def before_model(self, state: Any, runtime: Runtime[Any]) -> Any:  # noqa: ARG002
        return self._hide(state, state.get(_hiding.HIDDEN))

    def after_agent(self, state: Any, runtime: Runtime[Any]) -> dict[str, Any]:  # noqa: ARG002
        return _hiding.show(state)

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[Any], Any]) -> Any:
        return run(self._call_tool(request, handler))

    async def awrap_tool_call(self, request: ToolCallRequest, handler: Callable[[Any], Awaitable[Any]]) -> Any:
        return await arun(self._call_tool(request, handler))

    def _hide(self, state: Mapping[str, Any], hidden: _hiding.Hidden | None) -> Any:
        try:
            update = _hiding.hide(self._guard, state, hidden["scope"] if hidden else self._scope())
        except Exception as error:  # noqa: BLE001  # Raised again, unless the user chose a fixed reply.
            reply = AIMessage(instead_of(error, self._failure_reply), response_metadata=reply_metadata(None))
            return {"messages": [reply], "jump_to": "end"}
        # In a mapping, LangGraph would take a message that has just got its id for a new one, and stream it.
        return Command(update=list(update.items())) if update else None

    def _call_tool(self, request: ToolCallRequest, handler: Callable[[Any], Any]) -> Steps[Any]:
        if isinstance(judged := (yield from self._admit(_as_edited(request))), ToolMessage):
            return judged
        if judged.edited:
            request = request.override(tool_call={**request.tool_call, "args": dict(judged.arguments)})
        result = yield Call(lambda: handler(request), lambda: handler(request))
        return _handed_over(result, request.state)


def _handed_over(result: Any, state: Mapping[str, Any]) -> Any:
    """A handover takes the thread along, in its update or in a `Send`, and `after_agent` will not run."""

    def reveal(message: Any) -> Any:
        return _hiding.revealed([message], state)[0] if isinstance(message, BaseMessage) else message

    if isinstance(result, list | tuple) and result:
        return [_handed_over(own, state) for own in result]
    if isinstance(result, Send) and isinstance(result.arg, dict) and isinstance(result.arg.get("messages"), list):
        sent = copy.copy(result)
        sent.arg = {**result.arg, "messages": list(map(reveal, result.arg["messages"]))}
        return sent
    if isinstance(result, Command) and result.graph:
        whole = with_messages(result, lambda messages: _hiding.revealed(messages, state))
        return dataclasses.replace(whole, goto=_handed_over(whole.goto, state))
    return result


def _as_edited(request: ToolCallRequest) -> ToolCallRequest:
    """The call that will run, where a reviewer has edited it through `HumanInTheLoopMiddleware`."""
    if not (edit := (request.state.get(_REVIEWERS_EDITS) or {}).get(request.tool_call["id"])):
        return request
    tools = [tool for tool in request.runtime.tools if tool.name == edit["name"]]
    edited = request.override(tool_call={**request.tool_call, "name": edit["name"], "args": edit["args"]})
    return edited.override(tool=tools[0]) if tools else edited
