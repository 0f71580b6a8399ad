"""memguard for LangChain. docs/langchain.md covers chains, and docs/agents.md agents."""

from langchain_memguard._retriever import GuardedRetriever

__all__ = ["GuardedRetriever"]
