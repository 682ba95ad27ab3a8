"""Times tenrun's whole process beside ONNX Runtime's first answer, and measures its memory.

Then compares the load alone, from a cache of packed weights, with ONNX Runtime's.

python benches/startup.py FOLDER...
"""

import os
import statistics
import subprocess
import tempfile
import time

from cases import Case, from_arguments

ROUNDS, THREADS = 7, 2


def run_once(case: Case) -> tuple[float, float]:
    """The milliseconds from launch to exit, and the peak resident megabytes."""
    start = time.perf_counter()
    process = subprocess.Popen(case.command("run", THREADS), stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise SystemExit(f"{case.model} failed")
    return 1e3 * (time.perf_counter() - start), usage.ru_maxrss * 1024 / 1e6


def one_round(case: Case, cache: str) -> tuple[float, ...]:
    peer = case.measure("ONNX Runtime", THREADS, 0)
    cached = case.measure("tenrun", THREADS, 0.01, "--cache", cache)["load_ms"]
    return *run_once(case), peer["start_ms"], cached, peer["load_ms"]


def main() -> None:
    for case in from_arguments():
        with tempfile.TemporaryDirectory() as cache:
            rounds = [one_round(case, cache) for _ in range(1 + ROUNDS)][1:]
        ours, memory, theirs, cached, loading = map(
            statistics.median, zip(*rounds, strict=True)
        )
        files = sum(it.stat().st_size for it in case.folder.glob("model.*")) / 1e6
        starts = f"{ours:.0f} | {theirs:.0f} | {ours / theirs:.2f}"
        loads = f"{cached:.0f} | {loading:.0f} | {cached / loading:.3f}"
        print(
            f"| {case.folder.name} | {starts} | {loads} | {files:.0f} | {memory:.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
