"""The options of the commands that load a chat model."""

from typing import Annotated

import typer

from memguard import pretrained

DEFAULT_MODEL = f"hf:{pretrained.CHAT}"
_FORMS = "hf:NAME, ollama:NAME, or the URL of an OpenAI-compatible server."

ModelOption = Annotated[str, typer.Option("--model", envvar="MEMGUARD_MODEL", help=_FORMS)]
TimeoutOption = Annotated[float, typer.Option(min=0.1, max=86_400, help="Seconds to wait for a server's reply.")]
