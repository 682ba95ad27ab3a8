"""Tokens a second beside ONNX Runtime and llama.cpp, each set up as it runs fastest.

pip install crates/tenrun-py
python benches/generation.py LLAMA_BENCH THREADS MODEL.onnx...

Each model is a decoder with a cache, as Optimum or onnxruntime-genai write one. Of an
encoder-decoder, give decoder_with_past_model.onnx. llama.cpp takes part if the same weights lie
beside the model as MODEL.gguf. LLAMA_BENCH is its benchmark, built for this CPU.
"""

import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import tenrun
from peers import Inputs, onnxruntime_session

ROUNDS = int(os.environ.get("ROUNDS", "3"))
PAST = "past_key_values."
ENCODED_TOKENS = 64
# For the exports of onnxruntime-genai, which leave it open.
HEAD_DEPTH = 64


@dataclass
class Phase:
    name: str
    context: int = 0
    calls: int = 32
    tokens_per_call: int = 1
    batch: int = 1
    passes_cache: bool = False


PHASES = [
    Phase("prompt of 512", calls=1, tokens_per_call=512),
    Phase("token at 0"),
    Phase("token at 1,024", context=1024),
    Phase("8 sequences", batch=8),
    Phase("token at 1,024, through `run`", context=1024, passes_cache=True),
]


class Ports:
    """What a decoder takes."""

    def __init__(self, session: Any) -> None:
        self.inputs = {it.name: it for it in session.get_inputs()}
        self.outputs = [it.name for it in session.get_outputs()]
        pasts = {it: it.replace("present.", PAST) for it in self.outputs}
        self.carried = {out: past for out, past in pasts.items() if past in self.inputs}
        self.has_encoder = "encoder_attention_mask" in self.inputs

    def caches(self, batch: int, length: int) -> Inputs:
        def cache(port: Any) -> np.ndarray:
            tokens = length if port.name in self.carried.values() else ENCODED_TOKENS
            dtype = np.float16 if "float16" in port.type else np.float32
            depth = port.shape[3] if isinstance(port.shape[3], int) else HEAD_DEPTH
            return np.full((batch, port.shape[1], tokens, depth), 0.1, dtype)

        return {name: cache(it) for name, it in self.inputs.items() if PAST in name}

    def step(self, batch: int, start: int, count: int) -> Inputs:
        positions = np.tile(np.arange(start, start + count), (batch, 1))
        known = {
            "input_ids": positions,
            "position_ids": positions,
            "cache_position": positions[0],
            "attention_mask": np.ones((batch, start + count), np.int64),
            "encoder_attention_mask": np.ones((batch, ENCODED_TOKENS), np.int64),
        }
        return {name: it for name, it in known.items() if name in self.inputs}


class Carried:
    """tenrun, whose runner carries each cache into the next call."""

    def __init__(self, model: tenrun.Model, ports: Ports, phase: Phase) -> None:
        self.runner = model.runner()
        for name, cache in ports.caches(phase.batch, phase.context).items():
            self.runner.set_input(name, cache)
        for present, past in ports.carried.items():
            self.runner.carry(present, past)

    def call(self, inputs: Inputs) -> None:
        for name, value in inputs.items():
            self.runner.set_input(name, value)
        self.runner.invoke()


class Bound:
    """ONNX Runtime, whose GroupQueryAttention writes in place if one buffer is past and present."""

    def __init__(self, session: Any, ports: Ports, phase: Phase) -> None:
        self.session, self.binding = session, session.io_binding()
        longest = phase.context + 1 + phase.calls * phase.tokens_per_call
        self.buffers = ports.caches(phase.batch, longest)
        for present, past in ports.carried.items():
            value = onnxruntime.OrtValue.ortvalue_from_numpy(self.buffers[past])
            self.binding.bind_ortvalue_input(past, value)
            self.binding.bind_ortvalue_output(present, value)

    def call(self, inputs: Inputs) -> None:
        for name, value in inputs.items():
            self.binding.bind_cpu_input(name, value)
        self.binding.bind_output("logits")
        self.session.run_with_iobinding(self.binding)


