"""The options of a session, and of one run."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from tenrun._native import CancelToken
from tenrun.onnxruntime.environment import without_effect
from tenrun.onnxruntime.errors import refusal
from tenrun.onnxruntime.values import OrtValue


class ExecutionMode(IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


class GraphOptimizationLevel(IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class OrtExecutionProviderDevicePolicy(IntEnum):
    DEFAULT = 0
    PREFER_CPU = 1
    PREFER_NPU = 2
    PREFER_GPU = 3
    MAX_PERFORMANCE = 4
    MAX_EFFICIENCY = 5
    MIN_OVERALL_POWER = 6


def entry(entries: dict[str, str], key: str) -> str:
    if key not in entries:
        raise RuntimeError(f"the options have no configuration with the key {key}")
    return entries[key]


def switched(token: CancelToken, is_cancelled: bool) -> CancelToken:
    """A token cannot be switched back, so another takes its place."""
    if is_cancelled:
        token.cancel()
    return token if token.is_cancelled == bool(is_cancelled) else CancelToken()


@dataclass
class SessionOptions:
    intra_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = (
        GraphOptimizationLevel.ORT_ENABLE_ALL
    )
    optimized_model_filepath: str = ""
    enable_profiling: bool = False
    profile_file_prefix: str = "onnxruntime_profile_"

    # These have no effect.
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    inter_op_num_threads: int = 0
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True

    add_free_dimension_override_by_denotation = without_effect
    clear_ep_context_data_read_func = set_ep_context_data_read_func = without_effect

    def __post_init__(self) -> None:
        self._entries: dict[str, str] = {}
        self._sizes: dict[str, int] = {}
        self._initializers: dict[str, OrtValue] = {}
        self._files: dict[str, bytes] = {}
        self._has_providers = False
        self._loading = CancelToken()

    def add_session_config_entry(self, key: str, value: str, /) -> None:
        self._entries[key] = value

    def get_session_config_entry(self, key: str, /) -> str:
        return entry(self._entries, key)

    def add_free_dimension_override_by_name(self, name: str, size: int, /) -> None:
        self._sizes[name] = size

    def add_initializer(self, name: str, value: OrtValue, /) -> None:
        self._initializers[name] = value

    def add_external_initializers(
        self, names: Sequence[str], values: Sequence[OrtValue], /
    ) -> None:
        self._initializers.update(zip(names, values, strict=True))

    def add_external_initializers_from_files_in_memory(
        self, names: Sequence[str], buffers: Sequence[Any], lengths: Sequence[int], /
    ) -> None:
        for name, buffer, length in zip(names, buffers, lengths, strict=True):
            self._files[name] = bytes(memoryview(buffer).cast("B")[:length])

    def register_custom_ops_library(self, path: str, /) -> None:
        raise refusal(f"ONNX Runtime's libraries of operators, such as {path}")

    def set_load_cancellation_flag(self, is_cancelled: bool, /) -> None:
        self._loading = switched(self._loading, is_cancelled)

    def add_provider(self, *choice: object) -> None:
        self._has_providers = True

    add_provider_for_devices = add_provider
    set_provider_selection_policy = set_provider_selection_policy_delegate = (
        add_provider
    )

    def has_providers(self) -> bool:
        return self._has_providers


class RunOptions:
    log_severity_level = -1
    log_verbosity_level = 0
    logid = ""
    only_execute_path_to_fetches = False

    def __init__(self) -> None:
        self._entries: dict[str, str] = {}
        self._token = CancelToken()

    @property
    def terminate(self) -> bool:
        """Setting it stops the runs that have these options, and refuses new ones."""
        return self._token.is_cancelled

    @terminate.setter
    def terminate(self, stops: bool) -> None:
        self._token = switched(self._token, stops)

    def add_run_config_entry(self, key: str, value: str, /) -> None:
        self._entries[key] = value

    def get_run_config_entry(self, key: str, /) -> str:
        return entry(self._entries, key)

    def add_active_adapter(self, adapter: object, /) -> None:
        raise refusal("LoRA adapters")
