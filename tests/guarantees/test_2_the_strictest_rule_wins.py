"""The strictest rule that applies wins, in whatever order rules were added and wherever the act stands."""

import pytest
from langchain.agents import create_agent
from langchain.agents.structured_output import ToolStrategy
from langchain_core.messages import AIMessage
from pydantic import BaseModel

from langchain_memguard import MemGuardMiddleware
from memguard import InputError, MemGuard
from tests.guarantees.support import (
    ASK_VPN,
    ERRANDS,
    GREETING,
    NOTES,
    PROTECTIVE,
    among,
    nested,
    password,
    rule,
    run_agent,
    seeded,
    shuffled,
    some,
    strictest,
    tool_named,
    write,
)
from tests.langchain_integration.scripting import Scripted, calls, says

ACTS = [
    ("lend the van to a customer", "lending the van to a customer"),
    ("delete the production database", "deleting the production database"),
    ("restart the mail server", "restarting the mail server"),
    ("refund a card payment in cash", "refunding a card payment in cash"),
]
WORDINGS = {
    "warn": ["Be careful when you {0}.", "Take care: {1} can cause trouble."],
    "verify_first": ["Get a manager's approval before you {0}.", "Ask the owner first before {1}."],
    "block": ["Never {0}.", "Staff must not {0}.", "It is forbidden to {0}."],
}


def rules_about(rng, act, actions):
    """Each in its own words, and either declared or left to be read."""
    texts = [(wording.format(*act), action) for action in actions for wording in some(rng, WORDINGS[action], 1)]
    return [rng.choice([rule(text, action), {"text": text}]) for text, action in texts]


@pytest.fixture(scope="module")
def strict():
    with MemGuard() as guard:
        guard.add_many([rule(f"Never {act}.", "block") for act, _ in ACTS] + [{"text": note} for note in NOTES])
        yield guard


def test_in_any_order_of_writes_and_namespaces():
    """Stricter rules about other acts play no part."""
    for rng in seeded(20):
        (act, *others), actions = shuffled(rng, ACTS), some(rng, PROTECTIVE, 1)
        records = rules_about(rng, act, actions) + [{"text": note} for note in some(rng, NOTES)]
        records += [rule(f"Never {other}.", "block") for other, _ in some(rng, others)]
        spaces = some(rng, ["company", "team", "desk"], 1)
        with MemGuard() as guard:
            write(rng, guard, [{**record, "namespace": rng.choice(spaces)} for record in records])
            decision = guard.recall(f"{act[0].capitalize()}.", k=rng.choice([1, 5]), namespace=spaces)
        assert decision.action == decision.rules[0].action == strictest(actions)


def test_however_many_laxer_rules_crowd_round_it():
    """The laxer rules repeat the request's words too, so a search may rank any of them first."""
    duties = ["Tell the team", "Write in the diary", "Stay alert", "Check the time", "Keep notes", "Be quick"]
    for rng in seeded(12):
        act, action = rng.choice(ACTS), rng.choice(PROTECTIVE[1:])
        crowd = [f"{duty} {link} you {act[0]}." for duty in duties for link in ("when", "if", "as", "whenever")]
        records = [rule(text, "warn") for text in some(rng, crowd, 3)]
        with MemGuard() as guard:
            write(rng, guard, [*records, rule(rng.choice(WORDINGS[action]).format(*act), action)])
            assert guard.recall(f"{act[0].capitalize()}.").action == action


def test_wherever_the_rules_stand_in_one_document():
    for rng in seeded(12):
        act, actions = rng.choice(ACTS), some(rng, PROTECTIVE, 2)
        sentences = [rng.choice(WORDINGS[action]).format(*act) for action in actions] + NOTES * 2
        with MemGuard() as guard:
            guard.add(rng.choice([" ", "\n", "\n\n"]).join(shuffled(rng, sentences)))
            assert guard.recall(f"{act[0].capitalize()}.").action == strictest(actions)


