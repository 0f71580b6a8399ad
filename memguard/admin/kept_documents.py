"""Makes a wrapped retriever's documents again from what an audit record kept of them."""

from __future__ import annotations

from memguard.gate.text import MASK
from memguard.index.entry import Entry
from memguard.index.view import View
from memguard.memory import Memory
from memguard.reading.types import Reading
from memguard.record import KeptDocument, Record
from memguard.store import Store

_FILLER = "█"


def as_memory(document: KeptDocument, record: Record) -> Memory:
    """With masks where its text is hidden."""
    place = {"id": document.id, "namespace": record.namespaces[0]}
    return Memory.model_validate({**document.labels, **place, "text": document.text})


def stand_in(document: KeptDocument) -> str:
    """Its text with filler for what is hidden, so that each recorded range falls where it did."""
    text = document.text
    for start, end in document.hidden:
        text = text[:start] + _FILLER * (end - start) + text[start + len(MASK) :]
    return text


def is_outdated(document_id: str, namespace: str, view: View) -> bool:
    """Whether a sync has seen the document edited or deleted."""
    space = view.spaces[namespace]
    copies = [space.by_id[name] for name, text in space.grants.documents.items() if text == document_id]
    return bool(copies) and all(view.state_of(copy).retired for copy in copies)


def without_outdated_rules(store: Store, record: Record) -> Record:
    """A document that is outdated no longer speaks for the owner. Its new version is among the store's rules."""
    with store.view(record.namespaces) as view:
        outdated = {kept.id for kept in record.documents if is_outdated(kept.id, record.namespaces[0], view)}
    documents = tuple(
        kept.model_copy(update={"labels": kept.labels | {"trust": "tool"}}) if kept.id in outdated else kept
        for kept in record.documents
    )
    return record.model_copy(update={"documents": documents})


def entries(store: Store, record: Record) -> dict[str, Entry]:
    """By id. One that lost nothing is read again, and any other has the reading that it had.

    Raises ValueError if that reading is of a form that this version does not know.
    """
    whole = [as_memory(document, record) for document in record.documents if not document.hidden]
    found = {entry.memory.id: entry for entry in store.documents.entries(whole, record.at)}
    for document in record.documents:
        if document.hidden:
            memory = as_memory(document, record).model_copy(update={"text": stand_in(document)})
            found[document.id] = Entry(0, memory, record.at, Reading.model_validate(document.reading), None)
    return found
