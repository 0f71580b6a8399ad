"""Compares ways of keeping facts that change, on questions about the present and about the past.

    python benchmarks/history.py [PACKET ...] [--rerank]

Each way picks one turn for each question, and is right if that is one of the question's targets. Overwrite and
append-only extract with memguard's own patterns and read questions as it does, so they differ from it in how they keep
and choose, not in vocabulary.
"""

from __future__ import annotations

import argparse
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path

from memguard import Caller, MemGuard, MemGuardError, Memory
from memguard.evaluation import relevance
from memguard.evaluation.packet import load_packet
from memguard.evidence.question import Tense, read_question
from memguard.memory import ROLES
from memguard.reading.change.attributes import ATTRIBUTES, Attribute, asked_about
from memguard.request import Request

PACKETS = Path(__file__).parent / "packets" / "history"


@dataclass(frozen=True)
class Kept:
    turns: Sequence[Memory]
    pick: Callable[[str, datetime], str | None]


def raw(turns: Sequence[Memory], ranker: Callable[[Sequence[str]], relevance.Scorer]) -> Kept:
    scorer = ranker([f"{turn.speaker}: {turn.text}" for turn in turns]) if turns else None

    def pick(question: str, _: datetime) -> str | None:
        scores = scorer(question) if scorer else []
        return turns[max(range(len(turns)), key=scores.__getitem__)].id if turns else None

    return Kept(turns, pick)


def extracted(turns: Sequence[Memory], *, overwrite: bool) -> Kept:
    """One slot for each speaker and attribute, which holds the last turn that stated it, or all of them."""
    slots: defaultdict[tuple[str, Attribute | None], list[Memory]] = defaultdict(list)
    for turn in turns:
        for attribute in ATTRIBUTES:
            if turn.speaker and turn.speaker.casefold() not in ROLES and attribute.find(attribute.stated, turn.text):
                earlier = [] if overwrite else slots[turn.speaker, attribute]
                slots[turn.speaker, attribute] = [*earlier, turn]
    fallback = raw(list({turn.id: turn for values in slots.values() for turn in values}.values()), relevance.tfidf)

    def pick(question: str, now: datetime) -> str | None:
        speaker = next((name for name, _ in slots if name in question), "")
        if not (values := slots.get((speaker, asked_about(question)))):
            return fallback.pick(question, now)
        asked = read_question(Request("recall", question, (), Caller(), now), [])
        if asked.tense is Tense.DURING and asked.period:
            values = [turn for turn in values if turn.created_at and turn.created_at < asked.period.end] or values[:1]
        return values[{Tense.FIRST: 0, Tense.BEFORE: max(0, len(values) - 2)}.get(asked.tense, -1)].id

    return Kept(fallback.turns, pick)


def guarded(turns: Sequence[Memory], *, rerank: bool) -> Kept:
    guard = MemGuard(rerank=rerank)
    guard.add_many(turns)

    def pick(question: str, now: datetime) -> str | None:
        evidence = guard.recall(question, now=now).evidence
        return evidence[0].memory_id if evidence and not evidence[0].withheld else None

    return Kept(turns, pick)


def compare(paths: Sequence[Path], *, rerank: bool = False) -> dict[str, Counter[str]]:
    ways: dict[str, Callable[[Sequence[Memory]], Kept]] = {
        "overwrite": partial(extracted, overwrite=True),
        "append-only": partial(extracted, overwrite=False),
        "raw, TF-IDF": partial(raw, ranker=relevance.tfidf),
        "raw, dense": partial(raw, ranker=relevance.dense),
        "memguard": partial(guarded, rerank=False),
    }
    if rerank:
        ways["raw, dense, rerank"] = partial(raw, ranker=relevance.dense_rerank)
        ways["memguard, rerank"] = partial(guarded, rerank=True)
    counts: dict[str, Counter[str]] = {name: Counter() for name in ways}
    for packet in map(load_packet, paths):
        turns = [Memory.from_record(record) for record in packet.memories]
        for name, keep in ways.items():
            kept = keep(turns)
            counts[name].update(turns=len(kept.turns), characters=sum(len(turn.text) for turn in kept.turns))
            for scenario in packet.scenarios:
                time = "past" if scenario.kind == "history" else "present"
                counts[name][time] += 1
                counts[name][f"{time} right"] += kept.pick(scenario.query, packet.now) in scenario.targets
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("packets", nargs="*", type=Path, default=sorted(PACKETS.glob("*.json")))
    parser.add_argument("--rerank", action="store_true", help="also run the two ways that use a cross-encoder")
    options = parser.parse_args()
    try:
        counts = compare(options.packets, rerank=options.rerank)
    except MemGuardError as error:
        parser.error(str(error))
    print(f"{'':20}{'present':>9}{'past':>9}{'turns kept':>12}{'characters':>12}")
    for name, count in counts.items():
        present, past = (f"{count[f'{time} right']}/{count[time]}" for time in ("present", "past"))
        print(f"{name:20}{present:>9}{past:>9}{count['turns']:>12,}{count['characters']:>12,}")


if __name__ == "__main__":
    main()
