"""The built-in models, each pinned to a commit: stored vectors and trained weights fit that commit alone."""

from __future__ import annotations

import os
from pathlib import Path

from memguard.errors import ModelError

EMBEDDER = "Xenova/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
READER_BASE = "sentence-transformers/all-MiniLM-L12-v2"
RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
RULE_MODEL_BASE = "cross-encoder/nli-deberta-v3-xsmall"
CHAT = "HuggingFaceTB/SmolLM2-360M-Instruct"
SMALL_CHAT = "HuggingFaceTB/SmolLM2-135M-Instruct"

ONNX_FILE = "onnx/model_quantized.onnx"
_TRANSFORMER = (
    "config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "model.safetensors",
)
_POOLING = ("modules.json", "sentence_bert_config.json", "config_sentence_transformers.json", "1_Pooling/config.json")
_REVISION_AND_FILES = {
    EMBEDDER: ("751bff37182d3f1213fa05d7196b954e230abad9", (ONNX_FILE,)),
    MULTILINGUAL: ("e8f8c211226b894fcb81acc59f3b34ba3efd5f42", (*_TRANSFORMER, *_POOLING)),
    READER_BASE: ("a50ef00143b4d5391434df20ae11632588ac25be", _TRANSFORMER),
    RERANKER: ("233902d25c440f23af6f7d6e94d2946bac0bee0a", _TRANSFORMER),
    RULE_MODEL_BASE: ("a150876415327c80daeff35ca6f68f5ed8cf5c24", _TRANSFORMER),
    CHAT: ("a10cc1512eabd3dde888204e902eca88bddb4951", (*_TRANSFORMER, "generation_config.json")),
    SMALL_CHAT: ("12fd25f77366fa6b3b4b768ec3050bf629380bac", (*_TRANSFORMER, "generation_config.json")),
}


def locate(name: str) -> str:
    """What to give `from_pretrained`: a built-in model's folder in the Hugging Face cache, or any other name as it is.

    Given a name, transformers asks the hub about optional files at each start, and retries for minutes where there
    is no network. Given a folder, it asks nothing.

    Raises:
        ModelError: A file is not in the cache, and cannot be downloaded.
    """
    if name not in _REVISION_AND_FILES:
        return name
    # Read at import. With telemetry on, the hub is called even when every file is in the cache.
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download

    revision, files = _REVISION_AND_FILES[name]
    try:
        paths = [hf_hub_download(name, file, revision=revision) for file in files]
    except Exception as error:
        raise loading_error(name, error) from error
    return str(Path(paths[0]).parents[files[0].count("/")])


def loading_error(name: str, error: Exception) -> ModelError:
    return ModelError(
        f"Cannot load the model {name} ({type(error).__name__}). Check its name and the connection to "
        "huggingface.co, or copy the Hugging Face cache (HF_HOME) from a machine that has it."
    )
