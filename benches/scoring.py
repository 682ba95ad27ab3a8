"""Holds `tenrun score` to its figures: equal results, flat memory, and speed.

    python benches/scoring.py [tables] [records]

`records` also needs TensorFlow, psutil, the Python package with Ray, and 3 GB of disk.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import numpy as np
import onnx
from cases import TENRUN, Case
from onnx import helper, numpy_helper
from peers import onnxruntime_session
from scoring_tables import check_tables

MILLION, WIDTH, BATCH, ROUNDS = 1_000_000, 16, 256, 3
RANDOM = np.random.default_rng(0)


def save_perceptron(path: Path, widths: list[int]) -> Path:
    nodes, weights, name = [], [], "x"
    for layer, shape in enumerate(pairwise(widths)):
        values = RANDOM.normal(0, shape[0] ** -0.5, shape).astype(np.float32)
        weights.append(numpy_helper.from_array(values, f"w{layer}"))
        nodes.append(helper.make_node("MatMul", [name, f"w{layer}"], [f"sum{layer}"]))
        nodes.append(helper.make_node("Relu", [f"sum{layer}"], [name := f"y{layer}"]))
    x, y = (
        helper.make_tensor_value_info(it, onnx.TensorProto.FLOAT, ["n", width])
        for it, width in [("x", widths[0]), (name, widths[-1])]
    )
    graph = helper.make_graph(nodes, "perceptron", [x], [y], weights)
    path.parent.mkdir()
    onnx.save(
        helper.make_model(
            graph, ir_version=9, opset_imports=[helper.make_opsetid("", 18)]
        ),
        path,
    )
    return path


def save_examples(path: Path, rows: np.ndarray) -> Path:
    """Each record is the same message, with other floats at its end."""
    import tensorflow as tf

    feature = tf.train.Feature(float_list=tf.train.FloatList(value=rows[0]))
    message = tf.train.Example(features=tf.train.Features(feature={"x": feature}))
    head = message.SerializeToString()[: -rows[0].nbytes]
    with tf.io.TFRecordWriter(str(path)) as writer:
        for row in rows:
            writer.write(head + row.tobytes())
    return path


def command(*arguments: object) -> list[str]:
    return [TENRUN, "score", *map(str, arguments)]


def score(*arguments: object) -> None:
    subprocess.run(command(*arguments), check=True, capture_output=True)


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def kill_the_writer_in(folder: Path) -> None:
    """Waits for a checkpoint, and kills the child that holds its output open."""
    import psutil

    while not (checkpoint := next(folder.glob("*.checkpoint"), None)):
        time.sleep(0.01)
    partial = str(checkpoint.with_suffix(".partial"))
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            if partial in [file.path for file in child.open_files()]:
                child.kill()


def check_results(model: Path, data: Path, rows: np.ndarray) -> None:
    import ray
    import tenrun.ray

    folder = model.parent
    score(model, data, "-o", folder / "whole.npy")
    whole = np.load(folder / "whole.npy")
    (sample,) = onnxruntime_session(str(model), 1).run(None, {"x": rows[::1000]})
    print(
        f"{len(whole)} rows; largest gap to ONNX Runtime: {abs(whole[::1000] - sample).max():.1e}"
    )

    def compare(title: str, files: list[Path]) -> None:
        found = np.concatenate([np.load(it) for it in files])
        print(f"{title}: {np.count_nonzero(found != whole)} values differ", flush=True)

    shards = [folder / f"{it}.npy" for it in range(7)]
    for index, shard in enumerate(shards):
        score(model, data, "-o", shard, "--shard", f"{index}/7")
    compare("7 shards", shards)

    with subprocess.Popen(command(model, data, "-o", folder / "resumed.npy")):
        kill_the_writer_in(folder)
    score(model, data, "-o", folder / "resumed.npy", "--resume")
    compare("killed and resumed", [folder / "resumed.npy"])

    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    with (
        ray.init(address="local", include_dashboard=False),
        ThreadPoolExecutor() as threads,
    ):
        job = threads.submit(
            tenrun.ray.score, model, data, folder / "ray", shards=3, suffix=".npy"
        )
        kill_the_writer_in(folder / "ray")
        parts = job.result()
    compare(
        f"Ray, {sum(it.resumed for it in parts.values())} rows before the kill",
        list(parts),
    )


def check_memory(model: Path, data: Path) -> None:
    for copies in (1, 10):
        arguments = command(model, *[data] * copies, "-o", model.with_name("out.jsonl"))
        run = subprocess.run(
            ["time", "-f", "%M", *arguments], check=True, capture_output=True
        )
        print(
            f"peak memory at {copies} million rows: {int(run.stderr.split()[-1])} KiB"
        )


def share_of_bench(model: Path, data: Path, rows: int, threads: int) -> float:
    batch_ms = Case(model.parent).measure("tenrun", threads, 2)["median_ms"]
    output = model.with_name("out.jsonl")
    options = ["-o", output, "--batch", BATCH, "--threads", threads]
    seconds = seconds_of(lambda: score(model, data, *options))
    return float(batch_ms / 1e3 * rows / BATCH / seconds)


def check_against_bench(model: Path, rows: np.ndarray) -> None:
    np.savez(model.with_name("inputs.npz"), x=rows[:BATCH])
    data = save_examples(model.with_name("rows.tfrecord"), rows)
    for threads in (1, 2):
        shares = [
            share_of_bench(model, data, len(rows), threads) for _ in range(ROUNDS)
        ]
        title = f"{model.parent.name} model, {threads} thread(s)"
        print(f"{title}: {np.median(shares):.2f} of bench's rate", flush=True)


def check_against_tf_data(model: Path, data: Path) -> None:
    import tensorflow as tf

    def pipeline() -> None:
        session = onnxruntime_session(str(model), 1)
        features = {"x": tf.io.FixedLenFeature([WIDTH], tf.float32)}
        batches = tf.data.TFRecordDataset(str(data), buffer_size=1 << 20).batch(
            4 * BATCH
        )
        parsed = batches.map(
            lambda it: tf.io.parse_example(it, features), tf.data.AUTOTUNE
        )
        results = [
            session.run(None, it)[0] for it in parsed.prefetch(2).as_numpy_iterator()
        ]
        np.save(model.with_name("theirs.npy"), np.concatenate(results))

    def job() -> None:
        score(model, data, "-o", model.with_name("ours.npy"))

    ours, theirs = np.median(
        [[seconds_of(job), seconds_of(pipeline)] for _ in range(ROUNDS)], 0
    )
    print(
        f"a tiny model: {ours:.2f} s, and {theirs:.2f} s with tf.data ({theirs / ours:.1f}x)"
    )


def check_records(folder: Path) -> None:
    rows = RANDOM.random((MILLION, WIDTH), np.float32)
    data = save_examples(folder / "rows.tfrecord", rows)
    tiny = save_perceptron(folder / "tiny/model.onnx", [WIDTH, 32, 2])
    light = save_perceptron(folder / "light/model.onnx", [WIDTH, *[512] * 3, 4])
    heavy = save_perceptron(folder / "heavy/model.onnx", [WIDTH, *[1024] * 4, 4])
    check_against_tf_data(tiny, data)
    check_memory(tiny, data)
    check_against_bench(light, rows[: MILLION // 2])
    check_against_bench(heavy, rows[: MILLION // 8])
    check_results(light, data, rows)


def main() -> None:
    parts = {"tables": check_tables, "records": check_records}
    for part in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[part](Path(folder))


if __name__ == "__main__":
    main()
