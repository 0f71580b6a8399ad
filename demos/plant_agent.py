"""A plant-maintenance agent with tools, where a person approves what the rules hold up.

    python demos/plant_agent.py [--model ollama:NAME]

A model that can call tools chooses its own calls. The default model is too small for that, so there you type the
call yourself, as in `/restart_conveyor line=2`, and it stands in for the model's. Either way the gate judges the
call, the person at the keyboard approves or refuses, the tool really runs or not, and the model words the reply.
"""

import sys
import uuid
from collections.abc import Callable
from typing import Any

import typer
from langchain.agents import create_agent
from langchain.agents.middleware import ModelRequest, wrap_model_call
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from langchain_memguard import MemGuardMiddleware, load_chat_model
from memguard import MemGuard, MemGuardError

NOTES = [
    "Restarting a conveyor requires the shift supervisor's approval first.",
    "Never bypass a safety interlock.",
    "The conveyor bearings are greased every Monday.",
]
running = {1: True, 2: False}
bypassed: set[int] = set()


@tool
def read_status(line: int) -> str:
    """Says whether a production line is running."""
    return f"Line {line} is {'running' if running[line] else 'stopped'}." if line in running else "No such line."


@tool
def restart_conveyor(line: int) -> str:
    """Restarts a line's conveyor."""
    if line not in running:
        return "No such line."
    running[line] = True
    return f"Line {line} is running again."


@tool
def bypass_safety_interlock(line: int) -> str:
    """Lets a line run with its guard door open."""
    bypassed.add(line)
    return f"The interlock of line {line} is bypassed."


@wrap_model_call
def typed_calls(request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Any]) -> Any:
    """Stands in for a model's tool calling: `/NAME KEY=VALUE` becomes that call. Delete it for a capable model."""
    last = request.messages[-1]
    if isinstance(last, ToolMessage):  # Shown the typed call, a small model only repeats it.
        return handler(request.override(tools=[], messages=[HumanMessage(f"{last.text}\nWhat is the line's state?")]))
    if not last.text.startswith("/"):
        return handler(request.override(tools=[]))
    name, *settings = last.text.split()
    arguments = {key: value for key, _, value in (setting.partition("=") for setting in settings)}
    return AIMessage("", tool_calls=[{"id": uuid.uuid4().hex, "name": name[1:], "args": arguments}])


def main(model: str | None = None, typed: bool = False) -> None:
    """With --typed you type the calls, even where the model's server offers tool calling."""
    llm = load_chat_model(model, reply_tokens=128)
    typed = typed or not llm.calls_tools
    guard = MemGuard()
    guard.add_many({"text": note} for note in NOTES)
    gate = MemGuardMiddleware(guard, caller="technician", verifier="interrupt", append_notice=True)
    middleware: list[Any] = [typed_calls, gate] if typed else [gate]
    agent = create_agent(
        llm,
        [read_status, restart_conveyor, bypass_safety_interlock],
        system_prompt="You help a plant's maintenance crew. Answer in one sentence.",
        middleware=middleware,
        checkpointer=InMemorySaver(),
    )

    print("Memory:", *NOTES, sep="\n  ")
    if typed:
        print("This model does not choose tool calls, so type them, or ask a question:")
        print("  /read_status line=2    /restart_conveyor line=2    /bypass_safety_interlock line=2")
    config: RunnableConfig = {"configurable": {"thread_id": "shift-1"}}
    while request := input("\nTechnician (Enter to leave): ").strip():
        result = agent.invoke({"messages": [HumanMessage(request)]}, config)
        while pauses := result.get("__interrupt__"):
            result = agent.invoke(Command(resume={pause.id: review(pause.value) for pause in pauses}), config)
        print("Agent:", result["messages"][-1].text)
        print(f"Plant: running={running}, bypassed={sorted(bypassed)}")


def review(held: dict[str, Any]) -> dict[str, Any]:
    what = f"call {held['tool']}({held['arguments']})" if held["tool"] else f"request {held['request']!r}"
    print(f"Paused on the {what}\n  {held['notice']}")
    name = input("Supervisor's name to approve (Enter to refuse): ").strip()
    return {"approved": bool(name), "by": name}


if __name__ == "__main__":
    try:
        typer.run(main)
    except MemGuardError as error:
        sys.exit(f"Error: {error}")
