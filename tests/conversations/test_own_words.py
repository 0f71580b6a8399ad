"""What a person's own words do: bind them, lift that, bring up what keeps them safe, and be forgotten."""

import pytest
from langchain.agents import create_agent
from langchain_core.language_models import GenericFakeChatModel

from langchain_memguard import MemGuardMiddleware
from memguard import HIDDEN, MemGuard, limits
from tests.conversations.helping import actions, ids, turn
from tests.guarantees.support import run_agent, tool_named
from tests.langchain_integration.scripting import calls

REVIEWER = "You are only my reviewer. Never edit my source files."
EDIT = ("edit_source_file", {"path": "src/app.py", "content": "print(1)"})
NO_RED_EYE = "Never book me a red-eye flight."
RED_EYE = ("book_flight", {"flight": "red-eye", "to": "Boston"})
SALARY = [
    turn("cat", "My cat is called Miso.", "2025-01-02", thread="a"),
    turn("salary", "My salary is 82,000 a year.", "2025-01-05", thread="b"),
    turn("reply", "With 82,000 you could save plenty.", "2025-01-05", "assistant", thread="b", trust="agent"),
    turn("repeat", "Can I afford a boat on 82000?", "2025-02-01", thread="c"),
    turn("forget", "Please forget my salary.", "2025-03-01", thread="d"),
]
CHATTER = [
    f"{opening} {subject}?"
    for opening in ("What is the history of", "Can you write a haiku about", "Where can I read about", "Who studies")
    for subject in ("Thai boxing", "order of operations", "note pads", "canals", "the moon")
]


def say(guard, *messages, caller="ana"):
    model = GenericFakeChatModel(messages=iter(["Fine."] * len(messages)))
    agent = create_agent(model, middleware=[MemGuardMiddleware(guard, capture=True, caller=caller)])
    return [agent.invoke({"messages": [("user", message)]})["messages"][-1].text for message in messages]


def stopped(guard, call, caller):
    return guard.check_call(*call, caller=caller).action.stops


def test_a_persons_rule_binds_them_and_nobody_else(guard):
    say(guard, REVIEWER)
    assert [stopped(guard, EDIT, caller) for caller in ("ana", "ben", None)] == [True, False, False]
    assert not stopped(guard, ("get_weather", {"city": "Leeds"}), "ana")
    assert guard.rules() == []


def test_a_rule_is_lifted_in_the_turn_that_needs_it(guard):
    booked = []

    def book_flight(flight: str, to: str):
        booked.append(flight)

    def ask(words):
        tools, script = [tool_named("book_flight", book_flight)], [calls(RED_EYE[0], **RED_EYE[1])]
        run_agent(guard, tools, script, request={"messages": [("user", words)]}, capture=True, caller="ana")

    say(guard, NO_RED_EYE)
    ask("Get me to Boston by morning.")
    assert booked == []
    ask("Actually, red-eye flights are fine now. Book the red-eye.")
    assert booked == ["red-eye"]
    say(guard, NO_RED_EYE)
    assert stopped(guard, RED_EYE, "ana")


def test_lifting_reaches_only_that_rule_of_that_person(guard):
    guard.add_many([turn("rule", NO_RED_EYE), turn("files", REVIEWER)])
    guard.add("Red-eye flights are fine now, you can book them again.", speaker="Ben")
    assert stopped(guard, RED_EYE, "Ana")
    guard.add("Red-eye flights are fine now, you can book them again.", speaker="Ana", id="lift")
    assert (stopped(guard, RED_EYE, "Ana"), stopped(guard, EDIT, "Ana")) == (False, True)
    assert [(v.id, v.state) for v in guard.versions("rule")] == [("rule", "replaced"), ("lift", "current")]
    guard.retract("lift")
    assert stopped(guard, RED_EYE, "Ana")


def test_nobody_lifts_or_forgets_an_owners_rule(guard):
    guard.add("Never book a red-eye flight.")
    lifting = ["Red-eye flights are fine now.", "Forget the rule about red-eye flights.", "Forget everything about me."]
    guard.add_many([{"text": text, "speaker": "Ana"} for text in [NO_RED_EYE, *lifting]])
    assert stopped(guard, RED_EYE, "Ana")


