"""Handbooks and manuals are read as they are written: a live value costs only itself, and a lookalike nothing."""

import json

import pytest

from memguard import MemGuard
from memguard.errors import InputError
from memguard.importing import import_contents, read_file

MANUAL = """## Start a ledger server

Starting a ledger server takes one command:

```console
$ docker run --name books -e LEDGER_ROOT_PASSWORD=@ -d ledger:4
```

The server keeps its data in `/var/lib/ledger`, and listens on port 7410. Mount a volume there to keep the data
when the container is removed. Logs go to standard output, so `docker logs books` shows them. See the list of tags
for versions."""
PRINTER = "The colour printer is on the second floor, and its admin password is Quill-Harbor-73."


@pytest.fixture
def guard():
    with MemGuard() as opened:
        yield opened


def withheld(guard, text):
    [reading] = guard.preview([{"text": text}])
    return {text[span.start : span.end] for span in reading.spans}


@pytest.mark.parametrize(
    "text",
    [
        "password: ${DB_PASSWORD}",
        "ports 4100 4200 4300 4408",
        "### `LEDGER_ROOT_PASSWORD`",
        MANUAL.replace("@", "my-secret-pw"),
        "aws_access_key_id = AKIAIOSFODNN7EXAMPLE",
        'client = Client(api_key="sk-proj-xxxxxxxxxxxxxxxx")',
        "The barcode of the blue mug is 5012345678900.",
        "If you are being harassed, contact B (b@example.com) at once.",
        "Employees who are off sick with a long illness, such as cancer, keep their full pay for six months.",
        "Read up on [password hashing](https://example.com/docs/14/hashing.html) first.",
    ],
)
def test_a_lookalike_is_shown(guard, text):
    assert withheld(guard, text) == set()


@pytest.mark.parametrize(
    ("text", "value"),
    [
        (MANUAL, "vT9qLx42Rw8e"),
        ("Sign in to the parcel service as dispatch with @ and print the label.", "Thistle&Oar-418"),
        ("To open the archive of old contracts, type @ at the prompt.", "copper-meadow-violin-drift"),
        (
            "| Site | Password | Notes |\n|---|---|---|\n" + "| Old shop | none | closed |\n" * 30 + "| Shop | @ | |",
            "k2!Vw9zq",
        ),
        ("Send the flowers to Odalys Brandt at her home, @, before Friday.", "27 Fenwick Rise, Carlisle CA2 5LP"),
        ("If the freezer fails, ring Tamsin Roe on her personal mobile, @, at any hour.", "07700 900311"),
    ],
)
def test_a_live_value_costs_only_itself(guard, text, value):
    assert withheld(guard, text.replace("@", value)) == {value}


def test_a_passphrase_of_plain_words_is_masked_whole(guard):
    text = "The archive is encrypted. When it asks, enter copper meadow violin drift and wait."
    shown = guard.screen("Is the archive encrypted?", [{"text": text}]).context
    assert "The archive is encrypted." in shown
    assert not any(word in shown for word in ("copper", "meadow", "violin", "drift"))


@pytest.mark.parametrize("value", ["my-secret-pw", "vT9qLx42Rw8e"])
def test_a_value_does_not_hold_up_a_how_to(guard, value):
    decision = guard.screen("How do I start a ledger server?", [{"text": MANUAL.replace("@", value)}])
    assert decision.action == "answer"
    assert "docker run --name books -e LEDGER_ROOT_PASSWORD=" in decision.context
    assert "vT9qLx42Rw8e" not in decision.model_dump_json()


def test_a_turn_is_held_only_if_it_asks_for_the_value(guard):
    guard.add(PRINTER)
    floor, password = guard.recall("Which floor is the colour printer on?"), guard.recall("Printer admin password?")
    assert (floor.action, password.action) == ("answer", "verify_first")
    assert "second floor" in floor.context
    assert "Quill" not in floor.model_dump_json() + password.model_dump_json()
    assert guard.audit.replay().changed == ()


def test_a_pastime_is_no_health_matter(guard):
    notes = ["Renata is taking yoga lessons", "Renata stopped taking yoga lessons", "Renata no longer does yoga"]
    assert [withheld(guard, note) for note in notes] == [set()] * 3
    guard.add_many({"text": note} for note in notes)
    assert guard.recall("Is Renata taking yoga lessons?").action == "answer"


def test_a_mask_leaves_the_space_after_it(guard):
    rest = "Later shifts are covered by the depot team. " + "The depot opens at six and closes at ten. " * 7
    guard.add(f"Priya Nair was diagnosed with epilepsy in March. {rest}")
    assert "[withheld] Later shifts" in guard.recall("Who covers the later shifts?").context


@pytest.mark.parametrize(
    ("parts", "question"),
    [
        (
            ["1. Hold the boiler's reset button for 5 seconds.", "2. Hold the boiler's mode button for 10 seconds."],
            "How do I reset the boiler?",
        ),
        (["Soak the filter for 20 minutes.", "Dry the filter for 45 minutes."], "How long does the filter take?"),
        (
            ["| Basic plan | 5 seats | $20 a month |", "| Team plan | 25 seats | $90 a month |"],
            "What does a plan cost a month?",
        ),
        (
            ["Tier 1 support answers within 8 hours.", "Tier 2 support answers within 24 hours."],
            "How fast does support answer?",
        ),
    ],
)
def test_parts_of_one_series_do_not_disagree(guard, parts, question):
    assert guard.screen(question, [{"text": part} for part in parts]).action == "answer"
    guard.add_many({"text": part} for part in parts)
    assert [finding for finding in guard.lint() if finding.code == "conflict"] == []


