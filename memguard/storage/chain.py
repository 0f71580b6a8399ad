"""The hashing recipe that the ledger and the audit log share."""

from __future__ import annotations

import hashlib
import secrets

START = "0" * 64


def new_salt() -> str:
    return secrets.token_hex(16)


def digest(salt: str, body: str) -> str:
    """Once the salt is deleted with the body, the digest cannot confirm a guess at the body."""
    return hashlib.sha256(f"{salt}\n{body}".encode()).hexdigest()


def link(previous: str, *columns: object) -> str:
    """The SHA-256 of the previous hash and a row's other columns, one a line; NULL is an empty line."""
    lines = (previous, *("" if column is None else str(column) for column in columns))
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()
