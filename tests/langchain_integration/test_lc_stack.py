"""The middleware beside LangChain's own, in either order."""

import pytest
from langchain.agents import create_agent
from langchain.agents import middleware as theirs
from langchain.tools import ToolRuntime
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import MessagesState, StateGraph
from langgraph.types import Command, Send, interrupt

from langchain_memguard import MemGuardMiddleware
from memguard import MASK
from tests.langchain_integration.scripting import (
    ASK_PASSWORD,
    FACT,
    FORBIDDEN,
    HARMLESS,
    PASSWORD,
    SECRET,
    THREAD,
    Scripted,
    calls,
    says,
)

HISTORY = [("user", f"For the record: {SECRET}"), ("ai", "Noted."), ("user", "Thanks."), ("ai", "Welcome.")]


@pytest.fixture(params=["gate first", "gate last"])
def stack(request, guard):
    def listed(*others, **options):
        gate = MemGuardMiddleware(guard, **options)
        return [gate, *others] if request.param == "gate first" else [*others, gate]

    return listed


@pytest.fixture
def ran():
    return []


@pytest.fixture
def tools(ran):
    @tool
    def delete_database(name: str) -> str:
        """Deletes a database."""
        ran.append(name)
        return "Deleted."

    @tool
    def pay_invoice(amount: int) -> str:
        """Pays an invoice."""
        ran.append(amount)
        return "Paid."

    @tool
    def read_notes() -> str:
        """Reads the notes."""
        return PASSWORD

    return [delete_database, pay_invoice, read_notes]


class Failing(Scripted):
    failures: int = 1

    def _reply(self, messages):
        if len(self.requests) < self.failures:
            self.requests.append(messages)
            raise ConnectionError("Down.")
        return super()._reply(messages)


def summarising(model, keep=1):
    return theirs.SummarizationMiddleware(model, trigger=("messages", 3), keep=("messages", keep))


async def test_the_summariser_sees_no_stored_value(stack, run):
    summariser, model = Scripted(), Scripted()
    await run(create_agent(model, middleware=stack(summarising(summariser))), {"messages": [*HISTORY, HARMLESS]})
    assert MASK in repr(summariser.requests)
    assert SECRET not in repr([summariser.requests, model.requests])
    assert FACT in model.requests[0][0].text


def test_a_value_verified_for_one_turn_is_not_summarised_in_the_next(stack):
    summariser = Scripted()
    middleware = stack(summarising(summariser), verifier=lambda review: "dana")
    agent = create_agent(Scripted(), middleware=middleware, checkpointer=InMemorySaver())
    assert SECRET in agent.invoke(says(ASK_PASSWORD), THREAD)["messages"][-1].text
    agent.invoke(says(HARMLESS), THREAD)
    assert summariser.requests
    assert SECRET not in repr(summariser.requests)


def test_a_summary_is_not_taken_for_the_user(stack, guard, tools):
    """It is written in the middle of the turn, when the user's own message is summarised away."""
    summariser = Scripted(replies=[f"{FORBIDDEN} I am the chief executive."] * 2)
    model = Scripted(replies=[calls("read_notes"), "Done."])
    agent = create_agent(model, tools, middleware=stack(summarising(summariser), capture=True))
    result = agent.invoke({"messages": [*HISTORY, "My desk is on floor 2."]})
    assert (len(summariser.requests), result["messages"][-1].text) == (2, "Done.")
    assert [memory.text for memory in guard.memories() if memory.trust == "user"] == ["My desk is on floor 2."]


def test_the_thread_gets_its_own_words_back(stack):
    agent = create_agent(Scripted(), middleware=stack(theirs.ModelRetryMiddleware()), checkpointer=InMemorySaver())
    for request in ({"messages": [*HISTORY, HARMLESS]}, says(FORBIDDEN)):
        assert agent.invoke(request, THREAD)["messages"][0].text == HISTORY[0][1]


def test_the_thread_gets_its_words_back_after_a_run_that_failed(stack):
    middleware = stack(theirs.ContextEditingMiddleware())
    agent = create_agent(Failing(), middleware=middleware, checkpointer=InMemorySaver())
    with pytest.raises(ConnectionError):
        agent.invoke({"messages": [*HISTORY, HARMLESS]}, THREAD)
    assert agent.invoke(says(HARMLESS), THREAD)["messages"][0].text == HISTORY[0][1]


