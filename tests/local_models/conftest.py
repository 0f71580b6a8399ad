import socket
import threading

import pytest

from langchain_memguard._chat import server as http
from tests.local_models.support import MockServer


@pytest.fixture(autouse=True)
def closed_address(monkeypatch):
    """A port that is ours and refuses connections. OLLAMA_HOST names it, so no test meets a developer's own Ollama."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{held.getsockname()[1]}"
        monkeypatch.setenv("OLLAMA_HOST", address)
        monkeypatch.delenv("MEMGUARD_MODEL", raising=False)
        monkeypatch.delenv("MEMGUARD_MODEL_KEY", raising=False)
        monkeypatch.setattr(http, "FIRST_PAUSE_SECONDS", 0)
        yield address


@pytest.fixture
def server(closed_address, monkeypatch):
    with MockServer() as mock:
        threading.Thread(target=mock.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("OLLAMA_HOST", mock.address)
        yield mock
        mock.closing.set()
        mock.shutdown()


@pytest.fixture(params=["ollama", "openai"])
def spec(request, server):
    """The mock server, by each of its two APIs."""
    return "ollama:echo" if request.param == "ollama" else f"{server.address}/v1"
