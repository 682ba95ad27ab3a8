"""Runs a model on every record of a dataset."""

import importlib.util
from collections.abc import Sequence
from os import PathLike
from typing import Any, Literal, Protocol, TypedDict, Unpack, overload

from tenrun import _native, _tables
from tenrun._native import Classifier, Embedder, Model, Summary
from tenrun.errors import InvalidError

_Path = str | PathLike[str]
_Model = _Path | Model | Embedder | Classifier


class ArrowTable(Protocol):
    """A table of pyarrow, pandas, Polars, DuckDB or any other library that speaks Arrow."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


class Options(TypedDict, total=False):
    """The options of `tenrun score`, and `model_version`, which lets a loaded model's job resume."""

    signature: str | None
    map: dict[str, str | Sequence[str]]
    column: str | None
    pair: str | None
    keep: str | Sequence[str] | dict[str, str] | None
    fetch: str | Sequence[str] | None
    dequantize: bool
    top: int | None
    labels: _Path | Sequence[str] | None
    batch: int | None
    shard: tuple[int, int] | None
    device: str
    precision: Literal["exact", "bf16"]
    cache: _Path | None
    threads: int | None
    on_error: Literal["stop", "skip"]
    resume: bool
    restart: bool
    model_version: str | None
    pipe: str | None
    pipe_root: _Path | None
    input_format: str | None
    output_format: str | None
    header: bool | None
    separator: str | None
    encoding: str | None
    decimal_comma: bool
    framing: Literal["recordio", "tfrecord", "lines"] | None
    multipart: Literal["dmlc", "concat"] | None
    max_record_size: int | None
    fit: Literal["stretch", "crop", "letterbox"] | None
    resize: int | tuple[int, int] | None
    size: int | tuple[int, int] | None
    interpolation: Literal["nearest", "bilinear", "bicubic", "lanczos"] | None
    pixels: Literal["0..255", "0..1", "-1..1", "imagenet"] | None
    mean: Sequence[float]
    std: Sequence[float]
    layout: Literal["nchw", "nhwc"] | None
    bgr: bool
    padding: int
    optimize: bool
    entry: str | None
    memory_limit: int | None
    timeout: float | None


_Data = _Path | Sequence[_Path] | ArrowTable | None


@overload
def score(
    model: _Model, data: _Data, output: _Path, **options: Unpack[Options]
) -> Summary: ...
@overload
def score(
    model: _Model,
    data: _Data = None,
    output: None = None,
    **options: Unpack[Options],
) -> Any: ...
@overload
def score(model: _Model, *, output: _Path, **options: Unpack[Options]) -> Summary: ...
def score(
    model: _Model,
    data: _Data = None,
    output: _Path | None = None,
    **options: Unpack[Options],
) -> Any:
    """Scores files, folders, a table or a data frame, as `tenrun score` does.

    With `output`, it writes that file and returns a `Summary`. Without, it returns the results: a
    data frame for a data frame, and else a `pyarrow.Table`. Skipped records and notices go to the
    logger `tenrun`.
    """
    source: Any = data
    is_table = _tables.is_table(data)
    if (is_table or output is None) and not importlib.util.find_spec("pyarrow"):
        raise ModuleNotFoundError("tables need pyarrow: pip install 'tenrun[arrow]'")
    if is_table:
        if options.get("input_format") not in (None, "arrow"):
            raise InvalidError("a table has no `input_format`")
        source, options["input_format"] = _tables.to_stream(data), "arrow"
    if output is None:
        if options.get("output_format") is not None:
            raise InvalidError("`output_format` needs an `output`")
        options["output_format"] = "arrows"
    summary, stream = _native.score(model, source, output, **options)
    return summary if output is not None else _tables.from_stream(stream, data)