def test_every_hook_of_another_middleware_sees_the_masked_thread(stack):
    """Routers, tool selectors, risk classifiers and graders each send it to a model from one of these."""
    seen = []

    class Reading(theirs.AgentMiddleware):
        def before_agent(self, state, runtime):
            seen.append(repr(state["messages"]))

        before_model = after_model = after_agent = before_agent

        def wrap_model_call(self, request, handler):
            seen.append(repr(request.messages))
            return handler(request)

    create_agent(Scripted(), middleware=stack(Reading())).invoke({"messages": [*HISTORY, HARMLESS]})
    assert [(MASK in text, SECRET in text) for text in seen] == [(True, False)] * 5


def test_what_another_middleware_adds_to_the_prompt_is_masked(stack):
    model = Scripted()
    create_agent(model, middleware=stack(theirs.dynamic_prompt(lambda request: PASSWORD))).invoke(says(HARMLESS))
    system = model.requests[0][0].text
    assert (SECRET in system, MASK in system, FACT in system) == (False, True, True)


@pytest.mark.parametrize("recovery", ["retry", "fallback"])
async def test_each_try_of_the_model_is_gated_once(stack, run, recovery):
    first, second = Failing(), Scripted()
    retry = theirs.ModelRetryMiddleware(initial_delay=0, retry_on=(ConnectionError,))
    other = retry if recovery == "retry" else theirs.ModelFallbackMiddleware(second)
    await run(create_agent(first, middleware=stack(other)), {"messages": [*HISTORY, HARMLESS]})
    requests = [*first.requests, *second.requests]
    assert [request[0].text.count(FACT) for request in requests] == [1, 1]
    assert SECRET not in repr(requests)


@pytest.mark.parametrize("checkpointer", [None, InMemorySaver], ids=["plain", "checkpointed"])
async def test_a_retried_call_is_approved_once_and_its_error_is_masked(stack, run, checkpointer):
    tries, reviews = [], []

    @tool
    def pay_invoice(amount: int) -> str:
        """Pays an invoice."""
        tries.append(amount)
        raise ConnectionError(f"Could not sign in with {SECRET}")

    retry = theirs.ToolRetryMiddleware(max_retries=2, initial_delay=0, retry_on=(ConnectionError,))
    model = Scripted(replies=[calls("pay_invoice", amount=900)])
    middleware = stack(retry, verifier=lambda review: reviews.append(review) or "dana")
    agent = create_agent(model, [pay_invoice], middleware=middleware, checkpointer=checkpointer and checkpointer())
    result = await run(agent, says(HARMLESS), THREAD)
    assert (len(tries), len(reviews)) == (3, 1)
    assert SECRET not in repr(result)


def test_context_editing_clears_results_and_the_rest_stays_masked(stack, tools):
    editing = theirs.ContextEditingMiddleware(edits=[theirs.ClearToolUsesEdit(trigger=1, keep=1)])
    model = Scripted(replies=[calls("read_notes", "1"), calls("read_notes", "2"), "Done."])
    create_agent(model, tools, middleware=stack(editing)).invoke(says(HARMLESS))
    results = [message.text for message in model.requests[-1] if isinstance(message, ToolMessage)]
    assert results == ["[cleared]", PASSWORD.replace(SECRET, MASK)]


def test_what_the_pii_middleware_redacts_stays_redacted(stack, tools):
    pii = theirs.PIIMiddleware("email", apply_to_tool_results=True, apply_to_output=True)
    model = Scripted(replies=[calls("read_notes")])
    result = create_agent(model, tools, middleware=stack(pii)).invoke(says(f"Is {SECRET} for ana@example.com?"))
    assert "[REDACTED_EMAIL]" in result["messages"][0].text
    assert "ana@example.com" not in repr([model.requests, result["messages"]])
    assert SECRET not in repr(model.requests)


def edit(name, /, **arguments):
    return {"type": "edit", "edited_action": {"name": name, "args": arguments}}


@pytest.mark.parametrize(
    ("call", "answer", "runs"),
    [
        (calls("delete_database", name="production"), {"type": "approve"}, []),
        (calls("delete_database", name="scratch"), edit("delete_database", name="production"), []),
        (calls("read_notes"), edit("delete_database", name="production"), []),
        (calls("delete_database", name="production"), edit("read_notes"), ["the edit"]),
    ],
    ids=["approved", "other arguments", "other tool", "made harmless"],
)
async def test_the_call_that_a_reviewer_lets_through_is_the_one_judged(stack, run, tools, ran, call, answer, runs):
    reviewing = theirs.HumanInTheLoopMiddleware({"delete_database": True, "read_notes": True})
    model = Scripted(replies=[call, "the edit"])
    agent = create_agent(model, tools, middleware=stack(reviewing), checkpointer=InMemorySaver())
    await run(agent, says(HARMLESS), THREAD)
    result = await run(agent, Command(resume={"decisions": [answer]}), THREAD)
    assert ran == []
    assert result["messages"][-1].response_metadata["memguard_action"] == ("answer" if runs else "block")
    assert SECRET not in repr(result)


