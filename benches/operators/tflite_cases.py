"""TFLite's operators in float32, and in the quantized forms that converters make."""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
from case import bias, fixed, random, single, values, weights, with_usual_kernels
from contest import Contest, describe
from model import Tensor, Writer, options, type_code
from quantize import forms

Cases = Iterator[Contest]
MATRIX, IMAGE = (256, 1024), (1, 56, 56, 64)
SAME = 0


def op(
    name: str,
    operands: list[Any],
    table: Any = None,
    schemes: str = "",
    outputs: tuple[str, ...] = (),
    shared_range: bool = False,
    remark: str = "",
) -> Cases:
    """The operator as it is given, and in each of the quantized `schemes`."""

    def build(scheme: str) -> tuple[bytes, dict[str, Any]]:
        case = with_usual_kernels(single(name, operands, table, outputs))
        (form,) = islice(forms(case, scheme, shared_range, True), bool(scheme), None)
        inputs = {f"t{at}": it.data for at, it in enumerate(form.graphs[0].inputs)}
        return Writer().write(form.graphs), inputs

    label = f"{name} {describe([it.data for it in operands if it])}{remark}"
    for scheme in ["", *schemes.split()]:
        suffix = scheme and f" as {scheme}"
        yield Contest("tflite", label + suffix, partial(build, scheme))


def indices(size: int, *shape: int) -> Any:
    return Tensor(random.integers(0, size, shape, "int32"))


def elementwise() -> Cases:
    for name in ["CEIL", "COS", "FLOOR", "NEG", "ROUND", "SIGN", "SIN", "SQUARE"]:
        yield from op(name, [values(*MATRIX)])
    for name in ["ABS", "ELU", "EXP", "GELU", "HARD_SWISH", "RELU", "RELU6"]:
        yield from op(name, [values(*MATRIX)], schemes="int8")
    # In int16, LiteRT's tables are several levels off the exact answer.
    for name in ("LOGISTIC", "TANH"):
        yield from op(name, [values(*MATRIX)], schemes="int8 int16")
    for name in ("LOG", "RSQRT", "SQRT"):
        yield from op(name, [values(*MATRIX, low=0.5)], schemes="int8")
    yield from op(
        "LEAKY_RELU", [values(*MATRIX)], options("LeakyRelu", alpha=0.2), "int8"
    )
    yield from op(
        "PRELU", [values(*IMAGE), values(1, 1, 64, constant=True)], schemes="int8"
    )
    for name in ("ADD", "SUB", "MUL"):
        for shape in (IMAGE, (1, 1, 1, 64)):
            yield from op(
                name,
                [values(*IMAGE), values(*shape)],
                options(name.title()),
                "int8 int16",
            )
        yield from op(name, [values(*MATRIX, dtype="int32") for _ in "ab"])
    for name in ("MAXIMUM", "MINIMUM"):
        yield from op(
            name, [values(*MATRIX) for _ in "ab"], None, "int8", shared_range=True
        )
    yield from op(
        "SQUARED_DIFFERENCE", [values(*MATRIX), values(256, 1)], schemes="int8"
    )
    for name in ("DIV", "POW", "FLOOR_DIV", "FLOOR_MOD", "ATAN2", "ADD_N"):
        yield from op(name, [values(*MATRIX, low=0.5) for _ in "ab"])
    for name in ("FLOOR_DIV", "FLOOR_MOD"):
        yield from op(name, [values(*MATRIX, dtype="int32", low=1) for _ in "ab"])
    for name in ("EQUAL", "NOT_EQUAL", "GREATER"):
        yield from op(
            name, [values(*MATRIX) for _ in "ab"], None, "int8", ("bool",), True
        )
    yield from op("LOGICAL_AND", [values(*MATRIX, dtype="bool") for _ in "ab"])
    choices = [values(*MATRIX, dtype="bool"), values(*MATRIX), values(*MATRIX)]
    yield from op("SELECT_V2", choices, None, "int8", ("float32",), True)
    yield from op("CAST", [values(*MATRIX)], outputs=("int32",))


