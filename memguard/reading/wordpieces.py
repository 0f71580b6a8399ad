"""BERT's uncased word pieces, which the English reader and the default embedder share."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from memguard.models import Lazy, packed_tokenizer

LONGEST = 256
_MOSTLY_ENOUGH = 3_000  # Characters.
_FILE = Path(__file__).parent / "weights" / "default" / "tokenizer.json.gz"
_tokenizer = Lazy(lambda: packed_tokenizer(_FILE, LONGEST))


def encode(text: str, window: int = LONGEST) -> tuple[list[int], list[tuple[int, int]]]:
    """The ids and the character ranges of at most `window` tokens, the opening and closing marks included."""
    # The tokenizer reads all of a text before it truncates. A cut at a space changes no token before it.
    opening = text[:_MOSTLY_ENOUGH].rpartition(" ")[0] if len(text) > _MOSTLY_ENOUGH else text
    if len(tokens := _tokenizer().encode(opening)) < window and len(opening) < len(text):
        tokens = _tokenizer().encode(text)
    ids, offsets = tokens.ids, tokens.offsets
    # Cut here, because threads share the tokenizer, and changing its own limit would race.
    del ids[window - 1 : -1], offsets[window - 1 : -1]
    return ids, offsets


def of_words(words: Iterable[str]) -> list[list[int]]:
    """The ids of each word, which must be of ASCII letters in lower case."""
    model = _tokenizer().model
    return [[piece.id for piece in model.tokenize(word)] for word in words]


def is_whole(word: str) -> bool:
    """Whether a word in lower case is one piece, as common English words are."""
    return _tokenizer().token_to_id(word) is not None
