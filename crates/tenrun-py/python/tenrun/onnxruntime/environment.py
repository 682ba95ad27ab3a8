"""The functions that set up the whole process."""

from tenrun import _native
from tenrun.onnxruntime.errors import refusal

# The release whose interface this is. Clients compare it to learn what they may call.
version = "1.32.0"
package_name = "onnxruntime"
cuda_version = ""


def get_version_string() -> str:
    return version


def get_build_info() -> str:
    return f"tenrun {_native.__version__}, with the interface of ONNX Runtime {version}"


def print_debug_info() -> None:
    print(get_build_info())


def has_collective_ops() -> bool:
    return False


def set_seed(seed: int, /) -> None:
    raise refusal("a seed for the process: give each random operator a `seed`")


def without_effect(*arguments: object, **keywords: object) -> None:
    """Accepts a setting that cannot change a result."""


create_and_register_allocator = create_and_register_allocator_v2 = without_effect
disable_telemetry_events = enable_telemetry_events = without_effect
preload_dlls = set_global_thread_pool_sizes = without_effect
register_execution_provider_library = without_effect
unregister_execution_provider_library = without_effect
set_default_logger_callback = without_effect
set_default_logger_severity = set_default_logger_verbosity = without_effect
