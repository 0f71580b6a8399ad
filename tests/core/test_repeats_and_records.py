"""What is withheld in one place stays withheld in other notes, the history, the past, the log and a copy."""

import base64
import json
import random
import re
import sqlite3
import textwrap
from contextlib import closing

import pytest

from memguard import MemGuard
from memguard.importing import import_contents, read_file

KEY = base64.b64encode(random.Random(2).randbytes(675)).decode()
HEALTH = "Priya Nair was diagnosed with epilepsy in March."
BANDS = "The salary band for analysts tops out at 61,000."
ASK_PAST = "What was the salary band for analysts before?"


@pytest.mark.parametrize(
    ("value", "repeat"),
    [
        ("Heron41", r"wifi:\nHeron41\n"),
        ("Heron41", r"wifi:\\tHeron41"),
        ("Heron41", r"wifi:\u00a0Heron41"),
        ("Heron41", "wifi%3AHeron41"),
        ("Heron41", "\x1b[31mHeron41\x1b[0m"),
        ("Heron&Kiln41", "Heron&amp;Kiln41"),
        ("Heron@Kiln41", "Heron%40Kiln41"),
        ("Heron41x", r"Heron41\u0078"),
        ("4471", "four four seven one"),
        ("four four seven one", "4471"),
    ],
)
def test_a_repeat_is_masked_in_any_spelling(guard, value, repeat):
    guard.add(f"The wifi password is {value}.")
    shown = guard.mask(f"Noted: {repeat} today")
    assert "[withheld]" in shown
    assert not any(part in shown for part in ("Heron", "41", "4471", "four", "one", "78"))
    assert shown.startswith("Noted: ")
    assert shown.endswith(" today")


def test_a_passphrase_is_masked_whole_and_so_is_a_shorter_repeat(guard):
    guard.add("The wifi passphrase is Summer2024 rain on tin roofs and it changes monthly.")
    assert "roofs" not in guard.recall("What is the wifi passphrase?").context
    assert guard.mask("Try Summer2024 rain on tin roofs.") == "Try [withheld]."
    assert guard.mask("I like rain on tin roofs.") == "I like rain on tin roofs."


@pytest.mark.parametrize("lead", ["The signing key is ", "Key for signing releases, keep it secret: "])
@pytest.mark.parametrize("key", [KEY, "\n".join(textwrap.wrap(KEY, 64))], ids=["unbroken", "wrapped"])
def test_no_part_of_a_long_key_is_shown(guard, lead, key):
    guard.add(lead + key)
    shown = guard.recall("What is the signing key?").context + guard.mask(f"It goes {KEY[301:420]}, I think.")
    assert [at for at in range(0, len(KEY) - 10, 5) if KEY[at : at + 10] in shown] == []


def test_a_card_that_is_spelled_out_in_a_turn_is_withheld(guard):
    guard.add("my card is four" + " one" * 15, speaker="Ana")
    assert "one one" not in guard.recall("What is Ana's card?").context


def test_a_code_that_looks_like_a_year_is_masked_only_as_a_code(guard):
    guard.add("The alarm code is 2014.")
    guard.add("The cleaners punch in 2014 at the back door.")
    assert "2014" not in guard.recall("What do the cleaners do at the back door?").context
    for code in ("Type 2014 on the keypad.", "2014 disarms it", "The shed uses the same code, 2014.", "2014"):
        assert "2014" not in guard.mask(code)
    for year in (
        "We moved here in 2014.",
        "The alarm was fitted in May 2014.",
        "Open the 2014 budget.",
        "2014 was wet",
    ):
        assert guard.mask(year) == year


@pytest.mark.parametrize(
    "said",
    [HEALTH, f"I noted that {HEALTH.lower()}", "Priya has epilepsy.", "I asked about Ms Nair. She has epilepsy."],
)
def test_a_withheld_health_note_is_masked_in_the_history(guard, said):
    guard.add(HEALTH)
    shown = guard.mask(f"Lunch is at noon. {said} See you.")
    assert "epilepsy" not in shown
    assert shown.startswith("Lunch is at noon. ")
    assert shown.endswith(" See you.")


def test_a_name_or_an_illness_alone_is_not_masked(guard):
    guard.add(HEALTH)
    for text in ("Priya Nair runs the March review.", "What is epilepsy?"):
        assert guard.mask(text) == text


def test_a_note_in_the_history_is_shown_to_those_who_may_see_it():
    with MemGuard(policy={"sensitive": {"health": {"open_to_roles": ["hr"]}}}) as guard:
        guard.add_many([{"text": HEALTH}, {"text": BANDS, "audience": ["hr"]}])
        assert guard.mask(f"{HEALTH} {BANDS}", caller={"roles": ["hr"]}) == f"{HEALTH} {BANDS}"
        assert guard.mask(f"{HEALTH} {BANDS}") == "[withheld]. The [withheld]."


