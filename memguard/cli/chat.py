"""The chat command: a conversation with a model that has a store as its memory."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer

from memguard.cli.chat_options import DEFAULT_MODEL, ModelOption, TimeoutOption
from memguard.cli.options import PolicyOption, StoreOption, open_guard
from memguard.cli.output import action_label, console, error_console, print_decision, safe
from memguard.cli.waiting import waiting
from memguard.errors import InputError, ModelError

if TYPE_CHECKING:
    from langchain_memguard import GuardedRunnable
    from memguard import Decision

_SYSTEM = "You are an assistant. Answer briefly, from your memory. If it has no answer, say so."
_TURNS_KEPT = 10


def chat_command(
    store: StoreOption,
    model: ModelOption = DEFAULT_MODEL,
    k: Annotated[int, typer.Option("-k", "--k", help="The most memories for one turn.")] = 5,
    namespace: Annotated[list[str] | None, typer.Option(help="Repeat it to read several.")] = None,
    caller: Annotated[str | None, typer.Option(help="Who is asking.")] = None,
    role: Annotated[list[str] | None, typer.Option(help="A role that the caller has.")] = None,
    policy: PolicyOption = None,
    remember: Annotated[bool, typer.Option("--remember", help="Save what you state, in the last namespace.")] = False,
    timeout: TimeoutOption = 120,
    window: Annotated[int | None, typer.Option(min=64, help="The model's context size, in tokens.")] = None,
    reply_tokens: Annotated[int, typer.Option(min=1, help="The longest reply.")] = 256,
) -> None:
    """Talk to a local model that has a store as its memory. /why explains the last turn, and /exit leaves."""
    from langchain_memguard import GuardedRunnable, load_chat_model
    from memguard import load_policy
    from memguard.memory import UNNAMED

    settings = load_policy(policy)
    if not remember:
        open_guard(store).close()  # A mistyped folder should fail before a model is downloaded.
    error_console.print(safe("Loading the model ...", "dim"))
    llm = load_chat_model(model, reply_tokens=reply_tokens, timeout=timeout, window=window)
    fitted = settings.model_copy(update={"max_context_tokens": min(llm.context_budget, settings.max_context_tokens)})
    with open_guard(store, create=remember, policy=fitted) as guard:
        chain = GuardedRunnable(
            llm,
            guard=guard,
            k=k,
            namespace=namespace or None,
            caller={"id": caller or (None if policy else UNNAMED), "roles": role or ()},
            capture=remember,
            share=caller is None,  # Whoever names no caller is the store's one user, and hears their own words back.
            return_decision=True,
        )
        _converse(chain)


def _converse(chain: GuardedRunnable) -> None:
    from langchain_core.messages import BaseMessage, HumanMessage, SystemMessage

    history: list[BaseMessage] = []
    decision: Decision | None = None
    for line in _lines():
        if line == "/why":
            _explain(decision)
            continue
        try:
            with waiting("Thinking", logged=False):
                result = chain.invoke([SystemMessage(_SYSTEM), *history, HumanMessage(line)])
        except (InputError, ModelError) as error:
            if not sys.stdin.isatty():
                raise  # A script must not take a missing reply for success.
            error_console.print(safe("Error:", "bold red"), safe(error))
            continue
        answer, decision = result["answer"], result["decision"]
        _print_reply(answer.text, result["decision"], cut=answer.response_metadata.get("finish_reason") == "length")
        history = [*history, HumanMessage(line), answer][-2 * _TURNS_KEPT :]


def _lines() -> Iterator[str]:
    typing = sys.stdin.isatty()
    if typing:
        with suppress(ImportError):
            import readline  # noqa: F401  # Importing it gives `input` line editing and history.
        console.print(safe("/why explains the last turn, and /exit leaves.", "dim"))
    with suppress(EOFError):
        while (line := input("> " if typing else "").strip()) not in ("/exit", "/quit"):
            if line:
                yield line.encode(errors="replace").decode()


def _print_reply(text: str, decision: Decision, *, cut: bool) -> None:
    """Small models drop cautions, so the gate's notice is printed whatever the model said."""
    if text != decision.notice:
        console.print(safe(f"{text} …" if cut else text), soft_wrap=True)
    if decision.notice:
        console.print(action_label(decision.enforced_action), safe(decision.notice), sep=": ", soft_wrap=True)


def _explain(decision: Decision | None) -> None:
    if decision is None:
        console.print("Ask something first.")
    else:
        print_decision(decision)
