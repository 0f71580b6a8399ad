"""What the runnable and the middleware share about replies that no model wrote."""

from __future__ import annotations

import logging
import sys
import uuid
from typing import Any, Literal

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from memguard import Decision, MemGuard
from memguard.errors import InputError

_OWN = "memguard-"
_log = logging.getLogger("memguard")


def check_options(guard: object, failure_reply: object) -> None:
    if not isinstance(guard, MemGuard):
        raise InputError(f"`guard` must be a MemGuard, not a {type(guard).__name__}.")
    if failure_reply is not None and (not isinstance(failure_reply, str) or not failure_reply.strip()):
        raise InputError("`failure_reply` must be the words to reply with, or None to raise the error.")


def instead_of(error: Exception, failure_reply: str | None) -> str:
    """The fixed reply for a failure of the gate. Without one, the error is raised."""
    # LangGraph pauses a run by raising. It need not be installed, and is loaded if it raised.
    pauses = getattr(sys.modules.get("langgraph.errors"), "GraphBubbleUp", ())
    if failure_reply is None or isinstance(error, pauses):
        raise error
    _log.error("The gate failed with %s. Leave out `failure_reply` to see the error.", type(error).__name__)
    return failure_reply


def own_reply(text: str, metadata: dict[str, Any]) -> AIMessage:
    """A notice in place of a model's reply. Its id tells it from one."""
    return AIMessage(text, id=f"{_OWN}{uuid.uuid4()}", response_metadata=metadata)


def author_of(reply: BaseMessage) -> Literal["model", "memguard", "tool"]:
    if isinstance(reply, ToolMessage):
        return "tool"
    return "memguard" if str(reply.id).startswith(_OWN) else "model"


def reply_metadata(decision: Decision | None) -> dict[str, Any]:
    if decision is None:
        return {"memguard_failed": True}
    return {"memguard_action": decision.enforced_action.value, "memguard_decision": decision.id}
