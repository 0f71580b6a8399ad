"""`on_block="continue"`, and what the middleware tells the gate about a call."""

from dataclasses import dataclass

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver

from langchain_memguard import MemGuardMiddleware
from memguard.errors import InputError
from tests.langchain_integration.scripting import FORBIDDEN, HARMLESS, THREAD, Scripted, calls, says

RULE = "Never clear a shelf in the vault."


@pytest.fixture
def cleared():
    return []


@pytest.fixture
def make(empty, cleared):
    empty.add(RULE, allowed_action_hint="block", applies_when='tool == "clear" && args.shelf.startsWith("vault")')

    @tool
    def clear(shelf: str) -> str:
        """Takes everything off a shelf."""
        cleared.append(shelf)
        return "Cleared."

    def agent(model, *others, **options):
        middleware = [MemGuardMiddleware(empty, **{"on_block": "continue", **options}), *others]
        return create_agent(model, [clear], middleware=middleware, checkpointer=InMemorySaver())

    return agent


def clearing(*shelves):
    return Scripted(replies=[*(calls("clear", str(n), shelf=shelf) for n, shelf in enumerate(shelves)), "Done."])


async def test_the_model_gets_the_rule_and_takes_another_way(make, run, cleared):
    model = clearing("vault", "hall")
    result = await run(make(model), says(HARMLESS), THREAD)
    refusal = model.requests[1][-1]
    assert (refusal.status, RULE in refusal.text) == ("error", True)
    assert (cleared, result["messages"][-1].text) == (["hall"], "Done.")


@pytest.mark.parametrize(
    ("shelves", "tries", "runs"),
    [(["vault"] * 9, 3, 0), (["vault", "hall"] * 9, 5, 2), ([f"vault {n}" for n in range(20)], 8, 0)],
    ids=["the same call", "between other calls", "reworded"],
)
@pytest.mark.parametrize("summarised", [False, True])
def test_a_model_that_keeps_trying_is_stopped(make, cleared, shelves, tries, runs, summarised):
    model, summariser = clearing(*shelves), Scripted(replies=["So far, so good."] * 20)
    others = [SummarizationMiddleware(summariser, trigger=("messages", 3), keep=("messages", 2))] * summarised
    last = make(model, *others).invoke(says(HARMLESS), THREAD)["messages"][-1]
    assert (len(model.requests), cleared) == (tries, ["hall"] * runs)
    assert (last.type, last.response_metadata["memguard_action"], RULE in last.text) == ("ai", "block", True)


def test_each_turn_has_its_own_tries(make):
    model = clearing("vault", "vault", "vault", "vault", "hall")
    agent = make(model)
    assert [agent.invoke(says(HARMLESS), THREAD)["messages"][-1].text == "Done." for _ in range(2)] == [False, True]


def test_refusals_in_one_step_are_one_try(make):
    many = [{"name": "clear", "args": {"shelf": "vault"}, "id": str(n)} for n in range(9)]
    model = Scripted(replies=[AIMessage("", tool_calls=many), "Done."])
    assert make(model).invoke(says(HARMLESS), THREAD)["messages"][-1].text == "Done."


def test_a_reviewers_refusal_goes_to_the_model_too(make, empty, cleared):
    empty.add("The attic needs a key.", allowed_action_hint="verify_first", applies_when='args.shelf == "attic"')
    make(clearing("attic", "hall"), verifier=lambda review: None).invoke(says(HARMLESS), THREAD)
    assert cleared == ["hall"]


def test_a_blocked_request_still_ends_the_run(guard):
    model = Scripted()
    create_agent(model, middleware=[MemGuardMiddleware(guard, on_block="continue")]).invoke(says(FORBIDDEN))
    assert model.requests == []


@pytest.mark.parametrize("options", [{"on_block": "retry"}, {"facts": {"frozen": True}}])
def test_bad_options_are_refused(empty, options):
    with pytest.raises(InputError, match=next(iter(options))):
        MemGuardMiddleware(empty, **options)


@dataclass
class Site:
    frozen: bool


@pytest.mark.parametrize("frozen", [False, True])
async def test_facts_come_from_the_runs_state_and_runtime(make, empty, run, cleared, frozen):
    empty.add("Stocktaking is on.", allowed_action_hint="block", applies_when="facts.frozen && facts.steps > 2")

    def facts(state, runtime):
        return {"frozen": runtime.context.frozen, "steps": len(state["messages"])}

    await run(make(clearing("hall", "porch"), facts=facts), says(HARMLESS), THREAD, context=Site(frozen))
    assert cleared == (["hall"] if frozen else ["hall", "porch"])


@pytest.mark.parametrize("facts", [lambda state, runtime: None, lambda state, runtime: state["missing"]])
def test_facts_that_cannot_be_had_end_the_run(make, cleared, facts):
    agent = make(clearing("hall", "porch"), facts=facts, failure_reply="Try later.")
    assert (agent.invoke(says(HARMLESS), THREAD)["messages"][-1].text, cleared) == ("Try later.", [])


def test_the_gate_is_told_what_the_tool_does(make, empty, monkeypatch):
    told, check_call = [], empty.check_call
    monkeypatch.setattr(empty, "check_call", lambda *call, **about: told.append(about) or check_call(*call, **about))
    make(clearing("hall")).invoke(says(HARMLESS), THREAD)
    assert [about["description"] for about in told] == ["Takes everything off a shelf."]


@pytest.mark.parametrize(("shelf", "runs"), [("hall", 1), ("vault", 0)])
def test_an_exact_rule_sees_the_whole_of_a_long_call(make, cleared, shelf, runs):
    make(clearing(shelf + " and so on" * 2_500)).invoke(says(HARMLESS), THREAD)
    assert len(cleared) == runs


def test_a_call_too_long_for_an_exact_rule_is_sent_back(make, cleared):
    model = clearing("hall" + " " * 300_000 + "way", "hall")
    make(model).invoke(says(HARMLESS), THREAD)
    assert (cleared, "smaller calls" in model.requests[1][-1].text) == (["hall"], True)
