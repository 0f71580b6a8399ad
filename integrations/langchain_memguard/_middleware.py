"""MemGuardMiddleware: gated memory and gated tools for `create_agent`."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping, Sequence
from itertools import takewhile
from typing import Annotated, Any, Literal, NotRequired, TypedDict

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse, hook_config
from langchain.agents.middleware.types import OmitFromInput, PrivateStateAttr, ToolCallRequest
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, ToolMessage
from langgraph.graph.message import push_message
from langgraph.runtime import Runtime

from langchain_memguard import _calls, _messages, _pieces
from langchain_memguard._capture import capture as save
from langchain_memguard._interrupts import ask_person, checkpointed
from langchain_memguard._replies import check_options, instead_of, reply_metadata
from langchain_memguard._review import Review, Verifier, ask, awaits_review
from langchain_memguard._scope import CallerSource, NamespaceSource, Scope, ToolRun, scope_of, tool_run
from langchain_memguard._steps import Call, Steps, arun, run
from memguard import Action, Caller, Decision, MemGuard, limits
from memguard.errors import InputError
from memguard.validation import checked_count

_STOPS = (Action.VERIFY_FIRST, Action.BLOCK)
# Keys of a tool message's `response_metadata`, which no model can set.
_NOTICE, _ENDS_TURN = "memguard_notice", "memguard_ends_turn"


class _Turn(TypedDict):
    message: str | None
    """The id of the user's message."""
    scope: Scope
    """Kept, so that a resumed run is judged in the turn's namespaces whatever config resumes it."""


class _State(AgentState[Any]):
    memguard_decision: NotRequired[Annotated[dict[str, Any] | None, OmitFromInput]]
    memguard_turn: NotRequired[Annotated[_Turn | None, PrivateStateAttr]]


Update = dict[str, Any] | None


