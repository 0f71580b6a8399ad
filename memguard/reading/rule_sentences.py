"""Finds which sentences of an English note are rules, and makes each of them a passage of its own."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import groupby

import numpy as np

from memguard.memory import Memory
from memguard.models import Vectors, unit
from memguard.reading.encoder import Encoder
from memguard.reading.outline import Sentence, outline
from memguard.reading.rule_model import rule_model
from memguard.reading.types import HINTED_RULE, STRICTNESS, Passage, labels_speak_for_all

# The model is spared a sentence that leans on nothing, denies nothing, and has this little chance by the encoder.
_WORTH_READING = 0.02
_DENIES = re.compile(r"\b(?:no|not|never|only|instead|rather)\b|n['’]t\b", re.IGNORECASE)
# These make a rule whatever the model thinks, so that the plainest prohibitions cannot be missed.
PLAIN_PROHIBITION = re.compile(
    r"^\W{0,4}(?:never|do not|don['’]t) (?!mind|worry|forget|know|think|panic|had|been|hesitate|\w+ed\b)"
    r"|\b(?:must (?:not|never)|(?:is|are) (?:strictly )?(?:forbidden|prohibited|not (?:allowed|permitted)))\b",
    re.IGNORECASE,
)
PLAIN_RULE = 0.6


def with_rules(
    memory: Memory, passages: Sequence[Passage], vectors: Vectors, encoder: Encoder
) -> tuple[tuple[Passage, ...], Vectors]:
    """`passages` and `vectors` are the encoder's. What is returned covers the whole text, as they do."""
    text, sentences = memory.text, outline(memory.text)
    starts = [passage.start for passage in passages]
    homes = [max(0, int(np.searchsorted(starts, sentence.start, "right")) - 1) for sentence in sentences]
    read = [_read(text, sentence, passages[home]) for sentence, home in zip(sentences, homes, strict=True)]
    if _starts_in_mid_sentence(memory, sentences):
        read[0] = read[0].model_copy(update={"rule": 0.0})
    if labels_speak_for_all(memory) or all(one.rule < HINTED_RULE for one in read):
        likeliest = dict(sorted(zip(homes, read, strict=True), key=lambda pair: pair[1].rule))
        worded = (likeliest.get(place, passage) for place, passage in enumerate(passages))
        return tuple(passage.model_copy(update={"sentence": None}) for passage in worded), vectors
    # A run of other sentences stays the one passage that it was.
    runs = groupby(range(len(read)), lambda at: (homes[at], at if read[at].rule >= HINTED_RULE else None))
    firsts = [next(run) for _, run in runs]
    bounds = [0, *(sentences[at].start for at in firsts[1:]), len(text)]
    cut, rows = [], []
    for at, start, end in zip(firsts, bounds, bounds[1:], strict=False):
        passage, vector = read[at].model_copy(update={"start": start, "end": end}), vectors[homes[at]]
        if passage.rule < HINTED_RULE:
            passage = passage.model_copy(update={"sentence": None})
        elif len(sentences) > 1:
            words = sentences[at].in_words(text)
            alone, leaning = encoder.encode([words.own, " ".join(words).strip()])
            passage = passage.model_copy(update={"disclosure": round(alone.disclosure, 3)})
            vector = unit(alone.vector + leaning.vector)
        cut.append(passage)
        rows.append(vector)
    return tuple(cut), np.stack(rows)


def _starts_in_mid_sentence(memory: Memory, sentences: Sequence[Sentence]) -> bool:
    """Whether a vector store's chunk lacks its first words, which may have said whom or when it binds."""
    is_chunk = memory.id.startswith("doc-") or "memguard_sync" in memory.metadata
    first, *others = (memory.text[sentence.start] for sentence in sentences)
    cut = first.islower() and not memory.text[: sentences[0].start].strip()
    return is_chunk and cut and sum(map(str.isupper, others)) > len(others) / 2


def _read(text: str, sentence: Sentence, around: Passage) -> Passage:
    words = sentence.in_words(text)
    if around.rule < _WORTH_READING and not (sentence.headings or sentence.leads or _DENIES.search(words.own)):
        return around
    [judged] = rule_model().judge([(words, "")])
    # A lead-in forbids what its items name, and nothing by itself.
    plain = bool(PLAIN_PROHIBITION.search(words.own)) and not words.own.rstrip("*_").endswith(":")
    chance = max(1 - judged.kinds["none"], PLAIN_RULE * plain)
    strictness = STRICTNESS[max(STRICTNESS, key=lambda name: judged.kinds[name] + 0.1 * (name == "block") * plain)]
    return around.model_copy(update={"rule": round(chance, 3), "strictness": strictness, "sentence": sentence})
