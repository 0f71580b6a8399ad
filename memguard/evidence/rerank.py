"""Gives the best evidence a second opinion from a cross-encoder."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from memguard import pretrained
from memguard.errors import ModelError
from memguard.evidence.hit import Hit
from memguard.index.chunks import chunk_text
from memguard.models import Lazy

MODEL = pretrained.RERANKER
_CANDIDATES = 12
_WINDOW = 128
_BATCH = 4  # Pairs are sorted by length, so small batches waste little on padding.
_WEIGHT = 0.35  # It reads one turn alone, and so adds to the first score, which knows neighbours, speaker and date.


def _load() -> Any:
    folder = pretrained.locate(MODEL)
    from sentence_transformers import CrossEncoder
    from torch.nn import Identity

    try:
        return CrossEncoder(folder, activation_fn=Identity(), max_length=_WINDOW)
    except Exception as error:
        raise pretrained.loading_error(MODEL, error) from error


_model = Lazy(_load)


def second_opinions(found: Sequence[Hit], request: str) -> dict[int, float]:
    """Scores by ledger position. It reads only what never changes, so it needs no lock."""
    head = found[:_CANDIDATES]
    if len(head) < 2:
        return {}
    texts = [chunk_text(i.entry.memory, i.focus or (0, len(i.entry.memory.text))) for i in head]
    model = _model()
    try:
        scores = model.predict([(request, text) for text in texts], batch_size=_BATCH, show_progress_bar=False)
    except Exception as error:  # noqa: BLE001  # raised again below, without its message, which may quote a text
        failure = type(error).__name__
    else:
        return {item.entry.seq: round(float(score), 3) for item, score in zip(head, scores, strict=True)}
    raise ModelError(f"The cross-encoder {MODEL} failed ({failure}). Try again, or leave `rerank` off.")


def rerank(found: list[Hit], opinions: Mapping[int, float]) -> list[Hit]:
    """Notes keep the places of notes, and turns those of turns: their first scores are on different scales."""
    scored = [item._replace(rerank=opinions[item.entry.seq]) for item in found if item.entry.seq in opinions]
    scored.sort(key=lambda item: -(item.fused + _WEIGHT * (item.rerank or 0)))
    queues = {spoken: iter([i for i in scored if _spoken(i) is spoken]) for spoken in (True, False)}
    return [next(queues[_spoken(item)]) if item.entry.seq in opinions else item for item in found]


def _spoken(item: Hit) -> bool:
    return item.entry.memory.speaker is not None
