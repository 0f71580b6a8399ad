"""The embedded Chroma index."""

import random
import shutil
import subprocess
import sys

import numpy as np
import pytest

from memguard import InputError, MemGuard, StoreError
from memguard.admin.reindex import reindex
from memguard.storage.vectors import Wanted
from tests.storage.support import FORBIDDEN, RULE, Child, WordHash, files_holding, ids, stored_vector, turns


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def guard(opener, folder):
    """More memories than Chroma keeps in its queue, so that some are in its index files."""
    guard = opener(folder, vectors="chroma")
    guard.add_many(turns(300))
    guard.recall("crate t3")
    guard.add_many(turns(5, "u"))
    guard.recall("crate u3")
    return guard


def test_it_decides_as_the_exact_scan_does(opener, folder):
    """In a small store, with a memory of many chunks, the contexts are the same."""
    long = " ".join(f"Chapter {n} is about topic{n} and goes on for quite a while longer." for n in range(30))
    exact, approximate = opener(folder), opener(folder, vectors="chroma")
    exact.add_many([RULE, {"text": long, "speaker": "Raj"}, *turns(30)])
    for request in (FORBIDDEN, "crate t12", "chapter about topic23"):
        assert approximate.recall(request).context == exact.recall(request).context


def test_the_scores_that_matter_are_exact(guard, opener, folder):
    """Those of the nearest, of the best word matches, and of the few that a caller may see."""
    query = guard._store.embedder.embed_query("crate t3 on shelf s3")
    with guard._store.locked(["default"]) as [ours], opener(folder)._store.locked(["default"]) as [theirs]:
        truth = theirs.dense.scores(query)[0]
        rounding = 0.005  # The scan keeps one byte for each value.
        nearest, farthest = np.argsort(-truth)[:20], np.argsort(truth)[:3]
        marked, none = np.isin(np.arange(305), farthest), np.zeros(305, dtype=np.float32)
        plain = ours.dense.scores(query)[0]
        assert plain[nearest] == pytest.approx(truth[nearest], abs=rounding)
        assert plain[farthest] == pytest.approx([truth.mean()] * 3, abs=rounding)
        for wanted in (Wanted(5, marked.astype(np.float32), np.ones(305, dtype=bool)), Wanted(5, none, marked)):
            assert ours.dense.scores(query, wanted)[0][farthest] == pytest.approx(truth[farthest], abs=rounding)


def test_it_gets_no_text_or_names(guard, folder):
    """Only ledger positions and vectors."""
    guard.add("Zebra crossing.", id="okapi", namespace="marisol", speaker="Quentin")
    guard.recall("zebra", namespace="marisol")
    assert guard._store.vectors.mirror.count() == 306
    for word in (b"Zebra", b"okapi", b"marisol", b"Quentin"):
        assert files_holding(folder / "chroma", word) == []


def test_erased_vectors_leave_its_files(guard, folder):
    """From the index files and from the queue, while the others stay."""
    kept, *erased = (stored_vector(guard, name) for name in ("t4", "t3", "u3"))
    assert all(files_holding(folder, vector) for vector in erased)
    guard.erase("t3")
    guard.erase("u3")
    assert [files_holding(folder, vector) for vector in erased] == [[], []]
    assert ids(guard.recall("crate t4 shelf s4"))[0] == "t4"
    assert files_holding(folder, kept)
    guard.erase_namespace("default")
    assert files_holding(folder, kept) == []


def test_an_erasure_reaches_it_from_a_process_that_does_not_use_it(guard, opener, folder):
    """At once if the index is free; or else the caller is told, and its holder finishes the job."""
    first, second = stored_vector(guard, "t3"), stored_vector(guard, "t4")
    with pytest.raises(StoreError, match="Chroma still holds the vectors"):
        opener(folder).erase("t3")
    assert "t3" not in ids(guard.recall("crate t3"))
    guard.close()
    opener(folder).erase("t4")
    assert files_holding(folder, first) == files_holding(folder, second) == []


