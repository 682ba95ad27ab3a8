"""Runs ONNX, TFLite and TF.js models, and reads RecordIO and TFRecord files."""

from tenrun import onnxruntime
from tenrun._native import (
    CancelToken,
    DeviceTensor,
    Model,
    Port,
    Records,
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

__all__ = [
    "CancelToken",
    "CancelledError",
    "DeadlineError",
    "DeviceError",
    "DeviceTensor",
    "Error",
    "FileError",
    "InternalError",
    "Interpreter",
    "InvalidError",
    "LimitError",
    "Model",
    "OpResolverType",
    "Port",
    "Records",
    "Runner",
    "Signature",
    "Summary",
    "UnsupportedError",
    "__version__",
    "decode_record",
    "devices",
    "install_as_onnxruntime",
    "load_delegate",
    "score",
]
__all__ += onnxruntime.__all__
