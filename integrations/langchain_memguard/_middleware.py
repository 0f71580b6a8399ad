"""MemGuardMiddleware: gated memory and gated tools for `create_agent`."""

from __future__ import annotations

import inspect
import json
import weakref
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Annotated, Any, Literal, NotRequired

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse, hook_config
from langchain.agents.middleware.types import OmitFromInput, PrivateStateAttr, ToolCallRequest
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, ToolMessage
from langchain_core.tools import BaseTool
from langgraph.channels import UntrackedValue
from langgraph.graph.message import push_message
from langgraph.runtime import Runtime

from langchain_memguard import _calls, _messages, _pieces, _refusals, _turns
from langchain_memguard._approving import Approving, Judged, rests_on_approval
from langchain_memguard._capture import capture as save
from langchain_memguard._capture import sets_terms
from langchain_memguard._defaults import with_defaults
from langchain_memguard._forgetting import forgotten_for, without_forgotten
from langchain_memguard._front import MemGuardFront
from langchain_memguard._hiding import Hidden, revealed
from langchain_memguard._interrupts import ask_person
from langchain_memguard._providers import fitted
from langchain_memguard._refusals import ENDS_TURN, NOT_RUN, NOTICE, not_run, refused, stopped
from langchain_memguard._replies import author_of, check_options, instead_of, own_reply, reply_metadata
from langchain_memguard._restoring import CANNOT_RESTORE, SOURCE, Source, Sources, holds_mask, shown_in
from langchain_memguard._results import RELEASED, Cleaner, each_result, releasing
from langchain_memguard._review import Verifier
from langchain_memguard._scope import CallerSource, NamespaceSource, Scope, ToolRun, scope_of, tool_run
from langchain_memguard._screening import only_observes
from langchain_memguard._stack import arrange
from langchain_memguard._steps import Call, Steps, arun, run
from langchain_memguard._turns import Turn
from langchain_memguard._values import masker, rewritten
from memguard import Action, Caller, Decision, MemGuard, Verdict, limits
from memguard.errors import InputError
from memguard.validation import checked_count


class _State(AgentState[Any]):
    memguard_decision: NotRequired[Annotated[dict[str, Any] | None, OmitFromInput]]
    memguard_turn: NotRequired[Annotated[Turn | None, PrivateStateAttr]]
    memguard_same_run: NotRequired[Annotated[bool, UntrackedValue, PrivateStateAttr]]
    """Never checkpointed, so it tells a grader that sends the agent back from the start of another run."""
    memguard_said: NotRequired[Annotated[list[BaseMessage], PrivateStateAttr]]
    memguard_hidden: NotRequired[Annotated[Hidden | None, PrivateStateAttr]]


Update = dict[str, Any] | None


