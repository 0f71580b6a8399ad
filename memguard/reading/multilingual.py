"""The reader of the multilingual preset: shipped adapters on a pretrained multilingual encoder."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from memguard import models, pretrained
from memguard.models import Lazy
from memguard.reading.encoder import WEIGHTS, WINDOW, Encoded

BASE = pretrained.MULTILINGUAL


class MultilingualEncoder:
    english_only = False
    folder = WEIGHTS / "multilingual"

    def __init__(self) -> None:
        self._tokenizer = Lazy(self._load_tokenizer)
        self._network = Lazy(self._load)

    def _load_tokenizer(self) -> Any:
        return models.load_tokenizer(Path(pretrained.locate(BASE), "tokenizer.json").read_bytes(), WINDOW)

    def _load(self) -> Any:
        base = pretrained.locate(BASE)
        import torch
        from torch.nn.utils import parametrize
        from transformers import AutoModel

        from memguard.reading.network import Network

        try:
            network = Network(AutoModel.from_pretrained(base))
        except Exception as error:
            raise pretrained.loading_error(BASE, error) from error
        adapted = network.add_adapters()
        with np.load(self.folder / "adapters.npz", allow_pickle=False) as learnt:
            parameters = dict(network.named_parameters())
            for name in learnt.files:
                parameters[name].data = torch.from_numpy(learnt[name]).float()
        for linear in adapted:
            parametrize.remove_parametrizations(linear, "weight")
        return network.eval().requires_grad_(False)

    def encode(self, texts: Sequence[str]) -> list[Encoded]:
        return [self._encode(text) for text in texts]

    def prepare(self, text: str) -> Callable[[], Encoded]:
        return partial(self._encode, text)

    def _encode(self, text: str) -> Encoded:
        import torch

        network, tokens = self._network(), self._tokenizer().encode(text)
        words = network.encoder.embeddings.word_embeddings(torch.tensor([tokens.ids]))
        vector, head, spans = (output[0].numpy() for output in network(words, None))
        return Encoded.from_logits(vector, head, spans, tokens.offsets)

    def worth_reading(self, text: str) -> bool:  # noqa: ARG002  # no cheap prefilter exists for this preset
        return True
