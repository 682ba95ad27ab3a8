"""Races one-operator models against ONNX Runtime and LiteRT, and checks that the answers agree.

python benches/operators [--threads N] [PATTERN...]

A pattern such as 'onnx/Gather*' or '*int64*' picks cases by name.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from fnmatch import fnmatchcase
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

sys.path.append(str(Path(__file__).parents[1]))
sys.path.append(str(Path(__file__).parents[2] / "fixtures/tflite"))

import onnx_cases
import peers
import tflite_cases
from cases import TENRUN
from contest import Contest

MOST_ROUNDS, SECONDS, GOAL = 6, 0.03, 1.5
PEERS = {"onnx": peers.onnxruntime, "tflite": peers.litert}


def median_ms(run: peers.Run) -> float:
    times = [peers.seconds_of(run) for _ in range(3)]
    end = time.perf_counter() + SECONDS
    while time.perf_counter() < end:
        times.append(peers.seconds_of(run))
    return 1e3 * float(statistics.median(times))


def is_settled(times: list[float]) -> bool:
    """Whether the two best are within 5%, which a busy moment seldom leaves them."""
    return len(times) > 1 and sorted(times)[1] <= 1.05 * min(times)


def agree(ours: Any, theirs: Any) -> bool:
    """Within the rounding of the type. Quantized levels may be one apart."""
    if ours.shape != np.shape(theirs):
        return False
    if ours.dtype.kind not in "fc":
        apart = abs(ours.astype("float64") - theirs) if ours.dtype.kind != "U" else 0
        return bool(np.all(ours == theirs) or ours.itemsize < 4 and np.max(apart) <= 1)
    tolerance = {2: 1e-2, 4: 1e-4}.get(ours.real.itemsize, 1e-6)
    largest = abs(np.nan_to_num(theirs, posinf=0, neginf=0)).max(initial=0)
    return bool(np.allclose(ours, theirs, 0, tolerance * largest, equal_nan=True))


def race(contest: Contest, threads: int, folder: Path) -> tuple[float, float, bool]:
    """tenrun's milliseconds, the peer's, and whether their outputs agree."""
    model, inputs = folder / f"model.{contest.format}", folder / "inputs.npz"
    content, arrays = contest.build()
    model.write_bytes(content)
    np.savez(inputs, **arrays)
    options = [str(model), "--inputs", str(inputs), "--threads", str(threads)]
    subprocess.check_output([TENRUN, "run", *options, "-o", folder / "outputs.npz"])
    outputs = np.load(folder / "outputs.npz").values()
    answers: Any = PEERS[contest.format](str(model), arrays, threads)()
    agrees = contest.is_random or all(map(agree, outputs, answers))

    ours: list[float] = []
    theirs: list[float] = []
    while len(ours) < MOST_ROUNDS and not (is_settled(ours) and is_settled(theirs)):
        command = [TENRUN, "bench", *options, "--json", "--seconds", str(SECONDS)]
        ours.append(json.loads(subprocess.check_output(command))["median_ms"])
        # A peer's threads spin for as long as it lives.
        theirs.append(median_ms(PEERS[contest.format](str(model), arrays, threads)))
    return min(ours), min(theirs), agrees


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"])
    parser.add_argument("--threads", type=int, default=1)
    arguments = parser.parse_args()

    ratios = {}
    for contest in chain(onnx_cases.contests(), tflite_cases.contests()):
        name = f"{contest.format}/{contest.name}"
        if not any(fnmatchcase(name, it) for it in arguments.patterns):
            continue
        with tempfile.TemporaryDirectory() as folder:
            ours, theirs, agrees = race(contest, arguments.threads, Path(folder))
        ratios[name] = ours / theirs
        remark = "" if agrees else "  the answers differ"
        times = f"{1e3 * ours:9.1f} µs {1e3 * theirs:9.1f} µs"
        print(f"{ratios[name]:6.2f} {times}  {name}{remark}", flush=True)

    slow = sum(ratio > GOAL for ratio in ratios.values())
    mean, worst = statistics.geometric_mean(ratios.values()), max(ratios.values())
    print(
        f"{len(ratios)} cases: geometric mean {mean:.2f}, "
        f"worst {worst:.2f}, {slow} over {GOAL}"
    )
    return int(slow > 0)


if __name__ == "__main__":
    sys.exit(main())
