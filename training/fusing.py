"""Rewrites the quantised encoder's layers with ONNX Runtime's fused operators. No weight changes.

A request is a dozen tokens, and so the exporter's many small reshapes cost nearly as much as the products do.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import NodeProto, helper, numpy_helper

_RUNTIME = "com.microsoft"
_PARTS = ("query", "key", "value")


class _Graph:
    def __init__(self, graph: onnx.GraphProto, heads: int) -> None:
        self._graph, self._heads = graph, heads
        self._weights = {tensor.name: tensor for tensor in graph.initializer}

    def layer(self, nodes: list[NodeProto]) -> list[NodeProto]:
        """One layer's nodes, with all before the attention's output projection made into two."""
        source = next(node for node in nodes if node.op_type == "Shape").input[0]
        products = [node for node in nodes if node.op_type == "MatMulInteger"]
        *parts, projection = (
            next(node for node in products if f"/{name}/" in node.name) for name in (*_PARTS, "attention/output")
        )
        [attended] = (node.input[0] for node in self._graph.node if projection.input[0] in node.output)
        matrices = [node.input[1].removesuffix("_quantized") for node in parts]
        biases = [next(n for n in nodes if n.name.endswith(f"/{name}/Add")).input[0] for name in _PARTS]
        weight, scale, zero = (
            self._joined(f"{attended}_qkv_{kind}", [f"{matrix}_{kind}" for matrix in matrices])
            for kind in ("quantized", "scale", "zero_point")
        )
        bias = self._joined(f"{attended}_qkv_bias", biases)
        inputs = [f"{source}_quantized", weight, bias, f"{source}_scale", scale, "", f"{source}_zero_point", zero]
        attention = helper.make_node("QAttention", inputs, [attended], domain=_RUNTIME, num_heads=self._heads)
        return [attention if attended in node.output else node for node in nodes]

    def _joined(self, name: str, parts: list[str]) -> str:
        joined: Any = np.concatenate([numpy_helper.to_array(self._weights[part]) for part in parts], axis=-1)
        self._graph.initializer.append(numpy_helper.from_array(joined, name))
        return name


def fuse_attention(path: Path, layers: int, heads: int) -> None:
    model = onnx.load(path)
    graph = model.graph
    rewriter = _Graph(graph, heads)
    nodes = list(graph.node)
    for depth in range(layers):
        places = [place for place, node in enumerate(nodes) if f"/layer.{depth}/" in node.name]
        for place, node in zip(places, rewriter.layer([nodes[place] for place in places]), strict=True):
            nodes[place] = node
    needed, kept = {output.name for output in graph.output}, []
    for node in reversed(nodes):
        if needed.intersection(node.output):
            needed.update(node.input)
            kept.append(node)
    weights = [tensor for tensor in graph.initializer if tensor.name in needed]
    fused = helper.make_graph(kept[::-1], graph.name, graph.input, graph.output, weights)
    opsets = [*model.opset_import, helper.make_opsetid(_RUNTIME, 1)]
    onnx.save(helper.make_model(fused, opset_imports=opsets, ir_version=model.ir_version), path)
