"""Reads and replaces what the models made of each memory. It is outside the chain, and can be redone."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import astuple

from memguard.storage import packs
from memguard.storage.database import Queryable, Row, Transaction
from memguard.storage.events import Derived


def memories_after(database: Queryable, seq: int, limit: int) -> list[Row]:
    """The position, body and stored reading of the next memories."""
    query = """SELECT b.seq, b.body, coalesce(d.reading, '') FROM event_bodies b LEFT JOIN derived d ON d.seq = b.seq
               WHERE b.seq > ? AND b.memory_id IS NOT NULL ORDER BY b.seq LIMIT ?"""
    return database.read(query, (seq, limit))


def first(database: Queryable) -> tuple[str, Derived] | None:
    """The body of the oldest memory, and what was made of it."""
    rows = database.read(
        "SELECT b.body, d.* FROM derived d JOIN event_bodies b ON b.seq = d.seq ORDER BY d.seq LIMIT 1"
    )
    return (rows[0][0], Derived(*rows[0][2:])) if rows else None


def missing(database: Queryable) -> int:
    query = """SELECT count(*) FROM event_bodies b
               WHERE b.memory_id IS NOT NULL AND NOT EXISTS (SELECT 1 FROM derived d WHERE d.seq = b.seq)"""
    return int(database.read(query)[0][0])


def save_readings(transaction: Transaction, redone: Mapping[int, Derived]) -> None:
    rows = [(own.reader, own.reading, own.passage_vectors, seq) for seq, own in redone.items()]
    transaction.run_many("UPDATE derived SET reader = ?, reading = ?, passage_vectors = ? WHERE seq = ?", rows)
    packs.drop(transaction, redone)


def add_lines(transaction: Transaction, reader: str, lines: Mapping[int, str]) -> None:
    """Gives each reading by that reader a third line, unless it has one."""
    query = "UPDATE derived SET reading = reading || ? WHERE seq = ? AND reader = ? AND reading NOT LIKE ?"
    transaction.run_many(query, [(f"\n{line}", seq, reader, "%\n%\n%") for seq, line in lines.items()])


def replace_all(transaction: Transaction, fresh: Mapping[int, Derived]) -> int:
    """Leaves out the memories that have been erased meanwhile, and returns how many stand."""
    standing = transaction.read("SELECT seq FROM event_bodies WHERE memory_id IS NOT NULL ORDER BY seq")
    transaction.run("DELETE FROM derived")
    transaction.run("DELETE FROM packs")
    rows = ((seq, *astuple(fresh[seq])) for (seq,) in standing)
    transaction.run_many("INSERT INTO derived VALUES (?, ?, ?, ?, ?, ?)", rows)
    return len(standing)
