"""LangChain's own suites, and the package's surface."""

import subprocess
import sys

import pytest
from langchain_core.documents import Document
from langchain_core.runnables import RunnableLambda
from langchain_tests.integration_tests import RetrieversIntegrationTests, ToolsIntegrationTests
from langchain_tests.unit_tests import ToolsUnitTests

import langchain_memguard
from langchain_memguard import GuardedRetriever, recall_tool, remember_tool
from tests.langchain_integration.scripting import Finds

NOTES = [f"The {city} office has a roof garden." for city in ("Oslo", "Lima", "Pune", "Kyoto")]


class _WithNotes:
    @pytest.fixture(autouse=True)
    def _guard(self, empty):
        self.guard = empty
        empty.add_many({"text": text} for text in NOTES)


class TestOwnStore(_WithNotes, RetrieversIntegrationTests):
    """The standard retriever suite, on the guard's store."""

    retriever_constructor = GuardedRetriever
    retriever_query_example = "Which office has a roof garden?"

    @property
    def retriever_constructor_params(self):
        return {"guard": self.guard}


class TestWrapped(_WithNotes, RetrieversIntegrationTests):
    """The standard retriever suite, on a wrapped retriever."""

    retriever_constructor = GuardedRetriever
    retriever_query_example = "Which office has a roof garden?"

    @property
    def retriever_constructor_params(self):
        theirs = Finds(documents=[Document(text) for text in NOTES])
        return {"guard": self.guard, "retriever": RunnableLambda(lambda query, **_: theirs.invoke(query))}


class _Recall(_WithNotes):
    @property
    def tool_constructor(self):
        return recall_tool(self.guard)

    @property
    def tool_invoke_params_example(self):
        return {"query": "Which office has a roof garden?"}


class _Remember(_WithNotes):
    @property
    def tool_constructor(self):
        return remember_tool(self.guard)

    @property
    def tool_invoke_params_example(self):
        return {"text": "The user cycles to work."}


class TestRecallUnit(_Recall, ToolsUnitTests):
    """The standard unit suite, on `recall`."""


class TestRecall(_Recall, ToolsIntegrationTests):
    """The standard integration suite, on `recall`."""


class TestRememberUnit(_Remember, ToolsUnitTests):
    """The standard unit suite, on `remember`."""


class TestRemember(_Remember, ToolsIntegrationTests):
    """The standard integration suite, on `remember`."""


def test_exports():
    """The public names are these, and each exists."""
    assert langchain_memguard.__all__ == [
        "GuardedRetriever",
        "GuardedRunnable",
        "GuardedStore",
        "LocalChatModel",
        "MemGuardMiddleware",
        "Review",
        "SyncReport",
        "copy_store",
        "load_chat_model",
        "recall_tool",
        "remember_tool",
        "sync_rules",
    ]
    assert all(getattr(langchain_memguard, name).__doc__ for name in langchain_memguard.__all__)


def test_without_the_agents_extra():
    """All but the middleware works without `langchain`, and the middleware's error names what to install."""
    script = """
import sys
sys.modules["langchain"] = sys.modules["langgraph"] = None
from langchain_memguard import GuardedRetriever, GuardedRunnable, recall_tool
from memguard import MemGuard
assert GuardedRetriever(guard=MemGuard()).invoke("Anything?") == []
try:
    from langchain_memguard import MemGuardMiddleware
except ImportError as error:
    print(error)
"""
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "pip install langchain" in printed
