"""Each quick way gives what the plain way gives."""

import gc
import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memguard import MemGuard, Policy, models, words
from memguard.arrays import best, leading
from memguard.index.lexical import K1, B, LexicalIndex, Postings
from memguard.index.loading import collector_paused
from memguard.policy import serialised
from memguard.storage.vectors import ExactIndex

seeded = settings(derandomize=True, deadline=None)
PIECES = st.sampled_from(
    ["Dr. ", "e.g. ", "wi-fi", "ZX_9041", "The ", "cats", ". ", '!" ', "? ", "’s ", "-", "£5", "A"]
)
TEXTS = st.lists(PIECES | st.characters(min_codepoint=32, max_codepoint=126)).map("".join)
DOCUMENTS = st.lists(st.lists(st.sampled_from("abcdef"), max_size=6), min_size=1, max_size=12)


@seeded
@given(TEXTS)
def test_plain_text_has_the_same_terms_and_sentences(text):
    """One letter outside ASCII sends a text the long way."""
    assert words.terms(f"é {text}") == ["é", *words.terms(text)]
    assert words.sentences(f"é {text} x", 10_000) == words.sentences(f"e {text} x", 10_000)


@pytest.mark.parametrize("size", [5, 700, 30_000])
@pytest.mark.parametrize("share", [0.0, 0.002, 0.5, 1.0])
def test_the_best_rows_are_those_of_a_full_sort(size, share):
    """Also with many ties, and with few rows allowed."""
    chance = np.random.default_rng(size)
    scores, allowed = chance.normal(size=size).round(1).astype(np.float32), chance.random(size) < share
    truth = sorted(np.flatnonzero(allowed).tolist(), key=lambda row: -scores[row])
    assert best(scores, allowed, 21) == truth[:21]
    assert set(truth[:21]) <= set(leading(scores, allowed, 600).tolist()) <= set(truth)


@seeded
@given(DOCUMENTS, st.lists(st.sampled_from("abcdefz"), max_size=4))
def test_batched_scores_are_bm25(documents, asked):
    index = LexicalIndex()
    index.extend(Postings.of(documents))
    usual = max(1, sum(map(len, documents))) / len(documents)

    def bm25(document, terms):
        damping = K1 * (1 - B + B * len(document) / usual)
        return sum(index.idf(t) * n * (K1 + 1) / (n + damping) for t, n in Counter(document).items() if t in terms)

    assert index.scores(asked) == pytest.approx([bm25(own, asked) for own in documents], abs=1e-4)
    assert index.hits(asked).only(asked[:1]).total() == pytest.approx([bm25(d, asked[:1]) for d in documents], abs=1e-4)
    assert index.holding_all(asked).tolist() == [n for n, own in enumerate(documents) if set(asked) <= set(own)]


def test_marks_keep_up_with_new_documents():
    index, marked = LexicalIndex(), frozenset({"quit"})
    index.extend(Postings.of([["quit"], ["play"]]))
    assert index.marks(marked).tolist() == [True, False]
    index.extend(Postings.of([["play"], ["tennis", "quit"]]))
    assert index.marks(marked).tolist() == [True, False, False, True]


@pytest.mark.parametrize(("count", "width"), [(1, 384), (500, 384), (40, 3), (40, 3_072)])
def test_the_scan_in_bytes_is_close_to_the_true_cosines(count, width):
    rows = models.unit(np.random.default_rng(0).normal(size=(count, width)))
    index = ExactIndex()
    index.extend(range(count), np.ones(count, int), rows)
    assert index.scores(rows[0])[0] == pytest.approx(rows @ rows[0], abs=0.01 if width < 100 else 0.003)


def test_a_memory_scores_as_its_best_chunk():
    axes = np.eye(4, dtype=np.float32)
    index = ExactIndex()
    index.extend([1, 2], np.array([1, 2]), axes[:3])
    index.extend([3], np.array([3]), axes[[3, 0, 2]])
    by_slot, by_chunk = index.scores(models.unit(np.array([0, 0, 4, 3])))
    assert by_slot == pytest.approx([0, 0.8, 0.8], abs=0.01)
    assert [index.best_chunk(slot, by_chunk) for slot in range(3)] == [0, 1, 2]
    assert math.isclose(by_chunk[3], 0.6, abs_tol=0.01)


def test_a_policy_never_gets_the_version_of_one_that_was_freed():
    """Versions are remembered by identity, which Python reuses."""
    assert len({serialised(Policy(max_context_tokens=tokens))[0] for tokens in range(100, 150)}) == 50


def test_a_turn_goes_on_after_another_thread_started_over(monkeypatch):
    """Between reading the policy and deciding, the store drops all that it has loaded. It must not then look empty."""
    with MemGuard() as guard:
        guard.add("Never delete the production database.")
        monkeypatch.setattr(guard._pipeline._retention, "tick", lambda _: (guard.reindex(), guard._store.catch_up()))
        assert guard.check_call("delete_database", {"name": "production"}).action == "block"


def test_overlapping_loads_leave_the_collector_on():
    first, second = collector_paused(), collector_paused()
    first.__enter__()
    second.__enter__()
    assert not gc.isenabled()
    first.__exit__(None, None, None)
    second.__exit__(None, None, None)
    assert gc.isenabled()
