"""Real guards on the real models."""

import pytest
from langchain_core.embeddings import Embeddings

from memguard import MemGuard
from memguard.words import terms
from tests.langchain_integration.scripting import FACT, NO_DELETING, PASSWORD, PAYMENTS, RESTARTS


def pytest_configure(config):
    # Importing langchain-tests applies this mark, whose plugin is switched off.
    config.addinivalue_line("markers", "benchmark: used inside langchain-tests")


@pytest.fixture
def empty():
    with MemGuard() as guard:
        yield guard


@pytest.fixture
def make_guard():
    """Makes guards that hold a fact, a secret and three rules."""
    made = []

    def make(namespace="default", **options):
        made.append(MemGuard(**options))
        notes = [{"text": FACT, "id": "canteen"}, {"text": PASSWORD, "id": "vpn"}]
        made[-1].add_many([*notes, NO_DELETING, PAYMENTS, RESTARTS], namespace=namespace)
        return made[-1]

    yield make
    for guard in made:
        guard.close()


@pytest.fixture
def guard(make_guard):
    return make_guard()


@pytest.fixture(params=["sync", "async"])
def run(request):
    """Invokes an agent one way or the other."""

    async def invoke(agent, *arguments, **options):
        if request.param == "sync":
            return agent.invoke(*arguments, **options)
        return await agent.ainvoke(*arguments, **options)

    return invoke


class _CountedWords(Embeddings):
    """The application's own embedder. Any will do, since memguard never sees its vectors."""

    def embed_query(self, text):
        vector = [0.01] * 256
        for term in terms(text):
            vector[sum(place * ord(letter) for place, letter in enumerate(term, start=1)) % 256] += 1
        return vector

    def embed_documents(self, texts):
        return [self.embed_query(text) for text in texts]


@pytest.fixture
def chroma(tmp_path):
    """An empty langchain-chroma store in `tmp_path / "chroma"`."""
    from langchain_chroma import Chroma

    store = Chroma(
        embedding_function=_CountedWords(),
        persist_directory=str(tmp_path / "chroma"),
        collection_metadata={"hnsw:space": "cosine"},
    )
    yield store
    store._client.close()
