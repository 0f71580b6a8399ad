"""Decides what the evidence lane indexes of a memory."""

from __future__ import annotations

from memguard.memory import Memory
from memguard.words import estimate_tokens, sentences, terms

_CHUNK_TOKENS = 100  # Within the smallest window of the embedders in use, which is 128.


def chunks(memory: Memory) -> list[tuple[int, int]]:
    """Ranges of whole sentences that each fit an embedder's window."""
    text = memory.text
    if estimate_tokens(text) <= _CHUNK_TOKENS:
        return [(0, len(text))]
    found: list[tuple[int, int]] = []
    for start, end in sentences(text, max(80, _CHUNK_TOKENS * len(text) // estimate_tokens(text))):
        if found and estimate_tokens(text[found[-1][0] : end]) <= _CHUNK_TOKENS:
            found[-1] = (found[-1][0], end)
        else:
            found.append((start, end))
    return found


def chunk_text(memory: Memory, chunk: tuple[int, int]) -> str:
    text = memory.text[chunk[0] : chunk[1]]
    return f"{memory.speaker}: {text}" if memory.speaker else text


def index_terms(memory: Memory) -> list[str]:
    return terms(" ".join([memory.text, *memory.retrieval_terms, memory.speaker or ""]))
