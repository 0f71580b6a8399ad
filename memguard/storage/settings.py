"""A store's named values: its key, its models, and notes of unfinished work."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from memguard.storage.database import Queryable, Transaction


def read(database: Queryable) -> dict[str, str]:
    return dict(database.read("SELECT name, value FROM settings"))


def put(transaction: Transaction, values: Mapping[str, str]) -> None:
    upsert = "INSERT INTO settings VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value"
    transaction.run_many(upsert, values.items())


def put_if_absent(transaction: Transaction, values: Mapping[str, str]) -> None:
    transaction.run_many("INSERT INTO settings VALUES (?, ?) ON CONFLICT DO NOTHING", values.items())


def remove(transaction: Transaction, names: Iterable[str]) -> None:
    transaction.run_many("DELETE FROM settings WHERE name = ?", [(name,) for name in names])
