"""Writes the fine-tuned rule model into the package as data: python -m training.export_rule_model --help"""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from memguard import pretrained
from memguard.reading.rule_model import WINDOW, rule_model
from training.export import write_about, write_quantised
from training.train_rule_model import WORK, RuleNetwork


class _OnePair(nn.Module):
    def __init__(self, network: RuleNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, words: Tensor, parts: Tensor) -> tuple[Tensor, Tensor]:
        kinds, relations = self.network(words, parts)
        return kinds.softmax(-1), relations.softmax(-1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weights", type=Path, default=WORK / "rules.safetensors")
    args = parser.parse_args()

    network, folder = RuleNetwork(), rule_model().folder
    network.load_state_dict(load_file(args.weights), strict=False)
    network.encoder.set_attn_implementation("sdpa")  # The form that `fuse_attention` knows.
    positions = network.encoder.embeddings.position_embeddings.weight
    positions.data = positions.data[:WINDOW]
    config = network.encoder.config
    inputs = {"words": torch.zeros(1, 9, config.hidden_size), "parts": torch.zeros(1, 9, dtype=torch.int64)}
    folder.mkdir(exist_ok=True)
    write_quantised(_OnePair(network), inputs, {"kinds": False, "relations": False}, config, folder / "model.onnx")
    np.savez_compressed(folder / "words.npz", levels=network.packed["levels"], scales=network.packed["scales"])
    write_about(folder, pretrained.RULE_MODEL_BASE, args.weights)


if __name__ == "__main__":
    main()
