"""A URL: any server with OpenAI's chat API, such as llama.cpp or vLLM. `URL#NAME` picks one of several models."""

from __future__ import annotations

import os
from typing import Any, Self

import openai
from langchain_core.messages import AIMessage, BaseMessage
from langchain_openai import ChatOpenAI
from pydantic import Field, InstanceOf, SecretStr

from langchain_memguard._chat.local_model import LocalChatModel
from langchain_memguard._chat.server import CONNECT_SECONDS, Server, checked_url, http_options
from memguard import ModelError

_ASSUMED_WINDOW = 4096


class OpenAICompatibleChat(LocalChatModel):
    server: InstanceOf[Server] = Field(exclude=True)

    @classmethod
    def connect(cls, spec: str, timeout: float) -> Self:
        address, _, name = spec.partition("#")
        url = checked_url(address, "The model's URL")
        server = Server(
            url.copy_with(path=url.path.rstrip("/").removesuffix("/chat/completions") or "/v1"),
            openai.APITimeoutError,
            (openai.APIConnectionError,),
            if_down="Start it, for example with `llama-server -m MODEL.gguf --port PORT` or `vllm serve NAME`.",
            if_missing="Check the URL, which usually ends in /v1, and that the server has loaded the model.",
        )
        # Without a key, the client would send the one in OPENAI_API_KEY to whatever server is named.
        key = os.environ.get("MEMGUARD_MODEL_KEY") or "none"
        api = openai.OpenAI(
            base_url=str(server.url.copy_with(query=None)),
            default_query=dict(url.params),
            api_key=key,
            organization="",
            project="",
            timeout=openai.Timeout(timeout, connect=CONNECT_SECONDS),
            max_retries=0,  # Its own retries would include an overflow that comes as HTTP 500.
            http_client=openai.DefaultHttpxClient(**http_options(url)),
        )
        windows = server.ask(
            lambda: {str(model.id): _window(model.to_dict()) for model in api.models.list().data or ()}
        )
        if not windows:
            raise ModelError(f"{server} has no model. Start it with one.")
        if not name and len(windows) == 1:
            [name] = windows
        if name not in windows:
            raise ModelError(f"End the URL with #NAME, for one of the models at {server}: {', '.join(windows)}.")
        client = ChatOpenAI(
            model=name,
            root_client=api,
            client=api.chat.completions,
            api_key=SecretStr(key),
            temperature=0,
            use_responses_api=False,
        )
        return cls(model=name, client=client, server=server, window=windows[name], calls_tools=True)

    def _reply(self, messages: list[BaseMessage], stop: list[str] | None, **options: Any) -> AIMessage:
        # ChatOpenAI would rename this to `max_completion_tokens`, which not every server reads.
        options["extra_body"] = {"max_tokens": self.reply_tokens}

        def request() -> AIMessage:
            # Not `invoke`, which would report the call to callbacks a second time.
            [answer] = self.client._generate(messages, stop, **options).generations
            reply: AIMessage = answer.message
            reply.response_metadata["finish_reason"] = answer.generation_info["finish_reason"]
            return reply

        return self.server.ask(request)


def _window(model: dict[str, Any]) -> int:
    """vLLM gives the first, and llama.cpp the second."""
    return int(model.get("max_model_len") or (model.get("meta") or {}).get("n_ctx") or _ASSUMED_WINDOW)
