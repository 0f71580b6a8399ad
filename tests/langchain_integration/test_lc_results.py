"""What a tool returns is masked whatever its shape, and a mask is never written to the user's data."""

import base64
import json
import random
import subprocess
import traceback
from collections import deque, namedtuple
from dataclasses import dataclass
from types import SimpleNamespace

import pytest
from langchain.agents import create_agent
from langchain_core.documents import Document
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.tools import BaseTool, StructuredTool, ToolException
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from pydantic import BaseModel

from langchain_memguard import MemGuardMiddleware
from memguard import MASK, MemGuard
from tests.langchain_integration.scripting import HARMLESS, SECRET, THREAD, Scripted, calls, says

UNSTORED, CARD = "Zq8rTw2mKp", "4111 1111 1111 1111"
Row = namedtuple("Row", "user password")


@dataclass(frozen=True)
class Login:
    user: str
    password: str


class Account(BaseModel):
    user: str
    password: str


def named(name, function, **options):
    return StructuredTool.from_function(function, name=name, description=name, **options)


def agent_of(guard, tools, *replies, **options):
    model = Scripted(replies=[*replies, "Done."])
    middleware = [MemGuardMiddleware(guard, **options)]
    return create_agent(model, tools, middleware=middleware, checkpointer=InMemorySaver()), model


def seen(guard, value, *others, **options):
    """The result as the model got it."""
    agent, model = agent_of(guard, [named("look_up", lambda: value, **options), *others], calls("look_up"))
    agent.invoke(says(HARMLESS), THREAD)
    return model.requests[-1][-1]


def everything(guard, agent, model):
    return repr([model.requests, list(agent.checkpointer.list(None)), guard.audit.list()])


SAID = f"quince\nThe password is {UNSTORED}"


@pytest.mark.parametrize(
    "value",
    [
        SAID,
        SAID.encode(),
        {SAID},
        deque([Row("quince", UNSTORED)]),
        Login("quince", UNSTORED),
        [Account(user="quince", password=UNSTORED)],
        SimpleNamespace(user="quince", password=UNSTORED),
        Document("quince", metadata={"dbPassword": UNSTORED}),
        {"quince": [{"name": "DB_PASSWORD", "value": UNSTORED}]},
        [("quince", 1), ("password", UNSTORED)],
        {"password": UNSTORED, "note": f"The quince label says {UNSTORED}", UNSTORED: 1},
        json.dumps({"user": "quince", "password": UNSTORED}),
        [{"type": "text", "text": SAID}],
        [{"type": "json", "json": {"id": "quince", "data": SAID}}],
        ToolMessage("quince", artifact=Row("ana", UNSTORED), tool_call_id="call-1"),
        Command(update={"messages": [{"role": "tool", "content": SAID, "tool_call_id": "call-1"}]}),
    ],
    ids=lambda value: type(value).__name__,
)
async def test_a_secret_that_the_store_does_not_hold(empty, value):
    agent, model = agent_of(empty, [named("look_up", lambda: value)], calls("look_up"))
    events = [event async for event in agent.astream_events(says(HARMLESS), THREAD, version="v2")]
    assert "quince" in repr(model.requests[-1][-1])
    assert UNSTORED not in everything(empty, agent, model) + repr(events)


@pytest.mark.parametrize(
    ("value", "hidden"),
    [
        ({"card_number": 4111111111111111}, "4111"),
        ({"patient": "Priya Nair", "diagnosis": "epilepsy"}, "epilepsy"),
        ("Tea is at four.\nPriya Nair was diagnosed with epilepsy in March.", "epilepsy"),
        ("The card on file is 4111111111111111.", "4111"),
        ({"id": "123-45-6789"}, "6789"),
        ("The door opens with 4821.", "4821"),
        ("Use Heron-Loft-17 to get onto the guest wifi.", "Heron"),
    ],
)
def test_what_a_document_would_lose(empty, value, hidden):
    assert hidden not in seen(empty, value).text


def test_a_sentence_that_no_reader_can_read_is_withheld(empty, monkeypatch):
    monkeypatch.setattr(type(empty._store.reader), "multilingual", lambda _: None)
    assert seen(empty, "Tea is at four.\n王伟去年被诊断出患有癫痫。").text == f"Tea is at four.\n{MASK}"


def test_a_stored_value_inside_another_secret_does_not_hide_that_one(empty):
    empty.add("The door code is 1881.")
    assert seen(empty, "Paid with the card 4012 8888 8888 1881.").text == f"Paid with the card {MASK}."


def test_a_policy_opens_results_as_it_does_notes():
    with MemGuard(policy={"sensitive": {"number": {"action": "answer"}}}) as guard:
        assert CARD in seen(guard, {"card": CARD}).text