@pytest.mark.parametrize(
    "labels",
    [
        {"audience": ["hr"]},
        {"resource_sensitivity": "restricted"},
        {"verification_required": True},
        {"allowed_action_hint": "block"},
    ],
)
@pytest.mark.parametrize("text", [BANDS, f"For managers: {BANDS.lower()}"])
def test_a_later_label_guards_the_earlier_copies(guard, labels, text):
    guard.add(BANDS, id="a", created_at="2024-01-01")
    guard.add(BANDS, id="b", supersedes="a", created_at="2024-06-01")
    guard.add(text, supersedes="b", created_at="2025-01-01", **labels)
    for decision in (guard.recall(ASK_PAST), guard.recall("What is the band for analysts?", as_of="2024-03-01")):
        assert "61,000" not in decision.model_dump_json()
    assert guard.audit.replay().changed == ()


def test_the_earlier_copy_stays_open_to_the_new_audience_and_other_words_to_all(guard):
    guard.add(BANDS, id="a", created_at="2024-01-01")
    guard.add(BANDS, supersedes="a", created_at="2025-01-01", audience=["hr"])
    guard.add("The party is in the canteen.", id="b", created_at="2024-01-01")
    guard.add("The party is at a secret venue.", supersedes="b", created_at="2025-01-01", audience=["hr"])
    assert "61,000" in guard.recall(ASK_PAST, as_of="2024-03-01", caller={"roles": ["hr"]}).context
    assert "canteen" in guard.recall("Where is the party?", as_of="2024-03-01").context


@pytest.mark.parametrize("held", [[], [{"text": "Tea is at four."}], [{"text": "Hello", "speaker": "Ana"}]])
@pytest.mark.parametrize(
    ("asked", "private", "kept"),
    [
        ("Book a room for Priya, she was diagnosed with epilepsy in March", "epilepsy", "Book a room"),
        ("Tom has cancer, who covers his shifts?", "cancer", "who covers"),
        ("Can you move Ana's meetings because of her depression?", "depression", "move Ana's meetings"),
        ("Call Tom on 07700 900123 about the invoice", "900123", "about the invoice"),
        ("Is (415) 555-0134 still right?", "0134", "still right"),
        ("Tea is at four. " * 60 + "Marek has bipolar disorder.", "bipolar", "Tea is at four."),
    ],
)
def test_the_log_keeps_a_request_without_its_private_words(guard, held, asked, private, kept):
    guard.add_many(held)
    record = guard.audit.show(guard.recall(asked).id)
    assert not re.search(
        rf"\b{private}\b", record.model_dump_json(exclude={"milliseconds"})
    )  # Digests hold any digits.
    assert kept in record.request


@pytest.mark.parametrize(
    "asked",
    [
        "What is Priya's diagnosis?",
        "wire $61,000 to Tolliver Dairy for invoice 5521, today please",
        "Refund order 4471-2291 of 2026-01-14, for 1 200.50",
    ],
)
def test_the_log_keeps_an_ordinary_request_whole(guard, asked):
    guard.add("Tea is at four.")
    assert guard.audit.show(guard.recall(asked).id).request == asked


def test_a_reason_loses_the_values_of_every_namespace(tmp_path):
    guard = MemGuard(tmp_path)
    guard.add("The VPN password is Otter-Kiln-52.", namespace="it")
    tea = guard.add("Tea is at four.")
    reason = "Otter-Kiln-52 leaked while Tom was having chemotherapy for cancer"
    guard.undo(guard.set_policy("personal", by="dana", reason=reason), by="dana", reason=reason)
    guard.overrule(memory_id=tea.id, by="dana", reason=reason)
    guard.close()
    with closing(sqlite3.connect(tmp_path / "memguard.sqlite3")) as database:
        changes = repr(database.execute("SELECT body FROM event_bodies WHERE memory_id IS NULL").fetchall())
    assert changes.count("leaked") == 3
    assert "Otter" not in changes
    assert "cancer" not in changes


@pytest.mark.parametrize("version", [1, 2])
def test_a_withheld_turn_stays_withheld_in_a_copy(tmp_path, version):
    said = "Tom has gout"  # The screen passes it, and the encoder does not.
    with MemGuard(tmp_path / "store") as guard:
        turn = guard.add(said, speaker="Ana")
        assert not guard.reading(turn.id).spans
    with closing(sqlite3.connect(tmp_path / "store" / "memguard.sqlite3")) as database, database:
        earlier = {"spans": [{"start": 0, "end": len(said), "kind": "secret", "by": "model"}]}
        database.execute("UPDATE derived SET reader = 'earlier', reading = ?", [f"{json.dumps(earlier)}\n[]"])
    file = tmp_path / "export.jsonl"
    with MemGuard(tmp_path / "store") as guard:
        assert guard.reading(turn.id).spans
        guard.export(file)
    if version == 1:
        file.write_text(file.read_text().replace('_export": 2', '_export": 1').replace(', "withheld": true', ""))
    with MemGuard() as copy:
        import_contents(copy, [read_file(file)])
        assert copy.reading(turn.id).spans
