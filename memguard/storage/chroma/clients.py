"""Reaches Chroma, embedded or on a server, with bounded waits and errors that say what to do."""

from __future__ import annotations

import os
import shutil
import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import unquote, urlsplit

from memguard.errors import InputError, MemGuardError, StoreError
from memguard.forking import ForkSafeLock, Rank
from memguard.storage.chroma.seals import Seal
from memguard.storage.waiting import Outage, patience, retrying

Result = TypeVar("Result")
EMBEDDED = "chroma"
SYNC_EVERY = 256
"""Chroma writes a collection's index to disk, and empties its queue, after this many changes."""
_INDEX = {"space": "ip", "sync_threshold": SYNC_EVERY, "ef_search": 200}


class DamageError(StoreError):
    """Chroma answers, but has lost or garbled what it was given."""


class Client(ABC):
    """Threads use a server side by side, as processes do. They take turns at an embedded Chroma."""

    address: str
    """What the ledger remembers it by. It holds no password."""

    def __init__(self) -> None:
        self.epoch = 0
        """Goes up whenever Chroma may have lost something, so that indexes compare it with the ledger again."""
        self.lock = ForkSafeLock(Rank.CHROMA)
        self._system: Any = None
        self._api: Any = None

    def attempt(self, work: Callable[[], Result]) -> Result:
        """Runs `work`, which must be safe to repeat, and turns whatever Chroma raises into a StoreError."""
        try:
            return self._attempt(work)
        except (MemGuardError, KeyboardInterrupt, SystemExit):
            raise
        except BaseException as error:  # noqa: BLE001  # A panic in Chroma's Rust core is no Exception.
            self.epoch += 1
            raise self._explained(error) from None

    def ping(self) -> None:
        """Raises if a server is out of reach."""
        if self.address != EMBEDDED:
            self.attempt(lambda: self._started().heartbeat())

    def collection(self, name: str) -> Any:
        return self._wrapped(self._started().get_or_create_collection(name, configuration={"hnsw": dict(_INDEX)}))

    def collections(self, prefix: str) -> list[Any]:
        return [self._wrapped(one) for one in self._started().list_collections() if one.name.startswith(prefix)]

    def drop(self, name: str) -> None:
        from chromadb.errors import NotFoundError

        self.epoch += 1
        with suppress(NotFoundError):
            self._started().delete_collection(name)

    def close(self) -> None:
        if self._system is not None:
            self._system.stop()
        self._system = self._api = None
        self.epoch += 1

    @abstractmethod
    def used(self, collection: Any) -> None:
        """Follows every call that loads or changes a collection."""

    @abstractmethod
    def tidy(self) -> None:
        """Removes from Chroma's files what deletions left behind, as far as that can be done from here."""

    @abstractmethod
    def _attempt(self, work: Callable[[], Result]) -> Result: ...

    @abstractmethod
    def _settings(self) -> dict[str, Any]: ...

    @abstractmethod
    def _explained(self, error: BaseException) -> StoreError: ...

    def _started(self) -> Any:
        # Not chromadb's clients: they wait for a server without a timeout, and share engines that cannot be closed.
        if self._api is None:
            from chromadb.api import ServerAPI
            from chromadb.config import Settings, System

            system = System(Settings(anonymized_telemetry=False, **self._settings()))
            api = system.instance(ServerAPI)  # type: ignore[type-abstract]
            system.start()
            self._system, self._api = system, api
        return self._api

    def _wrapped(self, model: Any) -> Any:
        from chromadb.api.models.Collection import Collection

        return Collection(self._started(), model, embedding_function=None)


class Server(Client):
    def __init__(self, url: str) -> None:
        super().__init__()
        self.address, self._login = split_url(url)
        self._patience = patience()
        self._outage = Outage()
        self._process = os.getpid()

    def used(self, collection: Any) -> None:
        """A server looks after its own files."""

    def tidy(self) -> None:
        """A server's files are out of reach."""

    def _attempt(self, work: Callable[[], Result]) -> Result:
        self._outage.check()
        with self.lock:
            if self._process != os.getpid():  # The inherited sockets are the parent's.
                self._process, self._system, self._api = os.getpid(), None, None
                self.epoch += 1
        return retrying(self._worth_another_try, self._patience)(work)

    def _worth_another_try(self, error: BaseException) -> bool:
        import httpx

        self.epoch += 1
        return isinstance(error, httpx.TransportError)

    def _started(self) -> Any:
        with self.lock:
            if self._api is None:
                session = super()._started()._session  # noqa: SLF001
                session.timeout, session.auth = self._patience, self._login
            return self._api

    def _settings(self) -> dict[str, Any]:
        # A host that is a whole URL carries its own port, but the setting must be there.
        return {
            "chroma_api_impl": "chromadb.api.fastapi.FastAPI",
            "chroma_server_host": self.address,
            "chroma_server_http_port": 8000,
        }

    def _explained(self, error: BaseException) -> StoreError:
        import httpx
        from chromadb.errors import InternalError, InvalidArgumentError, NotFoundError

        start = f"Cannot use the Chroma server at {self.address}"
        if isinstance(error, NotFoundError | InternalError | InvalidArgumentError):
            return DamageError(f"{start} ({type(error).__name__}). Check its log, and run `memguard reindex`.")
        if isinstance(error, httpx.TimeoutException):
            what = f"it did not answer within {self._patience:g} seconds"
        else:
            what = "the connection failed" if isinstance(error, httpx.TransportError) else "it refused the request"
        return self._outage.begin(f"{start}: {what}. Check the server and the URL, then try again.")


