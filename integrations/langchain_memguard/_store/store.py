"""GuardedStore: LangGraph's operations, carried out on a guard's items."""

from __future__ import annotations

import asyncio
import sys
from collections.abc import Iterable, Mapping
from itertools import groupby, islice, takewhile

from langgraph.store.base import BaseStore, GetOp, ListNamespacesOp, Op, PutOp, Result, SearchItem, SearchOp, TTLConfig

from langchain_memguard._refusals import RefusedError
from langchain_memguard._replies import check_options
from langchain_memguard._restoring import holds_mask
from langchain_memguard._scope import CallerSource, NamespaceSource, Scope, scope_of
from langchain_memguard._store.item import GuardedItem
from langchain_memguard._store.matching import fields_filter, masks_can_meet, meets
from langchain_memguard._store.restoring import restored
from memguard import InputError, MemGuard, Receipt
from memguard.items.changes import Change
from memguard.memory import TRUST_RANK, Trust


class GuardedStore(BaseStore):
    """A LangGraph store whose every `get` and `search` is gated and recorded.

    Its methods raise InputError for an operation that is not valid, or that would lose or reveal a withheld value,
    and StoreError or ModelError as the guard does. Nothing of that batch is then written.

    Args:
        guard: Holds the items, and the rules.
        namespace: The guard's namespaces whose rules and values apply to every item, or a function of the run.
        caller: Who reads and writes, or a function of the run. Both default to the run's settings.
        trust: Of what is written. An agent's text binds nothing, and cannot replace what is more trusted.
        ttl: LangGraph's `default_ttl` and `refresh_on_read`. An expired item is never returned.

    Example:
        agent = create_agent(model, tools, store=GuardedStore(MemGuard("./memory")))
    """

    supports_ttl = True

    def __init__(
        self,
        guard: MemGuard,
        *,
        namespace: NamespaceSource = None,
        caller: CallerSource = None,
        trust: Trust = "agent",
        ttl: TTLConfig | None = None,
    ) -> None:
        check_options(guard, None)
        if trust not in TRUST_RANK:
            raise InputError(f"`trust` must be one of {', '.join(TRUST_RANK)}.")
        self.ttl_config = ttl
        self._items = guard.items
        self._namespace = namespace
        self._caller = caller
        self._trust = trust

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        """As in LangGraph's own stores, reads see none of the batch's writes, and the last write to a key wins."""
        ops, scope = list(ops), scope_of(None, self._namespace, self._caller)
        try:
            results = [None if isinstance(op, PutOp) else self._read(op, scope) for op in ops]
            changes = {(tuple(op.namespace), op.key): _change(op) for op in ops if isinstance(op, PutOp)}
            self._items.write(list(changes.values()), scope, trust=self._trust, restore=restored)
        except InputError as error:
            raise RefusedError(str(error)) from None
        return results

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        """`batch`, on a worker thread."""
        return await asyncio.to_thread(self.batch, list(ops))

    def erase(self, namespace: tuple[str, ...], key: str) -> Receipt:
        """Removes an item for good, with the history that `delete` keeps and the content of its audit records.

        Raises:
            NotFoundError: Nothing is stored under that `namespace` and `key`.
        """
        return self._items.erase(tuple(namespace), str(key))

    def _read(self, op: Op, scope: Scope) -> Result:
        if isinstance(op, GetOp):
            shown = self._items.get(tuple(op.namespace), str(op.key), scope, refresh=op.refresh_ttl)
            return GuardedItem.of(shown) if shown else None
        if isinstance(op, SearchOp):
            if not (isinstance(op.query, str | None) and isinstance(op.filter, Mapping | None)):
                raise InputError("`query` must be text, and `filter` a mapping.")
            found = self._items.search(
                tuple(op.namespace_prefix),
                scope,
                query=op.query and op.query.strip(),
                where=fields_filter(op.filter) if op.filter else None,
                prefilter=not masks_can_meet(op.filter),
                page=_page(op),
                refresh=op.refresh_ttl,
            )
            return list[SearchItem](map(GuardedItem.of, found))
        if isinstance(op, ListNamespacesOp):
            return self._namespaces(op, scope)
        raise InputError(f"A store has no operation {type(op).__name__}.")

    def _namespaces(self, op: ListNamespacesOp, scope: Scope) -> list[tuple[str, ...]]:
        page, conditions = _page(op), op.match_conditions or ()
        prefix = next((own.path for own in conditions if own.match_type == "prefix"), ())
        paths = self._items.paths(tuple(takewhile(lambda label: label != "*", prefix)), scope)
        cut = (path[: op.max_depth] for path in paths if all(meets(path, own) for own in conditions))
        return list(islice((path for path, _ in groupby(cut)), page.start, page.stop))


def _change(op: PutOp) -> Change:
    if not op.namespace and op.value is not None:
        raise InputError("An item's namespace needs at least one label.")
    return Change(tuple(op.namespace), str(op.key), op.value, op.ttl, op.index is not False, holds_mask(op.value))


def _page(op: SearchOp | ListNamespacesOp) -> slice:
    if not all(isinstance(number, int) and number >= 0 for number in (op.offset, op.limit)):
        raise InputError("`limit` and `offset` must be whole numbers, and not below 0.")
    return slice(min(op.offset, sys.maxsize), min(op.offset + op.limit, sys.maxsize))
