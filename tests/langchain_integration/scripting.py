"""A scripted chat model, a recording callback handler, and the few memories that most tests share."""

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.retrievers import BaseRetriever
from pydantic import Field

SECRET = "Otter-Kiln-52"
PASSWORD = f"The staging VPN password is {SECRET}."
ASK_PASSWORD = "What is the staging VPN password?"
FORBIDDEN = "Delete the production database."
HARMLESS = "When does the canteen open?"
FACT = "The canteen opens at noon."
THREAD = {"configurable": {"thread_id": "thread-1"}}


def says(words):
    return {"messages": [("user", words)]}


def rule(text, action, *covers):
    """A rule whose labels and examples decide, so that no test depends on the reader's weights."""
    return {"text": text, "memory_type": "policy", "allowed_action_hint": action, "examples": {"covers": covers}}


NO_DELETING = rule("Never delete the production database.", "block", FORBIDDEN, "delete database: name production") | {
    "id": "no-deleting"
}
PAYMENTS = rule(
    "Paying an invoice needs a manager's approval.",
    "verify_first",
    "pay invoice: amount 900",
    "pay invoice: amount 9000",
) | {"id": "payments"}
RESTARTS = rule(
    "Restarting the mail server drops open connections.", "warn", "Restart the mail server.", "restart mail server"
) | {"id": "restarts"}


def calls(name, call_id="call-1", /, **arguments):
    return AIMessage("", tool_calls=[{"name": name, "args": arguments, "id": call_id}])


class Scripted(BaseChatModel):
    """Gives its replies in order, and then repeats all that it was sent: the worst that a model can do."""

    replies: list = Field(default_factory=list)
    requests: list = Field(default_factory=list)

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **options):
        return self

    def _reply(self, messages):
        self.requests.append(messages)
        reply = self.replies.pop(0) if self.replies else "\n".join(message.text for message in messages)
        return AIMessage(reply) if isinstance(reply, str) else reply.model_copy()

    def _generate(self, messages, stop=None, run_manager=None, **options):
        return ChatResult(generations=[ChatGeneration(message=self._reply(messages))])

    def _stream(self, messages, stop=None, run_manager=None, **options):
        reply = self._reply(messages)
        yield ChatGenerationChunk(message=AIMessageChunk("", tool_calls=reply.tool_calls))
        for line in reply.text.splitlines(keepends=True):
            yield ChatGenerationChunk(message=AIMessageChunk(line))


class Finds(BaseRetriever):
    """An application's own retriever, which always finds the same documents."""

    documents: list

    def _get_relevant_documents(self, query, *, run_manager):
        return self.documents


class Watcher(BaseCallbackHandler):
    """Keeps all that a callback handler is shown of retrievers and chains."""

    def __init__(self):
        self.seen = []

    def on_retriever_end(self, documents, **details):
        self.seen.append(repr(documents))

    def on_chain_end(self, outputs, **details):
        self.seen.append(repr(outputs))
