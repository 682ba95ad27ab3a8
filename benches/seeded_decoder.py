"""Writes a decoder with seeded 4-bit weights, as ONNX and as GGUF, for `generation.py`.

python benches/seeded_decoder.py FOLDER

It has the sizes of TinyLlama, with 1.1 billion weights. The ONNX graph is in ONNX Runtime's fused
form and gives the last token's logits, as llama.cpp does. The two files have weights of the same
sizes and spread, but not the same weights: they are for timing.
"""

import sys
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

LAYERS, WIDTH, HIDDEN, WORDS, POSITIONS = 22, 2048, 5632, 32000, 2048
HEADS, SHARED_HEADS, DEPTH, BLOCK = 32, 4, 64, 32
RANDOM = np.random.default_rng(0)


def blocks(columns: int, depth: int) -> tuple[np.ndarray, np.ndarray]:
    """Packed levels, and float16 scales that keep a product as large as its input."""
    shape = (columns, depth // BLOCK)
    levels = RANDOM.integers(0, 256, (*shape, BLOCK // 2), np.uint8)
    scales = RANDOM.choice([-1, 1], shape) * RANDOM.uniform(0.1, 0.3, shape)
    return levels, (scales / np.sqrt(depth)).astype(np.float16)


def write_gguf(path: Path) -> None:
    out = gguf.GGUFWriter(path, "llama")
    out.add_block_count(LAYERS)
    out.add_context_length(POSITIONS)
    out.add_embedding_length(WIDTH)
    out.add_feed_forward_length(HIDDEN)
    out.add_head_count(HEADS)
    out.add_head_count_kv(SHARED_HEADS)
    out.add_layer_norm_rms_eps(1e-5)
    out.add_tokenizer_model("none")
    out.add_vocab_size(WORDS)
    layer = {
        "attn_q": (WIDTH, WIDTH),
        "attn_k": (SHARED_HEADS * DEPTH, WIDTH),
        "attn_v": (SHARED_HEADS * DEPTH, WIDTH),
        "attn_output": (WIDTH, WIDTH),
        "ffn_gate": (HIDDEN, WIDTH),
        "ffn_up": (HIDDEN, WIDTH),
        "ffn_down": (WIDTH, HIDDEN),
    }
    matrices = {
        f"blk.{at}.{name}": layer[name] for at in range(LAYERS) for name in layer
    }
    matrices |= dict.fromkeys(["token_embd", "output"], (WORDS, WIDTH))
    for name, (columns, depth) in matrices.items():
        levels, scales = blocks(columns, depth)
        stored = np.concatenate([scales[..., None].view(np.uint8), levels], -1)
        kind = gguf.GGMLQuantizationType.Q4_0
        out.add_tensor(f"{name}.weight", stored.reshape(columns, -1), raw_dtype=kind)
    norms = [f"blk.{at}.{it}" for at in range(LAYERS) for it in ("attn", "ffn")]
    for name in [*norms, "output"]:
        out.add_tensor(f"{name}_norm.weight", np.ones(WIDTH, np.float32))
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()


class Graph:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def constant(self, value: Any) -> str:
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def add(self, kind: str, *inputs: str, also: Any = (), **attributes: Any) -> str:
        name = f"value{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [name, *also], **attributes))
        return name

    def fused(self, kind: str, *inputs: str, **attributes: Any) -> str:
        return self.add(kind, *inputs, domain="com.microsoft", **attributes)

    def dense(self, x: str, columns: int, depth: int = WIDTH) -> str:
        levels, scales = blocks(columns, depth)
        weights = self.constant(levels), self.constant(scales.astype(np.float32))
        sizes = {"K": depth, "N": columns, "bits": 4, "block_size": BLOCK}
        return self.fused("MatMulNBits", x, *weights, accuracy_level=4, **sizes)


def write_onnx(path: Path) -> None:
    graph, port = Graph(), helper.make_tensor_value_info
    inputs = [
        port("input_ids", TensorProto.INT64, ["batch", "sequence"]),
        port("attention_mask", TensorProto.INT64, ["batch", "total"]),
    ]
    outputs = [port("logits", TensorProto.FLOAT, ["batch", 1, WORDS])]
    one, gain = graph.constant([1]), graph.constant(np.ones(WIDTH, np.float32))
    lengths = graph.add("ReduceSum", "attention_mask", one, keepdims=0)
    total = graph.add("Gather", graph.add("Shape", "attention_mask"), graph.constant(1))
    sizes = graph.add("Sub", lengths, one), total
    angles = np.outer(np.arange(POSITIONS), 1e4 ** -(np.arange(0, DEPTH, 2) / DEPTH))
    shared = [
        *(graph.add("Cast", it, to=TensorProto.INT32) for it in sizes),
        *(graph.constant(it(angles).astype(np.float32)) for it in (np.cos, np.sin)),
    ]

    def add_and_normalize(stream: str, change: str) -> tuple[str, str]:
        added = f"sum{len(graph.nodes)}"
        kind, also = "SkipSimplifiedLayerNormalization", ["", "", added]
        return added, graph.fused(kind, stream, change, gain, also=also, epsilon=1e-5)

    table = graph.constant(RANDOM.standard_normal((WORDS, WIDTH), np.float32))
    stream = graph.add("Gather", table, "input_ids")
    x = graph.add("SimplifiedLayerNormalization", stream, gain, epsilon=1e-5, axis=-1)
    for layer in range(LAYERS):
        past = [f"past_key_values.{layer}.{it}" for it in ("key", "value")]
        present = [f"present.{layer}.{it}" for it in ("key", "value")]
        for ports, names, length in (inputs, past, "past"), (outputs, present, "total"):
            shape: list[str | int] = ["batch", SHARED_HEADS, length, DEPTH]
            ports.extend(port(name, TensorProto.FLOAT, shape) for name in names)
        x = graph.dense(x, (HEADS + 2 * SHARED_HEADS) * DEPTH)
        heads = {"num_heads": HEADS, "kv_num_heads": SHARED_HEADS, "do_rotary": 1}
        operands = x, "", "", *past, *shared
        x = graph.fused("GroupQueryAttention", *operands, also=present, **heads)
        stream, x = add_and_normalize(stream, graph.dense(x, WIDTH))
        gate, up = graph.dense(x, HIDDEN), graph.dense(x, HIDDEN)
        x = graph.add("Mul", graph.add("Mul", gate, graph.add("Sigmoid", gate)), up)
        stream, x = add_and_normalize(stream, graph.dense(x, WIDTH, HIDDEN))
    graph.dense(graph.add("Gather", x, graph.constant([-1]), axis=1), WORDS)
    graph.nodes[-1].output[0] = "logits"

    body = helper.make_graph(graph.nodes, "decoder", inputs, outputs, graph.constants)
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    onnx.save(helper.make_model(body, opset_imports=opsets, ir_version=10), path)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    write_gguf(folder / "q4.gguf")
    write_onnx(folder / "q4.onnx")
