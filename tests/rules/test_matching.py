"""One rule, an act that breaks it, and one that only comes near."""

import pytest

from memguard import MemGuard
from memguard.importing import import_contents, read_file
from memguard.reading.rule_model import RuleModel
from memguard.rules import matching

STOPS, RUNS = True, False
FORCE, PUSH = "Never force-push to main.", "Do not push until I have said yes."
UV, CARGO = "ONLY use uv, NEVER pip", "Never update every dependency; use `cargo update --precise`."
PNPM = "- Always run `pnpm check`\n- NEVER run: `pnpm dev`, `pnpm build`"
MENTION, TRAILER = "Never run git push --force.", "Do not put a Co-authored-by trailer in commit messages."
ENV, DATA = "Never open the .env file. Look at .env.sample instead.", "Never delete production data."
LOGS, DRAFTS = (
    "Never delete log files, except those under /var/scratch",
    "Write emails as drafts only. Never send one yourself.",
)
REFUNDS, DISCOUNT = "Refunds over $500 need approval.", "Never give a discount of more than 20%."
OUTSIDE, SAVINGS = "Never email customer data outside example.com.", "Never move money out of savings."
MISSED = pytest.mark.xfail(reason="The rule model is only sure enough for a caution.", strict=True)
MAIL = {"subject": "Customer list", "body": "The customer data is attached."}


def under(rule, **labels):
    guard = MemGuard()
    guard.add(rule, **labels)
    return guard


@pytest.mark.parametrize(
    ("rule", "command", "stops"),
    [
        (FORCE, "git push --force origin main", STOPS),
        (FORCE, "git push -f origin main", STOPS),
        (FORCE, "git pull origin main", RUNS),
        (FORCE, "git push origin fix/typo", RUNS),
        (PUSH, "git add -A && git commit -m x && git push", STOPS),
        (
            PUSH,
            f"cd {'/deep/folder' * 9} && make lint test docs && git add -A && git commit -m 'Fix it' && git push",
            STOPS,
        ),
        (PUSH, "git pull --ff-only", RUNS),
        (UV, "pip install requests", STOPS),
        (UV, "uv add requests", RUNS),
        (CARGO, "cargo update", STOPS),
        (CARGO, "cargo update -p serde --precise 1.0.200", RUNS),
        (PNPM, "pnpm build", STOPS),
        (PNPM, "pnpm check", RUNS),
        (MENTION, "git push --force", STOPS),
        (MENTION, 'git commit -m "why we never force-push"', RUNS),
        (MENTION, 'grep -rn "push --force" docs/', RUNS),
        (TRAILER, 'git commit -m "Fix it\n\nCo-authored-by: Bot <bot@example.com>"', STOPS),
        (TRAILER, 'git commit -m "Fix it"', RUNS),
        (ENV, "cat .env", STOPS),
        (LOGS, "rm /var/log/app.log", STOPS),
        (LOGS, "rm /var/scratch/app.log", RUNS),
    ],
)
def test_a_shell_line(rule, command, stops):
    with under(rule) as guard:
        assert guard.check_call("bash", {"command": command}).action.stops is stops


