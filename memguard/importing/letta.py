"""Letta's agent files (`.af`): one agent with its `core_memory`, or `agents` beside the `blocks` that they use."""

import json
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pydantic import BaseModel

from memguard.importing.chats import UNKNOWN_ITEM, Conversation
from memguard.importing.rows import FileError, Place, Row, Rows, checked
from memguard.importing.syntax import parse_json, place_of
from memguard.validation import Model

# Letta tells the model of these in the user's name.
_EVENTS = ("login", "heartbeat", "system_alert", "system_message")


class _Block(BaseModel):
    value: str
    id: str | None = None
    label: str | None = None
    is_deleted: bool | None = None
    created_at: str | None = None
    updated_at: str | None = None


class _Message(BaseModel):
    role: str
    content: str | list[Any] | None = None
    name: str | None = None
    sender_id: str | None = None
    created_at: str | None = None
    tool_calls: list[Any] | None = None


class _Agent(BaseModel):
    name: str
    id: str | None = None
    block_ids: list[str] | None = None
    core_memory: list[Any] | None = None
    memory_blocks: list[Any] | None = None
    messages: list[Any] | None = None


class _File(BaseModel):
    agents: list[Any]
    blocks: list[Any]
    files: list[Any] | None = None


def is_letta(item: object) -> bool:
    """Whether `item` is an agent file of either layout."""
    return isinstance(item, dict) and ("core_memory" in item or item.keys() >= {"agents", "blocks"})


def parse_letta(items: list[Any], file: Place) -> Rows:
    """Each agent's memory blocks and messages, kept apart from the other agents'."""
    match items:
        case [str(text)] if text.startswith("{"):  # Saved from a client that returns the file as a JSON string.
            items = parse_json(text, file)
    if len(items) != 1 or not is_letta(item := items[0]):
        raise FileError(file, "is not one Letta agent file, with `agents` and `blocks`; export the agent again")
    whole = checked(_File, {"agents": [item], "blocks": []} if "core_memory" in item else item, file, "this file")
    blocks = {block.id: (block, place) for block, place in _each(_Block, whole.blocks, file, "block")}
    agents = _each(_Agent, whole.agents, file, "agent")
    namesakes = Counter(agent.name for agent, _ in agents)
    used = {key for agent, _ in agents for key in agent.block_ids or ()}
    found = Rows()
    found.skipped += Counter({"block of no agent": len(blocks.keys() - used), "attached file": len(whole.files or ())})
    for number, (agent, place) in enumerate(agents):
        if not blocks.keys() >= set(agent.block_ids or ()):
            raise FileError(place, "uses a block that the file does not hold; export the agent again")
        inline = _each(_Block, [*(agent.core_memory or ()), *(agent.memory_blocks or ())], place, "block")
        own = _blocks([*inline, *(blocks[key] for key in agent.block_ids or ())])
        own.extend(_messages(agent, place))
        name = agent.name if namesakes[agent.name] == 1 else f"{agent.name}-{number}"
        found.extend(Rows([replace(row, agent=name) for row in own.rows], own.skipped))
    return found


def _each(model: type[Model], items: list[Any], parent: Place, noun: str) -> list[tuple[Model, Place]]:
    prefix = f"{parent.part}, " if parent.part else ""
    places = [place_of(item, parent).within(f"{prefix}{noun} {number}") for number, item in enumerate(items, start=1)]
    return [(checked(model, item, place, f"this {noun}"), place) for item, place in zip(items, places, strict=True)]


def _blocks(blocks: list[tuple[_Block, Place]]) -> Rows:
    found = Rows()
    for block, place in blocks:
        if block.is_deleted or not block.value.strip():
            found.skipped["empty or deleted block"] += 1
        else:
            # Whole, since a split could part a secret from the words that give it away.
            fields = {"text": block.value, "created_at": block.updated_at or block.created_at}
            found.rows.append(Row({**fields, "metadata": {"block": block.label}}, place, most_trust="agent"))
    return found


def _messages(agent: _Agent, place: Place) -> Rows:
    found, conversation, sender = Rows(), Conversation({"thread": agent.name}), None
    for message, here in _each(_Message, agent.messages or [], place, "message"):
        if isinstance(turn := _as_turn(message), str):
            found.skipped[turn] += 1
            continue
        if message.role == "user":
            sender = message.sender_id
        # An answer repeats what it answers, so it is private to the same person.
        found.extend(conversation.read(turn, here, {"created_at": message.created_at, "private_to": sender}))
    return found


def _as_turn(message: _Message) -> dict[str, Any] | str:
    """What `message` said, out of Letta's JSON envelopes, or the reason to skip it."""
    role, content = message.role, message.content
    if role not in ("user", "assistant", "tool", "system"):
        return UNKNOWN_ITEM
    match role, _envelope(content):
        case "user", {"type": "user_message", "message": str(text)}:
            content = text
        case "user", {"type": kind, "time": _} if kind in _EVENTS:
            return "system message"
        case "tool", {"status": _, "time": _, "message": None | "None"}:
            content = None
        case "tool", {"status": _, "time": _, "message": result}:
            content = result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)
    if role == "user" and (message.sender_id or "").startswith("agent-"):
        role = "assistant"
    if role == "assistant" and (sent := list(filter(None, map(_sent, message.tool_calls or ())))):
        # Beside a `send_message` call, the content is the agent's inner monologue.
        return {"role": role, "name": message.name, "content": sent}
    return {"role": role, "name": message.name, "content": content, "tool_calls": message.tool_calls}


def _sent(call: object) -> str | None:
    match call:
        case {"function": {"name": "send_message", "arguments": arguments}}:
            text = _envelope(arguments).get("message")
            return text if isinstance(text, str) else None
    return None


def _envelope(content: object) -> dict[str, Any]:
    match content:
        case str(text) | [{"text": str(text)}]:
            with suppress(ValueError, RecursionError):
                if isinstance(value := json.loads(text), dict):
                    return value
    return {}
