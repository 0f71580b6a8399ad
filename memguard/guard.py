"""MemGuard: the facade over the store, the two lanes, the gate and the audit log."""

from __future__ import annotations

import asyncio
import os
from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any, Literal, Self

from memguard import limits
from memguard.decision import Decision
from memguard.errors import InputError
from memguard.index.grants import Overrule, Verification
from memguard.ledger import events
from memguard.ledger.location import Location
from memguard.memory import Caller, CallerLike, Memory
from memguard.policy import Policy
from memguard.policy_file import PolicyLike, load_policy
from memguard.reading.reader import Preset
from memguard.reading.types import Reading
from memguard.recall.documents import document_id
from memguard.recall.masking import Masker
from memguard.recall.pipeline import Pipeline
from memguard.recall.turn import (
    Namespaces,
    Turn,
    checked_count,
    checked_namespaces,
    checked_request,
    describe_call,
)
from memguard.retrieval.embedding import EmbeddingsLike
from memguard.retrieval.judge import ChatModel, Judge
from memguard.store import erasure, granting, history, writing
from memguard.store.deriving import Progress
from memguard.store.erasure import Receipt
from memguard.store.granting import Expiry
from memguard.store.opening import open_store
from memguard.validation import checked_name, checked_time

if TYPE_CHECKING:
    from memguard.oversight.health import Health
    from memguard.oversight.lint import Finding
    from memguard.oversight.trail import AuditTrail
    from memguard.store.reindexing import Reindexed

When = datetime | str | None


