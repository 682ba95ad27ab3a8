"""Records what Pillow does, for the tests to compare with.

Needs the packages in fixtures/requirements.txt. The JSON file has one case a line, bytes in hex.
"""

import io
import json
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

Cases = dict[str, Any]
RANDOM = np.random.default_rng(0)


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


if __name__ == "__main__":
    lines = (
        f"{json.dumps(key)}: {json.dumps(case)}" for key, case in image_cases().items()
    )
    text = "{\n" + ",\n".join(lines) + "\n}\n"
    Path(__file__).with_name("pillow.json").write_text(text)