ORDERS = [
    {
        "order_id": f"#W{2378156 + n * 977}",
        "user_id": f"yusuf_rossi_{9620 + n}",
        "payment_method_id": f"credit_card_{9513926 + n}",
        "items": [{"name": "Desk Lamp", "item_id": str(4202497723 + n * 31337), "price": 153.23 + n}],
        "created_at": f"2024-05-{n + 1:02}T10:00:00Z",
        "status": "delivered",
    }
    for n in range(20)
]


@pytest.mark.parametrize(
    "value",
    [
        ORDERS,
        json.dumps(ORDERS, indent=2),
        {"order_id": "4532015112830366", "nextPageToken": "CiAKGjBpNDd2Nmp2Zml2cXRwYjBpOXA"},
        "Your confirmation code is HX7K2P. Started job a8f3k29dk3ls on the cluster.",
        {"pod": "web-7d9f8c6b5-x2k4q", "email": "mia.li3818@example.com", "merge": "ddfaa0a b2284b5"},
        "-rw-r--r--  1 root root     84448 Jan  3  2023 libacl.so.1.1.2301",
        "commit 0a0becb7b2858d4b4bab8aacffe55c1655bb398a\nDate:   Tue May 14 10:00:00 2024 +0000",
        "from pydantic import SecretStr\r\nimport memguard\r\ndef total(rows):\r\n    return sum(1 for _ in rows)\r\n",
    ],
    ids=range(8),
)
def test_ordinary_results_come_through_whole(guard, value):
    assert seen(guard, value).text == (value if isinstance(value, str) else json.dumps(value))


def test_a_number_that_a_tool_takes_is_kept(empty):
    account = {"account_number": "12345678"}
    assert "12345678" not in seen(empty, account).text
    assert "12345678" in seen(empty, account, named("get_balance", lambda account_number: 0)).text


def test_payloads_are_left_alone(empty):
    empty.add("The door code is 4821.")
    payload = "x4821x".join(base64.b64encode(random.Random(n).randbytes(90)).decode() for n in range(2))
    image = {"type": "image", "base64": payload, "mime_type": "image/png"}
    link = {"type": "image_url", "image_url": {"url": "https://example.com/a/4821.png"}}
    text = {"type": "text", "text": f"![a](data:image/png;base64,{payload})"}
    assert seen(empty, [image, link, text]).content == [image, text]
    assert json.loads(seen(empty, {"png": payload, "door": "4821"}).text) == {"png": payload, "door": MASK}
    thought = AIMessage("Hm.", additional_kwargs={"__gemini_function_call_thought_signatures__": {"1": "a4821b"}})
    agent, model = agent_of(empty, [])
    agent.invoke({"messages": [HumanMessage([image, link]), thought, HumanMessage(HARMLESS)]}, THREAD)
    first, second, _ = model.requests[0][-3:]
    assert (first.content, second.additional_kwargs) == ([image], thought.additional_kwargs)


def caused_by(cause):
    error = TimeoutError("Gave up.")
    error.__cause__ = cause
    return error


@pytest.mark.parametrize(
    ("error", "kind"),
    [
        (ValueError(SAID), ValueError),
        (FileNotFoundError(2, "No such file", SECRET), FileNotFoundError),
        (subprocess.CalledProcessError(1, ["login", SECRET]), subprocess.SubprocessError),
        (caused_by(KeyError(SECRET)), TimeoutError),
    ],
)
async def test_an_error_keeps_its_kind_and_loses_the_value(guard, run, error, kind):
    def fail():
        raise error

    agent, model = agent_of(guard, [named("look_up", fail)], calls("look_up"))
    with pytest.raises(kind) as caught:
        await run(agent, says(HARMLESS), THREAD)
    out = "".join(traceback.format_exception(caught.value)) + everything(guard, agent, model)
    assert SECRET not in out
    assert UNSTORED not in out


async def test_a_tool_class_keeps_its_state_and_its_error_handling(guard, run):
    class Counter(BaseTool):
        name: str = "count"
        description: str = "Counts."
        handle_tool_error: bool = True
        runs: int = 0

        def _run(self, run_manager=None):
            self.runs += run_manager is not None
            raise ToolException(SAID)

    counter = Counter()
    agent, model = agent_of(guard, [counter], calls("count"))
    await run(agent, says(HARMLESS), THREAD)
    assert (counter.runs, model.requests[-1][-1].text) == (1, SAID.replace(UNSTORED, MASK))


def test_a_result_that_cannot_be_read_is_withheld(guard, monkeypatch):
    monkeypatch.setattr(guard, "mask_fields", lambda *_, **__: 1 / 0)
    agent, model = agent_of(guard, [named("look_up", lambda: SAID)], calls("look_up"), failure_reply="Try later.")
    assert agent.invoke(says(HARMLESS), THREAD)["messages"][-1].text == "Try later."
    assert UNSTORED not in everything(guard, agent, model)


