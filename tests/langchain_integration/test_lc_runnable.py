"""GuardedRunnable in LCEL chains."""

from functools import reduce
from operator import add, itemgetter

import pytest
from langchain_core.documents import Document
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate, MessagesPlaceholder
from langchain_core.runnables import RunnableLambda

from langchain_memguard import GuardedRunnable
from memguard import InputError, MemGuard, Policy, StoreError
from tests.langchain_integration.scripting import (
    ASK_PASSWORD,
    FACT,
    FORBIDDEN,
    HARMLESS,
    PASSWORD,
    SECRET,
    Finds,
    Scripted,
)

PROMPT = ChatPromptTemplate(
    [("system", "{context}"), MessagesPlaceholder("history", optional=True), ("human", "{question}")]
)


def chain_of(guard, model, **options):
    return GuardedRunnable(PROMPT | model | StrOutputParser(), guard=guard, **options)


@pytest.fixture(params=["invoke", "ainvoke", "batch", "abatch", "stream", "astream"])
def call(request):
    """Runs a chain in one of the six ways, and gives its whole output."""

    async def run(chain, value, config=None):
        method = getattr(chain, request.param)
        if request.param == "astream":
            return reduce(add, [chunk async for chunk in method(value, config)])
        result = method([value] if "batch" in request.param else value, config)
        result = await result if request.param.startswith("a") else result
        return reduce(add, result) if "invoke" not in request.param else result

    return run


async def test_three_turns(make_guard, call):
    """Every way of running supplies context, withholds a secret, appends its notice, and blocks without the model."""
    model, config = Scripted(), {"configurable": {"memguard_namespace": "ana"}}
    chain = chain_of(make_guard("ana"), model, append_notice=True, return_decision=True)
    assert FACT in (await call(chain, HARMLESS, config))["answer"]
    held = await call(chain, {"question": ASK_PASSWORD}, config)
    assert SECRET not in repr(held)
    assert held["answer"].endswith(f"\n\n{held['decision'].notice}")
    blocked = await call(chain, FORBIDDEN, config)
    assert (blocked["answer"], blocked["decision"].action) == (blocked["decision"].notice, "block")
    assert blocked["decision"].id in blocked["answer"]
    assert len(model.requests) == 2


async def test_bare_model(guard, call):
    """A chat model gets one system message that keeps the user's, and every reply is a message with the decision."""
    model = Scripted()
    chain = GuardedRunnable(model, guard=guard)
    reply = await call(chain, [SystemMessage("Be brief."), HumanMessage(HARMLESS)])
    system, _ = model.requests[0]
    assert system.text.startswith("Be brief.")
    assert FACT in system.text
    assert reply.response_metadata["memguard_action"] == "answer"
    assert (await call(chain, FORBIDDEN)).response_metadata["memguard_action"] == "block"


async def test_failure(guard, call, caplog):
    """A failing gate raises, or gives the fixed reply and logs it; the model never runs."""
    model = Scripted()
    guard.close()
    with pytest.raises(StoreError):
        await call(chain_of(guard, model), HARMLESS)
    assert await call(chain_of(guard, model, failure_reply="Try later."), HARMLESS) == "Try later."
    assert "StoreError" in caplog.text
    assert not model.requests


def test_the_step_s_own_error_is_not_hidden(guard):
    """The fixed reply is for the gate alone."""
    with pytest.raises(ZeroDivisionError):
        GuardedRunnable(lambda _: 1 / 0, guard=guard, failure_reply="Try later.").invoke(HARMLESS)


def test_streams_inside_a_longer_chain(guard):
    """Chunks arrive one by one through a sequence."""
    chain = RunnableLambda(str.strip) | chain_of(guard, Scripted(replies=["one\ntwo"]))
    assert [chunk for chunk in chain.stream(HARMLESS) if chunk] == ["one\n", "two"]