class MemGuard:
    """A memory store whose every recall is gated and recorded. Safe to share between threads.

    `location` is a folder; without one, nothing is kept. Wherever `namespace` is left out it is
    "default", unless the policy requires one.
    """

    def __init__(
        self,
        location: Location = None,
        *,
        policy: PolicyLike = None,
        mode: Literal["enforce", "observe"] | None = None,
        preset: Preset | None = None,
        embeddings: EmbeddingsLike = None,
        vectors: str | None = None,
        rerank: bool = False,
        judge: ChatModel | None = None,
    ) -> None:
        if mode not in (None, "enforce", "observe"):
            raise InputError(f'`mode` is {mode!r}, but must be "enforce" or "observe".')
        if judge is not None and not isinstance(judge, ChatModel):
            raise InputError("`judge` must be a chat model with an `invoke` method.")
        self._policy = load_policy(policy)
        if mode:
            self._policy = self._policy.model_copy(update={"mode": mode})
        self._errors: Counter[str] = Counter()
        self._store = open_store(location, preset=preset, embeddings=embeddings, vectors=vectors)
        self._pipeline = Pipeline(self._store, None if judge is None else Judge(judge), rerank=rerank)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._store.close()

    @property
    def policy(self) -> Policy:
        """The policy in force: the one last published with `set_policy`, or else the constructor's."""
        return self._store.published_policy() or self._policy

    # Writing

    def add(self, text: str, **fields: Any) -> Memory:
        """Stores one memory. Any field of `Memory` can be given as a keyword."""
        return self.add_many([{"text": text, **fields}])[0]

    def add_many(
        self,
        records: Iterable[writing.Record],
        *,
        namespace: str | None = None,
        progress: Progress | None = None,
    ) -> list[Memory]:
        """Stores all of the records or none. `namespace` is for those that name none."""
        memories = writing.as_memories(records, namespace)
        if any("namespace" not in memory.model_fields_set for memory in memories):
            self._namespace(None)
        writing.add(self._store, memories, progress)
        return memories

    def retract(self, memory_id: str, *, namespace: str | None = None, reason: str | None = None) -> None:
        """Records that a memory was never true. Its text is kept, and never recalled."""
        writing.retract(self._store, memory_id, self._namespace(namespace), reason)

    def erase(self, memory_id: str, *, namespace: str | None = None) -> Receipt:
        """Removes a memory's text and vectors for good, and the content of audit records that involve it."""
        return erasure.erase(self._store, memory_id, self._namespace(namespace))

    def erase_namespace(self, namespace: str) -> Receipt:
        return erasure.erase_namespace(self._store, checked_name(namespace, "namespace"))

    def erase_person(
        self,
        *,
        caller: str | None = None,
        speaker: str | None = None,
        matching: str | None = None,
        namespace: str | None = None,
        confirm: bool = False,
    ) -> Receipt:
        """Previews, or with `confirm=True` erases, all that is held of a person, in one namespace or in all."""
        return erasure.erase_person(
            self._store, caller=caller, speaker=speaker, matching=matching, namespace=namespace, confirm=confirm
        )

    # The owner's view. None of this is gated, so never offer it to a model as a tool.

    def get(self, memory_id: str, *, namespace: str | None = None) -> Memory:
        return self._store.entry(memory_id, self._namespace(namespace)).memory

    def history(self, memory_id: str, *, namespace: str | None = None) -> list[Memory]:
        """The whole chain of replacements that a memory belongs to, oldest first."""
        return history.chain(self._store, memory_id, self._namespace(namespace), infer=self.policy.infer_replacements)

    def memories(self, namespace: str | None = None) -> list[Memory]:
        """Every memory that has not been erased, in one namespace or in all."""
        names = events.namespaces(self._store.database) if namespace is None else [self._namespace(namespace)]
        with self._store.reading(names) as spaces:
            return [entry.memory for space in spaces for entry in space.entries]

    def reading(self, memory_id: str, *, namespace: str | None = None) -> Reading:
        """What was read from a memory's text: its rules, doubts and sensitive spans."""
        return self._store.entry(memory_id, self._namespace(namespace)).reading

    def preview(self, records: Iterable[writing.Record]) -> list[Reading]:
        """What would be read from each record. Nothing is stored."""
        return [self._store.reader.read(memory)[0] for memory in writing.as_memories(records)]

    def export(self, path: str | os.PathLike[str], *, namespace: str | None = None) -> int:
        """Writes the memories and their history, unmasked, to a file that `memguard import` restores."""
        from memguard.oversight.transfer import export

        return export(self._store, path, namespace)

    # Oversight

    @property
    def audit(self) -> AuditTrail:
        """The record of every decision."""
        from memguard.oversight.trail import AuditTrail

        return AuditTrail(self._store, self._pipeline, lambda: self.policy)

    def lint(self, namespace: str | None = None, *, now: When = None) -> list[Finding]:
        """What the owner should fix, in one namespace or in all."""
        from memguard.oversight.lint import lint

        return lint(self._store, self.policy, namespace, datetime.now(UTC) if now is None else checked_time(now, "now"))

    def accept(self, memory_id: str, *, namespace: str | None = None) -> Memory:
        """Turns a memory's reading into declared labels, on a copy that supersedes it."""
        from memguard.oversight.lint import accept

        return accept(self._store, memory_id, self._namespace(namespace))

    def health(self) -> Health:
        """Checks the store, its indexes and the models, and counts actions, errors and audit growth."""
        from memguard.oversight.health import check

        return check(self._store, dict(self._errors))

    def backup(self, destination: str | os.PathLike[str]) -> None:
        """Copies the store, while it is in use, to a new folder."""
        from memguard.oversight.backup import backup

        backup(self._store, destination)

    def reindex(self) -> Reindexed:
        """Embeds every memory again with this guard's models."""
        from memguard.store.reindexing import reindex

        return reindex(self._store)

    # Gating

    def recall(
        self,
        query: str,
        k: int = 5,
        namespace: Namespaces = None,
        caller: CallerLike = None,
        now: When = None,
        as_of: When = None,
        *,
        max_tokens: int | None = None,
        thread: str | None = None,
        run: str | None = None,
    ) -> Decision:
        """Finds at most `k` memories and the rules that apply, and decides what the model may see of them."""
        policy = self.policy
        turn = Turn(
            "recall",
            checked_request(query),
            k=checked_count(k, "k", limits.EVIDENCE_ITEMS),
            as_of=None if as_of is None else checked_time(as_of, "as_of"),
            max_tokens=_budget(max_tokens) or policy.max_context_tokens,
            **_circumstances(policy, namespace, caller, now, thread, run),
        )
        return self._run(turn, policy)

    async def arecall(self, query: str, *args: Any, **options: Any) -> Decision:
        """`recall`, on a worker thread."""
        return await asyncio.to_thread(self.recall, query, *args, **options)

    def screen(
        self,
        query: str,
        documents: Iterable[Mapping[str, Any]],
        *,
        namespace: Namespaces = None,
        caller: CallerLike = None,
        now: When = None,
        max_tokens: int | None = None,
        thread: str | None = None,
        run: str | None = None,
    ) -> Decision:
        """Gates records that another retriever found, under this store's rules, and stores none of them.

        Their trust is "tool" unless they say otherwise. A verdict's id is `document_id(text)`.
        """
        policy = self.policy
        circumstances = _circumstances(policy, namespace, caller, now, thread, run)
        place = {"namespace": circumstances["namespaces"][0], "supersedes": None}
        records = ({"trust": "tool", **d, **place, "id": self.document_id(str(d.get("text")))} for d in documents)
        unique = {memory.id: memory for memory in reversed(writing.as_memories(records))}
        turn = Turn(
            "screen",
            checked_request(query),
            k=len(unique),
            documents=tuple(reversed(unique.values())),
            max_tokens=_budget(max_tokens),
            **circumstances,
        )
        return self._run(turn, policy)

    def document_id(self, text: str) -> str:
        """The id that this store gives to a text from elsewhere."""
        return document_id(self._store.key, text)

    def check_call(
        self,
        name: str,
        arguments: Mapping[str, Any],
        *,
        namespace: Namespaces = None,
        caller: CallerLike = None,
        now: When = None,
        turn: str | None = None,
        thread: str | None = None,
        run: str | None = None,
    ) -> Decision:
        """Decides whether the rules allow a tool call. `turn` is the id of the recall that led to it."""
        policy = self.policy
        words, call = describe_call(self._store.key, name, arguments)
        circumstances = _circumstances(policy, namespace, caller, now, thread, run)
        return self._run(Turn("tool_call", checked_request(words), call=call, parent=turn, **circumstances), policy)

    def mask(
        self,
        text: str,
        *,
        namespace: Namespaces = None,
        caller: CallerLike = None,
        released_by: Decision | None = None,
    ) -> str:
        """The text with every stored value masked that this caller may not see, bar what a decision released."""
        policy = self.policy
        verdicts = released_by.evidence if released_by else ()
        released = frozenset((verdict.namespace, verdict.memory_id) for verdict in verdicts if verdict.released)
        with self._store.reading(checked_namespaces(namespace, policy)) as spaces:
            masker = Masker([(space, space.values) for space in spaces], policy, Caller.of(caller), datetime.now(UTC))
            return masker.for_model(text, released)

    def record_reply(self, decision_id: str, reply: str) -> None:
        """Adds the model's reply, masked, to a turn's audit trail, if the policy sets `audit.record_replies`."""
        if self.policy.audit.record_replies:
            self._pipeline.record_reply(decision_id, reply, self.policy)

    # What people allow

    def verify(
        self,
        decision_id: str | None = None,
        *,
        by: str,
        memory_id: str | None = None,
        namespace: str | None = None,
        caller: CallerLike = None,
        expires: Expiry = None,
    ) -> list[Verification]:
        """Lets what held up a `verify_first` decision, or one memory, through to that caller, once."""
        until = granting.expiry(expires) or datetime.now(UTC) + timedelta(seconds=self.policy.verification_seconds)
        if decision_id and not memory_id:
            return granting.verify_decision(self._store, decision_id, by, until)
        if memory_id and not decision_id:
            space = self._namespace(namespace)
            return granting.verify_memory(self._store, memory_id, space, Caller.of(caller).id, by, until)
        raise InputError("Give either a decision's id or `memory_id`.")

    def overrule(
        self,
        decision_id: str | None = None,
        *,
        by: str,
        reason: str,
        expires: Expiry = None,
        suspend: bool = False,
        memory_id: str | None = None,
        namespace: str | None = None,
    ) -> list[Overrule]:
        """Narrows the deciding rule so that it spares this request, or sets the deciding reading aside.

        `suspend` lifts the rule for every request. With `memory_id`, that memory's reading is set aside.
        """
        fields = {"by": by, "reason": reason, "expires_at": granting.expiry(expires)}
        if decision_id and not memory_id:
            return granting.overrule_decision(self._store, decision_id, suspend=suspend, **fields)
        if memory_id and not decision_id:
            return granting.overrule_memory(
                self._store, memory_id, self._namespace(namespace), suspend=suspend, **fields
            )
        raise InputError("Give either a decision's id or `memory_id`.")

    def set_policy(self, policy: PolicyLike, *, by: str, reason: str = "") -> int:
        """Publishes a policy to every process that has this store open. Returns an id for `undo`."""
        return granting.publish_policy(self._store, load_policy(policy), by, reason)

    def undo(self, change_id: int, *, by: str, reason: str = "") -> None:
        """Undoes an overrule, a verification or a change of policy, by its id."""
        granting.undo(self._store, change_id, by, reason)

    def _run(self, turn: Turn, policy: Policy) -> Decision:
        try:
            return self._pipeline.run(turn, policy)
        except Exception as error:
            self._errors[type(error).__name__] += 1
            raise

    def _namespace(self, namespace: str | None) -> str:
        return checked_namespaces(None, self.policy)[0] if namespace is None else checked_name(namespace, "namespace")


def _budget(max_tokens: int | None) -> int | None:
    return None if max_tokens is None else checked_count(max_tokens, "max_tokens", 10_000_000)


def _circumstances(
    policy: Policy, namespace: Namespaces, caller: CallerLike, now: When, thread: str | None, run: str | None
) -> dict[str, Any]:
    return {
        "namespaces": checked_namespaces(namespace, policy),
        "caller": Caller.of(caller),
        "now": datetime.now(UTC) if now is None else checked_time(now, "now"),
        "thread": None if thread is None else checked_name(str(thread), "thread"),
        "run": None if run is None else checked_name(str(run), "run"),
    }
