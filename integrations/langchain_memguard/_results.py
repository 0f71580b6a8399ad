"""The one way out for what a tool returns or raises. It is masked as values, before LangChain makes text of it."""

from __future__ import annotations

import asyncio
import dataclasses
import re
import traceback
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import wraps
from typing import Any

from langchain_core.messages import BaseMessage, ToolMessage, convert_to_messages
from langchain_core.tools import BaseTool
from langchain_core.tools.base import TOOL_MESSAGE_BLOCK_TYPES
from langgraph.errors import GraphBubbleUp
from langgraph.types import Command
from pydantic import BaseModel

from langchain_memguard._refusals import RefusedError
from langchain_memguard._restoring import Masked
from langchain_memguard._scope import ToolRun
from langchain_memguard._values import Path, rewritten
from memguard import MASK, Action, Decision, MemGuard, Verdict
from memguard.gate.text import inert

RELEASED = "memguard_released"
_LIKE_A_NOTICE = re.compile(r"[\[［【〔⟦][\W_]{0,8}mem[\W_]{0,8}guard\s{0,8}[\]］】〕⟧]", re.IGNORECASE)


@dataclasses.dataclass
class Cleaner:
    """Masks what comes out of one call."""

    guard: MemGuard
    run: ToolRun
    turn: Decision | None = None
    known: Sequence[str] = ()
    """The values that were masked in the conversation's earlier results."""
    earlier: Collection[str | None] = ()
    """The ids of the conversation's messages, which a tool that hands over to another agent passes along."""
    tools: Sequence[BaseTool] = ()
    masked: list[Masked] = dataclasses.field(default_factory=list)
    failure: Exception | None = None
    """Why a result could not be read. It is kept from LangChain, which would take it for the tool's own."""
    done: bool = False

    def around(self, tool: BaseTool, restored: Mapping[str, Any]) -> BaseTool:
        """A stand-in for the tool. Callbacks and traces see neither its raw output nor the `restored` arguments."""

        @wraps(tool._run)
        def run(*args: Any, **kwargs: Any) -> Any:
            try:
                output = tool._run(*args, **kwargs)
            except Exception as error:  # noqa: BLE001  # Raised below, where the original is no longer its context.
                fault = self.error(error)
            else:
                return self._output(tool, output)
            raise fault

        # LangChain looks at the signature of `_run` where a tool has no `_arun` of its own.
        @wraps(tool._arun)
        async def arun(*args: Any, **kwargs: Any) -> Any:
            try:
                output = await tool._arun(*args, **kwargs)
            except Exception as error:  # noqa: BLE001  # Likewise.
                fault = await asyncio.to_thread(self.error, error)
            else:
                return await asyncio.to_thread(self._output, tool, output)
            raise fault

        def parse(given: Any, call_id: str | None) -> Any:
            if not restored:
                return tool._to_args_and_kwargs(given, call_id)
            with suppress(Exception):  # Its message would quote the values, cut short where no mask can find them.
                return tool._to_args_and_kwargs({**given, **restored}, call_id)
            tool._to_args_and_kwargs(given, call_id)
            raise RefusedError("Not run. With their withheld values put back, the arguments do not fit the tool.")

        return tool.model_copy(update={"_run": run, "_arun": arun, "_to_args_and_kwargs": parse})

    def result(self, result: Any) -> Any:
        """Also covers an error's message, and a tool that went round its stand-in."""
        if self.failure:
            raise self.failure
        return result if self.done and getattr(result, "status", None) != "error" else self.value(result)

    def value(self, value: Any) -> Any:
        if isinstance(value, Command):
            if isinstance(value.update, Mapping):  # A subagent hands back its state, but its decision is its own.
                update = {key: inner for key, inner in value.update.items() if key != "memguard_decision"}
                value = dataclasses.replace(value, update=update)
            return with_messages(value, self._messages)
        if isinstance(value, list) and any(isinstance(item, Command) for item in value):
            return [self.value(item) for item in value]
        return self._together(value)[0]

    def error(self, error: Exception) -> Exception:
        """The error, or where it quotes a withheld value, one of the nearest type that does not."""
        if isinstance(error, GraphBubbleUp):
            return error
        told = [str(error), error.args, *_causes(error)]
        try:
            if (clean := self.value(told)) is told:
                return error
        except Exception as failure:  # noqa: BLE001  # What could not be read must not get out.
            self.failure, clean = failure, ["Its message is withheld."]
        plain = Exception(clean[0])
        for kind in type(error).__mro__:
            with suppress(Exception):  # Its constructor wants more than a message.
                if issubclass(kind, Exception) and str(copy := kind(clean[0])):
                    plain = copy
                    break
        return plain.with_traceback(error.__traceback__)

    def _output(self, tool: BaseTool, output: Any) -> Any:
        paired = tool.response_format == "content_and_artifact" and isinstance(output, tuple)
        try:
            clean = tuple(self._together(*output)) if paired else self.value(output)
            if _has_own_text(content := clean[0] if paired else clean):
                text = self.value(str(content))
                clean = (text, *clean[1:]) if paired else text
        except Exception as failure:  # noqa: BLE001  # Raised by `result`.
            self.failure, clean = failure, ("", None) if paired else ""
        self.done = True
        return clean

    def _messages(self, messages: list[BaseMessage]) -> list[BaseMessage]:
        new = iter(self._together(*(m for m in messages if m.id is None or m.id not in self.earlier)))
        return [next(new) if m.id is None or m.id not in self.earlier else m for m in messages]

    def _together(self, *values: Any) -> list[Any]:
        """Reads the values as one result, so that what one gives away is masked in the others."""
        texts: dict[tuple[str, Path], str] = {}

        def collect(text: str, path: Path) -> str:
            # Only a tool that went through the gate may carry its notices.
            texts[text, path] = text if self.run.decisions else _LIKE_A_NOTICE.sub(lambda mark: inert(mark[0]), text)
            return text

        for value in values:
            rewritten(value, collect, blocks=_is_content(value))
        shown = [verdict for verdict in (self.turn.evidence if self.turn else ()) if verdict.released]
        shown += [verdict for inner in self.run.decisions for verdict in (*inner.rules, *inner.evidence)]
        clean = self.guard.mask_fields(
            [(next((key for key in reversed(path) if isinstance(key, str)), ""), t) for (_, path), t in texts.items()],
            namespace=self.run.scope["namespace"],
            caller=self.run.scope["caller"],
            released_by=releasing(shown),
            known=self.known,
            passed_on=[name for tool in self.tools for name in tool.args],
        )
        seen = dict(zip(texts, clean, strict=True))
        self.masked += [Masked(key[1], raw, seen[key]) for key, raw in texts.items() if MASK in seen[key]]
        # An object's text may differ from one look to the next, and then it has not been read.
        return [rewritten(v, lambda text, path: seen.get((text, path), MASK), blocks=_is_content(v)) for v in values]


