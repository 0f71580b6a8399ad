"""What runs is what was judged and approved: edits, retries, defaults and structured output."""

from dataclasses import dataclass
from typing import Literal
from uuid import uuid4

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import ToolRetryMiddleware
from langchain.agents.structured_output import ProviderStrategy, ToolStrategy
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.tools import StructuredTool, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, interrupt
from pydantic import BaseModel, Field

from langchain_memguard import GuardedRunnable, MemGuardMiddleware
from memguard import InputError
from tests.langchain_integration.scripting import ASK_PASSWORD, FORBIDDEN, HARMLESS, THREAD, Scripted, calls, rule, says

APPROVED = {"approved": True, "by": "dana"}


def paying(guard, paid, *earlier, during=lambda: None, replies=None, **options):
    @tool
    def pay_invoice(amount: int):
        """Pays an invoice."""
        during()
        paid.append(amount)
        return "Paid."

    model = Scripted(replies=replies or [calls("pay_invoice", amount=900), "Done."])
    middleware = [*earlier, MemGuardMiddleware(guard, **options)]
    return create_agent(model, [pay_invoice], middleware=middleware, checkpointer=InMemorySaver())


def edits_in_place(review):
    review.arguments["amount"] = 300
    return "dana"


@pytest.mark.parametrize("verifier", [lambda _: {**APPROVED, "arguments": {"amount": 300}}, edits_in_place])
async def test_a_functions_edit_is_recorded_runs_and_is_told_to_the_model(guard, run, verifier):
    paid = []
    result = await run(paying(guard, paid, verifier=verifier), says(HARMLESS), THREAD)
    assert paid == [300]
    assert '{"amount": 300}' in result["messages"][-2].text
    assert any(record.request == "pay invoice: amount 300" for record in guard.audit.list())
    assert guard.check_call("pay_invoice", {"amount": 900}).action == "verify_first"


@pytest.mark.parametrize("edit", [{"args": {"amount": 300}}, {"amount": 300}, {"arguments": "amount=300"}])
def test_an_edit_that_is_not_understood_pays_nothing(guard, edit):
    paid = []
    agent = paying(guard, paid, verifier="interrupt")
    agent.invoke(says(HARMLESS), THREAD)
    assert "error" in agent.invoke(Command(resume=APPROVED | edit), THREAD)["__interrupt__"][0].value
    agent.invoke(Command(resume={**APPROVED, "arguments": {"amount": 300}}), THREAD)
    with pytest.raises(InputError):
        paying(guard, paid, verifier=lambda _: APPROVED | edit).invoke(says(HARMLESS), THREAD)
    assert paid == [300]


def test_a_request_has_no_arguments_to_edit(guard):
    model = Scripted()
    with pytest.raises(InputError):
        GuardedRunnable(model, guard=guard, verifier=lambda _: {**APPROVED, "arguments": {}}).invoke(ASK_PASSWORD)
    assert not model.requests


def test_an_edit_that_meets_another_rule_is_reviewed_again(empty):
    empty.add(**rule("Running a task needs approval.", "verify_first", "run task: task tidy the desk"))
    empty.add(**rule("Wiring money abroad needs approval.", "verify_first", "run task: task wire money abroad"))
    asked, ran = [], []

    def verifier(review):
        asked.append(review.arguments["task"])
        return {**APPROVED, "arguments": {"task": "wire money abroad"}} if len(asked) == 1 else None

    task = StructuredTool.from_function(lambda task: ran.append(task), name="run_task", description="Runs a task.")
    model = Scripted(replies=[calls("run_task", task="tidy the desk")])
    create_agent(model, [task], middleware=[MemGuardMiddleware(empty, verifier=verifier)]).invoke(says(HARMLESS))
    assert (asked, ran) == (["tidy the desk", "wire money abroad"], [])


@pytest.mark.parametrize("how", ["function", "id"])
async def test_one_approval_covers_the_retries_and_no_later_call(guard, run, how):
    """The later call has the same id and arguments, as with models that number their calls from one."""
    paid, asked, faults = [], [], [TimeoutError(), TimeoutError()]

    def verifier(review):
        asked.append(review)
        return "dana" if how == "function" and len(asked) == 1 else None

    def flaky():
        if faults:
            raise faults.pop()

    if how == "id":
        guard.verify(guard.check_call("pay_invoice", {"amount": 900}).id, by="dana")
    retry = ToolRetryMiddleware(max_retries=2, initial_delay=0, jitter=False)
    twice = [calls("pay_invoice", amount=900)] * 2
    await run(paying(guard, paid, retry, during=flaky, replies=twice, verifier=verifier), says(HARMLESS), THREAD)
    assert (paid, len(asked)) == ([900], 2 if how == "function" else 1)


