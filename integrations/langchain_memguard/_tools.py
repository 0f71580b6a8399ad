"""Tools with which a model searches and adds to memory. It chooses the words, and nothing else."""

from __future__ import annotations

from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, StructuredTool, ToolException
from pydantic import BaseModel, Field

from langchain_memguard._capture import remember
from langchain_memguard._replies import check_options
from langchain_memguard._retriever import GuardedRetriever, gated
from langchain_memguard._scope import CallerSource, NamespaceSource, scope_of
from memguard import MemGuard, limits
from memguard.gate.text import MARK, MASK


class _Recall(BaseModel):
    query: str = Field(description="What to look up, as a full question.")


class _Remember(BaseModel):
    text: str = Field(description="One fact, as a sentence that makes sense by itself.")


def recall_tool(
    guard: MemGuard, *, k: int = 5, namespace: NamespaceSource = None, caller: CallerSource = None
) -> BaseTool:
    """The tool `recall`, which gives the gated context for a query.

    Under `MemGuardMiddleware`, the namespace and the caller are the turn's unless they are given here.
    """
    source = GuardedRetriever(guard=guard, k=k, namespace=namespace, caller=caller)

    def recall(query: str, config: RunnableConfig) -> str:
        if not query.strip():
            raise ToolException("The query is empty. Say what to look up.")
        return gated(source, query, config, {})[0].context or "Nothing in memory speaks to this."

    return StructuredTool.from_function(
        recall, description="Search long-term memory.", args_schema=_Recall, handle_tool_error=True
    )


def remember_tool(
    guard: MemGuard, *, namespace: NamespaceSource = None, caller: CallerSource = None, share: bool = False
) -> BaseTool:
    """The tool `remember`, which saves a note in the last namespace named.

    The note has agent trust, so it can neither state a rule nor replace what a person said. It is recalled only
    for its caller, unless `share` opens it to the whole namespace.
    """
    check_options(guard, None)

    def save(text: str, config: RunnableConfig) -> str:
        if not text.strip() or len(text) > limits.REQUEST_CHARACTERS:
            raise ToolException(f"Not saved. Give one fact, in 1 to {limits.REQUEST_CHARACTERS:,} characters.")
        if MARK in text or MASK in text:
            raise ToolException("Not saved: this repeats a notice or a withheld memory.")
        text = text.encode(errors="replace").decode()
        scope = scope_of(config, namespace, caller)
        remember(guard, text, guard.recall(text, **scope), scope, share)
        return "Remembered."  # Also for a repeat: any other answer would confirm a guess at a withheld note.

    return StructuredTool.from_function(
        save,
        name="remember",
        description="Save a new fact that the user would want remembered in later conversations.",
        args_schema=_Remember,
        handle_tool_error=True,
    )
