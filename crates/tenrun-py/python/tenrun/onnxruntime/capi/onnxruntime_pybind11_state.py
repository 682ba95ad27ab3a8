"""The whole interface, with the exceptions."""

from tenrun.onnxruntime import *
from tenrun.onnxruntime.errors import *