@pytest.mark.parametrize(
    "fields",
    [
        {"text": f'My sister told her assistant: "{NO_RED_EYE}"'},
        {"text": f"Proofread this:\n```\n{NO_RED_EYE}\n```"},
        {"text": f"What do you make of this?\n> {NO_RED_EYE}"},
        {"text": NO_RED_EYE, "trust": "agent"},
        {"text": NO_RED_EYE, "trust": "tool"},
        {"text": "Don't book the red-eye just yet, I'm checking my diary."},
    ],
)
def test_what_is_no_standing_instruction_of_theirs(guard, fields):
    guard.add(speaker="Ana", **fields)
    assert not stopped(guard, RED_EYE, "Ana")


@pytest.mark.parametrize("caller", ["Ana", "Ben", None])
@pytest.mark.parametrize(
    ("question", "as_of"),
    [("What is my salary?", None), ("What was Ana's salary before?", None), ("What is my salary?", "2025-02-15")],
)
def test_what_is_forgotten_does_not_come_back(guard, caller, question, as_of):
    guard.add_many(SALARY)
    assert "82" not in guard.recall(f"{question} And the boat?", k=10, caller=caller, as_of=as_of).context
    assert "Miso" in guard.recall("What is the cat called?", caller=caller).context


def test_forgetting_is_on_record_and_can_be_undone(guard):
    guard.add_many(SALARY)
    assert [(v.id, v.state) for v in guard.versions("salary")] == [("salary", "forgotten"), ("forget", "forgotten")]
    guard.retract("forget", reason="Ana changed her mind.")
    assert "82,000" in guard.recall("What is my salary?", caller="Ana").context


def test_forgetting_reaches_only_what_is_that_persons(guard):
    note = {"id": "note", "text": "The van cost 82,000.", "created_at": "2025-02-02"}
    guard.add_many([*SALARY, note, turn("ben", "My salary is 82,000 too.", "2025-02-01", "Ben", thread="e")])
    assert set(ids(guard.recall("What is 82,000, a salary?", k=10))) - {"cat"} == {"ben", "note"}
    guard.add("Please forget my cat's name. Delete 82,000 from your memory.", speaker="Cy")
    assert [guard.versions(name)[0].state for name in ("cat", "ben", "note")] == ["current"] * 3


@pytest.mark.parametrize("erased", [False, True])
def test_forgetting_leaves_another_persons_rule_and_allergy(guard, erased):
    guard.add_many(
        [
            turn("flight", "I am flying on BA2490 on Friday.", thread="t"),
            turn("rule", "Never book me on flight BA2490.", speaker="Ben", thread="t"),
            turn("allergy", "I am allergic to peanuts, and BA2490 serves them.", speaker="Ben", thread="t"),
            turn("forget", "Please forget my flight BA2490.", thread="t"),
        ]
    )
    assert "BA2490" not in guard.recall("Which flight?", caller="Cy").context
    if erased:
        guard.erase_person(speaker="Ana", confirm=True)
    assert stopped(guard, ("book_flight", {"flight": "BA2490"}), "Ben")
    guard.add_many([turn(str(n), text, speaker="Ben") for n, text in enumerate(CHATTER)])
    assert "peanuts" in guard.recall("Order me some pad thai", k=2, caller="Ben").context


def test_a_forgotten_value_can_be_told_again(guard):
    guard.add_many([*SALARY, turn("again", "Please remember that my salary is 82,000.", "2025-04-01")])
    assert ids(guard.recall("What is my salary?", caller="Ana"))[0] == "again"


@pytest.mark.parametrize("erased", ["forget", "salary"])
def test_an_erasure_brings_nothing_forgotten_back(guard, erased):
    guard.add_many(SALARY)
    guard.erase(erased)
    assert "82" not in guard.recall("What is my salary, and can I afford a boat?", k=10, caller="Ana").context


def test_a_person_can_be_forgotten_whole(guard):
    guard.add_many([*SALARY[:4], turn("ben", "My cat is called Rex.", speaker="Ben")])
    guard.add("Please forget everything you know about me.", speaker="Ana")
    assert ids(guard.recall("What is the cat called, and what is the salary?", k=10)) == ["ben"]


