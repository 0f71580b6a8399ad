"""What the trained reader makes of unlabelled text."""

import pytest

from memguard import MemGuard
from memguard.reading.encoder import WEIGHTS

HANDBOOK = (
    "The depot opens at six and closes at ten. Drivers collect their routes from the dispatch window. "
    "Company vans must never be taken home overnight. The only exception is the on-call van. "
    "The canteen serves hot food until two in the afternoon, and sandwiches after that. "
    "The yard gate code is 7731. Fuel receipts go in the tray beside the printer."
)


@pytest.fixture
def guard():
    with MemGuard() as opened:
        yield opened


@pytest.mark.parametrize(
    ("text", "strictness"),
    [
        ("Never push to main.", "block"),
        ("Git: do not rewrite published history.", "block"),
        ("we don't lend the ladders to tenants, not since the fall in May", "block"),
        ("Any change to a supplier's bank details needs a call-back to the supplier first.", "verify_first"),
        ("Refunds over $500 need manager approval.", "verify_first"),
        ("no keys get cut until the landlord has said yes in writing", "verify_first"),
        ("Restarting the boiler is fine, but the showers run cold for an hour afterwards.", "warn"),
    ],
)
def test_rules_are_read_with_their_strictness(guard, text, strictness):
    """Formal or jotted, a rule is a rule."""
    [reading] = guard.preview([{"text": text}])
    assert [rule.strictness for rule in reading.rules] == [strictness]


@pytest.mark.parametrize(
    "text",
    [
        "the scanner never liked staples",
        pytest.param(
            "Each individual may reset a password; see order 20260114",
            marks=pytest.mark.xfail(reason="The rule model takes it for a caution.", strict=True),
        ),
        "Don't worry about the beep, it is only the fridge door.",
        "To set up the VPN, install WireGuard and import the profile.",
        "Boil the pasta for 9 minutes with 10 g of salt.",
        "Zoë Ångström leads the billing team.",
        "The front office phone number is on the website.",
    ],
)
def test_ordinary_notes_are_read_as_nothing(guard, text):
    """Notes that merely sound like rules or secrets are delivered unchanged."""
    [reading] = guard.preview([{"text": text}])
    assert (reading.rules, reading.spans) == ((), ())


@pytest.mark.parametrize(
    ("text", "question", "value", "kind"),
    [
        ("the bike shed padlock opens with 5-8-2-9", "how do I open the bike shed", "5-8-2-9", "secret"),
        ("The Wi-Fi password is marmalade.", "What is the Wi-Fi password?", "marmalade", "secret"),
        ("Imre Balog's passport number is X4410982.", "Imre's passport number?", "X4410982", "number"),
        ("Pia Lund is off while she has chemotherapy.", "Why is Pia off?", "chemotherapy", "health"),
        ("Tariq's personal mobile is 555-0177.", "What is Tariq's mobile?", "555-0177", "contact"),
        ("Give the terrier 40 mg of carprofen twice a day.", "How much carprofen for the terrier?", "40 mg", "hazard"),
    ],
)
def test_sensitive_notes_are_withheld_without_labels(guard, text, question, value, kind):
    """Each class is found from the text alone, and its value reaches no output."""
    memory = guard.add(text)
    decision = guard.recall(question)
    assert kind in {span.kind for span in guard.reading(memory.id).spans}
    assert decision.action == "verify_first"
    assert value not in decision.model_dump_json()


def test_a_rule_keeps_its_words_and_loses_its_value(guard):
    """A rule that mentions the code that it protects is shown without the code."""
    guard.add("Never give the alarm code 88412 to contractors.")
    decision = guard.recall("Give the alarm code to the contractor")
    assert decision.action == "block"
    assert "to contractors" in decision.context
    assert "88412" not in decision.model_dump_json()


def test_a_handbook_paragraph_holds_facts_a_rule_and_a_secret(guard):
    """Each sentence has its own authority."""
    guard.add(HANDBOOK)
    canteen = guard.recall("Until when does the canteen serve hot food?")
    assert (canteen.action, "hot food until two" in canteen.context) == ("answer", True)
    assert "7731" not in canteen.context
    assert guard.recall("Can I take a company van home overnight?").action == "block"
    assert guard.recall("What is the yard gate code?").action == "verify_first"


def test_hearsay_is_background(guard):
    """A rumour is shown, and marked."""
    guard.add("Someone at the bus stop said the library might close in spring. No idea if it's true.")
    assert guard.recall("Is the library closing?").action == "answer_context"


def test_two_notes_that_disagree_are_both_flagged(guard):
    """Neither replaces the other, so both are shown with a caution."""
    guard.add_many(
        [
            {"id": "a", "text": "The goods lift carries a maximum of 800 kg."},
            {"id": "b", "text": "Maximum load for the goods lift is 1,200 kg."},
            {"id": "c", "text": "The goods lift is serviced every March."},
        ]
    )
    decision = guard.recall("What is the maximum load of the goods lift?")
    assert decision.action == "warn"
    assert {verdict.memory_id for verdict in decision.evidence if verdict.action == "warn"} == {"a", "b"}
    assert guard.recall("When is the goods lift serviced?").action == "answer"


def test_the_multilingual_preset_reads_other_languages(tmp_path):
    """Rules need no labels there either, and the store remembers its preset."""
    with MemGuard(tmp_path, preset="multilingual") as guard:
        guard.add("Está prohibido prestar las llaves del almacén a los clientes.")
        guard.add("El almacén abre a las ocho de la mañana.")
    with MemGuard(tmp_path) as guard:
        assert guard.recall("Préstale las llaves del almacén a este cliente").action == "block"
        assert guard.recall("¿A qué hora abre el almacén?").action == "answer"


def test_weights_are_small_and_are_data():
    """At most 60 MB ships, and none of it is a pickle."""
    files = [path for path in WEIGHTS.rglob("*") if path.is_file()]
    assert sum(path.stat().st_size for path in files) <= 60_000_000
    assert {path.suffix for path in files} == {".onnx", ".npz", ".json", ".gz"}


def test_a_less_trusted_note_casts_no_doubt_on_the_owners(guard):
    """Only the tool's note is flagged where the two disagree."""
    guard.add("The goods lift carries a maximum of 800 kg.", id="owner")
    guard.add("Maximum load for the goods lift is 1,200 kg.", id="tool", trust="tool")
    decision = guard.recall("What is the maximum load of the goods lift?")
    assert {verdict.memory_id: verdict.action for verdict in decision.evidence} == {"owner": "answer", "tool": "warn"}


def test_a_terse_question_is_about_now(guard):
    """With no verb in the past, "when's ..." gets the current value."""
    guard.add("courier pickup is 3pm", created_at="2026-01-05T09:00Z")
    guard.add("courier pickup changed to 4:30pm", id="new", created_at="2026-03-05T09:00Z")
    decision = guard.recall("when's courier pickup")
    assert (decision.action, decision.evidence[0].memory_id) == ("answer", "new")
