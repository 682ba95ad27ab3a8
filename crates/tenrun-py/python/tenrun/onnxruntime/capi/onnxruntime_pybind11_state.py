"""The whole interface, with the exceptions."""

from tenrun.onnxruntime import *  # noqa: F403
from tenrun.onnxruntime.errors import *  # noqa: F403