class MemGuardMiddleware(AgentMiddleware[_State, Any, Any]):
    """Gives an agent gated memory, and gates its tool calls by the same rules.

        agent = create_agent(model, tools, middleware=[MemGuardMiddleware(guard)])

    Each user turn is recalled once, and the context is added to the system prompt. A blocked turn, and a tool call
    that is blocked or not verified, end the run with the decision's notice. Withheld values are masked in all that
    the model is sent. The result holds the turn's decision, as plain data, under `memguard_decision`.

    List it last, so that it sees what other middleware adds to a request or changes in a call.

    Args:
        guard: The store and the gate.
        k: The most evidence to supply.
        namespace: One or several, unless the run sets `memguard_namespace`; or a function of the run's values.
        caller: Who asks, unless the run sets `memguard_caller`; or a function of the run's values.
        verifier: Asked about each `verify_first` request and tool call. A function takes a `Review` and returns the
            approver's name, or None to refuse. "interrupt" pauses the run, which needs a checkpointer; resume it
            with `Command(resume={"approved": True, "by": "dana"})` or `{"approved": False}`.
        capture: Saves what the user states, in the last namespace named.
        append_notice: Adds the turn's notices to the model's final reply.
        failure_reply: The reply when the gate fails, in place of the error. Neither the model nor the tool runs.
    """

    state_schema = _State

    def __init__(
        self,
        guard: MemGuard,
        *,
        k: int = 5,
        namespace: NamespaceSource = None,
        caller: CallerSource = None,
        verifier: Verifier | Literal["interrupt"] | None = None,
        capture: bool = False,
        append_notice: bool = False,
        failure_reply: str | None = None,
    ) -> None:
        super().__init__()
        check_options(guard, failure_reply)
        if not (verifier is None or verifier == "interrupt" or callable(verifier)):
            raise InputError('`verifier` must be a function or "interrupt".')
        self._guard, self._k = guard, checked_count(k, "k", limits.EVIDENCE_ITEMS)
        self._namespace, self._caller = namespace, caller
        self._verifier: Verifier | None = ask_person if isinstance(verifier, str) else verifier
        self._capture, self._append_notice, self._failure_reply = capture, append_notice, failure_reply

    # LangChain passes `runtime` by name, and runs a hook that has no async twin on a thread.

    def before_agent(self, state: _State, runtime: Runtime[Any]) -> Update:  # noqa: ARG002
        """Forgets the thread's last turn: this run may have another caller."""
        return {"memguard_turn": None, "memguard_decision": None}

    @hook_config(can_jump_to=["end"])
    def before_model(self, state: _State, runtime: Runtime[Any]) -> Update:  # noqa: ARG002
        """Recalls for a new user turn, and ends a turn that is stopped."""
        return run(self._begin(state))

    @hook_config(can_jump_to=["end"])
    async def abefore_model(self, state: _State, runtime: Runtime[Any]) -> Update:  # noqa: ARG002
        return await arun(self._begin(state))

    def wrap_model_call(self, request: ModelRequest[Any], handler: Callable[[Any], Any]) -> Any:
        """Masks the request, adds the context, and appends notices."""
        return run(self._call_model(request, handler))

    async def awrap_model_call(self, request: ModelRequest[Any], handler: Callable[[Any], Awaitable[Any]]) -> Any:
        return await arun(self._call_model(request, handler))

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[Any], Any]) -> Any:
        """Runs a tool only if the rules allow this call."""
        return run(self._call_tool(request, handler))

    async def awrap_tool_call(self, request: ToolCallRequest, handler: Callable[[Any], Awaitable[Any]]) -> Any:
        return await arun(self._call_tool(request, handler))

    def after_agent(self, state: _State, runtime: Runtime[Any]) -> Update:  # noqa: ARG002
        """Records the reply and saves the turn."""
        decision, messages = _decision(state), state["messages"]
        if decision is None:
            return None
        try:
            self._guard.record_reply(decision.id, messages[-1].text)
            if self._capture and decision.enforced_action is not Action.BLOCK:
                save(self._guard, _messages.latest_words(messages), decision, self._scope(state))
        except Exception as error:  # noqa: BLE001  # Raised again, unless the user chose to go on without errors.
            instead_of(error, self._failure_reply)
        return None

    def _begin(self, state: _State) -> Steps[Update]:
        messages, turn = state["messages"], state.get("memguard_turn")
        asked = next((message.id for message in reversed(messages) if _messages.is_user(message)), None)
        if turn and turn["message"] == asked:
            results = takewhile(lambda message: isinstance(message, ToolMessage), reversed(messages))
            stopped = [result.response_metadata for result in results if result.response_metadata.get(_ENDS_TURN)]
            notices = "\n".join(dict.fromkeys(metadata[_NOTICE] for metadata in reversed(stopped)))
            return _ending(notices, stopped[-1][_ENDS_TURN]) if stopped else None
        try:
            scope = turn["scope"] if turn else self._scope(state)
            request = _messages.request_of(messages)

            def recall() -> list[Decision]:
                return [_pieces.decide(request, lambda part: self._guard.recall(part, self._k, **scope))]

            decision, refused = yield from self._decide(recall, scope, messages)
        except Exception as error:  # noqa: BLE001  # Raised again, unless the user chose a fixed reply.
            return _ending(instead_of(error, self._failure_reply), reply_metadata(None))
        update = {
            "memguard_turn": _Turn(message=asked, scope=scope),
            "memguard_decision": decision.model_dump(mode="json"),
        }
        if refused or decision.enforced_action is Action.BLOCK:
            return update | _ending(decision.notice, reply_metadata(decision))
        return update

    def _decide(
        self,
        decide: Callable[[], list[Decision]],
        scope: Scope,
        messages: Sequence[BaseMessage],
        call: Mapping[str, Any] | None = None,
    ) -> Steps[tuple[Decision, bool]]:
        """The decision after any review, and whether the reviewer refused."""
        decisions = (yield from checkpointed(decide)) if self._verifier is ask_person else decide()
        decision = _pieces.strictest(decisions)
        if self._verifier is None or not awaits_review(decision):
            return decision, False
        mask = _messages.masker(self._guard, scope)
        review = Review(
            decision=decision,
            caller=Caller.of(scope["caller"]),
            request=mask(_messages.request_of(messages)),
            tool=call["name"] if call else None,
            arguments=_messages.rewritten(call["args"], mask) if call else None,
        )
        if not (approver := (yield from ask(self._verifier, review))):
            return decision, True
        for held in filter(awaits_review, decisions):
            self._guard.verify(held.id, by=approver)
        # Deciding again uses the verification up, and meets any rule that came while the reviewer thought.
        return _pieces.strictest(decide()), False

    def _call_model(self, request: ModelRequest[Any], handler: Callable[[Any], Any]) -> Steps[Any]:
        decision = _decision(request.state)
        try:
            gated = self._gated_request(request, decision)
        except Exception as error:  # noqa: BLE001  # Raised again, unless the user chose a fixed reply.
            return AIMessage(instead_of(error, self._failure_reply), response_metadata=reply_metadata(None))
        response: ModelResponse[Any] = yield Call(lambda: handler(gated), lambda: handler(gated))
        reply = response.result[-1] if response.result else None
        if decision is None or not isinstance(reply, AIMessage) or reply.tool_calls:
            return response
        reply = reply.model_copy(update={"response_metadata": reply.response_metadata | reply_metadata(decision)})
        if self._append_notice and (notice := _notices(decision, request.state["messages"])):
            reply = _messages.with_text(reply, notice)
            if reply.id:  # The model's own tokens are out already, and LangGraph streams no message twice.
                push_message(AIMessageChunk(content=f"\n\n{notice}", id=reply.id), state_key=None)
        return ModelResponse([*response.result[:-1], reply], response.structured_response)

    def _gated_request(self, request: ModelRequest[Any], decision: Decision | None) -> ModelRequest[Any]:
        scope = self._scope(request.state)
        mask = _messages.masker(self._guard, scope, decision)
        this_turn = len(request.messages) - len(_since_user(request.messages))
        messages = []
        for place, message in enumerate(request.messages):
            released = message.response_metadata.get(_calls.RELEASED) if place >= this_turn else None
            own = _messages.masker(self._guard, scope, _calls.also_releasing(decision, released)) if released else mask
            messages.append(_messages.rewritten(message, own))
        system = _messages.rewritten(request.system_message, mask)
        context = decision.context if decision else ""
        return request.override(messages=messages, system_message=_messages.with_context(system, context))

    def _call_tool(self, request: ToolCallRequest, handler: Callable[[Any], Any]) -> Steps[Any]:
        call, state, turn = request.tool_call, request.state, _decision(request.state)
        try:
            scope = self._scope(state)

            def check() -> list[Decision]:
                return _calls.check_call(self._guard, call["name"], call["args"], scope, turn.id if turn else None)

            if problem := _calls.unreadable(call["name"], call["args"]):
                return ToolMessage(problem, tool_call_id=call["id"], name=call["name"], status="error")
            decision, _ = yield from self._decide(check, scope, state["messages"], call)
        except Exception as error:  # noqa: BLE001  # Raised again, unless the user chose a fixed reply.
            return _stopped(call, instead_of(error, self._failure_reply), None)
        if decision.enforced_action in _STOPS:
            return _stopped(call, decision.notice, decision)
        inside = ToolRun(scope)
        result = yield _within(inside, lambda: handler(request))
        try:
            result = _calls.cleaned(result, self._guard, scope, turn, inside.decisions)
        except Exception as error:  # noqa: BLE001  # Raised again, unless the user chose a fixed reply.
            return _stopped(call, instead_of(error, self._failure_reply), None, "The call ran; its result is withheld.")
        if not isinstance(result, ToolMessage):
            return result
        notices = "\n".join(dict.fromkeys(d.notice for d in (decision, *inside.decisions) if d.notice))
        result = _messages.with_text(result, decision.context) if decision.context else result
        return _calls.tagged(result, reply_metadata(decision) | ({_NOTICE: notices} if notices else {}))

    def _scope(self, state: Mapping[str, Any]) -> Scope:
        turn: _Turn | None = state.get("memguard_turn")
        if turn:
            return turn["scope"]
        scope = scope_of(None, self._namespace, self._caller)
        caller = None if scope["caller"] is None else Caller.of(scope["caller"]).model_dump(mode="json")
        return {**scope, "caller": caller}  # Plain data, which any checkpointer can store.


