import json
from pathlib import Path

import pytest
import tenrun


def test_the_range_of_pixels_is_asked_for_by_its_keyword(tmp_path: Path) -> None:
    job = "pictures/plain.onnx", "pictures/flat.png", tmp_path / "out.jsonl"
    with pytest.raises(tenrun.InvalidError, match="pixels=") as raised:
        tenrun.score(*job, on_error="skip")
    assert "--pixels" not in str(raised.value)
    job = *job[:2], tmp_path / "other.jsonl"
    tenrun.score(*job, pixels="-1..1", resize=4, interpolation="bicubic")
    channels = json.loads(job[2].read_text())["y"]
    assert [it[0][0] for it in channels] == pytest.approx([-0.6, -0.2, 0.6])
