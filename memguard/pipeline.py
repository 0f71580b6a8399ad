"""The way from a request to a recorded decision. Start here: `Pipeline._decide` shows every step."""

from __future__ import annotations

import secrets
import time
from contextlib import suppress

from memguard.committing import StaleError, commit
from memguard.decision import Decision
from memguard.errors import StoreError
from memguard.evidence.analysis import analyse
from memguard.evidence.finding import find_evidence
from memguard.evidence.forget_me import heard_despite
from memguard.excerpts import excerpt, masked_labels
from memguard.gate.decide import decide
from memguard.giving_way import deciding, standing_aside
from memguard.index.masker import Masker
from memguard.policy import Policy
from memguard.recording import Outcome, masked_arguments, record
from memguard.request import Request
from memguard.rules.judge import Judge
from memguard.rules.matching import match_rules
from memguard.storage.retention import Retention
from memguard.store import Store

_ATTEMPTS = 20


class Pipeline:
    def __init__(self, store: Store, judge: Judge | None, *, rerank: bool) -> None:
        self._store = store
        self._judge = judge
        self._rerank = rerank
        self._retention = Retention(store.database)

    def run(self, request: Request) -> Decision:
        """No decision leaves here before its record is on disk."""
        with deciding():
            for _ in range(_ATTEMPTS):
                policy = self._store.catch_up()
                self._retention.tick(policy)
                asked = request.shifted(self._store.database.skew).under(policy, self._store.key)
                with self._store.keeping(asked.namespaces):
                    outcome = self._decide(asked, policy)
                with suppress(StaleError):
                    commit(self._store, outcome, policy)
                    return outcome.decision
        raise StoreError("Memories kept being erased during this recall. Try again.")

    def rehearse(self, request: Request, policy: Policy | None = None) -> Outcome:
        """What a request would decide today. Nothing is recorded or used up, so it must never reach a model."""
        in_force = self._store.catch_up()
        return self._decide(request.under(policy or in_force), policy or in_force)

    def _decide(self, request: Request, policy: Policy) -> Outcome:
        store, clock = self._store, _Stopwatch()
        analysis = analyse(request, store, rerank=self._rerank)
        clock.lap("models")
        with store.view_for(request, policy, analysis.documents) as shared:
            view = shared if analysis.sets_terms else shared.with_own_rules()
            found = find_evidence(request, analysis, view)
            clock.lap("evidence")
            matches = heard_despite(match_rules(request, found, view), request, policy)
            hidden = Masker(view).kept_out(request.text, found.private)
            masked_request = excerpt(request.text, hidden, analysis.excerpt)
            arguments = masked_arguments(request, masked_request, Masker(view))
            labels = masked_labels((*found.evidence, *matches.rules), Masker(view))
            clock.lap("rules")
        # A chat model is slow, so the namespaces are no longer locked. It is not asked about a long call: the unread
        # lines may hold private words, and the excerpt may lack the breach.
        if self._judge and not analysis.excerpt:
            with standing_aside():
                matches = self._judge.review(masked_request, matches, request.caller, policy)
            clock.lap("judge")
        decision = decide(secrets.token_hex(8), request, found.evidence, matches, policy)
        clock.lap("gate")
        return record(
            request,
            found.evidence,
            matches,
            decision,
            masked_request=masked_request,
            labels=labels,
            arguments=arguments,
            policy=policy.version,
            models={"embedder": store.embedder.name, "reader": store.reader.version},
            position=view.position,
            milliseconds=clock.milliseconds,
        )


class _Stopwatch:
    def __init__(self) -> None:
        self.milliseconds: dict[str, float] = {}
        self._last = time.perf_counter()

    def lap(self, step: str) -> None:
        started, self._last = self._last, time.perf_counter()
        self.milliseconds[step] = round((self._last - started) * 1e3, 2)
