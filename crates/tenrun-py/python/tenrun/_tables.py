"""Tables and data frames as Arrow streams, and back. Only this needs pyarrow."""

import io
import sys
from collections.abc import Iterator
from typing import Any

_BATCH_ROWS = 16384


def _is_frame_of(library: str, data: object) -> bool:
    module = sys.modules.get(library)
    return module is not None and isinstance(data, module.DataFrame)


def is_table(data: object) -> bool:
    return hasattr(data, "__arrow_c_stream__") or _is_frame_of("pandas", data)


def to_stream(table: Any) -> Iterator[bytes]:
    """The bytes of an Arrow stream, a batch at a time, so that the table is never copied whole."""
    import pyarrow as pa

    if _is_frame_of("pandas", table):
        table = pa.Table.from_pandas(table, preserve_index=False)
    batches = pa.RecordBatchReader.from_stream(table)
    sink = io.BytesIO()

    def written() -> bytes:
        piece = sink.getvalue()
        sink.seek(0)
        sink.truncate()
        return piece

    with pa.ipc.new_stream(sink, _without_views(batches.schema)) as writer:
        for batch in batches:
            for start in range(0, len(batch), _BATCH_ROWS):
                rows = batch.slice(start, _BATCH_ROWS)
                writer.write_batch(rows.cast(_without_views(rows.schema)))
                yield written()
    yield written()


def _without_views(schema: Any) -> Any:
    """A slice of a column of views would be written with the text of all its rows."""
    import pyarrow as pa

    plain = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
    return pa.schema([it.with_type(plain.get(it.type, it.type)) for it in schema])


def from_stream(stream: bytes, like: Any) -> Any:
    """A data frame if `like` is one, and else a `pyarrow.Table`."""
    import pyarrow as pa

    table = pa.ipc.open_stream(stream).read_all()
    if _is_frame_of("polars", like):
        return sys.modules["polars"].from_arrow(table)
    if not _is_frame_of("pandas", like):
        return table
    frame = table.to_pandas()
    # Once rows are left out, the others no longer line up with the index.
    return frame.set_axis(like.index) if len(frame) == len(like) else frame
