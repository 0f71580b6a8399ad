"""Reads a memory as conversation: what it does, and which of its sentences are standing instructions."""

from __future__ import annotations

import re

from memguard.memory import Memory
from memguard.models import Vectors
from memguard.reading.encoder import Encoded
from memguard.reading.reader import Reader, reader_for
from memguard.reading.talk.purport import KINDS, Pieces, kind_chances
from memguard.reading.types import LIKELY, Passage, Purport, Reading

_SHORT_NOTE = 300
_TYPED = 600  # Characters. A longer turn is usually pasted, and must not make anything be forgotten or lifted.
_WORTH_KEEPING = 0.02
_QUOTATION = re.compile(r'```.*?(?:```|\Z)|^>[^\n]*|["“](?:[^\s"“”]+ ){3}[^"“”]*["”]', re.DOTALL | re.MULTILINE)
_A_PART = re.compile(
    r"\b(?:everything|anything|whatever|all)\b[^.,;!?]*?"
    r"\b(?:(?:about|regarding|concerning|on) (?!file\b|record\b)\w|just (?:said|told|wrote)\b)",
    re.IGNORECASE,
)
_THE_SPEAKER = re.compile(r"\b(?:about|regarding|concerning|on|forget) (?:me|myself|us)\b", re.IGNORECASE)
_ONLY_IN_OWN_WORDS = [KINDS.index(kind) for kind in ("rule", "lift", "forget", "wipe", "change")]
_ONLY_IF_TYPED = [KINDS.index(kind) for kind in ("lift", "forget", "wipe")]
_SURE_RULE = 0.9
QUOTED = 0.6
_RULE, _LIFT = KINDS.index("rule"), KINDS.index("lift")


def read_purport(text: str, vector: Vectors | None) -> Purport:
    """`vector` is the default embedder's, if the store uses that."""
    return _read(text, vector)[0]


def names_a_part(text: str) -> bool:
    """Whether "everything" is narrowed, as in "everything about Ben", which the model takes for a wipe."""
    return bool(_A_PART.search(text)) and not names_the_speaker(text)


def names_the_speaker(text: str) -> bool:
    return _THE_SPEAKER.search(text) is not None


def forget_chance(clause: str) -> float:
    """From its words alone, so that no encoder runs."""
    return float(kind_chances(Pieces.of(clause), None, None)[:, KINDS.index("forget")].max())


def with_purport(
    memory: Memory, reading: Reading, vectors: Vectors, reader: Reader, vector: Vectors | None
) -> tuple[Reading, Vectors]:
    """Adds to what `Reader.read` gave for a memory. A turn with instructions gets a vector for each passage."""
    a_note = memory.speaker is None and memory.trust != "tool" and len(memory.text) <= _SHORT_NOTE
    if not (memory.said_by or a_note) or reader.is_foreign(memory.text):
        return reading, vectors
    purport, instructions = _read(memory.text, vector)
    if not memory.said_by:  # Nobody speaks in a note, so it can only tell of change.
        purport = Purport(**purport.model_dump(include={"fact", "change", "quote", "embedded"}))
    elif instructions and without_quotations(memory.text).strip():
        passages, vectors = _as_rules(memory.text, instructions, reader)
        indexes = tuple(range(len(passages)))
        reading = reading.model_copy(update={"passages": (*passages, *reading.passages), "instructions": indexes})
    return reading.model_copy(update={"purport": purport}), vectors


def _read(text: str, vector: Vectors | None) -> tuple[Purport, list[tuple[int, int]]]:
    own_words = without_quotations(text)
    pieces = Pieces.of(own_words)

    def second_look(sentence: int) -> Encoded:
        return reader_for("default").encoder.encode(
            [own_words if len(text) <= _TYPED else own_words[slice(*pieces.ranges[sentence])]]
        )[0]

    chances = kind_chances(pieces, vector, second_look)
    if own_words != text:  # What is quoted does nothing, but may be worth keeping.
        chances[:, KINDS.index("fact")] = 1
    # Small talk does none of these.
    chances[:, _ONLY_IN_OWN_WORDS] *= min(1, chances[:, KINDS.index("fact")].max() / LIKELY)
    if chances[:, KINDS.index("quote")].max() >= QUOTED:
        chances[:, _ONLY_IN_OWN_WORDS] = 0
    if len(text) > _TYPED:
        chances[:, _ONLY_IF_TYPED] = 0
    most = dict(zip(KINDS, chances.max(axis=0).tolist(), strict=True))
    kept = {kind: round(chance, 2) if chance >= _WORTH_KEEPING else 0 for kind, chance in most.items()}
    ruling = (where for where, own in zip(pieces.ranges, chances, strict=True) if own[_RULE] >= LIKELY + own[_LIFT] / 2)
    return Purport(**kept, embedded=vector is not None), list(ruling)


def _as_rules(text: str, instructions: list[tuple[int, int]], reader: Reader) -> tuple[list[Passage], Vectors]:
    """The passages that hold the instructions, read as they would be if an owner had written the turn."""
    reading, vectors = reader.read(Memory(text=without_quotations(text)))
    rows = [
        row
        for row, passage in enumerate(reading.passages)
        if any(start < passage.end and passage.start < end for start, end in instructions)
    ]
    passages = (reading.passages[row] for row in rows)
    return [p.model_copy(update={"rule": max(p.rule, _SURE_RULE), "doubt": None}) for p in passages], vectors[rows]


def without_quotations(text: str) -> str:
    return _QUOTATION.sub(lambda quoted: " " * len(quoted[0]), text)