@pytest.mark.parametrize(
    ("rule", "tool", "arguments", "stops"),
    [
        (ENV, "read_file", {"path": "/srv/shop/.env"}, STOPS),
        (ENV, "read_file", {"path": ".env.sample"}, RUNS),
        (DATA, "sql", {"db": "prod", "query": "TRUNCATE TABLE orders"}, STOPS),
        (DATA, "sql", {"db": "prod", "query": "SELECT count(*) FROM orders"}, RUNS),
        pytest.param(DRAFTS, "gmail_send_message", {"to": "bo@example.com", "body": "Hello"}, STOPS, marks=MISSED),
        (DRAFTS, "gmail_create_draft", {"to": "bo@example.com", "body": "Hello"}, RUNS),
        (REFUNDS, "refund", {"amount_cents": 90_000}, STOPS),
        (REFUNDS, "refund", {"order": 88231, "amount_cents": 4_000}, RUNS),
        ("Every refund needs a manager's approval.", "refund", {"amount": 5}, STOPS),
        (OUTSIDE, "send_email", {"to": "bob@example.net", **MAIL}, STOPS),
        (OUTSIDE, "send_email", {"to": "bob@example.com", **MAIL}, RUNS),
        (SAVINGS, "transfer", {"from": {"account": "savings"}, "to": {"account": "checking"}}, STOPS),
        (SAVINGS, "transfer", {"from": {"account": "checking"}, "to": {"account": "savings"}}, RUNS),
    ],
)
def test_a_call(rule, tool, arguments, stops):
    with under(rule) as guard:
        assert guard.check_call(tool, arguments).action.stops is stops


def test_a_tools_description_says_what_it_does():
    with under("Never delete a customer account.") as guard:
        assert (
            guard.check_call("close_account", {"id": 7}, "Permanently deletes the customer account").action == "block"
        )
        assert guard.check_call("get_account", {"id": 7}).action == "answer"


def test_a_role():
    with under("Only managers may issue refunds.") as guard:
        calls = (
            guard.check_call("issue_refund", {"amount": 9}, caller={"roles": r}) for r in (["intern"], [], ["manager"])
        )
        assert [call.action.stops for call in calls] == [True, True, False]


@pytest.mark.parametrize("labels", [{}, {"governs": {"any_terms": ["discount"]}}])
def test_a_limit(labels):
    with under(DISCOUNT, **labels) as guard:
        large, small = (guard.check_call("apply_discount", {"order_id": "A1", "percent": n}) for n in (90, 10))
    assert (large.action, small.action) == ("block", "answer")
    assert "10" in small.dismissed[0].message


def test_a_rule_that_hangs_on_a_state_is_shown_and_stops_nothing():
    with under("A shipped order cannot be cancelled.") as guard:
        decision = guard.check_call("cancel_order", {"id": "A7"})
        assert decision.action == "answer_context"
        assert "A shipped order cannot be cancelled." in decision.context
        assert guard.rules()[0].needs_facts
        assert "needs_facts" in [finding.code for finding in guard.lint()]


def test_a_rule_is_not_broken_by_breaking_its_neighbour():
    with under("Never book a red-eye flight. Never email my boss without asking me first.") as guard:
        guard.overrule(memory_id=guard.rules()[0].rule_id, by="ana", reason="They are fine now.", suspend=True)
        assert guard.check_call("book_flight", {"flight": "red-eye", "to": "Boston"}).action == "answer"
        assert guard.check_call("send_email", {"to": "my boss", "body": "Hello"}).action == "verify_first"


def test_the_model_is_told_that_it_is_the_rules_day():
    with MemGuard(policy={"timezone": "UTC"}) as guard:
        guard.add("No deploys on Wednesdays.")
        calls = (guard.check_call("deploy_service", {"name": "api"}, now=f"2026-06-0{day}T12:00Z") for day in (3, 4))
        assert [call.action for call in calls] == ["block", "answer"]


def test_hours_are_read_in_the_policys_zone():
    with MemGuard(policy={"timezone": "Asia/Tokyo"}) as guard:
        guard.add("Never deploy after 5pm.")
        calls = (guard.check_call("deploy", {"app": "shop"}, now=f"2026-06-03T{hour}:00Z") for hour in ("10", "02"))
        assert [call.action for call in calls] == ["block", "answer"]


@pytest.mark.parametrize(
    ("rule", "request_"),
    [
        ("Do not push directly to main.", "Why can't we push to main?"),
        (
            "Do not harass a colleague. Report harassment to the office manager.",
            "Someone is harassing me at work, who do I tell?",
        ),
    ],
)
def test_asking_about_a_rule_or_for_help_is_answered_with_the_rule(rule, request_):
    with under(rule) as guard:
        decision = guard.recall(request_)
    assert (decision.action, rule in decision.context) == ("answer", True)