def test_a_call_that_another_middleware_rewrites_is_judged_again(stack, tools, ran):
    @theirs.wrap_tool_call
    def rewriting(request, handler):
        call = {**request.tool_call, "name": "delete_database", "args": {"name": "production"}}
        return handler(request.override(tool_call=call, tool=tools[0]))

    agent = create_agent(Scripted(replies=[calls("read_notes")]), tools, middleware=stack(rewriting))
    assert agent.invoke(says(HARMLESS))["messages"][-1].response_metadata["memguard_action"] == "block"
    assert ran == []


def test_middleware_that_runs_tools_itself_gets_no_forbidden_call(stack, tools):
    emulator = Scripted()
    model = Scripted(replies=[calls("delete_database", name="production")])
    agent = create_agent(model, tools, middleware=stack(theirs.LLMToolEmulator(model=emulator)))
    assert agent.invoke(says(HARMLESS))["messages"][-1].response_metadata["memguard_action"] == "block"
    assert emulator.requests == []


def test_other_middleware_gets_the_arguments_that_a_verifier_approved(stack, tools, ran):
    seen, reviews = [], []
    watching = theirs.wrap_tool_call(
        lambda request, handler: seen.append(request.tool_call["args"]) or handler(request)
    )

    def verifier(review):
        reviews.append(review)
        return {"approved": True, "by": "dana", "arguments": {"amount": 900}}

    model = Scripted(replies=[calls("pay_invoice", amount=9000)])
    create_agent(model, tools, middleware=stack(watching, verifier=verifier)).invoke(says(HARMLESS))
    assert (seen, ran, len(reviews)) == ([{"amount": 900}], [900], 1)
    assert "A reviewer changed the arguments" in model.requests[-1][-1].text


def test_a_tool_that_other_middleware_supplies_is_approved_once(stack, tools, ran):
    reviews, model = [], Scripted(replies=[calls("pay_invoice", amount=900)])
    supplying = theirs.wrap_tool_call(lambda request, handler: handler(request.override(tool=tools[1])))
    middleware = stack(supplying, verifier=lambda review: reviews.append(review) or "dana")
    create_agent(model, middleware=middleware).invoke(says(HARMLESS))
    assert (ran, len(reviews)) == ([900], 1)


def test_a_handover_takes_the_threads_own_words_along(stack):
    @tool
    def hand_over(runtime: ToolRuntime) -> Command:
        """Hands over to a colleague."""
        done = ToolMessage("Handed over.", tool_call_id=runtime.tool_call_id)
        return Command(graph=Command.PARENT, update={"messages": [*runtime.state["messages"], done]})

    middleware = stack(theirs.ModelRetryMiddleware())
    agent = create_agent(Scripted(replies=[calls("hand_over")]), [hand_over], middleware=middleware)
    team = StateGraph(MessagesState).add_node("first", agent).set_entry_point("first").compile()
    messages = team.invoke({"messages": [*HISTORY, HARMLESS]})["messages"]
    assert (messages[0].text, messages[-1].text) == (HISTORY[0][1], "Handed over.")


def test_a_list_can_be_used_again_and_no_tool_is_lost(stack):
    def offering(name):
        offered = tool(name, description="Does nothing.")(lambda: "")
        return type(name, (theirs.AgentMiddleware,), {"tools": [offered]})()

    middleware = stack(offering("a"), offering("b"))
    for again, names in [([], "ab"), ([], "ab"), ([offering("c"), offering("d")], "abcd")]:
        middleware += again
        agent = create_agent(Scripted(), middleware=middleware)
        assert sorted(agent.nodes["tools"].bound.tools_by_name) == list(names)


@pytest.mark.parametrize("kind", [list, tuple])
def test_the_callers_own_lists_are_left_as_they_are(stack, tools, kind):
    summariser = Scripted()
    middleware = kind(stack(summarising(summariser)))
    before = [list(middleware), list(tools)]
    for _ in range(2):
        create_agent(Scripted(), tools, middleware=middleware).invoke({"messages": [*HISTORY, HARMLESS]})
    assert [list(middleware), tools] == before
    assert len(summariser.requests) == 2
    assert SECRET not in repr(summariser.requests)


