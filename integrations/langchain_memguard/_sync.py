"""Keeps the rules of an outside collection in the rule lane, where they apply however low they would rank."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from langchain_core.documents import Document

from langchain_memguard._documents import source_of
from langchain_memguard._labels import Labeller, Labels, Owner
from langchain_memguard._pieces import pieces
from memguard import MemGuard, Memory, limits
from memguard.errors import InputError
from memguard.importing.rows import without_values
from memguard.request import checked_namespaces
from memguard.validation import checked_name

_KEY = "memguard_sync"
_PAGE = 2_000
_UUID_CHARACTERS = 32
_Records = dict[str, tuple[str | None, Memory]]
"""A document's id and a piece of its text, by the digest of that piece and its labels."""


@dataclass(frozen=True)
class SyncReport:
    """Counts of documents, and of what became of their rules."""

    documents: int
    owned: int
    """Documents that `owner` matched. Only they were read."""
    added: int
    changed: int
    removed: int
    unchanged: int
    erased: int = 0
    """Rules that were left out, because they were erased from the store."""
    overrules_kept: int = 0
    """Overrules of edited documents, whose own rule or value is as it was."""
    overrules_ended: int = 0


def sync_rules(
    guard: MemGuard,
    source: Any,
    *,
    owner: Owner,
    labels: Labels = None,
    namespace: str | None = None,
    name: str | None = None,
    dry_run: bool = False,
    progress: Callable[[int, int], object] | None = None,
) -> SyncReport:
    """Copies the owner's documents that state rules into the guard, and follows their edits and deletions.

    The source is only read. An edited rule is superseded and a deleted one archived, all in one transaction.
    A rule that was erased from the guard is not copied again. An overrule outlasts an edit elsewhere in its document.

    Args:
        guard: Where the rules go.
        source: A langchain-chroma store, a Chroma collection, or all the documents of any other store.
        owner: Which documents may state rules: metadata to match, a function of a document, or True for all.
        labels: Metadata keys mapped to memguard's labels, or a function from a document to labels.
        namespace: The namespace of the rules.
        name: Tells this source's rules from another's. A Chroma collection's says where the collection is.
        dry_run: Only count.
        progress: Called with how many documents have been read, and how many there are to read.
    """
    labeller = Labeller(labels, owner)
    [space] = checked_namespaces(namespace, guard.policy)
    documents, own_name, short_name = _open(source)
    name, short_name = (checked_name(name, "name"), None) if name else (own_name, short_name)
    records, total, owned = _owned_records(guard, documents, labeller)
    memories = guard.memories(space)
    inherits = short_name is not None and _inherits(memories, name, short_name, records)
    standing = _standing(memories, name, short_name, inherits=inherits)
    source_mark = {"source": name, "inherits": short_name if inherits else None}
    if total and not owned and not standing:
        raise InputError(f"`owner` matches none of the {total:,} documents. Check the key and the value.")
    gone = [memory for digest, memory in standing.items() if digest not in records]
    edited = {memory.metadata[_KEY]["document"]: memory for memory in gone if memory.metadata[_KEY]["document"]}
    unread = [(digest, *found) for digest, found in records.items() if digest not in standing]
    erased = guard.erased([memory.model_copy(update={"namespace": space}) for _, _, memory in unread])
    unread = [found for found, was_erased in zip(unread, erased, strict=True) if not was_erased]
    new = []
    for done, (digest, document_id, memory) in enumerate(unread, start=1):
        if guard.preview([memory])[0].rules_in(memory):
            older = edited.pop(document_id, None)
            origin = {_KEY: {**source_mark, "document": document_id, "digest": digest}}
            place = {"namespace": space, "metadata": origin, "supersedes": older.id if older else None}
            new.append(memory.model_copy(update=place))
        if progress:
            progress(done, len(unread))
    replaced = {memory.supersedes for memory in new if memory.supersedes}
    # Neither retracted nor erased: the rule did hold, and the audit records that cite it must keep their content.
    ended = {_KEY: source_mark}
    archived = [
        {**memory.model_dump(exclude={"id"}), "status": "archived", "supersedes": memory.id, "metadata": ended}
        for memory in gone
        if memory.id not in replaced
    ]
    revision = guard.revise([*new, *archived], dry_run=dry_run)
    added, unchanged = len(new) - len(replaced), len(standing) - len(gone)
    overrules = len(revision.kept), len(revision.ended)
    return SyncReport(total, owned, added, len(replaced), len(archived), unchanged, sum(erased), *overrules)


def source_name(folder: str | Path, collection: str) -> str:
    """Most collections are called "langchain": by name alone, two stores would retire each other's rules."""
    return f"{Path(folder).expanduser().resolve()}#{collection}"[-limits.NAME_CHARACTERS :]


