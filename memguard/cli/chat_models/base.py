"""What the three kinds of model share: fitting a conversation into the window, and binding tools."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

from langchain_core.language_models import BaseChatModel, LanguageModelInput
from langchain_core.messages import AIMessage, BaseMessage, convert_to_openai_messages
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.runnables import Runnable
from langchain_core.utils.function_calling import convert_to_openai_tool

from memguard.errors import ModelError
from memguard.words import estimate_tokens

Message = dict[str, Any]
"""In OpenAI's format."""

_TOKENS_AROUND_A_MESSAGE = 6


class WindowError(ModelError):
    """The prompt is longer than the model's window."""

    def __init__(self) -> None:
        super().__init__(
            "The request and its notes do not fit the model's window. Shorten the request, lower "
            "`max_context_tokens` in the policy, or give the model a larger window."
        )


class LocalChatModel(BaseChatModel):
    """Drops whole turns, oldest first, to fit the window. It never cuts a message: the cut could take a notice."""

    model: str
    window: int
    reply_tokens: int = 256
    calls_tools: bool = False

    @abstractmethod
    def _reply(self, messages: list[Message], tools: list[Message], stop: list[str]) -> AIMessage:
        """One completion. Raises `WindowError` if the messages do not fit."""

    @property
    def _llm_type(self) -> str:
        return "memguard-local"

    @property
    def context_budget(self) -> int:
        """Tokens for memory: half of the room, since they are estimated and the conversation needs some too."""
        return max(1, (self.window - self.reply_tokens) // 2)

    def bind_tools(self, tools: Sequence[Any], **_options: Any) -> Runnable[LanguageModelInput, AIMessage]:
        if not self.calls_tools:
            raise ModelError(f"{self.model} cannot call tools. Serve one that can with Ollama, llama.cpp or vLLM.")
        return self.bind(tools=[convert_to_openai_tool(tool) for tool in tools])

    def _generate(
        self, messages: list[BaseMessage], stop: list[str] | None = None, *_: Any, **options: Any
    ) -> ChatResult:
        kept: list[Message] = convert_to_openai_messages(messages)
        if not self.calls_tools:
            kept = [plain for message in kept if (plain := _without_tools(message))]
        while True:
            if _estimate(kept) <= self.window - self.reply_tokens:
                try:
                    reply = self._reply(kept, options.get("tools", []), stop or [])
                    return ChatResult(generations=[ChatGeneration(message=reply)])
                except WindowError:
                    pass  # The estimate was low.
            kept = _without_oldest_turn(kept)


def assistant_message(text: str, prompt_tokens: int, reply_tokens: int, *, cut: bool, **fields: Any) -> AIMessage:
    usage = {"input_tokens": prompt_tokens, "output_tokens": reply_tokens, "total_tokens": prompt_tokens + reply_tokens}
    finish = {"finish_reason": "length" if cut else "stop"}
    return AIMessage(text.strip(), usage_metadata=usage, response_metadata=finish, **fields)


def _estimate(messages: list[Message]) -> int:
    return sum(estimate_tokens(str(message["content"])) + _TOKENS_AROUND_A_MESSAGE for message in messages)


def _without_oldest_turn(messages: list[Message]) -> list[Message]:
    starts = [i for i, message in enumerate(messages) if message["role"] == "user" and "result_of" not in message]
    if len(starts) < 2:
        raise WindowError
    return [message for i, message in enumerate(messages) if i >= starts[1] or message["role"] == "system"]


def _without_tools(message: Message) -> Message | None:
    """A chat template that knows no tools would drop their results, or refuse them."""
    if message["role"] == "tool":
        return {"role": "user", "content": f"Result: {message['content']}", "result_of": message["tool_call_id"]}
    return {"role": message["role"], "content": message["content"]} if message["content"] else None
