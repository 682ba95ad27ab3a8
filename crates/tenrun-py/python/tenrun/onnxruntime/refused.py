"""The classes of features that tenrun lacks. They can be imported, and any use names the feature."""

from typing import NoReturn

from tenrun.onnxruntime.errors import refusal


class Refused(type):
    def __call__(cls, *arguments: object, **keywords: object) -> NoReturn:
        raise refusal(f"{cls.__doc__} ({cls.__name__})")

    def __getattr__(cls, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        cls()


def refused(name: str, feature: str) -> Refused:
    return Refused(name, (), {"__doc__": feature})


_ADAPTERS = "LoRA adapters"
_COMPILING = "compiling a model for an execution provider"
_PACKAGES = "model packages"
_PLACEMENT = "the assignment of nodes to execution providers"
_SPARSE = "sparse inputs and outputs"

AdapterFormat = refused("AdapterFormat", _ADAPTERS)
LoraAdapter = refused("LoraAdapter", _ADAPTERS)
ModelCompiler = refused("ModelCompiler", _COMPILING)
OrtCompileApiFlags = refused("OrtCompileApiFlags", _COMPILING)
OrtEpContextData = refused("OrtEpContextData", _COMPILING)
OrtEpContextDataBuffer = refused("OrtEpContextDataBuffer", _COMPILING)
OrtExternalInitializerInfo = refused("OrtExternalInitializerInfo", _COMPILING)
ModelPackage = refused("ModelPackage", _PACKAGES)
ModelPackageComponentContext = refused("ModelPackageComponentContext", _PACKAGES)
ModelPackageContext = refused("ModelPackageContext", _PACKAGES)
ModelPackageOptions = refused("ModelPackageOptions", _PACKAGES)
ModelPackageWriteMode = refused("ModelPackageWriteMode", _PACKAGES)
OrtEpAssignedNode = refused("OrtEpAssignedNode", _PLACEMENT)
OrtEpAssignedSubgraph = refused("OrtEpAssignedSubgraph", _PLACEMENT)
SparseTensor = refused("SparseTensor", _SPARSE)
OrtSparseFormat = refused("OrtSparseFormat", _SPARSE)
OrtSyncStream = refused("OrtSyncStream", "streams")
