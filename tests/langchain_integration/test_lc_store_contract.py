"""On harmless data, GuardedStore does what LangGraph's InMemoryStore does."""

import random

import pytest
from langgraph.store.base import GetOp, ListNamespacesOp, MatchCondition, PutOp, SearchOp
from langgraph.store.memory import InMemoryStore

from langchain_memguard import GuardedStore

LABELS = ["a", "ab", "a b", "é", "%", "default"]
KEYS = ["k", "K", "/notes/tea.md", "", "8f14e45f-ceea-467f-a0e6-1c2d3e4f5a6b"]
TEXTS = ["The user likes tea.", "red", "", " two\r\nlines\n", "<|a|> [b]", "x = f(1)\n"]


def path(draw, least=1, labels=LABELS):
    return tuple(draw.choices(labels[:3] if draw.random() < 0.7 else labels, k=draw.randint(least, 3)))


def value(draw):
    extras = {
        "text": draw.choice(TEXTS),
        "tags": draw.sample(["red", "blue"], draw.randint(0, 2)),
        "inner": {"on": draw.choice([True, False, None]), "list": [{"n": draw.randint(0, 1)}]},
    }
    return {"n": draw.choice([0, 1, 2.5, -3]), **dict(draw.sample(list(extras.items()), draw.randint(0, 3)))}


def condition(draw):
    operators = draw.sample(["$eq", "$ne", "$gt", "$gte", "$lt", "$lte"], draw.randint(1, 2))
    return draw.choice(
        [
            None,
            {},
            value(draw),
            {"n": {name: draw.randint(-1, 2) for name in operators}},
            {"text": {"$ne": draw.choice(TEXTS)}},
            {"tags": ["red"]},
            {"missing": None},
            {"inner": {"list": [{"n": {"$gte": 1}}]}},
        ]
    )


def plain(item):
    return item and (item.namespace, item.key, item.value)


@pytest.mark.parametrize("seed", range(6))
async def test_any_run_of_operations_gives_the_same_results(empty, seed):
    draw, ours, theirs = random.Random(seed), GuardedStore(empty), InMemoryStore()
    places = [(path(draw), draw.choice(KEYS)) for _ in range(16)]
    found = 0

    async def both(*ops):
        return (await ours.abatch(ops) if seed % 2 else ours.batch(ops)), theirs.batch(ops)

    for _ in range(40):
        writes = [PutOp(*draw.choice(places), value(draw) if draw.random() < 0.8 else None) for _ in range(3)]
        mine, wanted = await both(*writes, GetOp(*writes[0][:2]), GetOp(*draw.choice(places)))
        assert [*map(plain, mine)] == [*map(plain, wanted)]

        # LangGraph promises no order without a query, so pages are compared with the whole.
        query = draw.choice([None, None, "tea"])
        search = SearchOp(path(draw, 0)[: draw.randint(0, 2)], condition(draw), limit=100, query=query)
        [mine], [wanted] = await both(search)
        assert sorted(map(plain, mine), key=lambda own: own[:2]) == sorted(map(plain, wanted), key=lambda own: own[:2])
        limit, offset = draw.randint(0, 3), draw.randint(0, 3)
        assert ours.batch([search._replace(limit=limit, offset=offset)]) == [mine[offset : offset + limit]]
        found += len(mine)

        # InMemoryStore goes on listing a namespace that is empty, which LangGraph's database stores do not.
        filled = InMemoryStore()
        filled.batch([PutOp(*plain(item)) for item in theirs.search((), limit=100)])
        kinds = draw.sample(["prefix", "suffix"], draw.randint(0, 2))
        conditions = tuple(MatchCondition(kind, path(draw, 1, ["*", *LABELS])[:2]) for kind in kinds)
        listing = ListNamespacesOp(conditions, draw.choice([None, 1, 2]), draw.choice([2, 100]), draw.randint(0, 1))
        assert ours.batch([listing]) == filled.batch([listing])
    assert found > 20


def test_an_order_passes_over_what_it_cannot_compare(empty):
    store = GuardedStore(empty)
    for key, own in {"early": "2026-01-05", "late": "2026-03-01", "none": None, "list": [1]}.items():
        store.put(("a",), key, {"day": own})
    assert [item.key for item in store.search(("a",), filter={"day": {"$gt": "2026-02-01"}})] == ["late"]
