"""The `conversations.json` of a ChatGPT data export."""

import re
from typing import Any

from pydantic import BaseModel

from memguard.importing.chats import UNKNOWN_ITEM, Conversation
from memguard.importing.rows import FileError, Place, Row, Rows, checked
from memguard.importing.speakers import name_in
from memguard.importing.syntax import place_of

_SAID = ("text", "multimodal_text")
# What a tool gave back, and the field that holds its words.
_RESULTS = {"execution_output": "text", "tether_quote": "text", "tether_browsing_display": "result"}
_REASONING = ("thoughts", "reasoning_recap")
# Custom instructions as they were typed, and the same inside ChatGPT's own prompt, which is all that some exports have.
_INSTRUCTIONS = {"about_user_message": "user_profile", "about_model_message": "user_instructions"}
_MEMORY_TOOL = "bio"
_CITATION = re.compile(" ?\ue200(?:file)?cite\ue202[^\ue200\ue201]*\ue201")


class _Author(BaseModel):
    role: str
    name: str | None = None


class _Message(BaseModel):
    author: _Author
    content: dict[str, Any] | None = None
    create_time: float | str | None = None
    recipient: str | None = None
    channel: str | None = None
    metadata: dict[str, Any] | None = None


class _Node(BaseModel):
    parent: str | None = None
    message: _Message | None = None


class _Chat(BaseModel):
    mapping: dict[str, Any]
    current_node: str | None = None
    id: str | None = None
    conversation_id: str | None = None
    create_time: float | str | None = None
    is_do_not_remember: bool | None = None
    owner: str | dict[str, Any] | None = None

    @property
    def user(self) -> str | None:
        """Whose it is. One account's export leaves this out."""
        return name_in(self.owner.get("user_id", self.owner) if isinstance(self.owner, dict) else self.owner) or None


def is_chatgpt(item: object) -> bool:
    """Whether `item` is a conversation with a tree of messages."""
    return isinstance(item, dict) and "mapping" in item


def parse_chatgpt(items: list[Any], file: Place) -> Rows:
    """The turns that each conversation last showed, and the custom instructions."""
    found = Rows()
    instructions: list[Row] = []
    for number, item in enumerate(items, start=1):
        place = place_of(item, file).within(f"conversation {number}")
        if not is_chatgpt(item):
            found.skipped[UNKNOWN_ITEM] += 1
        elif (chat := checked(_Chat, item, place, "this conversation")).is_do_not_remember:
            found.skipped["conversation that ChatGPT was told not to remember"] += 1
        else:
            found.extend(_turns(chat, place, instructions))
    # Every conversation repeats them. The first to hold a wording dates it.
    instructions.sort(key=lambda row: _order(row.fields["created_at"]), reverse=True)
    found.rows += {(row.user, row.fields["text"]): row for row in instructions}.values()
    return found


def _order(time: float | str | None) -> float:
    return time if isinstance(time, float) else 0.0


def _turns(chat: _Chat, place: Place, instructions: list[Row]) -> Rows:
    places = {
        key: place_of(node, place).within(f"{place.part}, message {number}")
        for number, (key, node) in enumerate(chat.mapping.items(), start=1)
    }
    nodes = {key: checked(_Node, node, places[key], "this message") for key, node in chat.mapping.items()}
    shown = _branch(nodes, chat.current_node, place)
    found = Rows()
    found.skipped.update("message on an abandoned branch" for key in nodes.keys() - shown if nodes[key].message)
    shared = {"thread": chat.conversation_id or chat.id, "created_at": chat.create_time or None}
    conversation = Conversation({name: value for name, value in shared.items() if value}, user=chat.user)
    for key in shown:
        if (message := nodes[key].message) is None:
            continue
        time = message.create_time or chat.create_time or None
        if texts := _instructions(message):
            fields = {"speaker": "user", "trust": "user", "created_at": time}
            instructions += (Row({"text": text, **fields}, places[key], user=chat.user) for text in texts)
        elif isinstance(turn := _as_turn(message), str):
            found.skipped[turn] += 1
        else:
            found.extend(conversation.read(turn, places[key], {"created_at": time}))
    return found


def _branch(nodes: dict[str, _Node], last: str | None, place: Place) -> list[str]:
    """The keys from the root to `last`. Editing a message or asking again starts a branch, and abandons the old one."""
    if last not in nodes:
        parents = {node.parent for node in nodes.values()}
        times = {key: _order(node.message.create_time if node.message else None) for key, node in nodes.items()}
        last = max(nodes, key=lambda key: (key not in parents, times[key]), default=None)
    path: list[str] = []
    while last is not None and last in nodes:
        if len(path) == len(nodes):
            raise FileError(place, "its messages follow each other in a circle; export your data again")
        path.append(last)
        last = nodes[last].parent
    return path[::-1]


def _instructions(message: _Message) -> list[str]:
    typed = (message.metadata or {}).get("user_context_message_data")
    typed = typed if isinstance(typed, dict) else {}
    texts = (typed.get(key) or (message.content or {}).get(other) for key, other in _INSTRUCTIONS.items())
    return [text for text in texts if isinstance(text, str) and text.strip()]


def _as_turn(message: _Message) -> dict[str, Any] | str:
    """`message` in the shape of any other chat's, or the reason to skip it."""
    content, role = message.content or {"content_type": "text"}, message.author.role
    kind = str(content.get("content_type"))
    if message.recipient != _MEMORY_TOOL:
        if (message.metadata or {}).get("is_visually_hidden_from_conversation"):
            return "hidden message"
        if role == "assistant" and message.recipient not in (None, "all"):
            return "tool call"
    if kind in _REASONING or (role, message.channel) == ("assistant", "analysis"):
        return "reasoning"
    if kind in _RESULTS:
        role, parts = "tool", [content.get(_RESULTS[kind]) or ""]
    elif kind in _SAID:
        parts = content.get("parts") or []
    else:
        return UNKNOWN_ITEM
    if isinstance(parts, list):
        parts = [_CITATION.sub("", part) if isinstance(part, str) else part for part in parts]
    return {"role": role, "name": message.author.name, "content": parts}
