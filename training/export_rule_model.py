"""Writes the fine-tuned rule model into the package as data: python -m training.export_rule_model --help"""

from __future__ import annotations

import argparse
from pathlib import Path

import onnx
import torch
from onnx import helper, numpy_helper
from safetensors.torch import load_file
from torch import Tensor, nn

from memguard import pretrained
from memguard.reading.rule_model import rule_model
from training.export import write_about, write_quantised
from training.rule_network import RuleNetwork
from training.train_rule_model import WORK

_LARGE = 1_000  # Bytes.


class _OnePair(nn.Module):
    def __init__(self, network: RuleNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, words: Tensor, parts: Tensor, distances: Tensor) -> tuple[Tensor, Tensor]:
        kinds, relations = self.network(words, parts, distances)
        return kinds.softmax(-1), relations.softmax(-1)


def _fix_distances(path: Path, distances: Tensor) -> None:
    """Makes that input a constant. Had it been one in the export, each layer's projection of it would be stored."""
    model = onnx.load(path)
    graph = model.graph
    graph.input.pop()
    graph.initializer.append(numpy_helper.from_array(distances.half().numpy(), "short_distances"))
    graph.node.insert(0, helper.make_node("Cast", ["short_distances"], ["distances"], to=onnx.TensorProto.FLOAT))
    # The exporter copies a matrix for each use of it, and a layer projects both tokens and distances with one.
    firsts: dict[bytes, str] = {}
    large = (tensor for tensor in graph.initializer if len(tensor.raw_data) > _LARGE)
    same = {tensor.name: firsts.setdefault(tensor.raw_data, tensor.name) for tensor in large}
    for node in graph.node:
        node.input[:] = [same.get(name, name) for name in node.input]
    for copy in [tensor for tensor in graph.initializer if same.get(tensor.name, tensor.name) != tensor.name]:
        graph.initializer.remove(copy)
    onnx.save(model, path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weights", type=Path, default=WORK / "rules.safetensors")
    args = parser.parse_args()

    network, folder = RuleNetwork(), rule_model().folder
    network.load_state_dict(load_file(args.weights))
    inputs = {"words": torch.zeros(1, 9, network.distances.shape[1]), "parts": torch.zeros(1, 9, dtype=torch.int64)}
    outputs, path = {"kinds": False, "relations": False}, folder / "model.onnx"
    write_quantised(_OnePair(network), inputs, outputs, path, fixed={"distances": network.distances})
    _fix_distances(path, network.distances)
    write_about(folder, pretrained.RULE_MODEL_BASE, args.weights)


if __name__ == "__main__":
    main()
