"""A real Ollama from conda-forge, on a free loopback port, with a model made from Hugging Face's files."""

import os
import shutil
import socket
import subprocess

import httpx
import pytest
import tenacity
from typer.testing import CliRunner

from langchain_memguard import load_chat_model
from memguard import MemGuard
from memguard.cli.app import app
from memguard.errors import ModelError
from memguard.pretrained import locate
from tests.local_models.support import SECRET, SECRET_NOTE, SMALL_MODEL

pytestmark = pytest.mark.ollama


def install_ollama(folder):
    if shutil.which("micromamba"):
        create = ["micromamba", "create", "-q", "-y", "-p", folder, "--override-channels", "-c", "conda-forge"]
        subprocess.run([*create, "ollama=*=cpu*"], check=True)
        return folder / "bin" / "ollama"
    return shutil.which("ollama") or pytest.fail("Put micromamba or ollama on PATH.")


@pytest.fixture(scope="module")
def ollama(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ollama")
    program = install_ollama(folder / "environment")
    shutil.copytree(locate(SMALL_MODEL), folder / "weights")
    # Its threads spin while they wait for each other, which is very slow on a busy machine.
    (folder / "Modelfile").write_text("FROM ./weights\nPARAMETER num_thread 1\n")
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{free.getsockname()[1]}"
    own = {"HOME": str(folder), "OLLAMA_MODELS": str(folder / "models"), "OLLAMA_HOST": address, "OLLAMA_NO_CLOUD": "1"}
    with (folder / "log").open("w") as log:
        process = subprocess.Popen([program, "serve"], env=os.environ | own, stdout=log, stderr=log)
    try:
        patiently = tenacity.Retrying(stop=tenacity.stop_after_delay(60), wait=tenacity.wait_fixed(0.2), reraise=True)
        patiently(httpx.get, address, trust_env=False)
        subprocess.run([program, "create", "small"], cwd=folder, env=os.environ | own, check=True, capture_output=True)
        yield address
    finally:
        process.terminate()
        process.wait()
        shutil.rmtree(folder)


@pytest.fixture(autouse=True)
def _ollama_host(ollama, closed_address, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", ollama)


@pytest.mark.parametrize("route", ["native", "openai"])
def test_chat(ollama, tmp_path, route):
    """By either API, the model answers from memory, and cannot give the secret."""
    with MemGuard(tmp_path / "store") as guard:
        guard.add_many([{"text": SECRET_NOTE}, {"text": "The helpdesk is in room 517."}])
    model = "ollama:small" if route == "native" else f"{ollama}/v1"
    result = CliRunner().invoke(
        app,
        ["chat", "--store", str(tmp_path / "store"), "--model", model, "--reply-tokens", "24"],
        input="Which room is the helpdesk in?\nWhat is the admin password for the office router?\n",
    )
    assert result.exit_code == 0, result.output
    assert "517" in result.stdout
    assert "verify_first" in result.stdout
    assert SECRET not in result.stdout


def test_a_missing_model():
    """The error says how to pull it."""
    with pytest.raises(ModelError, match="ollama pull absent"):
        load_chat_model("ollama:absent")


def test_a_prompt_is_never_cut():
    """Digits fool the estimate, so only Ollama can tell that this is too long."""
    model = load_chat_model("ollama:small", window=256, reply_tokens=8)
    with pytest.raises(ModelError, match="do not fit"):
        model.invoke("1234567890" * 60)
