"""BERT's uncased word pieces, which the English reader and the default embedder share."""

from __future__ import annotations

import gzip
import json
import re
from pathlib import Path
from typing import Any

from memguard.errors import ModelError
from memguard.models import Lazy

LONGEST = 256
_FILE = Path(__file__).parent / "weights" / "default" / "tokenizer.json.gz"
_OPENING, _CLOSING, _UNKNOWN = 101, 102, 100
_LONGEST_WORD = 100
_WORD = re.compile(r"[a-z0-9]+|\S")
_MARK = re.compile(r"\[[A-Z]{3,4}\]")
Tokens = tuple[list[int], list[tuple[int, int]]]


def _description() -> str:
    try:
        return gzip.decompress(_FILE.read_bytes()).decode()
    except Exception as error:
        raise ModelError(f"Cannot load {_FILE}. The file is missing or damaged: install memguard again.") from error


def _load() -> Any:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_str(_description())
    tokenizer.no_padding()
    tokenizer.enable_truncation(LONGEST)
    return tokenizer


_tokenizer = Lazy(_load)
_vocabulary: Lazy[dict[str, int]] = Lazy(lambda: json.loads(_description())["model"]["vocab"])


def encode(text: str, window: int = LONGEST) -> Tokens:
    """The ids and the character ranges of at most `window` tokens, the opening and closing marks included."""
    if text.isascii() and text.isprintable() and not _MARK.search(text):
        ids, offsets = _encode_plain(text.lower(), window)
    else:
        tokens = _tokenizer().encode(text)
        ids, offsets = tokens.ids, tokens.offsets
    del ids[window - 1 : -1], offsets[window - 1 : -1]
    return ids, offsets


def _encode_plain(text: str, window: int) -> Tokens:
    """What the library gives, in a fifth of the time that it needs once a model has emptied the processor's caches."""
    vocabulary = _vocabulary()
    ids, offsets = [_OPENING], [(0, 0)]
    for word in _WORD.finditer(text):
        if (known := vocabulary.get(word[0])) is not None:
            ids.append(known)
            offsets.append(word.span())
        else:
            for piece, span in _pieces(text, *word.span(), vocabulary):
                ids.append(piece)
                offsets.append(span)
        if len(ids) >= window:
            break
    return [*ids, _CLOSING], [*offsets, (0, 0)]


def _pieces(text: str, first: int, last: int, vocabulary: dict[str, int]) -> list[tuple[int, tuple[int, int]]]:
    """The longest known piece each time."""
    found: list[tuple[int, tuple[int, int]]] = []
    start = first
    while start < last and last - first <= _LONGEST_WORD:
        joint = "##" if found else ""
        end = next((end for end in range(last, start, -1) if joint + text[start:end] in vocabulary), None)
        if end is None:
            break
        found.append((vocabulary[joint + text[start:end]], (start, end)))
        start = end
    return found if start == last else [(_UNKNOWN, (first, last))]
