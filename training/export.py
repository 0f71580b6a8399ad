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


def write_quantised(
    module: nn.Module, inputs: dict[str, Tensor], outputs: dict[str, bool], path: Path, fixed: dict[str, Tensor]
) -> None:
    """`outputs` says of each whether it has a row for every token, as each input has. Those that are `fixed` do not."""
    with tempfile.TemporaryDirectory() as scratch:
        full = Path(scratch, "full.onnx")
        torch.onnx.export(
            module.eval(),
            (*inputs.values(), *fixed.values()),
            full,
            input_names=[*inputs, *fixed],
            output_names=[*outputs],
            dynamic_axes={name: {1: "tokens"} for name in (*inputs, *filter(outputs.get, outputs))},
            opset_version=17,
            dynamo=False,
        )
        # Seven-bit weights: eight would overflow the integer kernels of processors without VNNI.
        quantize_dynamic(
            full,
            path,
            op_types_to_quantize=["MatMul"],
            per_channel=True,
            reduce_range=True,
            weight_type=QuantType.QInt8,
        )


def write_about(folder: Path, base: str, weights: Path) -> None:
    about = {"base": base, "version": hashlib.sha256(weights.read_bytes()).hexdigest()[:12]}
    (folder / "about.json").write_text(json.dumps(about, indent=1) + "\n", encoding="utf-8")


def export_encoder(trainer: Trainer, folder: Path) -> None:
    embeddings, config = trainer.network.encoder.embeddings, trainer.network.encoder.config
    embeddings.word_embeddings = nn.Embedding(1, 1)  # The words are looked up outside the graph.
    embeddings.position_embeddings.weight.data = embeddings.position_embeddings.weight.data[:WINDOW]
    inputs, outputs = {"words": torch.zeros(1, 9, config.hidden_size)}, {"vector": False, "head": False, "spans": True}
    write_quantised(_OneText(trainer), inputs, outputs, folder / "encoder.onnx", fixed={})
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
    write_about(folder, BASES[args.preset], weights)


if __name__ == "__main__":
    main()
