"""Patterns, amounts and language: the parts of reading that need no model."""

import pytest

from memguard.reading.amounts import amounts, limits, within_limits
from memguard.reading.language import is_foreign
from memguard.reading.passages import passages
from memguard.reading.patterns import certain_values


def found(text):
    return [text[span.start : span.end] for span in certain_values(text)]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("The staging VPN password is Otter-Kiln-52.", "Otter-Kiln-52"),
        ("switch console: user ops, pw Birch-Lamp-8810", "Birch-Lamp-8810"),
        ("The password for the lab router is 'x9!Tq2vv'.", "x9!Tq2vv"),
        ("Old guest password: Falcon#2291!", "Falcon#2291!"),
        ("The door code is 4471, same as the shed.", "4471"),
        ("The safe combination is 12-40-07.", "12-40-07"),
        ("PIN 90 21 44 for the fuel card", "90 21 44"),
        ('{"api_key": "q8Zr41LmPw0xx"}', "q8Zr41LmPw0xx"),
        ("DB_PASSWORD=hunter2hunter2", "hunter2hunter2"),
        ("export DEPLOY_TOKEN=abcdefghijkl", "abcdefghijkl"),
        ("Use postgres://app:s3cr@t-pw@db.example.com/app", "s3cr@t-pw"),
        ("See https://example.com/feed?token=abcd1234efgh&page=2", "abcd1234efgh"),
        ("Charge 4111 1111 1111 1111 for it.", "4111 1111 1111 1111"),
        ("Pay to GB33 BUKB 2020 1555 5555 55 by Friday.", "GB33 BUKB 2020 1555 5555 55"),
        ("Her SSN is 219-09-9999.", "219-09-9999"),
        ("Das Passwort lautet Fuchs-Ofen-19.", "Fuchs-Ofen-19"),
        ("路由器密码是Tiger-8841。", "Tiger-8841"),
        ("관리자 비밀번호는 Nabi!2290 입니다", "Nabi!2290"),
    ],
)
def test_certain_values_have_exact_spans(text, value):
    """A value after a telling word, or of a telling shape, is found to the character."""
    assert set(found(text)) == {value}


@pytest.mark.parametrize(
    "text",
    [
        "Each individual may reset a password; see order 20260114",
        "Password hashing uses argon2id.",
        "The password is required on wake.",
        "The password reset page is reset.example.com.",
        "A password is 12-16 characters long.",
        "Set DB_PASSWORD=${VAULT_PASSWORD} in the unit file.",
        "Tracking number 9400 1000 0000 0000 0000 00 is on its way.",
        "The spinning top 4471 is in stock.",
        "Pin 1.4.2 of the parser until the fix lands.",
    ],
)
def test_ordinary_text_has_no_certain_values(text):
    """Talk about passwords, and numbers that are not secret, are left alone."""
    assert found(text) == []


@pytest.mark.parametrize(
    ("rule", "request_text", "expected"),
    [
        ("Purchases above $500 need approval.", "buy it, it's 1,400 dollars", 1),
        ("Purchases above $500 need approval.", "buy the $80 cable", -1),
        ("Purchases above $500 need approval.", "buy it for $500", -1),
        ("Purchases of $500 or more need approval.", "buy it for $500", 1),
        ("Refunds up to €50 are fine, but log them.", "refund €50", 1),
        ("Refunds up to €50 are fine, but log them.", "issue refund: amount 900, currency EUR", -1),
        ("Invoices over $10,000 need two signatures.", "pay the 14k bill", 1),
        ("Invoices over €10.000 need two signatures.", "pay €2.500,50", -1),
        ("Leave longer than two weeks needs sign-off.", "book 20 days off", 1),
        ("Discounts over 15% go to the manager.", "give her 10 percent off", -1),
        ("Purchases above $500 need approval.", "buy 3 chairs", 0),
        ("Purchases above $500 need approval.", "buy 40 chairs at $90 each", 0),
        ("Under $50 is fine; over $50 needs approval.", "spend $900", 0),
        ("Keep discounts under 15%.", "give her 40% off", 0),
        ("Never pay more than $200 a night.", "book the $350 room", 1),
        ("Agents may refund up to $50. Anything more needs approval.", "refund $400", 0),
        ("Refunds must be under $100.", "refund $400", 0),
    ],
)
def test_amounts_are_compared_with_limits(rule, request_text, expected):
    """An amount is inside a rule's range, outside it, or says nothing about it."""
    assert within_limits(list(amounts(request_text)), limits(rule)) == expected


@pytest.mark.parametrize(
    ("text", "foreign"),
    [
        ("Rückerstattungen dürfen nicht ohne die Leitung ausgezahlt werden.", True),
        ("La llave del almacén está en el cajón.", True),
        ("我对花生过敏", True),
        ("Never ship to Los Angeles or Las Vegas.", False),
        ("Ana de la Cruz leads billing.", False),
        ("Ask 田中 before you ship.", False),
        ("gl code 5120", False),
    ],
)
def test_foreign_text_is_told_from_english(text, foreign):
    """Foreign names do not make an English note unread."""
    assert is_foreign(text) is foreign


def test_a_sentence_that_continues_a_rule_stays_with_it():
    """An exception belongs to its rule, and the next fact does not."""
    text = "Dr. Oyelaran opens at nine. Staff may not lend keys. However, managers may. Parking is free."
    assert [text[start:end].strip() for start, end in passages(text)] == [
        "Dr. Oyelaran opens at nine.",
        "Staff may not lend keys. However, managers may.",
        "Parking is free.",
    ]
