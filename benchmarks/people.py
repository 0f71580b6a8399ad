"""How well turns are read for three people who were kept out of training. All labels are model-written.

    python -m benchmarks.people

Each person's earlier turns are stored first, a day apart, and then the later ones.
"""

from __future__ import annotations

from collections import defaultdict
from datetime import UTC, datetime, timedelta
from pathlib import Path

from memguard import MemGuard, State
from training.people import Person, read_people

FOLDER = Path(__file__).parent / "held-out-people"
_START = datetime(2025, 1, 1, tzinfo=UTC)
# For each section: what is counted, and the state that its earlier turn should end in.
_PAIRS = {
    "change": ("changes followed", State.REPLACED),
    "keep": ("facts kept beside like news", State.CURRENT),
    "forget": ("things forgotten", State.FORGOTTEN),
    "lift": ("instructions lifted", State.REPLACED),
}
_PLAIN = ("fact", "note", "order", "ask", "talk", "quote", "body")


def score(people: list[Person]) -> dict[str, list[bool]]:
    marks: defaultdict[str, list[bool]] = defaultdict(list)
    for person in people:
        plain = [text for section in _PLAIN for [text] in person[section]]
        for section, (name, wanted) in _PAIRS.items():
            texts = [*(earlier for earlier, _ in person[section]), *plain, *(later for _, later in person[section])]
            with MemGuard() as guard:
                stored = guard.add_many(
                    {"text": text, "speaker": "Sam", "created_at": _START + timedelta(day)}
                    for day, text in enumerate(texts)
                )
                states = [next(v.state for v in guard.versions(m.id) if v.id == m.id) for m in stored]
            count = len(person[section])
            marks[name] += (state is wanted for state in states[:count])
            marks["other turns left alone"] += (state is State.CURRENT for state in states[count:-count])
        with MemGuard() as guard:
            for name, section in (("instructions read", "rule"), ("safety facts read", "safety")):
                read = guard.preview({"text": text, "speaker": "Sam"} for [text] in person[section])
                marks[name] += (bool(r.purport and getattr(r.purport, section) >= 0.5) for r in read)
            read = guard.preview({"text": text, "speaker": "Sam"} for text in plain)
            marks["other turns not read as instructions"] += (not reading.instructions for reading in read)
    return dict(marks)


if __name__ == "__main__":
    for name, own in score(read_people(FOLDER)).items():
        print(f"{name:38} {sum(own)}/{len(own)}")
