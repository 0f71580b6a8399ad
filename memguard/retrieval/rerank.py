"""Reorders the best evidence with a cross-encoder."""

from __future__ import annotations

from typing import Any

from memguard import models
from memguard.index.chunks import chunk_text
from memguard.models import Lazy
from memguard.retrieval.query import Found, Query

MODEL = "cross-encoder/ms-marco-MiniLM-L6-v2"
_CANDIDATES = 12


def _load() -> Any:
    from sentence_transformers import CrossEncoder
    from torch.nn import Identity

    try:
        return CrossEncoder(MODEL, activation_fn=Identity())
    except Exception as error:
        raise models.download_error(MODEL, error) from error


_model = Lazy(_load)


def rerank(found: list[Found], query: Query) -> list[Found]:
    head = found[: max(_CANDIDATES, query.k)]
    if len(head) < 2:
        return found
    texts = [chunk_text(i.entry.memory, i.signals.focus or (0, len(i.entry.memory.text))) for i in head]
    scores = _model().predict([(query.text, text) for text in texts], show_progress_bar=False)
    for item, score in zip(head, scores, strict=True):
        item.signals.rerank = round(float(score), 3)
    return [*sorted(head, key=lambda item: -(item.signals.rerank or 0)), *found[len(head) :]]
