"""The words by which audit records are searched. They are derived from the records, and deleted with them."""

from __future__ import annotations

import re
import unicodedata

from memguard.record import Record
from memguard.storage.database import Transaction, paged

_CONTROL = re.compile(r"[\x00-\x1f\x7f\ud800-\udfff]")
_PUNCTUATION = "\"'“”‘’.,;:!?()"


def folded(text: str) -> str:
    """Python folds the case, because each database folds only some alphabets."""
    return _CONTROL.sub(" ", unicodedata.normalize("NFKC", text).casefold())


def words_of(record: Record) -> str:
    """The request, and the id and words of each rule that applied."""
    rules = (f"{item.memory_id} {item.wording or item.verdict.text}" for item in record.rules if item.verdict)
    return folded(" ".join([record.request, *rules]))


def terms(search: str) -> list[str]:
    """A record matches if its words hold each of these, whole or as a part of a longer word."""
    return list(dict.fromkeys(word.strip(_PUNCTUATION) or word for word in folded(search).split()))


def add(transaction: Transaction, seq: int, record: Record) -> None:
    query = "INSERT INTO audit_words VALUES (?, ?) ON CONFLICT (seq) DO UPDATE SET words = excluded.words"
    transaction.run(query, (seq, words_of(record)))


def add_all(transaction: Transaction) -> None:
    """Files the records that were written before there was a search."""
    query = "SELECT seq, body FROM audit_bodies WHERE seq > ? AND seq <= ? ORDER BY seq LIMIT ?"
    for seq, body in paged(transaction, query, [], 0, 2**62):
        try:
            record = Record.model_validate_json(body)
        except ValueError:
            continue  # `verify` reports it. It must not keep the store from opening.
        add(transaction, seq, record)