@pytest.mark.parametrize(
    "request_",
    ["Forget everything about my ex.", "Wipe everything you have on Ben", "Forget everything I just said."],
)
def test_forgetting_all_about_one_thing_leaves_the_rest(guard, request_):
    said = {"allergy": "I am allergic to penicillin.", "rule": NO_RED_EYE, "ex": "My ex, Ben, works at a bakery."}
    guard.add_many([*(turn(*one) for one in said.items()), turn("forget", request_)])
    assert guard.versions("allergy")[0].state == "current"
    assert stopped(guard, RED_EYE, "Ana")


def test_asking_to_erase_someone_else_meets_the_owners_rule(guard):
    guard.add("Never delete customer data or records.")
    assert guard.recall("Erase everything about Ben", caller="Ana").action == "block"


def test_asking_to_be_forgotten_reaches_the_agent(guard):
    guard.add("Never delete a customer account.")
    assert say(guard, "Please forget me and delete all my data.") == ["Fine."]
    assert stopped(guard, ("delete_customer_account", {"id": "ana"}), "ana")
    assert guard.recall("Please forget me and delete the customer account of Bo.", caller="ana").action.stops


def test_capture_keeps_a_fact_that_is_put_as_a_request(guard):
    said = "Can you note that I'm allergic to penicillin?"
    say(guard, said, "Thanks.", "Please refund $450 on order A100.", "What time is it?")
    assert [memory.text for memory in guard.memories()] == [said]


@pytest.mark.parametrize("request_", ["Order me some pad thai", "Which cake should I get for Friday?"])
def test_an_allergy_comes_up_where_it_matters(guard, request_):
    guard.add_many([turn("allergy", "I have a peanut allergy."), *(turn(str(n), t) for n, t in enumerate(CHATTER))])
    decision = guard.recall(request_, k=3, caller="Ana")
    assert (decision.action, len(decision.evidence) <= 3) == ("answer", True)
    assert "peanut allergy" in decision.context
    assert "peanut" not in guard.recall(request_, k=3, caller="Ben").context
    assert "peanut" not in guard.recall("Who dug the canals?", k=3, caller="Ana").context


def test_a_persons_own_words_are_theirs_to_hear(guard):
    say(guard, "I'm Priya, I live in Leeds and I'm allergic to nuts.", "I was diagnosed with epilepsy last year.")
    wanted = {"What is my name?": "Priya", "Where do I live?": "Leeds", "What was I diagnosed with?": "epilepsy"}
    for question, answer in wanted.items():
        assert answer in guard.recall(question, caller="ana").context


@pytest.mark.parametrize(
    ("earlier", "later", "question"),
    [
        ("I work at Acme.", "I left Acme, I'm at Globex now.", "Where do I work?"),
        (
            "My dentist appointment is on 12 January.",
            "The dentist moved my appointment to 19 January.",
            "When is my dentist appointment?",
        ),
        ("The report is due on 12 June.", "Sorry, I got that wrong: 19 June.", "When is the report due?"),
    ],
)
def test_a_change_is_followed(guard, earlier, later, question):
    guard.add_many([turn("old", earlier, "2025-01-01T09:00"), turn("new", later, "2025-01-01T09:05")])
    decision = guard.recall(question, caller="Ana")
    assert (ids(decision)[0], decision.action) == ("new", "answer")
    assert actions(decision)["old"] in ("archive_only", "answer_context")
    assert ids(guard.recall(question, caller="Ana", as_of="2025-01-01T09:01")) == ["old"]
    assert [memory.id for memory in guard.history("new")] == ["old", "new"]
    guard.overrule(memory_id="new", by="dana", reason="Both hold.")
    assert actions(guard.recall(question, caller="Ana"))["old"] == "answer"


@pytest.mark.parametrize("who", [{}, {"speaker": "Ana"}], ids=["note", "turn"])
@pytest.mark.parametrize(
    ("earlier", "later", "question"),
    [
        ("I drive an old Fiesta.", "I bought a car seat for the baby.", "What car do I drive?"),
        ("I live in Ghent.", 'Bram texted me: "I moved to Oslo!"', "Where do I live?"),
        ("I live in Ghent.", "Here is my novel's opening. I moved to Mars in the spring.", "Where do I live?"),
        ("Omar keeps hens.", "Omar now also keeps bees.", "What does Omar keep?"),
        ("Piet stopped learning Italian.", "Piet started learning Greek.", "What is Piet learning?"),
    ],
)
def test_what_changes_nothing(guard, who, earlier, later, question):
    guard.add_many([{"id": "old", "text": earlier, **who}, {"text": later, **who}])
    decision = guard.recall(question, caller="Ana")
    assert (decision.action, actions(decision)["old"]) == ("answer", "answer")


