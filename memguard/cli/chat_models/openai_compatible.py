"""A URL: any server with OpenAI's chat API, such as llama.cpp or vLLM. `URL#NAME` picks one of several models."""

from __future__ import annotations

import os
from typing import Self

from langchain_core.messages import AIMessage
from langchain_core.messages.tool import default_tool_parser
from pydantic import Field, InstanceOf

from memguard.cli.chat_models.base import LocalChatModel, Message, assistant_message
from memguard.cli.chat_models.server import Server, checked_url
from memguard.errors import ModelError

_ASSUMED_WINDOW = 4096


class OpenAICompatibleChat(LocalChatModel):
    server: InstanceOf[Server] = Field(exclude=True)

    @classmethod
    def connect(cls, spec: str, timeout: float) -> Self:
        address, _, name = spec.partition("#")
        url = checked_url(address, "The model's URL")
        server = Server(
            url.copy_with(path=url.path.rstrip("/").removesuffix("/chat/completions") or "/v1"),
            timeout,
            if_down="Start it, for example with `llama-server -m MODEL.gguf --port PORT` or `vllm serve NAME`.",
            if_missing="Check the URL, which usually ends in /v1, and that the server has loaded the model.",
            key=os.environ.get("MEMGUARD_MODEL_KEY"),
        )
        listing = server.ask("/models")
        with server.reading():
            models = {str(model["id"]): model for model in listing["data"] or ()}
            if not models:
                raise ModelError(f"{server} has no model. Start it with one.")
            if not name and len(models) == 1:
                [name] = models
            if name not in models:
                raise ModelError(f"End the URL with #NAME, for one of the models at {server}: {', '.join(models)}.")
            # vLLM gives the first, and llama.cpp the second.
            window = models[name].get("max_model_len") or (models[name].get("meta") or {}).get("n_ctx")
            return cls(model=name, server=server, window=window or _ASSUMED_WINDOW, calls_tools=True)

    def _reply(self, messages: list[Message], tools: list[Message], stop: list[str]) -> AIMessage:
        body = {"model": self.model, "messages": messages, "temperature": 0, "max_tokens": self.reply_tokens}
        optional = {name: value for name, value in (("tools", tools), ("stop", stop)) if value}
        answer = self.server.ask("/chat/completions", body | optional)
        with self.server.reading():
            choice, usage = answer["choices"][0], answer.get("usage") or {}
            calls, malformed = default_tool_parser(choice["message"].get("tool_calls") or [])
            return assistant_message(
                choice["message"].get("content") or "",
                usage.get("prompt_tokens", 0),
                usage.get("completion_tokens", 0),
                cut=choice.get("finish_reason") == "length",
                tool_calls=calls,
                invalid_tool_calls=malformed,
            )
