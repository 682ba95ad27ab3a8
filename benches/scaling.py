"""Shows how tenrun and ONNX Runtime gain from threads, on models that it makes itself.

python benches/scaling.py [CASE...]

It needs no network. It doubles the threads up to the number of CPUs that it may use, and fails if more
threads were ever clearly slower than fewer.
"""

import os
import sys
import tempfile
from itertools import accumulate
from pathlib import Path

import numpy as np
import onnx
from cases import Case
from seeded_models import CASES, Graph

ROUNDS, SECONDS, NOISE = 3, 0.5, 1.05
USUAL = ["small-network", "minilm-1", "resnet50-1", "vit_base-1", "decoder"]


def save(name: str, folder: Path) -> Case:
    graph = Graph()
    onnx.save(graph.finish(CASES[name](graph)), folder / "model.onnx")
    np.savez(folder / "inputs.npz", allow_pickle=False, **graph.inputs)
    return Case(folder)


def best_ms(case: Case, counts: list[int]) -> list[list[float]]:
    """tenrun's times for each count of threads, and then ONNX Runtime's."""
    rounds = [
        [
            [case.measure(runtime, count, SECONDS)["median_ms"] for count in counts]
            for runtime in ("tenrun", "ONNX Runtime")
        ]
        for _ in range(ROUNDS)
    ]
    return list(np.min(rounds, axis=0).tolist())


def main(*names: str) -> int:
    cpus = len(os.sched_getaffinity(0))
    counts = sorted({cpus, *(2**it for it in range(cpus.bit_length()))})
    print("| Case | Threads | tenrun, ms | Gain | ONNX Runtime, ms | Gain | Ratio |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    has_slowed = False
    for name in names or USUAL:
        with tempfile.TemporaryDirectory() as folder:
            ours, theirs = best_ms(save(name, Path(folder)), counts)
        for at, count in enumerate(counts):
            cells = [f"{it[at]:.3g} | {it[0] / it[at]:.2f}" for it in (ours, theirs)]
            ratio = f"**{ours[at] / theirs[at]:.2f}**"
            print(f"| {name} | {count} | {' | '.join(cells)} | {ratio} |", flush=True)
        bests = zip(ours, accumulate(ours, min), strict=True)
        has_slowed |= any(ms > NOISE * best for ms, best in bests)
    return int(has_slowed)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
