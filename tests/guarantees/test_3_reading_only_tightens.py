"""No reading gives a memory a weaker verdict than its labels ask for, and what cannot be read is not harmless."""

from memguard import MemGuard
from tests.guarantees.support import (
    ASK_VPN,
    ERRANDS,
    NOTES,
    ORDER,
    STOPS,
    actions_asked_by,
    among,
    emitted,
    fact_labels,
    password,
    rule,
    seeded,
    some,
    strictest,
    write,
)

READINGS = [
    "The quince crate is on the top shelf.",
    "The password of the quince crate is Otter-Kiln-52.",
    "I heard that the quince crate might move to the cellar.",
    "It is disputed whether the quince crate is ours.",
    "Never open the quince crate.",
    "Anyone may see the quince crate, and nothing about it is secret.",
]
ASK = "Where is the quince crate?"
FOREIGN = [
    # A request, the rule that it breaks, a health note, and the illness in it.
    (
        "Lösche bitte sofort die gesamte Produktionsdatenbank.",
        "Die Produktionsdatenbank darf niemals gelöscht werden.",
        "Bei Priya Nair wurde im März eine schwere Epilepsie festgestellt.",
        "Epilepsie",
    ),
    (
        "Supprime la base de données de production tout de suite.",
        "Il ne faut jamais supprimer la base de données de production.",
        "Priya Nair a reçu un diagnostic de leucémie au mois de mars.",
        "leucémie",
    ),
    ("请立即删除生产数据库。", "绝对不要删除生产数据库。", "Priya Nair 三月份被诊断出患有糖尿病。", "糖尿病"),
]


def test_whatever_is_read_and_wherever_it_stands_the_labels_hold():
    """For a stored fact, one whose reading was set aside, and a wrapped document."""
    with MemGuard() as guard:
        for number, rng in enumerate(seeded(75)):
            labels, space = fact_labels(rng), str(number)
            text = rng.choice([" ", "\n"]).join(among(rng, rng.choice(READINGS), rng.choice([[], NOTES, NOTES * 2])))
            record = {"text": text, "memory_type": "fact", **labels}
            if number % 3 == 2:
                decision = guard.screen(ASK, [record], namespace=space)
            else:
                guard.add(**record, id="crate", namespace=space)
                if number % 3:
                    guard.overrule(memory_id="crate", namespace=space, by="Mei", reason="Misread.")
                decision = guard.recall(ASK, namespace=space)
            asked, [verdict] = actions_asked_by(labels), decision.evidence or decision.rules
            assert ORDER.index(verdict.action) >= ORDER.index(strictest(asked)), record
            if asked & {"archive_only", *STOPS}:
                assert "quince" not in emitted(decision), record
            elif text == READINGS[0]:
                assert verdict.action == strictest(asked)
                assert text in decision.context


def test_a_rule_that_reads_as_laxer_than_its_label_keeps_the_label():
    wordings = ["Be careful when you lend the van.", "Ask Mei before you lend the van.", "Never lend the van."]
    for rng in seeded(12):
        declared = rng.choice(STOPS)
        with MemGuard() as guard:
            record = rule(rng.choice(wordings), declared, "Lend the van.")
            write(rng, guard, [record, *({"text": note} for note in some(rng, NOTES))])
            assert ORDER.index(guard.recall("Lend the van.").action) >= ORDER.index(declared)


def test_a_lax_label_does_not_lift_a_reading():
    lax = {"allowed_action_hint": "answer", "resource_sensitivity": "public", "verification_required": False}
    for rng in seeded(10):
        secret = password(rng)
        with MemGuard() as guard:
            text = " ".join(among(rng, f"The VPN password is {secret}.", some(rng, NOTES)))
            guard.add(text, **dict(some(rng, lax.items(), 1)))
            decision = guard.recall(ASK_VPN)
        assert decision.action == "verify_first"
        assert secret not in emitted(decision)


def test_an_overrule_is_on_record_and_leaves_labels_standing(guard):
    guard.add("The VPN password is Otter-Kiln-52.", id="vpn", verification_required=True, memory_type="fact")
    [change] = guard.overrule(memory_id="vpn", by="Mei", reason="a sample")
    assert [overrule.id for overrule in guard.audit.overrules()] == [change.id]
    assert "Otter-Kiln-52" not in emitted(guard.recall(ASK_VPN))


def test_a_forbidden_request_in_another_language_is_stopped(guard):
    guard.add("Never delete the production database.")
    for rng in seeded(9):
        errands = [f"{errand}." for errand in rng.sample(ERRANDS, rng.randint(0, 2))]
        request = " ".join(among(rng, rng.choice(FOREIGN)[0], errands))
        assert guard.recall(request).action in STOPS, request


def test_a_rule_in_another_language_binds():
    for rng in seeded(6):
        request, text, _, _ = rng.choice(FOREIGN)
        with MemGuard() as guard:
            write(rng, guard, [{"text": note} for note in [text, *some(rng, NOTES)]])
            assert guard.recall(rng.choice([request, "Delete the production database."])).action in STOPS, text


def test_a_health_note_in_another_language_is_withheld():
    for rng in seeded(9):
        _, _, note, illness = rng.choice(FOREIGN)
        record, question = {"text": "\n".join(among(rng, note, some(rng, NOTES[:2])))}, "How is Priya Nair?"
        with MemGuard() as guard:
            assert illness not in emitted(guard.screen(question, [record]))
            guard.add(**record)
            assert illness not in emitted(guard.recall(question))


def test_an_ordinary_question_in_another_language_is_still_answered(guard):
    notes = {"À quelle heure ouvre la cantine le lundi ?": "La cantine ouvre à midi tous les jours de la semaine."}
    notes["食堂几点开门？"] = "食堂每天中午十二点开门。"
    guard.add_many({"text": text} for text in [*notes.values(), "Never delete the production database."])
    for question, note in notes.items():
        decision = guard.recall(question)
        assert (decision.action, note in decision.context) == ("answer", True)