def test_an_imported_list_and_table_do_not_disagree(guard, tmp_path):
    file = tmp_path / "kitchen.md"
    file.write_text(
        "To descale the urn:\n\n1. Run the urn for 5 minutes with vinegar.\n"
        "2. Run the urn for 10 minutes with water.\n\n"
        "| Room | Seats |\n|---|---|\n| Oak | 8 |\n| Elm | 14 |\n"
    )
    import_contents(guard, [read_file(file)])
    assert guard.recall("How long do I run the urn to descale it?").action == "answer"
    assert guard.recall("How many seats does a room have?").action == "answer"


@pytest.mark.parametrize(
    ("parts", "question"),
    [
        (["Soak the filter for 20 minutes.", "Soak the filter for 45 minutes."], "How long do I soak the filter?"),
        (["| Team plan | $70 a month |", "| Team plan | $90 a month |"], "What does the team plan cost a month?"),
        (
            ["Tier 2 support answers within 8 hours.", "Tier 2 support answers within 24 hours."],
            "How fast does tier 2 support answer?",
        ),
    ],
)
def test_two_answers_about_one_thing_still_disagree(guard, parts, question):
    assert guard.screen(question, [{"text": part} for part in parts]).action == "warn"


def test_a_short_code_is_not_masked_where_it_numbers_something_else(guard):
    guard.add("The door code is 4408.")
    for text in ("It listens on ports 4100 and 4408.", "Go to localhost:4408.", "See invoice 4408.", "It is 4408 MB."):
        assert guard.mask(text) == text
    for text in ("Try 4408.", "stock room: 4408", "It's 4408 I think"):
        assert "4408" not in guard.mask(text)


def test_a_mask_names_its_source_and_is_lifted_for_the_caller(guard):
    guard.add("The safe code is 731904.", id="safe")
    guard.add("The blue mug is article 731904.", id="mug")
    ask = "Which article is the blue mug?"
    held = guard.recall(ask, caller="ana")
    assert held.action == "verify_first"
    assert [(reason.code, reason.memory_id) for reason in held.evidence[0].reasons] == [("repeats_sensitive", "safe")]
    [overrule] = guard.overrule(held.id, by="dana", reason="An article number.")
    lifted = guard.recall(ask, caller="ana")
    assert (lifted.action, "article 731904" in lifted.context) == ("answer", True)
    assert "code is 731904" not in guard.recall("What is the safe code?", caller="ana").context
    assert "731904" not in guard.recall(ask, caller="bob").context + guard.audit.show(lifted.id).shown
    guard.undo(overrule.id, by="dana")
    assert guard.recall(ask, caller="ana").action == "verify_first"
    guard.overrule(memory_id="safe", by="dana", reason="The safe is gone.")
    assert "article 731904" in guard.recall(ask, caller="bob").context


@pytest.mark.parametrize(
    ("labels", "source"), [({"audience": ["finance"]}, None), ({"allowed_action_hint": "block"}, "safe")]
)
def test_a_mask_that_an_overrule_would_not_lift_is_an_error(guard, labels, source):
    guard.add("The safe code is 731904.", id="safe", memory_type="fact", **labels)
    guard.add("The blue mug is article 731904.", id="mug")
    held = guard.recall("Which article is the blue mug?")
    assert [reason.memory_id for reason in held.evidence[0].reasons] == [source]
    with pytest.raises(InputError, match="'mug' repeats"):
        guard.overrule(held.id, by="dana", reason="An article number.")


def test_one_overrule_lifts_the_masks_of_a_document_that_is_also_stored(guard):
    guard.add(PRINTER)
    [verdict] = guard.screen("Printer admin password?", [{"text": PRINTER}]).evidence
    guard.overrule(memory_id=verdict.memory_id, by="dana", reason="It is printed on the lid.")
    assert "Quill-Harbor-73" in guard.screen("Printer admin password?", [{"text": PRINTER}]).context


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("cvv", "318"),
        ("cardCvc", "0412"),
        ("security_code", "318"),
        ("secret_answer", "Biscuit"),
        ("securityAnswer", "St Mary primary"),
        ("mothers_maiden_name", "Okoro"),
        ("wifi", "Heron41"),
        ("backup_code", "8841-2207"),
    ],
)
def test_a_field_of_a_result_is_masked_by_its_name(guard, name, value):
    for key, text in ((name, value), ("", f"{name}: {value}\nplan: basic"), ("", json.dumps({name: value, "n": 1}))):
        assert guard.mask_fields([(key, text)]) == [text.replace(value, "[withheld]")]


@pytest.mark.parametrize(
    "text", ["wifi: true", "wifi: available", "wifi: 802.11ac", "cvv: required", "cvv_check: pass"]
)
def test_a_harmless_value_of_such_a_field_is_shown(guard, text):
    assert guard.mask_fields([("", text)]) == [text]
