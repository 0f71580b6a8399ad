from contextlib import ExitStack

import pytest

from memguard import MemGuard
from memguard.reading.encoder import EnglishEncoder
from tests.storage.servers import Chroma, Postgres
from tests.storage.support import WordHash


@pytest.fixture(autouse=True)
def filler_is_not_read(monkeypatch):
    """The thousands of `turns` here say nothing, and reading them would take most of the time."""
    screen = EnglishEncoder.worth_reading
    monkeypatch.setattr(EnglishEncoder, "worth_reading", lambda self, text: "crate" not in text and screen(self, text))


def _running(kind):
    server = kind()
    try:
        server.start()
        yield server
    finally:
        server.remove()


@pytest.fixture(scope="session")
def postgres():
    yield from _running(Postgres)


@pytest.fixture(scope="session")
def chroma():
    yield from _running(Chroma)


@pytest.fixture
def opener():
    """Opens guards with the cheap embedder, and closes them after the test."""
    with ExitStack() as stack:
        yield lambda location=None, **options: stack.enter_context(
            MemGuard(location, **{"embeddings": WordHash(), **options})
        )


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.servers)])
def backend(request, tmp_path):
    """The keywords that open one new store: a folder, or PostgreSQL with a Chroma server."""
    if request.param == "sqlite":
        return {"location": str(tmp_path / "store")}
    database = request.getfixturevalue("postgres").new_database()
    return {"location": database, "vectors": request.getfixturevalue("chroma").url}


@pytest.fixture
def worker(backend, opener):
    """Each call opens the same store again, as another worker would."""
    return lambda **options: opener(**{**backend, **options})
