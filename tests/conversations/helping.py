"""Short ways to write turns and to look at results."""


def turn(memory_id, text, at=None, speaker="Ana", **fields):
    return {"id": memory_id, "text": text, "speaker": speaker, "created_at": at, **fields}


def ids(decision):
    return [verdict.memory_id for verdict in decision.evidence]


def actions(decision):
    return {verdict.memory_id: verdict.action for verdict in decision.evidence}


def on_disk(folder, needle):
    """The files that hold a text or some bytes."""
    wanted = needle.encode() if isinstance(needle, str) else needle
    return [path.name for path in folder.rglob("*") if path.is_file() and wanted in path.read_bytes()]
