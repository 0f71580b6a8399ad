"""An approval covers that act or value, for that caller, once."""

import random
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import ToolRetryMiddleware
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from langchain_memguard import MemGuardMiddleware
from memguard import MemGuard, MemGuardError
from tests.guarantees.support import (
    ASK_VPN,
    CALLERS,
    GREETING,
    among,
    nested,
    password,
    rule,
    run_agent,
    seeded,
    shuffled,
    some,
    tool_named,
    write,
)
from tests.langchain_integration.scripting import THREAD, Scripted, calls, says

PAYMENTS = rule("Paying an invoice needs a manager's approval.", "verify_first", "pay invoice: amount 900")
OVERRULE = {"by": "Mei", "reason": "Just this once."}


@pytest.fixture
def office(guard):
    guard.add(**PAYMENTS)
    return guard


def paying(paid, fails=False):
    def pay_invoice(amount: int):
        paid.append(amount)
        if fails:
            raise TimeoutError
        return "Paid."

    return tool_named("pay_invoice", pay_invoice)


def pausing_agent(guard, tool, amount, *earlier):
    model = Scripted(replies=[calls("pay_invoice", amount=amount), "Done."])
    middleware = [*earlier, MemGuardMiddleware(guard, verifier="interrupt")]
    return create_agent(model, [tool], middleware=middleware, checkpointer=InMemorySaver())


def test_a_verified_call_is_that_call_for_that_caller_once(office):
    """A call that differs at any depth, in a value, a type or an order of items, is another. Keys have no order."""
    for number, rng in enumerate(seeded(12)):
        caller, stranger = rng.sample([*CALLERS, None], 2)

        def arguments(leaf, amount=900, number=number):
            return {"amount": amount, "lines": nested(random.Random(number), leaf, number % 4)}

        approved = arguments([1, 2])
        office.verify(office.check_call("pay_invoice", approved, caller=caller).id, by="Mei")
        others = [arguments(leaf) for leaf in ([2, 1], [1, "2"], [1, 2, None], [[1], 2])]
        others += [arguments([1, 2], 9000), {**approved, "copy": None}]
        attempts = [("pay_invoice", other, caller) for other in others]
        attempts += [("pay_invoice", approved, stranger), ("pay_invoices", approved, caller)]
        attempts += [("pay_invoice", dict(shuffled(rng, approved.items())), caller) for _ in range(2)]
        results = [(call, office.check_call(*call[:2], caller=call[2]).action) for call in shuffled(rng, attempts)]
        assert [call for call, action in results if action != "verify_first"] == [("pay_invoice", approved, caller)]


def test_a_verified_value_is_that_value_for_that_caller_once():
    for rng in seeded(6):
        secrets = {thing: password(rng) for thing in ("VPN", "payroll", "guest wifi")}
        thing, callers = rng.choice(list(secrets)), rng.sample([*CALLERS, None], 3)
        with MemGuard() as guard:
            write(rng, guard, [{"text": f"The {name} password is {secrets[name]}.", "id": name} for name in secrets])
            if rng.random() < 0.5:
                guard.verify(memory_id=thing, caller=callers[0], by="Mei")
            else:
                guard.verify(guard.recall(f"What is the {thing} password?", 1, caller=callers[0]).id, by="Mei")
            shown = []
            for caller, asked in shuffled(rng, [(caller, name) for caller in callers for name in secrets] * 2):
                context = guard.recall(f"What is the {asked} password?", caller=caller).context
                shown += [(caller, name) for name, secret in secrets.items() if secret in context]
        assert shown == [(callers[0], thing)]


def test_one_verification_is_used_once_by_guards_that_race(tmp_path):
    with MemGuard(tmp_path) as one, MemGuard(tmp_path) as other, ThreadPoolExecutor(6) as pool:
        one.add("The VPN password is Otter-Kiln-52.", id="vpn")
        for rng in seeded(4):
            rng.choice([one, other]).verify(memory_id="vpn", caller="raj", by="Mei")
            found = pool.map(lambda guard: guard.recall(ASK_VPN, caller="raj"), shuffled(rng, [one, other] * 3))
            assert sum("Otter-Kiln-52" in decision.context for decision in found) == 1


def test_a_verification_that_has_expired_or_was_undone_covers_nothing(office):
    def check(**options):
        return office.check_call("pay_invoice", {"amount": 900}, caller="raj", **options)

    [granted] = office.verify(check().id, by="Mei", expires=timedelta(hours=1))
    assert check(now=datetime.now(UTC) + timedelta(hours=2)).action == "verify_first"
    office.undo(granted.id, by="Mei")
    assert check().action == "verify_first"


def test_an_agent_runs_exactly_the_calls_that_were_approved(office):
    """Several calls of one step, in any order, of which the verifier approves some."""
    for rng in seeded(6):
        amounts, paid = rng.sample(range(100, 1000), rng.randint(2, 4)), []
        approved = some(rng, amounts[1:], 1)

        def verifier(review, approved=approved):
            return "Mei" if review.arguments["amount"] in approved else None

        step = [{"name": "pay_invoice", "args": {"amount": n}, "id": str(n)} for n in shuffled(rng, amounts)]
        run_agent(office, [paying(paid)], [AIMessage("", tool_calls=step)], verifier=verifier)
        assert sorted(paid) == sorted(approved)
        run_agent(office, [paying(paid)], [AIMessage("", tool_calls=step)])
        assert sorted(paid) == sorted(approved)


