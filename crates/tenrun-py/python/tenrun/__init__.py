"""Runs ONNX, TFLite and TF.js models, and reads RecordIO and TFRecord files."""

from tenrun import onnxruntime
from tenrun._native import (
    CancelToken,
    Classifier,
    DeviceTensor,
    Embedder,
    Model,
    Port,
    Records,
    Reply,
    Runner,
    Signature,
    Summary,
    __version__,
    decode_record,
    devices,
)
from tenrun.errors import (
    CancelledError,
    DeadlineError,
    DeviceError,
    Error,
    FileError,
    InternalError,
    InvalidError,
    LimitError,
    UnsupportedError,
)
from tenrun.litert import Interpreter, OpResolverType, load_delegate
from tenrun.onnxruntime import *
from tenrun.onnxruntime.install import install_as_onnxruntime
from tenrun.scoring import score
from tenrun.text import Generator, classify, embed

__all__ = [
    "CancelToken",
    "CancelledError",
    "Classifier",
    "DeadlineError",
    "DeviceError",
    "DeviceTensor",
    "Embedder",
    "Error",
    "FileError",
    "Generator",
    "InternalError",
    "Interpreter",
    "InvalidError",
    "LimitError",
    "Model",
    "OpResolverType",
    "Port",
    "Records",
    "Reply",
    "Runner",
    "Signature",
    "Summary",
    "UnsupportedError",
    "__version__",
    "classify",
    "decode_record",
    "devices",
    "embed",
    "install_as_onnxruntime",
    "load_delegate",
    "score",
]
__all__ += onnxruntime.__all__
