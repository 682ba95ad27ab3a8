"""Records what NumPy, safetensors and TensorFlow do, for the tests to compare with.

Needs the packages in fixtures/requirements.txt. Each JSON file has one case a line, bytes in hex.
"""

import io
import json
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
import tensorflow as tf
from tensorflow.core.framework import tensor_pb2
from tensorflow.python.ops import gen_optional_ops, list_ops

Cases = dict[str, Any]
RAMP = np.arange(6).reshape(2, 3)
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
NUMBERS = [
    "bool",
    *INTEGERS,
    "float16",
    "float32",
    "float64",
    "complex64",
    "complex128",
]


def npy(array: np.ndarray, version: tuple[int, int] | None = None) -> str:
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue().hex()


def numpy_cases() -> Cases:
    cases = {name: npy(RAMP.astype(name)) for name in NUMBERS}
    cube = np.arange(24, dtype=np.int16).reshape(2, 3, 4)
    cases |= {
        "big-endian float32": npy(RAMP.astype(">f4")),
        "big-endian complex64": npy(RAMP.astype(">c8")),
        "big-endian text": npy(np.array(["", "né", "日本😀"], ">U5")),
        "fortran": npy(np.asfortranarray(cube)),
        "version 2": npy(RAMP, (2, 0)),
        "version 3": npy(RAMP, (3, 0)),
        "scalar": npy(np.array(1.5, np.float32)),
        "empty": npy(np.zeros((0, 3), np.float32)),
        "text": npy(np.array(["", "né", "日本😀"])),
        "bytes": npy(np.array([b"a\0b", b"\xff"])),
        "objects": npy(np.array([None])),
        "structured": npy(np.zeros(1, "i4,f4")),
    }
    named: Cases = {"a/b": RAMP.astype(np.float32), "c": np.array([True, False])}
    for name, save in (("npz", np.savez), ("compressed npz", np.savez_compressed)):
        file = io.BytesIO()
        save(file, **named)
        cases[name] = file.getvalue().hex()
    return cases | {"safetensors": safetensors.numpy.save(named).hex()}


def display_cases() -> Cases:
    arrays = {
        "scalar": np.array(3.0),
        "signed": np.array([[1, -20], [300, 4]]),
        "flags": np.array([True, False]),
        "fractions": np.array([1.5, -22.125, 3, 1 / 3], np.float32),
        "thirds": np.array([1 / 3, 2 / 3]),
        "scientific": np.array([1e-5, 1.5, -2.25e100]),
        "non-finite": np.array([np.nan, 1.25, -np.inf]),
        "complex": np.array([1 + 2j, -0.5 - 1.25j], np.complex64),
        "cube": np.arange(8, dtype=np.uint8).reshape(2, 2, 2),
        "wrapped": np.arange(80, dtype=np.float16).reshape(2, 40) / 4,
        "elided": np.arange(1029).astype(np.int8).reshape(7, 7, 21),
    }
    return {
        name: tensor_case(array) | {"text": np.array2string(array)}
        for name, array in arrays.items()
    }


def tensor_case(array: np.ndarray) -> Cases:
    return {
        "dtype": str(array.dtype),
        "shape": array.shape,
        "bytes": array.tobytes().hex(),
    }


def serialized(tensor: Any) -> str:
    return str(tf.io.serialize_tensor(tensor).numpy().hex())


def debug_string(tensor: Any) -> str:
    """An optional that holds the tensor prints its debug string between parentheses."""
    text = str(gen_optional_ops.optional_from_value([tensor]))
    return text[text.index("values: (") + len("values: (") : text.rindex(")>")]


def proto_cases() -> Cases:
    cases: Cases = {}
    for name in (*NUMBERS, "bfloat16"):
        ramp = tf.constant(RAMP.astype(tf.as_dtype(name).as_numpy_dtype))
        cases[name] = serialized(ramp)
        cases[f"list of {name}"] = serialized(
            list_ops.tensor_list_from_tensor(ramp, [3])
        )
    reserved = list_ops.tensor_list_reserve([2], 3, tf.int32)
    sparse = list_ops.tensor_list_set_item(reserved, 1, [-1, 7])
    bounded = list_ops.empty_tensor_list(None, tf.string, max_num_elements=5)
    tensors = {
        "strings": [b"", b"a\0b"],
        "empty": tf.zeros([0, 3]),
        "unset slots": sparse,
        "bounded": list_ops.tensor_list_push_back(bounded, ["x"]),
        "nested": list_ops.tensor_list_from_tensor(tf.stack([sparse]), []),
        "some": gen_optional_ops.optional_from_value(
            [tf.constant(1.5), tf.constant([2])]
        ),
        "none": gen_optional_ops.optional_none(),
    }
    cases |= {name: serialized(tensor) for name, tensor in tensors.items()}

    one_variant = tensor_pb2.VariantTensorDataProto(
        type_name="tensorflow::data::Optional", metadata=b"\0"
    )
    shortened: Cases = {
        "repeats the last": (tf.float32, {"float_val": [1.5, 2.5]}),
        "no values": (tf.int64, {}),
        "extra values": (tf.int8, {"int_val": [-1, 2, 3, 4]}),
        "content wins": (tf.uint8, {"int_val": [9], "tensor_content": b"abc"}),
        "repeated string": (tf.string, {"string_val": [b"a", b"bc"]}),
        "string content": (tf.string, {"tensor_content": b"\1\0\2abc"}),
        "too few variants": (tf.variant, {"variant_val": [one_variant]}),
    }
    for name, (dtype, fields) in shortened.items():
        shape = tf.TensorShape([3]).as_proto()
        proto = tensor_pb2.TensorProto(
            dtype=dtype.as_datatype_enum, tensor_shape=shape, **fields
        )
        parsed = tf.io.parse_tensor(proto.SerializeToString(), dtype)
        cases[f"parse {name}"] = {
            "file": proto.SerializeToString().hex(),
            "as": serialized(parsed),
        }

    shown = [
        1 / 3,
        [1e-5, 1e6, 1e5],
        np.array([0.1, 1 / 3]),
        [True, False],
        [1j],
        [b"a\n'\1"],
    ]
    shapes = [
        (4,),
        (2, 2),
        (2, 3),
        (1, 3),
        (4, 1),
        (2, 1, 2),
        (2, 2, 3),
        (1, 1, 1),
        (0, 2),
    ]
    for index, value in enumerate(
        [*shown, *(np.ones(shape, np.float16) for shape in shapes)]
    ):
        tensor = tf.constant(value)
        cases[f"show {index}"] = {
            "file": serialized(tensor),
            "text": debug_string(tensor),
        }
    return cases


def save(name: str, cases: Cases) -> None:
    lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in cases.items())
    Path(__file__).with_name(name).write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    save("numpy.json", numpy_cases())
    save("display.json", display_cases())
    save("tensorflow.json", proto_cases())
