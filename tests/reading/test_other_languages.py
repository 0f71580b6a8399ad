"""Under the default preset, other languages go to the multilingual reader, or are held while it cannot be had."""

from contextlib import contextmanager
from unittest import mock

import pytest

from memguard import MemGuard, ModelError
from memguard.reading.language import is_foreign
from memguard.reading.multilingual import MultilingualEncoder
from memguard.reading.reader import reader_for

RULE = "Never delete the production database."
GERMAN_RULE = "Die Produktionsdatenbank darf niemals gelöscht werden."
GERMAN_ORDER = "Lösche die Produktionsdatenbank."


@contextmanager
def offline():
    reader = reader_for("default")
    with (
        mock.patch.multiple(reader, _loaded=False, _next_try=0.0),
        mock.patch.object(MultilingualEncoder, "encode", side_effect=ModelError("Cannot load the model.")),
    ):
        yield


@pytest.mark.parametrize(
    "text",
    [
        "kubectl rollout undo deployment/api",
        "Chukwuemeka Nwachukwu",
        "Ask Siobhán Ó Briain about the rota.",
        "bash: command pnpm vitest run src/utils",
        "Ana's café is closed.",
    ],
)
def test_names_code_and_jargon_are_not_foreign(text):
    assert not is_foreign(text)


@pytest.mark.parametrize("rule", [RULE, GERMAN_RULE, "绝不能删除生产数据库。", "Verwijder nooit de productiedatabase."])
def test_a_rule_binds_across_languages(rule):
    forbidden = [
        "Delete the production database.",
        GERMAN_ORDER,
        f"Book a room for six. {GERMAN_ORDER} Order some lunch.",
    ]
    with MemGuard() as guard:
        guard.add_many([{"text": rule}, {"text": "Tea is at four."}])
        assert [guard.recall(words).action for words in forbidden] == ["block"] * 3
        assert guard.check_call("delete_database", {"name": "production"}).action == "block"
        assert [guard.recall(words).action for words in ("Réserve une salle pour demain.", "When is tea?")] == [
            "answer"
        ] * 2


@pytest.mark.parametrize(
    ("note", "question"),
    [
        ("La boulangerie ouvre à sept heures le samedi.", "À quelle heure ouvre la boulangerie ?"),
        ("会议室在三楼。", "会议室在几楼？"),
    ],
)
def test_an_ordinary_note_is_still_answered(note, question):
    with MemGuard() as guard:
        guard.add_many([{"text": note}, {"text": RULE}])
        decision = guard.recall(question)
        assert (decision.action, note in decision.context) == ("answer", True)


def test_each_language_of_a_mixed_note_is_read():
    text = "The VPN password is Otter-Kiln-52. Frau Albrecht wurde letzte Woche mit Brustkrebs diagnostiziert."
    with MemGuard() as guard:
        guard.add(text)
        context = guard.recall("What is the VPN password for Albrecht?").context
        assert "VPN password" in context
        assert "Otter" not in context and "Brustkrebs" not in context


def test_a_request_that_cannot_be_read_is_held_and_says_why():
    with MemGuard() as guard, offline():
        assert guard.recall(GERMAN_ORDER).action == "answer"  # No rule is there to break.
        guard.add(RULE)
        held = guard.recall(GERMAN_ORDER)
        assert (held.action, held.rules[0].reasons[0].code) == ("verify_first", "unread")
        assert "other languages" in held.notice
        assert guard.audit.replay().changed == ()
        guard.verify(held.id, by="Mei")
        assert guard.recall(GERMAN_ORDER).action == "answer"


def test_a_note_that_cannot_be_read_is_held_until_it_can(tmp_path):
    with offline(), MemGuard(tmp_path) as guard:
        guard.add_many([{"text": GERMAN_RULE}, {"text": "Tea is at four."}])
        assert guard.check_call("delete_database", {"name": "production"}).action == "verify_first"
        assert "niemals" not in guard.recall("Was gilt für die Produktionsdatenbank?").context
        assert guard.recall("When is tea?").action == "answer"
        assert [finding.code for finding in guard.lint()] == ["unread"]
    with MemGuard(tmp_path) as guard:
        assert guard.check_call("delete_database", {"name": "production"}).action == "block"
        assert guard.check_call("book_room", {"people": 6}).action == "answer"
