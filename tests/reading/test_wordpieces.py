"""The shipped tokenizer gives exactly what the models were trained on, at any window."""

from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from memguard import models, pretrained
from memguard.reading import wordpieces

ASCII = st.characters(min_codepoint=0, max_codepoint=127)
WORDS = st.sampled_from(
    ["unaffable ", "VPN", "[SEP]", "[mask]", "isn't ", "Otter-Kiln-52", " ", "é", "花", "x" * 99, "7"]
)


@pytest.fixture(scope="module")
def published():
    description = Path(pretrained.locate(pretrained.READER_BASE), "tokenizer.json").read_bytes()
    return {window: models.load_tokenizer(description, window) for window in (8, 256)}


@settings(max_examples=100, deadline=None, derandomize=True)
@given(text=st.text(ASCII) | st.text(st.characters(min_codepoint=32, max_codepoint=126)) | st.lists(WORDS).map("".join))
@example(text="x" * 100 + " " + "x" * 101)
@example(text="word " * 400)
@example(text="unaffable " * 4_000)
@example(text=" " * 2_995 + "unaffable " * 400)
def test_pieces_are_those_of_the_published_tokenizer(published, text):
    for window, tokenizer in published.items():
        expected = tokenizer.encode(text)
        assert wordpieces.encode(text, window) == (expected.ids, expected.offsets)
