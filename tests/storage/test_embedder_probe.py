"""Two models behind one name never mix their vectors."""

import hashlib
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from langchain_classic.embeddings import CacheBackedEmbeddings
from langchain_core.embeddings import Embeddings
from langchain_core.stores import InMemoryByteStore

from memguard import MemGuard, StoreError


class Seeded(Embeddings):
    def __init__(self, seed):
        self.seed = seed

    def embed_query(self, text):
        return np.random.default_rng([self.seed, *hashlib.sha256(text.encode()).digest()]).normal(size=64).tolist()

    def embed_documents(self, texts):
        return [self.embed_query(text) for text in texts]


def cached(seed):
    return CacheBackedEmbeddings.from_bytes_store(Seeded(seed), InMemoryByteStore(), key_encoder="sha256")


@pytest.mark.parametrize("probe_stored", [True, False])
def test_another_model_of_the_same_name_and_width_is_refused(tmp_path, probe_stored):
    with MemGuard(tmp_path, embeddings=cached(1)) as guard:
        guard.add("Tea is at four.")
    if not probe_stored:
        with closing(sqlite3.connect(tmp_path / "memguard.sqlite3")) as database, database:
            assert database.execute("DELETE FROM settings WHERE name = 'probe'").rowcount == 1
    with MemGuard(tmp_path, embeddings=cached(1)) as same:
        assert "four" in same.recall("When is tea?").context
    with MemGuard(tmp_path, embeddings=cached(2)) as other:
        for use in (lambda: other.recall("When is tea?"), lambda: other.add("Cake is at five.")):
            with pytest.raises(StoreError, match="no longer gives the vectors"):
                use()
        assert other.reindex().memories == 1
        assert "four" in other.recall("When is tea?").context
