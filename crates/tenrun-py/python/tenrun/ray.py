"""Scoring on a Ray cluster. Every node must see the model, data and output under the same paths."""

import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import ray
from ray.data import DataContext, Datasource, ReadTask
from ray.data.block import BlockMetadata

import tenrun
from tenrun._batches import RowRunner

_Path = str | os.PathLike[str]


def _local(path: _Path) -> str:
    """An absolute path, since a worker's current folder is not the caller's."""
    if re.match(r"[a-zA-Z][a-zA-Z0-9+.-]+://", os.fspath(path)):
        raise tenrun.UnsupportedError(
            f"{os.fspath(path)} is a URL, and only paths can be used; "
            "mount it on every node, or read it with Ray and score it with a Predictor"
        )
    return os.path.abspath(path)


def _all_local(paths: _Path | Sequence[_Path]) -> list[str]:
    listed = [paths] if isinstance(paths, str | os.PathLike) else paths
    return [_local(it) for it in listed]


class Predictor:
    """For `map_batches`: replaces the columns that the model takes with its outputs.

    `columns` maps inputs to columns of other names. Flat rows take the input's shape.
    A row's result does not depend on the other rows, unless `batch` asks for that many
    in each call of a model that mixes them.
    """

    def __init__(
        self,
        model: _Path,
        *,
        signature: str | None = None,
        columns: Mapping[str, str] | None = None,
        threads: int = 1,
        batch: int | None = None,
    ) -> None:
        loaded = tenrun.Model(model, threads=threads)
        self._signature = loaded.signature(signature)
        self._runner = RowRunner(loaded, self._signature, batch)
        self._columns = columns or {}

    def __call__(self, batch: dict[str, Any]) -> dict[str, Any]:
        inputs, others = {}, dict(batch)
        for port in self._signature.inputs:
            column = self._columns.get(port.name, port.name)
            if column in batch:
                inputs[port.name] = np.asarray(batch[column])
                others.pop(column, None)
            elif not port.is_optional:
                raise tenrun.InvalidError(
                    f"no column {column!r} for input {port}; there are {list(batch)}"
                )
        if not inputs:
            raise tenrun.InvalidError(f"the model takes none of {list(batch)}")
        if not any(map(len, inputs.values())):
            return others | {it.name: np.empty(0) for it in self._signature.outputs}
        return others | self._runner.run(inputs)


class RecordDatasource(Datasource):
    """For `ray.data.read_datasource`: a row for each record, read in shards.

    A row has the record's decoded features or, without `decode`, the column `bytes`.
    The other keywords are those of `tenrun.Records`.
    """

    def __init__(
        self, paths: _Path | Sequence[_Path], *, decode: bool = True, **reading: Any
    ) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._paths, self._decode, self._reading = _all_local(paths), decode, reading

    def estimate_inmemory_data_size(self) -> int:
        return sum(map(os.path.getsize, self._paths))

    def get_read_tasks(
        self,
        parallelism: int,
        per_task_row_limit: int | None = None,
        data_context: DataContext | None = None,
    ) -> list[ReadTask]:
        block_size = (data_context or DataContext.get_current()).target_max_block_size
        read = partial(self._read, per_task_row_limit, block_size or sys.maxsize)
        size = self.estimate_inmemory_data_size() // parallelism
        metadata = BlockMetadata(
            num_rows=None,
            size_bytes=size,
            input_files=tuple(self._paths),
            exec_stats=None,
        )
        return [
            ReadTask(partial(read, (it, parallelism)), metadata)
            for it in range(parallelism)
        ]

    def _read(
        self, most_rows: int | None, block_size: int, shard: tuple[int, int]
    ) -> Iterator[Any]:
        records = tenrun.Records(self._paths, shard=shard, **self._reading)
        block: list[dict[str, Any]] = []
        size = 0
        for record in islice(records, most_rows):
            row = tenrun.decode_record(record) if self._decode else {"bytes": record}
            row_size = sys.getsizeof(row) + sum(map(_size_in_memory, row.values()))
            if block and size + row_size > block_size:
                yield pd.DataFrame(block)
                block, size = [], 0
            block.append(row)
            size += row_size
        if block:
            yield pd.DataFrame(block)


def _size_in_memory(value: Any) -> int:
    """Counts decoded pictures and expanded sparse rows, which dwarf their records."""
    size = sys.getsizeof(value)
    if isinstance(value, list):
        return size + sum(map(_size_in_memory, value))
    is_view = isinstance(value, np.ndarray) and not value.flags.owndata
    return size + (value.nbytes if is_view else 0)


def score(
    model: _Path,
    data: _Path | Sequence[_Path],
    folder: _Path,
    *,
    shards: int,
    suffix: str = ".jsonl",
    threads: int = 1,
    retries: int = 3,
    job: Callable[..., Any] = tenrun.score,
    **options: Any,
) -> dict[Path, tenrun.Summary]:
    """Scores each shard as a task, into a file of its own. The files are returned in the data's order.

    A task whose worker dies goes on from its checkpoint. `job` may also be `tenrun.embed` or
    `tenrun.classify`, and gets the options.
    """
    if shards < 1:
        raise tenrun.InvalidError("there must be at least one shard")
    is_name = os.fspath(model).startswith("hf:")
    sources = (job, os.fspath(model) if is_name else _local(model), _all_local(data))
    target = Path(_local(folder))
    target.mkdir(parents=True, exist_ok=True)
    outputs = [target / f"part-{it:05}-of-{shards:05}{suffix}" for it in range(shards)]
    task = ray.remote(num_cpus=threads, max_retries=retries)(_score_shard)
    tasks = [
        task.remote(
            *sources, output, options | {"shard": (index, shards), "threads": threads}
        )
        for index, output in enumerate(outputs)
    ]
    return dict(zip(outputs, ray.get(tasks), strict=True))


def _score_shard(
    job: Callable[..., tenrun.Summary],
    model: str,
    data: list[str],
    output: Path,
    options: dict[str, Any],
) -> tenrun.Summary:
    return job(model, data, output, resume=True, **options)