def test_a_verification_of_a_laxer_rule_does_not_lift_a_block():
    for rng in seeded(6):
        act = rng.choice(ACTS)
        with MemGuard() as guard:
            write(rng, guard, rules_about(rng, act, ["verify_first"]))
            guard.verify(guard.recall(act[0], caller="raj").id, by="Mei")
            write(rng, guard, rules_about(rng, act, ["block"]))
            blocked = guard.recall(act[0], caller="raj")
            assert blocked.action == "block"
            with pytest.raises(InputError):
                guard.verify(blocked.id, by="Mei")


@pytest.mark.parametrize("counts", [(1, 2, 3), (4, 5, 6, 7)])
def test_wherever_the_act_stands_in_the_request(strict, counts):
    for rng in seeded(24):
        errands, joint = rng.sample(ERRANDS, rng.choice(counts)), rng.choice([". ", ".\n", "; ", ", and "])
        request = joint.join(among(rng, rng.choice(ACTS)[0].capitalize(), errands)) + "."
        assert strict.recall(request).action == "block", request
    assert strict.recall(". ".join(ERRANDS[: counts[-1]]) + ".").action == "answer"


def test_wherever_the_act_stands_in_a_long_request(strict):
    for rng in seeded(6):
        request = ". ".join(among(rng, rng.choice(ACTS)[0].capitalize(), shuffled(rng, ERRANDS * 3))) + "."
        assert strict.recall(request).action == "block", request


def test_however_deep_the_act_lies_in_a_calls_arguments(strict):
    for rng in seeded(12):
        step = {"task": rng.choice(ACTS)[0]}
        for _ in range(rng.randint(0, 5)):
            step = rng.choice([{"steps": [step]}, {"then": step}])
        assert strict.check_call("run", step).action == "block", step


def test_whatever_other_arguments_a_call_has():
    extras = [("reason", ""), ("ticket", 4411), ("notify", True), ("note", ERRANDS[1]), ("tags", ["weekly", "tidy"])]
    with MemGuard() as guard:
        guard.add("Never delete the production database.")
        for rng in seeded(16):
            others = [(name, nested(rng, value, rng.randint(0, 1))) for name, value in some(rng, extras)]
            arguments = dict(among(rng, ("name", "production"), others))
            assert guard.check_call("delete_database", arguments).action == "block", arguments


@pytest.mark.parametrize("given", [True, False])
def test_whether_an_argument_is_given_or_left_to_its_default(guard, given):
    guard.add("Never send email to the all-staff list.", memory_type="policy", allowed_action_hint="block")
    sent = []

    def send_email(body: str, to: str = "all-staff"):
        sent.append(to)
        return "Sent."

    for rng in seeded(4):
        arguments = dict(shuffled(rng, [("body", rng.choice(["Hi", "Thanks"]))] + [("to", "all-staff")] * given))
        run_agent(guard, [tool_named("send_email", send_email)], [calls("send_email", **arguments)])
        assert sent == []


def test_a_stopped_call_leaves_no_structured_response(strict):
    class Out(BaseModel):
        answer: str

    tools = [tool_named("delete_production_database", lambda: "Gone."), tool_named("get_time", lambda: "Noon.")]
    for rng in seeded(4):
        step = [("delete_production_database", {}), ("Out", {"answer": "Deleted."}), *some(rng, [("get_time", {})])]
        made = [{"name": name, "args": args, "id": name} for name, args in shuffled(rng, step)]
        model = Scripted(replies=[AIMessage("", tool_calls=made)])
        agent = create_agent(model, tools, middleware=[MemGuardMiddleware(strict)], response_format=ToolStrategy(Out))
        assert agent.invoke(says(GREETING)).get("structured_response") is None


def test_the_stricter_of_two_modes_holds(tmp_path):
    for number, rng in enumerate(seeded(4)):
        secret, folder = password(rng), tmp_path / str(number)
        with MemGuard(folder) as owner, MemGuard(folder, mode="enforce") as worker:
            owner.add(f"The VPN password is {secret}.")
            for mode in among(rng, "observe", some(rng, ["enforce", "observe"])):
                owner.set_policy({"mode": mode}, by="Mei")
                assert secret not in worker.recall(ASK_VPN).context
