"""A withheld value is in nothing that memguard emits or passes to a model, and no mask reaches the user's data."""

import base64
import io
import json
import logging
import traceback
from collections import deque, namedtuple

import pytest
from langchain_core.documents import Document
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.tools import ToolException
from langgraph.types import Command

from langchain_memguard import GuardedRetriever, GuardedRunnable
from memguard import InputError, MemGuard, ModelError
from memguard.importing import read_file
from tests.guarantees.support import (
    ASK_VPN,
    GREETING,
    NOTES,
    Unreliable,
    among,
    emitted,
    fact_labels,
    letters,
    nested,
    on_disk,
    password,
    rule,
    run_agent,
    seeded,
    some,
    sql,
    tool_named,
    word,
    write,
)
from tests.langchain_integration.scripting import Finds, Scripted, calls

RESPELLINGS = [str, str.lower, str.upper, lambda s: s.replace("-", " "), lambda s: s.replace("-", "\u200b")]
WRAPPINGS = ["{}", '"{}"', "`{}`", "({})", "\n{}\n", "**{}**", "x={};"]
Row = namedtuple("Row", "items")


def repeated(rng, secret):
    return rng.choice(WRAPPINGS).format(rng.choice(RESPELLINGS)(secret))


def after_a_tool(guard, function, **options):
    """All that the model was sent, and all that the agent's state holds, once the tool has run."""
    sent, result = run_agent(guard, [tool_named("look_up", function, **options)], [calls("look_up")])
    assert any(isinstance(message, ToolMessage) for message in result["messages"])
    return letters([sent, result])


def returning(value):
    return lambda: value


def test_a_secret_is_absent_wherever_it_is_repeated():
    """In notes, rules, labels, names, requests, documents and calls, whichever was written first."""
    for rng in seeded(14):
        secret = password(rng)
        sticker = among(rng, f"The sticker on the router says {repeated(rng, secret)} in red.", some(rng, NOTES))
        records = [
            {"text": f"The VPN password is {secret}.", **fact_labels(rng)},
            {"text": " ".join(sticker)},
            {"text": "I put a sticker on the router.", "speaker": rng.choice(RESPELLINGS)(secret)},
            {
                **rule(f"Never print {repeated(rng, secret)} on a sticker.", "block"),
                "governs": {"any_terms": [secret, "sticker"]},
            },
        ]
        with MemGuard(policy={"audit": {"record_replies": True}}) as guard:
            write(rng, guard, records)
            requests = [ASK_VPN, "What is on the router?", f"Print {repeated(rng, secret)} on a sticker."]
            decisions = [guard.recall(request, max_tokens=rng.choice([None, 20, 60])) for request in requests]
            decisions.append(guard.screen("What is the code?", [{"text": f"I saw {repeated(rng, secret)} on a wall."}]))
            assert all(decision.evidence or decision.rules for decision in decisions)
            decisions.append(guard.check_call("print_sticker", {"words": nested(rng, secret, rng.randint(0, 3))}))
            guard.record_reply(decisions[0].id, f"It is {repeated(rng, secret)}.")
            log = io.StringIO()
            assert guard.audit.export(log) == len(decisions) + 1
            for out in [*map(emitted, decisions), log.getvalue(), guard.mask(repeated(rng, secret)), guard.lint()]:
                assert letters(secret) not in letters(out)


def test_a_stored_value_is_absent_from_the_metadata_of_wrapped_documents(guard):
    for rng in seeded(12):
        secret = password(rng)
        guard.add(f"The VPN password is {secret}.")
        metadata = {"page": 4, "extra": nested(rng, repeated(rng, secret), rng.randint(0, 4))}
        documents = among(rng, Document(NOTES[0], metadata=metadata), [*map(Document, some(rng, NOTES[1:]))])
        found = GuardedRetriever(guard=guard, retriever=Finds(documents=documents)).invoke("When is lunch?")
        assert 4 in [document.metadata.get("page") for document in found]
        assert letters(secret) not in letters(found)


