"""One connection to PostgreSQL, which sends a list of statements in one round trip.

Behind a pooler it leaves nothing in the session, since each transaction may go to another server process. It drives
libpq's pipeline itself: psycopg's has no timeout for a server that says nothing, and can follow its last Sync with a
Flush, which a pooler may take for the start of a transaction.
"""

from __future__ import annotations

import re
import selectors
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from itertools import count
from typing import Any

import psycopg
from psycopg import abc, pq
from psycopg.adapt import PyFormat, Transformer
from psycopg.pq.abc import PGresult

from memguard.errors import StoreError
from memguard.storage.database import Row
from memguard.storage.postgres.errors import SilenceError

Statement = tuple[str, Sequence[Any]]
_Shape = tuple[str, tuple[int, ...] | None]
"""A statement's text and the types of its parameters."""
_MOST_PREPARED = 200
_MOST_PARAMETERS = 16  # A statement with more is a list of some length, and seldom comes again.


class Connection:
    def __init__(self, options: Mapping[str, Any], patience: float) -> None:
        self._patience = patience + 1  # A little longer than the wait for a lock, whose own error says more.
        self._driver = psycopg.connect(autocommit=True, **options)
        if self._driver.info.parameter_status("server_encoding") != "UTF8":
            self.close()
            raise StoreError("Cannot use PostgreSQL: the database is not in UTF-8. Create one with ENCODING 'UTF8'.")
        self._driver.pgconn.enter_pipeline_mode()
        self._prepared: dict[_Shape, bytes] = {}
        self._room = 0
        """How many more statements may be prepared."""
        # A pooler greets its clients with a process id of its own making.
        if self.send([("SELECT pg_backend_pid()", ())]) == [[(self._driver.info.backend_pid,)]]:
            self._room = _MOST_PREPARED

    @property
    def closed(self) -> bool:
        return self._driver.closed

    @property
    def in_transaction(self) -> bool:
        return not self.closed and self._driver.pgconn.transaction_status != pq.TransactionStatus.IDLE

    def send(self, statements: Sequence[Statement], at_work: Callable[[], bool] = lambda: False) -> list[list[Row]]:
        """Each statement's rows. Outside BEGIN they are one transaction, and nothing runs after one that fails.

        A silent server is waited for beyond the time limit for as long as it is `at_work`.
        """
        adapter = Transformer(self._driver)
        try:
            steps = self._queue(statements, adapter)
            results = self._results(at_work)
        except BaseException:
            self.close()  # Half an exchange must not be taken for the start of the next.
            raise
        rows = []
        for place, result in enumerate(results):
            if result.status == pq.ExecStatus.FATAL_ERROR:
                for shape in filter(None, steps[place:]):
                    del self._prepared[shape]
                raise psycopg.errors.error_from_result(result)
            if steps[place] is None:
                adapter.set_pgresult(result)
                rows.append(adapter.load_rows(0, result.ntuples, tuple) if result.ntuples else [])
        return rows

    def close(self) -> None:
        self._driver.close()

    def _queue(self, statements: Sequence[Statement], adapter: abc.Transformer) -> list[_Shape | None]:
        """For each result to come, the shape that it prepares, or None where it is a statement's own."""
        pgconn, unnamed, steps = self._driver.pgconn, None, list[_Shape | None]()
        for sql, parameters in statements:
            values = adapter.dump_sequence(parameters, [PyFormat.AUTO] * len(parameters))
            shape = sql, adapter.types
            if self._room and shape not in self._prepared and len(values) <= _MOST_PARAMETERS:
                self._prepared[shape], self._room = b"s%d" % self._room, self._room - 1
                pgconn.send_prepare(self._prepared[shape], _numbered(sql), adapter.types)
                steps.append(shape)
            if shape in self._prepared or shape == unnamed:  # The unnamed statement lasts until the next one.
                pgconn.send_query_prepared(self._prepared.get(shape, b""), values, adapter.formats, pq.Format.BINARY)
            else:
                pgconn.send_query_params(_numbered(sql), values, adapter.types, adapter.formats, pq.Format.BINARY)
                unnamed = shape
            steps.append(None)
        pgconn.pipeline_sync()
        return steps

    def _results(self, at_work: Callable[[], bool]) -> list[PGresult]:
        pgconn, results = self._driver.pgconn, list[PGresult]()
        with selectors.DefaultSelector() as selector:
            socket = selector.register(pgconn.socket, selectors.EVENT_READ).fd
            while True:
                selector.modify(socket, selectors.EVENT_READ | (selectors.EVENT_WRITE if pgconn.flush() else 0))
                while not pgconn.is_busy():
                    if self.closed:
                        raise psycopg.OperationalError
                    if (result := pgconn.get_result()) is None:  # It follows each statement's result.
                        continue
                    if result.status == pq.ExecStatus.PIPELINE_SYNC:
                        return results
                    results.append(result)
                if not (selector.select(self._patience) or at_work() or selector.select(0)):
                    raise SilenceError
                pgconn.consume_input()


@lru_cache(maxsize=256)
def _numbered(sql: str) -> bytes:
    """Each `?` outside quotes as $1, $2 and so on."""
    numbers = count(1)
    return re.sub(r"'[^']*'|\?", lambda match: f"${next(numbers)}" if match[0] == "?" else match[0], sql).encode()
