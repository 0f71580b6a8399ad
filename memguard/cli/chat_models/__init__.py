"""Turns the value of `--model` into a LangChain chat model, for the commands and the demos."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import typer

from memguard.errors import InputError

if TYPE_CHECKING:
    from memguard.cli.chat_models.base import LocalChatModel

DEFAULT_MODEL = "hf:HuggingFaceTB/SmolLM2-360M-Instruct"
_FORMS = "hf:NAME, ollama:NAME, or the URL of an OpenAI-compatible server"

ModelOption = Annotated[str, typer.Option("--model", envvar="MEMGUARD_MODEL", help=f"{_FORMS}.")]
TimeoutOption = Annotated[float, typer.Option(min=0.1, max=86_400, help="Seconds to wait for a server's reply.")]


def load_model(
    spec: str = DEFAULT_MODEL, *, reply_tokens: int = 256, timeout: float = 120, window: int | None = None
) -> LocalChatModel:
    """Loads the model, or checks that its server has it. Replies are greedy, so a run can be repeated.

    `window` is the context size in tokens. Left out, the model or its server is asked.
    """
    kind, _, name = spec.strip().partition(":")
    model: LocalChatModel
    if kind == "hf" and name:
        from memguard.cli.chat_models.hugging_face import HuggingFaceChat

        model = HuggingFaceChat.load(name)
    elif kind == "ollama" and name:
        from memguard.cli.chat_models.ollama import OllamaChat

        model = OllamaChat.connect(name, timeout)
    elif kind in ("http", "https"):
        from memguard.cli.chat_models.openai_compatible import OpenAICompatibleChat

        model = OpenAICompatibleChat.connect(spec.strip(), timeout)
    else:
        raise InputError(f"Give the model as {_FORMS}, such as {DEFAULT_MODEL} or http://127.0.0.1:8080/v1.")
    model.window = window or model.window
    model.reply_tokens = min(reply_tokens, model.window // 2)
    return model
