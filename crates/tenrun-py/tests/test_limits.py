"""Timeouts and memory limits, forks, and threads that outlive the interpreter."""

import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx.parser
import pytest
import tenrun

ENDLESS = """(float x) => (float y) <bool always = {1}> {
    y = Loop(, always, x) <body = turn (int64 at, bool going, float old) => (bool still, float new)
    { still = Identity(going) new = Neg(old) }> }"""
SQUARE = "(float[n, n] x) => (float[n, n] y) { y = MatMul(x, x) }"
REPEAT = "(string[1] x, int64[1] count) => (string[n] y) { y = Expand(x, count) }"
REPEAT_ARRAY = """(float[m] x, int64 count) => (seq(float[m]) y) <bool always = {1}> {
    none = SequenceEmpty()
    y = Loop(count, always, none) <body = turn (int64 at, bool going, seq(float[m]) old)
        => (bool still, seq(float[m]) new) { still = Identity(going) new = SequenceInsert(old, x) }> }"""
LIMIT = 20 << 20
IMPORTS = "os, signal, sys, threading, time, numpy as np, tenrun"


def serialized(graph: str) -> bytes:
    text = f'<ir_version: 9, opset_import: ["": 18]> main {graph}'
    return bytes(onnx.parser.parse_model(text).SerializeToString())


def run_script(graph: str, script: str, imports: str = IMPORTS) -> tuple[int, str]:
    """The exit status and standard error of a program in which `source` holds the model."""
    program = f"import {imports}\nsource = {serialized(graph)!r}\n{script}"
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", program]
    done = subprocess.run(
        command, capture_output=True, text=True, timeout=300, check=False
    )
    return done.returncode, done.stderr


@pytest.mark.parametrize(
    "call",
    [
        lambda model: model.run({"x": 1}),
        lambda model: model.runner().run({"x": 1}),
        lambda model: model.runner().sibling("serving_default").invoke(),
    ],
)
def test_a_models_timeout_bounds_each_call(call: Callable[[tenrun.Model], Any]) -> None:
    model = tenrun.Model(serialized(ENDLESS), timeout=2)
    with pytest.raises(tenrun.DeadlineError):
        call(model)


def test_each_call_has_the_whole_timeout_unless_it_gives_its_own() -> None:
    model = tenrun.Model(serialized(SQUARE), timeout=2)
    time.sleep(2.1)
    assert model.run({"x": [[3]]})["y"] == 9
    assert model.run({"x": [[3]]}, timeout=float("inf"))["y"] == 9
    with pytest.raises(tenrun.DeadlineError):
        model.run({"x": [[3]]}, timeout=0)


@pytest.mark.parametrize("text", ["a" * 1000, "a" * 300 + "😀", b"\xff" * 1000])
def test_strings_count_against_the_limit_as_python_holds_them(text: Any) -> None:
    model = tenrun.Model(serialized(REPEAT), memory_limit=LIMIT)
    for run in model.run, model.runner().run:
        with pytest.raises(tenrun.LimitError):
            run({"x": [text], "count": [25_000]})
        # Together these pass the limit, but they are the caller's.
        kept = [run({"x": [text], "count": [10_000]})["y"] for _ in range(3)]
        assert all(it.tolist() == [text] * 10_000 for it in kept)


def test_copies_of_one_array_count_against_the_limit() -> None:
    model = tenrun.Model(serialized(REPEAT_ARRAY), memory_limit=LIMIT)
    x = np.ones(2**18, np.float32)
    assert len(model.run({"x": x, "count": 5})["y"]) == 5
    with pytest.raises(tenrun.LimitError):
        model.run({"x": x, "count": 50})


@pytest.mark.parametrize(
    ("graph", "x"),
    [(ENDLESS, "1"), (SQUARE, "np.ones((8, 8), 'f')"), (SQUARE, "SlowArray()")],
    ids=["one long call", "short calls", "calls that convert without the GIL"],
)
def test_daemon_threads_end_quietly_with_the_program(graph: str, x: str) -> None:
    script = f"""
class SlowArray:
    def __array__(self, dtype=None, copy=None):
        time.sleep(0.1)
        return np.ones((1, 1))

class SlowExit:
    def __del__(self, sleep=time.sleep):
        sleep(0.5)

def serve(model):
    while True:
        model.run({{"x": {x}}})

sys.modules["slow"] = SlowExit()
for _ in range(4):
    threading.Thread(target=serve, args=[tenrun.Model(source)], daemon=True).start()
time.sleep(0.3)"""
    assert run_script(graph, script) == (0, "")


def test_exit_handlers_and_destructors_may_still_run_a_model() -> None:
    script = """
import atexit, queue
asked, answered = queue.Queue(), queue.Queue()
atexit.register(lambda: asked.put([[3]]) or print(answered.get(timeout=60), file=sys.stderr))
import tenrun

class Last:
    def __del__(self, model=tenrun.Model(source), write=os.write):
        write(2, b"%d" % model.run({"x": [[4]]})["y"].item())

def serve(model):
    answered.put(model.run({"x": asked.get()})["y"].item())

sys.modules["last"] = Last()
threading.Thread(target=serve, args=[tenrun.Model(source)], daemon=True).start()"""
    assert run_script(SQUARE, script, imports="os, sys, threading") == (0, "9.0\n16")


@pytest.mark.skipif(sys.platform != "linux", reason="it counts threads in /proc")
def test_a_child_forked_during_runs_computes_on_all_threads() -> None:
    script = """
model, large = tenrun.Model(source, threads=2), np.ones((200, 200), "f")
usable = min(2, len(os.sched_getaffinity(0)))
def serve(x):
    while True:
        model.run({"x": x})
        tenrun.Model(source)

for x in large, [[1]], [[1]]:
    threading.Thread(target=serve, args=[x], daemon=True).start()
for _ in range(50):
    if os.fork() == 0:
        signal.alarm(60)
        is_right = (model.run({"x": large})["y"] == 200).all()
        threads = len(os.listdir("/proc/self/task"))
        os._exit(0 if is_right and threads == usable and tenrun.Model(source) else 1)
    assert os.wait()[1] == 0"""
    assert run_script(SQUARE, script) == (0, "")
