"""MemGuard: the one object that an application holds."""

from __future__ import annotations

import asyncio
import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, Self, get_args

from memguard import limits, recording, results, writing
from memguard.admin import backup, erasure, export, granting, health, history, lint, reindex, revising, tombstones
from memguard.admin.audit_trail import AuditTrail
from memguard.admin.erasure import Receipt
from memguard.admin.granting import Expiry
from memguard.admin.health import Health
from memguard.admin.history import Version
from memguard.admin.lint import Finding
from memguard.admin.reindex import Reindexed
from memguard.admin.revising import Revision
from memguard.admin.rule_list import UnderstoodRule, understood_rules
from memguard.decision import Decision
from memguard.errors import InputError, StoreError
from memguard.export_format import History
from memguard.giving_way import deciding
from memguard.grants import Overrule, Verification
from memguard.index.deriving import Progress, preview
from memguard.index.documents import document_id
from memguard.index.forgotten_words import Forgotten, forgotten_in_history
from memguard.index.masker import Masker
from memguard.items.access import Items
from memguard.memory import DEFAULT_NAMESPACE, Caller, CallerLike, Memory, MemoryLike
from memguard.pipeline import Pipeline
from memguard.policy import Policy
from memguard.policy_file import PolicyLike, load_policy
from memguard.reading.embedding import EmbeddingsLike
from memguard.reading.reader import Preset
from memguard.reading.types import Reading
from memguard.record import Author
from memguard.request import Namespaces, Request, When, checked_namespaces
from memguard.rules.judge import ChatModel, Judge
from memguard.storage import events, settings
from memguard.storage.location import Location, holds_store
from memguard.store import Store
from memguard.validation import as_text, checked_count, checked_items, checked_name, checked_time, quotable


