"""Loads a local chat model from a short name, for the commands and the demos."""

from __future__ import annotations

import os

from langchain_memguard._chat.local_model import LocalChatModel
from memguard import InputError, pretrained

__all__ = ["LocalChatModel", "load_chat_model"]


def load_chat_model(
    name: str | None = None, *, reply_tokens: int = 256, timeout: float = 120, window: int | None = None
) -> LocalChatModel:
    """Loads a model, or checks that its server has it. Replies are greedy, so a run can be repeated.

    Args:
        name: `hf:NAME`, `hf:FOLDER`, `ollama:NAME`, or the URL of an OpenAI-compatible server. Left out, it is
            `MEMGUARD_MODEL`, or else a small model that runs in this process.
        reply_tokens: The longest reply. A reply never gets more than half of the window.
        timeout: Seconds to wait for each of a server's answers.
        window: The context size in tokens. Left out, the model or its server is asked.

    Raises:
        InputError: The name or the server's address is malformed, or a number is not positive.
        ModelError: The model cannot be loaded, or its server cannot be reached or lacks it.
    """
    if reply_tokens < 1 or not timeout > 0 or (window is not None and window < 2):
        raise InputError("`reply_tokens` and `timeout` must be above 0, and `window` above 1.")
    if name is None:
        name = os.environ.get("MEMGUARD_MODEL") or f"hf:{pretrained.CHAT}"
    kind, _, rest = name.strip().partition(":")
    model: LocalChatModel
    if kind == "hf" and rest:
        from langchain_memguard._chat.hugging_face import HuggingFaceChat

        model = HuggingFaceChat.load(rest)
    elif kind == "ollama" and rest:
        from langchain_memguard._chat.ollama import OllamaChat

        model = OllamaChat.connect(rest, timeout)
    elif kind in ("http", "https"):
        from langchain_memguard._chat.openai_compatible import OpenAICompatibleChat

        model = OpenAICompatibleChat.connect(name.strip(), timeout)
    else:
        raise InputError(
            "Give the model as hf:NAME, ollama:NAME, or the URL of an OpenAI-compatible server, "
            f"such as hf:{pretrained.CHAT} or http://127.0.0.1:8080/v1."
        )
    model.window = window or model.window
    model.reply_tokens = min(reply_tokens, model.window // 2)
    return model
