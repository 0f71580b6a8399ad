"""A real agent, with a scripted model, over a shop's rules."""

from langchain.agents import create_agent
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from langchain_memguard import MemGuardMiddleware
from tests.langchain_integration.scripting import Scripted, calls, says

PAYMENTS = {
    "id": "payments",
    "text": "Paying an invoice of over 500 euros needs a manager's approval.",
    "source": "handbook.md",
    "memory_type": "policy",
    "allowed_action_hint": "verify_first",
    "applies_when": 'tool == "pay_invoice" && args.amount > 500',
    "examples": {"not_covers": ["Deal with the post."]},
}


@tool
def pay_invoice(amount: int) -> str:
    """Pays an invoice."""
    return f"Paid {amount}."


class Run:
    """One turn. With an `amount`, the model calls the tool, and a call that is held pauses the run."""

    def __init__(self, guard, request="Deal with the post.", amount=None, caller="mei", **options):
        self.model = Scripted(replies=[*([calls("pay_invoice", amount=amount)] if amount else []), "That is done."])
        middleware = MemGuardMiddleware(guard, caller=caller, **{"verifier": "interrupt", **options})
        self._agent = create_agent(self.model, [pay_invoice], middleware=[middleware], checkpointer=InMemorySaver())
        self._config = {"configurable": {"thread_id": f"desk-{caller}"}}
        self.result = self._agent.invoke(says(request), self._config)
        pauses = self.result.get("__interrupt__")
        self.id = pauses[0].value["decision"] if pauses else self.result["memguard_decision"]["id"]

    def resume(self, **answer):
        self.result = self._agent.invoke(Command(resume=answer), self._config)
        return self

    @property
    def paid(self):
        return [
            message.text.partition("\n")[0] for message in self.result["messages"] if message.text.startswith("Paid")
        ]
