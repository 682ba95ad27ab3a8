"""LiteRT's `Interpreter`, on tenrun. Tensors have the indices that the file gives them."""

from collections import Counter
from collections.abc import Callable, Sequence
from enum import Enum
from os import PathLike
from typing import Any, NoReturn

import numpy as np

from tenrun._native import Model, Port, Runner, TensorTable
from tenrun.errors import InvalidError, UnsupportedError

Details = dict[str, Any]
_TYPES_OF_NUMPY = {np.dtype(it).name: it for it in np.sctypeDict.values()} | {
    "string": np.bytes_
}


class OpResolverType(Enum):
    """It has no effect: tenrun has one set of kernels."""

    AUTO = 0
    BUILTIN = 1
    BUILTIN_REF = 2
    BUILTIN_WITHOUT_DEFAULT_DELEGATES = 3


def load_delegate(library: str, options: object = None) -> NoReturn:
    """Raises a `ValueError`, on which scripts fall back to the CPU."""
    raise InvalidError(
        f"tenrun runs on the CPU, and cannot load the delegate {library}"
    )


def _as_litert(value: Any) -> Any:
    """LiteRT gives strings as bytes."""
    if value.dtype != object:
        return value
    strings = [it.encode() if isinstance(it, str) else it for it in value.flat]
    return np.array(strings, object).reshape(value.shape)


def _details(port: Port, index: int, shape: Sequence[int]) -> Details:
    scales, zero_points, axis = port.quantization or ([], [], 0)
    declared = [size if isinstance(size, int) else -1 for size in port.shape or ()]
    widened = np.int8 if "int" in port.dtype else np.float32
    return {
        "name": port.tensor_name,
        "index": index,
        "shape": np.array(shape, np.int32),
        "shape_signature": np.array(declared, np.int32),
        "dtype": np.dtype(_TYPES_OF_NUMPY.get(port.dtype, widened)).type,
        "quantization": (scales[0], zero_points[0]) if len(scales) == 1 else (0.0, 0),
        "quantization_parameters": {
            "scales": np.array(scales, np.float32),
            "zero_points": np.array(zero_points, np.int32),
            "quantized_dimension": axis,
            "block_size": 0,
        },
        "sparsity_parameters": {},
    }


class SignatureRunner:
    def __init__(self, runner: Runner, inputs: list[int], outputs: list[int]) -> None:
        self._runner = runner
        self._inputs = list(zip(inputs, runner.signature.inputs, strict=True))
        self._outputs = list(zip(outputs, runner.signature.outputs, strict=True))
        self._readers = {index: (runner.output, it.name) for index, it in self._outputs}
        self._readers |= {index: (runner.input, it.name) for index, it in self._inputs}

    def __call__(self, /, **inputs: Any) -> dict[str, Any]:
        for _, port in self._inputs:
            if port.name not in inputs:
                raise InvalidError(f"input {port.name!r} is missing")
        return {name: _as_litert(it) for name, it in self._runner.run(inputs).items()}

    def get_input_details(self) -> dict[str, Details]:
        return {
            it.name: _details(it, index, self._value(index).shape)
            for index, it in self._inputs
        }

    def get_output_details(self) -> dict[str, Details]:
        return {
            it.name: _details(it, index, self._value(index).shape)
            for index, it in self._outputs
        }

    def _value(self, index: int) -> Any:
        read, name = self._readers[index]
        return _as_litert(read(name))


