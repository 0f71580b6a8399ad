"""The reader as a torch module. The default preset runs an ONNX export of it and never imports this."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

from memguard.reading.encoder import INTENTS, KINDS

# Columns of the head: what a memory is, what a request wants, and whether a rule is about disclosure.
KIND_COLUMNS = slice(0, len(KINDS))
INTENT_COLUMNS = slice(len(KINDS), len(KINDS) + len(INTENTS))
DISCLOSURE_COLUMN = len(KINDS) + len(INTENTS)
_RANK = 6


class Network(nn.Module):
    """A BERT encoder with heads for kind, intent and sensitive spans."""

    def __init__(self, encoder: Any) -> None:
        super().__init__()
        self.encoder = encoder
        # The heads read per-token features, so the pooled vector stays free to carry the subject.
        self.features = nn.Sequential(nn.Linear(2 * encoder.config.hidden_size, 256), nn.GELU())
        self.head = nn.Linear(2 * 256, DISCLOSURE_COLUMN + 1)
        self.span_head = nn.Linear(256, 1)
        self.nothing = nn.Parameter(torch.tensor(0.35))
        """The similarity that training expects of a request that no memory speaks to."""

    def forward(self, words: Tensor, mask: Tensor | None) -> tuple[Tensor, Tensor, Tensor]:
        """From word embeddings, and a mask where some are padding: unit vectors, head logits and span logits."""
        hidden = middle = self.encoder.embeddings(inputs_embeds=words)
        blocked = None if mask is None else (1.0 - mask[:, None, None, :]) * -1e4
        layers = self.encoder.encoder.layer
        for depth, layer in enumerate(layers, start=1):
            hidden = layer(hidden, blocked)
            if depth == 2 * len(layers) // 3:
                middle = hidden
        weights = torch.ones_like(hidden[:, :, :1]) if mask is None else mask[:, :, None]
        vector = nn.functional.normalize((hidden * weights).sum(1), dim=-1)
        features = self.features(torch.cat([hidden, middle], dim=-1))
        mean = (features * weights).sum(1) / weights.sum(1)
        peak = (features - (1.0 - weights) * 1e4).amax(1)
        return vector, self.head(torch.cat([mean, peak], dim=-1)), self.span_head(features)[:, :, 0]

    def add_adapters(self) -> list[nn.Linear]:
        """Freezes the encoder and gives its layers low-rank adapters (Hu et al., 2021), which are small to ship."""
        self.encoder.requires_grad_(False)
        linears = [
            module
            for name, module in self.encoder.encoder.named_modules()
            if isinstance(module, nn.Linear) and not name.endswith("key")
        ]
        for linear in linears:
            parametrize.register_parametrization(linear, "weight", _Adapter(linear))
        return linears


class _Adapter(nn.Module):
    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.up = nn.Parameter(torch.zeros(linear.out_features, _RANK))
        self.down = nn.Parameter(torch.randn(_RANK, linear.in_features) / linear.in_features**0.5)

    def forward(self, weight: Tensor) -> Tensor:
        return weight + self.up @ self.down
