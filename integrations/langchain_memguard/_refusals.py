"""What a model is told of a call that did not run, and when it has tried often enough."""

from __future__ import annotations

import hashlib
import json
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langgraph.prebuilt.tool_node import ToolInvocationError

from langchain_memguard._replies import reply_metadata
from langchain_memguard._turns import since_reply
from memguard import Decision, InputError

# Keys of a tool message's `response_metadata`, which no model can set.
NOTICE, ENDS_TURN, NOT_RUN = "memguard_notice", "memguard_ends_turn", "memguard_not_run"
_REFUSED = "memguard_refused"
_MOST_REPEATS = 3
_MOST_STEPS = 8  # A model can reword a call for ever.
_GO_ON = "Do not repeat this call. Do the task in a way that the rules allow, or tell the user why you cannot."

Refused = dict[str, list[str]]
"""The digests of a turn's refused calls, by the id of the reply that made them. No summary can shorten it."""


class RefusedError(InputError, ToolInvocationError):
    """An agent gives this kind of error to its model, which can correct the call. Any other ends the run."""

    def __init__(self, message: str) -> None:
        Exception.__init__(self, message)
        self.message = message


def not_run(call: Mapping[str, Any], why: str) -> ToolMessage:
    """A slip that the model may mend."""
    text = f"Not run. {why}"
    return _result(call, text, {NOT_RUN: text})


def stopped(call: Mapping[str, Any], notice: str, decision: Decision | None, lead: str = "Not run.") -> ToolMessage:
    """A result that ends the turn."""
    metadata = reply_metadata(decision)
    return _result(call, f"{lead} {notice}", {**metadata, NOTICE: notice, NOT_RUN: notice, ENDS_TURN: metadata})


def refused(call: Mapping[str, Any], decision: Decision) -> ToolMessage:
    """A result after which the model may take another way."""
    digest = hashlib.sha256(json.dumps([call["name"], call["args"]], sort_keys=True, default=str).encode()).hexdigest()
    marks = {NOTICE: decision.notice, NOT_RUN: decision.notice, _REFUSED: digest}
    return _result(call, f"Not run. {decision.notice}\n{_GO_ON}", reply_metadata(decision) | marks)


def counted(before: Refused, messages: Sequence[BaseMessage]) -> Refused:
    """Adds the refusals of the last step."""
    digests = {result.response_metadata.get(_REFUSED, "") for result in since_reply(messages)} - {""}
    step = next((message.id for message in reversed(messages) if isinstance(message, AIMessage)), None)
    return {**before, str(step): sorted(digests)} if digests else before


def ending_mark(so_far: Refused) -> str:
    """The mark of the results that end the turn. Once the model has had its tries, every refusal does."""
    repeats = Counter(digest for step in so_far.values() for digest in step)
    return NOT_RUN if len(so_far) >= _MOST_STEPS or max(repeats.values(), default=0) >= _MOST_REPEATS else ENDS_TURN


def _result(call: Mapping[str, Any], text: str, metadata: dict[str, Any]) -> ToolMessage:
    """Every call needs its result, or providers refuse the thread's next turn."""
    return ToolMessage(text, tool_call_id=call["id"], name=call["name"], status="error", response_metadata=metadata)
