"""Other people's packages, unchanged, with their own models, on ONNX Runtime and on tenrun."""

import json
import subprocess
import sys

import pytest

ON_TENRUN = """
import tenrun
tenrun.install_as_onnxruntime()
{}
assert "onnxruntime_pybind11_state" not in open("/proc/self/maps").read()
"""
MAGIKA = """
from magika import Magika
found = Magika().identify_bytes(open("scoring/make.py", "rb").read())
print(json.dumps([str(found.output.label), found.score]))
"""
PIPER = """
from piper.tashkeel import TashkeelDiacritizer
print(json.dumps([TashkeelDiacritizer()("ذهب الولد إلى المدرسة")]))
"""
# ONNX Runtime's tools in Python stay usable.
QUANTIZER = """
import onnxruntime, sys
from onnxruntime.quantization import quantize_dynamic
quantize_dynamic("scoring/linear.onnx", sys.argv[1])
(y,) = onnxruntime.InferenceSession(sys.argv[1]).run(None, {"x": [[1.0, 2.0, 3.0]]})
print(json.dumps(y[0].tolist()))
"""


def answer(script, *arguments):
    command = [sys.executable, "-c", f"import json\n{script}", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


@pytest.mark.parametrize(
    "script", [MAGIKA, PIPER, QUANTIZER], ids=["magika", "piper", "quantizer"]
)
def test_a_client_gives_the_same_answer(script, tmp_path):
    found, expected = (
        answer(it, tmp_path / "new.onnx") for it in (ON_TENRUN.format(script), script)
    )
    assert found == pytest.approx(expected, abs=1e-4)


def test_the_real_package_need_not_be_installed():
    script = """
import numpy, sys, tenrun
from importlib import metadata, util
sys.path[:] = [it for it in sys.path if "site-packages" not in it]
tenrun.install_as_onnxruntime()
import onnxruntime
from onnxruntime.capi.onnxruntime_pybind11_state import NoSuchFile
assert util.find_spec("onnxruntime") and issubclass(NoSuchFile, tenrun.Error)
print(json.dumps([metadata.version("onnxruntime"), onnxruntime.__version__]))
"""
    assert answer(script) == ["1.32.0", "1.32.0"]
