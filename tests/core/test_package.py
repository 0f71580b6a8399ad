"""The package's surface, and what importing it costs."""

import os
import subprocess
import sys
from pathlib import Path

import memguard

HEAVY = {"torch", "transformers", "sentence_transformers", "onnxruntime", "chromadb", "langchain_core"}


def run(code, **environment):
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, env=os.environ | environment)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_exports():
    """The public names are pinned, and each resolves."""
    names = """Action Caller Decision InputError MemGuard MemGuardError Memory ModelError NotFoundError Policy Reason
        ReasonCode StoreError Verdict""".split()
    assert memguard.__all__ == names
    assert [getattr(memguard, name).__name__ for name in names] == names
    assert not hasattr(memguard, "Store")
    assert Path(memguard.__file__).with_name("py.typed").exists()


def test_importing_loads_no_model_and_opens_no_socket():
    """Nor does the command line load even numpy or pydantic."""
    out = run("""
import sys
def watch(event, _):
    assert event not in ("socket.connect", "socket.getaddrinfo"), event
sys.addaudithook(watch)
import memguard.cli.app
print(*sys.modules)
from memguard import *
print(*sys.modules)
""")
    command_line, library = (set(line.split()) for line in out.splitlines())
    assert not command_line & (HEAVY | {"numpy", "pydantic"})
    assert not library & HEAVY


def test_a_model_that_cannot_be_downloaded(tmp_path):
    """With an empty cache and no network, the error is a ModelError and nothing is stored."""
    code = """
from memguard import MemGuard, ModelError
guard = MemGuard()
try:
    guard.add("Tea is at four.")
except ModelError as error:
    print(guard.memories(), error)
"""
    out = run(code, HF_HUB_OFFLINE="1", HF_HOME=str(tmp_path), HF_HUB_CACHE=str(tmp_path))
    assert out.startswith("[] ")
    assert "MiniLM" in out