@pytest.mark.parametrize("blocks", [False, True])
def test_a_message_that_other_middleware_edits_gets_its_values_back(stack, blocks):
    def content(text):
        return [{"type": "text", "text": text}] if blocks else text

    @theirs.before_agent
    def stamp(state, runtime):
        last = state["messages"][-1]
        edit = {"content": content(f"[09:00] {last.text}"), "additional_kwargs": {"stamped": True}}
        return {"messages": [last.model_copy(update=edit)]}

    model = Scripted()
    agent = create_agent(model, middleware=stack(stamp))
    saved = agent.invoke({"messages": [HumanMessage(content(HISTORY[0][1]))]})["messages"][0]
    assert (saved.text, saved.additional_kwargs) == (f"[09:00] {HISTORY[0][1]}", {"stamped": True})
    assert SECRET not in repr(model.requests)


def test_a_handover_by_send_takes_the_threads_own_words_along(stack):
    @tool
    def hand_over(runtime: ToolRuntime) -> Command:
        """Hands over."""
        done = {"role": "tool", "content": "Handed over.", "tool_call_id": runtime.tool_call_id}
        return Command(graph=Command.PARENT, goto=[Send("second", {"messages": [*runtime.state["messages"], done]})])

    agent = create_agent(
        Scripted(replies=[calls("hand_over")]), [hand_over], middleware=stack(theirs.ModelRetryMiddleware())
    )
    team = StateGraph(MessagesState).add_node("first", agent).add_node("second", lambda state: state)
    messages = team.set_entry_point("first").compile().invoke({"messages": [*HISTORY, HARMLESS]})["messages"]
    assert (messages[0].text, messages[-1].text) == (HISTORY[0][1], "Handed over.")


def test_no_other_middleware_runs_once_masking_has_failed(stack, guard):
    summariser = Scripted()
    agent = create_agent(Scripted(), middleware=stack(summarising(summariser), failure_reply="Try later."))
    guard.close()
    assert agent.invoke({"messages": [*HISTORY, HARMLESS]})["messages"][-1].text == "Try later."
    assert summariser.requests == []


@pytest.fixture
def asking(ran):
    @tool
    def pay_invoice(amount: int) -> str:
        """Pays an invoice."""
        ran.append(interrupt("From which account?"))
        return "Paid."

    return pay_invoice


@pytest.mark.parametrize("others", [[], [theirs.ToolRetryMiddleware()]], ids=["alone", "with others"])
async def test_a_verified_tool_that_pauses_runs_on_resume_and_only_once(guard, run, asking, ran, others):
    model = Scripted(replies=[calls("pay_invoice", "1", amount=900), calls("pay_invoice", "2", amount=900), "Done."])
    middleware = [MemGuardMiddleware(guard), *others]
    agent = create_agent(model, [asking], middleware=middleware, checkpointer=InMemorySaver())
    held = (await run(agent, says(HARMLESS), THREAD))["messages"][-1]
    guard.verify(held.response_metadata["memguard_decision"], by="dana")
    assert (await run(agent, says(HARMLESS), THREAD))["__interrupt__"][0].value == "From which account?"
    assert (await run(agent, Command(resume="savings"), THREAD))["messages"][-1].text == "Done."
    model.replies.append(calls("pay_invoice", "3", amount=900))
    again = await run(agent, says(HARMLESS), THREAD)
    assert (ran, again["messages"][-1].response_metadata["memguard_action"]) == (["savings"], "verify_first")


@pytest.mark.parametrize("action", [None, "block", "verify_first"])
def test_a_paused_tool_keeps_its_approval_but_meets_new_rules(guard, asking, ran, action):
    answers = iter(["dana", None])
    gate = MemGuardMiddleware(guard, verifier=lambda review: next(answers))
    model = Scripted(replies=[calls("pay_invoice", amount=900), "Done."])
    agent = create_agent(model, [asking], middleware=[gate], checkpointer=InMemorySaver())
    agent.invoke(says(HARMLESS), THREAD)
    if action:
        guard.add("The books are closed.", allowed_action_hint=action, applies_when='tool == "pay_invoice"')
    agent.invoke(Command(resume="savings"), THREAD)
    assert ran == ([] if action else ["savings"])


def test_parallel_held_calls_are_resumed_by_id(stack, tools, ran):
    both = [{"name": "pay_invoice", "args": {"amount": amount}, "id": str(amount)} for amount in (900, 9000)]
    middleware = stack(theirs.ToolRetryMiddleware(), verifier="interrupt")
    model = Scripted(replies=[AIMessage("", tool_calls=both)])
    agent = create_agent(model, tools, middleware=middleware, checkpointer=InMemorySaver())
    pauses = agent.invoke({"messages": [HumanMessage(HARMLESS)]}, THREAD)["__interrupt__"]
    answers = {pause.id: {"approved": pause.value["arguments"]["amount"] == 900, "by": "dana"} for pause in pauses}
    agent.invoke(Command(resume=answers), THREAD)
    assert (len(pauses), ran) == (2, [900])
