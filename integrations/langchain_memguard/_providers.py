"""Fits a gated request to what providers and chat templates accept."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from langchain.agents.middleware import ModelRequest
from langchain_core.messages import AIMessage, BaseMessage

from langchain_memguard._messages import since_user, with_one_system, without_earlier_thinking


def fitted(request: ModelRequest[Any], context: str, *, history_is_stale: bool) -> ModelRequest[Any]:
    """The request with the context in its one system message.

    `history_is_stale` says that a provider's own copy of the earlier turns may hold a value that is now withheld.
    """
    model = request.model
    mid_conversation = (getattr(model, "profile", None) or {}).get("mid_conversation_system_messages", False)
    system, messages = with_one_system(
        [request.system_message, *request.messages], context, only_leading=mid_conversation
    )
    messages = without_earlier_thinking(messages)
    settings = {**(getattr(model, "model_kwargs", None) or {}), **request.model_settings}
    chains = getattr(model, "use_previous_response_id", False)
    if not (chains or settings.get("previous_response_id") or settings.get("conversation")):
        return request.override(messages=messages, system_message=system)
    # OpenAI's server keeps every message for later turns, and LangChain sends it only the new ones.
    # `instructions` go with each request, and are not kept.
    instructions = "\n\n".join(filter(None, [settings.get("instructions"), system.text if system else ""]))
    return request.override(
        messages=_unchained(messages) if history_is_stale else messages,
        system_message=None,
        model_settings={**request.model_settings, **({"instructions": instructions} if instructions else {})},
    )


def _unchained(messages: Sequence[BaseMessage]) -> list[Any]:
    """Without the ids of earlier turns' responses, LangChain sends our masked history in place of the server's."""
    this_turn = len(messages) - len(since_user(messages))
    return [
        message.model_copy(update={"response_metadata": {**message.response_metadata, "id": None}})
        if place < this_turn and isinstance(message, AIMessage)
        else message
        for place, message in enumerate(messages)
    ]