class Interpreter:
    """Of the `experimental_` options, only `preserve_all_tensors` has an effect."""

    def __init__(
        self,
        model_path: str | PathLike[str] | None = None,
        model_content: bytes | None = None,
        num_threads: int | None = None,
        *,
        experimental_preserve_all_tensors: bool = False,
        **experimental: object,
    ) -> None:
        source = model_path or model_content
        if not source or (model_path and model_content):
            raise InvalidError("give either model_path or model_content")
        if unknown := [it for it in experimental if not it.startswith("experimental_")]:
            raise TypeError(f"Interpreter has no option {unknown[0]}")
        threads = num_threads if (num_threads or 0) > 0 else None
        model = Model(source, threads=threads)
        if model.format != "TFLite":
            raise UnsupportedError(
                f"this is a model of {model.format}: open it with tenrun.Model"
            )
        self._table = TensorTable(source)
        self._subgraphs = self._table.subgraphs
        keys = [signature.key for signature in model.signatures]
        shared = model.runner(keys[0])
        self._runners: dict[str, SignatureRunner] = {}
        self._owners: dict[int, SignatureRunner] = {}
        for key, (subgraph, inputs, outputs) in zip(
            keys, self._table.signatures, strict=True
        ):
            self._runners[key] = SignatureRunner(shared.sibling(key), inputs, outputs)
            self._owners.setdefault(subgraph, self._runners[key])
        self._main = min(self._owners)
        self._primary = self._owners[self._main]
        # The inputs that `tensor` has handed out, for the caller to write to.
        self._buffers: dict[int, Any] = {}
        # A second copy of the model, whose outputs are the inner tensors.
        self._witness: Runner | None = None
        self._witnessed = (
            self._inner_names() if experimental_preserve_all_tensors else {}
        )
        if self._witnessed:
            twin = Model(source, threads=threads, fetch=list(self._witnessed.values()))
            self._witness = twin.runner(self._primary._runner.signature.key)

    def _inner_names(self) -> dict[int, str]:
        tensors = self._subgraphs[self._main]
        uses = Counter(port.name for port, _, _ in tensors)
        uses.update(port.name for _, port in self._primary._outputs)
        return {
            index: port.name
            for index, (port, _, is_computed) in enumerate(tensors)
            if is_computed and port.name and uses[port.name] == 1
        }

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        return {
            key: {
                "inputs": sorted(port.name for _, port in runner._inputs),
                "outputs": sorted(port.name for _, port in runner._outputs),
            }
            for key, runner in self._runners.items()
        }

    def get_signature_runner(self, signature_key: str | None = None) -> SignatureRunner:
        if signature_key is None and len(self._runners) == 1:
            return self._primary
        if signature_key not in self._runners:
            raise InvalidError(f"choose one of the signatures {list(self._runners)}")
        return self._runners[signature_key]

    def num_subgraphs(self) -> int:
        return len(self._subgraphs)

    def get_input_details(self) -> list[Details]:
        return list(self._primary.get_input_details().values())

    def get_output_details(self) -> list[Details]:
        return list(self._primary.get_output_details().values())

    def get_tensor_details(self, subgraph_index: int = 0) -> list[Details]:
        """Only inputs and outputs show the effect of resizing."""
        if not 0 <= subgraph_index < len(self._subgraphs):
            raise InvalidError(f"no subgraph has index {subgraph_index}")
        owner = self._owners.get(subgraph_index)
        shapes = (
            {index: owner._value(index).shape for index in owner._readers}
            if owner
            else {}
        )
        return [
            _details(port, index, shapes.get(index, shape))
            for index, (port, shape, _) in enumerate(self._subgraphs[subgraph_index])
        ]

    def resize_tensor_input(
        self, input_index: int, tensor_size: Sequence[int], strict: bool = False
    ) -> None:
        port, sizes = self._input(input_index), [int(size) for size in tensor_size]
        declared = port.shape or []
        fits = len(sizes) == len(declared) and all(
            size == own or not isinstance(own, int)
            for size, own in zip(sizes, declared, strict=True)
        )
        if strict and not fits:
            raise InvalidError(f"with strict=True, {port} cannot have shape {sizes}")
        self._primary._runner.resize_input(port.name, sizes)
        self._buffers.pop(input_index, None)

    def allocate_tensors(self) -> None:
        self._primary._runner.allocate_tensors()

    def set_tensor(self, tensor_index: int, value: Any) -> None:
        self._primary._runner.set_input(self._input(tensor_index).name, value)
        self._buffers.pop(tensor_index, None)

    def tensor(self, tensor_index: int) -> Callable[[], Any]:
        """A function that gives the tensor. What is written to an input there, `invoke` reads."""

        def view() -> Any:
            if tensor_index not in dict(self._primary._inputs):
                return self.get_tensor(tensor_index)
            if tensor_index not in self._buffers:
                self._buffers[tensor_index] = self.get_tensor(tensor_index)
            return self._buffers[tensor_index]

        return view

    def invoke(self) -> None:
        runner = self._primary._runner
        for index, buffer in self._buffers.items():
            runner.set_input(self._input(index).name, buffer)
        runner.invoke()
        if self._witness:
            self._witness.run(
                {it.name: runner.input(it.name) for _, it in self._primary._inputs}
            )

    def get_tensor(self, tensor_index: int, subgraph_index: int | None = None) -> Any:
        subgraph = self._main if subgraph_index is None else subgraph_index
        owner = self._owners.get(subgraph)
        if owner is self._primary and tensor_index in self._buffers:
            return self._buffers[tensor_index].copy()
        if owner and tensor_index in owner._readers:
            return owner._value(tensor_index)
        if owner is self._primary and self._witness and tensor_index in self._witnessed:
            return _as_litert(self._witness.output(self._witnessed[tensor_index]))
        if min(tensor_index, subgraph) >= 0:
            constant = self._table.constant(subgraph, tensor_index)
            if constant is not None:
                return _as_litert(constant)
        raise InvalidError(
            f"tensor {tensor_index} has no value. An inner tensor needs "
            "experimental_preserve_all_tensors=True, and a name that no other has"
        )

    def reset_all_variables(self) -> None:
        self._primary._runner.reset()
        if self._witness:
            self._witness.reset()

    def _input(self, index: int) -> Port:
        for own, port in self._primary._inputs:
            if own == index:
                return port
        raise InvalidError(
            f"tensor {index} is not an input; take the index from get_input_details"
        )
