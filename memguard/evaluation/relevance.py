"""How the published strategies score relevance. Each function indexes a pool, and returns its scorer."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, Literal

import numpy as np
from rank_bm25 import BM25Okapi

from memguard.evaluation.labels import Labelled, tokens
from memguard.pretrained import RERANKER, loading_error, locate
from memguard.reading.embedding import default_embedder

Scorer = Callable[[str], list[float]]
Fields = Literal["content", "metadata", "keywords"]

RERANK_DEPTH = 30


def document(memory: Labelled, fields: Fields) -> str:
    """The words that stand for `memory` in a lexical index."""
    parts = [memory.text]
    if fields != "content":
        parts += [memory.id, memory.memory_type, memory.status, memory.priority]
        parts += [memory.epistemic_status, memory.source]
    if fields == "keywords":
        parts += memory.retrieval_terms
    return " ".join(parts)


class _PositiveBM25(BM25Okapi):  # type: ignore[misc]  # rank-bm25 has no types
    """BM25 with Lucene's IDF. Okapi's is zero or below for a term in half of the pool."""

    def _calc_idf(self, nd: dict[str, int]) -> None:
        self.idf = {term: math.log(1 + (self.corpus_size - n + 0.5) / (n + 0.5)) for term, n in nd.items()}


def bm25(documents: Sequence[str]) -> Scorer:
    """BM25 with k1 1.5 and b 0.75."""
    corpus = [tokens(text) for text in documents]
    if not any(corpus):
        return lambda _: [0.0] * len(corpus)
    index = _PositiveBM25(corpus, k1=1.5, b=0.75)
    return lambda query: [float(score) for score in index.get_scores(tokens(query))]


def tfidf(documents: Sequence[str]) -> Scorer:
    """The cosine of TF-IDF vectors, with a smoothed IDF."""
    from sklearn.feature_extraction.text import TfidfVectorizer  # a second to import

    if not any(map(tokens, documents)):
        return lambda _: [0.0] * len(documents)
    vectorizer = TfidfVectorizer(analyzer=tokens)
    matrix = vectorizer.fit_transform(documents)
    return lambda query: [float(s) for s in (matrix @ vectorizer.transform([query]).T).toarray().ravel()]


def dense(documents: Sequence[str]) -> Scorer:
    """The cosine of all-MiniLM-L6-v2 vectors."""
    embedder = default_embedder()
    vectors = embedder.embed(documents)
    return lambda query: [float(score) for score in vectors @ embedder.embed([query])[0]]


def dense_rerank(documents: Sequence[str]) -> Scorer:
    """The MS MARCO cross-encoder's score for the best 30 by `dense`; the rest cannot win."""
    first_pass = dense(documents)

    def score(query: str) -> list[float]:
        best = np.argsort(-np.asarray(first_pass(query)), kind="stable")[:RERANK_DEPTH]
        scores = np.full(len(documents), -math.inf)
        scores[best] = cross_encoder().predict([(query, documents[i]) for i in best], show_progress_bar=False)
        return [float(value) for value in scores]

    return score


@cache
def cross_encoder() -> Any:
    """The reranking model, loaded once."""
    folder = locate(RERANKER)
    from sentence_transformers import CrossEncoder  # several seconds to import

    try:
        return CrossEncoder(folder)
    except OSError as error:
        raise loading_error(RERANKER, error) from error
