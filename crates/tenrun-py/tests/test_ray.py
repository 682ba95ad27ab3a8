"""Runs on a real local cluster, which `.ci/python` starts in a network namespace of its own."""

import os
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from time import sleep

import numpy as np
import psutil
import pytest
import ray
import tenrun
import tenrun.ray


@pytest.fixture(scope="module", autouse=True)
def cluster():
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    ray.init(
        address="local",
        num_cpus=2,
        include_dashboard=False,
        object_store_memory=200 << 20,
    )
    yield
    ray.shutdown()


def test_a_datasource_feeds_a_predictor(tmp_path):
    lines = (f'{{"id": {row}, "x": [{row}, {row}, 0]}}\n' for row in range(500))
    (tmp_path / "in.jsonl").write_text("".join(lines))
    tenrun.score(
        "scoring/linear.onnx",
        tmp_path / "in.jsonl",
        tmp_path / "rows.pbr",
        keep=["id", "x"],
    )
    source = tenrun.ray.RecordDatasource(tmp_path / "rows.pbr")
    scored = ray.data.read_datasource(source, override_num_blocks=3).map_batches(
        tenrun.ray.Predictor,
        fn_constructor_args=[Path("scoring/linear.onnx").absolute()],
        batch_size=64,
        compute=ray.data.ActorPoolStrategy(size=1),
    )
    rows = sorted((row["id"].item(), row["y"].tolist()) for row in scored.take_all())
    assert rows == [(row, [2 * row, 0]) for row in range(500)]


def test_texts_are_embedded_in_shards(tmp_path):
    data, options = "text/texts.csv", {"keep": "id", "prompt_name": "query"}
    parts = tenrun.ray.score(
        "text/embedder", data, tmp_path, shards=2, job=tenrun.embed, **options
    )
    tenrun.embed("text/embedder", data, tmp_path / "whole.jsonl", **options)
    assert [summary.rows for summary in parts.values()] in ([1, 2], [2, 1])
    assert "".join(map(Path.read_text, parts)) == (tmp_path / "whole.jsonl").read_text()


def predicted(model, rows, column="x", **options):
    predictor = tenrun.ray.Predictor(f"scoring/{model}.onnx", **options)
    return predictor({"id": np.arange(len(rows)), column: rows})


@pytest.mark.parametrize("model", ["linear", "fixed_batch", "no_batch"])
@pytest.mark.parametrize("count", [1, 4, 11])
def test_a_predictor_suits_any_declared_batch(model, count):
    x = np.arange(3.0 * count).reshape(count, 3)
    found = predicted(model, x)
    assert found["id"].tolist() == list(range(count))
    assert found["y"].tolist() == (x @ [[1, 0], [1, 0], [1, 2]]).tolist()


def test_a_predictors_rows_mix_only_if_a_batch_is_asked_for():
    x = np.array([[0, 1, 255], [0, 1, 255], [0, 0, 25500]], np.float32)
    assert predicted("dynamic", x)["y"].tolist() == x.tolist()
    assert predicted("dynamic", x, batch=3)["y"][0].tolist() == [0, 0, 300]
    assert predicted("centred", x)["y"].tolist() == [[0, 0, 0]] * 3


def test_a_predictor_calls_a_usual_model_once_for_each_shape(monkeypatch):
    calls, run = [], tenrun.Model.run

    def counted(model, inputs, **options):
        calls.append(inputs["ids"].shape)
        return run(model, inputs, **options)

    monkeypatch.setattr(tenrun.Model, "run", counted)
    ids = np.fromiter(map(np.array, [[1, 3], [4], [0, 2], [2]]), object)
    found = predicted("tokens", ids, "ids")
    assert calls == [(2, 2), (2, 1)]
    assert found["mean"].tolist() == [20, 40, 10, 20]
    assert [it.tolist() for it in found["each"]] == [[10, 30], [40], [0, 20], [20]]


def test_a_predictor_keeps_maps_and_outputs_without_a_batch_axis_with_their_rows():
    found = predicted("positives", np.array([[1.0, 0, 2], [0, 0, 0], [0, 5, 0]]))
    assert [it.tolist() for it in found["y"]] == [[1, 2], [], [5]]
    found = predicted("classes", np.array([[0.25, 0.75], [1, 0]]))
    assert list(found["odds"]) == [{"no": 0.25, "yes": 0.75}, {"no": 1, "yes": 0}]


def test_a_datasource_keeps_to_rays_block_size_and_row_limit(tmp_path):
    np.save(tmp_path / "in.npy", np.ones((100, 5000), np.int64))
    tenrun.score("scoring/tokens.onnx", tmp_path / "in.npy", tmp_path / "rows.pbr")
    source = tenrun.ray.RecordDatasource(tmp_path / "rows.pbr")
    context = ray.data.DataContext.get_current().copy()
    context.target_max_block_size = 210_000  # A row has 20,000 bytes of floats.
    (task,) = source.get_read_tasks(1, data_context=context)
    assert [len(block) for block in task()] == [10] * 10
    tasks = source.get_read_tasks(2, per_task_row_limit=7)
    assert [sum(map(len, task())) for task in tasks] == [7, 7]


def test_a_url_is_not_taken_for_a_path(tmp_path):
    url, model, data = "s3://bucket/rows", "scoring/linear.onnx", "scoring/rows.csv"
    with pytest.raises(tenrun.UnsupportedError, match=url):
        tenrun.ray.RecordDatasource(url)
    for paths in (url, data, tmp_path), (model, [url], tmp_path), (model, data, url):
        with pytest.raises(tenrun.UnsupportedError, match=url):
            tenrun.ray.score(*paths, shards=1)


def worker_that_writes(path):
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            if str(path) in [file.path for file in child.open_files()]:
                return child
    return None


def test_a_killed_workers_shard_goes_on_from_its_checkpoint(tmp_path):
    model, data, folder = "digits/digits.onnx", tmp_path / "in.npy", tmp_path / "out"
    np.save(data, np.random.default_rng(0).integers(0, 255, (1_000_000, 64), np.uint8))
    with ThreadPoolExecutor() as threads:
        job = threads.submit(
            tenrun.ray.score, model, data, folder, shards=3, suffix=".npy"
        )
        while not (checkpoint := next(folder.glob("*.checkpoint"), None)):
            assert not job.done(), job.result()
            sleep(0.01)
        worker_that_writes(checkpoint.with_suffix(".partial")).kill()
        parts = job.result()
    tenrun.score(model, data, tmp_path / "whole.npy")
    assert parts[checkpoint.with_suffix("")].resumed > 0
    assert np.array_equal(
        np.concatenate([np.load(it) for it in parts]), np.load(tmp_path / "whole.npy")
    )


def test_the_manuals_example_runs(tmp_path, monkeypatch):
    manual = Path("../crates/tenrun-py/README.md").read_text()
    (tmp_path / "fixtures").symlink_to(Path.cwd())
    monkeypatch.chdir(tmp_path)
    (example,) = [
        it
        for it in re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
        if "ray" in it.split()
    ]
    exec(example, {})  # noqa: S102
    assert len(list(tmp_path.glob("scores/*.jsonl"))) == 4
