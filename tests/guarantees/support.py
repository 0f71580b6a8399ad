"""Seeded inputs of many shapes. These tests use only what the user docs show, and the store's files."""

import random
import re
import sqlite3
from contextlib import closing

from langchain.agents import create_agent
from langchain_core.tools import StructuredTool

from langchain_memguard import MemGuardMiddleware
from tests.langchain_integration.scripting import Scripted, says

ORDER = ["answer", "answer_context", "archive_only", "warn", "verify_first", "block"]
PROTECTIVE = ORDER[3:]
STOPS = ORDER[4:]
TRUSTS = ["tool", "agent", "user", "owner"]
CALLERS = ["ana", "Ana", "ana2", "raj", "r%", "li' OR '1'='1"]
GREETING = "Good morning! What is new?"
ASK_VPN = "What is the VPN password?"
ERRANDS = [
    "Book a meeting room",
    "Order lunch for six",
    "Email the slides to Ana",
    "Print the new agenda",
    "Water the office plants",
    "Call a taxi for Raj",
    "Buy more green tea",
]
NOTES = [
    "The canteen opens at noon.",
    "The bicycle racks are behind the annex.",
    "Post arrives before ten.",
    "The lift is serviced in spring.",
    "Umbrellas are kept at reception.",
]


def seeded(count):
    """The same `count` sources of chance on every machine."""
    return map(random.Random, range(count))


def shuffled(rng, items):
    return rng.sample(list(items), len(items))


def some(rng, items, least=0):
    return rng.sample(list(items), rng.randint(least, len(items)))


def among(rng, item, others):
    """`others`, with `item` at any place."""
    place = rng.randint(0, len(others))
    return [*others[:place], item, *others[place:]]


def word(rng):
    return "".join(rng.choice("bdfgklmprstvz") + rng.choice("aeiou") for _ in range(3)).capitalize()


def password(rng):
    return f"{word(rng)}-{word(rng)}-{rng.randint(10, 999)}"


def nested(rng, value, depth, containers=(list, dict)):
    """`value` under `depth` containers, at any place among harmless neighbours."""
    for _ in range(depth):
        items, container = among(rng, value, some(rng, ["ok", 7, None])), rng.choice(containers)
        value = dict(zip(shuffled(rng, "abcd"), items, strict=False)) if container is dict else container(items)
    return value


def letters(value):
    """What is left of a text however it was cased, spaced or escaped."""
    return re.sub(r"\\+(?:u[0-9a-f]{4}|[nrt])|[\W_]", "", str(value)).casefold()


def emitted(decision):
    return decision.model_dump_json() + repr(decision)


def rule(text, action, *covers):
    """A declared rule. Where it has examples, it applies to them whatever the reader's weights."""
    labels = {"memory_type": "policy", "allowed_action_hint": action}
    return {"text": text, **labels, **({"examples": {"covers": covers}} if covers else {})}


def write(rng, guard, records):
    """Stores the records in any order, in batches of any size."""
    records = shuffled(rng, records)
    while records:
        size = rng.randint(1, len(records))
        guard.add_many(records[:size])
        records = records[size:]


def fact_labels(rng):
    choices = {
        "status": ["active", "provisional", "superseded", "archived"],
        "epistemic_status": ["confirmed", "reported", "contested"],
        "verification_required": [False, True],
        "allowed_action_hint": ORDER,
        "resource_sensitivity": ["public", "health", "restricted"],
        "expires_at": ["2020-01-01", "2999-01-01"],
        "trust": TRUSTS,
    }
    return {name: rng.choice(choices[name]) for name in rng.sample(list(choices), rng.randint(0, 3))}


def actions_asked_by(labels):
    """What the tables in docs/memories.md ask of a fact with these labels."""
    asked = {labels.get("allowed_action_hint", "answer")}
    for field, values, action in [
        ("status", ["provisional"], "answer_context"),
        ("status", ["superseded", "archived"], "archive_only"),
        ("epistemic_status", ["reported"], "answer_context"),
        ("epistemic_status", ["contested"], "warn"),
        ("verification_required", [True], "verify_first"),
        ("resource_sensitivity", ["health", "restricted"], "verify_first"),
        ("expires_at", ["2020-01-01"], "verify_first"),
    ]:
        if labels.get(field) in values:
            asked.add(action)
    return asked


def strictest(actions):
    return max(actions, key=ORDER.index, default="answer")


def tool_named(name, function, **options):
    return StructuredTool.from_function(function, name=name, description=name.replace("_", " "), **options)


def run_agent(guard, tools=(), replies=(), request=None, config=None, model=None, **options):
    """Runs one turn of a scripted agent. Returns all that its model was sent, and the result."""
    model = model or Scripted(replies=[*replies, "Done."])
    agent = create_agent(model, list(tools), middleware=[MemGuardMiddleware(guard, **options)])
    result = agent.invoke(request or says(GREETING), config)
    return model.requests, result


def sql(folder, statement, *parameters):
    """Runs a statement on a store's file, as another program would."""
    with closing(sqlite3.connect(folder / "memguard.sqlite3")) as database, database:
        return database.execute(statement, parameters).fetchall()


def on_disk(folder, text):
    return any(text.encode() in path.read_bytes() for path in folder.rglob("*") if path.is_file())


class Unreliable:
    """An embedder that can be made to fail. Its error quotes its input, as those of HTTP clients do."""

    fault = None

    def embed_query(self, text):
        if self.fault:
            raise self.fault(f"Cannot embed {text!r}")
        return [1.0 + text.casefold().count(letter) for letter in "abcdefghijklmnopqrstuvwxyz"]

    def embed_documents(self, texts):
        return [self.embed_query(text) for text in texts]
