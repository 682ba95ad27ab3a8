"""Runs a model on rows, in batches that cannot change any row's result."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenrun._native import Model, Port, Signature
from tenrun.errors import InvalidError

Array = NDArray[Any]
_Shapes = tuple[tuple[str, tuple[int, ...]], ...]


class RowRunner:
    """Gives each row the outputs that it gets alone, unless `batch` asks for that many at once."""

    def __init__(self, model: Model, signature: Signature, batch: int | None) -> None:
        if batch is not None and batch < 1:
            raise InvalidError("a batch has at least one row")
        self._model, self._signature, self._batch = model, signature, batch
        self._ports = {port.name: port for port in signature.inputs}
        self._may_share = lru_cache(maxsize=4096)(self._keeps_rows_apart)
        self._known_row_axes: dict[str, bool] | None = None

    def run(self, columns: Mapping[str, Array]) -> dict[str, Array]:
        """Takes a column for each input, and gives one for each output."""
        places: list[Array] = []
        results: list[dict[str, Array]] = []
        for rows, inputs in _by_shape(columns, self._ports):
            places.append(rows)
            results.extend(self._run_alike(_Rows(inputs, self._ports)))
        order = np.argsort(np.concatenate(places)) if len(places) > 1 else slice(None)
        return {
            port.name: _joined([it[port.name] for it in results])[order]
            for port in self._signature.outputs
        }

    def _run_alike(self, rows: "_Rows") -> Iterator[dict[str, Array]]:
        most = min(self._batch or rows.count, rows.fixed_size or rows.count)
        for start in range(0, rows.count, most):
            batch = range(start, min(start + most, rows.count))
            if self._may_run_together(rows, batch):
                outputs = self._call(rows.inputs(batch))
                yield {name: it[: len(batch)] for name, it in outputs.items()}
                continue
            for row in batch:
                outputs = self._call(rows.inputs([row]))
                yield {
                    name: self._only_row(rows, name, it) for name, it in outputs.items()
                }

    def _may_run_together(self, rows: "_Rows", batch: range) -> bool:
        if not rows.is_batched:
            return False
        if self._may_share(rows.shapes(len(batch))):
            return True
        return (
            bool(self._batch) and len(batch) > 1 and all(self._row_axes(rows).values())
        )

    def _only_row(self, rows: "_Rows", name: str, output: Array) -> Array:
        if not self._row_axes(rows)[name]:
            return output[np.newaxis]
        if output.shape[:1] != (rows.fixed_size or 1,):
            raise InvalidError(
                f"output {name!r} had one row for each of the first rows, "
                f"but here has shape {output.shape}"
            )
        return output[:1]

    def _row_axes(self, rows: "_Rows") -> dict[str, bool]:
        """Whether each output's first axis runs over the rows. If not, all of it is the row."""
        if self._known_row_axes is None:
            trial = [row % rows.count for row in range(min(3, rows.fixed_size or 3))]
            calls = [[row] for row in trial] + [trial] * rows.is_batched
            results = [
                (rows.fixed_size or len(it), self._call(rows.inputs(it)))
                for it in calls
            ]
            self._known_row_axes = {
                port.name: rows.has_batch_axis
                and all(it[port.name].shape[:1] == (size,) for size, it in results)
                for port in self._signature.outputs
            }
        return self._known_row_axes

    def _keeps_rows_apart(self, shapes: _Shapes) -> bool:
        key = self._signature.key
        return self._model.why_rows_mix(dict(shapes), signature=key) is None

    def _call(self, inputs: dict[str, Array]) -> dict[str, Array]:
        outputs = self._model.run(inputs, signature=self._signature.key)
        return {name: _as_array(value) for name, value in outputs.items()}


class _Rows:
    """Rows of one shape, as a model's inputs."""

    def __init__(self, columns: dict[str, Array], ports: Mapping[str, Port]) -> None:
        self.count = len(next(iter(columns.values())))
        self._whole = {
            name for name, it in columns.items() if _is_one_row(ports[name], it)
        }
        self._columns, fixed = {}, []
        for name, rows in columns.items():
            sizes = [
                it if isinstance(it, int) else -1 for it in ports[name].shape or []
            ]
            if sizes and name not in self._whole:
                fixed.append(sizes.pop(0))
            is_flat = ports[name].shape is not None and rows.ndim <= 2
            if is_flat and sizes.count(-1) <= 1:
                rows = rows.reshape(self.count, *sizes)
            self._columns[name] = rows
        self.fixed_size = max((it for it in fixed if it > 0), default=None)
        self.has_batch_axis = len(self._whole) < len(columns)
        self.is_batched = not self._whole

    def shapes(self, count: int) -> _Shapes:
        size = self.fixed_size or count
        return tuple(
            (name, (size, *it.shape[1:])) for name, it in self._columns.items()
        )

    def inputs(self, rows: Sequence[int]) -> dict[str, Array]:
        """The last row is repeated to fill a fixed batch."""
        padding = [rows[-1]] * ((self.fixed_size or 0) - len(rows))
        is_span = isinstance(rows, range) and not padding
        picked = slice(rows[0], rows[-1] + 1) if is_span else [*rows, *padding]
        return {
            name: it[rows[0], ...] if name in self._whole else it[picked]
            for name, it in self._columns.items()
        }


def _by_shape(
    columns: Mapping[str, Array], ports: Mapping[str, Port]
) -> Iterator[tuple[Array, dict[str, Array]]]:
    """Groups the rows that can be stacked, and gives each group's positions and columns."""
    count = len(next(iter(columns.values())))
    loose = [
        name
        for name, rows in columns.items()
        if rows.dtype == object
        and (ports[name].dtype != "string" or any(map(np.ndim, rows[:1])))
    ]
    if not loose:
        yield np.arange(count), dict(columns)
        return
    groups = defaultdict(list)
    for row in range(count):
        groups[tuple(np.shape(columns[name][row]) for name in loose)].append(row)
    for rows in groups.values():
        picked = {name: column[rows] for name, column in columns.items()}
        yield np.array(rows), picked | {it: np.stack(list(picked[it])) for it in loose}


def _is_one_row(port: Port, rows: Array) -> bool:
    """Whether an input has no batch axis, so that each row is all of it."""
    if port.shape is None:
        return False
    if not port.shape:
        return True
    row_size, inner = prod(rows.shape[1:]), port.shape[1:]
    known = prod(it for it in inner if isinstance(it, int))
    if not all(isinstance(it, int) for it in inner) or row_size == known:
        return False
    return not inner or port.shape[0] == row_size / max(known, 1)


def _as_array(output: Any) -> Array:
    if isinstance(output, np.ndarray):
        return output
    if isinstance(output, list):
        return np.fromiter(output, object, len(output))
    return np.fromiter([output], object, 1).reshape(())


def _joined(parts: list[Array]) -> Array:
    """One column of all rows, which holds an array for each if their shapes differ."""
    if len(parts) == 1:
        return parts[0]
    if len({it.shape[1:] for it in parts}) == 1:
        return np.concatenate(parts)
    return np.fromiter((row for it in parts for row in it), object)
