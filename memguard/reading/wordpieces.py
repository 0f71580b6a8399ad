"""BERT's uncased word pieces, which the English reader and the default embedder share."""

from __future__ import annotations

import gzip
from pathlib import Path
from typing import Any

from memguard.errors import ModelError
from memguard.models import Lazy

LONGEST = 256
_FILE = Path(__file__).parent / "weights" / "default" / "tokenizer.json.gz"


def _load() -> Any:
    from tokenizers import Tokenizer

    try:
        tokenizer = Tokenizer.from_str(gzip.decompress(_FILE.read_bytes()).decode())
    except Exception as error:
        raise ModelError(f"Cannot load {_FILE}. The file is missing or damaged: install memguard again.") from error
    tokenizer.no_padding()
    tokenizer.enable_truncation(LONGEST)
    return tokenizer


tokenizer = Lazy(_load)


def encode(text: str, window: int) -> tuple[list[int], list[tuple[int, int]]]:
    """The ids and the character ranges of at most `window` tokens, the opening and closing marks included."""
    tokens = tokenizer().encode(text)
    ids, offsets = tokens.ids, tokens.offsets
    del ids[window - 1 : -1], offsets[window - 1 : -1]
    return ids, offsets
