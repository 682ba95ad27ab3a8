"""The same script, with only its import changed, against ONNX Runtime."""

import inspect
import json
import queue
import threading
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import tenrun
from onnxruntime.capi import onnxruntime_pybind11_state as real_state
from tenrun.onnxruntime import refused
from tenrun.onnxruntime.capi import onnxruntime_pybind11_state as state
from test_model import ENDLESS, ROWS

LINEAR = "scoring/linear.onnx"
TWO_OUTPUTS = """(float[n] x, float w) => (float[n] scaled, float[3] three)
    <float w = {2}, int64[1] shape = {3}> { scaled = Mul(x, w) three = Reshape(x, shape) }"""


def parsed(graph):
    return onnx.parser.parse_model(
        f'<ir_version: 9, opset_import: ["": 18]> main {graph}'
    )


def agree(script, *arguments):
    np.testing.assert_equal(script(tenrun, *arguments), script(onnxruntime, *arguments))


def public(namespace):
    found = {
        it: getattr(namespace, it) for it in dir(namespace) if not it.startswith("_")
    }
    return {name: it for name, it in found.items() if not inspect.ismodule(it)}


def test_every_name_of_the_real_package_is_there():
    real = public(onnxruntime)
    del real["import_capi_exception"]
    assert real.keys() - public(tenrun).keys() == set()
    for name, theirs in real.items():
        ours = getattr(tenrun, name)
        if inspect.isclass(theirs) and not isinstance(ours, refused.Refused):
            own = {
                *dir(ours),
                *vars(ours),
                *getattr(ours, "__annotations__", ()),
                "name",
                "value",
            }
            assert public(theirs).keys() - own == set(), name
            for member, value in getattr(theirs, "__members__", {}).items():
                assert int(ours[member]) == int(value)
    for name, theirs in public(real_state).items():
        if inspect.isclass(theirs) and issubclass(theirs, Exception):
            assert issubclass(getattr(state, name), tenrun.Error)


def session_script(ort, path, value):
    options = ort.SessionOptions()
    options.intra_op_num_threads, options.inter_op_num_threads = 1, 1
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    session = ort.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    ports = [
        (it.name, it.type, it.shape)
        for it in session.get_inputs() + session.get_outputs()
    ]
    feed = {ports[0][0]: value}
    return ports, session.run(None, feed), session.run([ports[-1][0]], feed)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("linear", np.ones((2, 3), np.float32)),
        ("tokens", np.array([[1, 3]])),
        ("echo", np.array(["é", "b"])),
        ("classes", np.array([[0.5, 0.25]], np.float32)),
    ],
)
def test_an_onnx_runtime_script(name, value):
    path = f"scoring/{name}.onnx"
    np.testing.assert_equal(
        session_script(tenrun, path, value), session_script(onnxruntime, path, value)
    )


def test_metadata():
    model = parsed(TWO_OUTPUTS)
    model.producer_name, model.domain, model.model_version = "maker", "example.org", 7
    model.doc_string, model.graph.doc_string = "the model", "the graph"
    onnx.helper.set_model_props(model, {"character": "a\nb", "rate": "16000"})

    def script(ort):
        options = ort.SessionOptions()
        options.add_free_dimension_override_by_name("n", 3)
        session = ort.InferenceSession(model.SerializeToString(), options)
        return public(session.get_modelmeta()), session.get_inputs()[0].shape

    agree(script)


def test_values_and_bindings():
    def script(ort):
        session, x, y = ort.InferenceSession(LINEAR), ROWS.copy(), np.zeros((2, 2), "f")
        value = ort.OrtValue.ortvalue_from_numpy(x)
        seen = [
            value.shape(),
            value.data_type(),
            value.element_type(),
            value.tensor_size_in_bytes(),
        ]
        seen += [session.run(None, {"x": value})[0], value.data_ptr() == x.ctypes.data]
        seen.append(session.run_with_ort_values(["y"], {"x": value})[0].numpy())
        binding = session.io_binding()
        binding.bind_input("x", "cpu", 0, np.float32, x.shape, x.ctypes.data)
        binding.bind_output(
            "y", "cpu", 0, onnx.TensorProto.FLOAT, y.shape, y.ctypes.data
        )
        for factor in (2, 3):
            value.update_inplace(ROWS * factor)
            session.run_with_iobinding(binding)
            seen.append(y.copy())
        binding.bind_output("y")
        binding.bind_cpu_input("x", ROWS[:1])
        session.run_with_iobinding(binding)
        return seen, binding.copy_outputs_to_cpu(), binding.get_outputs()[0].numpy()

    agree(script)