def _open(source: Any) -> tuple[Iterable[Any], str, str | None]:
    """The documents, the source's name, and that name without its server and database if others may share it."""
    collection = getattr(source, "_collection", source)
    if all(hasattr(collection, part) for part in ("get", "count", "name")):
        from chromadb.config import DEFAULT_DATABASE, DEFAULT_TENANT

        settings = collection._client.get_settings()  # noqa: SLF001
        short = source_name(settings.persist_directory, collection.name) if settings.is_persistent else collection.name
        where = []
        if settings.chroma_server_host:
            host = settings.chroma_server_host.rpartition("@")[2]  # A URL may carry a password.
            where.append(f"{host}:{settings.chroma_server_http_port}")
        if (collection.tenant, collection.database) != (DEFAULT_TENANT, DEFAULT_DATABASE):
            where += [collection.tenant, collection.database]
        name = f"{short}@{'/'.join(where)}" if where else short
        alone = settings.is_persistent and not where and len(collection._client.list_databases()) == 1  # noqa: SLF001
        return _pages(collection), name[-limits.NAME_CHARACTERS :], None if alone else short
    if isinstance(source, str | bytes) or not isinstance(source, Iterable):
        raise InputError("`source` must be a Chroma store, a Chroma collection or a list of Documents.")
    return source, "documents", None


def _pages(collection: Any) -> Iterator[Document]:
    # Ids first: paging by offset skips a document when another is deleted meanwhile, and its rule would be dropped.
    ids = collection.get(include=[])["ids"]
    for start in range(0, len(ids), _PAGE):
        page = collection.get(ids=ids[start : start + _PAGE], include=["documents", "metadatas"])
        for name, text, metadata in zip(page["ids"], page["documents"], page["metadatas"], strict=True):
            if text and text.strip():
                yield Document(text, id=name, metadata=metadata or {})


def _owned_records(guard: MemGuard, documents: Iterable[Any], labeller: Labeller) -> tuple[_Records, int, int]:
    """Keyed by content, so that indexing a collection anew, under new ids, changes nothing."""
    records: _Records = {}
    total = owned = 0
    for document in documents:
        if not isinstance(document, Document):
            raise InputError(f"`source` holds a {type(document).__name__}. It must hold Documents.")
        total += 1
        if not labeller.owns(document):
            continue
        owned += 1
        for text in pieces(document.page_content, limits.TEXT_CHARACTERS):
            memory = _memory({**labeller(document), "text": text}, f"the document {document.id or total!r}")
            content = json.dumps(memory.model_dump(mode="json", exclude={"id"}, exclude_defaults=True), sort_keys=True)
            # The source is no part of the digest: a file that is renamed states the same rules.
            placed = memory.model_copy(update={"source": memory.source or source_of(document)})
            records.setdefault(guard.document_id(content), (document.id, placed))
    return records, total, owned


def _memory(record: dict[str, Any], subject: str) -> Memory:
    try:
        return Memory.from_record(record, subject)
    except InputError as error:
        raise InputError(without_values(error)) from None


def _current(memories: list[Memory]) -> Iterator[tuple[Memory, dict[str, Any]]]:
    replaced = {memory.supersedes for memory in memories}
    origins = ((memory, memory.metadata.get(_KEY, {})) for memory in memories if memory.id not in replaced)
    return ((memory, origin) for memory, origin in origins if "digest" in origin)


def _is_unplaced(origin: dict[str, Any], short_name: str | None) -> bool:
    """Stores of memguard 0.1.0 name a source without its server or database, so several sources fit such a rule."""
    return "inherits" not in origin and origin["source"] == short_name


def _inherits(memories: list[Memory], name: str, short_name: str, records: _Records) -> bool:
    """Whether the unplaced rules are this source's to retire. The first source to record that they are keeps them."""
    origins = (memory.metadata.get(_KEY, {}) for memory in memories)
    if heir := next((origin["source"] for origin in origins if origin.get("inherits") == short_name), None):
        return bool(name == heir)
    unplaced = [origin for _, origin in _current(memories) if _is_unplaced(origin, short_name)]
    # Two collections may well both have a document "1", but not the same generated id.
    ids = {document_id for document_id, _ in records.values() if len(document_id or "") >= _UUID_CHARACTERS}
    found = sum(origin["digest"] in records or origin["document"] in ids for origin in unplaced)
    return bool(unplaced) and 2 * found >= len(unplaced)


def _standing(memories: list[Memory], name: str, short_name: str | None, *, inherits: bool) -> dict[str, Memory]:
    def is_ours(origin: dict[str, Any]) -> bool:
        return inherits if _is_unplaced(origin, short_name) else origin["source"] == name

    return {origin["digest"]: memory for memory, origin in _current(memories) if is_ours(origin)}