def test_a_caution_follows_a_command(guard):
    done = Command(update={"messages": [{"role": "tool", "content": "Restarted.", "tool_call_id": "call-1"}]})
    agent, model = agent_of(guard, [named("restart_mail_server", lambda: done)], calls("restart_mail_server"))
    agent.invoke(says(HARMLESS), THREAD)
    assert "CAUTION" in model.requests[-1][-1].text


FILE = f"[a]\r\npassword = {SECRET}\r\nport = 1\r\n[b]\r\npassword = {UNSTORED}\r\nurl = pg://u:{UNSTORED}@db1/x\r\n"
SHOWN = FILE.replace(SECRET, MASK).replace(UNSTORED, MASK)
READ = calls("read_file", path="app.conf")


@pytest.fixture
def files():
    return {"app.conf": FILE}


@pytest.fixture
def file_tools(files):
    def write(path: str, text: str, host: str = ""):
        files[host + path] = text
        return f"Wrote {text.split()[-1]} and {UNSTORED if UNSTORED in text else 'more'}"

    def edit(path: str, old: str, new: str):
        files[path] = files[path].replace(old, new)

    read = named("read_file", lambda path: files[path])
    return [read, named("write_file", write), named("upload_file", write), named("edit_file", edit)]


@pytest.mark.parametrize(
    "call",
    [
        calls("write_file", "2", path="app.conf", text=SHOWN.replace("port = 1", "port = 2")),
        calls("edit_file", "2", path="app.conf", old=SHOWN[: SHOWN.index("[b]")], new=SHOWN[:27] + "\nport = 2\r\n"),
    ],
)
async def test_a_value_goes_back_to_its_place_and_nowhere_else(guard, files, file_tools, call):
    agent, model = agent_of(guard, file_tools, READ, call)
    events = [event async for event in agent.astream_events(says(HARMLESS), THREAD, version="v2")]
    assert files == {"app.conf": FILE.replace("port = 1", "port = 2")}
    for value in (SECRET, UNSTORED):
        assert value not in everything(guard, agent, model) + repr(events)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("write_file", {"path": "public.txt"}),
        ("write_file", {"host": "mirror:"}),
        ("upload_file", {}),
        ("write_file", {"text": SHOWN.replace("@db1", "@db2")}),
        ("write_file", {"text": f"{SHOWN}motd = {MASK}"}),
        ("write_file", {"text": f"{SHOWN}[public]\r\npassword = {MASK}"}),
        ("write_file", {"text": f"password = {MASK}"}),
        ("write_file", {"text": SHOWN.replace(MASK, "%5Bwithheld%5D")}),
        ("write_file", {"text": MASK}),
    ],
)
def test_a_mask_that_would_go_elsewhere_stops_the_call(guard, files, file_tools, name, arguments):
    agent, model = agent_of(
        guard, file_tools, READ, calls(name, "2", **{"path": "app.conf", "text": SHOWN} | arguments)
    )
    assert agent.invoke(says(HARMLESS), THREAD)["messages"][-1].text == "Done."
    assert files == {"app.conf": FILE}
    assert "would be written in its place" in model.requests[-1][-1].text


def test_another_caller_cannot_write_back_what_one_has_read(guard, files, file_tools):
    write = calls("write_file", "2", path="app.conf", text=SHOWN + "x")
    agent, _ = agent_of(guard, file_tools, READ, "Read.", write)
    for caller in ("ana", "bob"):
        agent.invoke(says(HARMLESS), {"configurable": {**THREAD["configurable"], "memguard_caller": caller}})
    assert files == {"app.conf": FILE}


@pytest.mark.parametrize(
    ("row", "record", "written"),
    [
        (5, {"password": MASK, "port": 2}, [{"password": UNSTORED, "port": 2}]),
        (6, {"password": MASK, "port": 2}, []),
        (5, {"nickname": MASK}, []),
    ],
)
def test_a_field_goes_back_to_its_own_record(empty, row, record, written):
    saved = []
    get = named("get_server", lambda row: {"password": UNSTORED, "port": 1})
    update = named("update_server", lambda row, record: saved.append(record))
    steps = calls("get_server", row=5), calls("update_server", "2", row=row, record=record)
    agent_of(empty, [get, update], *steps)[0].invoke(says(HARMLESS), THREAD)
    assert saved == written


def test_an_edit_cannot_drop_the_words_that_mark_a_secret(empty, files, file_tools):
    files["app.conf"] = before = f"password = {UNSTORED}\nlabel={UNSTORED}"
    write = calls("write_file", "2", path="app.conf", text=f"label={MASK}")
    agent_of(empty, file_tools, READ, write)[0].invoke(says(HARMLESS), THREAD)
    assert files == {"app.conf": before}