def test_run_async():
    def script(ort):
        options, calls = ort.SessionOptions(), queue.Queue()
        options.intra_op_num_threads = 2
        session = ort.InferenceSession(LINEAR, options)
        seen = []
        for x in (ROWS, ROWS.T.copy()):
            session.run_async(["y"], {"x": x}, lambda *it: calls.put(it), "mine")
            outputs, data, error = calls.get(timeout=30)
            seen.append((outputs, data, bool(error)))
        return seen

    agree(script)


def terminated(ort):
    options = ort.RunOptions()
    threading.Timer(0.1, setattr, [options, "terminate", True]).start()
    session = ort.InferenceSession(parsed(ENDLESS).SerializeToString())
    session.run(None, {"x": np.zeros((), "f")}, options)


def with_a_small_buffer(ort):
    session = ort.InferenceSession(LINEAR)
    binding = session.io_binding()
    binding.bind_cpu_input("x", ROWS)
    binding.bind_ortvalue_output(
        "y", ort.OrtValue.ortvalue_from_shape_and_type([1, 2], np.float32)
    )
    session.run_with_iobinding(binding)


@pytest.mark.parametrize(
    "script",
    [
        lambda ort: ort.InferenceSession("missing.onnx"),
        lambda ort: ort.InferenceSession(b"not a model"),
        lambda ort: ort.InferenceSession(LINEAR).run(None, {}),
        lambda ort: ort.InferenceSession(LINEAR).run(["z"], {"x": ROWS}),
        lambda ort: ort.InferenceSession(LINEAR).run(None, {"x": ROWS[0]}),
        lambda ort: ort.SessionOptions().get_session_config_entry("unset"),
        terminated,
    ],
)
def test_a_handler_for_the_real_exception_catches_ours(script):
    with pytest.raises(Exception) as real:
        script(onnxruntime)
    with pytest.raises(getattr(state, real.type.__name__, real.type)):
        script(tenrun)


def test_an_output_that_does_not_fit_its_buffer_is_refused():
    with pytest.raises(
        state.InvalidArgument, match=r"float32\[2, 2\].*float32\[1, 2\]"
    ):
        with_a_small_buffer(tenrun)


def test_only_the_named_outputs_are_computed():
    session = tenrun.InferenceSession(parsed(TWO_OUTPUTS).SerializeToString())
    assert session.run(["scaled"], {"x": [1.0]})[0].tolist() == [2]
    with pytest.raises(state.InvalidArgument, match="Reshape"):
        session.run(None, {"x": [1.0]})


def test_settings_that_change_results_are_honoured_or_refused():
    options, model = tenrun.SessionOptions(), parsed(TWO_OUTPUTS).SerializeToString()
    options.add_initializer("w", tenrun.OrtValue.ortvalue_from_numpy(np.float32(5)))
    assert tenrun.InferenceSession(model, options).run(["scaled"], {"x": [1.0]})[0] == 5
    for call in [
        lambda: tenrun.InferenceSession(LINEAR, options),
        lambda: options.register_custom_ops_library("libextensions.so"),
        lambda: tenrun.set_seed(1),
        lambda: tenrun.AdapterFormat.read_adapter("a.onnx_adapter"),
        lambda: tenrun.OrtValue.ortvalue_from_numpy(ROWS, "cuda"),
    ]:
        with pytest.raises(state.NotImplemented):
            call()


def test_external_data_in_memory_and_the_files_that_options_ask_for(tmp_path):
    model = onnx.load(LINEAR)
    (weights,) = model.graph.initializer
    weights.CopyFrom(
        onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(weights), "w")
    )
    data = weights.raw_data
    onnx.external_data_helper.set_external_data(weights, "weights.bin")
    weights.ClearField("raw_data")
    options = tenrun.SessionOptions()
    options.add_external_initializers_from_files_in_memory(
        ["weights.bin"], [data], [len(data)]
    )
    options.enable_profiling, options.profile_file_prefix = (
        True,
        str(tmp_path / "profile"),
    )
    options.optimized_model_filepath = str(tmp_path / "saved.onnx")
    session = tenrun.InferenceSession(model.SerializeToString(), options)
    assert session.run(None, {"x": ROWS})[0].tolist() == [[6, 6], [15, 12]]
    assert (
        json.loads(Path(session.end_profiling()).read_text())[-1]["name"] == "model_run"
    )
    assert (tmp_path / "saved.onnx").read_bytes() == model.SerializeToString()
