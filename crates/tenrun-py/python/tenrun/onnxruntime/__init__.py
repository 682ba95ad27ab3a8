"""ONNX Runtime's inference interface, on tenrun.

A setting that cannot change a result is kept and has no effect. One that could is honoured, or
raises `NotImplemented`.
"""

from tenrun.onnxruntime.binding import IOBinding, SessionIOBinding
from tenrun.onnxruntime.devices import OrtAllocatorType, OrtArenaCfg, OrtDevice, OrtDeviceMemoryType, OrtDeviceVendorId, OrtEpDevice, OrtHardwareDevice, OrtHardwareDeviceType, OrtMemType, OrtMemoryInfo, OrtMemoryInfoDeviceType, get_all_providers, get_available_providers, get_device, get_ep_devices
from tenrun.onnxruntime.environment import create_and_register_allocator, create_and_register_allocator_v2, cuda_version, disable_telemetry_events, enable_telemetry_events, get_build_info, get_version_string, has_collective_ops, package_name, preload_dlls, print_debug_info, register_execution_provider_library, set_default_logger_callback, set_default_logger_severity, set_default_logger_verbosity, set_global_thread_pool_sizes, set_seed, unregister_execution_provider_library, version
from tenrun.onnxruntime.options import ExecutionMode, ExecutionOrder, GraphOptimizationLevel, OrtExecutionProviderDevicePolicy, RunOptions, SessionOptions
from tenrun.onnxruntime.refused import AdapterFormat, LoraAdapter, ModelCompiler, ModelPackage, ModelPackageComponentContext, ModelPackageContext, ModelPackageOptions, ModelPackageWriteMode, OrtCompileApiFlags, OrtEpAssignedNode, OrtEpAssignedSubgraph, OrtEpContextData, OrtEpContextDataBuffer, OrtExternalInitializerInfo, OrtSparseFormat, OrtSyncStream, SparseTensor
from tenrun.onnxruntime.session import InferenceSession, ModelMetadata, NodeArg
from tenrun.onnxruntime.values import OrtValue, OrtValueVector, copy_tensors

__all__ = ['AdapterFormat', 'ExecutionMode', 'ExecutionOrder', 'GraphOptimizationLevel', 'IOBinding', 'InferenceSession', 'LoraAdapter', 'ModelCompiler', 'ModelMetadata', 'ModelPackage', 'ModelPackageComponentContext', 'ModelPackageContext', 'ModelPackageOptions', 'ModelPackageWriteMode', 'NodeArg', 'OrtAllocatorType', 'OrtArenaCfg', 'OrtCompileApiFlags', 'OrtDevice', 'OrtDeviceMemoryType', 'OrtDeviceVendorId', 'OrtEpAssignedNode', 'OrtEpAssignedSubgraph', 'OrtEpContextData', 'OrtEpContextDataBuffer', 'OrtEpDevice', 'OrtExecutionProviderDevicePolicy', 'OrtExternalInitializerInfo', 'OrtHardwareDevice', 'OrtHardwareDeviceType', 'OrtMemType', 'OrtMemoryInfo', 'OrtMemoryInfoDeviceType', 'OrtSparseFormat', 'OrtSyncStream', 'OrtValue', 'OrtValueVector', 'RunOptions', 'SessionIOBinding', 'SessionOptions', 'SparseTensor', 'copy_tensors', 'create_and_register_allocator', 'create_and_register_allocator_v2', 'cuda_version', 'disable_telemetry_events', 'enable_telemetry_events', 'get_all_providers', 'get_available_providers', 'get_build_info', 'get_device', 'get_ep_devices', 'get_version_string', 'has_collective_ops', 'package_name', 'preload_dlls', 'print_debug_info', 'register_execution_provider_library', 'set_default_logger_callback', 'set_default_logger_severity', 'set_default_logger_verbosity', 'set_global_thread_pool_sizes', 'set_seed', 'unregister_execution_provider_library', 'version']
__version__ = version
