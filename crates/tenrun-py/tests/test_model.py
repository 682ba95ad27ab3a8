import gc
import os
import re
import signal
import threading
from pathlib import Path

import numpy as np
import onnx.parser
import pytest
import tenrun

ROWS = np.array([[1, 2, 3], [4, 5, 6]], np.float32)
ANSWERS = [[6, 6], [15, 12]]
ENDLESS = """(float x) => (float y) <bool always = {1}> {
    y = Loop(, always, x) <body = turn (int64 at, bool going, float old) => (bool still, float new)
    { still = Identity(going) new = Neg(old) }> }"""


def model_of(graph):
    parsed = onnx.parser.parse_model(
        f'<ir_version: 9, opset_import: ["": 18]> main {graph}'
    )
    return tenrun.Model(parsed.SerializeToString())


@pytest.mark.parametrize(
    "name", ["digits.onnx", "digits.tflite", "tfjs-graph", "tfjs-layers"]
)
def test_each_format_agrees_with_its_own_runtime(name):
    model = tenrun.Model(Path("digits", name))
    (found,) = model.run(np.load("digits/inputs.npz")).values()
    (expected,) = np.load(
        f"digits/expected-{name.removeprefix('digits.')}.npz"
    ).values()
    np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize(
    "rows",
    [
        ROWS,
        ROWS.tolist(),
        np.asfortranarray(ROWS),
        ROWS.astype(">f8"),
        ROWS.astype(int),
        ROWS.repeat(2, 1)[:, ::2],
        ROWS.astype(">f4"),
        np.frombuffer(ROWS.tobytes(), "f").reshape(2, 3),
        np.frombuffer(b"." + ROWS.tobytes(), "f", offset=1).reshape(2, 3),
    ],
)
def test_any_layout_and_type_of_numbers_is_taken(rows):
    assert tenrun.Model("scoring/linear.onnx").run({"x": rows})["y"].tolist() == ANSWERS


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize("copies", [1, 100_000])
def test_a_float64_may_round_but_not_overflow(copies):
    model = model_of("(float[n] x) => (float[n] y) { y = Identity(x) }")
    for last in (np.nan, np.inf):
        x = np.tile([0.1, -7, last], copies)[::-1]
        np.testing.assert_array_equal(model.run({"x": x})["y"], x.astype("f"))
    with pytest.raises(tenrun.InvalidError, match="float32"):
        model.run({"x": np.tile([0.1, 1e300], copies)})


@pytest.mark.parametrize(
    ("element", "dtype"), [("float", "f4"), ("int64", "i8"), ("float16", "f2")]
)
def test_an_input_is_neither_written_nor_shared(element: str, dtype: str) -> None:
    model = model_of(
        f"({element}[n] x) => ({element}[n] same, {element}[n] negated)"
        "{ same = Identity(x) negated = Neg(x) }"
    )
    x = np.array([1, 2], dtype)
    runner = model.runner()
    runner.carry("same", "x")
    calls = [model.run({"x": x}), runner.run({"x": x})]
    (alone,) = model.run({"x": x}, outputs=["negated"]).values()
    assert (x.tolist(), alone.tolist()) == ([1, 2], [-1, -2])
    x[:] = 9
    for outputs in [*calls, runner.run({})]:
        assert [it.tolist() for it in outputs.values()] == [[1, 2], [-1, -2]]
    x.resize(3)  # NumPy refuses this while anything else holds the array.


def test_a_contiguous_input_is_read_where_it_lies(tmp_path: Path) -> None:
    model = model_of("(uint8[n] x) => (int64[1] y) { y = Shape(x) }")
    # A copy of this sparse file would be past the memory limit.
    x = np.memmap(tmp_path / "sparse", np.uint8, "w+", shape=1 << 40)
    (tmp_path / "sparse").unlink()
    assert model.run({"x": x})["y"].tolist() == [1 << 40]


