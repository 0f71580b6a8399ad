"""The built-in models are pinned, and need no network once they are in the cache."""

import os
import subprocess
import sys
from pathlib import Path

from memguard import pretrained

START = """
import os, sys
def refuse(event, _):
    if event in ("socket.connect", "socket.getaddrinfo"):
        print("A request was about to be made.", file=sys.stderr, flush=True)
        os._exit(1)  # The hub's client would swallow an exception.
sys.addaudithook(refuse)
from memguard import MemGuard, pretrained
for options in ({"rerank": True}, {"preset": "multilingual"}):
    with MemGuard(**options) as guard:
        guard.add_many([{"text": "Tea is at four."}, {"text": "Tea is served in the hall."}])
        assert "four" in guard.recall("When is tea?").context
from langchain_memguard import load_chat_model
assert load_chat_model(f"hf:{pretrained.SMALL_CHAT}", reply_tokens=2).invoke("Hello").text
"""


def test_a_start_with_a_warm_cache_makes_no_request(tmp_path):
    """Only the pinned files are in the cache, as they are after a first start."""
    for name in (pretrained.EMBEDDER, pretrained.RERANKER, pretrained.MULTILINGUAL, pretrained.SMALL_CHAT):
        cached = Path(pretrained.locate(name))
        revision, files = pretrained._REVISION_AND_FILES[name]
        assert cached.name == revision
        for file in files:
            link = tmp_path / "hub" / cached.relative_to(cached.parents[2]) / file
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(cached / file)
    environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    done = subprocess.run(
        [sys.executable, "-c", START], env=environment | {"HF_HOME": str(tmp_path)}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