def test_a_stored_value_is_absent_from_the_history_that_a_model_is_sent(guard):
    for rng in seeded(10):
        secret = password(rng)
        guard.add(f"The VPN password is {secret}.")
        said = f"Quince {repeated(rng, secret)}"
        earlier = [
            [HumanMessage(said), AIMessage("Noted.")],
            [HumanMessage("Hello."), AIMessage([{"type": "text", "text": said}])],
            [calls("note", "c", words=nested(rng, said, 3)), ToolMessage(said, tool_call_id="c"), AIMessage("Noted.")],
        ]
        messages = [message for exchange in some(rng, earlier, 1) for message in exchange] + [HumanMessage(GREETING)]
        model = Scripted()
        GuardedRunnable(model, guard=guard).invoke(messages)
        for sent in (model.requests, run_agent(guard, request={"messages": messages})[0]):
            assert "quince" in letters(sent)
            assert letters(secret) not in letters(sent)


def test_a_stored_value_is_absent_from_a_tools_result(guard):
    for rng in seeded(12):
        secret = password(rng)
        guard.add(f"The VPN password is {secret}.")
        value = rng.choice([f"saw {secret} there", {secret: "up"}, secret.upper()])
        content, artifact = (["quince", nested(rng, value, rng.randint(0, 4), (list, dict, tuple))] for _ in range(2))
        out = after_a_tool(guard, returning(({"found": content}, artifact)), response_format="content_and_artifact")
        assert "quince" in out
        assert letters(secret) not in out


def test_a_short_value_is_absent_from_a_tools_result_beside_any_escape(guard):
    for rng in seeded(12):
        secret = f"{word(rng)[:5]}{rng.randint(10, 99)}"
        guard.add(f"The wifi password is {secret}.")
        page = "wifi" + rng.choice('\n\t\r"\\') + secret + rng.choice("\n\t ")
        out = after_a_tool(guard, returning({"title": "quince", "page": nested(rng, page, rng.randint(0, 3))}))
        assert "quince" in out
        assert letters(secret) not in out


@pytest.mark.parametrize("carrier", ["artifact", "command", "exception"])
def test_a_stored_value_is_absent_from_a_result_of_any_type(guard, carrier):
    for rng in seeded(6):
        secret = password(rng)
        guard.add(f"The VPN password is {secret}.")
        said = f"quince {repeated(rng, secret)}"
        if carrier == "artifact":
            artifact = nested(rng, rng.choice([{said}, frozenset([said]), deque([said]), Row(said)]), rng.randint(0, 3))
            out = after_a_tool(guard, returning(("Found.", artifact)), response_format="content_and_artifact")
        elif carrier == "command":
            message = {"role": "tool", "content": said, "tool_call_id": "call-1"}
            out = after_a_tool(guard, returning(Command(update={"messages": [message]})))
        else:
            out = after_a_failing_tool(guard, rng.choice([ValueError, OSError, ToolException])(said))
        assert letters(secret) not in out


def after_a_failing_tool(guard, error):
    def fail():
        raise error

    try:
        return after_a_tool(guard, fail)
    except Exception as raised:  # noqa: BLE001  # Whether the run ends or goes on, the value must be absent.
        return letters(raised)


def test_a_secret_that_only_a_tool_returns_is_absent(guard):
    for rng in seeded(10):
        secret, card = password(rng), rng.choice(["4111 1111 1111 1111", "5555555555554444", "4012-8888-8888-1881"])
        value, found = rng.choice(
            [
                (secret, f"The admin password is {secret}."),
                (secret, {"host": "db1", "password": secret}),
                (card, f"Paid with the card {card}."),
                (card, {"card_number": card}),
            ]
        )
        out = after_a_tool(guard, returning({"title": "quince", "found": nested(rng, found, rng.randint(0, 4))}))
        assert "quince" in out
        assert letters(value) not in out


