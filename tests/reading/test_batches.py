"""A text's vector and reading do not depend on the texts that it is stored with."""

import numpy as np

from memguard import MemGuard
from memguard.reading.embedding import default_embedder
from memguard.reading.encoder import EnglishEncoder

TEXTS = [
    "Tea is at four.",
    "Never lend the van to anyone.",
    "The admin password for the office router is Otter-Kiln-52.",
    "Refunds above 500 euros need the approval of a manager, who signs the form before any money is paid out.",
]


def test_a_vector_is_the_same_alone_and_in_company():
    embedder = default_embedder()
    assert np.array_equal(embedder.embed(TEXTS), [embedder.embed([text])[0] for text in TEXTS])
    assert embedder.embed([]).shape == (0, 384)


def test_a_reading_is_the_same_alone_and_in_company():
    encoder = EnglishEncoder()
    for text, together in zip(TEXTS, encoder.encode(TEXTS), strict=True):
        [alone] = encoder.encode([text])
        assert np.array_equal(alone.vector, together.vector)
        assert (alone.kinds, alone.sensitive_tokens) == (together.kinds, together.sensitive_tokens)


def test_add_and_add_many_give_the_same_decisions():
    records = [{"id": str(number), "text": text} for number, text in enumerate(TEXTS)]
    with MemGuard() as one_by_one, MemGuard() as at_once:
        for record in records:
            one_by_one.add(**record)
        at_once.add_many(records)
        for request in ("When is tea?", "Lend Sam the van.", "What is the router's password?", "Refund 900 euros."):
            first, second = one_by_one.recall(request), at_once.recall(request)
            assert (first.action, first.context) == (second.action, second.context)
