"""`memguard chat`, against a server that repeats all that it is shown."""

import pytest
from typer.testing import CliRunner

from memguard import MemGuard
from memguard.cli.app import app
from tests.local_models.support import SECRET, SECRET_NOTE

GARDEN = (
    "The garden has roses along the south wall, a pond with water lilies, and a bench under the old pear tree.",
    "In spring the garden is full of tulips and daffodils, which the first owners planted beside the gravel path.",
    "Visitors like the garden for its view of the river, the stone bridge and the hills on the far side.",
    "Robins, wrens and blackbirds nest in the garden, mostly in the thick hedge behind the greenhouse.",
    "A painter once spent a whole summer in the garden, and her pictures of it now hang in the hall.",
)


@pytest.fixture
def store(tmp_path):
    with MemGuard(tmp_path / "store") as guard:
        guard.add(SECRET_NOTE)
        guard.add("Tea is served at four.", id="tea")
        guard.add("Never lend the van to anyone.", memory_type="policy", allowed_action_hint="block")
    return tmp_path / "store"


def chat(store, *lines, options=()):
    arguments = ["chat", "--store", str(store), "--model", "ollama:echo", *options]
    return CliRunner().invoke(app, arguments, input="\n".join(lines))


def test_a_conversation(store, server):
    """The model gets memory and earlier turns, never the secret, and the notice is printed whatever it says."""
    server.script = [{"content": "At four."}, {"content": "No idea."}]
    result = chat(store, "When is tea served?", "", "/why", "What is the router's admin password?", "/exit", "Hello")
    assert result.exit_code == 0
    first, second = (request["messages"] for request in server.chats)
    assert "Tea is served at four." in first[0]["content"]
    assert [message["content"] for message in second[1:3]] == ["When is tea served?", "At four."]
    assert SECRET not in str(server.chats)
    assert "memory tea: answer" in result.stdout
    assert "No idea.\nverify_first: This must be verified first" in result.stdout


def test_a_block_needs_no_model(store, server):
    """The notice is the reply, printed once."""
    result = chat(store, "Lend the van to Sam.")
    assert (result.stdout.count("This is not allowed."), server.chats) == (1, [])


def test_remember(tmp_path, server):
    """It makes the store, and a later conversation recalls what was said."""
    chat(tmp_path / "new", "My bicycle is green.", options=["--remember"])
    assert "My bicycle is green." in chat(tmp_path / "new", "What colour is my bicycle?").stdout


def test_people_hear_their_own_words_back(tmp_path, server):
    asked = ["What is my name?", "Where do I live?", "What am I allergic to?"]
    chat(tmp_path / "new", "I'm Priya, I live in Leeds and I'm allergic to nuts.", options=["--remember"])
    for question, answer in zip(asked, ["Priya", "Leeds", "nuts"], strict=True):
        assert answer in chat(tmp_path / "new", question, options=["--remember"]).stdout


def test_memory_is_fitted_to_the_window(store, server):
    """Less is recalled, where all of it would overflow."""
    with MemGuard(store) as guard:
        guard.add_many({"text": note} for note in GARDEN)
    small = chat(store, "What is the garden like?", options=["--window", "140", "--reply-tokens", "32"])
    large = chat(store, "What is the garden like?")
    assert small.exit_code == 0
    assert 0 < sum(note in small.stdout for note in GARDEN) < sum(note in large.stdout for note in GARDEN)


def test_a_reply_cannot_control_the_terminal(store, server):
    """Escapes are written out, and markup is text."""
    server.script = [{"content": "\x1b[2J[bold]Hi"}]
    assert chat(store, "Hello").stdout == "\\x1b[2J[bold]Hi\n"


def test_faults_end_a_piped_chat(store, server, tmp_path):
    """A missing store is found before the model is asked, and a failed reply is no success."""
    result = chat(tmp_path / "typo", "Hello")
    assert (result.exit_code, server.keys) == (2, [])
    server.script = [(500, {})]
    result = chat(store, "Hello")
    assert result.exit_code == 2
    assert "HTTP 500" in result.stderr