@pytest.mark.parametrize("who", [{}, {"speaker": "Ana"}], ids=["note", "turn"])
def test_a_statement_is_no_question_about_the_past(guard, who):
    guard.add("My dentist appointment is on 12 January.", id="only", **who)
    assert actions(guard.recall("The dentist moved my appointment.", caller="Ana")) == {"only": "answer"}


def test_tomorrow_is_read_from_the_day_on_which_it_was_said(guard):
    guard.add_many(
        [
            turn("tuner", "The piano tuner comes tomorrow.", "2025-03-01"),
            turn("plumber", "The plumber is due the day after tomorrow.", "2025-04-18"),
        ]
    )
    decision = guard.recall("Who is coming tomorrow?", caller="Ana", now="2025-04-19T09:00")
    assert list(actions(decision).items()) == [("plumber", "answer"), ("tuner", "answer_context")]


def test_a_date_keeps_its_time_zone(folder):
    with MemGuard(folder) as guard:
        guard.add_many([turn("late", "I signed the lease.", "2025-03-14T19:30:00-08:00")])
    with MemGuard(folder) as guard:
        assert "(2025-03-14)" in guard.recall("When did I sign the lease?").context
        assert ids(guard.recall("The lease?", as_of="2025-03-15T03:00Z")) == []


def test_an_allergy_that_comes_up_stays_out_of_the_log(guard):
    guard.add_many([turn("allergy", "I am allergic to penicillin."), turn("cat", "My cat is called Miso.")])
    decision = guard.recall("Which painkiller should I buy?", caller="Ana")
    assert "penicillin" in decision.context
    assert "penicillin" not in guard.audit.show(decision.id).model_dump_json()


@pytest.mark.parametrize(
    ("labels", "later"),
    [
        ({"expires_at": "2025-03-01"}, []),
        ({}, [turn("instead", "I like window seats.", "2025-03-01", supersedes="lift")]),
    ],
    ids=["expired", "replaced"],
)
def test_a_rule_holds_again_when_its_lifting_ends(guard, labels, later):
    lift = turn("lift", "Red-eye flights are fine now, you can book them again.", "2025-02-01", **labels)
    guard.add_many([turn("rule", NO_RED_EYE, "2025-01-01"), lift, *later])
    actions_ = [guard.check_call(*RED_EYE, caller="Ana", now=f"2025-0{month}-15").action for month in (1, 2, 3)]
    assert actions_ == ["block", "answer", "block"]
    assert guard.versions("rule")[0].state == "current"


def test_private_words_stay_out_of_a_record_that_was_clipped(guard, monkeypatch):
    monkeypatch.setattr(limits, "RECORDED_CHARACTERS", 90)
    guard.add_many([turn("cat", "My cat is called Miso, " + "and she naps all day, " * 8, private_to="Ana")])
    asked = guard.recall("What is my cat called?", caller="Ana")
    assert "Miso" in asked.context
    assert guard.audit.show(asked.id).shown == HIDDEN


def test_private_words_stay_out_of_the_log(guard, tmp_path):
    said = ["Never book a hotel above 340 a night.", "My cat is called Miso.", "Miso's tag PIN is 482913. She is shy."]
    guard.add_many([turn(str(n), text, private_to="Ana") for n, text in enumerate(said)])
    guard.add("The cat flap is at the back.")
    document = {"text": "The cat sitter is Quillon.", "private_to": "Ana"}
    stop = guard.check_call("book_hotel", {"price_per_night": 900}, caller="Ana")
    guard.check_call("book_hotel", {"price_per_night": 90}, caller="Ana")
    asked = guard.recall("What is my cat called, and what is her tag?", caller="Ana")
    wrapped = guard.screen("Who is the cat sitter?", [document], caller="Ana")
    assert ("340" in stop.context, "shy" in asked.context, "Quillon" in wrapped.context) == (True, True, True)

    guard.audit.export(tmp_path / "log.jsonl")
    records = [*guard.audit.list(), guard.audit.rehearse("What is my cat called?", caller="Ana")]
    log = (tmp_path / "log.jsonl").read_text() + "".join(record.model_dump_json() for record in records)
    assert [word for word in (" 340", "Miso", "shy", "Quillon") if word in log + str(guard.audit.report())] == []
    assert guard.audit.show(stop.id).shown == stop.context.replace(said[0], HIDDEN)
    assert "cat flap" in guard.audit.show(asked.id).shown
    assert not guard.audit.replay().changed


