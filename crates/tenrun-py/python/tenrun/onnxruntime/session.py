"""`InferenceSession`, and what it tells about a model."""

import os
import re
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from tenrun._native import Model, Port
from tenrun.errors import Error
from tenrun.onnxruntime.binding import IOBinding
from tenrun.onnxruntime.devices import CPU_PROVIDER, OrtEpDevice, OrtMemoryInfo
from tenrun.onnxruntime.environment import without_effect
from tenrun.onnxruntime.errors import LOADING, RUNNING, refusal, translate
from tenrun.onnxruntime.options import (
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
)
from tenrun.onnxruntime.profile import Profile
from tenrun.onnxruntime.values import OrtValue, OrtValueVector, element_name

_NO_VERSION = 2**63 - 1


@dataclass(frozen=True)
class NodeArg:
    name: str
    type: str
    shape: list[int | str | None]


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


class InferenceSession:
    """Runs on the CPU, whatever the providers, as ONNX Runtime does when it lacks the others."""

    disable_fallback = enable_fallback = release_captured_graph = without_effect
    set_providers = set_ep_dynamic_options = set_tuning_results = without_effect
    create_ortvalue_from_shape_and_type = OrtValue.ortvalue_from_shape_and_type

    def __init__(
        self,
        path_or_bytes: str | os.PathLike[str] | bytes,
        sess_options: SessionOptions | None = None,
        providers: object = None,
        provider_options: object = None,
        **tuning: object,
    ) -> None:
        options = self._sess_options = sess_options or SessionOptions()
        # Clients read these two.
        self._model_bytes = path_or_bytes if isinstance(path_or_bytes, bytes) else None
        self._model_path = (
            None if isinstance(path_or_bytes, bytes) else os.fspath(path_or_bytes)
        )
        self._profile = (
            Profile(options.profile_file_prefix) if options.enable_profiling else None
        )
        try:
            self._model = Model(
                path_or_bytes,
                threads=options.intra_op_num_threads or None,
                optimize=options.graph_optimization_level
                != GraphOptimizationLevel.ORT_DISABLE_ALL,
                files=options._files or None,
                cancel=options._loading,
            )
            self._signature = self._model.signature()
        except Error as error:
            raise translate(error, LOADING) from None
        self._output_names = [port.name for port in self._signature.outputs]
        self._sizes, self._initializers = (
            dict(options._sizes),
            dict(options._initializers),
        )
        optional = {it.name for it in self.get_overridable_initializers()}
        if fixed := sorted(self._initializers.keys() - optional):
            raise refusal(f"replacing initializers that are not inputs too: {fixed}")
        if options.optimized_model_filepath:
            # tenrun's optimized graph is not ONNX, and the original serves as well.
            original = self._model_bytes or Path(self._model_path or "").read_bytes()
            Path(options.optimized_model_filepath).write_bytes(original)
        if self._profile:
            self._profile.add("session_initialization", self._profile.start_ns)

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[Any]:
        profile = self._profile
        start_ns = time.time_ns() if profile else 0
        inputs = {**self._initializers, **input_feed}
        for name, value in inputs.items():
            if type(value) is OrtValue:
                inputs[name] = value._value
        names = list(output_names) if output_names else None
        cancel = run_options._token if run_options else None
        try:
            outputs = self._model.run(inputs, outputs=names, cancel=cancel)
        except Error as error:
            raise translate(error, RUNNING) from None
        if profile:
            profile.add("model_run", start_ns)
        return [outputs[name] for name in names or self._output_names]

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Any], Any, str], object],
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        """Calls `callback(outputs, user_data, error)` on another thread."""

        def work(inputs: Mapping[str, Any]) -> None:
            try:
                outputs, message = self.run(output_names, inputs, run_options), ""
            except Exception as error:  # noqa: BLE001, since the callback must hear of any
                outputs, message = [], str(error)
            callback(outputs, user_data, message)

        # Asking for the result logs what the callback has raised.
        self._threads.submit(work, dict(input_feed)).add_done_callback(
            lambda it: it.result()
        )

    @cached_property
    def _threads(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(thread_name_prefix="tenrun-async")

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        return [
            OrtValue(it)
            for it in self.run(output_names, input_dict_ort_values, run_options)
        ]

    def run_with_ortvaluevector(
        self,
        run_options: RunOptions | None,
        feed_names: Sequence[str],
        feeds: OrtValueVector,
        fetch_names: Sequence[str],
        fetches: OrtValueVector,
        fetch_devices: object,
    ) -> None:
        inputs = dict(zip(feed_names, feeds, strict=True))
        fetches[:] = self.run_with_ort_values(fetch_names, inputs, run_options)

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(
        self, iobinding: IOBinding, run_options: RunOptions | None = None
    ) -> None:
        iobinding._run(self, run_options)

    def get_inputs(self) -> list[NodeArg]:
        return [
            self._describe(it) for it in self._signature.inputs if not it.is_optional
        ]

    def get_overridable_initializers(self) -> list[NodeArg]:
        return [self._describe(it) for it in self._signature.inputs if it.is_optional]

    def get_outputs(self) -> list[NodeArg]:
        return [self._describe(it) for it in self._signature.outputs]

    def _describe(self, port: Port) -> NodeArg:
        kind = re.sub(
            r"\w+(?=\)*$)", lambda it: f"tensor({element_name(it[0])})", port.dtype
        )
        sizes = [
            self._sizes.get(it, it) if isinstance(it, str) else it
            for it in port.shape or ()
        ]
        return NodeArg(port.name, kind, sizes)

    def get_modelmeta(self) -> ModelMetadata:
        custom = self._model.custom_metadata
        own = {
            key: text for key, text in self._model.metadata.items() if key not in custom
        }
        return ModelMetadata(
            producer_name=own.get("producer", ""),
            graph_name=own.get("graph", ""),
            domain=own.get("domain", ""),
            description=own.get("description", ""),
            graph_description=own.get("graph_description", ""),
            version=int(
                own.get("version", _NO_VERSION)
                if self._model.format == "ONNX"
                else _NO_VERSION
            ),
            custom_metadata_map=custom,
        )

    def get_session_options(self) -> SessionOptions:
        return self._sess_options

    def get_providers(self) -> list[str]:
        return [CPU_PROVIDER]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {CPU_PROVIDER: {}}

    def get_provider_graph_assignment_info(self) -> None:
        raise refusal("the assignment of nodes to execution providers")

    def get_input_epdevices(self) -> list[OrtEpDevice]:
        return [OrtEpDevice() for _ in self.get_inputs()]

    def get_input_memory_infos(self) -> list[OrtMemoryInfo]:
        return [OrtMemoryInfo() for _ in self.get_inputs()]

    def get_output_memory_infos(self) -> list[OrtMemoryInfo]:
        return [OrtMemoryInfo() for _ in self._output_names]

    def get_tuning_results(self) -> list[object]:
        return []

    def get_profiling_start_time_ns(self) -> int:
        return self._profile.start_ns if self._profile else 0

    def end_profiling(self) -> str:
        profile, self._profile = self._profile, None
        return profile.save() if profile else ""
