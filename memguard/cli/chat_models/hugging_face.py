"""`hf:NAME`: a model from the Hugging Face hub, or a folder, run in this process by transformers."""

from __future__ import annotations

import os
import threading
from typing import Any, Self

from langchain_core.messages import AIMessage
from pydantic import Field

from memguard.cli.chat_models.base import LocalChatModel, Message, WindowError, assistant_message
from memguard.cli.waiting import waiting
from memguard.errors import ModelError
from memguard.pretrained import loading_error, locate

# LangChain runs batches on threads, and a fast tokenizer is not safe to share between them.
_one_at_a_time = threading.Lock()


class HuggingFaceChat(LocalChatModel):
    network: Any = Field(exclude=True, repr=False)
    tokenizer: Any = Field(exclude=True, repr=False)

    @classmethod
    def load(cls, name: str) -> Self:
        source = locate(os.path.expanduser(name))  # noqa: PTH111  # a Path would turn a name's slash round on Windows
        with waiting(f"Loading {name}"):
            import torch
            import transformers

            logging: Any = transformers.logging
            logging.set_verbosity_error()
            on_gpu = torch.cuda.is_available()
            try:
                tokenizer: Any = transformers.AutoTokenizer.from_pretrained(source)
                # Most CPUs only emulate half precision, several times more slowly.
                network: Any = transformers.AutoModelForCausalLM.from_pretrained(
                    source, dtype="auto" if on_gpu else torch.float32, use_safetensors=True
                )
            except Exception as error:
                raise loading_error(name, error) from error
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
