"""The same script, with only its import changed, against LiteRT."""

import numpy as np
import pytest
import tenrun
from ai_edge_litert import interpreter as litert


def interpreter_script(lite, path):
    interpreter = lite.Interpreter(model_path=path, num_threads=1)
    first = interpreter.get_input_details()[0]
    interpreter.resize_tensor_input(first["index"], [3, *first["shape"][1:]])
    interpreter.allocate_tensors()
    details = interpreter.get_input_details() + interpreter.get_output_details()
    shape = details[0]["shape"]
    interpreter.set_tensor(
        first["index"], np.arange(shape.prod()).reshape(shape).astype(first["dtype"])
    )
    interpreter.invoke()
    keys = ["name", "index", "shape", "shape_signature", "dtype", "quantization"]
    return [[it[key] for key in keys] for it in details], interpreter.get_tensor(
        details[-1]["index"]
    )


@pytest.mark.parametrize("path", ["digits/digits.tflite", "signatures/add_sub.tflite"])
def test_a_litert_script(path):
    found, expected = interpreter_script(tenrun, path), interpreter_script(litert, path)
    np.testing.assert_equal(found[0], expected[0])
    np.testing.assert_allclose(found[1], expected[1], atol=1e-5)


def signatures_script(lite, path):
    with open(path, "rb") as file:
        interpreter = lite.Interpreter(model_content=file.read())
    results = []
    for key in 2 * list(interpreter.get_signature_list()):
        runner = interpreter.get_signature_runner(key)
        details = runner.get_input_details()
        results.append(
            runner(
                **{
                    name: np.ones(it["shape"], it["dtype"])
                    for name, it in details.items()
                }
            )
        )
    return interpreter.get_signature_list(), results


@pytest.mark.parametrize("name", ["add_sub", "shared_variable"])
def test_a_litert_script_with_signatures(name):
    path = f"signatures/{name}.tflite"
    np.testing.assert_equal(
        signatures_script(tenrun, path), signatures_script(litert, path)
    )


@pytest.mark.parametrize("name", ["Interpreter", "SignatureRunner"])
def test_every_method_of_litert_is_there(name):
    wanted = {
        it
        for it in dir(getattr(litert, name))
        if not it.startswith(("_", "experimental"))
    }
    assert wanted - set(dir(getattr(tenrun.litert, name))) == set()


def inner_tensors_script(lite, path):
    interpreter = lite.Interpreter(
        model_path=path,
        experimental_op_resolver_type=lite.OpResolverType.BUILTIN_REF,
        experimental_preserve_all_tensors=True,
    )
    interpreter.allocate_tensors()
    pixels = interpreter.tensor(interpreter.get_input_details()[0]["index"])
    pixels()[:] = 3
    pixels()[0, 1] = 9
    interpreter.invoke()
    last = interpreter.tensor(interpreter.get_output_details()[0]["index"])().copy()
    details = interpreter.get_tensor_details()
    return details, [last] + [interpreter.get_tensor(it["index"]) for it in details]


def test_tensors_have_the_files_indices_details_and_values():
    (details, values), (true_details, true_values) = (
        inner_tensors_script(lite, "digits/digits.tflite") for lite in (tenrun, litert)
    )
    np.testing.assert_equal(details, true_details)
    for value, true_value in zip(values, true_values, strict=True):
        np.testing.assert_allclose(value, true_value, atol=1e-4)


@pytest.mark.parametrize("index", [-1, 10**6])
def test_an_index_that_the_file_lacks_is_refused(index):
    with pytest.raises(ValueError, match=str(index)):
        tenrun.Interpreter("digits/digits.tflite").get_tensor(index)
