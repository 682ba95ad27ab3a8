import os
import signal

import numpy as np
import pytest
import tenrun

DIGITS = "digits/digits.onnx"

needs_gpu = pytest.mark.skipif(
    len(tenrun.devices()) == 1 and "TENRUN_REQUIRE_GPU" not in os.environ,
    reason="there is no adapter",
)


def digits():
    model = tenrun.Model(DIGITS)
    (port,) = model.signature().inputs
    shape = [size if isinstance(size, int) else 3 for size in port.shape]
    inputs = {port.name: np.random.default_rng(0).random(shape, np.float32)}
    return inputs, model.run(inputs)["probabilities"]


@needs_gpu
def test_a_model_gives_the_same_answers_on_a_gpu():
    (inputs, expected), model = digits(), tenrun.Model(DIGITS, device="gpu")
    assert ("gpu:0", model.adapter) in tenrun.devices()
    assert tenrun.Model(DIGITS).adapter is None
    np.testing.assert_allclose(model.run(inputs)["probabilities"], expected, atol=1e-5)


@pytest.mark.parametrize("device", ["cpu", pytest.param("gpu", marks=needs_gpu)])
def test_inputs_and_outputs_stay_on_the_device(device):
    (inputs, expected), model = digits(), tenrun.Model(DIGITS, device=device)
    uploaded = model.upload(inputs)
    kept = model.run(uploaded, keep_on_device=["probabilities"])["probabilities"]
    assert (kept.dtype, kept.shape) == ("float32", expected.shape)
    np.testing.assert_allclose(kept.numpy(), expected, atol=1e-5)
    outputs = model.runner().run(uploaded)
    np.testing.assert_allclose(outputs["probabilities"], expected, atol=1e-5)


def test_a_device_that_is_not_there_is_an_error():
    with pytest.raises(tenrun.DeviceError, match="no GPU"):
        tenrun.Model(DIGITS, device="gpu:none such")
    with pytest.raises(tenrun.InvalidError, match="is not a device"):
        tenrun.Model(DIGITS, device="cuda")


@needs_gpu
def test_scoring_uses_the_device(tmp_path):
    pictures = "digits/seven.png"
    tenrun.score(DIGITS, pictures, tmp_path / "top.jsonl", top=1, device="gpu")
    assert "0.985" in (tmp_path / "top.jsonl").read_text()
    with pytest.raises(tenrun.InvalidError, match="apply to loading"):
        tenrun.score(tenrun.Model(DIGITS), pictures, tmp_path / "2.csv", device="gpu")


@needs_gpu
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_is_refused_and_can_drop_the_model():
    (inputs, expected), model = digits(), tenrun.Model(DIGITS, device="gpu")
    model.run(inputs)
    if not (child := os.fork()):
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(30)
        status = 1
        try:
            model.run(inputs)
        except tenrun.DeviceError:
            status = 0
        finally:
            del model
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0
    np.testing.assert_allclose(model.run(inputs)["probabilities"], expected, atol=1e-5)
