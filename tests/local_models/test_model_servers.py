"""Model servers: what is sent, what is retried, and what a fault says."""

import pytest
from langchain_core.messages import AIMessage, ToolMessage

from langchain_memguard import load_chat_model
from langchain_memguard._chat.ollama import ollama_url
from langchain_memguard._chat.server import ATTEMPTS, http_options
from memguard.errors import InputError, ModelError
from tests.local_models.support import HANG, HANG_UP, SECRET

OVERFLOW = (400, {"error": {"type": "exceed_context_size_error", "message": "too long"}})
CONVERSATION = [("system", "NOTICE"), ("user", "first"), ("ai", "one"), ("user", "second"), ("ai", "two")]


def test_a_reply(spec):
    """The text, the token count and the window come from the server."""
    model = load_chat_model(spec)
    reply = model.invoke("Tea is at four.")
    assert (reply.text, reply.usage_metadata["input_tokens"], model.window) == ("Tea is at four.", 4, 2048)


def test_ollama_is_told_the_window(server):
    """Otherwise it cuts a long prompt, and says nothing."""
    load_chat_model("ollama:echo", window=512).invoke("Hello")
    assert (server.chats[0]["options"]["num_ctx"], server.chats[0]["truncate"]) == (512, False)


@pytest.mark.parametrize("fault", [(429, {}), (502, b"Bad gateway"), (503, {}), HANG_UP])
def test_a_passing_fault_is_retried(server, spec, fault):
    """The caller gets the reply."""
    server.script = [fault] * (ATTEMPTS - 1)
    assert load_chat_model(spec).invoke("Hello").text == "Hello"


@pytest.mark.parametrize(("fault", "advice"), [((503, {}), "busy"), (HANG, "--timeout")])
def test_retries_end(server, spec, fault, advice):
    """A server that stays busy or silent is an error."""
    model = load_chat_model(spec, timeout=0.5)
    server.script = [fault] * 10
    with pytest.raises(ModelError, match=advice):
        model.invoke("Hello")
    assert len(server.chats) == ATTEMPTS


@pytest.mark.parametrize("status", [307, 400, 401, 404, 500])
def test_a_refusal_is_neither_retried_nor_quoted(server, spec, status):
    """A server's error can repeat the prompt."""
    server.script = [(status, {"error": f"cannot parse {SECRET}"})]
    with pytest.raises(ModelError, match=f"HTTP {status}") as caught:
        load_chat_model(spec).invoke(SECRET)
    assert len(server.chats) == 1
    assert SECRET not in str(caught.value)
    assert (caught.value.__cause__, caught.value.__context__) == (None, None)


@pytest.mark.parametrize(
    "body", [b"<html>", [], {"error": "crashed"}, {"message": {"role": "assistant", "content": "Ha"}, "done": False}]
)
def test_a_broken_answer_under_status_200(server, spec, body):
    """Half a reply is not a reply."""
    server.script = [(200, body)]
    with pytest.raises(ModelError, match="incomplete or unknown answer"):
        load_chat_model(spec).invoke("Hello")


def test_a_server_that_is_down(closed_address):
    """The error says how to start it, and leaves out a password in the URL."""
    with pytest.raises(ModelError, match="ollama serve"):
        load_chat_model("ollama:echo")
    with pytest.raises(ModelError, match="llama-server") as caught:
        load_chat_model(closed_address.replace("//", f"//ana:{SECRET}@"))
    assert SECRET not in str(caught.value)


def test_a_model_that_ollama_lacks(server):
    """The error says how to pull it."""
    with pytest.raises(ModelError, match="`ollama pull other:7b`"):
        load_chat_model("ollama:other:7b")


def test_a_server_with_several_models(server):
    """They are listed, and the URL picks one. Its path may be left out."""
    server.models = [{"id": "small"}, {"id": "large", "meta": {"n_ctx": 1024}}]
    with pytest.raises(ModelError, match=r"#NAME.*small, large"):
        load_chat_model(server.address)
    model = load_chat_model(f"{server.address}#large")
    model.invoke("Hello")
    assert (server.chats[0]["model"], model.window) == ("large", 1024)


def test_only_memguards_own_key_is_sent(server, spec, monkeypatch):
    """A key for OpenAI must not go to whatever server is named."""
    monkeypatch.setenv("OPENAI_API_KEY", "theirs")
    load_chat_model(spec)
    monkeypatch.setenv("MEMGUARD_MODEL_KEY", "ours")
    assert "ours" not in repr(load_chat_model(spec))
    assert server.keys in ([None, "Bearer ours"], ["Bearer none", "Bearer ours"])


def test_loopback_goes_through_no_proxy(spec, closed_address, monkeypatch):
    """Memory meant for this machine stays on it."""
    monkeypatch.setenv("http_proxy", closed_address)
    monkeypatch.setenv("OPENAI_PROXY", closed_address)
    monkeypatch.setenv("no_proxy", "")
    assert load_chat_model(spec).invoke("Hello").text == "Hello"


@pytest.mark.parametrize("name", ["", "llama3", "hf:", "ollama:", "llama3:8b", "http://", "http://127.0.0.1:port"])
def test_a_name_that_is_no_model(name):
    """The error shows the form to use."""
    with pytest.raises(InputError, match=r"http://127\.0\.0\.1:8080"):
        load_chat_model(name)


