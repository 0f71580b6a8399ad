"""A LangGraph store whose reads are gated."""

from langchain_memguard._store.store import GuardedStore

__all__ = ["GuardedStore"]
