"""Times another runtime on one model. Each gets a process of its own, free of the others' threads.

python benches/peers.py PEER MODEL INPUTS.npz THREADS SECONDS
"""

import json
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

Inputs = dict[str, Any]
Run = Callable[[], object]


def onnxruntime_session(model: str, threads: int) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 4
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


def onnxruntime(model: str, inputs: Inputs, threads: int) -> Run:
    session = onnxruntime_session(model, threads)
    return lambda: session.run(None, inputs)


def openvino(model: str, inputs: Inputs, threads: int, exact: bool = True) -> Run:
    import openvino

    core = openvino.Core()
    graph = core.read_model(model)
    if len(inputs) == 1:
        inputs = {graph.input().any_name: value for value in inputs.values()}
    graph.reshape({name: list(value.shape) for name, value in inputs.items()})
    # It would otherwise compute in bfloat16, where the CPU has that.
    precision = {"INFERENCE_PRECISION_HINT": "f32"} if exact else {}
    settings = {"INFERENCE_NUM_THREADS": threads, **precision}
    request = core.compile_model(graph, "CPU", settings).create_infer_request()
    return lambda: request.infer(inputs, share_inputs=True, share_outputs=True)


def litert(model: str, inputs: Inputs, threads: int) -> Run:
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(model, num_threads=threads)
    places = {it["name"]: it["index"] for it in interpreter.get_input_details()}
    if interpreter.get_signature_list():
        aliases = interpreter.get_signature_runner().get_input_details()
        places = {alias: it["index"] for alias, it in aliases.items()}
    for name, value in inputs.items():
        interpreter.resize_tensor_input(places[name], value.shape)
    interpreter.allocate_tensors()
    outputs = [it["index"] for it in interpreter.get_output_details()]

    def run() -> object:
        for name, value in inputs.items():
            interpreter.set_tensor(places[name], value)
        interpreter.invoke()
        return [interpreter.get_tensor(place) for place in outputs]

    return run


PEERS: dict[str, Callable[[str, Inputs, int], Run]] = {
    "ONNX Runtime": onnxruntime,
    "OpenVINO": openvino,
    "OpenVINO's default": partial(openvino, exact=False),
    "LiteRT": litert,
}


def seconds_of(run: Run) -> float:
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def main(peer: str, model: str, inputs: str, threads: str, seconds: str) -> None:
    arrays = dict(np.load(inputs))
    if peer == "ONNX Runtime":
        __import__("onnxruntime")  # Python's import is no part of its start-up.
    start = time.perf_counter()
    run = PEERS[peer](model, arrays, int(threads))
    loading = time.perf_counter() - start
    run()
    first = time.perf_counter() - start
    times = [seconds_of(run) for _ in range(5)]
    end = time.perf_counter() + float(seconds)
    while time.perf_counter() < end:
        times.append(seconds_of(run))
    figures = {"load": loading, "start": first, "median": statistics.median(times)}
    print(json.dumps({f"{name}_ms": 1e3 * it for name, it in figures.items()}))


if __name__ == "__main__":
    main(*sys.argv[1:])
