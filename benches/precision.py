"""Gives the error and the time of `--precision bf16`, beside OpenVINO in its default precision.

python benches/precision.py FOLDER...
"""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
from cases import Case, from_arguments

ROUNDS, SECONDS, THREADS = 3, 0.5, 1
ROUNDED = ("--precision", "bf16")
RIVALS = [("tenrun",), ("tenrun", *ROUNDED), ("OpenVINO's default",)]


def outputs(case: Case, *flags: str) -> list[np.ndarray]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "outputs.npz")
        subprocess.check_call([*case.command("run", THREADS), *flags, "--output", path])
        with np.load(path) as saved:
            return [it.astype("float64") for it in saved.values() if it.any()]


def error(case: Case) -> float:
    """The largest difference in any output, over that output's largest value."""
    pairs = zip(outputs(case), outputs(case, *ROUNDED), strict=True)
    return max(float(abs(it - exact).max() / abs(exact).max()) for exact, it in pairs)


def main() -> None:
    for case in from_arguments():
        rounds = [
            [
                case.measure(name, THREADS, SECONDS, *flags)["median_ms"]
                for name, *flags in RIVALS
            ]
            for _ in range(ROUNDS)
        ]
        exact, rounded, peer = map(min, zip(*rounds, strict=True))
        times = f"{exact:.3g} | {rounded:.3g} | {peer:.3g} | {rounded / peer:.2f}"
        print(f"| {case.folder.name} | {error(case):.0e} | {times} |", flush=True)


if __name__ == "__main__":
    main()
