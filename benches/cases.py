"""The models that the scripts here measure: a folder for each, with `model.*` and `inputs.npz`."""

import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

TENRUN = "target/release/tenrun"


@dataclass
class Case:
    folder: Path

    @property
    def model(self) -> Path:
        return next(
            it
            for it in self.folder.glob("model.*")
            if it.suffix in (".onnx", ".tflite")
        )

    def command(self, verb: str, threads: int) -> list[str]:
        options = [
            "--inputs",
            str(self.folder / "inputs.npz"),
            "--threads",
            str(threads),
        ]
        return [TENRUN, verb, str(self.model), *options]

    def measure(
        self, runtime: str, threads: int, seconds: float, *flags: str
    ) -> dict[str, float]:
        """The flags are for tenrun."""
        if runtime == "tenrun":
            command = [
                *self.command("bench", threads),
                *flags,
                "--json",
                "--seconds",
                str(seconds),
            ]
        else:
            files = [
                Path(__file__).with_name("peers.py"),
                runtime,
                self.model,
                self.folder / "inputs.npz",
            ]
            command = [sys.executable, *map(str, [*files, threads, seconds])]
        printed = subprocess.check_output(command)
        return dict(json.loads(printed.splitlines()[-1]))


def from_arguments() -> list[Case]:
    return [Case(Path(folder)) for folder in sys.argv[1:]]
