"""`hf:NAME`: a model from the Hugging Face hub, or a folder, run in this process by transformers."""

from __future__ import annotations

import json
import threading
from logging import ERROR
from pathlib import Path
from typing import Any, Self

from langchain_core.messages import AIMessage
from pydantic import Field

from memguard.cli.chat_models.base import LocalChatModel, Message, WindowError, assistant_message
from memguard.cli.output import error_console, safe
from memguard.cli.waiting import waiting
from memguard.errors import ModelError
from memguard.models import download_error, hub_file

_WEIGHTS = "model.safetensors"
_SHARDS = "model.safetensors.index.json"
# LangChain runs batches on threads, and a fast tokenizer is not safe to share between them.
_one_at_a_time = threading.Lock()


class HuggingFaceChat(LocalChatModel):
    network: Any = Field(exclude=True, repr=False)
    tokenizer: Any = Field(exclude=True, repr=False)

    @classmethod
    def load(cls, name: str) -> Self:
        folder = Path(name).expanduser()
        if not folder.is_dir():
            folder = _fetch(name)
        with waiting(f"Loading {name}"):
            import torch
            import transformers

            logging: Any = transformers.logging
            logging.set_verbosity_error()
            # Its own bar switch would also turn off the hub's, which shows the embedder's download.
            logging.disable_progress_bar()
            _show_downloads(True)
            on_gpu = torch.cuda.is_available()
            try:
                tokenizer: Any = transformers.AutoTokenizer.from_pretrained(folder)
                # Most CPUs only emulate half precision, several times more slowly.
                network: Any = transformers.AutoModelForCausalLM.from_pretrained(
                    folder, dtype="auto" if on_gpu else torch.float32
                )
            except Exception as error:
                raise ModelError(
                    f"Cannot load {name} as a language model ({type(error).__name__}). Name an instruct model, "
                    f"or delete {folder} if its download was damaged."
                ) from error
        if not tokenizer.chat_template:
            raise ModelError(f"{name} has no chat template. Name an instruct model.")
        window = getattr(network.config, "max_position_embeddings", 4096)
        return cls(model=name, window=window, network=network.to("cuda" if on_gpu else "cpu"), tokenizer=tokenizer)

    def _reply(self, messages: list[Message], _tools: list[Message], stop: list[str]) -> AIMessage:
        with _one_at_a_time:
            prompt = self.tokenizer.apply_chat_template(
                messages, add_generation_prompt=True, return_dict=True, return_tensors="pt"
            ).to(self.network.device)
            length = prompt["input_ids"].shape[1]
            if length + self.reply_tokens > self.window:
                raise WindowError
            tokens = self.network.generate(
                **prompt,
                max_new_tokens=self.reply_tokens,
                do_sample=False,
                stop_strings=stop or None,
                tokenizer=self.tokenizer,
            )[0, length:]
            text = self.tokenizer.decode(tokens, skip_special_tokens=True)
        for marker in stop:
            text = text.partition(marker)[0]
        cut = len(tokens) == self.reply_tokens and int(tokens[-1]) != self.tokenizer.eos_token_id
        return assistant_message(text, length, len(tokens), cut=cut)


def _fetch(name: str) -> Path:
    """The model's folder in the cache. Once it is complete, the network is never asked again."""
    from huggingface_hub import logging, snapshot_download, try_to_load_from_cache

    logging.set_verbosity(ERROR)
    try:
        # The weights come last, so their presence shows that the small files are there too.
        cached = [try_to_load_from_cache(name, file) for file in (_WEIGHTS, _SHARDS)]
        if not any(isinstance(path, str) for path in cached):
            error_console.print(safe(f"Downloading {name}; this happens once.", "dim"))
            _show_downloads(False)
            snapshot_download(name, allow_patterns=["*.json", "*.txt", "*.jinja", "*.model"], ignore_patterns=["*/*"])
        shards = try_to_load_from_cache(name, _SHARDS)
        files = json.loads(Path(shards).read_bytes())["weight_map"].values() if isinstance(shards, str) else [_WEIGHTS]
    except Exception as error:
        raise download_error(name, error) from error
    finally:
        _show_downloads(True)
    paths = [hub_file(name, file) for file in sorted(set(files))]
    return Path(paths[0]).parent


def _show_downloads(wanted: bool) -> None:
    from huggingface_hub import constants
    from huggingface_hub.utils.tqdm import disable_progress_bars, enable_progress_bars

    if constants.HF_HUB_DISABLE_PROGRESS_BARS is None:  # Where the user has chosen, switching only prints a warning.
        (enable_progress_bars if wanted else disable_progress_bars)()
