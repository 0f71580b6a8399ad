"""`hf:NAME`: a model from the Hugging Face hub, or a folder, run in this process by transformers."""

from __future__ import annotations

import os
import threading
from typing import Any, Self

from jinja2 import TemplateError
from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    HumanMessage,
    SystemMessage,
    convert_to_openai_messages,
    merge_message_runs,
)
from pydantic import Field

from langchain_memguard._chat.local_model import LocalChatModel, WindowError
from memguard import ModelError, pretrained

# LangChain runs batches on threads, and a fast tokenizer is not safe to share between them.
_one_at_a_time = threading.Lock()


class HuggingFaceChat(LocalChatModel):
    """Not LangChain's ChatHuggingFace, which refuses tool results and cannot tell that a prompt is too long."""

    tokenizer: Any = Field(exclude=True, repr=False)

    @classmethod
    def load(cls, name: str) -> Self:
        source = pretrained.locate(os.path.expanduser(name))  # noqa: PTH111  # a hub name is no Path on Windows
        import torch
        from transformers import AutoModelForCausalLM, AutoTokenizer

        # Most CPUs only emulate half precision, several times more slowly.
        device, precision = ("cuda", "auto") if torch.cuda.is_available() else ("cpu", torch.float32)
        try:
            tokenizer: Any = AutoTokenizer.from_pretrained(source)
            network: Any = AutoModelForCausalLM.from_pretrained(source, dtype=precision, use_safetensors=True)
        except Exception as error:
            raise pretrained.loading_error(name, error) from error
        if not tokenizer.chat_template:
            raise ModelError(f"{name} has no chat template. Name an instruct model.")
        window = getattr(network.config, "max_position_embeddings", 4096)
        return cls(model=name, window=window, client=network.to(device), tokenizer=tokenizer)

    def _reply(self, messages: list[BaseMessage], stop: list[str] | None, **_: Any) -> AIMessage:
        with _one_at_a_time:
            prompt = self.tokenizer(self._prompt(messages), add_special_tokens=False, return_tensors="pt")
            length = prompt["input_ids"].shape[1]
            if length + self.reply_tokens > self.window:
                raise WindowError
            tokens = self.client.generate(
                prompt["input_ids"].to(self.client.device),
                attention_mask=prompt["attention_mask"].to(self.client.device),
                max_new_tokens=self.reply_tokens,
                do_sample=False,
                stop_strings=stop or None,
                tokenizer=self.tokenizer,
            )[0, length:]
            text = self.tokenizer.decode(tokens, skip_special_tokens=True)
        for marker in stop or ():
            text = text.partition(marker)[0]
        cut = len(tokens) == self.reply_tokens and int(tokens[-1]) != self.tokenizer.eos_token_id
        usage = {"input_tokens": length, "output_tokens": len(tokens), "total_tokens": length + len(tokens)}
        finish = {"finish_reason": "length" if cut else "stop"}
        return AIMessage(text.strip(), usage_metadata=usage, response_metadata=finish)

    def _prompt(self, messages: list[BaseMessage]) -> str:
        """Where the template refuses the system's text, or leaves it out, that text joins the user's turn."""
        instructions = [message.text.strip() for message in messages if isinstance(message, SystemMessage)]
        as_user = [HumanMessage(m.text) if isinstance(m, SystemMessage) else m for m in messages]
        for attempt in (messages, as_user):
            turns = convert_to_openai_messages(merge_message_runs(attempt, chunk_separator="\n\n"))
            try:
                prompt: str = self.tokenizer.apply_chat_template(turns, add_generation_prompt=True, tokenize=False)
            except TemplateError:
                continue
            if all(instruction in prompt for instruction in instructions):
                return prompt
        raise ModelError(f"The chat template of {self.model} refuses this conversation. Name another instruct model.")
