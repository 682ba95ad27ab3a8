import inspect
import json
import math
import pickle
import re
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tenrun
from tenrun.scoring import Options

ORDERS = {"id": ["a", None, "=c"], "unit_price": [1.5, None, 3.0], "count": [2, 1, 4]}


def costs(column):
    return [None if math.isnan(it) else it for it in column]


@pytest.mark.parametrize("make", [pa.table, pd.DataFrame, pl.DataFrame])
def test_a_table_gives_a_table_of_its_kind(make):
    table = make(ORDERS)
    scores = tenrun.score("scoring/pair.onnx", table, keep={"order": "id"})
    assert type(scores) is type(table)
    found = pa.table(scores)
    assert found.column_names == ["order", "cost"]
    assert found["order"].to_pylist() == ORDERS["id"]
    assert costs(found["cost"].to_numpy()) == [3, None, 12]


def test_a_data_frame_keeps_its_index_which_is_no_feature():
    frame = pd.DataFrame([[1, 2, 3], [4, 5, 6]], index=["u", "v"])
    scores = tenrun.score(tenrun.Model("scoring/linear.onnx"), frame)
    assert {key: list(it) for key, it in scores["y"].items()} == {
        "u": [6, 6],
        "v": [15, 12],
    }


def test_a_long_table_with_categories_goes_to_parquet_and_back(tmp_path):
    words = [f"word {it % 7}" for it in range(40_000)]
    frame = pd.DataFrame({"text": pd.Categorical(words)})
    summary = tenrun.score("scoring/echo.onnx", frame, tmp_path / "out.parquet")
    assert summary.rows == len(words)
    assert pq.read_table(tmp_path / "out.parquet")["same"].to_pylist() == words
    again = tenrun.score("scoring/echo.onnx", tmp_path / "out.parquet")
    assert again["same"].to_pylist() == words
    assert len(tenrun.score("scoring/echo.onnx", frame[:0])) == 0


def test_an_exception_in_a_stream_of_batches_is_raised(tmp_path):
    batch = pa.record_batch(ORDERS)

    def batches():
        yield batch
        raise ValueError("the database went away")

    stream = pa.RecordBatchReader.from_batches(batch.schema, batches())
    with pytest.raises(Exception, match="the database went away"):
        tenrun.score("scoring/pair.onnx", stream, tmp_path / "out.csv")
    assert not (tmp_path / "out.csv").exists()


def test_errors_name_keywords_and_the_summary_counts(tmp_path, caplog):
    data, output = tmp_path / "in.csv", tmp_path / "out.jsonl"
    rows = "é;1;;3\n" * 3000 + ";;;\n" + "z;1,5;2;3\n"
    data.write_text("id;a;b;c\n" + rows, encoding="cp1252")
    call = {"keep": "id", "encoding": "cp1252", "separator": ";"}
    with pytest.raises(tenrun.InvalidError, match="decimal_comma=True.*resume=True"):
        tenrun.score("scoring/linear.onnx", data, output, **call)
    call["decimal_comma"] = True
    with pytest.raises(tenrun.InvalidError, match="restart=True"):
        tenrun.score("scoring/linear.onnx", data, output, **call)
    summary = tenrun.score("scoring/linear.onnx", data, output, restart=True, **call)
    summary = pickle.loads(pickle.dumps(summary))
    counts = summary.rows, summary.missing, summary.empty_rows, summary.first_empty_line
    assert counts == (3001, 3000, 1, 3002)
    assert json.loads(output.read_text().splitlines()[0])["id"] == "é"
    assert 'by position: "a", "b", "c"' in caplog.text


def test_the_best_classes_take_labels_from_a_list_or_a_file():
    for labels in ["digits/labels.txt", Path("digits/labels.txt").read_text().split()]:
        best = tenrun.score(
            "digits/digits.onnx", "digits/seven.png", top=1, labels=labels
        )
        assert best["probabilities_classes"].to_pylist() == [["seven"]]


def test_every_option_of_the_command_is_a_keyword():
    sources = Path(__file__).parents[2] / "tenrun-cli/src"
    flags = set()
    for name, struct in [
        ("models/score.rs", "Arguments"),
        ("models/dataset.rs", "Dataset"),
        ("models/setup.rs", "Source"),
        ("models/setup.rs", "Setup"),
        ("models/images.rs", "ImageOptions"),
        ("records/input.rs", "Format"),
    ]:
        body = (sources / name).read_text().split(f"pub struct {struct} {{")[1]
        flags |= set(
            re.findall(r"#\[arg\(long.*\n +(?:pub )?(\w+):", body.split("\n}")[0])
        )
    assert len(flags) > 30
    flags = flags - {"output", "no_optimize"} | {"optimize", "model_version"}
    flags |= {"column", "pair"}  # from `embed` and `classify`
    native = inspect.signature(tenrun._native.score).parameters.keys()
    assert flags == set(Options.__annotations__) == native - {"model", "data", "output"}