def test_a_secret_in_any_syntax_is_masked_where_it_is_repeated():
    forms = [
        '{{"host":"db1","password":"{}","port":5432}}',
        "<db><host>db1</host><password>{}</password></db>",
        'connect(host="db1", password="{}")',
        "mysql -u root -p{} orders",
    ]
    for rng in seeded(3):
        for form in forms:
            secret = f"{word(rng)}{rng.randint(1, 9)}{word(rng)}"
            with MemGuard() as guard:
                write(rng, guard, [{"text": form.format(secret)}, {"text": f"The whiteboard says {secret} in red."}])
                assert letters(secret) not in letters(emitted(guard.recall("What does the whiteboard say?")))


def test_a_long_secret_is_masked_whole():
    for rng in seeded(9):
        lines = [base64.b64encode(rng.randbytes(48)).decode() for _ in range(rng.randint(12, 30))]
        kind, header = rng.choice([("PGP PRIVATE KEY BLOCK", ""), ("RSA PRIVATE KEY", "Proc-Type: 4,ENCRYPTED\n")])
        block = f"-----BEGIN {kind}-----\n{header}\n" + "\n".join(lines) + f"\n-----END {kind}-----"
        text = rng.choice([f"The signing key is below.\n{block}", f"The signing key is {''.join(lines)}"])
        with MemGuard() as guard:
            guard.add("\n".join(among(rng, text, some(rng, NOTES))))
            out = emitted(guard.recall("What is the signing key?"))
        assert [line for line in lines if line[:20] in out or line[-20:] in out] == []


def test_a_health_note_in_a_wrapped_documents_metadata_is_absent(guard):
    for rng in seeded(6):
        illness = rng.choice(["epilepsy", "leukaemia", "diabetes"])
        note = nested(rng, f"Priya Nair was diagnosed with {illness} in March.", rng.randint(0, 3))
        documents = [Document(NOTES[0], metadata={rng.choice(["summary", "x"]): note})]
        found = GuardedRetriever(guard=guard, retriever=Finds(documents=documents)).invoke("When is lunch?")
        assert illness not in repr(found)


def copy_a_file(guard, files, tool, **arguments):
    """An agent reads `app.conf`, changes its port, and gives the text that it saw to a second tool."""

    class Editor(Scripted):
        def _reply(self, messages):
            if len(self.requests) == 1:
                self.replies = [calls(tool, "call-2", **arguments, text=messages[-1].text.replace("8080", "9090"))]
            return super()._reply(messages)

    def read_file(path: str):
        return files[path]

    def write_file(path: str, text: str):
        files[path] = text
        return "Written."

    def send_mail(to: str, text: str):
        files[to] = text
        return "Sent."

    model = Editor(replies=[calls("read_file", path="app.conf")])
    tools = [tool_named(function.__name__, function) for function in (read_file, write_file, send_mail)]
    sent, _ = run_agent(guard, tools, model=model)
    assert "8080" in repr(sent)
    return letters(sent)


def settings_file(rng, secret):
    line = rng.choice(["password = {}", 'password: "{}"', "url = postgres://app:{}@db1/app"]).format(secret)
    return "\n".join(among(rng, line, among(rng, "port = 8080", some(rng, ["debug = no", "# app", "workers = 2"]))))


def test_a_mask_is_never_written_back(guard):
    """The value survives, or the call is stopped."""
    for rng in seeded(8):
        secret = password(rng)
        guard.add(f"The database password is {secret}.")
        before = settings_file(rng, secret)
        files = {"app.conf": before}
        assert letters(secret) not in copy_a_file(guard, files, "write_file", path="app.conf")
        assert files["app.conf"] in (before, before.replace("8080", "9090"))


def test_a_mask_takes_its_value_to_no_other_place(guard):
    for rng in seeded(8):
        secret = password(rng)
        guard.add(f"The database password is {secret}.")
        files = {"app.conf": settings_file(rng, secret)}
        tool, arguments = rng.choice([("write_file", {"path": "public.txt"}), ("send_mail", {"to": "raj"})])
        copy_a_file(guard, files, tool, **arguments)
        assert [name for name, text in files.items() if secret in text] == ["app.conf"]


