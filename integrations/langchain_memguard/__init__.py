"""memguard for LangChain. docs/langchain.md covers chains, and docs/agents.md agents."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

from langchain_memguard._retriever import GuardedRetriever
from langchain_memguard._review import Review
from langchain_memguard._runnable import GuardedRunnable
from langchain_memguard._sync import SyncReport, sync_rules

if TYPE_CHECKING:
    from langchain_memguard._chat import LocalChatModel, load_chat_model
    from langchain_memguard._copying import copy_store
    from langchain_memguard._middleware import MemGuardMiddleware
    from langchain_memguard._store import GuardedStore
    from langchain_memguard._tools import recall_tool, remember_tool

__all__ = [
    "GuardedRetriever",
    "GuardedRunnable",
    "GuardedStore",
    "LocalChatModel",
    "MemGuardMiddleware",
    "Review",
    "SyncReport",
    "copy_store",
    "load_chat_model",
    "recall_tool",
    "remember_tool",
    "sync_rules",
]
_NEED_AGENTS = {"GuardedStore": "_store", "MemGuardMiddleware": "_middleware", "copy_store": "_copying"}


def __getattr__(name: str) -> object:
    if name in ("recall_tool", "remember_tool"):
        return getattr(import_module("langchain_memguard._tools"), name)
    if name in ("LocalChatModel", "load_chat_model"):
        return getattr(import_module("langchain_memguard._chat"), name)
    if name not in _NEED_AGENTS:
        raise AttributeError(f"module 'langchain_memguard' has no attribute {name!r}")
    try:
        return getattr(import_module(f"langchain_memguard.{_NEED_AGENTS[name]}"), name)
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] not in ("langchain", "langgraph"):
            raise
        raise ImportError(
            f"{name} needs LangChain's agents. Install the `agents` extra, or run `pip install langchain`."
        ) from error


def __dir__() -> list[str]:
    return __all__
