"""GuardedRetriever: a LangChain retriever whose documents have passed the gate."""

from __future__ import annotations

import asyncio
from typing import Any, Self

from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import Runnable, RunnableConfig
from pydantic import ConfigDict, Field, StrictInt, model_validator

from langchain_memguard import _pieces
from langchain_memguard._documents import recalled
from langchain_memguard._labels import Labeller, Labels, Owner
from langchain_memguard._scope import CallerSource, NamespaceSource, scope_of, tool_run
from langchain_memguard._screening import screen
from langchain_memguard._unwatched import unwatched
from memguard import Decision, MemGuard, limits
from memguard.errors import InputError
from memguard.validation import checked_count

_DEFAULT_K = 5
_RECALL_OPTIONS = frozenset({"k", "now", "as_of", "max_tokens", "halts_on"})
_SCREEN_OPTIONS = ("now", "max_tokens", "halts_on")
_LANGCHAIN_OPTIONS = ("run_id", "verbose")
Gated = tuple[Decision, list[Document]]


class GuardedRetriever(BaseRetriever):
    """Recalls from a guard's own store, or gates the documents of a retriever that you already have.

    Rules that apply come first, as documents beyond `k`. Each document's `page_content` is all that a model may see
    of it, notice included, and its metadata carries `memguard_action` and `memguard_decision`.

    `invoke` also takes `k`, `now`, `as_of` and `max_tokens`. A wrapped retriever is given `k` and any other keyword.
    """

    model_config = ConfigDict(arbitrary_types_allowed=True, extra="forbid")

    guard: MemGuard
    retriever: Runnable[Any, Any] | None = None
    """The retriever to gate: any runnable from a query to documents."""
    k: StrictInt | None = Field(default=None, ge=1, le=limits.EVIDENCE_ITEMS)
    """The most evidence to return. Left out, it is 5 from the store, and all that a wrapped retriever finds."""
    namespace: NamespaceSource = None
    """One or several, or a function of the run's config and context. Left out, the run's `memguard_namespace`."""
    caller: CallerSource = None
    """Who asks, or a function of the run's config and context. Left out, the run's `memguard_caller`."""
    labels: Labels = None
    """For wrapped documents: metadata keys mapped to memguard's labels, or a function from a document to labels."""
    owner: Owner = False
    """Which wrapped documents may state rules: metadata to match, a function of a document, or True for all."""

    @model_validator(mode="after")
    def _options_fit(self) -> Self:
        Labeller(self.labels, self.owner)
        if self.retriever is None and (self.labels is not None or self.owner is not False):
            raise InputError("`labels` and `owner` describe a wrapped retriever's documents. Pass `retriever=` too.")
        return self

    # The base class hands its hooks no config, and the namespace and the caller are in it.
    def invoke(self, input: str, config: RunnableConfig | None = None, **kwargs: Any) -> list[Document]:  # noqa: A002
        """The gated documents for a query."""
        return super().invoke(input, config, **_packed(config, kwargs))

    async def ainvoke(self, input: str, config: RunnableConfig | None = None, **kwargs: Any) -> list[Document]:  # noqa: A002
        """`invoke`, without blocking the event loop."""
        return await super().ainvoke(input, config, **_packed(config, kwargs))

    def _get_relevant_documents(self, query: str, *, run_manager: Any, **call: Any) -> list[Document]:
        return gated(self, query, *_unpacked(call, run_manager))[1]

    async def _aget_relevant_documents(self, query: str, *, run_manager: Any, **call: Any) -> list[Document]:
        return (await agated(self, query, *_unpacked(call, run_manager)))[1]


def gated(source: GuardedRetriever, query: str, config: RunnableConfig | None, options: dict[str, Any]) -> Gated:
    """The decision on a query, and its documents."""
    found = None
    if source.retriever is not None:
        with unwatched(config) as quiet:
            found = source.retriever.invoke(query, quiet, **_theirs(options))
    return _gate(source, query, found, config, options)


async def agated(source: GuardedRetriever, query: str, config: RunnableConfig | None, options: dict[str, Any]) -> Gated:
    found = None
    if source.retriever is not None:
        with unwatched(config) as quiet:
            found = await source.retriever.ainvoke(query, quiet, **_theirs(options))
    return await asyncio.to_thread(_gate, source, query, found, config, options)


def _gate(
    source: GuardedRetriever, query: str, found: Any, config: RunnableConfig | None, options: dict[str, Any]
) -> Gated:
    decision, documents = _decide(source, query, found, config, options)
    if enclosing := tool_run.get():
        enclosing.decisions.append(decision)
    return decision, documents


def _decide(
    source: GuardedRetriever, query: str, found: Any, config: RunnableConfig | None, options: dict[str, Any]
) -> Gated:
    if not isinstance(query, str):
        raise InputError(f"The query must be text, not a {type(query).__name__}. Pick the question out of it first.")
    guard, scope = source.guard, scope_of(config, source.namespace, source.caller)
    if source.retriever is None:
        if unknown := options.keys() - _RECALL_OPTIONS:
            raise InputError(
                f"`{min(unknown)}` is not an option of a recall; those are {', '.join(sorted(_RECALL_OPTIONS))}. "
                "The namespace and the caller go in the config, as `memguard_namespace` and `memguard_caller`."
            )
        keywords = {"k": source.k or _DEFAULT_K, **options, **scope}
        decision = _pieces.decide(query, lambda request: guard.recall(request, **keywords))
        return decision, recalled(decision)
    if not isinstance(found, list | tuple):
        raise InputError(f"The wrapped retriever returned a {type(found).__name__}. It must return a list.")
    k = options.get("k", source.k)
    documents = found if k is None else found[: checked_count(k, "k", limits.EVIDENCE_ITEMS)]
    ours = {name: options[name] for name in _SCREEN_OPTIONS if name in options}
    return screen(guard, query, documents, Labeller(source.labels, source.owner), scope, **ours)


def _packed(config: RunnableConfig | None, options: dict[str, Any]) -> dict[str, Any]:
    for_langchain = {name: options.pop(name) for name in _LANGCHAIN_OPTIONS if name in options}
    return {"given_config": config, "options": options, **for_langchain}


def _unpacked(call: dict[str, Any], run_manager: Any) -> tuple[RunnableConfig, dict[str, Any]]:
    config: RunnableConfig = call.get("given_config") or RunnableConfig()
    return {**config, "run_id": run_manager.run_id}, call.get("options", {})


def _theirs(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name not in _SCREEN_OPTIONS}
