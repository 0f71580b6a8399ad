"""The rule model as PyTorch has it.

The layers are DeBERTa's (He et al., 2021). They are written out here so that the projections of distances, which are
the same for every text, can be worked out once when the exported model loads.
"""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import AutoModelForSequenceClassification
from transformers.models.deberta_v2.modeling_deberta_v2 import make_log_bucket_position

from memguard import pretrained
from memguard.reading.rule_model import KINDS, PARTS, RELATIONS, WINDOW

_INFERENCE_OF_RELATION = {"other": "neutral", "breaks": "contradiction", "spared": "entailment", "unknown": "neutral"}


class _Layer(nn.Module):
    def __init__(self, base: Any, heads: int) -> None:
        super().__init__()
        attention, self._heads = base.attention.self, heads
        projections = (attention.query_proj, attention.key_proj, attention.value_proj)
        width = attention.query_proj.in_features
        self.project = nn.Linear(width, 3 * width)
        self.project.weight.data = torch.cat([one.weight.data for one in projections])
        self.project.bias.data = torch.cat([one.bias.data for one in projections])
        self.merge, self.merged_norm = base.attention.output.dense, base.attention.output.LayerNorm
        self.widen, self.narrow, self.norm = base.intermediate.dense, base.output.dense, base.output.LayerNorm
        self._size = width // heads

    def forward(self, hidden: Tensor, distances: Tensor, span: slice, padding: Tensor | None, kept: slice) -> Tensor:
        """`span` is the distances within the text. Only the tokens that are `kept` are finished."""
        heads, size, (rows, length) = self._heads, self._size, hidden.shape[:2]
        projected = self.project(hidden).view(rows, length, 3 * heads, size).permute(2, 0, 1, 3).contiguous()
        query, key, value = projected.split(heads)
        asking, offering, _ = self.project(distances).view(-1, 3 * heads, size).permute(1, 2, 0).split(heads)
        near = torch.cat([offering.flip(2), asking])[..., span]
        by_distance = projected[: 2 * heads].view(2 * heads, -1, size) @ near
        # Each token's row is by distance. Read with a stride that is one shorter, it is by position.
        skewed = by_distance.view(2 * heads, rows, -1)[..., length:].reshape(2 * heads, rows, length, -1)
        by_query, by_key = skewed[..., :length].split(heads)
        scores = (query @ key.transpose(-1, -2) + by_query + by_key.transpose(-1, -2)) * (3 * size) ** -0.5
        weights = (scores if padding is None else scores + padding).softmax(-1)
        attended = (weights @ value).permute(1, 2, 0, 3).reshape(rows, length, heads * size)
        hidden = self.merged_norm(hidden[:, kept] + self.merge(attended[:, kept]))
        output: Tensor = self.norm(hidden + self.narrow(functional.gelu(self.widen(hidden))))
        return output


class RuleNetwork(nn.Module):
    """It starts from a model of inference, to which an act that breaks a rule is much like a contradiction."""

    def __init__(self) -> None:
        super().__init__()
        base = AutoModelForSequenceClassification.from_pretrained(pretrained.locate(pretrained.RULE_MODEL_BASE))
        config, encoder, width = base.config, base.deberta.encoder, base.config.hidden_size
        buckets = make_log_bucket_position(torch.arange(-WINDOW, WINDOW + 1), config.position_buckets, 512)
        self.distances: Tensor = encoder.get_rel_embedding().detach()[buckets.long() + config.position_buckets]
        """A vector for each distance between two tokens, from -WINDOW to WINDOW."""
        self.word_norm = base.deberta.embeddings.LayerNorm
        self.parts = nn.Embedding(PARTS, width)
        nn.init.zeros_(self.parts.weight)
        self.layers = nn.ModuleList(_Layer(layer, config.num_attention_heads) for layer in encoder.layer)
        self.pool, self.kind = base.pooler.dense, nn.Linear(width, len(KINDS))
        self.relation = nn.Linear(width, len(RELATIONS))
        likes = [config.label2id[_INFERENCE_OF_RELATION[name]] for name in RELATIONS]
        self.relation.weight.data = 0.3 * base.classifier.weight.data[likes]

    def forward(
        self, words: Tensor, parts: Tensor, distances: Tensor, mask: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """The log odds of the sentence's kinds, and of the act's relations to it."""
        padding = None if mask is None else torch.where(mask, 0, -1e4).to(torch.bfloat16)[:, None]
        middle, length = distances.shape[0] // 2, words.shape[1]
        around = distances, slice(middle - length, middle + length + 1), padding
        hidden = self.word_norm(words) + self.parts(parts)
        for layer in self.layers[:-1]:
            hidden = layer(hidden, *around, slice(None))
        own = (parts >= 4).unsqueeze(-1).float()
        sentence, opening = (hidden * own).sum(1) / (own.sum(1) + 1e-6), self.layers[-1](hidden, *around, slice(1))
        return self.kind(sentence), self.relation(functional.gelu(self.pool(opening[:, 0])))

    def distances_within(self, length: int) -> Tensor:
        return self.distances[WINDOW - length : WINDOW + length + 1]
