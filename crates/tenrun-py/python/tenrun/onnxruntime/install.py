"""Puts tenrun in the place of the package `onnxruntime`."""

import sys
from collections.abc import Iterator
from importlib.machinery import ModuleSpec, PathFinder
from importlib.metadata import Distribution, DistributionFinder
from importlib.util import module_from_spec
from os import PathLike
from pathlib import Path
from typing import Any

from tenrun import onnxruntime as interface
from tenrun.onnxruntime import capi

_NAME = "onnxruntime"
_INNER_MODULES = [
    "_pybind_state",
    "onnxruntime_inference_collection",
    "onnxruntime_pybind11_state",
]


class _Record(Distribution):
    """Some clients look for the package's version among the installed ones before they import it."""

    def read_text(self, filename: str) -> str | None:
        return (
            f"Name: {_NAME}\nVersion: {interface.version}\n"
            if filename == "METADATA"
            else None
        )

    def locate_file(self, path: str | PathLike[str]) -> Path:
        return Path(path)


class _RecordFinder(DistributionFinder):
    def find_spec(self, *arguments: Any, **keywords: Any) -> None:
        return None

    def find_distributions(
        self, context: DistributionFinder.Context | None = None
    ) -> Iterator[Distribution]:
        if context and context.name == _NAME:
            yield _Record()


def install_as_onnxruntime() -> None:
    """Makes `import onnxruntime` give tenrun's classes. Call it before importing any client."""
    if getattr(sys.modules.get(_NAME), "capi", None) is capi:
        return
    package = module_from_spec(ModuleSpec(_NAME, None, is_package=True))
    public = {name: getattr(interface, name) for name in interface.__all__}
    vars(package).update(
        public, capi=capi, __version__=interface.version, __file__=interface.__file__
    )
    # The real package's tools in Python, such as `quantization`, then run on tenrun too.
    if real := PathFinder.find_spec(_NAME):
        package.__path__ = list(real.submodule_search_locations or ())
    else:
        sys.meta_path.append(_RecordFinder())
    for name in [name for name in sys.modules if name.startswith(f"{_NAME}.")]:
        del sys.modules[name]
    sys.modules[_NAME], sys.modules[f"{_NAME}.capi"] = package, capi
    for name in _INNER_MODULES:
        sys.modules[f"{_NAME}.capi.{name}"] = getattr(capi, name)
