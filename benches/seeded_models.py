"""Models with the shapes of well-known ones and weights from a seed, and stacks of single kernels."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

KERNEL_REPEATS = 8


class Graph:
    def __init__(self) -> None:
        self.random = np.random.default_rng(0)
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[TensorProto] = []
        self.inputs: dict[str, np.ndarray] = {}
        self.flops = 0

    def input(self, value: np.ndarray) -> str:
        self.inputs[name := f"input{len(self.inputs)}"] = value
        return name

    def noise(self, *shape: int) -> np.ndarray:
        return self.random.standard_normal(shape, np.float32)

    def constant(self, value: np.ndarray) -> str:
        name = f"weight{len(self.weights)}"
        self.weights.append(numpy_helper.from_array(value, name))
        return name

    def weight(self, depth: int, *shape: int) -> str:
        return self.constant(self.noise(*shape) * np.float32(depth**-0.5))

    def node(self, kind: str, *inputs: str, **attributes: Any) -> str:
        name = f"value{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [name], **attributes))
        return name

    def dense(self, x: str, depth: int, width: int) -> str:
        product = self.node("MatMul", x, self.weight(depth, depth, width))
        return self.node("Add", product, self.weight(depth, width))

    def conv(
        self, x: str, inputs: int, outputs: int, side: int, step: int, pad: int
    ) -> str:
        depth = inputs * side * side
        weights = self.weight(depth, outputs, inputs, side, side)
        bias = self.weight(depth, outputs)
        return self.node("Conv", x, weights, bias, strides=[step] * 2, pads=[pad] * 4)

    def norm(self, x: str, width: int) -> str:
        scale = self.constant(1 + self.noise(width) / 10)
        return self.node("LayerNormalization", x, scale, self.weight(width, width))

    def attention(self, *operands: str) -> str:
        return self.node(
            "MultiHeadAttention", *operands, num_heads=12, domain="com.microsoft"
        )

    def reshape(self, x: str, *shape: int) -> str:
        return self.node("Reshape", x, self.constant(np.array(shape)))

    def layer(self, x: str, width: int, past: np.ndarray | None = None) -> str:
        queries, *pair = (self.dense(x, width, width) for _ in range(3))
        if past is not None:
            pair = [self.node("Concat", self.input(past), it, axis=1) for it in pair]
        mixed = self.dense(self.attention(queries, *pair), width, width)
        x = self.norm(self.node("Add", x, mixed), width)
        hidden = self.node("Gelu", self.dense(x, width, 4 * width))
        output = self.dense(hidden, 4 * width, width)
        return self.norm(self.node("Add", x, output), width)

    def finish(self, y: str) -> onnx.ModelProto:
        inputs = [
            helper.make_tensor_value_info(
                name, helper.np_dtype_to_tensor_dtype(it.dtype), it.shape
            )
            for name, it in self.inputs.items()
        ]
        outputs = [helper.make_tensor_value_info(y, TensorProto.FLOAT, None)]
        graph = helper.make_graph(self.nodes, "seeded", inputs, outputs, self.weights)
        opsets = [helper.make_opsetid("", 20), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def embedded(graph: Graph, words: int, width: int, *shape: int) -> str:
    tokens = graph.input(graph.random.integers(0, words, shape))
    return graph.node("Gather", graph.weight(1, words, width), tokens)


def minilm(batch: int, graph: Graph) -> str:
    x = embedded(graph, 30522, 384, batch, 128)
    for _ in range(6):
        x = graph.layer(x, 384)
    return x


def vit_base(batch: int, graph: Graph) -> str:
    x = graph.conv(graph.input(graph.noise(batch, 3, 224, 224)), 3, 768, 16, 16, 0)
    x = graph.node("Transpose", graph.reshape(x, batch, 768, 196), perm=[0, 2, 1])
    for _ in range(12):
        x = graph.layer(x, 768)
    first = graph.node("Gather", x, graph.constant(np.array(0)), axis=1)
    return graph.dense(first, 768, 1000)


def resnet50(batch: int, graph: Graph) -> str:
    x = graph.conv(graph.input(graph.noise(batch, 3, 224, 224)), 3, 64, 7, 2, 3)
    window = {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1] * 4}
    x, inputs = graph.node("MaxPool", graph.node("Relu", x), **window), 64
    for width, blocks in [(64, 3), (128, 4), (256, 6), (512, 3)]:
        for block in range(blocks):
            step = 2 if block == 0 and width > 64 else 1
            y = graph.node("Relu", graph.conv(x, inputs, width, 1, 1, 0))
            y = graph.node("Relu", graph.conv(y, width, width, 3, step, 1))
            y = graph.conv(y, width, 4 * width, 1, 1, 0)
            x = x if block else graph.conv(x, inputs, 4 * width, 1, step, 0)
            x, inputs = graph.node("Relu", graph.node("Add", x, y)), 4 * width
    pooled = graph.reshape(graph.node("GlobalAveragePool", x), batch, 2048)
    return graph.dense(pooled, 2048, 1000)


def decoder(graph: Graph) -> str:
    """One token of DistilGPT-2, after 127."""
    x = embedded(graph, 50257, 768, 1, 1)
    for _ in range(6):
        x = graph.layer(x, 768, past=graph.noise(1, 127, 768))
    return graph.dense(x, 768, 50257)


def stack(
    shape: list[int], flops: int, layer: Callable[[Graph, str], str], graph: Graph
) -> str:
    """Layers that keep their shape, with `flops` for each element. Few numbers cross the bus."""
    x = graph.input(graph.noise(1, *shape[1:]))
    x = graph.node("Mul", x, graph.weight(1, shape[0], *[1] * (len(shape) - 1)))
    for _ in range(KERNEL_REPEATS):
        x = layer(graph, x)
    graph.flops = KERNEL_REPEATS * flops * int(np.prod(shape))
    return graph.node("Gather", x, graph.constant(np.array(0)), axis=0)


CASES: dict[str, Callable[[Graph], str]] = {
    **{
        f"{model.__name__}-{batch}": partial(model, batch)
        for model in (minilm, resnet50, vit_base)
        for batch in (1, 32)
    },
    "decoder": decoder,
    "small-network": partial(
        stack, [1, 16, 16, 16], 18 * 16, lambda it, x: it.conv(x, 16, 16, 3, 1, 1)
    ),
    "product": partial(
        stack, [32, 128, 1024], 2048, lambda it, x: it.dense(x, 1024, 1024)
    ),
    "row-product": partial(
        stack, [1, 4096], 8192, lambda it, x: it.dense(x, 4096, 4096)
    ),
    "convolution": partial(
        stack, [32, 128, 28, 28], 18 * 128, lambda it, x: it.conv(x, 128, 128, 3, 1, 1)
    ),
    "attention": partial(
        stack, [32, 256, 768], 4 * 256, lambda it, x: it.attention(x, x, x)
    ),
    "layer-norm": partial(stack, [128, 128, 768], 8, lambda it, x: it.norm(x, 768)),
}
