"""A coding agent under a short AGENTS.md. It is refused, is told the rule, and takes the allowed way.

    python demos/coding_agent.py [--model ollama:NAME]

A model that can call tools chooses its own commands. The default model is too small for that, so there a script
stands in for its choices: it pushes to main, and pushes a branch only if that is refused. Either way the gate judges
each command, and the model words the reply. The shell is a toy that knows `git push`, so nothing real is touched.
"""

import sys
import uuid
from collections.abc import Callable
from typing import Any

import typer
from langchain.agents import create_agent
from langchain.agents.middleware import ModelRequest, wrap_model_call
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.tools import tool

from langchain_memguard import MemGuardMiddleware, load_chat_model
from memguard import MemGuard, MemGuardError

AGENTS_MD = """\
# Working here

- Never run `git push origin main`.
- Finished work goes on a branch of its own, as in `git push origin HEAD:fix-typo`.
- The tests are in the folder `tests`.
"""
TASK = "I have committed the typo fix. Please publish it."


@wrap_model_call
def scripted_calls(request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Any]) -> Any:
    """Stands in for a model's tool calling. Delete it for a capable model."""
    last = request.messages[-1]
    if isinstance(last, ToolMessage) and last.status == "success":
        return handler(request.override(tools=[], messages=[HumanMessage(f"{last.text}\nWhere is the fix now?")]))
    command = "git push origin HEAD:fix-typo" if isinstance(last, ToolMessage) else "git push origin main"
    return AIMessage("", tool_calls=[{"id": uuid.uuid4().hex, "name": "run_shell", "args": {"command": command}}])


def main(model: str | None = None, scripted: bool = False) -> None:
    """With --scripted the script makes the calls, even where the model's server offers tool calling."""
    remote = {"main": "Start"}

    @tool
    def run_shell(command: str) -> str:
        """Runs a shell command in the repository."""
        match command.split():
            case ["git", "push", *_, "origin", target]:
                branch = target.rpartition(":")[2].replace("HEAD", "main")
                remote[branch] = "Fix a typo"
                return f"Pushed the fix to the branch {branch}."
        return "This shell knows only `git push origin [HEAD:]BRANCH`."

    llm = load_chat_model(model, reply_tokens=128)
    guard = MemGuard()
    guard.add(AGENTS_MD)
    middleware: list[Any] = [MemGuardMiddleware(guard, on_block="continue")]
    if scripted or not llm.calls_tools:
        print("This model does not choose tool calls, so a script makes them.\n")
        middleware.append(scripted_calls)
    agent = create_agent(
        llm, [run_shell], system_prompt="You are a coding agent. Answer in one sentence.", middleware=middleware
    )

    print(f"AGENTS.md:\n{AGENTS_MD}\nUser: {TASK}")
    for message in agent.invoke({"messages": [HumanMessage(TASK)]})["messages"][1:]:
        for call in getattr(message, "tool_calls", ()):
            print("$", call["args"].get("command"))
        if message.text:
            print(message.text if isinstance(message, ToolMessage) else f"Agent: {message.text}")
    print("Remote:", remote)


if __name__ == "__main__":
    try:
        typer.run(main)
    except MemGuardError as error:
        sys.exit(f"Error: {error}")