def reductions() -> Cases:
    kept = options("Reducer", keepDims=True)
    for name in ("MEAN", "SUM", "REDUCE_MAX"):
        for x, axes in ((IMAGE, [1, 2]), (MATRIX, [1])):
            operands = [values(*x), fixed(axes)]
            yield from op(
                name, operands, kept, "int8", shared_range=name == "REDUCE_MAX"
            )
    yield from op("REDUCE_ANY", [values(*MATRIX, dtype="bool"), fixed([1])], kept)
    index = options("ArgMax", outputType=type_code("int32"))
    for shape in (MATRIX, (1, 128, 128, 21)):
        yield from op(
            "ARG_MAX",
            [values(*shape), fixed([len(shape) - 1])],
            index,
            "int8",
            ("int32",),
        )
        yield from op("SOFTMAX", [values(*shape)], options("Softmax", beta=1.0), "int8")
    yield from op("LOG_SOFTMAX", [values(*MATRIX)], schemes="int8")
    yield from op("L2_NORMALIZATION", [values(*MATRIX)], options("L2Norm"), "int8")
    across = options(
        "LocalResponseNormalization", radius=2, bias=1.0, alpha=0.1, beta=0.75
    )
    yield from op("LOCAL_RESPONSE_NORMALIZATION", [values(*IMAGE)], across)
    yield from op("CUMSUM", [values(*MATRIX), fixed(1)], options("Cumsum"))
    yield from op("TOPK_V2", [values(*MATRIX), fixed(10)], outputs=("float32", "int32"))
    index = options("Unique", idxOutType=type_code("int32"))
    yield from op("UNIQUE", [indices(1000, 100000)], index, outputs=("int32", "int32"))
    yield from op("WHERE", [values(*MATRIX, dtype="bool")], outputs=("int64",))
    segments = Tensor(np.arange(256, dtype="int32") // 4)
    yield from op("SEGMENT_SUM", [values(*MATRIX), segments])
    yield from op("UNSORTED_SEGMENT_MAX", [values(*MATRIX), segments, fixed(64)])


def movement() -> Cases:
    def moved(
        name: str, operands: list[Any], table: Any = None, **fields: Any
    ) -> Cases:
        return op(name, operands, table, "int8", shared_range=True, **fields)

    def image() -> Any:
        return values(*IMAGE)

    margins = [[0, 0], [1, 1], [1, 1], [0, 0]]
    yield from moved("PAD", [image(), fixed(margins)])
    yield from moved("MIRROR_PAD", [image(), fixed(margins)], options("MirrorPad"))
    yield from moved(
        "CONCATENATION", [image(), image()], options("Concatenation", axis=3)
    )
    yield from moved("PACK", [image(), image()], options("Pack", valuesCount=2, axis=4))
    halves = ("float32", "float32")
    yield from moved(
        "SPLIT", [fixed(3), image()], options("Split", numSplits=2), outputs=halves
    )
    yield from moved(
        "UNPACK", [values(65536, 2)], options("Unpack", num=2, axis=1), outputs=halves
    )
    yield from moved("TRANSPOSE", [image(), fixed([0, 3, 1, 2])])
    yield from moved("SLICE", [image(), fixed([0, 4, 4, 8]), fixed([1, 48, 48, 48])])
    bounds = [fixed([0] * 4), fixed(IMAGE), fixed([1, 2, 2, 1])]
    yield from moved("STRIDED_SLICE", [image(), *bounds], options("StridedSlice"))
    yield from moved("REVERSE_V2", [image(), fixed([2])])
    yield from moved("TILE", [image(), fixed([1, 1, 2, 2])])
    yield from moved("BROADCAST_TO", [values(256, 1), fixed(MATRIX)])
    for name in ("DepthToSpace", "SpaceToDepth"):
        code = f"{name[:5]}_TO_{name[-5:]}".upper()
        yield from moved(code, [image()], options(name, blockSize=2))
    blocks = [fixed([2, 2]), fixed([[0, 0], [0, 0]])]
    yield from moved("SPACE_TO_BATCH_ND", [image(), *blocks])
    yield from moved("BATCH_TO_SPACE_ND", [values(4, 28, 28, 64), *blocks])
    yield from moved("GATHER", [values(*MATRIX), indices(256, 256)], options("Gather"))
    yield from moved("GATHER_ND", [values(*MATRIX), indices(256, 50000, 2)])
    for name in ("Bilinear", "NearestNeighbor"):
        code = "RESIZE_" + name.replace("tN", "t_N").upper()
        table = options(f"Resize{name}", halfPixelCenters=True)
        yield from moved(code, [image(), fixed([112, 112])], table)
    scattered = [indices(256, 256, 1), values(*MATRIX), fixed(MATRIX)]
    yield from op("SCATTER_ND", scattered, outputs=("float32",))
    hot = [indices(256, 1024), fixed(256), fixed(1, "float32"), fixed(0, "float32")]
    yield from op("ONE_HOT", hot, options("OneHot", axis=-1), outputs=("float32",))
    yield from op(
        "DYNAMIC_UPDATE_SLICE",
        [values(*MATRIX), values(16, 1024), Tensor(np.array([8, 0], np.int32))],
    )


def layers() -> Cases:
    def window(kind: str, stride: int = 1, dilation: int = 1, **fields: Any) -> Any:
        steps = {"strideH": stride, "strideW": stride}
        if "Conv2D" in kind:
            steps |= {"dilationHFactor": dilation, "dilationWFactor": dilation}
        return options(kind, padding=SAME, **steps, **fields)

    # In a dynamic layer the answers differ, since LiteRT rounds the input to 8 bits.
    for rows in (1, 128):
        operands = [values(rows, 1024), weights(512, 1024), bias(512)]
        yield from op(
            "FULLY_CONNECTED", operands, options("FullyConnected"), "int8 int16 dynamic"
        )
        rounding = options("FullyConnected", asymmetricQuantizeInputs=True)
        _, dynamic = op(
            "FULLY_CONNECTED", operands, rounding, "dynamic", remark=" rounding"
        )
        yield dynamic
    operands = [values(12, 128, 64), values(12, 64, 128)]
    yield from op("BATCH_MATMUL", operands, options("BatchMatMul"), "int8")
    for side in (1, 3):
        operands = [values(*IMAGE), weights(64, side, side, 64), bias(64)]
        yield from op("CONV_2D", operands, window("Conv2D"), "int8 uint8 int16 dynamic")
    operands = [values(1, 224, 224, 3), weights(32, 3, 3, 3), bias(32)]
    yield from op("CONV_2D", operands, window("Conv2D", 2), "int8")
    for side, stride, dilation in (
        (3, 1, 1),
        (3, 2, 1),
        (5, 1, 1),
        (3, 1, 2),
        (5, 1, 2),
        (7, 1, 1),
    ):
        operands = [values(*IMAGE), weights(1, side, side, 64, axis=3), bias(64)]
        table = window("DepthwiseConv2D", stride, dilation, depthMultiplier=1)
        remark = f" stride={stride} dilation={dilation}"
        yield from op("DEPTHWISE_CONV_2D", operands, table, "int8", remark=remark)
    operands = [fixed([1, 112, 112, 32]), weights(32, 4, 4, 64), values(*IMAGE)]
    yield from op(
        "TRANSPOSE_CONV", operands, window("TransposeConv", 2), "int8", ("float32",)
    )
    for name in ("MAX_POOL_2D", "AVERAGE_POOL_2D"):
        for side, stride in ((2, 2), (3, 1)):
            table = window("Pool2D", stride, filterHeight=side, filterWidth=side)
            yield from op(
                name, [values(*IMAGE)], table, "int8", (), True, f" side={side}"
            )
    yield from op(
        "RFFT2D", [values(256, 1, 512), fixed([1, 512])], outputs=("complex64",)
    )


def contests() -> Cases:
    for family in (elementwise, reductions, movement, layers):
        yield from family()
