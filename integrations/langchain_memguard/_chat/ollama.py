"""`ollama:NAME`, through Ollama's own API: its OpenAI route cannot set the window, and cuts prompts silently."""

from __future__ import annotations

import json
import os
import re
from contextlib import suppress
from ipaddress import IPv6Address
from typing import Any, Self

import httpx
from langchain_core.messages import AIMessage, BaseMessage
from langchain_ollama import ChatOllama
from pydantic import Field, InstanceOf

from langchain_memguard._chat.local_model import LocalChatModel
from langchain_memguard._chat.server import CONNECT_SECONDS, Server, checked_url, http_options

_PORT = 11434
# Ollama reserves memory for the whole window, and some models offer 128k tokens.
_LARGEST_WINDOW = 8192


class OllamaChat(LocalChatModel):
    server: InstanceOf[Server] = Field(exclude=True)

    @classmethod
    def connect(cls, name: str, timeout: float) -> Self:
        server = Server(
            ollama_url(os.environ.get("OLLAMA_HOST", "")),
            httpx.TimeoutException,
            (httpx.TransportError, ConnectionError),
            if_down="Start it with `ollama serve`, or set OLLAMA_HOST to where it runs.",
            if_missing=f"It lacks the model: fetch it with `ollama pull {name}`.",
        )
        key = os.environ.get("MEMGUARD_MODEL_KEY")
        client = _ChatOllama(
            model=name,
            base_url=str(server.url),
            reasoning=False,  # Thinking would use up the reply's tokens.
            client_kwargs={
                "timeout": httpx.Timeout(timeout, connect=CONNECT_SECONDS),
                "headers": {"Authorization": f"Bearer {key}"} if key else {},
                "auth": _without_truncation,
                **http_options(server.url),
            },
        )
        shown = server.ask(lambda: client.show())
        sizes = [size for key, size in (shown.modelinfo or {}).items() if key.endswith(".context_length")]
        window, calls_tools = min([*sizes, _LARGEST_WINDOW]), "tools" in (shown.capabilities or ())
        return cls(model=name, client=client, server=server, window=window, calls_tools=calls_tools)

    def _reply(self, messages: list[BaseMessage], stop: list[str] | None, **options: Any) -> AIMessage:
        # Its default penalty on repeats garbles what the model copies from a note.
        settings = {"temperature": 0, "repeat_penalty": 1, "num_ctx": self.window, "num_predict": self.reply_tokens}
        options |= {"options": settings | {"stop": stop} if stop else settings, "stream": False}

        def request() -> AIMessage:
            # Not `invoke`, which would report the call to callbacks a second time.
            [answer] = self.client._generate(messages, **options).generations
            reply: AIMessage = answer.message
            # Only an answer that Ollama has marked as done has this, so half a reply is an error.
            reply.response_metadata["finish_reason"] = answer.generation_info["done_reason"]
            return reply

        return self.server.ask(request)


class _ChatOllama(ChatOllama):
    def show(self) -> Any:
        return self._client.show(self.model)

    def _convert_messages_to_ollama_messages(self, messages: list[BaseMessage]) -> Any:
        """Ollama matches a result to its call by `tool_name`, which ChatOllama leaves out."""
        names = {call["id"]: call["name"] for m in messages if isinstance(m, AIMessage) for call in m.tool_calls}
        converted: Any = super()._convert_messages_to_ollama_messages(messages)
        return [{**message, "tool_name": names.get(message.get("tool_call_id", ""))} for message in converted]


def _without_truncation(request: httpx.Request) -> httpx.Request:
    """Makes an overflow an error. Ollama's client has no argument for that, and only `auth` may replace a request."""
    headers = {name: value for name, value in request.headers.items() if name != "content-length"}
    body = json.loads(request.content) | {"truncate": False}
    return httpx.Request(request.method, request.url, headers=headers, json=body, extensions=request.extensions)


def ollama_url(host: str) -> httpx.URL:
    """Reads OLLAMA_HOST as the `ollama` command does. Its Python client refuses quotes and a bare IPv6 address."""
    host = host.strip().strip("\"'").strip()
    if "://" in host:
        return checked_url(host, "OLLAMA_HOST")
    with suppress(ValueError):
        host = f"[{IPv6Address(host)}]"
    url = checked_url(f"http://{'127.0.0.1' if host[:1] in ('', ':') else ''}{host}", "OLLAMA_HOST")
    return url if re.search(r":\d+(/|$)", host) else url.copy_with(port=_PORT)
