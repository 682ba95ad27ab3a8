"""Parquet to Parquet through two usual tabular models, against pyarrow with ONNX Runtime."""

import os
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from cases import TENRUN
from peers import onnxruntime_session

MILLION, TRAINING_ROWS, ROUNDS = 1_000_000, 20_000, 5
NUMBERS = [f"n{it}" for it in range(12)]
CATEGORIES = {"plan": 4, "region": 12, "channel": 6, "device": 30}
# The peer is timed at each of these batch sizes, and the best counts.
PEER_BATCHES = (4096, 65536)


def make_customers() -> tuple[pd.DataFrame, np.ndarray]:
    random = np.random.default_rng(0)
    numbers = random.normal(size=(MILLION, len(NUMBERS)))
    churns = numbers[:, 0] * numbers[:, 1] + numbers[:, 2:].sum(1) / 3
    numbers[random.random(numbers.shape) < 0.02] = np.nan
    frame = pd.DataFrame(numbers, columns=NUMBERS)
    for name, count in CATEGORIES.items():
        names = np.array([f"{name}-{it}" for it in range(count)])
        frame[name] = names[random.integers(count, size=MILLION)]
    frame.insert(0, "id", np.arange(MILLION))
    return frame, (churns + random.normal(size=MILLION) > 0).astype(int)


def pipeline_model(frame: pd.DataFrame, labels: np.ndarray) -> Any:
    """Imputing, scaling, one-hot encoding and a logistic regression; an input for each column."""
    from skl2onnx import convert_sklearn
    from skl2onnx.common.data_types import FloatTensorType, StringTensorType
    from sklearn.compose import make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), NUMBERS),
        (OneHotEncoder(handle_unknown="ignore"), list(CATEGORIES)),
    )
    pipeline = make_pipeline(columns, LogisticRegression()).fit(frame, labels)
    inputs = [(it, FloatTensorType([None, 1])) for it in NUMBERS]
    inputs += [(it, StringTensorType([None, 1])) for it in CATEGORIES]
    return convert_sklearn(pipeline, initial_types=inputs, options={"zipmap": False})


def lightgbm_model(frame: pd.DataFrame, labels: np.ndarray) -> Any:
    """LightGBM's default 100 trees of 31 leaves; one input for all columns."""
    from lightgbm import LGBMClassifier
    from onnxmltools import convert_lightgbm
    from onnxmltools.convert.common.data_types import FloatTensorType

    trees = LGBMClassifier(verbose=-1).fit(frame[NUMBERS].to_numpy(), labels)
    inputs = [("x", FloatTensorType([None, len(NUMBERS)]))]
    return convert_lightgbm(trees, initial_types=inputs, zipmap=False)


def prepare(folder: Path) -> None:
    frame, labels = make_customers()
    table = pa.Table.from_pandas(frame, preserve_index=False)
    for make, name, columns in [
        (pipeline_model, "pipeline", list(frame)),
        (lightgbm_model, "lightgbm", ["id", *NUMBERS]),
    ]:
        model = make(frame[:TRAINING_ROWS], labels[:TRAINING_ROWS])
        (folder / f"{name}.onnx").write_bytes(model.SerializeToString())
        pq.write_table(table.select(columns), folder / f"{name}.parquet")


def peer(model: Path, data: Path, output: Path, batch_size: int) -> None:
    session = onnxruntime_session(str(model), os.cpu_count() or 1)
    writer = None
    for batch in pq.ParquetFile(data).iter_batches(batch_size):
        columns = {
            name: column.to_numpy(zero_copy_only=False)
            for name, column in zip(batch.schema.names, batch.columns, strict=True)
        }
        if model.stem == "lightgbm":
            inputs = {"x": np.stack([columns[it] for it in NUMBERS], 1, dtype="f4")}
        else:
            inputs = {it: columns[it].astype("f4")[:, None] for it in NUMBERS}
            inputs |= {it: columns[it][:, None] for it in CATEGORIES}
        label, odds = session.run(None, inputs)
        odds = pa.FixedSizeListArray.from_arrays(odds.ravel(), odds.shape[1])
        scores = pa.table({"id": batch["id"], "label": label, "probabilities": odds})
        writer = writer or pq.ParquetWriter(output, scores.schema)
        writer.write_table(scores)
    assert writer is not None
    writer.close()


def ours(model: Path, data: list[Path], output: Path) -> int:
    """Returns the peak memory in KiB."""
    call = [TENRUN, "score", model, *data, "--keep", "id", "--output", output]
    run = subprocess.run(
        ["time", "-f", "%M", *map(str, call)], check=True, capture_output=True
    )
    return int(run.stderr.split()[-1])


def timed(work: Callable[..., object], *arguments: object) -> tuple[float, float]:
    """The seconds on the clock, and those of all cores together."""
    start, used = time.perf_counter(), sum(os.times()[:4])
    work(*arguments)
    return time.perf_counter() - start, sum(os.times()[:4]) - used


def largest_gap(first: Path, second: Path) -> float:
    tables = [pq.read_table(it) for it in (first, second)]
    assert tables[0]["id"].equals(tables[1]["id"])
    odds = [it["probabilities"].combine_chunks().flatten().to_numpy() for it in tables]
    return float(abs(odds[0] - odds[1]).max())


def race(model: Path) -> None:
    data = model.with_suffix(".parquet")
    own, other = model.with_name("ours.parquet"), model.with_name("theirs.parquet")
    rounds = [
        [timed(ours, model, [data], own)]
        + [timed(peer, model, data, other, size) for size in PEER_BATCHES]
        for _ in range(ROUNDS)
    ]
    (seconds, cpu), *peers = np.median(rounds, 0).tolist()
    peer_seconds, peer_cpu = min(peers)
    print(
        f"{model.stem}: {seconds:.2f} s ({cpu:.2f} s of CPU), and {peer_seconds:.2f} s "
        f"({peer_cpu:.2f}) with pyarrow and ONNX Runtime: {seconds / peer_seconds:.2f} "
        f"of the time; largest gap {largest_gap(own, other):.1e}"
    )
    peaks = [ours(model, [data] * copies, own) / 1024 for copies in (1, 3, 10)]
    listed = ", ".join(f"{it:.0f}" for it in peaks)
    print(f"  peak memory at 1, 3 and 10 million rows: {listed} MiB", flush=True)


def check_tables(folder: Path) -> None:
    prepare(folder)
    for name in ("pipeline", "lightgbm"):
        race(folder / f"{name}.onnx")
