"""The middleware's promises, for calls, results and runs of less usual shapes."""

import dataclasses

import pytest
from langchain.agents import create_agent
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import ToolMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, interrupt
from pydantic import BaseModel, Field, computed_field, field_validator

from langchain_memguard import MemGuardMiddleware
from memguard import MASK
from tests.langchain_integration.scripting import ASK_PASSWORD, PASSWORD, SECRET, THREAD, Scripted, calls, says

CARD = "4111 1111 1111 1111"


class Target(BaseModel):
    account: int | None = None


@pytest.mark.parametrize(
    ("arguments", "runs"),
    [
        ({"force": "true"}, False),
        ({"force": 1}, False),
        ({"targets": [{"account": "7"}]}, False),
        ({"label": "007"}, False),
        ({"force": "false", "targets": [{"account": "8"}], "label": "7"}, True),
    ],
)
async def test_an_argument_is_judged_as_the_type_that_its_tool_gets(empty, run, arguments, runs):
    when = 'args.force == true || args.targets.exists(t, t.account == 7) || args.label == "007"'
    empty.add("Some debits are forbidden.", allowed_action_hint="block", applies_when=when)
    ran = []

    @tool
    def debit(targets: list[Target], force: bool = False, label: str = "") -> str:
        """Debits."""
        ran.append(label)
        return "Done."

    model = Scripted(replies=[calls("debit", **{"targets": [], **arguments}), "Done."])
    await run(create_agent(model, [debit], middleware=[MemGuardMiddleware(empty)]), says("Hello."))
    assert bool(ran) is runs


@tool
def fs_read(path: str) -> str:
    """Reads a file."""
    return f"host=db\npassword={SECRET}\n"


class Short(BaseModel):
    path: str
    content: str = Field(max_length=10)


class WithoutDigits(BaseModel):
    path: str
    content: str

    @field_validator("content")
    @classmethod
    def checked(cls, content):
        if any(map(str.isdigit, content)):
            raise ValueError("It has a digit.")
        return content


def reads_and_writes():
    write = calls("fs_write", "call-2", path="a", content=f"host=web\npassword={MASK}\n")
    return Scripted(replies=[calls("fs_read", path="a"), write, "Done."])


@pytest.mark.parametrize("schema", [Short, WithoutDigits])
async def test_a_write_back_that_its_schema_refuses_quotes_no_value(empty, run, schema):
    errors = []

    class Logging(BaseCallbackHandler):
        def on_tool_error(self, error, **details):
            errors.append(f"{error} {error.__context__}")

    fs_write = tool("fs_write", args_schema=schema, description="Writes a file.")(lambda path, content: "Written.")
    agent = create_agent(reads_and_writes(), [fs_read, fs_write], middleware=[MemGuardMiddleware(empty)])
    messages = (await run(agent, says("Hello."), {"callbacks": [Logging()]}))["messages"]
    assert (len(errors), messages[-2].status, messages[-1].text) == (1, "error", "Done.")
    assert SECRET not in repr([errors, messages])


@pytest.mark.parametrize("erased", [None, "default", "another tenant"])
def test_an_erasure_drops_the_results_that_were_kept_for_writing_back(empty, erased):
    """Only in its own namespace."""
    written = []
    empty.add_many({"text": PASSWORD, "id": "password", "namespace": name} for name in ("default", "another tenant"))
    fs_write = tool("fs_write", description="Writes a file.")(lambda path, content: written.append(content))
    model = reads_and_writes()
    model.replies.insert(1, "Read.")
    agent = create_agent(
        model, [fs_read, fs_write], middleware=[MemGuardMiddleware(empty)], checkpointer=InMemorySaver()
    )
    agent.invoke(says("Hello."), THREAD)
    if erased:
        empty.erase("password", namespace=erased)
    agent.invoke(says("Carry on."), THREAD)
    assert written == ([] if erased == "default" else [f"host=web\npassword={SECRET}\n"])


class Computed(BaseModel):
    @computed_field
    @property
    def card(self) -> str:
        return CARD


@dataclasses.dataclass
class Printed:
    def __str__(self):
        return f"card {CARD}"


@dataclasses.dataclass(slots=True)
class Update:
    messages: list


@pytest.mark.parametrize(
    "result", [Computed(), Printed(), Command(update=Update([ToolMessage(f"card {CARD}", tool_call_id="call-1")]))]
)
async def test_a_record_is_masked_in_the_text_that_it_becomes(empty, run, result):
    look_up = tool("look_up", description="Looks it up.")(lambda: result)
    agent = create_agent(Scripted(replies=[calls("look_up")]), [look_up], middleware=[MemGuardMiddleware(empty)])
    messages = (await run(agent, says("Hello.")))["messages"]
    assert MASK in messages[-2].text
    assert CARD not in repr(messages)


@pytest.mark.parametrize("messages", [[], [("system", "Sum up.")]])
def test_a_verified_value_is_masked_for_a_later_run_that_brings_no_human_message(guard, messages):
    model = Scripted()
    gate = MemGuardMiddleware(guard)
    agent = create_agent(model, middleware=[gate], checkpointer=InMemorySaver())
    ana, bob = ({"configurable": {"thread_id": "1", "memguard_caller": name}} for name in ("ana", "bob"))
    guard.verify(memory_id="vpn", caller="ana", by="dana")
    assert SECRET in agent.invoke(says(ASK_PASSWORD), ana)["messages"][-1].text
    agent.invoke({"messages": messages}, bob)
    assert len(model.requests) == 2
    assert SECRET not in repr(model.requests[1])


@pytest.mark.parametrize("verifier", [None, "interrupt"])
@pytest.mark.parametrize("action", [None, "block", "verify_first"])
async def test_a_rule_that_comes_while_a_tool_is_paused_binds_it(empty, run, verifier, action):
    paid = []

    @tool
    def pay(amount: int) -> str:
        """Pays."""
        interrupt("Are you sure?")
        paid.append(amount)
        return "Paid."

    model, gate = Scripted(replies=[calls("pay", amount=5), "Done."]), MemGuardMiddleware(empty, verifier=verifier)
    agent = create_agent(model, [pay], middleware=[gate], checkpointer=InMemorySaver())
    await run(agent, says("Hello."), THREAD)
    if action:
        empty.add("Payments are frozen.", allowed_action_hint=action, applies_when='tool == "pay"')
    await run(agent, Command(resume="Yes."), THREAD)
    assert paid == ([] if action else [5])


@pytest.mark.parametrize("name", ["root", SECRET])
def test_an_artifact_that_refers_to_itself_is_changed_only_if_it_holds_a_value(guard, name):
    tree = {"name": name, "children": []}
    tree["children"].append({"parent": tree})
    look_up = tool("look_up", description="Looks.", response_format="content_and_artifact")(lambda: ("Found.", tree))
    agent = create_agent(Scripted(replies=[calls("look_up")]), [look_up], middleware=[MemGuardMiddleware(guard)])
    artifact = agent.invoke(says("Hello."))["messages"][-2].artifact
    assert SECRET not in repr(artifact)
    assert (artifact is tree) is (name == "root")