def _decision(state: Mapping[str, Any]) -> Decision | None:
    dump = state.get("memguard_decision")
    return Decision.model_validate(dump) if dump else None


def _ending(reply: str, metadata: dict[str, Any]) -> dict[str, Any]:
    return {"messages": [AIMessage(reply, response_metadata=metadata)], "jump_to": "end"}


def _stopped(call: Mapping[str, Any], notice: str, decision: Decision | None, lead: str = "Not run.") -> ToolMessage:
    """Every call needs its result, or providers refuse the thread's next turn."""
    metadata = reply_metadata(decision)
    return ToolMessage(
        f"{lead} {notice}",
        tool_call_id=call["id"],
        name=call["name"],
        status="error",
        response_metadata={**metadata, _NOTICE: notice, _ENDS_TURN: metadata},
    )


def _within(inside: ToolRun, call: Callable[[], Any]) -> Call:
    def directly() -> Any:
        token = tool_run.set(inside)
        try:
            return call()
        finally:
            tool_run.reset(token)

    async def awaiting() -> Any:
        token = tool_run.set(inside)
        try:
            return await call()
        finally:
            tool_run.reset(token)

    return Call(directly, awaiting)


def _since_user(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    return list(takewhile(lambda message: not _messages.is_user(message), reversed(messages)))[::-1]


def _notices(decision: Decision, messages: Sequence[BaseMessage]) -> str:
    """The turn's notice and those of its tool calls. A caution that both raised is said once."""
    results = (message.response_metadata for message in _since_user(messages))
    notices = [(decision.notice, decision.id), *((m.get(_NOTICE, ""), m.get("memguard_decision", "")) for m in results)]
    distinct = {notice.replace(decision_id, ""): notice for notice, decision_id in reversed(notices) if notice}
    return "\n".join(reversed(distinct.values()))
