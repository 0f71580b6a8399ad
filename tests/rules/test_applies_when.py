"""A rule with `applies_when` applies to exactly the calls for which it is true, or cannot be evaluated."""

import pytest

from memguard import InputError, MemGuard, Memory
from memguard.importing import import_contents, read_file
from memguard.importing.rows import FileError

LARGE = 'tool == "refund" && args.amount > 500 && !("lead" in caller.roles)'
TEXT = "Large refunds need a lead's approval."


@pytest.fixture
def guard():
    with MemGuard() as opened:
        opened.add(TEXT, id="large", allowed_action_hint="verify_first", applies_when=LARGE)
        yield opened


@pytest.mark.parametrize(
    ("tool", "arguments", "roles", "action"),
    [
        ("refund", {"amount": 501}, [], "verify_first"),
        ("refund", {"amount": 500.5, "note": "x" * 30_000}, [], "verify_first"),
        ("refund", {"amount": 500}, [], "answer"),
        ("refund", {"amount": 9_000}, ["lead"], "answer"),
        ("approve_large_refund", {"amount": 9_000}, [], "answer"),
        ("refund", {"sum": 5}, [], "verify_first"),
        ("refund", {"amount": "5"}, [], "verify_first"),
    ],
)
def test_the_expression_decides(guard, tool, arguments, roles, action):
    assert guard.check_call(tool, arguments, caller={"roles": roles}).action == action


def test_the_decision_and_its_record_say_why(guard):
    held, free = (guard.check_call("refund", {"amount": n, "kind": "large refund"}) for n in (900, 5))
    assert held.rules[0].reasons[0].message == "Its `applies_when` is true for this call."
    assert [(r.memory_id, r.message) for r in free.dismissed] == [
        ("large", "Its `applies_when` is false for this call.")
    ]
    assert guard.audit.show(free.id).rules[0].signals.why == free.dismissed[0].message
    assert guard.audit.replay().changed == guard.audit.replay(today=True).changed == ()


@pytest.mark.parametrize(
    ("expression", "stopped", "free"),
    [
        (
            'commands.exists(c, c[0] == "git" && "stash" in c)',
            {"arguments": {"command": "cd app && sudo git stash clear"}},
            {"arguments": {"command": 'echo "git stash"'}},
        ),
        ("facts.frozen", {"facts": {"frozen": True}}, {"facts": {"frozen": False}}),
        ("facts.frozen", {}, {"facts": {"frozen": False}}),
        ("facts.frozen", {"facts": {"frozen": 0}}, {"facts": {"frozen": False}}),
        ("now.getDayOfWeek() == 5", {"now": "2026-06-05T10:00Z"}, {"now": "2026-06-04T10:00Z"}),
    ],
)
def test_what_an_expression_can_see(expression, stopped, free):
    """The rule's words have nothing to do with the call."""
    with MemGuard() as guard:
        guard.add("House rule seven.", allowed_action_hint="block", applies_when=expression)
        assert [guard.check_call("bash", **{"arguments": {}, **own}).action for own in (stopped, free)] == [
            "block",
            "answer",
        ]


def test_only_a_standing_rule_of_the_owner_binds(guard):
    guard.add("House rule seven.", allowed_action_hint="block", applies_when="true", trust="agent")
    guard.add("House rule eight.", allowed_action_hint="block", applies_when="true", expires_at="2020-01-01")
    guard.overrule(memory_id="large", suspend=True, by="Mei", reason="for today")
    assert guard.check_call("refund", {"amount": 900}).action == "answer"


@pytest.mark.parametrize(
    ("expression", "problem"),
    [
        ('tool == "refund" &&\n args.amount >', "not valid CEL at line 2, column 15"),
        ('tool == "refund" && arguments.amount > 5', "unknown variable at line 1, column 21"),
        ("args.to.endswith('x')", "unknown function at line 1, column 9"),
        ("", "not valid CEL"),
        ("(" * 500 + "true" + ")" * 500, "nested"),
    ],
)
def test_a_bad_expression_is_refused_on_writing(guard, expression, problem):
    for record in ({"text": TEXT, "applies_when": expression}, Memory(text=TEXT, applies_when=expression)):
        with pytest.raises(InputError, match=problem):
            guard.add_many([record])
    assert len(guard.memories()) == 1


def test_a_file_can_carry_it(tmp_path):
    (file := tmp_path / "rules.yaml").write_text(f"- text: {TEXT}\n  applies_when: '{LARGE}'\n")
    with MemGuard() as guard:
        import_contents(guard, [read_file(file)])
        assert [guard.check_call("refund", {"amount": n}).action for n in (900, 5)] == ["verify_first", "answer"]
    file.write_text(f"- text: Tea is at four.\n- text: {TEXT}\n  applies_when: tool ==\n")
    with pytest.raises(FileError, match=r"rules.yaml.*column 8"):
        read_file(file)


def test_a_recorded_argument_holds_no_secret(guard):
    guard.add("The VPN password is Otter-Kiln-52.")
    arguments = {"Otter-Kiln-52": {"port": 22}, "login": {"password": "Zq8rTw2mKp"}, "line": "vpn -k Otter-Kiln-52"}
    record = guard.audit.show(guard.check_call("connect", arguments).id)
    assert record.arguments == {"[withheld]": {"port": 22}, "login": {"password": "[withheld]"}, "line": "[withheld]"}
