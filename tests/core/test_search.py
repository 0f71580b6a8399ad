"""The evidence lane: BM25, tiny stores, other scripts and long texts."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rank_bm25 import BM25Okapi

from memguard.index.lexical import K1, B, LexicalIndex, Postings
from memguard.words import sentences, terms
from tests.core.support import seeded

words = st.lists(st.sampled_from("abcdefg"), min_size=1, max_size=12)


class PositiveBM25(BM25Okapi):
    """rank-bm25's scorer, with Lucene's IDF, which stays above zero."""

    def _calc_idf(self, holders):
        self.idf = {word: math.log((self.corpus_size + 1) / (count + 0.5)) for word, count in holders.items()}


@seeded(150)
@given(st.lists(words, min_size=1, max_size=10), words, st.integers(0, 10))
def test_bm25_equals_an_independent_implementation(documents, query, cut):
    """Built in two steps, the index scores as rank-bm25 does, and only matches score above zero."""
    index = LexicalIndex()
    index.extend(Postings.of(documents[:cut]))
    index.extend(Postings.of(documents[cut:]))
    scores = index.scores(query)
    np.testing.assert_allclose(scores, PositiveBM25(documents, k1=K1, b=B).get_scores(set(query)), rtol=1e-4)
    assert list(scores > 0) == [not set(query).isdisjoint(document) for document in documents]


def test_terms():
    """Words are stemmed and folded, negations are kept, and an identifier is also one term."""
    assert terms("The REFUNDS") == terms("refunded") == terms("ｒｅｆｕｎｄ")
    assert "not" in terms("It is not so")
    assert "zx9041" in terms("ZX-9041")


@seeded(150)
@given(st.text(st.sampled_from("ab .!\n。"), max_size=120))
def test_sentences_lose_no_word(text):
    """The ranges are in order, within the limit, and cover all that is not blank."""
    pieces = [text[start:end] for start, end in sentences(text, 20)]
    assert "".join(pieces).rstrip() == text.rstrip()
    assert all(len(piece) <= 20 for piece in pieces)


def test_tiny_stores(guard):
    """None, one and two memories: a match is found, and evidence is never padded."""
    assert guard.recall("When is tea?").context == ""
    guard.add("Tea is at four.", id="tea")
    assert guard.recall("When is tea?").context == "- Tea is at four."
    guard.add("The printer takes A3 paper.", id="printer")
    assert [verdict.memory_id for verdict in guard.recall("When is tea?").evidence] == ["tea"]
    assert guard.recall("Who won the Peloponnesian War?").evidence == ()


@pytest.mark.parametrize("request_", ["花生", "会議室", "주차장", "กาแฟ", "кофе"])
def test_any_script(guard, request_):
    """A word is found inside text with or without spaces."""
    texts = [
        "花生在第二个货架上",
        "会議室は三階にあります",
        "주차장은 지하에 있습니다",
        "ฉันชอบดื่มกาแฟ",
        "Я пью КОФЕ утром",
    ]
    guard.add_many({"text": text} for text in texts)
    assert request_ in guard.recall(request_, k=1).context.casefold()


def test_an_exact_identifier_comes_first(guard):
    """It is not lost among notes that look the same."""
    guard.add_many({"text": f"ZX-{9000 + n} is with {['Ana', 'Mei'][n % 2]}.", "id": n} for n in range(60))
    assert guard.recall("ZX-9041").evidence[0].memory_id == "41"


def test_a_long_text_is_found_by_its_end(guard):
    """A part far past the embedder's window is found by meaning, and is what a small budget keeps."""
    filler = " ".join(f"Invoice {n} was filed in cabinet {n % 7} by the clerk." for n in range(40))
    guard.add(f"{filler} The puppy sleeps in a basket under the stairs.", id="long")
    guard.add("The printer takes A3 paper.")
    decision = guard.recall("Where does the young dog rest?", max_tokens=140)
    assert decision.evidence[0].memory_id == "long"
    assert "puppy" in decision.context
    assert "Invoice 0 " not in decision.context
