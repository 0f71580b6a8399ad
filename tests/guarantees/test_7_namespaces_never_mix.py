"""A recall reads only the namespaces that it names, and one caller's captured words are not recalled for another."""

import pytest

from langchain_memguard import GuardedRetriever, GuardedRunnable
from memguard import InputError, MemGuard, NotFoundError
from tests.guarantees.support import (
    ASK_VPN,
    CALLERS,
    password,
    rule,
    run_agent,
    seeded,
    shuffled,
    some,
    word,
    write,
)
from tests.langchain_integration.scripting import Scripted, says

NAMES = ["li_na", "li-na", "li_na2", "li%", "Li_na", "li_na ", "*", "li' OR '1'='1", "é", "e\u0301", "default"]
ASK_DESK = "Where is my desk?"


def through_retriever(guard, words, config, **options):
    return repr(GuardedRetriever(guard=guard, **options).invoke(words, config))


def through_runnable(guard, words, config, **options):
    model = Scripted(replies=["Noted."])
    GuardedRunnable(model, guard=guard, **options).invoke(words, config)
    return repr(model.requests)


def through_agent(guard, words, config, **options):
    return repr(run_agent(guard, request=says(words), config=config, **options)[0])


def run_as(**values):
    return {"configurable": {f"memguard_{name}": value for name, value in values.items()}}


def test_facts_rules_and_lookups_reach_only_the_namespaces_named():
    """The names are nearly alike, and every namespace uses the same ids."""
    for rng in seeded(12):
        ruled, *others = spaces = some(rng, NAMES, 2)
        asked = some(rng, others, 1)
        records = [{"text": f"My desk is on floor {n}.", "id": "desk", "namespace": s} for n, s in enumerate(spaces)]
        with MemGuard() as guard:
            write(rng, guard, [*records, {**rule("Never lend the van.", "block"), "id": "van", "namespace": ruled}])
            for space in shuffled(rng, spaces):
                [verdict] = [v for v in guard.recall(ASK_DESK, namespace=space).evidence if v.memory_id == "desk"]
                assert f"floor {spaces.index(space)}." in verdict.text
            assert {verdict.namespace for verdict in guard.recall(ASK_DESK, 20, asked).evidence} == set(asked)
            assert not guard.recall("Lend the van to Raj.", namespace=asked).rules
            assert not guard.check_call("lend_van", {}, namespace=asked).rules
            assert guard.recall("Lend the van to Raj.", namespace=shuffled(rng, [*asked, ruled])).action == "block"
            assert {memory.namespace for memory in guard.memories(asked[0])} == {asked[0]}
            with pytest.raises(NotFoundError):
                guard.get("van", namespace=asked[0])
            with pytest.raises(InputError):
                guard.add("Lend it.", supersedes="van", namespace=asked[0])


def test_a_change_in_one_namespace_leaves_the_same_id_in_another_alone():
    changes = [
        lambda guard, space: guard.verify(memory_id="vpn", namespace=space, caller="raj", by="Mei"),
        lambda guard, space: guard.overrule(memory_id="vpn", namespace=space, by="Mei", reason="A sample."),
        lambda guard, space: guard.retract("vpn", namespace=space),
        lambda guard, space: guard.add("The VPN is gone.", supersedes="vpn", namespace=space),
        lambda guard, space: guard.erase("vpn", namespace=space),
        lambda guard, space: guard.erase_namespace(space),
    ]
    for change, rng in zip(changes * 2, seeded(12), strict=True):
        changed, kept = spaces = rng.sample(NAMES, 2)
        secrets = {space: password(rng) for space in spaces}
        with MemGuard() as guard:
            write(
                rng,
                guard,
                [{"text": f"The VPN password is {secrets[s]}.", "id": "vpn", "namespace": s} for s in spaces],
            )
            change(guard, changed)
            for asked in shuffled(rng, [[kept], shuffled(rng, spaces)]):
                decision = guard.recall(ASK_VPN, namespace=asked, caller="raj")
                assert [v.action for v in decision.evidence if v.namespace == kept] == ["verify_first"]
                assert secrets[kept] not in decision.context


def test_runs_in_any_order_capture_and_recall_in_their_own_namespace():
    for rng in seeded(3):
        rooms = {space: word(rng) for space in rng.sample(NAMES, 3)}
        with MemGuard() as guard:
            for space, room in rooms.items():
                say = rng.choice([through_runnable, through_agent])
                say(guard, f"My desk is in the {room} room.", run_as(namespace=space, caller="ana"), capture=True)
            for space in shuffled(rng, [*rooms] * 2):
                ask = rng.choice([through_retriever, through_runnable, through_agent])
                seen = ask(guard, ASK_DESK, run_as(namespace=space, caller="ana"))
                assert [room for room in rooms.values() if room in seen] == [rooms[space]]


def test_what_is_captured_from_one_caller_is_not_recalled_for_another():
    for rng in seeded(4):
        rooms, spoken = {caller: word(rng) for caller in rng.sample(CALLERS, 3)}, set()
        with MemGuard() as guard:
            for caller in shuffled(rng, [*rooms] * 3):
                if caller in spoken:
                    ask = rng.choice([through_retriever, through_runnable, through_agent])
                    seen = ask(guard, ASK_DESK, run_as(caller=caller))
                else:
                    say = rng.choice([through_runnable, through_agent])
                    seen = say(guard, f"My desk is in the {rooms[caller]} room.", run_as(caller=caller), capture=True)
                    spoken.add(caller)
                assert [room for room in rooms.values() if room in seen] == [rooms[caller]]
            assert not any(room in guard.recall(ASK_DESK).context for room in rooms.values())


@pytest.mark.parametrize("setting", ["namespace", "caller"])
def test_a_run_cannot_change_what_a_constructor_fixes(guard, setting):
    for rng in seeded(3):
        fixed, other = rng.sample(CALLERS, 2)
        for ask in shuffled(rng, [through_retriever, through_runnable, through_agent]):
            with pytest.raises(InputError):
                ask(guard, ASK_DESK, run_as(**{setting: other}), **{setting: fixed})
