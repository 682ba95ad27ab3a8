"""What a call from Python costs, over ONNX Runtime's, on models that do next to nothing.

pip install ./crates/tenrun-py && python benches/boundary.py
"""

import timeit
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import onnx.parser
import onnxruntime
import tenrun

HEADER = '<ir_version: 9, opset_import: ["": 18, "ai.onnx.ml": 3]> main'
ZIP_MAP = """(float[n, 3] x) => (seq(map({0}, float)) y)
    {{ y = ai.onnx.ml.ZipMap<classlabels_{0}s = {1}>(x) }}"""
UNWANTED = """(float[n, n] x) => (float[n, n] y, float[n, n] unwanted)
    { y = Relu(x) unwanted = MatMul(x, x) }"""
MEAN = "(float[1, 3, h, w] x) => (float[1, 3, 1, 1] y) { y = GlobalAveragePool(x) }"

random = np.random.default_rng(0)
ROWS, PICTURE = (
    random.random((1000, 3), np.float32),
    random.random((1, 3, 224, 224)) * 255,
)
CASES: dict[str, tuple[str, Any]] = {
    "ZipMap of 1,000 rows, by number": (ZIP_MAP.format("int64", "[0, 1, 2]"), ROWS),
    "ZipMap of 1,000 rows, by name": (
        ZIP_MAP.format("string", '["a", "b", "c"]'),
        ROWS,
    ),
    "One output of two": (UNWANTED, random.random((256, 256), np.float32)),
    "A uint8 picture": (MEAN, PICTURE.astype(np.uint8)),
    "A float64 picture": (MEAN, PICTURE),
    "A float32 picture": (MEAN, PICTURE.astype(np.float32)),
    "A call alone": (MEAN, np.ones((1, 3, 1, 1), np.float32)),
}


def call(runtime: Any, graph: str, x: Any) -> Callable[[], object]:
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1
    model = onnx.parser.parse_model(f"{HEADER} {graph}").SerializeToString()
    run = partial(runtime.InferenceSession(model, options).run, ["y"])
    if runtime is tenrun:
        return lambda: run({"x": x})
    # ONNX Runtime leaves converting to its caller.
    return lambda: run({"x": x.astype(np.float32, copy=False)})


def main() -> None:
    print("| Case | tenrun, µs | ONNX Runtime, µs | Ratio |\n|---|--:|--:|--:|")
    for name, (graph, x) in CASES.items():
        calls = [call(runtime, graph, x) for runtime in (tenrun, onnxruntime)]
        rounds = [
            [timeit.timeit(it, number=200) / 200 for it in calls] for _ in range(9)
        ]
        ours, theirs = np.min(rounds, 0) * 1e6
        print(f"| {name} | {ours:.1f} | {theirs:.1f} | {ours / theirs:.2f} |")


if __name__ == "__main__":
    main()
