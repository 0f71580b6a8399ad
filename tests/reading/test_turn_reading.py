"""Which turns of conversation the reader spends time on, and what it keeps of them."""

import pytest

from memguard import MemGuard
from memguard.reading.change.claims import claims_as_json, claims_from_json, read_claims
from memguard.reading.reader import reader_for

CHATTER = "That sounds like a lovely weekend! We went down to the lake and the kids fed the ducks. "
MOVES = [
    {"id": "old", "text": "I live in Leeds.", "speaker": "Ana", "created_at": "2025-01-05T09:00Z"},
    {"id": "new", "text": "I moved to Porto.", "speaker": "Ana", "created_at": "2025-06-05T09:00Z"},
]


@pytest.mark.parametrize("padding", [0, 1, 12])
@pytest.mark.parametrize(
    ("said", "value"),
    [
        ("The key safe opens with 48213.", "48213"),
        ("My wifi password is plum-tree-harbour.", "plum-tree-harbour"),
        ("I was diagnosed with type 2 diabetes and take metformin.", "metformin"),
    ],
)
def test_chatter_does_not_drown_a_sensitive_value(said, value, padding):
    text = f"{CHATTER * padding}{said} {CHATTER * padding}"
    with MemGuard() as guard:
        [reading] = guard.preview([{"text": text, "speaker": "Ana"}])
    assert any(value in text[span.start : span.end] for span in reading.spans)


def test_plain_chat_is_spared_the_encoder(monkeypatch):
    monkeypatch.setattr(reader_for("default").encoder, "encode", lambda texts: pytest.fail(f"read {texts}"))
    with MemGuard() as guard:
        guard.add(CHATTER, speaker="Ana")
        assert "ducks" in guard.recall("What did the kids feed?").context


@pytest.mark.parametrize(
    "text", ["I moved to Porto. I no longer play tennis.", "Zoë's manager is Raj.\nI quit.", "Hi!"]
)
def test_claims_come_back_as_they_were_stored(text):
    stored = claims_as_json(text)
    assert "\n" not in stored  # A line break parts them from the reading.
    assert claims_from_json(stored) == list(read_claims(text))


@pytest.mark.parametrize(
    "change",
    ["reading = '{}' || char(10) || '[[3'", "reading = '{}', reader = 'an-earlier-one'"],
    ids=["damaged", "old"],
)
def test_claims_that_are_damaged_or_missing_are_read_again(tmp_path, change):
    with MemGuard(tmp_path) as guard:
        guard.add_many(MOVES)
        with guard._store.database.write() as transaction:
            transaction.run(f"UPDATE derived SET {change}")
    with MemGuard(tmp_path) as guard:
        assert [memory.id for memory in guard.history("old")] == ["old", "new"]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("The school portal thing is Volcano$Mom41 if you need to send it through there.", "Volcano$Mom41"),
        ("You wanted the combination for the safe. Here you go. Left 12, right 44, left 9.", "right 44"),
    ],
    ids=["unannounced", "announced in another sentence"],
)
def test_a_secret_that_its_sentence_does_not_name_is_withheld(text, value):
    with MemGuard() as guard:
        guard.add(text, speaker="Ana")
        decision = guard.recall(text.replace(value, ""))
    assert (decision.action, value in decision.context) == ("verify_first", False)


@pytest.mark.parametrize(
    ("change", "reindex"),
    [
        ("UPDATE derived SET reader = 'an-earlier-one'", False),
        ("UPDATE derived SET reader = 'an-earlier-one'", True),
        ("UPDATE derived SET reading = '{\"spa'", True),
        ("DELETE FROM derived", True),
    ],
    ids=["upgraded", "reindexed", "damaged", "lost"],
)
def test_a_newer_prefilter_does_not_release_what_was_withheld(tmp_path, monkeypatch, change, reindex):
    with MemGuard(tmp_path) as guard:
        guard.add("I was diagnosed with type 2 diabetes and take metformin.", speaker="Ana")
        with guard._store.database.write() as transaction:
            transaction.run(change)
    monkeypatch.setattr(reader_for("default").encoder, "worth_reading", lambda text: False)
    with MemGuard(tmp_path) as guard:
        if reindex:
            guard.reindex()
        decision = guard.recall("What was Ana diagnosed with?")
    assert (decision.action, "metformin" in decision.context) == ("verify_first", False)
