"""Cuts the rule model's vocabulary down to what fits the package: python -m training.rule_vocabulary"""

from __future__ import annotations

import gzip
import json
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers

from memguard import pretrained
from memguard.reading.rule_model import rule_model
from training.word_table import pack

_SIZE = 32_000
_SPECIAL = 4  # Padding, opening, closing and unknown.
_FIRST_PIECE = 260  # Before it come the base's pieces for raw bytes.
_OFTEN = 3
_SIGNS = frozenset("▁€£¥₹°—–’“”…→✅❌")


def tokenizer_of(vocabulary: Iterable[tuple[str, float]]) -> Tokenizer:
    tokenizer = Tokenizer(models.Unigram(list(vocabulary), unk_id=_SPECIAL - 1))
    steps = [normalizers.NFKD(), normalizers.StripAccents(), normalizers.Lowercase(), normalizers.Strip()]
    tokenizer.normalizer = normalizers.Sequence([*steps, normalizers.Replace(Regex(r"\s+"), " ")])
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    return tokenizer


def main() -> None:
    base = Path(pretrained.locate(pretrained.RULE_MODEL_BASE))
    pieces = json.loads((base / "tokenizer.json").read_bytes())["model"]["vocab"]
    # The base lists its pieces from the commonest down. Each takes the vector of its commonest spelling.
    rows: dict[str, int] = {}
    for row, (piece, _) in enumerate(pieces[_FIRST_PIECE:], _FIRST_PIECE):
        if all(letter.isascii() or letter in _SIGNS for letter in piece) and piece != "[MASK]":
            rows.setdefault(piece.lower(), row)
    special = [(f"<{name}>", -1e4) for name in ("pad", "open", "close", "unknown")]
    whole = tokenizer_of([*special, *((piece, pieces[row][1]) for piece, row in rows.items())])
    files = sorted(Path(__file__).parent.glob("rulebooks/train/*.txt"))
    lines = [line for file in files for line in file.read_text(encoding="utf-8").splitlines()]
    used = Counter(piece for line in whole.encode_batch(lines) for piece in line.tokens)
    kept = sorted(rows, key=lambda piece: len(piece.lstrip("▁")) > 1 and used[piece] < _OFTEN)[: _SIZE - _SPECIAL]

    folder = rule_model().folder
    folder.mkdir(exist_ok=True)
    tokenizer = tokenizer_of([*special, *((piece, round(pieces[rows[piece]][1], 2)) for piece in kept)])
    (folder / "tokenizer.json.gz").write_bytes(gzip.compress(tokenizer.to_str().encode(), mtime=0))
    table = load_file(base / "model.safetensors")["deberta.embeddings.word_embeddings.weight"]
    packed = pack(table[[*range(_SPECIAL), *map(rows.__getitem__, kept)]])
    np.savez_compressed(folder / "words.npz", levels=packed["levels"], scales=packed["scales"])
    print(f"Kept {len(kept)} of {len(rows)} pieces. The rulebooks use {len(used)}.")


if __name__ == "__main__":
    main()
