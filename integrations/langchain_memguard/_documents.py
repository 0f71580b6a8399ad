"""Turns a decision into documents. Chains show the model only `page_content`, so notices live there."""

from __future__ import annotations

import re
from pathlib import PurePath
from typing import Any

from langchain_core.documents import Document

from memguard import Action, Decision, Verdict, limits

_URL_SECRETS = re.compile(r"(?<=://)[^/]*@|\?.*", re.DOTALL)


def source_of(document: Document) -> str | None:
    """Where LangChain's loaders say that a document came from. A URL loses its password and its query."""
    source = document.metadata.get("source")
    if not isinstance(source, str | PurePath):
        return None
    name = str(source)[: limits.TEXT_CHARACTERS].encode(errors="replace").decode()
    return (_URL_SECRETS.sub("", name) if "://" in name else name) or None


def stamp(decision: Decision, action: Action) -> dict[str, Any]:
    """Flat metadata, which any vector store, template or serializer accepts."""
    return {
        "memguard_action": action.value,
        "memguard_turn_action": decision.action.value,
        "memguard_enforced": decision.enforced,
        "memguard_decision": decision.id,
    }


def recalled(decision: Decision) -> list[Document]:
    """The rules that apply, then the evidence, best first."""
    shown = [from_verdict(decision, verdict) for verdict in (*decision.rules, *decision.evidence) if verdict.text]
    return shown or bare_notice(decision)


def from_verdict(decision: Decision, verdict: Verdict) -> Document:
    metadata = stamp(decision, verdict.action)
    metadata["memguard_memory"], metadata["memguard_namespace"] = verdict.memory_id, verdict.namespace
    return Document(verdict.text, id=verdict.memory_id, metadata=metadata)


def bare_notice(decision: Decision) -> list[Document]:
    """A silent block has a notice that belongs to no memory."""
    return [Document(decision.context, metadata=stamp(decision, decision.action))] if decision.context else []