@pytest.mark.parametrize(
    ("host", "url"),
    [
        ("", "http://127.0.0.1:11434"),
        (":9000", "http://127.0.0.1:9000"),
        ("localhost", "http://localhost:11434"),
        ("localhost:80", "http://localhost"),
        ("https://localhost", "https://localhost"),
        ("0.0.0.0", "http://127.0.0.1:11434"),
        ("http://0.0.0.0:9000", "http://127.0.0.1:9000"),
        ('"127.0.0.1:9000"', "http://127.0.0.1:9000"),
        (" 'localhost' ", "http://localhost:11434"),
        ("127.0.0.2", "http://127.0.0.2:11434"),
        ("::1", "http://[::1]:11434"),
        ("::", "http://[::1]:11434"),
        ("[::1]:9000", "http://[::1]:9000"),
    ],
)
def test_ollama_host(host, url):
    """The variable is read as Ollama reads it, and no proxy stands before this machine. Nothing is sent."""
    assert str(ollama_url(host)) == url
    assert http_options(ollama_url(host))["trust_env"] is False


def test_another_machine_may_be_behind_a_proxy():
    """Nothing is sent."""
    assert http_options(ollama_url("models.invalid"))["trust_env"] is True


def test_ollama_host_in_quotes_reaches_the_server(server, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", f'"127.0.0.1:{server.server_port}"')
    assert load_chat_model("ollama:echo").invoke("Hello").text == "Hello"


def test_the_name_comes_from_the_environment(spec, monkeypatch):
    monkeypatch.setenv("MEMGUARD_MODEL", spec)
    assert load_chat_model().model == "echo"


@pytest.mark.parametrize("numbers", [{"reply_tokens": 0}, {"timeout": 0}, {"window": -5}])
def test_numbers_must_be_positive(spec, numbers):
    with pytest.raises(InputError, match="must be above"):
        load_chat_model(spec, **numbers)


def test_replies_are_greedy_and_limited(server, spec):
    load_chat_model(spec, reply_tokens=7).invoke("Hello", stop=["."])
    sent = server.chats[0].get("options", server.chats[0])
    assert (sent["temperature"], sent.get("num_predict") or sent["max_tokens"], sent["stop"]) == (0, 7, ["."])


async def test_streaming_and_awaiting_also_fit_and_retry(server, spec):
    server.script = [(503, {}), OVERFLOW]
    chunks = [chunk async for chunk in load_chat_model(spec).astream([*CONVERSATION, ("user", "third")])]
    assert "".join(chunk.text for chunk in chunks).split() == ["NOTICE", "second", "two", "third"]


def test_old_turns_go_first(spec):
    """The system message, which holds the notices, and the latest request stay whole."""
    long_ago = [("user", "tea " * 300), ("ai", "noted")]
    reply = load_chat_model(spec, window=256).invoke([CONVERSATION[0], *long_ago, *CONVERSATION[3:], ("user", "third")])
    assert reply.text.split() == ["NOTICE", "second", "two", "third"]


def test_an_overflow_that_only_the_server_sees(server, spec):
    """Tokens are estimated, so its word counts."""
    server.script = [OVERFLOW]
    reply = load_chat_model(spec).invoke([*CONVERSATION, ("user", "third")])
    assert reply.text.split() == ["NOTICE", "second", "two", "third"]


def test_a_turn_that_cannot_fit_is_not_cut(server, spec):
    """A cut could take the notice and leave the memory."""
    with pytest.raises(ModelError, match="do not fit"):
        load_chat_model(spec, window=256).invoke([("system", "tea " * 300), ("user", "Hello")])
    assert server.chats == []


def test_tool_calls_go_both_ways(server, spec):
    """Each API gets arguments in its own form."""

    def restart(line: int):
        """Restarts a line."""

    arguments = {"line": 2} if spec.startswith("ollama") else '{"line": 2}'
    server.script = [
        {"content": "", "tool_calls": [{"id": "c", "function": {"name": "restart", "arguments": arguments}}]}
    ]
    model = load_chat_model(spec).bind_tools([restart])
    asked = model.invoke("Restart line 2.")
    [call] = asked.tool_calls
    assert (call["name"], call["args"]) == ("restart", {"line": 2})
    model.invoke(["Restart line 2.", asked, ToolMessage("Done.", tool_call_id=call["id"])])
    assert server.chats[1]["tools"][0]["function"]["name"] == "restart"
    assert server.chats[1]["messages"][1]["tool_calls"][0]["function"]["arguments"] == arguments
    result = server.chats[1]["messages"][2]
    naming = {"tool_name": "restart"} if spec.startswith("ollama") else {"tool_call_id": "c"}
    assert result == {"role": "tool", "content": "Done.", **naming}


@pytest.mark.parametrize(
    ("choice", "sent"), [("any", "required"), ("restart", {"type": "function", "function": {"name": "restart"}})]
)
def test_tool_choice(server, spec, choice, sent):
    """It reaches a server whose API has it. Ollama's has not, and its own client sends none."""

    def restart(line: int):
        """Restarts a line."""

    load_chat_model(spec).bind_tools([restart], tool_choice=choice).invoke("Restart line 2.")
    assert server.chats[0].get("tool_choice") == (None if spec.startswith("ollama") else sent)


def test_a_model_without_tools(server, spec):
    """It refuses to bind them, and reads a result as plain text."""
    model = load_chat_model(spec)
    model.calls_tools = False
    with pytest.raises(ModelError, match="cannot call tools"):
        model.bind_tools([])
    call = AIMessage("", tool_calls=[{"id": "c", "name": "restart", "args": {}}])
    assert model.invoke(["Go.", call, ToolMessage("Done.", tool_call_id="c")]).text == "Go.\nResult: Done."
