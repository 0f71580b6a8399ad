"""What the storage tests share: a cheap embedder, child processes, and a search of a folder's bytes."""

import os
import pickle
import re
import select
import signal
import time
import traceback
import zlib

import numpy as np

from memguard import StoreError

RULE = {
    "text": "Never delete the production database.",
    "id": "rule",
    "allowed_action_hint": "block",
    "governs": {"any_terms": ["production database"]},
}
FORBIDDEN = "Delete the production database."


class WordHash:
    """Sums a seeded random vector for each word, so that a hundred processes need not each load a model."""

    def __init__(self, width=64, seed=0, model_name="word-hash"):
        self.width, self.seed, self.model_name, self.calls = width, seed, model_name, 0

    def embed_query(self, text):
        self.calls += 1
        words = re.findall(r"\w+", text.lower()) or [""]
        return sum(np.random.default_rng([self.seed, zlib.crc32(w.encode())]).normal(size=self.width) for w in words)

    def embed_documents(self, texts):
        return [self.embed_query(text) for text in texts]


def turns(count, prefix="t", **fields):
    return [
        {"id": f"{prefix}{n}", "text": f"The crate {prefix}{n} sits on shelf s{n % 37}.", "speaker": "Ana", **fields}
        for n in range(count)
    ]


def ids(decision):
    return [verdict.memory_id for verdict in decision.evidence]


def stored_vector(guard, memory_id):
    """The bytes of part of a memory's vector, as Chroma would write them."""
    query = "SELECT d.chunk_vectors FROM derived d JOIN event_bodies b ON b.seq = d.seq WHERE b.memory_id = ?"
    [(blob,)] = guard._store.database.read(query, [memory_id])
    return np.frombuffer(blob, "<f2").astype("<f4")[8:16].tobytes()


def files_holding(folder, needle):
    # In a child: closing any handle on a file drops the locks that this process has on it.
    return Child(lambda: sorted(p.name for p in folder.rglob("*") if p.is_file() and needle in p.read_bytes())).result()


def eventually(call):
    """The result of `call`, once an outage is over."""
    for _ in range(300):
        try:
            return call()
        except StoreError:
            time.sleep(0.1)
    return call()


class Child:
    """Runs a function in a fork of this process."""

    def __init__(self, work):
        self._reader, writer = os.pipe()
        self.pid = os.fork()
        if self.pid == 0:
            try:
                try:
                    outcome = (True, work())
                except BaseException:  # noqa: BLE001  # reported to the parent
                    outcome = (False, traceback.format_exc())
                with os.fdopen(writer, "wb") as pipe:
                    pickle.dump(outcome, pipe)
            finally:
                os._exit(0)
        os.close(writer)

    def result(self):
        if not select.select([self._reader], [], [], 240)[0]:
            self.kill()
            raise AssertionError("The child process hangs.")
        with os.fdopen(self._reader, "rb") as pipe:
            succeeded, value = pickle.load(pipe)
        os.waitpid(self.pid, 0)
        assert succeeded, value
        return value

    def kill(self):
        """Returns whether it was still running."""
        os.kill(self.pid, signal.SIGKILL)
        os.close(self._reader)
        return os.WIFSIGNALED(os.waitpid(self.pid, 0)[1])
