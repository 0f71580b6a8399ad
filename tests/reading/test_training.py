"""The training data and the packing of weights."""

import numpy as np
import pytest

from memguard.reading.word_table import WordTable
from training.examples import load_domains, parse
from training.word_table import pack


def test_an_example_file_gives_spans_terms_and_targets():
    """Requests attach to the memory above them, and brackets become ranges."""
    domain = parse(
        "x", "# x\nblock: no dogs || dog, pet\ndo: bring a dog\nok: bring a hat\nsecret: a [[12]] b [[34]]\nask: a?"
    )
    rule, secret = domain.notes
    assert rule.terms == ["dog", "pet"]
    assert [secret.text[start:end] for start, end in secret.spans] == ["12", "34"]
    assert [request.targets for request in domain.requests] == [[0], [], [1]]


def test_a_bad_line_is_named():
    """A misspelt tag is not skipped."""
    with pytest.raises(ValueError, match=r"x\.txt, line 2"):
        parse("x", "fact: fine\nblok: no dogs")


@pytest.mark.parametrize("preset", ["default", "multilingual"])
def test_every_shipped_example_parses(preset):
    """Each domain has requests, and some domains are reserved for the scorers."""
    domains = load_domains(preset)
    assert all(domain.notes and domain.requests for domain in domains)
    assert {domain.reserved for domain in domains} == {True, False}


def test_packed_words_come_back_within_half_a_level():
    """Four bits a value lose no more than rounding must."""
    table = np.random.default_rng(0).uniform(-1, 1, (10, 384)).astype(np.float32)
    assert np.abs(WordTable(**pack(table)).lookup(np.arange(10)) - table).max() < 0.07