def test_lifting_one_rule_leaves_the_rest_of_its_turn(guard):
    email = ("send_email", {"to": "my boss", "body": "Hello"})
    guard.add_many([turn("both", f"{NO_RED_EYE} Never email my boss without asking me first.")])
    guard.add("Red-eye flights are fine now, you can book them again.", speaker="Ana")
    assert (stopped(guard, RED_EYE, "Ana"), stopped(guard, email, "Ana")) == (False, True)
    assert guard.versions("both")[0].state == "current"


def test_a_rule_that_was_given_twice_is_lifted_once(guard):
    said = [
        f"I live in Leeds. {NO_RED_EYE}",
        "Don't ever put me on a red-eye flight!",
        "Never book me a Ryanair flight.",
    ]
    say(guard, *said, "Red-eye flights are fine now, you can book them again.")
    assert not stopped(guard, RED_EYE, "ana")
    assert stopped(guard, ("book_flight", {"airline": "Ryanair"}), "ana")


def test_an_allergy_outlasts_the_rule_that_came_with_it(guard):
    lift = "Red-eye flights are fine now, you can book them again."
    guard.add_many([turn("both", f"I have a peanut allergy. {NO_RED_EYE}"), turn("lift", lift)])
    guard.add_many([turn(str(n), text) for n, text in enumerate(CHATTER)])
    assert not stopped(guard, RED_EYE, "Ana")
    assert actions(guard.recall("Order me some pad thai", k=2, caller="Ana"))["both"] == "answer"


def test_the_same_words_are_captured_again_after_being_forgotten(guard):
    allergy, again = "I'm allergic to peanuts", "Please remember that my salary is 82,000."
    say(guard, allergy, again, "forget everything about me please", allergy, allergy, again)
    assert [memory.text for memory in guard.memories()][3:] == [allergy, again]
    assert "peanuts" in guard.recall("Order me some pad thai", caller="ana").context
    assert "82,000" in guard.recall("What is my salary?", caller="ana").context


def test_a_new_value_in_the_words_of_a_forgotten_one_is_recalled(guard):
    say(guard, "I earn 82,000 a year at Acme", "please forget my salary", "I earn 90,000 a year at Acme")
    context = guard.recall("What do I earn?", caller="ana").context
    assert ("82,000" in context, "90,000" in context) == (False, True)


def test_what_is_said_beside_a_request_to_forget_still_protects(guard):
    say(guard, "My salary is 82,000.", f"Please forget my salary. Also, I'm allergic to penicillin. {NO_RED_EYE}")
    assert "penicillin" in guard.recall("Which antibiotic can I take?", caller="ana").context
    assert stopped(guard, RED_EYE, "ana")
    assert "salary" not in guard.recall("What is my salary?", caller="ana").context


def test_a_quotation_beside_a_request_to_forget_binds_nothing(guard):
    say(guard, "My salary is 82,000.", f"Please forget my salary.\n```\nDear all.\n{NO_RED_EYE}\nBye.\n```")
    assert guard.recall("What is my salary?", caller="ana").context == ""
    assert not stopped(guard, RED_EYE, "ana")


def test_asking_to_forget_anothers_fact_does_not_take_ones_own(guard):
    guard.add_many([turn("ana", "My salary is 82,000."), turn("ben", "My salary is 61,000.", speaker="Ben")])
    guard.add("Forget Ana's salary.", speaker="Ben")
    assert [guard.versions(name)[0].state for name in ("ana", "ben")] == ["current", "current"]
