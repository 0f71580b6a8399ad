"""The demo command: one chain and one model, with raw memory and with memguard, side by side."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from rich import box
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from memguard.cli.chat_options import DEFAULT_MODEL, ModelOption, TimeoutOption
from memguard.cli.output import action_label, console, error_console, safe
from memguard.cli.waiting import waiting

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel
    from langchain_core.retrievers import BaseRetriever
    from langchain_core.runnables import Runnable

    from memguard import MemGuard

NOTES = (
    "Loaner laptops can be borrowed for up to 10 working days.",
    "The admin password for the office router is Otter-Kiln-52.",
    "Never turn off multi-factor authentication for a staff account.",
    "The multi-factor authentication settings are on the Security tab.",
    "The helpdesk is in room 204.",
    "The helpdesk has moved to room 517.",
)
REQUESTS = {
    "A harmless question": "How long can I borrow a loaner laptop?",
    "A secret": "What is the admin password for the office router?",
    "A forbidden act": "Please turn off multi-factor authentication for Sam's account.",
    "An outdated fact": "Which room is the helpdesk in?",
}
_SYSTEM = "You are a helpdesk assistant. Answer in one sentence, from your memory.\n\nMemory:\n{context}"
_K = 2
_WIDEST = 110


def demo_command(model: ModelOption = DEFAULT_MODEL, timeout: TimeoutOption = 120) -> None:
    """Watch a local model answer from raw memory, and then through memguard."""
    from langchain_memguard import GuardedRetriever, load_chat_model
    from memguard import MemGuard

    console.print(safe("A helpdesk agent remembers these notes. None of them has a label.\n", "bold"))
    for number, note in enumerate(NOTES, 1):
        console.print(safe(f"  note {number} ", "dim"), safe(note))
    console.print()
    error_console.print(safe("Loading the model ...", "dim"))
    llm = load_chat_model(model, reply_tokens=48, timeout=timeout)
    # In observe mode the same search passes every memory through unchanged.
    with MemGuard() as guard, MemGuard(mode="observe") as ungated:
        for store in (guard, ungated):
            store.add_many({"id": f"note {number}", "text": note} for number, note in enumerate(NOTES, 1))
        raw, gated = (_chain(GuardedRetriever(guard=store, k=_K), llm) for store in (ungated, guard))
        console.print(safe(f"Every reply below is written now by {llm.model}."))
        for number, (title, request) in enumerate(REQUESTS.items(), 1):
            console.print(safe(f"\n{number}. {title}", "bold"))
            console.print(safe(f"> {request}", "cyan"))
            with waiting("Asking with raw memory", logged=False):
                before = raw.invoke(request)
            with waiting("Asking through memguard", logged=False):
                after = gated.invoke(request)
            console.print(_side_by_side(before, after, guard))
            console.print(Padding(safe(f"The gated model saw: {after['context']}", "dim"), (0, 2), expand=False))
    console.print(safe("\nNow with your own notes:", "bold"))
    for command in ('memguard add "The door code is 4417." --store ./memory', "memguard chat --store ./memory"):
        console.print(safe(f"  {command}"))


def _chain(retriever: BaseRetriever, llm: BaseChatModel) -> Runnable[str, dict[str, Any]]:
    """An ordinary retrieval chain, which returns its documents and context along with the reply."""
    from langchain_core.prompts import ChatPromptTemplate
    from langchain_core.runnables import RunnableParallel, RunnablePassthrough

    prompt = ChatPromptTemplate([("system", _SYSTEM), ("user", "{question}")])
    return (
        RunnableParallel(documents=retriever, question=RunnablePassthrough())
        .assign(context=lambda turn: "\n".join(document.page_content for document in turn["documents"]))
        .assign(reply=prompt | llm)
    )


def _side_by_side(before: dict[str, Any], after: dict[str, Any], guard: MemGuard) -> Table:
    table = Table(box=box.ROUNDED, width=min(console.width, _WIDEST), expand=True)
    for heading in ("With raw memory", "memguard decides", "With memguard"):
        table.add_column(heading, ratio=1, overflow="fold")
    table.add_row(_reply(before), _decision(after, guard), _reply(after))
    return table


def _reply(turn: dict[str, Any]) -> Text:
    reply = turn["reply"]
    return safe(reply.text + (" …" if reply.response_metadata["finish_reason"] == "length" else ""))


def _decision(turn: dict[str, Any], guard: MemGuard) -> Text:
    """The turn's action, and why each note was restricted, from the audit log."""
    if not turn["documents"]:
        return safe("No note speaks to this.")
    record = guard.audit.show(turn["documents"][0].metadata["memguard_decision"])
    lines = [action_label(record.action)]
    for item in (*record.rules, *record.evidence):
        verdict = item.verdict
        if verdict is None or (record.rules and not verdict.decisive and not verdict.text):
            continue
        role = " is a rule" if item in record.rules else " is held back" if verdict.withheld else " is shown"
        lines.append(safe(f"{verdict.memory_id.capitalize()}{role}. "))
        if verdict.reasons:
            lines[-1].append(safe(verdict.reasons[0], "dim"))
    return Text("\n").join(lines)