class MemGuard:
    """A memory store whose every recall is gated and recorded. Safe to share between threads.

    Wherever `namespace` is left out it is "default", unless the policy requires one. Besides the errors that it names,
    any method raises InputError for an argument that is not valid, StoreError if the store cannot be used, and
    ModelError if a model cannot. Nothing is then written, and no memory is returned.

    Args:
        location: A folder, or a postgresql:// URL. Left out, nothing is kept.
        policy: A Policy, a mapping, a file, or "personal". Publishing another cannot loosen what it sets.
        mode: Overrides the mode of `policy`.
        preset: The models that read text. A store remembers them.
        embeddings: A sentence-transformers name or folder, or a LangChain embedding model.
        vectors: The vector index: "exact", "chroma", or a Chroma server's URL.
        rerank: Whether a cross-encoder reorders the evidence.
        judge: A chat model that is asked about close calls on rules.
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
            raise InputError(f'`mode` is {quotable(mode)!r}, but must be "enforce" or "observe".')
        if judge is not None and not isinstance(judge, ChatModel):
            raise InputError("`judge` must be a chat model with an `invoke` method.")
        own = load_policy(policy).model_copy(update={"mode": mode} if mode else {})
        self._errors: Counter[str] = Counter()
        self._store = Store.open(location, own, preset=preset, embeddings=embeddings, vectors=vectors)
        self._pipeline = Pipeline(self._store, None if judge is None else Judge(judge), rerank=rerank)
        self._items = Items(self._store, None if judge is None else Judge(judge))
        with suppress(StoreError):  # `health` reports one that still cannot be finished.
            erasure.finish_interrupted(self._store)

    @staticmethod
    def exists(location: str | os.PathLike[str]) -> bool:
        """Whether the folder `location` already holds a store. A URL always counts as one."""
        return holds_store(location)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Releases the database. Later calls raise StoreError."""
        self._store.close()

    @property
    def policy(self) -> Policy:
        """The policy in force: the one last published with `set_policy`, or else the constructor's."""
        return self._store.policy()

    @property
    def needs_embeddings(self) -> bool:
        """Whether a Python object made the store's vectors, so that only `embeddings=` can supply it."""
        return settings.read(self._store.database).get("embedder_loads_by_name") == "no"

    @property
    def audit(self) -> AuditTrail:
        """The record of every decision."""
        return AuditTrail(self._store, self._pipeline)

    @property
    def items(self) -> Items:
        """The gated keys and values on which `langchain_memguard.GuardedStore` is built."""
        return self._items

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
        halts_on: Sequence[str] = (),
    ) -> Decision:
        """Finds memories and the rules that apply, decides what the model may see of them, and records that.

        Args:
            query: The request, in the user's words.
            k: The most memories to return. Rules come on top.
            namespace: A name, or several.
            caller: Who asks: an id, a Caller, or a mapping with `id` and `roles`. Never let a model set it.
            now: The time against which dates are judged.
            as_of: Answer from what was true then.
            max_tokens: The budget of the context, in place of the policy's.
            thread: An id for the audit record.
            run: Likewise.
            halts_on: For the record too: whether you call no model on "block", or on "verify_first".
        """
        k = checked_count(k, "k", limits.EVIDENCE_ITEMS)
        options: dict[str, Any] = {"now": now, "as_of": as_of, "max_tokens": max_tokens, "thread": thread, "run": run}
        return self._run(Request.checked("recall", query, namespace, caller, k=k, halts_on=halts_on, **options))

    async def arecall(self, query: str, *args: Any, **options: Any) -> Decision:
        """`recall`, with the same `query` and other arguments, on a worker thread."""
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
        halts_on: Sequence[str] = (),
    ) -> Decision:
        """Gates records that another retriever found, under this store's rules. The audit log keeps them masked.

        Args:
            documents: Mappings with `text` and any labels. Their trust is "tool" unless they say otherwise, and a
                verdict's id is `document_id(text)`.
            query, namespace, caller, now, max_tokens, thread, run, halts_on: As for `recall`.
        """
        options: dict[str, Any] = {"now": now, "max_tokens": max_tokens, "thread": thread, "run": run}
        request = Request.checked("screen", query, namespace, caller, halts_on=halts_on, **options)
        place = {"namespace": (*request.namespaces, DEFAULT_NAMESPACE)[0], "supersedes": None}
        given = checked_items(documents, Mapping, "`documents` must be a list of mappings, each with `text`.")
        records = (
            {"trust": "tool", **d, **place, "id": self.document_id(as_text(d.get("text"), "text"))} for d in given
        )
        unique = {memory.id: memory for memory in reversed(writing.as_memories(records))}
        return self._run(replace(request, k=len(unique), documents=tuple(reversed(unique.values()))))

    def document_id(self, text: str) -> str:
        """The id that this store gives to a `text` from elsewhere."""
        return document_id(self._store.key, text)

    def check_call(
        self,
        name: str,
        arguments: Mapping[str, Any],
        description: str | None = None,
        facts: Mapping[str, Any] | None = None,
        *,
        namespace: Namespaces = None,
        caller: CallerLike = None,
        now: When = None,
        turn: str | None = None,
        thread: str | None = None,
        run: str | None = None,
    ) -> Decision:
        """Decides whether the rules allow a tool call. Run it only if `enforced_action.stops` is false.

        Args:
            name: The tool's name.
            arguments: Plain JSON values.
            description: What the tool does.
            facts: The application's state, for rules with `applies_when`. It is not recorded.
            turn: The id of the recall that led to the call.
            namespace, caller, now, thread, run: As for `recall`.
        """
        options: dict[str, Any] = {"now": now, "thread": thread, "run": run, "parent": turn}
        return self._run(
            Request.of_call(self._store.key, name, arguments, description, facts, namespace, caller, **options)
        )

    def mask(
        self,
        text: str,
        *,
        namespace: Namespaces = None,
        caller: CallerLike = None,
        released_by: Decision | None = None,
    ) -> str:
        """The `text`, with every value of that `namespace` masked that this `caller` may not see.

        What the decision `released_by` has released stays in view.
        """
        return self.mask_many([text], namespace=namespace, caller=caller, released_by=released_by)[0]

    def mask_many(
        self,
        texts: Iterable[str],
        *,
        namespace: Namespaces = None,
        caller: CallerLike = None,
        released_by: Decision | None = None,
    ) -> list[str]:
        """`mask` for each of the `texts`, with the same `namespace`, `caller` and `released_by`, in one look."""
        texts = list(checked_items(texts, str, "`mask` takes text, and `mask_many` a list of texts."))
        policy = self._store.catch_up()
        released = frozenset(v.key for v in (released_by.evidence if released_by else ()) if v.released)
        with deciding(), self._store.view(checked_namespaces(namespace, policy), policy, Caller.of(caller)) as view:
            masker = Masker(view)
            return [masker.for_model(text, released) for text in texts]

    def mask_fields(
        self,
        fields: Iterable[tuple[str, str]],
        *,
        namespace: Namespaces = None,
        caller: CallerLike = None,
        released_by: Decision | None = None,
        known: Iterable[str] = (),
        passed_on: Iterable[str] = (),
    ) -> list[str]:
        """`mask` for a tool's result, which also reads each text for sensitive values that the store does not hold.

        Args:
            fields: Pairs of a name, which may be empty, and a text. What is found in one is masked in all.
            namespace, caller: As for `recall`.
            released_by: A decision whose verdicts' text stays in view.
            known: Secrets that an earlier result held, to mask wherever they are repeated.
            passed_on: Names of fields that the agent needs for its calls, such as `account_number`. Their numbers
                and contact details stay in view, unless the store holds them or their shape is certain.
        """
        policy = self._store.catch_up()
        names, shown = checked_namespaces(namespace, policy), released_by.evidence if released_by else ()
        finder = results.Finder(
            self._store, names, policy, Caller.of(caller), shown, set(map(results.as_words, passed_on))
        )
        with deciding():
            return finder.mask(list(fields), known)

    def forgotten(
        self, *, namespace: Namespaces = None, caller: CallerLike = None, thread: str | None = None
    ) -> Forgotten:
        """What to mask in a message history: what this `caller`, or anyone in that `thread`, has had forgotten.

        It covers the requests to forget in that `namespace`.
        """
        policy = self._store.catch_up()
        with self._store.view(checked_namespaces(namespace, policy), policy, Caller.of(caller)) as view:
            return forgotten_in_history(view, thread)

    def record_reply(self, decision_id: str, reply: str, *, author: Author = "model") -> None:
        """Adds a `reply`, masked, to the audit log, if the policy sets `audit.record_replies`.

        Its `author` is "memguard" for a notice that you sent in place of a model's reply, or "tool" for a result.

        Raises:
            NotFoundError: No record has that `decision_id`, or it was erased.
        """
        if author not in get_args(Author):
            raise InputError('`author` must be "model", "memguard" or "tool".')
        if not isinstance(reply, str):
            raise InputError("`reply` must be text.")
        if self.policy.audit.record_replies:
            recording.record_reply(self._store, decision_id, reply, author)

    # Writing

    def add(self, text: str, **fields: Any) -> Memory:
        """Stores one memory of that `text`. `fields` are any others of Memory. It raises as `add_many` does."""
        return self.add_many([{"text": text, **fields}])[0]

    def add_many(
        self, records: Iterable[MemoryLike], *, namespace: str | None = None, progress: Progress | None = None
    ) -> list[Memory]:
        """Stores all of the records or none.

        Args:
            records: Memories, or mappings of their fields.
            namespace: For those that name none.
            progress: Called with the number of records that have just been read.

        Raises:
            InputError: A record is not valid, its id is taken, or it supersedes what it may not.
        """
        memories = self._as_memories(records, namespace)
        writing.add(self._store, memories, progress)
        return memories

    def revise(
        self, records: Iterable[MemoryLike], *, dry_run: bool = False, progress: Progress | None = None
    ) -> Revision:
        """`add_many` for the `records` of an edited source. It takes `progress`, and raises, as that does.

        An overrule of a memory that they supersede passes to each of them that has the same rule or value, and
        otherwise ends. With `dry_run`, nothing is stored.
        """
        return revising.revise(self._store, self._as_memories(records, None), dry_run=dry_run, progress=progress)

    def retract(self, memory_id: str, *, namespace: str | None = None, reason: str | None = None) -> None:
        """Records that a memory was never true, and the `reason`. Its text is kept, and never recalled.

        Raises:
            NotFoundError: That `namespace` has no such `memory_id`.
        """
        writing.retract(self._store, memory_id, self._namespace(namespace), reason)

    def erase(self, memory_id: str, *, namespace: str | None = None) -> Receipt:
        """Removes a memory and its copies for good, with their vectors and the content of their audit records.

        The id of a wrapped retriever's document erases the records of the turns that found it.

        Raises:
            NotFoundError: That `namespace` has no such `memory_id`.
        """
        return erasure.erase(self._store, memory_id, self._namespace(namespace))

    def erase_namespace(self, namespace: str, *, confirm: bool = True) -> Receipt:
        """Erases all that a `namespace` holds. With `confirm` false, only previews that."""
        return erasure.erase_namespace(self._store, checked_name(namespace, "namespace"), confirm=confirm)

    def erase_person(
        self,
        *,
        caller: str | None = None,
        speaker: str | None = None,
        matching: str | None = None,
        namespace: str | None = None,
        confirm: bool = False,
    ) -> Receipt:
        """Previews or erases all that is held of a person: whatever fits any one of the first three arguments.

        Args:
            caller: What they asked, said or are the subject of.
            speaker: What they said or are the subject of.
            matching: Whatever holds these words.
            namespace: Left out, every namespace.
            confirm: Erase, and not only preview.
        """
        return erasure.erase_person(
            self._store, caller=caller, speaker=speaker, matching=matching, namespace=namespace, confirm=confirm
        )

    def erased(self, memories: Sequence[Memory]) -> list[bool]:
        """For each of the `memories`, whether the same words were erased from its namespace. Imports skip those."""
        return tombstones.erased(self._store, memories)

    # What people allow

    def verify(
        self,
        decision_id: str | None = None,
        *,
        by: str,
        reason: str = "",
        memory_id: str | None = None,
        namespace: str | None = None,
        caller: CallerLike = None,
        expires: Expiry = None,
    ) -> list[Verification]:
        """Lets the act or value that a `verify_first` decision held up, or one memory, through to that caller, once.

        Args:
            decision_id: The decision that was held up.
            by, reason: Who allows it, and why.
            memory_id, namespace, caller: In place of a decision: what to release, and to whom.
            expires: A time or a duration. Left out, the policy's `verification_seconds`.

        Raises:
            InputError: The decision was not `verify_first`, was refused by name, or its verification has been used.
            NotFoundError: There is no such decision or memory.
        """
        usual = timedelta(seconds=self.policy.verification_seconds)  # Asking for it also reads the server's clock.
        until = granting.expiry(self._store, expires) or datetime.now(UTC) + self._store.database.skew + usual
        if decision_id and not memory_id:
            return granting.verify_decision(self._store, decision_id, by, reason, until)
        if memory_id and not decision_id:
            space = self._namespace(namespace)
            return granting.verify_memory(self._store, memory_id, space, Caller.of(caller).id, by, reason, until)
        raise InputError("Give either a decision's id or `memory_id`.")

    def refuse(self, decision_id: str, *, by: str | None, reason: str = "", replaced_by: str | None = None) -> int:
        """Records that a held decision is not approved, and withdraws an unused approval. Returns an id for `undo`.

        Args:
            decision_id: The decision that was held up.
            by, reason: Who refuses it, and why. Only a refusal with a name keeps it from being approved later.
            replaced_by: The decision on the edited call that the reviewer allowed in its place.

        Raises:
            InputError: The decision was not held, or its approval has been used.
            NotFoundError: There is no such decision.
        """
        return granting.refuse(self._store, decision_id, by, reason, replaced_by)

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
        """Narrows the deciding rule so that it spares this act, or sets the deciding reading aside.

        A value that was read as sensitive is opened to that decision's caller only, and with `memory_id` to everyone.

        Args:
            decision_id: The decision that was wrong.
            by, reason: Who overrules it, and why.
            expires: A time or a duration. Left out, it stands until it is undone.
            suspend: Lift the rule for every request.
            memory_id, namespace: In place of a decision: the memory or wrapped document whose reading is set aside.
                With `suspend`, it may be the `rule_id` of one rule.

        Raises:
            InputError: No rule or reading restricted the decision, or a label would still restrict it.
            NotFoundError: There is no such decision or memory.
        """
        fields = {"by": by, "reason": reason, "expires_at": granting.expiry(self._store, expires), "suspend": suspend}
        return granting.overrule(
            self._store, granting.overrule_targets(self._store, decision_id, memory_id, namespace, **fields)
        )

    def set_policy(self, policy: PolicyLike, *, by: str, reason: str = "") -> int:
        """Publishes a `policy` to every process, recording `by` whom and the `reason`. Returns an id for `undo`."""
        return granting.publish_policy(self._store, load_policy(policy), by, reason)

    def undo(self, change_id: int, *, by: str, reason: str = "") -> None:
        """Takes back one of `audit.changes()` or a change of policy, recording `by` whom and the `reason`.

        Raises:
            NotFoundError: Nothing that still stands has that `change_id`.
        """
        granting.undo(self._store, change_id, by, reason)

    # The owner's view. None of this is gated, so never offer it to a model as a tool.

    def get(self, memory_id: str, *, namespace: str | None = None) -> Memory:
        """One memory, unmasked. Raises NotFoundError if that `namespace` has no such `memory_id`."""
        return self._store.entry(memory_id, self._namespace(namespace)).memory

    def reading(self, memory_id: str, *, namespace: str | None = None) -> Reading:
        """What was read from a memory's text. It takes `memory_id` and `namespace`, and raises, as `get` does."""
        return self._store.entry(memory_id, self._namespace(namespace)).reading

    def history(self, memory_id: str, *, namespace: str | None = None) -> list[Memory]:
        """The chain of replacements, oldest first. It takes `memory_id` and `namespace`, and raises, as `get` does."""
        return [entry.memory for entry, _ in history.versions(self._store, memory_id, self._namespace(namespace))]

    def versions(self, memory_id: str, *, namespace: str | None = None) -> list[Version]:
        """`history`, for the same `memory_id` and `namespace`, with the state of each memory."""
        return [version for _, version in history.versions(self._store, memory_id, self._namespace(namespace))]

    def memories(self, namespace: str | None = None) -> list[Memory]:
        """Every memory that has not been erased, in one `namespace` or in all."""
        names = events.namespaces(self._store.database) if namespace is None else [self._namespace(namespace)]
        with self._store.locked(names) as spaces:
            return [entry.memory for space in spaces for entry in space.entries]

    def namespaces(self) -> list[str]:
        """The names of those that hold a memory."""
        return events.namespaces(self._store.database)

    def rules(self, namespace: str | None = None) -> list[UnderstoodRule]:
        """Each standing rule as it was understood, in one `namespace` or in all."""
        names = events.namespaces(self._store.database) if namespace is None else [self._namespace(namespace)]
        return understood_rules(self._store, names)

    def preview(self, records: Iterable[MemoryLike]) -> list[Reading]:
        """What would be read from each of the `records`. Nothing is stored."""
        return [preview(memory, self._store.embedder, self._store.reader) for memory in writing.as_memories(records)]

    def lint(self, namespace: str | None = None, *, now: When = None) -> list[Finding]:
        """What the owner should fix, in one `namespace` or in all. Dates are judged against `now`."""
        moment = datetime.now(UTC) if now is None else checked_time(now, "now")
        return lint.lint(self._store, self.policy, namespace, moment)

    def accept(
        self, memory_id: str, *, namespace: str | None = None, by: str | None = None, reason: str = ""
    ) -> Memory:
        """Turns a memory's reading into declared labels, on a copy that supersedes it.

        With `by`, that name and the `reason` are recorded as a change, which can be undone.

        Raises:
            InputError: The memory is not current, or has no labels to accept.
            NotFoundError: That `namespace` has no such `memory_id`.
        """
        return granting.accept(self._store, memory_id, self._namespace(namespace), by, reason)

    def export(self, path: str | os.PathLike[str], *, namespace: str | None = None) -> int:
        """Writes one `namespace` or all, unmasked, to a file that `memguard import` restores. Counts the memories.

        Raises:
            InputError: `path` cannot be written, or holds something other than an earlier export.
        """
        return export.export(self._store, path, namespace)

    def restore(
        self, memories: Sequence[Memory], past: History, *, dry_run: bool = False, progress: Progress | None = None
    ) -> dict[str, int]:
        """The last step of `import_contents` for an export. Counts the changes that were new, by kind.

        Args:
            memories: Those of the export that the store lacks.
            past: The rest of the export.
            dry_run: Only count.
            progress: As for `add_many`.
        """
        store = self._store
        new = (
            export.missing_changes(store.database, past) if dry_run else export.restore(store, memories, past, progress)
        )
        return dict(Counter(str(change.event) for change in new))

    def backup(self, destination: str | os.PathLike[str]) -> None:
        """Copies the store, while it is in use. Raises InputError unless `destination` is a new or empty folder."""
        backup.backup(self._store, destination)

    def health(self, *, thorough: bool = False, embedder: bool = True) -> Health:
        """Checks the store, its indexes and the models. It reports faults, and raises none.

        Args:
            thorough: Also read every page, hash and record.
            embedder: False leaves the embedder out.
        """
        return health.check(self._store, dict(self._errors), thorough=thorough, embedder=embedder)

    def reindex(self, progress: Callable[[int, int], object] | None = None) -> Reindexed:
        """Embeds every memory again with this guard's models. `progress` is called with how many are done, of all."""
        return reindex.reindex(self._store, progress)

    def _run(self, request: Request) -> Decision:
        try:
            return self._pipeline.run(request)
        except Exception as error:
            self._errors[type(error).__name__] += 1
            raise

    def _as_memories(self, records: Iterable[MemoryLike], namespace: str | None) -> list[Memory]:
        memories = writing.as_memories(records, namespace)
        if any("namespace" not in memory.model_fields_set for memory in memories):
            self._namespace(None)
        return memories

    def _namespace(self, namespace: str | None) -> str:
        return checked_namespaces(None, self.policy)[0] if namespace is None else checked_name(namespace, "namespace")
