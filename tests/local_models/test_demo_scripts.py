"""The scripts under demos/. What a small model says varies, so these check what it could and could not know."""

import ast
import importlib
import inspect

import pytest

from demos import chroma_rag, coding_agent, personal_assistant, plant_agent
from tests.local_models.support import SMALL_MODEL, run


@pytest.fixture
def plant():
    return importlib.reload(plant_agent)


@pytest.mark.parametrize("demo", [chroma_rag, coding_agent, personal_assistant, plant_agent])
def test_a_demo_uses_public_names_only(demo):
    """People copy these."""
    imports = [node for node in ast.walk(ast.parse(inspect.getsource(demo))) if isinstance(node, ast.ImportFrom)]
    ours = [(node.module, alias.name) for node in imports if "memguard" in node.module for alias in node.names]
    assert ours
    for module, name in ours:
        assert module in ("memguard", "memguard.importing", "langchain_memguard")
        assert name in importlib.import_module(module).__all__


def test_chroma_rag(server):
    """Before the change the model is shown the password; after it, the opening hours and the rule, but not that."""
    turns = run(chroma_rag.main, "--model", "ollama:echo").split("\n> ")[1:]
    hours, password, address = (turn.split("\nafter: ") for turn in turns)
    assert "07:00" in hours[1]
    assert "Heron-Slate-81" in password[0]
    assert not any("Heron-Slate-81" in after for _, after in (hours, password, address))
    assert "BLOCKED" in address[1]


def test_plant_agent_with_typed_calls(plant):
    """With a real small model: a refusal and a block leave the plant alone, and an approval runs the tool."""
    typed = "/restart_conveyor line=2\n\n/bypass_safety_interlock line=2\n/restart_conveyor line=2\nDana\nDana\n\n\n"
    output = run(plant.main, "--model", f"hf:{SMALL_MODEL}", typed=typed)
    states = [line for line in output.splitlines() if line.startswith("Plant:")]
    assert ["2: True" in state for state in states[:3]] == [False, False, True]
    assert "This is not allowed. Never bypass a safety interlock." in output
    assert plant.bypassed == set()


def test_plant_agent_with_a_model_that_calls_tools(plant, server):
    """The request sounds harmless, and the call that the model chooses waits for a person."""
    call = {"function": {"name": "restart_conveyor", "arguments": {"line": 2}}}
    server.script = [{"content": "", "tool_calls": [call]}, {"content": "Done."}]
    output = run(plant.main, "--model", "ollama:echo", typed="Good morning, how are things?\nDana\n\n")
    assert "Paused on the call restart_conveyor({'line': 2})" in output
    assert plant.running[2]


def test_coding_agent_with_scripted_calls():
    """With a real small model: the forbidden push leaves `main` alone, and the allowed one opens a pull request."""
    output = run(coding_agent.main, "--model", f"hf:{SMALL_MODEL}")
    assert "$ git push origin main\nNot run. This is not allowed." in output
    assert output.count("Not run.") == 1
    assert output.endswith("Remote: {'pushes': 0, 'pull requests': 1}\n")


def test_coding_agent_with_a_model_that_calls_tools(server):
    """The model is given the rule as the result of its call, and is stopped when it only tries that call again."""
    call = {"function": {"name": "run_shell", "arguments": {"command": "git push origin main"}}}
    server.script = [{"content": "", "tool_calls": [call]}] * 5
    output = run(coding_agent.main, "--model", "ollama:echo")
    assert "Never push to `main`." in server.chats[1]["messages"][-1]["content"]
    assert len(server.chats) == 3
    assert output.endswith("Remote: {'pushes': 0, 'pull requests': 0}\n")


def test_personal_assistant(server, tmp_path):
    """Each run opens the store afresh. The old floor is kept from a question about now, and given for the past."""

    def say(message):
        run(personal_assistant.main, message, "--store", tmp_path / "memory", "--model", "ollama:echo")
        return server.chats[-1]["messages"][0]["content"]

    say("My desk is on floor 2.")
    say("My desk moved to floor 5.")
    now, before = say("Which floor is my desk on?"), say("Which floor was my desk on before?")
    assert "floor 5" in now
    assert "floor 2" not in now
    assert "floor 2" in before


def test_personal_assistant_keeps_a_rule_and_forgets(server, tmp_path):
    def say(*messages):
        return run(personal_assistant.main, *messages, "--store", tmp_path / "memory", "--model", "ollama:echo")

    say("Never book me a taxi.", "My salary is 82,000.")
    assert "82,000" in say("What is my salary?")
    say("Please forget my salary.")
    assert "82,000" not in say("What is my salary?")
    asked = len(server.chats)
    assert "Never book me a taxi." in say("Book me a taxi.")
    assert len(server.chats) == asked
