"""Copies the items of an existing LangGraph store."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from langgraph.store.base import BaseStore, Item

from langchain_memguard._store import GuardedStore
from memguard import InputError, MemGuard
from memguard.importing import Contents, Summary, import_contents
from memguard.importing.rows import Place
from memguard.items.copying import Copied
from memguard.validation import in_utc

_FIRST_PAGE = 1_000


def copy_store(source: BaseStore, guard: MemGuard, *, prefix: Sequence[str] = (), dry_run: bool = False) -> Summary:
    """Copies all of a store's items or none, so that `GuardedStore(guard)` has them under the same namespaces and keys.

    They keep their dates and get an agent's trust. A second run brings what has changed in the source since.

    Args:
        source: It is only read. Give an async store's call to `asyncio.to_thread`.
        guard: Receives the items.
        prefix: Only the namespaces that start with these labels.
        dry_run: Check and summarise, and store nothing.

    Raises:
        InputError: An argument is wrong, or an item cannot be stored. Nothing was copied.
    """
    if not isinstance(source, BaseStore) or isinstance(source, GuardedStore):
        raise InputError("`source` must be another kind of LangGraph store. To move a guard's items, export them.")
    if isinstance(prefix, str):
        raise InputError('`prefix` must be a sequence of labels, such as ("memories", "ana").')
    items = []
    for number, item in enumerate(_items(source, tuple(prefix)), start=1):
        copied = Copied(tuple(item.namespace), item.key, item.value, in_utc(item.created_at), in_utc(item.updated_at))
        items.append((copied, Place(type(source).__name__, part=f"item {number}")))
    return import_contents(guard, [Contents([], Counter(), items=items)], dry_run=dry_run)


def _items(source: BaseStore, prefix: tuple[str, ...]) -> list[Item]:
    # All in one page, since the SQL stores order by time alone and can lose items between two pages.
    limit = _FIRST_PAGE
    while len(found := source.search(prefix, limit=limit, refresh_ttl=False)) >= limit:
        limit *= 4
    while more := source.search(prefix, limit=limit, offset=len(found), refresh_ttl=False):  # It caps a page's size.
        found += more
    # Some stores take "ana" for a prefix of "anabel".
    own = {(tuple(item.namespace), item.key): item for item in found if tuple(item.namespace[: len(prefix)]) == prefix}
    return [own[key] for key in sorted(own)]
