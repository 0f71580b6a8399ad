"""What PostgreSQL's errors mean, and what to do about each.

No error repeats the URL or a message from the driver: the first holds a password, and the second can hold pieces of
a mistyped one, or of a row.
"""

from __future__ import annotations

import psycopg

from memguard.errors import StoreError
from memguard.storage.waiting import Outage

_REFUSALS = {
    "password": "the login was refused. Check the user and the password.",
    "authentication failed": "the login was refused. Check the user and the password.",
    "pg_hba.conf": "the login was refused. Check the server's pg_hba.conf.",
    "does not exist": "the database or the user does not exist. Create it, or check the URL.",
    "no such database": "the pooler does not know the database. Add it there, or check the URL.",
    "invalid ": "an option in the URL is not valid. Check it.",
    "unsupported startup": "the pooler refuses an option in the URL. Leave it out.",
    "too many": "the server has no connection left. Raise its max_connections.",
    "no more connections": "the pooler has no connection left. Raise its max_client_conn.",
    "ssl": "TLS failed. Check `sslmode` and the certificates.",
}
_ADVICE = {
    "53100": "The server's disk is full: free some space and try again.",
    "55P03": "Another worker held the store for too long: try again.",
    "57014": "The server cancelled a statement: raise this role's statement_timeout.",
    "25006": "The server is read-only, and every recall writes a record: wait for the failover, or name the primary.",
    "42501": "This role lacks a privilege on the schema `memguard`: give it the grants in docs/operations.md.",
    "42P01": "A table is missing, or this role may not use its schema: see the grants in docs/operations.md.",
    "54000": "A namespace and an id are together too long for its index: keep them under 2,600 bytes.",
    "XX001": "Its files are damaged: restore a backup.",
}


class SilenceError(psycopg.OperationalError):
    """The server holds the connection open and says nothing."""


class ForbiddenError(StoreError):
    """The role lacks a privilege."""


def explained(error: psycopg.Error, outage: Outage, patience: float) -> StoreError:
    if refusal := _refusal(error):
        return StoreError(f"Cannot use PostgreSQL: {refusal}")
    if isinstance(error, SilenceError | psycopg.errors.ConnectionTimeout):
        what = f"it did not answer within {patience:g} seconds"
    elif is_outage(error):
        what = "the connection failed"
    else:
        kind = ForbiddenError if isinstance(error, psycopg.errors.InsufficientPrivilege) else StoreError
        advice = _ADVICE.get(error.sqlstate or "", "The server's log says more.")
        return kind(f"Cannot use PostgreSQL ({type(error).__name__}). {advice}")
    return outage.begin(f"Cannot use PostgreSQL: {what}. Check the server and the URL, then try again.")


def is_outage(error: BaseException) -> bool:
    if not isinstance(error, psycopg.Error) or _refusal(error):
        return False
    if error.sqlstate is None:
        return isinstance(error, psycopg.OperationalError)
    return error.sqlstate.startswith(("08", "57P", "25P03"))


def may_pass(error: BaseException) -> bool:
    """Whether a new connection might not meet it."""
    return is_outage(error) or isinstance(error, psycopg.errors.ReadOnlySqlTransaction)


def _refusal(error: psycopg.Error) -> str | None:
    """libpq gives a failed login no code, only words."""
    words = str(error).lower()
    if error.sqlstate or not words.startswith(("connection failed", "connection is bad")) or "closed" in words:
        return None
    return next((advice for sign, advice in _REFUSALS.items() if sign in words), None)
