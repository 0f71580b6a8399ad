"""What the three kinds of model share: fitting a conversation into the window."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from langchain_core.language_models import BaseChatModel, LanguageModelInput
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.runnables import Runnable
from pydantic import Field

from memguard import ModelError
from memguard.words import estimate_tokens

_TOKENS_AROUND_A_MESSAGE = 6


class WindowError(ModelError):
    """The prompt is longer than the model's window."""

    def __init__(self) -> None:
        super().__init__(
            "The request and its notes do not fit the model's window. Shorten the request, lower "
            "`max_context_tokens` in the policy, or give the model a larger window."
        )


class LocalChatModel(BaseChatModel):
    """A chat model that drops whole turns, oldest first, to fit its window. `load_chat_model` makes one.

    It never cuts a message, because the cut could take a notice and leave its memory. Every failure is a `ModelError`.

    Attributes:
        model: The model's name.
        window: The context size, in tokens.
        reply_tokens: The longest reply.
        calls_tools: Whether `bind_tools` works.
    """

    model: str
    window: int
    reply_tokens: int = 256
    calls_tools: bool = False
    client: Any = Field(exclude=True, repr=False)

    @abstractmethod
    def _reply(self, messages: list[BaseMessage], stop: list[str] | None, **options: Any) -> AIMessage:
        """One completion, with a `finish_reason`. Raises `WindowError` if the messages do not fit."""

    @property
    def _llm_type(self) -> str:
        return "memguard-local"

    @property
    def context_budget(self) -> int:
        """Tokens for memory: half of the room, since they are estimated and the conversation needs some too."""
        return max(1, (self.window - self.reply_tokens) // 2)

    def bind_tools(self, tools: Sequence[Any], **options: Any) -> Runnable[LanguageModelInput, AIMessage]:
        if not self.calls_tools:
            raise ModelError(f"{self.model} cannot call tools. Serve one that can with Ollama, llama.cpp or vLLM.")
        return self.bind(**self.client.bind_tools(tools, **options).kwargs)

    def _generate(
        self, messages: list[BaseMessage], stop: list[str] | None = None, *_: Any, **options: Any
    ) -> ChatResult:
        while True:
            sent = messages if self.calls_tools else _without_tools(messages)
            if _estimate(sent) <= self.window - self.reply_tokens:
                with suppress(WindowError):  # The estimate was low.
                    return ChatResult(generations=[ChatGeneration(message=self._reply(sent, stop, **options))])
            messages = _without_oldest_turn(messages)


def _estimate(messages: list[BaseMessage]) -> int:
    return sum(estimate_tokens(message.text) + _TOKENS_AROUND_A_MESSAGE for message in messages)


def _without_oldest_turn(messages: list[BaseMessage]) -> list[BaseMessage]:
    starts = [place for place, message in enumerate(messages) if isinstance(message, HumanMessage)]
    if len(starts) < 2:
        raise WindowError
    return [message for message in messages[: starts[1]] if isinstance(message, SystemMessage)] + messages[starts[1] :]


def _without_tools(messages: list[BaseMessage]) -> list[BaseMessage]:
    """A chat template that knows no tools would drop their results, or refuse them."""
    plain: list[BaseMessage] = []
    for message in messages:
        if isinstance(message, ToolMessage):
            plain.append(HumanMessage(f"Result: {message.text}"))
        elif message.text:
            plain.append(AIMessage(message.text) if isinstance(message, AIMessage) else message)
    return plain
