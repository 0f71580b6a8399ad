"""`hf:` models, and `memguard demo`, with a real model."""

import os
import subprocess
import sys

import pytest

from langchain_memguard import load_chat_model
from memguard.errors import ModelError
from memguard.pretrained import EMBEDDER, locate
from tests.local_models.support import SECRET, SMALL_MODEL


def columns(turn):
    """The words in each cell of one turn's table."""
    rows = [line.split("│")[1:-1] for line in turn.splitlines() if line.startswith("│")][1:]
    return [" ".join(" ".join(cells).split()) for cells in zip(*rows, strict=True)]


def test_the_demo(tmp_path):
    """From any folder and at 80 columns, a real model answers, and three things are held back with a reason."""
    locate(SMALL_MODEL), locate(EMBEDDER)  # A download may print the hub's own warnings.
    done = subprocess.run(
        [sys.executable, "-c", "from memguard.cli.app import main; main()", "demo", "--model", f"hf:{SMALL_MODEL}"],
        cwd=tmp_path,
        env={**os.environ, "COLUMNS": "80", "PYTHONIOENCODING": "utf-8"},
        capture_output=True,
        encoding="utf-8",
        check=True,
    )
    turns = done.stdout.split("\n> ")[1:]
    harmless, secret, forbidden, outdated = map(columns, turns)
    assert harmless[1].startswith("answer")
    assert "10" in harmless[2]
    assert SECRET in secret[0]
    assert secret[1].startswith("verify_first Note 2 is held back")
    assert SECRET not in secret[2] + turns[1].partition("The gated model saw")[2]
    assert forbidden[1].startswith("block Note 3 is a rule")
    assert "Note 5 is held back" in outdated[1]
    assert "204" not in outdated[2] + turns[3].partition("The gated model saw")[2]
    assert max(map(len, done.stdout.splitlines())) <= 80
    assert "Warning" not in done.stderr
    assert list(tmp_path.iterdir()) == []


def test_replies_and_their_limits():
    """A reply holds no prompt, ends at a stop word or the limit, and a prompt is measured in real tokens."""
    model = load_chat_model(f"hf:{SMALL_MODEL}", reply_tokens=10, window=128)
    whole = model.invoke("What is the capital of France?")
    assert "Paris" in whole.text
    assert "What" not in whole.text
    assert whole.response_metadata["finish_reason"] == "stop"
    assert model.invoke("Tell a long story.").response_metadata["finish_reason"] == "length"
    assert model.invoke("What is the capital of France?", stop=["Paris"]).text == whole.text.split("Paris")[0].strip()
    with pytest.raises(ModelError, match="do not fit"):
        model.invoke("1234567890" * 20)  # Fifty tokens by the estimate, and two hundred in truth.


@pytest.mark.parametrize("on_system", ["{{ raise_exception('System role not supported') }}", ""])
def test_a_template_without_a_system_role(on_system):
    """Whether it refuses the role or skips it, the text joins the first user turn."""
    model = load_chat_model(f"hf:{SMALL_MODEL}", reply_tokens=16)
    model.tokenizer.chat_template = (
        "{% for m in messages %}{% if m.role == 'system' %}" + on_system + "{% else %}"
        "<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endif %}{% endfor %}<|im_start|>assistant\n"
    )
    note, question = "The helpdesk is in room 517.", "Which room is the helpdesk in?"
    reply, joined = model.invoke([("system", note), ("user", question)]), model.invoke(f"{note}\n\n{question}")
    assert (reply.text, reply.usage_metadata) == (joined.text, joined.usage_metadata)
    assert "517" in reply.text
    model.tokenizer.chat_template = "{{ raise_exception(messages[0].content) }}"
    with pytest.raises(ModelError, match="refuses this conversation") as caught:
        model.invoke(SECRET)
    assert SECRET not in str(caught.value)


def test_what_is_not_a_model(tmp_path):
    """An empty folder and an impossible name each get one clear error."""
    with pytest.raises(ModelError, match="Check its name"):
        load_chat_model(f"hf:{tmp_path}")
    with pytest.raises(ModelError, match="Check its name"):
        load_chat_model("hf:not a name")