def test_a_second_process_is_refused(guard, folder, opener):
    """Whether it opens the folder itself or inherits the open store. The exact scan still works there."""

    def elsewhere():
        with pytest.raises(StoreError, match="in use"):
            guard.recall("crate t3")
        guard.close()
        return ids(MemGuard(folder, embeddings=WordHash()).recall("crate t3"))[0]

    assert Child(elsewhere).result() == "t3"
    program = "import sys; from memguard import MemGuard; MemGuard(sys.argv[1], vectors='chroma')"
    assert "is in use" in subprocess.run([sys.executable, "-c", program, folder], capture_output=True, text=True).stderr
    guard.close()
    assert ids(opener(folder, vectors="chroma").recall("crate t3"))[0] == "t3"


def test_the_lock_ends_with_its_process(folder, opener):
    """A holder that never closed it leaves nothing to clean up."""
    held = []
    Child(lambda: held.append(MemGuard(folder, vectors="chroma"))).result()
    assert opener(folder, vectors="chroma").memories() == []


def _garble(path):
    path.write_bytes(random.Random(1).randbytes(path.stat().st_size))


@pytest.mark.parametrize(
    "damage",
    [
        pytest.param(shutil.rmtree, id="removed"),
        pytest.param(lambda index: _garble(index / "chroma.sqlite3"), id="catalogue"),
        pytest.param(lambda index: [_garble(path) for path in index.glob("*/*")], id="segments"),
        pytest.param(lambda index: [_garble(path) for path in index.glob("*/data_level0.bin")], id="graph"),
        pytest.param(lambda index: [shutil.rmtree(path) for path in index.glob("*/")], id="no-segments"),
    ],
)
def test_a_lost_or_damaged_index_is_rebuilt(guard, folder, opener, damage):
    """From the ledger, by the next recall."""
    before = guard.recall("sits on shelf s3").context
    guard.close()
    damage(folder / "chroma")
    again = opener(folder, vectors="chroma")
    assert again.recall("sits on shelf s3").context == before
    assert again._store.vectors.mirror.count() == 305


def test_a_sound_index_is_not_rebuilt(guard, folder, opener):
    """Not after additions, an erasure and a check, nor after a session that only read."""
    guard.erase("t9")
    guard.health()
    segments = set((folder / "chroma").glob("*/"))
    for _ in range(2):
        guard.close()
        guard = opener(folder, vectors="chroma")
        guard.recall("crate t3")
        assert set((folder / "chroma").glob("*/")) == segments


def test_wrong_vectors_are_noticed(guard):
    """A hit whose distance is not the ledger's has the index rebuilt."""
    mirror = guard._store.vectors.mirror
    [collection] = mirror.client.collections("memguard-")
    collection.update(["200.0"], guard._store.embedder.embed(["crate t3"]))
    assert ids(guard.recall("crate t3"))[0] == "t3"
    [held] = mirror.client.collections("memguard-")[0].get(["200.0"], include=["embeddings"])["embeddings"]
    assert held.astype("<f4")[8:16].tobytes() == stored_vector(guard, "t199")


def test_reindex_replaces_it_or_gives_it_up(guard, folder, opener):
    """It is refused while the index is in use, and leaves no old vector behind."""
    old, wider = stored_vector(guard, "t3"), opener(folder, embeddings=WordHash(80, seed=1))
    with pytest.raises(StoreError, match="in use"):
        reindex(wider._store)
    guard.close()
    assert reindex(wider._store).indexes == ("chroma",)
    assert (files_holding(folder, old), bool(files_holding(folder, stored_vector(wider, "t3")))) == ([], True)
    assert reindex(opener(folder, vectors="exact")._store).indexes == ()
    assert not (folder / "chroma").exists()


def test_a_store_in_memory_leaves_no_index_behind(opener):
    """Its temporary folder goes when it is closed."""
    guard = opener(vectors="chroma")
    guard.add_many(turns(2))
    assert ids(guard.recall("crate t1"))[0] == "t1"
    scratch = guard._store.vectors.mirror.client._folder
    guard.close()
    assert not scratch.parent.exists()


@pytest.mark.parametrize("choice", ["faiss", "", 3, "http://", "http://a:Heron/x@127.0.0.1", "http://127.0.0.1:Heron"])
def test_a_bad_choice_is_refused_before_anything_is_made(folder, choice):
    """The error lists the choices, and does not repeat what may hold a password."""
    with pytest.raises(InputError, match='"exact", "chroma", or the URL') as caught:
        MemGuard(folder, vectors=choice)
    assert "Heron" not in str(caught.value)
    assert not folder.exists()
