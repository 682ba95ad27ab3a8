"""Times models and single kernels on a GPU, beside ONNX Runtime's WebGPU provider and PyTorch's CUDA.

python benches/gpu.py TENRUN [CASE...]

It needs NumPy and onnx, and no network. A peer that is not installed, or finds no GPU, gets a blank.
Each time includes sending the inputs and fetching the output, and every answer is checked against
tenrun's on the CPU.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from peers import Inputs, seconds_of
from seeded_models import CASES, Graph

SECONDS = 2
Run = Callable[[], np.ndarray]


def webgpu(path: Path, inputs: Inputs) -> Run | None:
    if not find_spec("onnxruntime_ep_webgpu"):
        return None
    import onnxruntime
    import onnxruntime_ep_webgpu as provider

    def devices() -> list[Any]:
        name = provider.get_ep_name()
        return [it for it in onnxruntime.get_ep_devices() if it.ep_name == name]

    if not devices():
        library = provider.get_library_path()
        onnxruntime.register_execution_provider_library(path.parent.name, library)
    if not devices():
        return None
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.add_provider_for_devices(devices()[:1], {})
    session = onnxruntime.InferenceSession(path, options, enable_fallback=False)
    return lambda: np.asarray(session.run(None, inputs)[0])


def pytorch(path: Path, inputs: Inputs, device: str = "cuda") -> Run | None:
    if not find_spec("torch"):
        return None
    import torch
    from torch.nn import functional

    if device == "cuda" and not torch.cuda.is_available():
        return None
    # These would multiply in 19 bits.
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True

    def attend(*operands: Any, num_heads: int) -> Any:
        heads = [it.unflatten(2, (num_heads, -1)).transpose(1, 2) for it in operands]
        mixed = functional.scaled_dot_product_attention(*heads)
        return mixed.transpose(1, 2).flatten(2)

    operators: dict[str, Callable[..., Any]] = {
        "Add": torch.add,
        "Mul": torch.mul,
        "MatMul": torch.matmul,
        "Relu": torch.relu,
        "Gelu": functional.gelu,
        "Reshape": torch.reshape,
        "MultiHeadAttention": attend,
        "Concat": lambda *parts, axis: torch.cat(parts, axis),
        "Transpose": lambda x, perm: x.permute(perm),
        "Gather": lambda x, at, axis=0: x[(slice(None),) * axis + (at,)],
        "GlobalAveragePool": lambda x: x.mean((2, 3)),
        "LayerNormalization": lambda x, *rest: functional.layer_norm(
            x, x.shape[-1:], *rest
        ),
        "Conv": lambda *operands, strides, pads: functional.conv2d(
            *operands, strides, pads[:2]
        ),
        "MaxPool": lambda x, kernel_shape, strides, pads: functional.max_pool2d(
            x, kernel_shape, strides, pads[:2]
        ),
    }
    graph = onnx.load(path).graph
    arrays = {it.name: numpy_helper.to_array(it) for it in graph.initializer}
    values = {
        name: it.tolist() if it.dtype == np.int64 else torch.tensor(it, device=device)
        for name, it in arrays.items()
    }
    steps = [
        (node, {it.name: helper.get_attribute_value(it) for it in node.attribute})
        for node in graph.node
    ]

    def run() -> np.ndarray:
        values.update({n: torch.from_numpy(it).to(device) for n, it in inputs.items()})
        for node, attributes in steps:
            operands = [values[name] for name in node.input]
            values[node.output[0]] = operators[node.op_type](*operands, **attributes)
        return np.asarray(values[graph.output[0].name].cpu())

    return run


def median_ms(run: Run) -> float:
    run()
    times, end = list[float](), time.perf_counter() + SECONDS
    while len(times) < 3 or time.perf_counter() < end:
        times.append(seconds_of(run))
    return 1000 * statistics.median(times)


def complaint(who: str, actual: np.ndarray, expected: np.ndarray) -> str:
    error = np.abs(actual - expected).max() / np.abs(expected).max()
    return "" if error < 1e-3 else f"{who} is off by {error:.1e} of the largest output"


def race(binary: str, name: str, folder: Path) -> None:
    graph, path, given = Graph(), folder / "model.onnx", folder / "inputs.npz"
    onnx.save(graph.finish(CASES[name](graph)), path)
    np.savez(given, allow_pickle=False, **graph.inputs)

    def tenrun(verb: str, device: str, *flags: str | Path) -> bytes:
        words = [binary, verb, path, "--inputs", given, "--device", device, *flags]
        return subprocess.check_output(words)

    def answer(device: str) -> np.ndarray:
        tenrun("run", device, "--output", folder / "outputs.npz")
        with np.load(folder / "outputs.npz") as outputs:
            return np.asarray(outputs[outputs.files[0]])

    expected = answer("cpu")
    if wrong := complaint("tenrun", answer("gpu"), expected):
        sys.exit(f"{name}: {wrong}")
    ours = json.loads(tenrun("bench", "gpu", "--json", "--seconds", str(SECONDS)))
    times = [ours["median_ms"]]
    for peer in (webgpu, pytorch):
        run = peer(path, graph.inputs)
        if run and (wrong := complaint(peer.__name__, run(), expected)):
            print(f"{name}: {wrong}", file=sys.stderr)
        times.append(median_ms(run) if run else 0)

    def cell(ms: float) -> str:
        rate = f" ({graph.flops / ms / 1e6:,.0f} GFLOP/s)" if ms and graph.flops else ""
        return f"{ms:.2f}{rate}" if ms else ""

    ratios = [f"{times[0] / ms:.2f}" if ms else "" for ms in times[1:]]
    cells = [name, str(ours["dispatches"]), *map(cell, times), *ratios]
    print(f"| {' | '.join(cells)} |", flush=True)


def main(binary: str, *names: str) -> None:
    subprocess.run([binary, "devices"], check=True)
    print(
        "| Case | Dispatches | tenrun, ms | WebGPU | CUDA | Over WebGPU | Over CUDA |"
    )
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name in names or CASES:
        with tempfile.TemporaryDirectory() as folder:
            race(binary, name, Path(folder))


if __name__ == "__main__":
    main(*sys.argv[1:])
