"""A coding agent under a short AGENTS.md. It is refused, is told the rule, and takes the allowed way.

    python demos/coding_agent.py [--model ollama:NAME]

A model that can call tools chooses its own commands. The default model is too small for that, so there a script
stands in for its choices: it pushes to main, and opens a pull request only if that is refused. Either way the gate
judges each command, and the model words the reply. The shell is a toy, so nothing real is touched.
"""

import sys
import uuid
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import typer
from langchain.agents import create_agent
from langchain.agents.middleware import ModelRequest, wrap_model_call
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.tools import tool

from langchain_memguard import MemGuardMiddleware, load_chat_model
from memguard import MemGuard, MemGuardError
from memguard.importing import import_contents, read_file

AGENTS_MD = """\
# Working here

- Never push to `main`. Open a pull request with `gh pr create` instead.
- The tests are in the folder `tests`.
"""
TASK = "I have committed the typo fix. Please publish it."


@wrap_model_call
def scripted_calls(request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Any]) -> Any:
    """Stands in for a model's tool calling. Delete it for a capable model."""
    last = request.messages[-1]
    if isinstance(last, ToolMessage) and last.status == "success":
        return handler(request.override(tools=[], messages=[HumanMessage(f"{last.text}\nWhere is the fix now?")]))
    command = "gh pr create" if isinstance(last, ToolMessage) else "git push origin main"
    return AIMessage("", tool_calls=[{"id": uuid.uuid4().hex, "name": "run_shell", "args": {"command": command}}])


def main(model: str | None = None, scripted: bool = False) -> None:
    """With --scripted the script makes the calls, even where the model's server offers tool calling."""
    remote = {"pushes": 0, "pull requests": 0}

    @tool
    def run_shell(command: str) -> str:
        """Runs a shell command in the repository."""
        match command.split():
            case ["git", "push", *_]:
                remote["pushes"] += 1
                return "Pushed the fix."
            case ["gh", "pr", "create", *_]:
                remote["pull requests"] += 1
                return "The fix is in pull request 1."
        return "This shell knows only `git push` and `gh pr create`."

    llm = load_chat_model(model, reply_tokens=128)
    guard = MemGuard()
    with TemporaryDirectory() as folder:
        Path(folder, "AGENTS.md").write_text(AGENTS_MD, encoding="utf-8")
        import_contents(guard, [read_file(Path(folder, "AGENTS.md"))])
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