def test_the_maps_of_each_call_are_its_own():
    model = tenrun.Model("scoring/classes.onnx")
    calls = [[[1, 2], [3, 4]], [[5, 6], [7, 8]], [[9, 0]]]
    found = [model.run({"x": rows})["odds"] for rows in calls]
    assert found == [[{"no": no, "yes": yes} for no, yes in rows] for rows in calls]


def test_an_output_is_no_copy_and_outlives_later_calls_and_its_model():
    model = tenrun.Model("scoring/linear.onnx")
    first = model.run({"x": ROWS})["y"]
    model.run({"x": -ROWS})["y"][:] = 7
    assert model.run({"x": ROWS[:0]})["y"].shape == (0, 2)
    del model
    gc.collect()
    assert first.tolist() == ANSWERS
    assert not first.flags.owndata


def test_writing_to_an_output_leaves_the_models_constants_alone():
    model = model_of("() => (float[2] y) <float[2] w = {1, 2}> { y = Identity(w) }")
    model.run({})["y"][:] = 0
    assert model.run({})["y"].tolist() == [1, 2]


def test_strings_and_containers_are_python_values():
    texts = ["é", "", b"\xff"]
    assert (
        tenrun.Model("scoring/echo.onnx").run({"text": texts})["same"].tolist() == texts
    )
    assert tenrun.Model("scoring/classes.onnx").run({"x": [[0.25, 0.75]]}) == {
        "odds": [{"no": 0.25, "yes": 0.75}]
    }
    joined = model_of(
        "(seq(float[n]) s) => (float[m] y) { y = ConcatFromSequence <axis = 0> (s) }"
    )
    assert joined.run({"s": [[1], [2, 3]]})["y"].tolist() == [1, 2, 3]
    has = model_of("(optional(float) x) => (bool y) { y = OptionalHasElement(x) }")
    assert [has.run({"x": x})["y"] for x in (None, 1.0)] == [False, True]


def test_a_runner_carries_state_until_it_is_reset():
    runner = tenrun.Model("signatures/add_sub.tflite").runner("add")
    runner.carry("output_0", "x")
    assert [runner.run({})["output_0"].item() for _ in range(3)] == [2, 4, 6]
    runner.reset()
    assert runner.run({})["output_0"].item() == 2


@pytest.mark.parametrize(
    ("call", "kind", "cause"),
    [
        (lambda: tenrun.Model("absent.onnx"), OSError, "absent.onnx"),
        (lambda: tenrun.Model(b"<html>"), ValueError, "HTML"),
        (
            lambda: tenrun.Model("tflite/unknown_operators.tflite"),
            NotImplementedError,
            "does not have",
        ),
        (
            lambda: tenrun.Model("digits/digits.onnx", memory_limit=1000),
            MemoryError,
            "memory limit",
        ),
        (
            lambda: tenrun.Model("scoring/linear.onnx").run({"z": ROWS}),
            ValueError,
            "takes: x",
        ),
        (
            lambda: tenrun.Model("scoring/linear.onnx").run({"x": [["a"]]}),
            ValueError,
            "not float32",
        ),
        (
            lambda: tenrun.Model("scoring/tokens.onnx").run({"ids": [[0.5]]}),
            ValueError,
            "0.5",
        ),
        (
            lambda: model_of(ENDLESS).run({"x": 1}, timeout=0.01),
            TimeoutError,
            "deadline",
        ),
    ],
)
def test_errors_are_tenruns_and_built_in_ones(call, kind, cause):
    with pytest.raises(kind, match=cause) as raised:
        call()
    assert isinstance(raised.value, tenrun.Error)


def test_another_thread_runs_meanwhile_and_its_ctrl_c_stops_the_model():
    model = model_of(ENDLESS)
    threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        model.run({"x": 1})


def test_the_manuals_examples_run(tmp_path, monkeypatch):
    manual = Path("../crates/tenrun-py/README.md").read_text()
    (tmp_path / "fixtures").symlink_to(Path.cwd())
    monkeypatch.chdir(tmp_path)
    examples = [
        it
        for it in re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
        if "ray" not in it.split()
    ]
    assert len(examples) == 6
    for example in examples:
        exec(example, {})  # noqa: S102