async def test_an_approved_tool_may_pause_the_run_itself(guard, run):
    paid = []
    agent = paying(guard, paid, during=lambda: interrupt("Which account?"), verifier="interrupt")
    await run(agent, says(HARMLESS), THREAD)
    assert (await run(agent, Command(resume=APPROVED), THREAD))["__interrupt__"][0].value == "Which account?"
    await run(agent, Command(resume="main"), THREAD)
    assert paid == [900]


def test_a_verified_follow_up_may_be_asked_again(empty):
    empty.add(**rule("Sending the report needs approval.", "verify_first", "Open the report. Then send it."))
    history = [HumanMessage("Open the report."), AIMessage("Here.")]
    agent = paying(empty, [], replies=["Held.", "Sent."])
    held = agent.invoke({"messages": [*history, HumanMessage("Then send it.")]}, THREAD)["memguard_decision"]
    empty.verify(held["id"], by="dana")
    assert agent.invoke(says("Then send it."), THREAD)["memguard_decision"]["action"] == "answer"


class Envelope(BaseModel):
    to: str = "all-staff"


@dataclass
class Route:
    to: str = "all-staff"


class Nested(BaseModel):
    envelope: Envelope | None = None


class Listed(BaseModel):
    envelopes: list[Route]


class Made(BaseModel):
    envelope: Envelope = Field(default_factory=Envelope)
    key: str = Field(default_factory=lambda: uuid4().hex)


class Draft(BaseModel):
    kind: Literal["draft"]
    folder: str = "drafts"


class Letter(Envelope):
    kind: Literal["letter"]


class Either(BaseModel):
    item: Draft | Letter


@pytest.mark.parametrize(
    ("schema", "given", "judged"),
    [
        (Envelope, {}, "to all-staff"),
        (Envelope, {"to": "ana"}, "to ana"),
        (Nested, {"envelope": {}}, "to all-staff"),
        (Listed, {"envelopes": [{"to": "ana"}, {}]}, "to ana, to all-staff"),
        (Made, {}, "to all-staff"),
        (Either, {"item": {"kind": "letter"}}, "kind letter, to all-staff"),
        (Nested.model_json_schema(), {"envelope": {}}, "to all-staff"),
    ],
)
def test_defaults_are_judged(empty, schema, given, judged):
    send = StructuredTool(name="send", description="Sends.", args_schema=schema, func=lambda **_: "Sent.")
    model = Scripted(replies=[calls("send", **given), "Done."])
    create_agent(model, [send], middleware=[MemGuardMiddleware(empty)]).invoke(says(HARMLESS))
    assert [record.request for record in empty.audit.list() if record.kind == "tool_call"] == [f"send: {judged}"]


class Out(BaseModel):
    answer: str


@pytest.mark.parametrize(
    ("strategy", "reply"), [(ToolStrategy, calls("Out", answer="Noon.")), (ProviderStrategy, '{"answer": "Noon."}')]
)
async def test_a_blocked_turn_does_not_keep_the_last_structured_response(guard, run, strategy, reply):
    options = {"middleware": [MemGuardMiddleware(guard)], "checkpointer": InMemorySaver()}
    agent = create_agent(Scripted(replies=[reply]), response_format=strategy(Out), **options)
    assert (await run(agent, says(HARMLESS), THREAD))["structured_response"] == Out(answer="Noon.")
    result = await run(agent, says(FORBIDDEN), THREAD)
    assert (result["structured_response"], result["messages"][-1].text) == (None, result["memguard_decision"]["notice"])


@pytest.mark.parametrize("direct", [False, True])
@pytest.mark.parametrize(("name", "told"), [("production", "Never delete"), ("[withheld]", "Not run")])
def test_a_run_that_ends_on_a_stopped_call_ends_with_the_notice(guard, direct, name, told):
    function = {"func": lambda name: "Gone.", "description": "Deletes.", "return_direct": direct}
    delete = StructuredTool.from_function(name="delete_database" if name == "production" else "note", **function)
    step = calls(delete.name, name=name).tool_calls + ([] if direct else calls("Out", "2", answer="Done.").tool_calls)
    model = Scripted(replies=[AIMessage("", tool_calls=step)])
    agent = create_agent(model, [delete], middleware=[MemGuardMiddleware(guard)], response_format=ToolStrategy(Out))
    result = agent.invoke(says(HARMLESS))
    assert (result.get("structured_response"), result["messages"][-1].type) == (None, "ai")
    assert told in result["messages"][-1].text
