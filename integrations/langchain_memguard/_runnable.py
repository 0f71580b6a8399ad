"""GuardedRunnable: the memory provider of an LCEL chain."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast, get_args

from langchain_core.messages import (
    AIMessage,
    AIMessageChunk,
    BaseMessage,
    HumanMessage,
    convert_to_messages,
)
from langchain_core.prompt_values import PromptValue
from langchain_core.prompts import BasePromptTemplate
from langchain_core.runnables import AddableDict, Runnable, RunnableConfig
from langchain_core.runnables.base import RunnableLike, coerce_to_runnable

from langchain_memguard import _messages
from langchain_memguard._capture import capture as save
from langchain_memguard._forgetting import forgotten_for, without_forgotten
from langchain_memguard._labels import Labels, Owner
from langchain_memguard._replies import check_options, instead_of, reply_metadata
from langchain_memguard._retriever import GuardedRetriever, agated, gated
from langchain_memguard._review import Review, Verifier, ask, awaits_review, halts_on, recorded
from langchain_memguard._scope import CallerSource, NamespaceSource, Scope, scope_of
from langchain_memguard._steps import Call, Steps, arun, run
from langchain_memguard._values import Rewrite, masker, rewritten
from memguard import Action, Caller, Decision, Forgotten, MemGuard
from memguard.errors import InputError
from memguard.gate.render import joined
from memguard.validation import checked_count

_QUESTION_KEYS = ("question", "input", "query", "messages")
_HISTORY_KEYS = ("history", "chat_history")


@dataclass(frozen=True)
class _Turn:
    decision: Decision | None
    scope: Scope | None = None
    said: Sequence[BaseMessage] = ()
    prompt: Any = None
    """What the wrapped step is given."""
    reply: str | None = None
    """Set where the turn ends without the model."""


class GuardedRunnable(Runnable[Any, Any]):
    """Wraps the answering step of a chain, and supplies its memory.

        chain = GuardedRunnable(prompt | model | StrOutputParser(), guard=guard)
        chain.invoke("When is the office open?")

    The input is a question, a dict that holds one, or chat messages. The step gets that dict with `context` added; a
    bare question arrives as `question`. Messages, and whatever is sent to a bare chat model, get the context in their
    system message. Withheld values are masked throughout. A blocked turn is answered without running the step.

    Args:
        step: What answers, usually `prompt | model`.
        guard: The store and the gate.
        k: The most evidence to supply.
        max_tokens: The budget of the context. Left out, the policy's for the guard's store, and none for `retriever`.
        namespace: One or several, or a function of the run's values. Left out, the run's `memguard_namespace`.
        caller: Who asks, or a function of the run's values. Left out, the run's `memguard_caller`.
        retriever: Supplies the documents in place of the guard's store. `labels` and `owner` are as for
            `GuardedRetriever`.
        input_key: The key of the question. Left out, it is `question`, `input`, `query` or `messages`.
        context_key: The key under which the step gets the context.
        verifier: Asked about a `verify_first` turn. It returns the approver's name, or None to end the turn.
        capture: Saves what the user states, in the last namespace named. It is recalled only for that caller.
        share: Opens what `capture` saves to the whole namespace.
        append_notice: Adds the decision's notice to a reply that is text or a message.
        return_decision: Makes the output `{"answer": ..., "decision": Decision}`.
        failure_reply: The reply when the gate fails, in place of the error. The step does not run.
    """

    def __init__(
        self,
        step: RunnableLike[Any, Any],
        *,
        guard: MemGuard,
        k: int | None = None,
        max_tokens: int | None = None,
        namespace: NamespaceSource = None,
        caller: CallerSource = None,
        retriever: Runnable[Any, Any] | None = None,
        labels: Labels = None,
        owner: Owner = False,
        input_key: str | None = None,
        context_key: str = "context",
        verifier: Verifier | None = None,
        capture: bool = False,
        share: bool = False,
        append_notice: bool = False,
        return_decision: bool = False,
        failure_reply: str | None = None,
    ) -> None:
        check_options(guard, failure_reply)
        if verifier is not None and not callable(verifier):
            raise InputError("`verifier` must be a function. Only `MemGuardMiddleware` can interrupt.")
        if capture and retriever is not None:
            raise InputError("`capture` saves to the guard's store, which `retriever` replaces. Use one or the other.")
        self._step: Runnable[Any, Any] = coerce_to_runnable(step)
        self._source = GuardedRetriever(
            guard=guard, k=k, namespace=namespace, caller=caller, retriever=retriever, labels=labels, owner=owner
        )
        self._budget = {} if max_tokens is None else {"max_tokens": checked_count(max_tokens, "max_tokens", 10_000_000)}
        self._question_keys = (input_key,) if input_key else _QUESTION_KEYS
        self._context_key, self._verifier, self._capture, self._share = context_key, verifier, capture, share
        self._append_notice, self._return_decision, self._failure_reply = append_notice, return_decision, failure_reply
        self._takes_messages = _is_typed_as_messages(self._step, "InputType")
        self._gives_messages = _is_typed_as_messages(self._step, "OutputType")
        self._variables = _prompt_variables(self._step)

    # LangChain passes `config` to any function that names it, though its types do not say so: hence the casts.

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:  # noqa: A002
        """The step's answer to a gated turn. Keywords go to the step."""
        return self._call_with_config(lambda value, config: run(self._answer(value, config, kwargs)), input, config)

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:  # noqa: A002
        """`invoke`, without blocking the event loop."""

        async def answer(value: Any, config: RunnableConfig) -> Any:
            return await arun(self._answer(value, config, kwargs))

        return await self._acall_with_config(cast(Any, answer), input, config)

    def stream(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Iterator[Any]:  # noqa: A002
        """The decision if it was asked for, the step's chunks as they come, and then the notice."""

        def chunks(values: Iterator[Any], config: RunnableConfig) -> Iterator[Any]:
            [value] = values
            turn = run(self._begin(value, config))
            yield from self._opening(turn)
            if turn.reply is None:
                seen = []
                for chunk in self._step.stream(turn.prompt, config, **kwargs):
                    seen.append(chunk)
                    yield self._chunk(chunk)
                yield from self._closing(turn, seen)

        yield from self._transform_stream_with_config(iter([input]), cast(Any, chunks), config)

    async def astream(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> AsyncIterator[Any]:  # noqa: A002
        """`stream`, without blocking the event loop."""

        async def only() -> AsyncIterator[Any]:
            yield input

        async def chunks(values: AsyncIterator[Any], config: RunnableConfig) -> AsyncIterator[Any]:
            [value] = [value async for value in values]
            turn = await arun(self._begin(value, config))
            for chunk in self._opening(turn):
                yield chunk
            if turn.reply is None:
                seen = []
                async for chunk in self._step.astream(turn.prompt, config, **kwargs):
                    seen.append(chunk)
                    yield self._chunk(chunk)
                for chunk in await asyncio.to_thread(self._closing, turn, seen):
                    yield chunk

        async for chunk in self._atransform_stream_with_config(only(), cast(Any, chunks), config):
            yield chunk

    def _answer(self, value: Any, config: RunnableConfig, options: dict[str, Any]) -> Steps[Any]:
        turn = yield from self._begin(value, config)
        if turn.reply is not None:
            answer: Any = self._fixed(turn, AIMessage)
        else:
            answer = yield Call(
                lambda: self._step.invoke(turn.prompt, config, **options),
                lambda: self._step.ainvoke(turn.prompt, config, **options),
            )
            notice = self._finish(turn, [answer])
            if isinstance(answer, BaseMessage):
                metadata = answer.response_metadata | reply_metadata(turn.decision)
                answer = answer.model_copy(update={"response_metadata": metadata})
                answer = _messages.with_text(answer, notice) if notice else answer
            elif isinstance(answer, str) and notice:
                answer = f"{answer}\n\n{notice}"
        return {"answer": answer, "decision": turn.decision} if self._return_decision else answer

    def _begin(self, value: Any, config: RunnableConfig) -> Steps[_Turn]:
        conversation = self._conversation(value)
        if (
            self._variables is not None
            and isinstance(value, str | Mapping)
            and self._context_key not in self._variables
        ):
            raise InputError(
                f"The prompt has no {{{self._context_key}}}, so the model would get neither memory nor notices. "
                "Add it, or name the prompt's variable with `context_key=`."
            )
        try:
            return (yield from self._gate(value, conversation, config))
        except Exception as error:  # noqa: BLE001  # Raised again, unless the user chose a fixed reply.
            return _Turn(None, reply=instead_of(error, self._failure_reply))

    def _gate(self, value: Any, conversation: list[BaseMessage], config: RunnableConfig) -> Steps[_Turn]:
        source, request = self._source, _messages.request_of(conversation)
        scope = scope_of(config, source.namespace, source.caller)

        def recall(verifier: Verifier | None) -> Call:
            given = (source, request, config, {**self._budget, "halts_on": halts_on(verifier)})
            return Call(lambda: gated(*given), lambda: agated(*given))

        decision, documents = yield recall(self._verifier)
        if self._verifier and awaits_review(decision):
            masked = masker(source.guard, scope)(request, ())
            review = Review(decision=decision, caller=Caller.of(scope["caller"]), request=masked)
            if not recorded(source.guard, [decision], (yield from ask(self._verifier, review))):
                return _Turn(decision, reply=decision.notice)
            decision, documents = yield recall(None)
        if decision.enforced_action is Action.BLOCK:
            return _Turn(decision, reply=decision.notice)
        context = decision.context if source.retriever is None else joined([d.page_content for d in documents])
        forgotten = forgotten_for(source.guard, scope)
        value, messages = self._with_kept_history(value, forgotten), without_forgotten(forgotten, conversation)
        mask = masker(source.guard, scope, decision, ahead=value if self._passes_on(value) else messages)
        prompt = self._prompt(value, messages, context, mask)
        return _Turn(decision, scope, _messages.latest_from_user(conversation), prompt)

    def _conversation(self, value: Any) -> list[BaseMessage]:
        if not isinstance(value, Mapping):
            return _as_messages(value)
        key = next((key for key in self._question_keys if key in value), None)
        if key is None:
            raise InputError(f"The input has no `{self._question_keys[0]}`. Name the question's key with `input_key=`.")
        histories = (value[name] for name in _HISTORY_KEYS if isinstance(value.get(name), list | tuple))
        earlier = [message for history in histories for message in _history(history)]
        return [*earlier, *_as_messages(value[key])]

    def _with_kept_history(self, value: Any, forgotten: Forgotten) -> Any:
        """A prompt may take earlier messages under any name."""
        if not (forgotten and isinstance(value, Mapping)):
            return value
        question = next(key for key in self._question_keys if key in value)
        lists = {key: own for key, own in value.items() if isinstance(own, list | tuple)}
        talk = {key for key, own in lists.items() if key == question or any(isinstance(m, BaseMessage) for m in own)}
        return {
            key: without_forgotten(forgotten, own, is_over=key != question) if key in (*talk, *_HISTORY_KEYS) else own
            for key, own in value.items()
        }

    def _passes_on(self, value: Any) -> bool:
        """Whether the step gets the input's own keys, and not only its messages."""
        return isinstance(value, Mapping) and not self._takes_messages

    def _prompt(self, value: Any, conversation: list[BaseMessage], context: str, mask: Rewrite) -> Any:
        if isinstance(value, str) and not self._takes_messages:
            key = next((key for key in self._question_keys if key in (self._variables or ())), self._question_keys[0])
            return {key: mask(value, ()), self._context_key: context}
        if self._passes_on(value):
            return {**rewritten(value, mask), self._context_key: context}
        messages = _messages.without_earlier_thinking([rewritten(message, mask) for message in conversation])
        if self._context_key in (self._variables or ()):
            return {self._question_keys[-1]: messages, self._context_key: context}
        system, messages = _messages.with_one_system(messages, context)
        return [system, *messages] if system else messages

    def _finish(self, turn: _Turn, outputs: list[Any]) -> str:
        """Records the reply and saves the turn. Gives the notice to append."""
        decision, guard = turn.decision, self._source.guard
        if decision is None or turn.scope is None:
            return ""
        try:
            guard.record_reply(decision.id, _text_of(outputs))
            if self._capture:
                save(guard, turn.said, decision, turn.scope, self._share)
        except Exception as error:  # noqa: BLE001  # Raised again, unless the user chose to go on without errors.
            instead_of(error, self._failure_reply)
        return decision.notice if self._append_notice else ""

    def _fixed(self, turn: _Turn, kind: type[AIMessage]) -> Any:
        metadata = reply_metadata(turn.decision)
        return kind(turn.reply or "", response_metadata=metadata) if self._gives_messages else turn.reply

    def _chunk(self, chunk: Any) -> Any:
        return AddableDict(answer=chunk) if self._return_decision else chunk

    def _opening(self, turn: _Turn) -> list[Any]:
        decision = [AddableDict(decision=turn.decision)] if self._return_decision else []
        return decision if turn.reply is None else [*decision, self._chunk(self._fixed(turn, AIMessageChunk))]

    def _closing(self, turn: _Turn, seen: list[Any]) -> list[Any]:
        notice = self._finish(turn, seen)
        ending = f"\n\n{notice}" if notice else ""
        if seen and isinstance(seen[-1], AIMessageChunk):
            return [self._chunk(AIMessageChunk(content=ending, response_metadata=reply_metadata(turn.decision)))]
        if ending and seen and isinstance(seen[-1], BaseMessage):  # A model that cannot stream gives one message.
            return [self._chunk(AIMessageChunk(content=ending))]
        return [self._chunk(ending)] if ending and all(isinstance(chunk, str) for chunk in seen) else []


def _as_messages(value: Any) -> list[BaseMessage]:
    if isinstance(value, str):
        return [HumanMessage(value)]
    if isinstance(value, PromptValue):
        return value.to_messages()
    try:
        return convert_to_messages(value if isinstance(value, Sequence) else [value])
    except (ValueError, NotImplementedError, TypeError):
        pass  # LangChain's error quotes the input.
    raise InputError(f"The question must be text or chat messages, and this {type(value).__name__} is neither.")


def _history(history: Sequence[Any]) -> list[BaseMessage]:
    """Earlier turns only help to read a follow-up, so a history in the application's own format is passed over."""
    try:
        messages = _as_messages(history)
    except InputError:
        return []
    # An unanswered message is an earlier turn, not a part of this one.
    return [*messages, AIMessage("")] if messages and _messages.is_user(messages[-1]) else messages


def _text_of(outputs: list[Any]) -> str:
    if all(isinstance(output, str | BaseMessage) for output in outputs):
        return "".join(output.text if isinstance(output, BaseMessage) else output for output in outputs)
    return str(outputs[-1])  # Parsers stream ever fuller copies.


def _prompt_variables(step: Runnable[Any, Any]) -> set[str] | None:
    """The variables of the prompt that a step begins with, if it begins with one."""
    first = getattr(step, "first", step)
    if not isinstance(first, BasePromptTemplate):
        return None
    return {*first.input_variables, *first.optional_variables, *first.partial_variables}


def _is_typed_as_messages(step: Runnable[Any, Any], side: str) -> bool:
    try:
        return _mentions_messages(getattr(step, side))
    except TypeError:  # LangChain raises this for a runnable that declares no types.
        return False


def _mentions_messages(annotation: Any) -> bool:
    if isinstance(annotation, type) and issubclass(annotation, BaseMessage | PromptValue):
        return True
    return any(map(_mentions_messages, get_args(annotation)))