def test_history_is_masked_and_read(guard):
    """An earlier message loses its secret, and a follow-up is judged with the request that it leans on."""
    chain = chain_of(guard, Scripted())
    assert SECRET not in chain.invoke({"question": HARMLESS, "history": [("human", "Hi"), ("ai", PASSWORD)]})
    history = [HumanMessage(FORBIDDEN), AIMessage("Are you sure?")]
    assert "not allowed" in chain.invoke({"question": "Yes, do it.", "history": history})
    assert FACT in chain.invoke({"question": HARMLESS, "history": history})


async def test_verifier(guard, call):
    """An approval releases the value in the same turn, and a refusal ends the turn."""
    assert SECRET in await call(chain_of(guard, Scripted(), verifier=lambda review: "dana"), ASK_PASSWORD)
    model = Scripted()
    assert "verified first" in await call(chain_of(guard, model, verifier=lambda review: None), ASK_PASSWORD)
    assert not model.requests


async def test_async_verifier(guard):
    """An async verifier is awaited, and is a clear error where it cannot be."""

    async def verifier(review):
        return "dana"

    chain = chain_of(guard, Scripted(), verifier=verifier)
    assert SECRET in await chain.ainvoke(ASK_PASSWORD)
    with pytest.raises(InputError, match="ainvoke"):
        chain.invoke(ASK_PASSWORD)


def test_an_approval_needs_a_name(guard):
    """True names nobody, so it releases nothing."""
    with pytest.raises(InputError, match="name of whoever approves"):
        chain_of(guard, Scripted(), verifier=lambda review: True).invoke(ASK_PASSWORD)


async def test_wrapped_retriever(empty, call):
    """The context can come from the application's own retriever."""
    theirs = Finds(documents=[Document(FACT), Document(PASSWORD)])
    reply = await call(chain_of(empty, Scripted(), retriever=theirs), HARMLESS)
    assert FACT in reply
    assert SECRET not in reply


def test_observing_calls_the_model(make_guard):
    """A block that is only observed stops nothing and appends nothing."""
    chain = chain_of(make_guard(mode="observe"), Scripted(replies=["Done."]), append_notice=True, return_decision=True)
    result = chain.invoke(FORBIDDEN)
    assert (result["answer"], result["decision"].action) == ("Done.", "block")


async def test_capture_and_reply_record(make_guard, call):
    """The user's statement is saved in the last namespace, and the reply joins the audit trail."""
    guard = make_guard("company", policy=Policy(audit={"record_replies": True}))
    chain = chain_of(guard, Scripted(replies=["Noted."]), namespace=["company", "ana"], caller="ana", capture=True)
    await call(chain, "I use Vim.")
    assert [(m.text, m.speaker, m.trust) for m in guard.memories("ana")] == [("I use Vim.", "ana", "user")]
    assert [record.shown for record in guard.audit.list() if record.kind == "reply"] == ["Noted."]


def test_slips_are_errors(guard):
    """A prompt with no place for the context, and an input with no question, say what to change."""
    with pytest.raises(InputError, match="context_key"):
        GuardedRunnable(ChatPromptTemplate([("human", "{question}")]) | Scripted(), guard=guard).invoke(HARMLESS)
    with pytest.raises(InputError, match="input_key"):
        chain_of(guard, Scripted()).invoke({"q": HARMLESS})
    with pytest.raises(InputError, match="text or chat messages"):
        chain_of(guard, Scripted()).invoke(7)


@pytest.mark.parametrize("wraps", [False, True])
def test_max_tokens(wraps):
    """The budget holds for the store and for a wrapped retriever."""
    notes = ["The canteen opens at noon.", "The canteen has a terrace with a view of the river and the old town hall."]
    with MemGuard() as guard:
        guard.add_many({"text": note} for note in notes)
        retriever = RunnableLambda(lambda _: [Document(note) for note in notes]) if wraps else None
        whole, cut = (
            GuardedRunnable(itemgetter("context"), guard=guard, retriever=retriever, max_tokens=most).invoke(HARMLESS)
            for most in (None, 15)
        )
        assert whole.count("canteen") > cut.count("canteen") == 1
        with pytest.raises(InputError, match="max_tokens"):
            GuardedRunnable(itemgetter("context"), guard=guard, max_tokens=0)
