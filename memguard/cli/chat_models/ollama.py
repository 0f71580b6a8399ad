"""`ollama:NAME`, through Ollama's own API: its OpenAI route cannot set the window, and cuts prompts silently."""

from __future__ import annotations

import json
import os
import uuid
from typing import Self

import httpx
from langchain_core.messages import AIMessage
from pydantic import Field, InstanceOf

from memguard.cli.chat_models.base import LocalChatModel, Message, assistant_message
from memguard.cli.chat_models.server import Server, checked_url

_PORT = 11434
# Ollama reserves memory for the whole window, and some models offer 128k tokens.
_LARGEST_WINDOW = 8192


class OllamaChat(LocalChatModel):
    server: InstanceOf[Server] = Field(exclude=True)

    @classmethod
    def connect(cls, name: str, timeout: float) -> Self:
        server = Server(
            ollama_url(os.environ.get("OLLAMA_HOST", "")),
            timeout,
            if_down="Start it with `ollama serve`, or set OLLAMA_HOST to where it runs.",
            if_missing=f"It lacks the model: fetch it with `ollama pull {name}`.",
            key=os.environ.get("MEMGUARD_MODEL_KEY"),
        )
        shown = server.ask("/api/show", {"model": name})
        with server.reading():
            sizes = [size for key, size in shown.get("model_info", {}).items() if key.endswith(".context_length")]
            calls_tools = "tools" in shown.get("capabilities", ())
            return cls(model=name, server=server, window=min([*sizes, _LARGEST_WINDOW]), calls_tools=calls_tools)

    def _reply(self, messages: list[Message], tools: list[Message], stop: list[str]) -> AIMessage:
        # Its default penalty on repeats garbles what the model copies from a note.
        options = {"temperature": 0, "repeat_penalty": 1, "num_ctx": self.window, "num_predict": self.reply_tokens}
        body = {
            "model": self.model,
            "messages": [_native(message) for message in messages],
            "tools": tools,
            "options": {**options, "stop": stop} if stop else options,
            "stream": False,
            "think": False,  # Thinking would use up the reply's tokens.
            "truncate": False,
        }
        answer = self.server.ask("/api/chat", body)
        with self.server.reading():
            if not answer["done"]:
                raise ValueError
            calls = [call["function"] for call in answer["message"].get("tool_calls", ())]
            return assistant_message(
                answer["message"]["content"],
                answer.get("prompt_eval_count", 0),
                answer.get("eval_count", 0),
                cut=answer.get("done_reason") == "length",
                tool_calls=[{"id": uuid.uuid4().hex, "name": c["name"], "args": c["arguments"]} for c in calls],
            )


def ollama_url(host: str) -> httpx.URL:
    """Reads OLLAMA_HOST as Ollama does: the scheme, the host and the port may each be left out."""
    host = host.strip()
    if "://" in host:
        return checked_url(host, "OLLAMA_HOST")
    url = checked_url(f"http://{'127.0.0.1' if host[:1] in ('', ':') else ''}{host}", "OLLAMA_HOST")
    return url if url.port or host.endswith(":80") else url.copy_with(port=_PORT)


def _native(message: Message) -> Message:
    """Ollama takes a call's arguments as an object, where OpenAI's format has a string."""
    calls = [call["function"] for call in message.get("tool_calls", ())]
    parsed = [{"function": {"name": call["name"], "arguments": json.loads(call["arguments"])}} for call in calls]
    return {**message, "tool_calls": parsed} if parsed else message