class Passed:
    """Either runtime's session, whose caller passes each cache back."""

    def __init__(self, session: Any, ports: Ports, phase: Phase) -> None:
        self.session, self.ports = session, ports
        self.caches = ports.caches(phase.batch, phase.context)

    def call(self, inputs: Inputs) -> None:
        results = self.session.run(None, inputs | self.caches)
        for name, result in zip(self.ports.outputs, results, strict=True):
            if name in self.ports.carried:
                self.caches[self.ports.carried[name]] = result


def onnx_rate(decoder: Carried | Bound | Passed, ports: Ports, phase: Phase) -> float:
    start, count = phase.context, phase.tokens_per_call
    if count == 1:  # the first call puts the given cache into the runtime's own memory
        decoder.call(ports.step(phase.batch, start, 1))
        start += 1
    began = time.perf_counter()
    for call in range(phase.calls):
        decoder.call(ports.step(phase.batch, start + call * count, count))
    return phase.batch * phase.calls * count / (time.perf_counter() - began)


def llama_rate(bench: str, model: Path, threads: int, phase: Phase) -> float:
    """The better of flash attention on and off.

    llama-bench has one sequence, so a batch is as many tokens of it in one call. That is less work.
    """
    if phase.passes_cache or not model.exists():
        return 0.0
    at_once = phase.batch * phase.tokens_per_call
    options = {
        "--model": model,
        "--threads": threads,
        "--n-depth": phase.context,
        "--n-prompt": at_once if at_once > 1 else 0,
        "--n-gen": 0 if at_once > 1 else phase.calls,
        "--flash-attn": "0,1",
        "--repetitions": phase.calls if phase.batch > 1 else 1,
        "--output": "json",
    }
    command = [bench, *(str(word) for pair in options.items() for word in pair)]
    report = subprocess.run(command, capture_output=True, check=True).stdout
    return max(float(run["avg_ts"]) for run in json.loads(report))


def memory_bandwidth(threads: int) -> float:
    """The gigabytes a second at which the threads scan an array that no cache holds."""
    parts, seconds = np.ones((threads, 1 << 27), np.float32), []
    with ThreadPoolExecutor(threads) as pool:
        for _ in range(20):
            start = time.perf_counter()
            list(pool.map(np.max, parts))
            seconds.append(time.perf_counter() - start)
    return parts.nbytes / min(seconds) / 1e9


def race(bench: str, threads: int, path: Path) -> None:
    theirs, options = onnxruntime_session(str(path), threads), tenrun.SessionOptions()
    options.intra_op_num_threads = threads
    ours = tenrun.InferenceSession(path, options)
    model, ports = tenrun.Model(path, threads=threads), Ports(theirs)
    nodes = onnx.load(path, load_external_data=False).graph.node
    can_bind = any(it.op_type == "GroupQueryAttention" for it in nodes)

    def rates(phase: Phase) -> list[float]:
        is_bound = can_bind and not phase.passes_cache
        decoders: list[Carried | Bound | Passed] = [
            Passed(ours, ports, phase)
            if phase.passes_cache
            else Carried(model, ports, phase),
            Bound(theirs, ports, phase) if is_bound else Passed(theirs, ports, phase),
        ]
        own = [onnx_rate(decoder, ports, phase) for decoder in decoders]
        return [*own, llama_rate(bench, path.with_suffix(".gguf"), threads, phase)]

    for phase in PHASES:
        if ports.has_encoder and phase.tokens_per_call > 1:
            continue
        best = np.max([rates(phase) for _ in range(ROUNDS)], axis=0)
        cells = " | ".join(f"{rate:.1f}" if rate else "" for rate in best)
        ratio = f"**{max(best[1:]) / best[0]:.2f}**"
        name = f"{path.parent.name}/{path.stem}"
        print(f"| {name} | {phase.name} | {cells} | {ratio} |", flush=True)


def main(bench: str, threads: str, *models: str) -> None:
    print(f"memory bandwidth: {memory_bandwidth(int(threads)):.1f} GB/s")
    for model in models:
        race(bench, int(threads), Path(model))


if __name__ == "__main__":
    main(*sys.argv[1:])
