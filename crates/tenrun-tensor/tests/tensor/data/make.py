"""Records what NumPy, safetensors, Pillow and TensorFlow do, for the tests to compare with.

Needs the packages in fixtures/requirements.txt. Each JSON file has one case a line, bytes in hex.
"""

import io
import json
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
import tensorflow as tf
from PIL import Image, ImageOps
from tensorflow.core.framework import tensor_pb2
from tensorflow.python.ops import gen_optional_ops, list_ops

Cases = dict[str, Any]
RANDOM = np.random.default_rng(0)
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


def encoded(image: Image.Image, kind: str = "PNG", **options: Any) -> bytes:
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def image_cases() -> Cases:
    rgba = Image.fromarray(RANDOM.integers(0, 256, (7, 11, 4), np.uint8))
    rgb, small = rgba.convert("RGB"), rgba.crop((0, 0, 3, 2))
    smooth = small.convert("RGB").resize((12, 9), Image.Resampling.BICUBIC)
    files = {
        f"decode {mode}": encoded(small.convert(mode))
        for mode in ("1", "L", "LA", "RGBA")
    }
    files["decode palette"] = encoded(small.convert("RGB").quantize(4))
    files["jpeg baseline"] = encoded(smooth, "JPEG", subsampling=0, optimize=True)
    files["jpeg progressive"] = encoded(smooth, "JPEG", subsampling=0, progressive=True)
    exif = Image.Exif()
    for orientation in range(1, 9):
        exif[0x0112] = orientation
        files[f"decode orientation {orientation}"] = encoded(small, exif=exif)
    exif[0x0112] = 6
    files["jpeg turned"] = encoded(
        smooth, "JPEG", subsampling=0, optimize=True, exif=exif
    )
    cases: Cases = {}
    for name, file in files.items():
        upright = ImageOps.exif_transpose(Image.open(io.BytesIO(file))).convert("RGB")
        cases[name] = tensor_case(np.array(upright)) | {"file": file.hex()}

    deep = Image.fromarray(np.array([[0, 257 * 100, 65535]], np.uint16))
    cases |= {"16-bit": encoded(deep).hex(), "source": encoded(rgb).hex()}
    bilinear = Image.Resampling.BILINEAR
    for size in ((4, 5), (9, 2), (13, 12)):
        cases[f"stretch {size}"] = tensor_case(np.array(rgb.resize(size, bilinear)))
        cases[f"crop {size}"] = tensor_case(np.array(ImageOps.fit(rgb, size, bilinear)))
        cases[f"letterbox {size}"] = tensor_case(
            np.array(ImageOps.pad(rgb, size, bilinear))
        )
    cases["stretch grey"] = tensor_case(
        np.array(rgb.convert("L").resize((4, 5), bilinear))
    )
    return cases | format_cases(smooth, small) | resizing_cases(rgb)


def format_cases(smooth: Image.Image, rgba: Image.Image) -> Cases:
    rgb, exif = rgba.convert("RGB"), Image.Exif()
    exif[0x0112] = 6
    more: Cases = {"save_all": True, "append_images": [ImageOps.invert(rgb)]}
    files = {
        "exact webp": encoded(rgb, "WEBP", lossless=True),
        "exact webp alpha": encoded(rgba, "WEBP", lossless=True, exact=True),
        "exact webp turned": encoded(rgb, "WEBP", lossless=True, exif=exif),
        "exact webp animation": encoded(rgb, "WEBP", lossless=True, **more),
        "lossy webp": encoded(smooth, "WEBP"),
        "lossy webp turned": encoded(smooth, "WEBP", exif=exif),
        "exact bmp": encoded(rgb, "BMP"),
        "exact bmp palette": encoded(rgb.quantize(4), "BMP"),
        "exact bmp 1": encoded(rgb.convert("1"), "BMP"),
        "exact gif": encoded(rgb, "GIF"),
        "exact gif animation": encoded(rgb, "GIF", **more),
        "exact tiff pages": encoded(rgb, "TIFF", **more),
        "exact tiff turned": encoded(rgb, "TIFF", exif=exif),
    }
    for mode in ("1", "L", "RGBA", "CMYK"):
        files[f"exact tiff {mode}"] = encoded(rgba.convert(mode), "TIFF")
    for method in ("tiff_lzw", "tiff_adobe_deflate", "packbits"):
        files[f"exact tiff {method}"] = encoded(rgb, "TIFF", compression=method)
    files["exact tiff fax"] = encoded(rgb.convert("1"), "TIFF", compression="group4")
    cases: Cases = {"float tiff": encoded(rgb.convert("F"), "TIFF").hex()}
    for name, file in files.items():
        upright = ImageOps.exif_transpose(Image.open(io.BytesIO(file))).convert("RGB")
        cases[f"format {name}"] = tensor_case(np.array(upright)) | {"file": file.hex()}
    return cases


def resizing_cases(rgb: Image.Image) -> Cases:
    """The short side is resized and the middle cropped, as Transformers does it."""
    cases: Cases = {}
    for method in ("nearest", "bilinear", "bicubic", "lanczos"):
        for short, side in ((5, 4), (12, 9)):
            long = int(short * rgb.width / rgb.height)
            resized = rgb.resize((long, short), Image.Resampling[method.upper()])
            top, left = (short - side) // 2, (long - side) // 2
            middle = np.array(resized)[top : top + side, left : left + side]
            cases[f"short side {short} {method}"] = tensor_case(middle)
    return cases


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
    save("pillow.json", image_cases())
    save("tensorflow.json", proto_cases())
