"""`OrtValue`: a NumPy array, or a list, a dictionary or `None`, behind ONNX Runtime's methods."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from tenrun.onnxruntime.devices import OrtMemoryInfo, require_cpu
from tenrun.onnxruntime.errors import InvalidArgument, refusal

# ONNX's numbers for the element types that NumPy has.
_DTYPES = {
    1: "float32",
    2: "uint8",
    3: "int8",
    4: "uint16",
    5: "int16",
    6: "int32",
    7: "int64",
    8: "object",
    9: "bool",
    10: "float16",
    11: "float64",
    12: "uint32",
    13: "uint64",
    14: "complex64",
    15: "complex128",
}
_NUMBERS = {name: number for number, name in _DTYPES.items()}
_NAMES = {"float32": "float", "float64": "double", "object": "string"}


def element_name(dtype: str) -> str:
    return _NAMES.get(dtype, dtype)


def to_dtype(element_type: Any) -> np.dtype[Any]:
    """From one of NumPy's types, or ONNX's number for it."""
    if isinstance(element_type, int) and element_type not in _DTYPES:
        raise refusal(
            f"buffers of ONNX's element type {element_type}: use a wider type"
        )
    dtype: np.dtype[Any] = np.dtype(_DTYPES.get(element_type, element_type))
    return dtype


def overwrite(target: Any, source: Any, what: str) -> None:
    if (target.dtype, target.shape) != (source.dtype, source.shape):
        raise InvalidArgument(
            f"{what} is {source.dtype}{list(source.shape)}, "
            f"but its buffer is {target.dtype}{list(target.shape)}"
        )
    np.copyto(target, source)


class OrtValue:
    """It shares the memory of the array that it is made from."""

    def __init__(self, value: Any) -> None:
        self._value = value

    @classmethod
    def ortvalue_from_numpy(
        cls,
        numpy_obj: Any,
        /,
        device_type: str = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
    ) -> Self:
        require_cpu(device_type)
        return cls(np.asarray(numpy_obj, order="C"))

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(
        cls, data: Any, /, onnx_element_type: int
    ) -> Self:
        return cls(np.asarray(data, order="C").view(to_dtype(onnx_element_type)))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Sequence[int],
        element_type: Any,
        device_type: str = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
        memory_info: OrtMemoryInfo | None = None,
    ) -> Self:
        require_cpu(memory_info.name if memory_info else device_type)
        return cls(np.zeros(shape, to_dtype(element_type)))

    @classmethod
    def from_dlpack(cls, data: Any, /) -> Self:
        return cls(np.from_dlpack(data))

    @classmethod
    def ort_value_from_sparse_tensor(cls, sparse_tensor: object) -> Self:
        raise refusal("sparse inputs and outputs")

    def as_sparse_tensor(self) -> None:
        raise refusal("sparse inputs and outputs")

    def numpy(self) -> Any:
        if not self.is_tensor():
            raise InvalidArgument("the value is not a tensor")
        return self._value

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        array = np.asarray(self.numpy(), dtype)
        return array.copy() if copy else array

    def __dlpack__(self, **keywords: Any) -> Any:
        return self.numpy().__dlpack__(**keywords)

    def __dlpack_device__(self) -> Any:
        return self.numpy().__dlpack_device__()

    def update_inplace(self, data: Any) -> None:
        overwrite(self.numpy(), np.asarray(data), "the new value")

    def data_ptr(self) -> int:
        return int(self.numpy().ctypes.data)

    def device_name(self) -> str:
        return "cpu"

    def shape(self) -> list[int]:
        return list(self.numpy().shape)

    def data_type(self) -> str:
        if self.is_tensor_sequence() and self._value:
            return f"seq({OrtValue(self._value[0]).data_type()})"
        return f"tensor({element_name(self._dtype())})"

    def element_type(self) -> int:
        return _NUMBERS[self._dtype()]

    def tensor_size_in_bytes(self) -> int:
        return int(self.numpy().nbytes)

    def has_value(self) -> bool:
        return self._value is not None

    def is_tensor(self) -> bool:
        return isinstance(self._value, np.ndarray)

    def is_tensor_sequence(self) -> bool:
        return isinstance(self._value, list) and all(
            isinstance(it, np.ndarray) for it in self._value
        )

    def is_sparse_tensor(self) -> bool:
        return False

    def _dtype(self) -> str:
        dtype = self.numpy().dtype
        return "object" if dtype.kind in "SU" else str(dtype.name)


class OrtValueVector(list[OrtValue]):
    def push_back(self, value: OrtValue, /) -> None:
        self.append(value)

    def reserve(self, count: int, /) -> None:
        """A list grows by itself."""


def copy_tensors(
    src: Sequence[OrtValue], dst: Sequence[OrtValue], stream: None = None
) -> None:
    for source, target in zip(src, dst, strict=True):
        target.update_inplace(source)
