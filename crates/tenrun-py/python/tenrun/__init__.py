"""Runs ONNX, TFLite and TF.js models, and reads RecordIO and TFRecord files."""

from tenrun._native import (
    Model,
    Port,
    Records,
    Runner,
    Signature,
    Summary,
    __version__,
    decode_record,
)
from tenrun.errors import (
    DeadlineError,
    Error,
    FileError,
    InvalidError,
    LimitError,
    UnsupportedError,
)
from tenrun.litert import Interpreter
from tenrun.onnxruntime import (
    GraphOptimizationLevel,
    InferenceSession,
    SessionOptions,
    get_available_providers,
)
from tenrun.scoring import score

__all__ = [
    "DeadlineError",
    "Error",
    "FileError",
    "GraphOptimizationLevel",
    "InferenceSession",
    "Interpreter",
    "InvalidError",
    "LimitError",
    "Model",
    "Port",
    "Records",
    "Runner",
    "SessionOptions",
    "Signature",
    "Summary",
    "UnsupportedError",
    "__version__",
    "decode_record",
    "get_available_providers",
    "score",
]
