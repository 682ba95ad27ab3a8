"""Races tenrun against fastembed and sentence-transformers on 2,000 sentences of mixed length.

pip install ./crates/tenrun-py -r benches/text-requirements.txt
python benches/embedding.py [THREADS]

It fails if a vector is more than 1e-4 from sentence-transformers'.
"""

import os
import random
import shutil
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download, snapshot_download

MODEL, EXPORT = "sentence-transformers/all-MiniLM-L6-v2", "Xenova/all-MiniLM-L6-v2"
SENTENCES, ROUNDS = 2000, 3

Embed = Callable[[list[str], int], Any]


def sentences(folder: Path) -> list[str]:
    """Common words, 20 in the median sentence and from 3 to 120."""
    words = (folder / "vocab.txt").read_text().split("\n")[2000:8000]
    words, chance = [it for it in words if it.isalpha()], random.Random(0)
    lengths = [round(chance.lognormvariate(3, 0.7)) for _ in range(SENTENCES)]
    return [
        " ".join(chance.choices(words, k=min(max(it, 3), 120))) + "." for it in lengths
    ]


def tenrun(folder: Path, threads: int) -> Embed:
    from tenrun import Embedder

    embedder = Embedder(folder, threads=threads)
    return lambda texts, _: embedder.embed(texts)


def fastembed(folder: Path, threads: int) -> Embed:
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    TextEmbedding.add_custom_model(
        EXPORT, PoolingType.MEAN, True, ModelSource(hf=EXPORT), 384
    )
    model = TextEmbedding(EXPORT, specific_model_path=str(folder), threads=threads)
    return lambda texts, batch: list(model.embed(texts, batch))


def sentence_transformers(folder: Path, threads: int, **options: Any) -> Embed:
    import torch
    from sentence_transformers import SentenceTransformer

    torch.set_num_threads(threads)
    model = SentenceTransformer(str(folder), device="cpu", **options)
    return lambda texts, batch: model.encode(texts, batch_size=batch)


def onnx_sentence_transformers(folder: Path, threads: int) -> Embed:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    settings = {"session_options": options, "provider": "CPUExecutionProvider"}
    return sentence_transformers(folder, threads, backend="onnx", model_kwargs=settings)


# Each with the batch sizes that it may be fastest at, its default among them.
RUNNERS: dict[str, tuple[Callable[[Path, int], Embed], list[int]]] = {
    "tenrun": (tenrun, [0]),
    "fastembed": (fastembed, [8, 16, 32, 256]),
    "sentence-transformers": (sentence_transformers, [16, 32]),
    "sentence-transformers on ONNX Runtime": (onnx_sentence_transformers, [16, 32]),
}


def measure(name: str, folder: Path, threads: int) -> tuple[list[float], Any]:
    """The seconds at each batch size, and the vectors."""
    (load, batches), texts, seconds = RUNNERS[name], sentences(folder), []
    embed = load(folder, threads)
    embed(texts[:32], 8)
    for batch in batches:
        start = time.perf_counter()
        vectors = embed(texts, batch)
        seconds.append(time.perf_counter() - start)
    return seconds, np.array(vectors)


def main(threads: int) -> None:
    times: dict[str, list[list[float]]] = {name: [] for name in RUNNERS}
    vectors = {}
    with TemporaryDirectory() as scratch:
        folder = Path(scratch, "model")
        shutil.copytree(
            snapshot_download(
                MODEL, allow_patterns=["*.json", "*.txt", "*.safetensors"]
            ),
            folder,
        )
        (folder / "onnx").mkdir()
        shutil.copy(hf_hub_download(EXPORT, "onnx/model.onnx"), folder / "onnx")
        for name in list(RUNNERS) * ROUNDS:
            # A process of its own keeps one runtime's idle threads out of another's way.
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                seconds, vectors[name] = process.submit(
                    measure, name, folder, threads
                ).result()
            times[name].append(seconds)
    ours = np.min(times["tenrun"])
    for name, rounds in times.items():
        each = np.min(rounds, axis=0)
        batch = RUNNERS[name][1][each.argmin()]
        print(f"| {name} | {batch} | {each.min():.1f} | {ours / each.min():.2f} |")
    error = np.abs(vectors["tenrun"] - vectors["sentence-transformers"]).max()
    print(f"The largest difference from sentence-transformers is {error:.1e}.")
    assert error < 1e-4


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else os.cpu_count() or 1)
