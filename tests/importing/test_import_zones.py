"""A turn keeps the time zone in which it was said, and is still the same turn in another."""

import json

import pytest

from memguard import MemGuard
from memguard.importing import import_contents, read_file

TEXT = "The piano tuner comes tomorrow."
EVENING, IN_UTC = "2025-03-14T19:30:00-08:00", "2025-03-15T03:30:00Z"
FORMS = {
    "m.json": lambda at: json.dumps([{"text": TEXT, "speaker": "Ana", "created_at": at}]),
    "ids.json": lambda at: json.dumps([{"id": "t", "text": TEXT, "speaker": "Ana", "created_at": at}]),
    "chat.json": lambda at: json.dumps([{"role": "user", "content": TEXT, "timestamp": at}]),
    "m.csv": lambda at: f"text,speaker,created_at\n{TEXT},Ana,{at}\n",
    "m.yaml": lambda at: f"- text: {TEXT}\n  speaker: Ana\n  created_at: {at}\n",
}


@pytest.fixture(params=FORMS)
def said_at(request, tmp_path):
    def said_at(at):
        (path := tmp_path / request.param).write_text(FORMS[request.param](at))
        return [read_file(path)]

    return said_at


def test_tomorrow_is_the_speakers(said_at):
    with MemGuard() as guard:
        import_contents(guard, said_at(EVENING))
        assert guard.memories()[0].created_at.isoformat() == EVENING
        [verdict] = guard.recall("Who is coming tomorrow?", now="2025-03-15T18:00Z").evidence
        assert (verdict.action, "(2025-03-14)" in verdict.text) == ("answer_context", True)


@pytest.mark.parametrize("sync", [False, True])
@pytest.mark.parametrize(("first", "second"), [(IN_UTC, EVENING), (EVENING, IN_UTC)])
def test_another_zone_makes_no_other_turn(said_at, first, second, sync):
    """Earlier releases stored every imported time in UTC."""
    with MemGuard() as guard:
        import_contents(guard, said_at(first), sync=sync)
        summary = import_contents(guard, said_at(second), sync=sync)
        assert (summary.added, summary.changed, summary.retired, summary.already_stored) == (0, 0, 0, 1)
        [memory] = guard.memories()
        guard.erase(memory.id)
        assert import_contents(guard, said_at(second), sync=sync).skipped == {"erased from this store": 1}


def test_an_id_is_the_one_that_the_first_release_derived(read):
    assert read("m.json", FORMS["m.json"](EVENING))[0]["id"] == "m-f536a4a31f491056"