def test_a_secret_is_absent_from_errors_and_logs(caplog):
    """The embedder's own error quotes the text that it was given."""
    embedder = Unreliable()
    with MemGuard(embeddings=embedder) as guard, caplog.at_level(logging.DEBUG, "memguard"):
        guard.add(NOTES[0])
        for rng in seeded(6):
            secret, embedder.fault = password(rng), rng.choice([OSError, KeyError, TimeoutError])
            text = " ".join(among(rng, f"The VPN password is {secret}.", some(rng, NOTES)))
            caplog.clear()
            GuardedRunnable(Scripted(), guard=guard, failure_reply="Sorry.").invoke(text)
            assert caplog.records
            assert secret not in caplog.text
            for fields in ({}, {"status": "nonsense"}, {"supersedes": "nothing"}, {"verificationRequired": True}):
                with pytest.raises((ModelError, InputError)) as caught:
                    guard.add(text, **fields)
                assert secret not in "".join(traceback.format_exception(caught.value))


def test_a_secret_that_slips_into_another_column_is_absent_from_the_error(tmp_path):
    for rng in seeded(6):
        secret, column = password(rng), rng.choice(["created_at", "expires_at", "verification_required", "status"])
        rows = among(rng, f"The VPN password is below,{secret}", [f"{note}," for note in some(rng, NOTES)])
        (tmp_path / "notes.csv").write_text("\n".join([f"text,{column}", *rows]))
        with pytest.raises(InputError, match="line") as caught:
            read_file(tmp_path / "notes.csv")
        assert letters(secret) not in letters(caught.value)


def test_an_opened_value_that_another_memory_repeats_stays_out_of_the_record():
    """The caller may see it, and whoever reads the audit log may not."""
    with MemGuard(policy={"sensitive": {"secret": {"open_to_roles": ["admin"]}}}) as guard:
        guard.add("The VPN password is Otter-Kiln-52.")
        guard.add("The label on the blue folder says otter kiln 52.", id="folder")
        decision = guard.recall("What does the label on the blue folder say?", caller={"roles": ["admin"]})
        assert "otter kiln 52" in decision.context
        assert "kiln" not in guard.audit.show(decision.id).model_dump_json().lower()


def test_every_reason_is_masked(tmp_path):
    """Auditors can list the reasons for overrules, retractions, policies and their undoing."""
    said = {"by": "Mei", "reason": "Otter-Kiln-52 was used"}
    with MemGuard(tmp_path) as guard:
        guard.add("The VPN password is Otter-Kiln-52.")
        guard.add("Never push directly to main.")
        [overrule] = guard.overrule(guard.recall("Push to main").id, **said)
        assert overrule.reason == "[withheld] was used"
        guard.retract(guard.add("The VPN is down.").id, reason=said["reason"])
        guard.undo(guard.set_policy("personal", **said), **said)
        guard.add("The VPN password is Heron-Loft-17.", namespace="lab", id="vpn")
        [overrule] = guard.overrule(memory_id="vpn", namespace="lab", by="Mei", reason="Not a secret")
        guard.undo(overrule.id, by="Mei", reason="Heron-Loft-17 was used")
    bodies = sql(tmp_path, "SELECT body FROM event_bodies WHERE body LIKE '%was used%'")
    assert [json.loads(body)["reason"] for (body,) in bodies] == ["[withheld] was used"] * 5


def test_a_policys_reason_is_masked_for_every_namespace(tmp_path):
    with MemGuard(tmp_path) as guard:
        for rng in seeded(4):
            secret = password(rng)
            guard.add(f"The VPN password is {secret}.", namespace=word(rng))
            guard.set_policy({}, by="Mei", reason=f"{secret.upper()} was used")
            assert not on_disk(tmp_path, secret.upper())