class MemGuardMiddleware(AgentMiddleware[_State, Any, Any]):
    """Gives an agent gated memory, and gates its tool calls by the same rules.

        agent = create_agent(model, tools, middleware=[MemGuardMiddleware(guard)])

    Each user turn is recalled once, and the context is added to the system prompt. A blocked turn, and a tool call
    that is blocked or not verified, end the run with the decision's notice. Withheld values are masked in all that
    the model is sent, and tool results are read for more. A call that holds a mask runs only if each value goes back
    to the place that it was read from. The result holds the turn's decision, as plain data, under `memguard_decision`.

    It may stand anywhere in the list of middleware, and still has the first and the last word.
    In a deepagents agent it also gates the subagents.

    Args:
        guard: The store and the gate.
        k: The most evidence to supply.
        namespace: One or several, or a function of the run's values. Left out, the run's `memguard_namespace`.
        caller: Who asks, or a function of the run's values. Left out, the run's `memguard_caller`.
        verifier: Asked about each `verify_first` request and tool call. A function takes a `Review` and returns the
            approver's name, or None to refuse. "interrupt" pauses the run, which needs a checkpointer; resume it
            with `Command(resume={"approved": True, "by": "dana"})` or `{"approved": False}`. Either kind may answer
            with "arguments" as well, which are judged again and run in place of the call's own.
        on_block: "end" ends the run at a call that is blocked or not verified. "continue" gives the model the refusal
            as the tool's result, and ends the run when one call has been refused three times, or eight steps have.
        facts: A function of the run's state and runtime. It returns the mapping that `applies_when` reads as `facts`.
        capture: Saves what the user states, in the last namespace named. It is recalled only for that caller.
        share: Opens what `capture` saves to the whole namespace.
        append_notice: Adds the turn's notices to the model's final reply.
        failure_reply: The reply when the gate fails, in place of the error. Neither the model nor the tool runs.

    Raises:
        InputError: An option is not valid. `create_agent` raises it too, for a stack that cannot be gated.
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
        on_block: Literal["end", "continue"] = "end",
        facts: Callable[[Any, Any], Mapping[str, Any]] | None = None,
        capture: bool = False,
        share: bool = False,
        append_notice: bool = False,
        failure_reply: str | None = None,
    ) -> None:
        super().__init__()
        check_options(guard, failure_reply)
        if not (verifier is None or verifier == "interrupt" or callable(verifier)):
            raise InputError('`verifier` must be a function or "interrupt".')
        if on_block not in ("end", "continue"):
            raise InputError('`on_block` must be "end" or "continue".')
        if facts is not None and (not callable(facts) or inspect.iscoroutinefunction(facts)):
            raise InputError("`facts` must be a plain function of the run's state and runtime.")
        self._on_block, self._facts = on_block, facts
        self._guard, self._k = guard, checked_count(k, "k", limits.EVIDENCE_ITEMS)
        self._namespace, self._caller = namespace, caller
        self._verifier: Verifier | None = ask_person if isinstance(verifier, str) else verifier
        self._capture, self._append_notice, self._failure_reply = capture, append_notice, failure_reply
        self._share = share
        self._sources = Sources(guard)
        self._judged: dict[tuple[int, str], Judged] = {}
        self._front = MemGuardFront(guard, lambda: self._scope({}), self._admit, failure_reply, _State)

    @property
    def tools(self) -> Sequence[BaseTool]:  # type: ignore[override]
        """`create_agent` reads this first, which is when the gate takes its place among the other middleware."""
        arrange(self, self._front)
        return ()

    # LangChain passes `runtime` by name, and runs a hook that has no async twin on a thread.

    def before_agent(self, state: _State, runtime: Runtime[Any]) -> Update:  # noqa: ARG002
        """Forgets the thread's last turn: this run may have another caller."""
        return _forgetting(state, _turns.opened(state["messages"], state.get("memguard_turn")))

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
        """Ends a step whose call was stopped, records the reply and saves the turn."""
        decision, messages, turn = _decision(state), list(state["messages"]), state.get("memguard_turn")
        heard = _turns.human_ids(messages)
        if not (turn and decision) or turn.get("ended") or not set(heard) <= set(turn.get("heard", heard)):
            # Other middleware ended the run before it got here, so what the state holds is an earlier caller's.
            return _forgetting(state, Turn(heard=heard, own=[], scope=None, ended=True)) if turn else None
        # Structured output and `return_direct` end a run without another model call.
        update: dict[str, Any] = _after_stopped_calls(state, NOT_RUN) or {}
        update.pop("jump_to", None)
        try:
            last = [*messages, *update.get("messages", ())][-1]
            reply = (
                last.text.removesuffix(f"\n\n{_notices(decision, messages[:-1])}") if self._append_notice else last.text
            )
            self._guard.record_reply(decision.id, reply, author=author_of(last))
            if said := state.get("memguard_said"):
                save(self._guard, said, decision, self._scope(state), self._share)
        except Exception as error:  # noqa: BLE001  # Raised again, unless the user chose to go on without errors.
            instead_of(error, self._failure_reply)
        return update | {"memguard_turn": {**turn, "ended": True}, "memguard_said": [], "memguard_same_run": True}

    def _to_save(self, messages: list[Any], turn: Turn, decision: Decision, scope: Scope) -> list[Any]:
        """What to capture when the turn ends. An instruction, or the lifting of one, is saved at once instead."""
        if not self._capture or decision.enforced_action is Action.BLOCK:
            return []
        said = [message for message in messages if message.id in turn.get("own", ())]
        if not sets_terms(self._guard, said, scope):
            return said
        save(self._guard, said, decision, scope, self._share)
        return []

    def _begin(self, state: _State) -> Steps[Update]:
        turn, standing = state.get("memguard_turn"), _decision(state)
        new = _turns.unheard(revealed(state["messages"], state), turn) if turn else []
        if turn is None or (turn.get("ended") and not state.get("memguard_same_run")):
            # Other middleware jumped here, perhaps in another caller's run.
            turn, standing = _turns.opened(state["messages"], None), None
            turn["own"] = []
        messages = _turns.without_summaries(revealed(state["messages"], state), turn)
        new = [message for message in new if message in messages[-len(_turns.since_reply(messages)) :]]
        turn_now = {**turn, "heard": _turns.human_ids(state["messages"]), "ended": False}
        if tries := _refusals.counted(turn.get("refused", {}), state["messages"]) if standing else {}:
            turn_now["refused"] = tries
        if standing and ((ending := _after_stopped_calls(state, _refusals.ending_mark(tries))) or not new):
            return (ending or {}) | ({} if turn_now == turn else {"memguard_turn": turn_now}) or None
        try:
            self._sources.forget_if_erased()
            scope = turn["scope"] or self._scope({})
            request = _messages.request_of(messages)

            def recall(halts: Sequence[str]) -> list[Decision]:
                return [
                    _pieces.decide(request, lambda part: self._guard.recall(part, self._k, halts_on=halts, **scope))
                ]

            # A grader or a notification that speaks of the request is not asked about again.
            aside = standing is not None and all(map(_messages.is_marked, new))
            approving = Approving(self._guard, None if aside else self._verifier, scope, messages)
            decision, declined = yield from approving.request(recall)
            said = self._to_save(messages, turn, decision, scope) if standing is None else []
        except Exception as error:  # noqa: BLE001  # Raised again, unless the user chose a fixed reply.
            return _ending(state, instead_of(error, self._failure_reply), reply_metadata(None))
        stops = declined or decision.enforced_action is Action.BLOCK
        update: dict[str, Any] = {"memguard_turn": {**turn_now, "scope": scope}}
        if said:
            update["memguard_said"] = said
        # A message that arrives within a turn can only tighten it.
        if standing is None or stops or (not aside and _tightens(decision, standing)):
            update["memguard_decision"] = decision.model_dump(mode="json")
        return update | _ending(state, decision.notice, reply_metadata(decision)) if stops else update

    def _call_model(self, request: ModelRequest[Any], handler: Callable[[Any], Any]) -> Steps[Any]:
        decision = _decision(request.state)
        try:
            gated = self._gated_request(request, decision)
        except Exception as error:  # noqa: BLE001  # Raised again, unless the user chose a fixed reply.
            return own_reply(instead_of(error, self._failure_reply), reply_metadata(None))
        response: ModelResponse[Any] = yield Call(lambda: handler(gated), lambda: handler(gated))
        reply = response.result[-1] if response.result else None
        if decision is None or not isinstance(reply, AIMessage) or reply.tool_calls:
            return response
        released = [list(verdict.key) for verdict in decision.evidence if verdict.released]
        metadata = reply_metadata(decision) | ({RELEASED: released} if released else {})
        reply = reply.model_copy(update={"response_metadata": reply.response_metadata | metadata})
        if self._append_notice and (notice := _notices(decision, request.state["messages"])):
            reply = _messages.with_text(reply, notice)
            if reply.id:  # The model's own tokens are out already, and LangGraph streams no message twice.
                push_message(AIMessageChunk(content=f"\n\n{notice}", id=reply.id), state_key=None)
        return ModelResponse([*response.result[:-1], reply], response.structured_response)

    def _gated_request(self, request: ModelRequest[Any], decision: Decision | None) -> ModelRequest[Any]:
        scope = self._scope(request.state)
        whole, messages = revealed(request.messages, request.state), []
        mask = masker(self._guard, scope, decision, ahead=[request.system_message, *whole])
        turn: Any = request.state.get("memguard_turn") or {}
        earlier = set(turn.get("follows", ()))
        this_turn = len(whole) - sum(message.id not in earlier for message in _messages.since_user(whole))
        for place, message in enumerate(without_forgotten(forgotten_for(self._guard, scope), whole)):
            own = mask
            if place >= this_turn and (released := message.response_metadata.get(RELEASED)):
                more = [
                    Verdict(namespace=n, memory_id=m, action=Action.ANSWER, text="", released=True) for n, m in released
                ]
                own = masker(self._guard, scope, releasing([*(decision.evidence if decision else ()), *more]), message)
            messages.append(rewritten(message, own))
        stale = any(
            RELEASED in message.response_metadata or message != masked
            for message, masked in zip(whole[:this_turn], messages, strict=False)
            if not (message is whole[this_turn - 1] and _messages.is_user(message))
        )
        gated = request.override(messages=messages, system_message=rewritten(request.system_message, mask))
        return fitted(gated, decision.context if decision else "", history_is_stale=stale)

    def _admit(self, request: ToolCallRequest) -> Steps[ToolMessage | Judged]:
        """The judgement that lets a call run, or else the call's result."""
        call = request.tool_call
        try:
            if problem := _calls.unreadable(self._guard, call["name"], call["args"], self._scope(request.state)):
                return not_run(call, problem)
            judged = yield from self._judge(request)
        except Exception as error:  # noqa: BLE001  # Raised again, unless the user chose a fixed reply.
            return stopped(call, instead_of(error, self._failure_reply), None)
        decision = judged.decision
        if not decision.enforced_action.stops:
            return judged
        return refused(call, decision) if self._on_block == "continue" else stopped(call, decision.notice, decision)

    def _call_tool(self, request: ToolCallRequest, handler: Callable[[Any], Any]) -> Steps[Any]:
        if isinstance(judged := (yield from self._admit(request)), ToolMessage):
            return judged
        decision, arguments = judged.decision, judged.arguments
        call, messages = request.tool_call, request.state["messages"]
        try:
            scope, observing = self._scope(request.state), only_observes(self._guard.policy)
            sources = self._sources.of(messages, scope)
            restored = {} if observing else _restored(request.tool, arguments, sources)
            known = list({value for source in sources for text in source.texts for value in text.values()})
            # An edit that drops the words which mark a value as secret would show it to whoever reads it next.
            reread = restored and Cleaner(self._guard, ToolRun(scope)).value(restored)
            if reread and shown_in(reread, known) - shown_in(arguments, known):
                restored = None
        except Exception as error:  # noqa: BLE001  # Raised again, unless the user chose a fixed reply.
            return stopped(call, instead_of(error, self._failure_reply), None)
        if restored is None:
            return not_run(call, CANNOT_RESTORE)
        earlier, tools = {message.id for message in messages}, getattr(request.runtime, "tools", ())
        cleaner = Cleaner(self._guard, ToolRun(scope), _decision(request.state), known, earlier, tools)
        running = request.override(tool_call={**call, "args": dict(arguments)})
        if request.tool and not observing:
            running = running.override(tool=cleaner.around(request.tool, restored))
        try:
            result = yield _within(cleaner.run, lambda: handler(running))
        except Exception as error:
            if observing or (clean := cleaner.error(error)) is error:
                raise
            raise clean from None
        notes = [decision.context] if decision.context else []
        try:
            result = result if observing else cleaner.result(result)
            if judged.edited:
                edit = json.dumps(arguments if observing else cleaner.value(arguments), default=str)
                notes.append(f"A reviewer changed the arguments to {edit}.")
        except Exception as error:  # noqa: BLE001  # Raised again, unless the user chose a fixed reply.
            return stopped(call, instead_of(error, self._failure_reply), None, "The call ran; its result is withheld.")
        source = cleaner.masked and self._sources.keep(Source(call["name"], arguments, scope, cleaner.masked))
        return _annotated(result, call["id"], notes, [decision, *cleaner.run.decisions], source or "")

    def _judge(self, request: ToolCallRequest) -> Steps[Judged]:
        """Judges a call once, however often other middleware retries it. Its runtime lasts as long as the retries."""
        call, turn = request.tool_call, _decision(request.state)

        def key(arguments: Mapping[str, Any]) -> tuple[int, str]:
            return id(request.runtime), repr([call["id"], call["name"], with_defaults(request.tool, arguments)])

        known = self._judged.get(key(call["args"]))
        # Other middleware may supply the tool, and with it a description, after the call's first judgement.
        if known and (known.described or request.tool is None or rests_on_approval(known.decision)):
            return known
        messages = revealed(request.state["messages"], request.state)
        approving = Approving(self._guard, self._verifier, self._scope(request.state), messages)
        facts = self._facts(request.state, request.runtime) if self._facts else {}
        if not isinstance(facts, Mapping):
            raise InputError(f"The `facts` function must return a mapping, not a {type(facts).__name__}.")
        about = {"turn": turn.id if turn else None, "facts": facts}
        decision, arguments = yield from approving.call(call["name"], call["args"], request.tool, **about)
        judged = Judged(decision, arguments, edited=arguments != call["args"], described=request.tool is not None)
        for own in {key(call["args"]), key(arguments)}:
            weakref.finalize(request.runtime, self._judged.pop, own, None)
            self._judged[own] = judged
        return judged

    def _scope(self, state: Mapping[str, Any]) -> Scope:
        turn: Turn | None = state.get("memguard_turn")
        if turn and turn["scope"]:
            return turn["scope"]
        scope = scope_of(None, self._namespace, self._caller)
        caller = None if scope["caller"] is None else Caller.of(scope["caller"]).model_dump(mode="json")
        return {**scope, "caller": caller}  # Plain data, which any checkpointer can store.


