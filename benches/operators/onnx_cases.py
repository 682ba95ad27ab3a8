"""ONNX's operators, at the sizes and in the types that models use them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from contest import Contest, describe
from onnx import helper, numpy_helper

random = np.random.default_rng(0)
Cases = Iterator[Contest]
MATRIX, IMAGE, TOKENS = (256, 1024), (1, 64, 56, 56), (1, 256, 768)
FLOATS = ["float32", "float16", "float64"]
NUMBERS = [*FLOATS, "int32", "int64"]
MICROSOFT, ML = "com.microsoft", "ai.onnx.ml"


@dataclass
class Fixed:
    """An initializer. Other operands are inputs."""

    array: Any


def values(
    *shape: int, dtype: str = "float32", low: float = -3, high: float = 3
) -> Any:
    if dtype == "bool":
        return random.random(shape) < 0.5
    if "int" in dtype:
        least = 0 if dtype.startswith("u") or low >= 0 else -100
        return random.integers(least + (low > 0), 100, shape).astype(dtype)
    return np.asarray(random.uniform(low, high, shape), dtype)


def weights(*shape: int, dtype: str = "float32") -> Fixed:
    if dtype == "int8":
        # Larger ones overflow in ONNX Runtime's kernel for AVX2.
        return Fixed(random.integers(-63, 64, shape).astype(dtype))
    return Fixed(values(*shape, dtype=dtype, low=-0.1, high=0.1))


def ints(*numbers: Any) -> Fixed:
    return Fixed(np.array(numbers, "int64"))


def scalar(number: float, dtype: str = "float32") -> Fixed:
    return Fixed(np.array(number, dtype))


def indices(size: int, *shape: int) -> Any:
    return random.integers(0, size, shape)


def op(
    name: str, *operands: Any, outputs: int = 1, domain: str = "", **attributes: Any
) -> Contest:
    is_random = name.startswith("Random") or name in ("Bernoulli", "Multinomial")

    def build() -> tuple[bytes, dict[str, Any]]:
        names = ["" if it is None else f"x{at}" for at, it in enumerate(operands)]
        named = {key: it for key, it in zip(names, operands, strict=True) if key}
        fed = {key: it for key, it in named.items() if not isinstance(it, Fixed)}
        results = [f"y{at}" for at in range(outputs)]
        graph = helper.make_graph(
            [helper.make_node(name, names, results, domain=domain, **attributes)],
            name,
            [
                helper.make_tensor_value_info(
                    key, helper.np_dtype_to_tensor_dtype(it.dtype), it.shape
                )
                for key, it in fed.items()
            ],
            [helper.make_empty_tensor_value_info(it) for it in results],
            [
                numpy_helper.from_array(it.array, key)
                for key, it in named.items()
                if key not in fed
            ],
        )
        # ONNX Runtime has no kernels for the later versions of these.
        is_early = is_random or name == "RoiAlign"
        versions = {"": 21 if is_early else 23, MICROSOFT: 1, ML: 3}
        opsets = [helper.make_opsetid(it, versions[it]) for it in {"", domain}]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=11)
        return model.SerializeToString(), fed

    arrays = [getattr(it, "array", it) for it in operands if it is not None]
    shown = [f"{key}={it}" for key, it in attributes.items() if len(str(it)) < 20]
    label = " ".join([name, describe(arrays), *shown[:3]])
    return Contest("onnx", label, build, is_random)


def unary() -> Cases:
    for name in [
        "Celu",
        "Cos",
        "Elu",
        "Erf",
        "Gelu",
        "HardSigmoid",
        "HardSwish",
        "LeakyRelu",
        "Mish",
        "Selu",
        "Shrink",
        "Sin",
        "Softplus",
        "Softsign",
        "Tan",
        "Atan",
        "Sinh",
        "Cosh",
        "Asinh",
        "ThresholdedRelu",
        "IsNaN",
        "IsInf",
        "RandomNormalLike",
        "RandomUniformLike",
    ]:
        yield op(name, values(*MATRIX))
    for name in ("Asin", "Acos", "Atanh", "Bernoulli"):
        yield op(name, values(*MATRIX, low=0.01, high=0.99))
    yield op("Acosh", values(*MATRIX, low=1))
    for dtype in FLOATS:
        for name in ("Ceil", "Floor", "Round", "Exp", "Sigmoid", "Tanh", "Relu"):
            yield op(name, values(*MATRIX, dtype=dtype))
        for name in ("Log", "Sqrt", "Reciprocal"):
            yield op(name, values(*MATRIX, dtype=dtype, low=0.1))
    for dtype in NUMBERS:
        for name in ("Abs", "Neg", "Sign"):
            yield op(name, values(*MATRIX, dtype=dtype))
        yield op(
            "Clip", values(*MATRIX, dtype=dtype), scalar(0, dtype), scalar(2, dtype)
        )
    yield op("Not", values(*MATRIX, dtype="bool"))
    yield op("BitwiseNot", values(*MATRIX, dtype="int32"))
    for pair in [
        "float32:float16",
        "float16:float32",
        "float32:float64",
        "float64:float32",
        "float32:int32",
        "float32:int64",
        "int64:float32",
        "int32:float32",
        "int64:int32",
        "int32:int64",
        "uint8:float32",
        "bool:float32",
        "float32:bool",
        "int64:bool",
        "bool:int64",
    ]:
        source, target = pair.split(":")
        to = helper.np_dtype_to_tensor_dtype(np.dtype(target))
        yield op("Cast", values(*MATRIX, dtype=source), to=to)


def binary() -> Cases:
    def pair(dtype: str, *shape: int) -> list[Any]:
        return [values(*MATRIX, dtype=dtype), values(*shape, dtype=dtype, low=0.5)]

    for dtype in NUMBERS:
        for name in ("Add", "Sub", "Mul", "Div", "Min", "Max", "Less", "Equal"):
            yield op(name, *pair(dtype, *MATRIX))
        for shape in ((), (1024,), (256, 1)):
            yield op("Mul", *pair(dtype, *shape))
        yield op("Greater", *pair(dtype))
        yield op("Mod", *pair(dtype, *MATRIX), fmod=int("float" in dtype))
        yield op("Pow", values(*MATRIX, dtype=dtype), scalar(2, dtype))
        yield op("Where", values(*MATRIX, dtype="bool"), *pair(dtype, *MATRIX))
    for name in ("LessOrEqual", "GreaterOrEqual", "Sum", "Mean"):
        yield op(name, *pair("float32", *MATRIX))
    yield op("Add", *pair("uint8", *MATRIX))
    yield op("Add", values(65536, 4), values(4))
    yield op("Add", values(65536, 4, dtype="int64"), values(4, dtype="int64"))
    yield op("Pow", values(*MATRIX, low=0.1), values(*MATRIX))
    yield op("Pow", values(1, *MATRIX), scalar(3))
    yield op("Pow", values(*MATRIX, dtype="int64"), indices(5, *MATRIX))
    yield op("PRelu", values(*IMAGE), weights(64, 1, 1))
    mask = np.tril(np.ones((256, 256), bool))
    yield op("Where", mask, values(4, 256, 256), scalar(-1e9))
    for name in ("And", "Or", "Xor"):
        yield op(name, *pair("bool", *MATRIX))
        yield op(f"Bitwise{name}", *pair("int32", *MATRIX))
    yield op(
        "BitShift",
        values(*MATRIX, dtype="uint32"),
        scalar(2, "uint32"),
        direction="LEFT",
    )


def reductions() -> Cases:
    for dtype in NUMBERS:
        x = values(*MATRIX, dtype=dtype)
        for axis in (0, 1):
            for name in ("Sum", "Max"):
                yield op(f"Reduce{name}", x, ints(axis), keepdims=axis)
            yield op("ArgMax", x, axis=axis)
            yield op("CumSum", x, scalar(axis, "int64"), exclusive=axis)
        yield op("TopK", x, ints(10), outputs=2)
    for name in ["Mean", "Min", "Prod", "L1", "L2", "LogSum", "LogSumExp", "SumSquare"]:
        yield op(f"Reduce{name}", values(*MATRIX, low=0.9, high=1.1), ints(1))
    yield op("ReduceMean", values(*IMAGE), ints(2, 3))
    yield op("ReduceSum", values(65536, 4), ints(1))
    yield op("ReduceSum", values(512, 512))
    yield op("ReduceMax", values(*MATRIX, dtype="bool"), ints(1))
    yield op("ArgMin", values(*MATRIX), axis=1)
    yield op("ArgMax", values(1, 21, 128, 128), axis=1)
    yield op("TopK", values(1, 50000), ints(50), outputs=2)
    yield op("TopK", values(1, 20000), ints(20000), outputs=2)
    yield op("Hardmax", values(*MATRIX))
    for dtype in FLOATS:
        yield op("Softmax", values(*MATRIX, dtype=dtype))
        yield op("LogSoftmax", values(*MATRIX, dtype=dtype))
    yield op("Softmax", values(1, 21, 128, 128), axis=1)
    yield op("Softmax", values(32768, 4))
    for x in (indices(1000, 100000), indices(1 << 40, 100000), values(100000)):
        yield op("Unique", x, outputs=4, sorted=int(x.max() > 1000))
    for dtype in ("bool", "float32"):
        yield op("NonZero", values(*MATRIX, dtype="bool").astype(dtype))
    yield op("SoftmaxCrossEntropyLoss", values(*MATRIX), indices(1024, 256))
    yield op("NegativeLogLikelihoodLoss", values(*MATRIX), indices(1024, 256))
    yield op("Multinomial", values(*MATRIX))


def normalizations() -> Cases:
    for dtype in FLOATS:
        x, scale = values(*TOKENS, dtype=dtype), weights(768, dtype=dtype)
        yield op("LayerNormalization", x, scale, scale)
        yield op("RMSNormalization", x, scale)
    x, scale = values(*IMAGE), Fixed(values(64, low=0.5))
    yield op("BatchNormalization", x, *[scale] * 4)
    yield op("InstanceNormalization", x, scale, scale)
    yield op("GroupNormalization", x, scale, scale, num_groups=8)
    yield op("MeanVarianceNormalization", x)
    yield op("LRN", x, size=5)
    yield op("LpNormalization", values(*MATRIX))


def movement() -> Cases:
    for dtype in ("float32", "uint8", "int64"):
        x = values(*IMAGE, dtype=dtype)
        for order in ([0, 2, 3, 1], [0, 2, 1, 3]):
            yield op("Transpose", x, perm=order)
        for axis in (1, 3):
            yield op("Concat", x, x, axis=axis)
        yield op("Slice", x, ints(0, 1), ints(56, 56), ints(2, 3), ints(2, 2))
        yield op("Pad", x, ints(0, 0, 1, 1, 0, 0, 1, 1))
        yield op("Tile", x, ints(1, 1, 2, 2))
        yield op("Expand", values(256, 1, dtype=dtype), ints(*MATRIX))
    x = values(*IMAGE)
    yield op("Transpose", values(1, 224, 224, 3), perm=[0, 3, 1, 2])
    yield op("Transpose", values(*MATRIX))
    yield op("Concat", *[values(65536, 1)] * 4, axis=1)
    yield op("Slice", x, ints(-1), ints(-99), ints(3), ints(-1))
    for mode in ("reflect", "edge", "wrap"):
        yield op("Pad", x, ints(0, 0, 2, 2, 0, 0, 2, 2), mode=mode)
    for axis in (1, 3):
        yield op("Split", x, outputs=2, num_outputs=2, axis=axis)
    yield op("Reshape", x, ints(1, -1))
    yield op("DepthToSpace", x, blocksize=2)
    yield op("DepthToSpace", x, blocksize=4, mode="CRD")
    yield op("SpaceToDepth", x, blocksize=2)
    yield op("CenterCropPad", x, ints(48, 64), axes=[2, 3])
    yield op("Col2Im", values(1, 144, 2916), ints(56, 56), ints(3, 3))
    yield op("Trilu", values(512, 512))
    yield op("EyeLike", values(512, 512))
    yield op("ReverseSequence", values(128, 8, 256), 1 + indices(128, 8))
    yield op("ConstantOfShape", np.array(MATRIX))
    for dtype in ("int64", "float32"):
        yield op("Range", scalar(0, dtype), np.array(100000, dtype), scalar(1, dtype))


def indexing() -> Cases:
    yield op("Gather", weights(8192, 384), indices(8192, 1, 512))
    for dtype in ("float32", "int64", "uint8"):
        x = values(*MATRIX, dtype=dtype)
        yield op("Gather", x, indices(1024, 512), axis=1)
        yield op("Gather", x.ravel(), indices(x.size, 100000))
        for axis in (0, 1):
            yield op("GatherElements", x, indices(256, *MATRIX), axis=axis)
    x = values(*MATRIX)
    yield op("Gather", values(65536, 4), scalar(1, "int64"), axis=1)
    yield op("GatherND", x, indices(256, 100000, 2))
    yield op("GatherND", x, indices(256, 256, 1))
    picks = np.argsort(values(*MATRIX))[:, :256].copy()
    yield op("ScatterElements", x, picks, values(256, 256), axis=1)
    yield op("ScatterElements", x, indices(256, *MATRIX), x, reduction="add")
    yield op("ScatterND", x, np.arange(128)[:, None], values(128, 1024))
    yield op("ScatterND", x, indices(256, 50000, 2), values(50000), reduction="add")
    yield op("Compress", x, values(256, dtype="bool"), axis=0)
    yield op("Compress", x, values(x.size, dtype="bool"))
    yield op(
        "OneHot", indices(256, 1024), ints(256), Fixed(np.array([0, 1], np.float32))
    )


def products() -> Cases:
    for dtype in NUMBERS:
        yield op(
            "MatMul", values(256, 256, dtype=dtype), weights(256, 256, dtype=dtype)
        )
        yield op(
            "MatMul", values(1, 1024, dtype=dtype), weights(1024, 512, dtype=dtype)
        )
    for dtype in FLOATS:
        x = values(12, 128, 64, dtype=dtype)
        yield op("MatMul", x, values(12, 64, 128, dtype=dtype))
        fixed = weights(256, 512, dtype=dtype), weights(256, dtype=dtype)
        yield op("Gemm", values(64, 512, dtype=dtype), *fixed, transB=1)
        yield op("MatMul", values(4096, 64, dtype=dtype), weights(64, 1, dtype=dtype))
    yield op("MatMul", values(4096, 4, 4), values(4096, 4, 4))
    yield op("Gemm", values(512, 128), values(512, 128), transA=1)
    yield op("Einsum", values(8, 128, 64), values(8, 128, 64), equation="bid,bjd->bij")
    yield op("Einsum", values(*MATRIX), values(*MATRIX), equation="ij,ij->i")
    yield op("Det", values(1024, 4, 4))
    query = values(1, 12, 256, 64)
    yield op("Attention", query, query, query, is_causal=1)
    yield op("RotaryEmbedding", query, values(1, 256, 32), values(1, 256, 32))
    for name, gates in {"LSTM": 4, "GRU": 3, "RNN": 1}.items():
        for batch in (1, 16):
            fixed = weights(1, gates * 128, 64), weights(1, gates * 128, 128)
            yield op(name, values(64, batch, 64), *fixed, hidden_size=128)


def windows() -> Cases:
    x = values(*IMAGE)
    same: dict[str, Any] = {"auto_pad": "SAME_UPPER"}
    for side in (1, 3, 5):
        yield op("Conv", x, weights(64, 64, side, side), **same)
    for side, stride, dilation in ((3, 1, 1), (3, 2, 1), (5, 1, 2), (7, 1, 1)):
        window: dict[str, Any] = {"strides": [stride] * 2, "dilations": [dilation] * 2}
        pads = [side // 2 * dilation] * 4
        yield op("Conv", x, weights(64, 1, side, side), **window, group=64, pads=pads)
    yield op("Conv", x, weights(64, 4, 3, 3), group=16, **same)
    yield op("Conv", x, weights(128, 1, 3, 3), group=64, **same)
    yield op("Conv", x, weights(1, 64, 3, 3), **same)
    yield op("Conv", values(1, 3, 224, 224), weights(32, 3, 3, 3), strides=[2, 2])
    yield op("Conv", values(1, 1, 256, 256), weights(1, 1, 5, 5))
    yield op("Conv", values(1, 128, 1000), weights(128, 128, 3), dilations=[3])
    yield op("Conv", values(1, 256, 500), weights(256, 1, 31), group=256)
    yield op("Conv", values(1, 1, 16000), weights(64, 1, 10), strides=[5])
    yield op("Conv", values(1, 16, 16, 28, 28), weights(16, 16, 3, 3, 3))
    yield op("ConvTranspose", x, weights(64, 32, 4, 4), strides=[2, 2])
    yield op("ConvTranspose", x, weights(64, 1, 4, 4), strides=[2, 2], group=64)
    yield op("ConvTranspose", values(1, 128, 200), weights(128, 64, 16), strides=[8])
    offsets = values(1, 18, 26, 26)
    yield op("DeformConv", values(1, 32, 28, 28), weights(32, 32, 3, 3), offsets)
    for name in ("MaxPool", "AveragePool", "LpPool"):
        yield op(name, x, kernel_shape=[2, 2], strides=[2, 2])
        yield op(name, x, kernel_shape=[3, 3], pads=[1] * 4)
    yield op("MaxPool", values(*IMAGE, dtype="uint8"), kernel_shape=[3, 3])
    yield op("MaxPool", x, outputs=2, strides=[2, 2], kernel_shape=[2, 2])
    spots = 4 * np.arange(x.size).reshape(x.shape)
    yield op("MaxUnpool", x, spots, kernel_shape=[2, 2], strides=[2, 2])
    for name in ("GlobalAveragePool", "GlobalMaxPool"):
        yield op(name, x)


def pictures() -> Cases:
    x, twice = values(*IMAGE), Fixed(np.array([1, 1, 2, 2], np.float32))
    for mode in ("nearest", "linear", "cubic"):
        yield op("Resize", x, None, twice, mode=mode)
        yield op("GridSample", x, values(1, 56, 56, 2, low=-1, high=1), mode=mode)
    size = ints(1, 3, 224, 224)
    for dtype in ("float32", "uint8"):
        photo = values(1, 3, 480, 640, dtype=dtype)
        yield op("Resize", photo, None, None, size, mode="linear")
    yield op(
        "Resize", values(1, 3, 480, 640), None, None, size, mode="linear", antialias=1
    )
    yield op("AffineGrid", values(1, 2, 3), ints(1, 3, 256, 256))
    corners = values(5000, 2, low=0, high=40)
    boxes = np.hstack([corners, corners + values(5000, 2, low=4, high=14)])
    yield op("RoiAlign", x, boxes[:64], indices(1, 64), output_height=7, output_width=7)
    limits = ints(100), scalar(0.5), scalar(0.3)
    scores = values(1, 4, 5000, low=0, high=1)
    yield op("NonMaxSuppression", boxes[None], scores, *limits)


def signals() -> Cases:
    for length in (512, 400):
        yield op("DFT", values(256, length, 1), onesided=1)
    yield op("DFT", values(256, 512, 2), inverse=1)
    yield op("STFT", values(1, 48000, 1), scalar(160, "int64"), weights(400))
    for name in ("HannWindow", "HammingWindow", "BlackmanWindow"):
        yield op(name, np.array(4096))


def quantized() -> Cases:
    scale, zero = scalar(0.05), scalar(128, "uint8")
    levels, coding = values(*MATRIX, dtype="uint8"), (scale, zero)
    yield op("QuantizeLinear", values(*MATRIX), *coding)
    yield op("DequantizeLinear", levels, *coding)
    for axis, size in enumerate(MATRIX):
        scales = Fixed(values(size, low=0.01, high=0.1))
        yield op("QuantizeLinear", values(*MATRIX), scales, axis=axis)
        yield op("DequantizeLinear", levels, scales, axis=axis)
    yield op("DynamicQuantizeLinear", values(*MATRIX), outputs=3)
    matrix, kernel = (
        weights(1024, 256, dtype="int8"),
        weights(64, 64, 3, 3, dtype="int8"),
    )
    small, image = (scalar(0.001), scalar(0, "int8")), values(*IMAGE, dtype="uint8")
    yield op("MatMulInteger", levels, matrix, zero)
    yield op("QLinearMatMul", levels, *coding, matrix, *small, *coding)
    yield op("ConvInteger", image, Fixed(values(64, 64, 3, 3, dtype="uint8")), zero)
    yield op("QLinearConv", image, *coding, kernel, *small, *coding)
    for name in ("QLinearAdd", "QLinearMul"):
        yield op(name, levels, *coding, levels, *coding, *coding, domain=MICROSOFT)
    yield op("QLinearSigmoid", levels, *coding, *coding, domain=MICROSOFT)
    yield op("QLinearSoftmax", levels, *coding, *coding, domain=MICROSOFT, opset=13)
    yield op("QLinearGlobalAveragePool", image, *coding, *coding, domain=MICROSOFT)


def transformers() -> Cases:
    x, row = values(*TOKENS), weights(768)
    for name in ("BiasGelu", "FastGelu"):
        yield op(name, x, row, domain=MICROSOFT)
    yield op("QuickGelu", x, domain=MICROSOFT)
    for name in ("SkipLayerNormalization", "SkipSimplifiedLayerNormalization"):
        yield op(name, x, x, row, domain=MICROSOFT)
    yield op("MultiHeadAttention", x, x, x, domain=MICROSOFT, num_heads=12)
    yield op(
        "CDist",
        values(512, 64),
        weights(256, 64),
        domain=MICROSOFT,
        metric="sqeuclidean",
    )


def trees(count: int, depth: int) -> dict[str, Any]:
    branches, size = 2**depth - 1, 2 ** (depth + 1) - 1
    nodes = [(tree, node) for tree in range(count) for node in range(size)]
    leaves = [(tree, node) for tree, node in nodes if node >= branches]
    return {
        "n_targets": 1,
        "nodes_treeids": [tree for tree, _ in nodes],
        "nodes_nodeids": [node for _, node in nodes],
        "nodes_featureids": indices(50, len(nodes)).tolist(),
        "nodes_values": values(len(nodes)).tolist(),
        "nodes_modes": ["BRANCH_LEQ" if it < branches else "LEAF" for _, it in nodes],
        "nodes_truenodeids": [(2 * it + 1) * (it < branches) for _, it in nodes],
        "nodes_falsenodeids": [(2 * it + 2) * (it < branches) for _, it in nodes],
        "target_treeids": [tree for tree, _ in leaves],
        "target_nodeids": [node for _, node in leaves],
        "target_ids": [0] * len(leaves),
        "target_weights": values(len(leaves)).tolist(),
    }


def tables() -> Cases:
    def floats(count: int) -> Any:
        return values(count).tolist()

    def table_op(name: str, *operands: Any, **attributes: Any) -> Contest:
        return op(name, *operands, domain=ML, **attributes)

    x, keys = values(2000, 50), indices(32, 20000)
    for count in (1, 100):
        contest = table_op("TreeEnsembleRegressor", x, **trees(count, 6))
        contest.name += f" of {count}"
        yield contest
    yield table_op("ArrayFeatureExtractor", x, ints(*range(0, 50, 2)))
    yield table_op("Binarizer", x)
    yield table_op("Normalizer", x, norm="L2")
    yield table_op("Scaler", x, offset=floats(50), scale=floats(50))
    yield table_op(
        "Imputer", x, imputed_value_floats=floats(50), replaced_value_float=np.nan
    )
    yield table_op("LinearRegressor", x, coefficients=floats(50), intercepts=[1.0])
    linear = {"coefficients": floats(500), "intercepts": floats(10)}
    labels = {"classlabels_ints": list(range(10)), "post_transform": "SOFTMAX"}
    yield table_op("LinearClassifier", x, outputs=2, **linear, **labels)
    kernel = {"kernel_type": "RBF", "kernel_params": [0.01, 0.0, 3.0], "rho": [0.0]}
    vectors = {"support_vectors": floats(5000), "coefficients": floats(100)}
    yield table_op("SVMRegressor", x, n_supports=100, **kernel, **vectors)
    yield table_op("OneHotEncoder", keys, cats_int64s=list(range(32)))
    yield table_op(
        "LabelEncoder", keys, keys_int64s=list(range(32)), values_floats=floats(32)
    )
    grams: dict[str, Any] = {
        "ngram_counts": [0],
        "ngram_indexes": list(range(32)),
        "pool_int64s": list(range(32)),
    }
    lengths: dict[str, Any] = {
        "min_gram_length": 1,
        "max_gram_length": 1,
        "max_skip_count": 0,
    }
    yield op("TfIdfVectorizer", keys.reshape(200, -1), mode="TF", **grams, **lengths)


def contests() -> Cases:
    for family in (
        *(unary, binary, reductions, normalizations, movement, indexing, products),
        *(windows, pictures, signals, quantized, transformers, tables),
    ):
        yield from family()
