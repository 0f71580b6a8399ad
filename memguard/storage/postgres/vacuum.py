"""Has PostgreSQL give up deleted rows, and finds out whether it did. VACUUM itself succeeds either way."""

from __future__ import annotations

import time

import psycopg

from memguard.storage.database import Queryable
from memguard.storage.postgres.connection import Connection

_LEFT = "the deleted rows in PostgreSQL's files, since "
_NOT_OWNER = _LEFT + "this role does not own the tables: run `memguard doctor` as their owner"
_STILL_SEEN = _LEFT + "an older transaction or a replica can still see them: run `memguard doctor` once it has ended"
_CUT_SHORT = _LEFT + "their vacuum was held up or cancelled: run `memguard doctor` to try again"

_SHORT_TRANSACTION_SECONDS = 2
_CHAINS = ("audit", "events")  # The largest tables, and nothing is deleted from them.
# MAINTAIN came with PostgreSQL 17.
_TABLES = """SELECT relname, pg_has_role(relowner, 'USAGE') OR pg_has_role(datdba, 'USAGE') OR CASE
        WHEN current_setting('server_version_num')::int >= 170000 THEN has_table_privilege(c.oid, 'MAINTAIN')
        ELSE false END
    FROM pg_class c JOIN pg_database ON datname = current_database()
    WHERE relkind = 'r' AND relnamespace = 'memguard'::regnamespace"""
_NEXT_TRANSACTION = "SELECT mod(txid_snapshot_xmax(txid_current_snapshot()), 4294967296)::text"
# What VACUUM itself takes into account. A process without a database sends the log to a replica.
_OLDER = """SELECT 1 FROM (
        SELECT unnest(ARRAY[backend_xmin, backend_xid]) FROM pg_stat_activity
        WHERE coalesce(datname = current_database(), true) AND pid NOT IN (SELECT pid FROM pg_stat_progress_vacuum)
        UNION ALL SELECT xmin FROM pg_replication_slots
        UNION ALL SELECT transaction FROM pg_prepared_xacts WHERE database = current_database()
    ) AS held (since) WHERE age(since) > age(?::xid) LIMIT 1"""
_AT_WORK = """SELECT 1 FROM pg_stat_progress_vacuum JOIN pg_locks USING (pid) JOIN pg_class ON oid = relation
    WHERE datname = current_database() AND relnamespace = 'memguard'::regnamespace LIMIT 1"""


def vacuum(database: Queryable, own: Connection) -> str | None:
    """As `Database.scrub`. It runs on its `own` connection, for as long as the server reports it at work."""
    tables = {name: allowed for name, allowed in database.read(_TABLES) if name not in _CHAINS}
    if not all(tables.values()):
        return _NOT_OWNER
    if _still_seen(database):
        return _STILL_SEEN
    # Without INDEX_CLEANUP, a few deleted names would be left in the indexes. TRUNCATE would lock readers out.
    names = ", ".join(f'memguard."{name}"' for name in tables)
    try:
        own.send([(f"VACUUM (TRUNCATE false, INDEX_CLEANUP true) {names}", ())], lambda: bool(database.read(_AT_WORK)))
    except psycopg.Error:
        return _CUT_SHORT
    return None


def _still_seen(database: Queryable) -> bool:
    [first_newer] = database.read(_NEXT_TRANSACTION)
    deadline = time.monotonic() + _SHORT_TRANSACTION_SECONDS
    while seen := bool(database.read(_OLDER, first_newer)):
        if time.monotonic() > deadline:
            break
        time.sleep(0.02)
    return seen