def _decision(state: Mapping[str, Any]) -> Decision | None:
    dump = state.get("memguard_decision")
    return Decision.model_validate(dump) if dump else None


def _tightens(decision: Decision, standing: Decision) -> bool:
    action = decision.enforced_action
    return action.protective and action.precedence > standing.enforced_action.precedence


def _without_structure(state: _State) -> dict[str, Any]:
    return {} if state.get("structured_response") is None else {"structured_response": None}


def _forgetting(state: _State, turn: Turn) -> dict[str, Any]:
    return {"memguard_turn": turn, "memguard_decision": None, "memguard_said": [], **_without_structure(state)}


def _ending(state: _State, reply: str, metadata: dict[str, Any]) -> dict[str, Any]:
    return {"messages": [own_reply(reply, metadata)], "jump_to": "end", **_without_structure(state)}


def _after_stopped_calls(state: _State, mark: str) -> Update:
    """The end of the turn, if a result of the last step has that mark."""
    marked = [m.response_metadata for m in _turns.since_reply(state["messages"]) if mark in m.response_metadata]
    notices = "\n".join(dict.fromkeys(metadata.get(NOT_RUN) or metadata[NOTICE] for metadata in marked))
    if not marked:
        return None
    outcome = {key: marked[0][key] for key in ("memguard_action", "memguard_decision") if key in marked[0]}
    return _ending(state, notices, marked[0].get(ENDS_TURN, outcome))