class Embedded(Client):
    """Two processes on one folder corrupt it without an error, so a lock admits one."""

    address = EMBEDDED

    def __init__(self, store_folder: Path) -> None:
        super().__init__()
        self._folder = store_folder / EMBEDDED
        self._seals: dict[str, Seal] = {}
        self._process = os.getpid()
        # SQLite's lock works on every system, ends with its process, and is not inherited through a fork.
        try:
            self._claim = sqlite3.connect(store_folder / "chroma.lock", 0, check_same_thread=False)
        except sqlite3.Error:
            raise StoreError(f"Cannot lock {self._folder}. Make the store's folder writable.") from None
        try:
            self._claim.execute("PRAGMA journal_mode = OFF")
            self._claim.execute("BEGIN EXCLUSIVE")
        except sqlite3.Error as error:
            self._claim.close()
            raise self._in_use() if "locked" in str(error) else self._explained(error) from None

    def used(self, collection: Any) -> None:
        self._seals[str(collection.id)].renew()

    def tidy(self) -> None:
        with closing(sqlite3.connect(self._folder / "chroma.sqlite3")) as connection:
            connection.execute("VACUUM")
            in_use = {name for (name,) in connection.execute("SELECT id FROM segments")}
        for child in self._folder.iterdir():  # Chroma keeps the files of a collection that it has dropped.
            if child.is_dir() and child.name not in in_use:
                shutil.rmtree(child)
                child.with_suffix(".seal").unlink(missing_ok=True)

    def wipe(self) -> None:
        self._check_process()
        try:
            with self.lock:
                super().close()
                if self._folder.exists():
                    shutil.rmtree(self._folder)
        except OSError as error:
            raise StoreError(f"Cannot remove {self._folder}: {error.strerror}. Remove it by hand.") from None

    def close(self) -> None:
        if self._process == os.getpid():
            super().close()
            self._claim.close()

    def _attempt(self, work: Callable[[], Result]) -> Result:
        self._check_process()
        with self.lock:
            if self._api is not None and not self._folder.exists():
                super().close()
            return work()

    def _wrapped(self, model: Any) -> Any:
        if str(model.id) not in self._seals:
            if not (seal := Seal(self._folder, str(model.id))).holds():
                raise DamageError(f"The embedded Chroma in {self._folder} is damaged. Run `memguard reindex`.")
            self._seals[str(model.id)] = seal
        return super()._wrapped(model)

    def _check_process(self) -> None:
        if self._process != os.getpid():
            raise self._in_use()

    def _in_use(self) -> StoreError:
        return InUseError(
            f"The embedded Chroma in {self._folder} is in use, and admits one open store at a time. "
            'Close the other, or pass vectors="exact" or the URL of a Chroma server.'
        )

    def _settings(self) -> dict[str, Any]:
        self._folder.mkdir(mode=0o700, exist_ok=True)
        return {
            "chroma_api_impl": "chromadb.api.rust.RustBindingsAPI",
            "is_persistent": True,
            "persist_directory": str(self._folder),
        }

    def _explained(self, error: BaseException) -> StoreError:
        return DamageError(
            f"Cannot use the embedded Chroma in {self._folder} ({type(error).__name__}). "
            "Check the disk and the folder's permissions, then run `memguard reindex`."
        )


class InUseError(StoreError):
    """Another open store has the embedded Chroma."""


def split_url(url: str) -> tuple[str, tuple[str, str] | None]:
    """A server's address, and the user and password for a proxy in front of it."""
    with suppress(ValueError):
        parts = urlsplit(url)
        plain = not (parts.query or parts.fragment or "@" in parts.path)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and plain:
            login = (unquote(parts.username), unquote(parts.password or "")) if parts.username else None
            return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}", login
    raise InputError('`vectors` must be "exact", "chroma", or the URL of a Chroma server, such as http://HOST:8000.')
