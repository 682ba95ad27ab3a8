import json
import logging
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tenrun

EXPECTED = json.loads(
    (Path(__file__).parents[3] / "fixtures/text/expected.json").read_text()
)
TEXTS = EXPECTED["texts"]


def assert_near(found, expected):
    np.testing.assert_allclose(found, expected, atol=1e-4, rtol=0)


def vectors(variant="plain"):
    return np.array(EXPECTED["embedder"][variant]["vectors"])


def test_an_embedder_takes_any_iterable_and_tells_what_it_cut(caplog):
    embedder = tenrun.Embedder("text/embedder")
    for texts in TEXTS, iter(TEXTS), pd.Series(TEXTS), np.array(TEXTS):
        assert_near(embedder.embed(texts), vectors())
    assert "cut 1 of 6 texts" in caplog.text
    assert embedder.embed(TEXTS[0]).shape == (16,) and len(embedder.embed([])) == 0
    assert_near(embedder.embed(TEXTS, prompt_name="query"), vectors("default prompt"))
    with pytest.raises(tenrun.InvalidError, match="item 1 is neither"):
        embedder.embed(["a", None])
    with pytest.raises(tenrun.DeadlineError):
        embedder.embed(TEXTS, timeout=0)


def test_classifiers_take_texts_and_pairs():
    classifier = tenrun.Classifier("text/classifier")
    assert classifier.labels == ["sad", "calm", "glad"]
    assert_near(classifier.classify(TEXTS), EXPECTED["classifier"])
    scores = tenrun.Classifier("text/cross-encoder").classify(EXPECTED["pairs"])
    assert_near(scores, EXPECTED["cross-encoder"])


def test_a_data_frame_is_embedded_or_classified_as_a_job(tmp_path, caplog):
    frame = pd.DataFrame({"id": range(6), "body": TEXTS})
    with caplog.at_level(logging.WARNING):
        rows = tenrun.embed(
            "text/embedder", frame, column="body", keep="id", prompt="query: "
        )
    assert_near(np.stack(rows["embedding"]), vectors("default prompt"))
    assert list(rows["id"]) == list(range(6)) and caplog.text.count("it also has") == 1

    embedder = tenrun.Embedder("text/embedder")
    assert (
        tenrun.embed(embedder, frame, tmp_path / "a.npy", column="body").cut_texts == 1
    )
    assert_near(np.load(tmp_path / "a.npy"), vectors())
    with pytest.raises(tenrun.InvalidError, match="this model is loaded"):
        tenrun.embed(embedder, frame, threads=2)

    pairs = pd.DataFrame(EXPECTED["pairs"], columns=["q", "p"])
    rows = tenrun.classify("text/cross-encoder", pairs, column="q", pair="p")
    assert_near(rows[["score"]], EXPECTED["cross-encoder"])


def test_a_chat_reuses_its_cache_and_threads_may_share_a_generator():
    generator = tenrun.Generator("text/llama")
    short, first, second, _ = EXPECTED["llama"]["chats"]
    assert generator.generate(first["messages"], max_tokens=16) == first["text"]
    reply = generator.stream(second["messages"], max_tokens=16)
    assert "".join(reply) == second["text"] and reply.tokens == second["tokens"]
    assert (reply.reused_tokens, reply.ending) == (len(first["prompt"]), "max_tokens")
    with ThreadPoolExecutor(3) as threads:
        cases = [short, first, second] * 4
        texts = threads.map(
            lambda it: generator.generate(it["prompt"], max_tokens=16), cases
        )
        assert list(texts) == [it["text"] for it in cases]


def test_features_go_to_an_encoder():
    whisper, case = tenrun.Generator("text/whisper"), EXPECTED["whisper"]
    features = (np.arange(4 * 3000) % 7 / 7).reshape(1, 4, 3000)
    assert (
        whisper.generate(case["prompt"], features=features, max_tokens=16)
        == case["text"]
    )


def test_a_filter_changes_the_scores_and_its_exception_ends_the_reply():
    generator = tenrun.Generator("text/llama")
    wanted = generator.tokenize("the dog, too")

    def dictate(prompt, reply, scores):
        scores[wanted[len(reply)]] = 1e9

    assert generator.generate("Hi", filter=dictate, stop=",") == "the dog"
    with pytest.raises(IndexError):
        generator.generate("Hi", filter=dictate)


def test_ctrl_c_stops_a_reply():
    generator = tenrun.Generator("text/llama")
    threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        while True:
            generator.generate("Hi", max_tokens=700)
    assert generator.generate("Hi", max_tokens=1, raw=True)


def test_a_runner_can_be_cut_and_forked():
    runner = tenrun.Model("text/llama/onnx/model.onnx").runner()
    for port in runner.signature.inputs[3:]:
        runner.carry(port.name.replace("past_key_values", "present"), port.name)

    def logits(runner, tokens, start):
        end = start + len(tokens)
        inputs = {
            "input_ids": [tokens],
            "attention_mask": [[1] * end],
            "position_ids": [list(range(start, end))],
        }
        return runner.run(inputs)["logits"][0, -1]

    fork = runner.fork()
    logits(runner, [5, 6, 7], 0)
    runner.cut(2)
    assert_near(logits(runner, [9], 2), logits(fork, [5, 6, 9], 0))


def test_a_name_is_looked_for_in_the_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with pytest.raises(tenrun.FileError, match="not in the cache"):
        tenrun.Embedder("hf:me/net")
    snapshot = tmp_path / "models--me--net/snapshots" / ("a" * 40)
    snapshot.parent.mkdir(parents=True)
    snapshot.symlink_to(os.path.abspath("text/embedder"))
    name = f"hf:me/net@{snapshot.name}"
    assert_near(tenrun.Embedder(name).embed(TEXTS), vectors())
    assert tenrun.InferenceSession(name).get_outputs()[0].name == "last_hidden_state"