def _restored(tool: BaseTool | None, arguments: Mapping[str, Any], sources: Sequence[Source]) -> dict[str, Any] | None:
    """The arguments whose masks are to be replaced by their values, or None if the call must not run."""
    if not holds_mask(arguments):
        return {}
    # A tool that starts itself in its own way would go round the stand-in that puts the values back.
    if tool is None or not all(
        getattr(type(tool), name).__module__.startswith("langchain_core.")
        for name in ("invoke", "ainvoke", "run", "arun")
    ):
        return None
    return next(filter(None, (source.restored(tool.name, arguments) for source in sources)), None)


def _annotated(result: Any, call_id: str | None, notes: list[str], decisions: list[Decision], source: str) -> Any:
    """`decisions` are the call's own, and then those of the recalls that the tool made."""
    own = {
        NOTICE: "\n".join(dict.fromkeys(decision.notice for decision in decisions if decision.notice)),
        RELEASED: [list(verdict.key) for inner in decisions[1:] for verdict in inner.evidence if verdict.released],
        SOURCE: source,
    }
    metadata = reply_metadata(decisions[0]) | {key: value for key, value in own.items() if value}

    def annotate(message: ToolMessage) -> ToolMessage:
        message = _messages.with_text(message, "\n".join(notes)) if notes else message
        return message.model_copy(update={"response_metadata": message.response_metadata | metadata})

    return each_result(result, call_id, annotate)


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


def _notices(decision: Decision, messages: Sequence[BaseMessage]) -> str:
    """The turn's notice and those of its tool calls. A caution that both raised is said once."""
    results = (message.response_metadata for message in _messages.since_user(messages))
    notices = [(decision.notice, decision.id), *((m.get(NOTICE, ""), m.get("memguard_decision", "")) for m in results)]
    distinct = {notice.replace(decision_id, ""): notice for notice, decision_id in reversed(notices) if notice}
    return "\n".join(reversed(distinct.values()))
