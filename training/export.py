"""Writes the fine-tuned encoder into the package as data: python -m training.export --help"""

from __future__ import annotations

import argparse
import gzip
import hashlib
import json
import tempfile
from pathlib import Path

import numpy as np
import torch
from onnxruntime.quantization import QuantType, quantize_dynamic
from safetensors.torch import load_file
from torch import Tensor, nn

from memguard.reading.encoder import WEIGHTS, WINDOW
from training.fusing import fuse_attention
from training.train_encoder import BASES, WORK, Trainer


class _OneText(nn.Module):
    def __init__(self, trainer: Trainer) -> None:
        super().__init__()
        self.network = trainer.network

    def forward(self, words: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        outputs: tuple[Tensor, Tensor, Tensor] = self.network(words, None)
        return outputs


def export_encoder(trainer: Trainer, folder: Path) -> None:
    embeddings = trainer.network.encoder.embeddings
    embeddings.word_embeddings = nn.Embedding(1, 1)  # The words are looked up outside the graph.
    embeddings.position_embeddings.weight.data = embeddings.position_embeddings.weight.data[:WINDOW]
    with tempfile.TemporaryDirectory() as scratch:
        full = Path(scratch, "encoder.onnx")
        torch.onnx.export(
            _OneText(trainer).eval(),
            (torch.zeros(1, 9, trainer.network.encoder.config.hidden_size),),
            full,
            input_names=["words"],
            output_names=["vector", "head", "spans"],
            dynamic_axes={"words": {1: "tokens"}, "spans": {1: "tokens"}},
            opset_version=17,
            dynamo=False,
        )
        # Seven-bit weights: eight would overflow the integer kernels of processors without VNNI.
        quantize_dynamic(
            full,
            folder / "encoder.onnx",
            op_types_to_quantize=["MatMul"],
            per_channel=True,
            reduce_range=True,
            weight_type=QuantType.QInt8,
        )
    config = trainer.network.encoder.config
    fuse_attention(folder / "encoder.onnx", config.num_hidden_layers, config.num_attention_heads)
    np.savez_compressed(folder / "words.npz", levels=trainer.packed["levels"], scales=trainer.packed["scales"])
    tokenizer = trainer.tokenizer.backend_tokenizer.to_str().encode()
    (folder / "tokenizer.json.gz").write_bytes(gzip.compress(tokenizer, mtime=0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--preset", choices=BASES, default="default")
    parser.add_argument("--weights", type=Path)
    args = parser.parse_args()

    weights = args.weights or WORK / f"{args.preset}.safetensors"
    folder = WEIGHTS / args.preset
    folder.mkdir(parents=True, exist_ok=True)
    learnt = load_file(weights)
    if args.preset == "default":
        trainer = Trainer(args.preset)
        trainer.network.load_state_dict(learnt, strict=False)
        export_encoder(trainer, folder)
    else:
        np.savez_compressed(
            folder / "adapters.npz", allow_pickle=False, **{k: v.half().numpy() for k, v in learnt.items()}
        )
    about = {"base": BASES[args.preset], "version": hashlib.sha256(weights.read_bytes()).hexdigest()[:12]}
    (folder / "about.json").write_text(json.dumps(about, indent=1) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