def releasing(verdicts: Sequence[Verdict]) -> Decision:
    """What tells the guard to leave the text of these verdicts in view."""
    return Decision(id="", action=Action.ANSWER, enforced_action=Action.ANSWER, evidence=tuple(verdicts))


def with_messages(command: Command[Any], change: Any) -> Command[Any]:
    """The command with its messages changed. The rest of its update is the application's data, and stays whole."""
    update = command.update
    pairs = isinstance(update, list | tuple) and all(isinstance(pair, tuple) for pair in update)
    parts = dict(update or ()) if pairs or isinstance(update, Mapping) else getattr(update, "__dict__", {})
    if dataclasses.is_dataclass(update):  # It may have slots.
        parts = {field.name: getattr(update, field.name) for field in dataclasses.fields(update)}
    if not (messages := parts.get("messages")):
        return command
    listed = convert_to_messages(messages if isinstance(messages, list) else [messages])
    return dataclasses.replace(command, update={**parts, "messages": change(listed)})


def each_result(result: Any, call_id: str | None, change: Any) -> Any:
    """The result with the call's own message changed, wherever that is."""
    if isinstance(result, list):
        return [each_result(item, call_id, change) for item in result]
    if isinstance(result, Command):
        return with_messages(result, lambda messages: each_result(messages, call_id, change))
    return change(result) if isinstance(result, ToolMessage) and result.tool_call_id == call_id else result


def _has_own_text(value: Any) -> bool:
    """Whether the text that LangChain makes of a record may say more than its fields do."""
    if isinstance(value, BaseMessage | Command) or not (
        isinstance(value, BaseModel) or dataclasses.is_dataclass(value)
    ):
        return False
    kind = type(value)
    return kind.__str__ not in (object.__str__, BaseModel.__str__) or bool(getattr(kind, "model_computed_fields", None))


def _is_content(value: Any) -> bool:
    return isinstance(value, list | tuple) and all(
        isinstance(block, Mapping) and block.get("type") in TOOL_MESSAGE_BLOCK_TYPES
        for block in value
        if not isinstance(block, str)
    )


def _causes(error: BaseException) -> list[str]:
    """What a traceback would print of the error and those behind it."""
    return list(traceback.TracebackException.from_exception(error, limit=0).format())
