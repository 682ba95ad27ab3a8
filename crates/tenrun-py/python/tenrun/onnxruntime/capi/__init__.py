"""ONNX Runtime's inner modules, from which clients take its exceptions. Here they are all one."""

from tenrun.onnxruntime.capi import onnxruntime_pybind11_state

_pybind_state = onnxruntime_inference_collection = onnxruntime_pybind11_state
