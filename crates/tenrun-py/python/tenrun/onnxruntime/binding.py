"""`IOBinding`: inputs and outputs in the caller's own buffers, which each run reads and fills."""

import ctypes
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tenrun.onnxruntime.devices import require_cpu
from tenrun.onnxruntime.environment import without_effect
from tenrun.onnxruntime.errors import InvalidArgument
from tenrun.onnxruntime.options import RunOptions
from tenrun.onnxruntime.values import OrtValue, OrtValueVector, overwrite, to_dtype

if TYPE_CHECKING:
    from tenrun.onnxruntime.session import InferenceSession


def _value_at(address: int, element_type: Any, shape: Sequence[int]) -> OrtValue:
    dtype = to_dtype(element_type)
    size = math.prod(shape) * dtype.itemsize
    if dtype.kind in "OSU" or (size and not address):
        raise InvalidArgument("only numbers, at an address other than 0, can be bound")
    memory = (ctypes.c_char * size).from_address(address)
    return OrtValue(np.frombuffer(memoryview(memory), dtype).reshape(shape))


class IOBinding:
    synchronize_inputs = synchronize_outputs = without_effect

    def __init__(self, session: "InferenceSession") -> None:
        self._inputs: dict[str, OrtValue] = {}
        # An output without a buffer gets a new one in each run.
        self._buffers: dict[str, OrtValue | None] = {}
        self._outputs: dict[str, OrtValue] = {}

    def bind_cpu_input(self, name: str, arr_on_cpu: Any) -> None:
        self._inputs[name] = OrtValue(arr_on_cpu)

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: Any,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        require_cpu(device_type)
        self._inputs[name] = _value_at(buffer_ptr, element_type, shape)

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self._inputs[name] = ortvalue

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: Any = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        require_cpu(device_type)
        if buffer_ptr is None:
            self._buffers[name], self._outputs[name] = None, OrtValue(None)
        elif element_type is None or shape is None:
            raise InvalidArgument("buffer_ptr needs element_type and shape")
        else:
            self.bind_ortvalue_output(name, _value_at(buffer_ptr, element_type, shape))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._buffers[name] = self._outputs[name] = ortvalue

    def get_outputs(self) -> list[OrtValue]:
        return list(self._outputs.values())

    def get_outputs_as_ortvaluevector(self) -> OrtValueVector:
        return OrtValueVector(self._outputs.values())

    def copy_outputs_to_cpu(self) -> list[Any]:
        return [
            it.numpy().copy() if it.is_tensor() else it._value
            for it in self._outputs.values()
        ]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._buffers.clear()
        self._outputs.clear()

    def _run(self, session: "InferenceSession", options: RunOptions | None) -> None:
        if not self._buffers:
            raise InvalidArgument("no output is bound")
        results = session.run(list(self._buffers), self._inputs, options)
        for (name, buffer), result in zip(self._buffers.items(), results, strict=True):
            if buffer is None:
                self._outputs[name] = OrtValue(result)
            else:
                overwrite(buffer.numpy(), result, f"output {name!r}")


SessionIOBinding = IOBinding
