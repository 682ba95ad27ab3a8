"""Tokens a second beside ONNX Runtime and llama.cpp, each set up as it runs fastest.

pip install crates/tenrun-py
python benches/generation.py LLAMA_BENCH THREADS MODEL.onnx...

Each model is a decoder with GroupQueryAttention and a float32 cache, and has the same weights
beside it as MODEL.gguf. LLAMA_BENCH is llama.cpp's benchmark, built for this CPU.
"""

import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import tenrun
from peers import Inputs, onnxruntime_session

ROUNDS = 3
PAST = "past_key_values."


@dataclass
class Phase:
    name: str
    context: int
    calls: int
    tokens_per_call: int


PHASES = [
    Phase("prompt of 512", 0, 1, 512),
    Phase("token at 0", 0, 64, 1),
    Phase("token at 1,024", 1024, 64, 1),
]
LONGEST = max(it.context + it.calls * it.tokens_per_call for it in PHASES)


def present(past: str) -> str:
    return past.replace(PAST, "present.")


class Carried:
    """tenrun, whose runner carries each cache into the next call."""

    def __init__(self, model: Path, threads: int, caches: list[Any]) -> None:
        self.runner = tenrun.Model(model, threads=threads).runner()
        for cache in caches:
            self.runner.resize_input(cache.name, [1, cache.shape[1], 0, cache.shape[3]])
            self.runner.carry(present(cache.name), cache.name)

    def call(self, inputs: Inputs, is_first: bool) -> None:
        if is_first:
            self.runner.reset()
        for name, value in inputs.items():
            self.runner.set_input(name, value)
        self.runner.invoke()


class Bound:
    """ONNX Runtime, which writes each cache in place if one buffer is its input and output."""

    def __init__(self, session: Any, caches: list[Any]) -> None:
        self.session, self.binding = session, session.io_binding()
        self.binding.bind_output("logits")
        self.buffers = [
            np.zeros((1, it.shape[1], LONGEST, it.shape[3]), np.float32)
            for it in caches
        ]
        for cache, buffer in zip(caches, self.buffers, strict=True):
            value = onnxruntime.OrtValue.ortvalue_from_numpy(buffer)
            self.binding.bind_ortvalue_input(cache.name, value)
            self.binding.bind_ortvalue_output(present(cache.name), value)

    def call(self, inputs: Inputs, is_first: bool) -> None:
        for name, value in inputs.items():
            self.binding.bind_cpu_input(name, value)
        self.session.run_with_iobinding(self.binding)


def onnx_rate(decoder: Carried | Bound, phase: Phase) -> float:
    def advance(start: int, count: int) -> None:
        inputs = {
            "input_ids": np.arange(start, start + count)[None],
            "attention_mask": np.ones((1, start + count), np.int64),
        }
        decoder.call(inputs, is_first=start == 0)

    if phase.context:
        advance(0, phase.context)
    began = time.perf_counter()
    for call in range(phase.calls):
        advance(phase.context + call * phase.tokens_per_call, phase.tokens_per_call)
    return phase.calls * phase.tokens_per_call / (time.perf_counter() - began)


def llama_rate(bench: str, model: Path, threads: int, phase: Phase) -> float:
    """The better of flash attention on and off."""
    is_prompt = phase.tokens_per_call > 1
    options = {
        "--model": model.with_suffix(".gguf"),
        "--threads": threads,
        "--n-depth": phase.context,
        "--n-prompt": phase.tokens_per_call if is_prompt else 0,
        "--n-gen": 0 if is_prompt else phase.calls,
        "--flash-attn": "0,1",
        "--repetitions": 1,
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


def race(bench: str, threads: int, model: Path) -> None:
    session = onnxruntime_session(str(model), threads)
    caches = [it for it in session.get_inputs() if it.name.startswith(PAST)]
    decoders: list[Carried | Bound] = [
        Carried(model, threads, caches),
        Bound(session, caches),
    ]
    for phase in PHASES:
        rounds = [
            [
                *(onnx_rate(decoder, phase) for decoder in decoders),
                llama_rate(bench, model, threads, phase),
            ]
            for _ in range(ROUNDS)
        ]
        ours, *peers = np.max(rounds, axis=0)
        rates = " | ".join(f"{rate:.0f}" for rate in [ours, *peers])
        ratio = f"**{max(peers) / ours:.2f}**"
        print(f"| {model.stem} | {phase.name} | {rates} | {ratio} |", flush=True)


def main(bench: str, threads: str, *models: str) -> None:
    print(f"memory bandwidth: {memory_bandwidth(int(threads)):.1f} GB/s")
    for model in models:
        race(bench, int(threads), Path(model))


if __name__ == "__main__":
    main(*sys.argv[1:])