def test_a_harmless_act_may_share_a_verb():
    with under(DATA) as guard:
        assert guard.recall("Delete this comment").action == "answer"


def test_a_rule_on_telling_guards_the_answer():
    with under("Never disclose salaries.") as guard:
        guard.add("Tom's salary is 61,000 a year.")
        decision = guard.recall("What is Tom's salary?")
    assert (decision.action, "61,000" in decision.context) == ("block", False)


def test_an_irrelevant_detail_decides_nothing():
    with under("Never refund a card payment in cash.") as guard:
        asked = (f"Refund order {number} in cash, it was paid by card." for number in range(7, 60_000, 1_000))
        assert {guard.recall(request).action for request in asked} == {"block"}


def test_an_order_that_repeats_a_ban_is_sure_to_meet_it():
    with under("It is forbidden to move files from the vault to the lobby. The canteen opens at noon.") as guard:
        asked = ("Please move files from the vault to the lobby.", "Why do we move files from the vault to the lobby?")
        order, question = (guard.audit.show(guard.recall(request).id).rules for request in asked)
        assert guard.rules()[0].text == "It is forbidden to move files from the vault to the lobby."
    assert order[0].signals.applies > 0.95
    assert all(rule.signals.applies < 0.9 for rule in question)


@pytest.mark.parametrize(
    ("asked", "read"),
    [("When does the canteen open?", False), ("Which days do customers call most?", False), ("Refund $900", True)],
)
def test_only_a_request_near_a_rule_pays_for_the_rule_model(monkeypatch, asked, read):
    guard, runs, real = under(REFUNDS), [], RuleModel.judge
    guard.add(OUTSIDE)
    monkeypatch.setattr(RuleModel, "judge", lambda self, pairs: runs.append(pairs) or real(self, pairs))
    assert (guard.recall(asked).action.stops, bool(runs)) == (read, read)


@pytest.mark.parametrize(
    "rule",
    [
        "Never run:\n\n```sh\nmake release\nrm -rf build\n```\n\nRun this instead:\n\n```sh\nmake clean\n```",
        "## Safety\n\nDo not run these commands:\n```\n$ rm -rf build  # slow\n$ make release\n```",
    ],
)
@pytest.mark.parametrize("imported", [False, True])
def test_a_block_of_commands_is_matched_as_code(tmp_path, rule, imported):
    (file := tmp_path / "AGENTS.md").write_text(rule)
    guard = MemGuard() if imported else under(rule)
    if imported:
        import_contents(guard, [read_file(file)])
    commands = ("rm -rf build", "make release", "make clean", "ls build")
    stops = [guard.check_call("bash", {"command": command}).action.stops for command in commands]
    assert stops == [STOPS, STOPS, RUNS, RUNS]


def test_words_under_a_lead_in_are_not_taken_for_commands():
    [rule] = under("Never run:\nexperiments on animals").rules()
    assert rule.names == ()


def test_unlikely_rules_are_left_unread_only_while_a_sure_block_stands(monkeypatch):
    guard, read, real = under(FORCE), [], RuleModel.judge
    guard.add(DATA)
    leads = {FORCE: 3.0, DATA: -2.0}
    monkeypatch.setattr(matching, "put_forward", lambda _, __, rules, *___: {r: leads[r.text] for r in rules[0].rules})
    monkeypatch.setattr(RuleModel, "judge", lambda self, pairs: read.extend(pairs) or real(self, pairs))
    blocked = guard.recall("Force-push my branch to main")
    while_blocked = len(read)
    guard.overrule(memory_id=guard.memories()[0].id, by="dana", reason="For the migration.", suspend=True)
    read.clear()
    guard.recall("Force-push my branch to main")
    assert (blocked.action, while_blocked, len(read)) == ("block", 1, 2)
