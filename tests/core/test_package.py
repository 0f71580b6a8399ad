"""The package's surface, and what importing it costs."""

import inspect
import os
import re
import subprocess
import sys
import typing
from pathlib import Path

import memguard

HEAVY = {"torch", "transformers", "sentence_transformers", "onnxruntime", "chromadb", "langchain_core"}


def run(code, **environment):
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, env=os.environ | environment)
    assert result.returncode == 0, result.stderr
    return result.stdout


def public_functions():
    for owner in (memguard.MemGuard, memguard.AuditTrail):
        for name, member in vars(owner).items():
            if not name.startswith("_"):
                yield owner, inspect.unwrap(getattr(member, "fget", member))
    yield None, memguard.load_policy


def types_within(annotation, seen):
    """Every class of memguard's that a value of this type can hold."""
    for inner in typing.get_args(annotation):
        types_within(inner, seen)
    if inspect.isclass(annotation) and annotation.__module__.startswith("memguard") and annotation not in seen:
        seen.add(annotation)
        for name, field in typing.get_type_hints(annotation).items():
            if not name.startswith(("_", "model_")):
                types_within(field, seen)
    return seen


def test_every_type_that_the_api_returns_is_exported():
    returned = set()
    for _, function in public_functions():
        types_within(typing.get_type_hints(function)["return"], returned)
    assert {memguard.Decision, memguard.Span, memguard.Shift} <= returned
    assert {kind.__name__ for kind in returned if getattr(memguard, kind.__name__, None) is not kind} == set()
    assert not hasattr(memguard, "Store")
    assert Path(memguard.__file__).with_name("py.typed").exists()


def test_public_functions_document_their_arguments():
    """The keywords that many methods share are explained once, on the class."""
    missing = [
        f"{function.__qualname__}({name})"
        for _, function in public_functions()
        for name in inspect.signature(function).parameters.keys() - {"self", "filters", "args", "options"}
        if not re.search(rf"\b{name}\b", function.__doc__ or "")
    ]
    assert missing == []


def test_only_storage_speaks_sql():
    package = Path(memguard.__file__).parent
    foreign = {package / "importing" / name for name in ("chroma.py", "langgraph.py")}  # Other programs' databases.
    statement = re.compile(r"\b(SELECT .+ FROM|INSERT INTO|DELETE FROM|UPDATE \w+ SET|PRAGMA)\b")
    speakers = {
        p.relative_to(package).parts[0]
        for p in set(package.rglob("*.py")) - foreign
        if statement.search(p.read_text("utf-8"))
    }
    assert speakers == {"storage"}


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