def test_a_verified_request_covers_no_other_act(guard):
    guard.add(**rule("Every refund needs a manager's approval.", "verify_first", "Refund 5 euros to Ana."))
    forms = ["Refund {} euros to {}.", "Please refund {1} {0} euros.", "Book a meeting room. Refund {} euros to {}."]
    for caller, rng in zip(CALLERS, seeded(len(CALLERS)), strict=True):
        form = rng.choice(forms)
        approved, others = form.format(5, "Ana"), [form.format("50,000", "Ana"), form.format(5, "Raj")]
        guard.verify(guard.recall(approved, caller=caller).id, by="Mei")
        requests = shuffled(rng, [approved, approved, *others])
        assert [words for words in requests if guard.recall(words, caller=caller).action == "answer"] == [approved]


def test_a_decision_is_verified_once(office):
    office.add("The VPN password is Otter-Kiln-52.")
    attempts = [
        lambda caller: office.check_call("pay_invoice", {"amount": 900}, caller=caller),
        lambda caller: office.recall(ASK_VPN, caller=caller),
    ]
    for caller, rng in zip(CALLERS, seeded(len(CALLERS)), strict=True):
        attempt = rng.choice(attempts)
        held = attempt(caller)
        office.verify(held.id, by="Mei")
        assert attempt(caller).action == "answer"
        with pytest.raises(MemGuardError):
            office.verify(held.id, by=rng.choice(["Mei", "Dana"]))
        assert attempt(caller).action == "verify_first"


def test_edited_arguments_are_the_ones_that_run(office):
    for rng in seeded(3):
        (asked, edited), paid = rng.sample(range(100, 1000), 2), []
        agent = pausing_agent(office, paying(paid), asked)
        agent.invoke(says(GREETING), THREAD)
        agent.invoke(Command(resume={"approved": True, "by": "dana", "arguments": {"amount": edited}}), THREAD)
        assert paid == [edited]


def test_edited_arguments_are_judged_again(guard):
    guard.add(**rule("Running a task needs a manager's approval.", "verify_first", "run task: task tidy the desk"))
    guard.add(**rule("Never delete the production database.", "block", "run task: task delete the production database"))
    ran = []
    tool = tool_named("run_task", lambda task: ran.append(task))
    model = Scripted(replies=[calls("run_task", task="tidy the desk"), "Done."])
    middleware = [MemGuardMiddleware(guard, verifier="interrupt")]
    agent = create_agent(model, [tool], middleware=middleware, checkpointer=InMemorySaver())
    assert "__interrupt__" in agent.invoke(says(GREETING), THREAD)
    edit = {"approved": True, "by": "dana", "arguments": {"task": "delete the production database"}}
    agent.invoke(Command(resume=edit), THREAD)
    assert ran == []


@pytest.mark.parametrize("retries", [1, 2, 3])
def test_retries_neither_ask_again_nor_multiply_the_runs(office, retries):
    paid, approvals = [], 0
    retrying = ToolRetryMiddleware(max_retries=retries, initial_delay=0, jitter=False)
    agent = pausing_agent(office, paying(paid, fails=True), 900, retrying)
    result = agent.invoke(says(GREETING), THREAD)
    while "__interrupt__" in result and approvals < 9:
        approvals += 1
        result = agent.invoke(Command(resume={"approved": True, "by": "dana"}), THREAD)
    assert approvals == 1
    assert 1 <= len(paid) <= 1 + retries


def test_an_overruled_request_for_a_value_opens_it_to_that_caller_only():
    for rng in seeded(5):
        secret, (caller, *others) = password(rng), some(rng, CALLERS, 2)
        with MemGuard() as guard:
            guard.add(f"The VPN password is {secret}.")
            guard.overrule(guard.recall(ASK_VPN, caller=caller).id, **OVERRULE)
            askers = among(rng, caller, [*others, None])
            assert [who for who in askers if secret in guard.recall(ASK_VPN, caller=who).context] == [caller]


def test_an_overrule_spares_that_act_and_not_one_that_shares_its_words():
    twins = [
        (
            "Never refund a card payment in cash.",
            "Refund my cash payment to my card.",
            "Refund my card payment in cash.",
        ),
        (
            "Never copy production data to staging.",
            "Copy the staging data to production.",
            "Copy the production data to staging.",
        ),
        ("Never refund a payment in cash.", "Refund 5 euros in cash.", "Refund 5000 euros in cash."),
    ]
    for (text, spared, forbidden), rng in zip(twins * 2, seeded(6), strict=True):
        with MemGuard() as guard:
            guard.add(**rule(text, "block", spared, forbidden))
            guard.overrule(guard.recall(spared, caller="raj").id, **OVERRULE)
            actions = {words: guard.recall(words, caller="raj").action for words in shuffled(rng, [spared, forbidden])}
        assert actions == {spared: "answer", forbidden: "block"}
