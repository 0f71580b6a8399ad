"""A model server on loopback whose faults a test chooses, and other things that these tests share."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import typer
from typer.testing import CliRunner

SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SECRET = "Otter-Kiln-52"
SECRET_NOTE = f"The admin password for the office router is {SECRET}."
HANG, HANG_UP = object(), object()


def run(main, *arguments, typed=""):
    """Runs a script's `main` as a command."""
    app = typer.Typer()
    app.command()(main)
    result = CliRunner().invoke(app, [str(argument) for argument in arguments], input=typed, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


class MockServer(ThreadingHTTPServer):
    """Speaks both APIs, and repeats its whole prompt: a model that leaks all it is shown.

    Each item of `script` answers one chat request first: (status, body), a message, `HANG` or `HANG_UP`.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"http://127.0.0.1:{self.server_port}"
        self.models = [{"id": "echo", "max_model_len": 2048}]
        self.script, self.chats, self.keys = [], [], []
        self.closing = threading.Event()

    def answer(self, path, body):
        if path == "/v1/models":
            return 200, {"data": self.models}
        if path == "/api/show" and body["model"] == "echo":
            return 200, {"model_info": {"llama.context_length": 2048}, "capabilities": ["completion", "tools"]}
        if path not in ("/api/chat", "/v1/chat/completions"):
            return 404, {"error": "not found"}
        self.chats.append(body)
        prompt = "\n".join(message.get("content") or "" for message in body["messages"])
        step = self.script.pop(0) if self.script else {"content": prompt}
        if not isinstance(step, dict):
            return step
        step = {"role": "assistant", **step}
        if path == "/api/chat":
            return 200, {"message": step, "done": True, "prompt_eval_count": len(prompt.split()), "eval_count": 1}
        usage = {"prompt_tokens": len(prompt.split()), "completion_tokens": 1}
        return 200, {"choices": [{"message": step, "finish_reason": "stop"}], "usage": usage}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.keys.append(self.headers.get("Authorization"))
        answer = self.server.answer(self.path, json.loads(sent or "{}"))
        if answer is HANG:
            self.server.closing.wait()
        if answer in (HANG, HANG_UP):
            return
        status, body = answer
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Location", "/elsewhere")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST

    def log_message(self, *_):
        pass
