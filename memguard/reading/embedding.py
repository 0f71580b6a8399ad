"""Embedders for the evidence lane."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np

from memguard import models, pretrained
from memguard.errors import InputError, ModelError
from memguard.models import Lazy, Vectors
from memguard.reading import wordpieces


@runtime_checkable
class Embeddings(Protocol):
    """What `embeddings=` accepts besides a name. LangChain's embedding models satisfy it."""

    def embed_documents(self, texts: list[str]) -> list[list[float]]: ...

    def embed_query(self, text: str) -> list[float]: ...


EmbeddingsLike = Embeddings | str | os.PathLike[str] | None


class Embedder(Protocol):
    name: str
    loads_by_name: bool
    """Whether `embeddings=name` gives the same embedder."""

    def embed(self, texts: Sequence[str]) -> Vectors:
        """One unit vector for each text."""

    def embed_query(self, text: str) -> Vectors: ...


class OnnxEmbedder:
    """all-MiniLM-L6-v2, quantised, without the seconds that importing torch costs."""

    name = pretrained.EMBEDDER
    loads_by_name = True

    def __init__(self) -> None:
        self._session = Lazy(lambda: models.onnx_session(Path(pretrained.locate(self.name), pretrained.ONNX_FILE)))

    def embed(self, texts: Sequence[str]) -> Vectors:
        # One text a run: quantisation scales by the whole batch, and a vector must not depend on its company.
        return np.array(models.across_cores(self.embed_query, texts), dtype=np.float32).reshape(-1, 384)

    def embed_query(self, text: str) -> Vectors:
        ids = np.array([wordpieces.encode(text)[0]], dtype=np.int64)
        feed = {"input_ids": ids, "attention_mask": np.sign(ids), "token_type_ids": ids * 0}
        return models.unit(self._session().run(None, feed)[0][0].sum(axis=0))


class SentenceTransformerEmbedder:
    loads_by_name = True

    def __init__(self, name: str) -> None:
        self.name = name
        self.model = Lazy(self._load)

    def _load(self) -> Any:
        source = pretrained.locate(self.name)
        from sentence_transformers import SentenceTransformer

        try:
            return SentenceTransformer(source)
        except Exception as error:
            raise pretrained.loading_error(self.name, error) from error

    def embed(self, texts: Sequence[str]) -> Vectors:
        model = self.model()
        return _checked(self.name, len(texts), lambda: model.encode_document(list(texts), show_progress_bar=False))

    def embed_query(self, text: str) -> Vectors:
        model = self.model()
        vector: Vectors = _checked(self.name, 1, lambda: model.encode_query([text], show_progress_bar=False))[0]
        return vector


class ForeignEmbedder:
    loads_by_name = False

    def __init__(self, embeddings: Embeddings) -> None:
        self._embeddings = embeddings
        names = (getattr(embeddings, attribute, None) for attribute in ("model_name", "model", "model_id"))
        self.name = next((name for name in names if isinstance(name, str)), type(embeddings).__name__)

    def embed(self, texts: Sequence[str]) -> Vectors:
        return _checked(self.name, len(texts), lambda: self._embeddings.embed_documents(list(texts)))

    def embed_query(self, text: str) -> Vectors:
        vector: Vectors = _checked(self.name, 1, lambda: [self._embeddings.embed_query(text)])[0]
        return vector


def _checked(name: str, count: int, embed: Callable[[], Any]) -> Vectors:
    try:
        vectors = np.asarray(embed(), dtype=np.float32)
    except Exception as error:  # noqa: BLE001  # raised again below, without its message
        failure = type(error).__name__
    else:
        if vectors.ndim == 2 and len(vectors) == count and vectors.size and np.isfinite(vectors).all():
            return models.unit(vectors)
        failure = "it did not return one finite vector for each text"
    # Not chained: an embedding client's error often quotes the text that it was sent.
    raise ModelError(f"The embedder {name} failed ({failure}). Call it directly to see why.")


@cache
def default_embedder() -> Embedder:
    return OnnxEmbedder()


@cache
def named_embedder(name: str) -> SentenceTransformerEmbedder:
    return SentenceTransformerEmbedder(name)


def choose_embedder(embeddings: EmbeddingsLike, preset: str) -> Embedder:
    if embeddings is None or embeddings == pretrained.EMBEDDER:
        multilingual = embeddings is None and preset == "multilingual"
        return named_embedder(pretrained.MULTILINGUAL) if multilingual else default_embedder()
    if isinstance(embeddings, str | os.PathLike):
        if not (name := os.fspath(embeddings)).strip():
            raise InputError("`embeddings` is empty. Give a model's name or folder, or leave it out.")
        # The store remembers this name, and may next be opened from another working directory.
        folder = Path(name).expanduser()
        return named_embedder(str(folder.resolve()) if folder.is_dir() else name)
    if isinstance(embeddings, Embeddings):
        return ForeignEmbedder(embeddings)
    raise InputError("`embeddings` must be a model's name or folder, or have embed_documents and embed_query.")
