import sys
from contextlib import ExitStack, contextmanager
from datetime import datetime, timedelta

import pytest

from memguard import MemGuard
from memguard.reading.encoder import EnglishEncoder
from tests.storage.servers import Chroma, PgBouncer, Postgres, running
from tests.storage.support import WordHash


@pytest.fixture(autouse=True)
def filler_is_not_read(monkeypatch):
    """The thousands of `turns` here say nothing, and reading them would take most of the time."""
    screen = EnglishEncoder.worth_reading
    monkeypatch.setattr(EnglishEncoder, "worth_reading", lambda self, text: "crate" not in text and screen(self, text))


@pytest.fixture(scope="session")
def postgres_server():
    with running(Postgres()) as server:
        yield server


@pytest.fixture
def postgres(postgres_server):
    yield postgres_server
    postgres_server.drop_databases()


@pytest.fixture(scope="session")
def pgbouncer(postgres_server):
    """It wipes the session after every transaction, as if each went to a new server process."""
    with running(PgBouncer(postgres_server, server_reset_query_always=1)) as server:
        yield server


@pytest.fixture(scope="session")
def chroma():
    with running(Chroma()) as server:
        yield server


@pytest.fixture
def opener():
    """Opens guards with the cheap embedder, and closes them after the test."""
    with ExitStack() as stack:
        yield lambda location=None, **options: stack.enter_context(
            MemGuard(location, **{"embeddings": WordHash(), **options})
        )


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.servers)])
def backend(request, tmp_path):
    """The keywords that open one new store: a folder, PostgreSQL with a Chroma server, or PgBouncer."""
    if request.param == "sqlite":
        return {"location": str(tmp_path / "store")}
    database = request.getfixturevalue("postgres").new_database()
    if request.param == "pgbouncer":
        return {"location": request.getfixturevalue("pgbouncer").before(database)}
    return {"location": database, "vectors": request.getfixturevalue("chroma").url}


@pytest.fixture
def worker(backend, opener):
    """Each call opens the same store again, as another worker would."""
    return lambda **options: opener(**{**backend, **options})


@pytest.fixture
def clock_off_by():
    """Within it, this process reads a wrong time. A server's clock stays right."""

    @contextmanager
    def shifted(**offset):
        class Transparent(type):
            def __instancecheck__(cls, value):
                return isinstance(value, datetime)

        class Wrong(datetime, metaclass=Transparent):
            @classmethod
            def now(cls, tz=None):
                return datetime.now(tz) + timedelta(**offset)

        with pytest.MonkeyPatch.context() as patch:
            for name, module in list(sys.modules.items()):
                if name.startswith(("memguard.", "langchain_memguard.")) and vars(module).get("datetime") is datetime:
                    patch.setattr(module, "datetime", Wrong)
            yield

    return shifted
