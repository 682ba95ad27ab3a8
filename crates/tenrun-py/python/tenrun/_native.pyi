from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from os import PathLike
from typing import Any, Literal, Self, TypeAlias, final

_Path: TypeAlias = str | PathLike[str]
_Multipart: TypeAlias = Literal["dmlc", "concat"]

__all__ = [
    "CancelToken",
    "Classifier",
    "DeviceTensor",
    "Embedder",
    "Generator",
    "Model",
    "Port",
    "Records",
    "Reply",
    "Runner",
    "Signature",
    "Summary",
    "TensorTable",
    "__version__",
    "decode_record",
    "devices",
    "score",
]
__version__: str

@final
class Port:
    """An input or output, as the model declares it."""
    @property
    def name(self) -> str: ...
    @property
    def tensor_name(self) -> str:
        """The name in the file, of which `name` may be an alias."""
    @property
    def dtype(self) -> str:
        """Such as `float32`, `string` or `seq(map(int64,float32))`."""
    @property
    def shape(self) -> list[int | str | None] | None:
        """A free size is a name or `None`."""
    @property
    def quantization(self) -> tuple[list[float], list[int], int] | None:
        """The scales, the zero points, and the axis that they run along."""
    @property
    def is_optional(self) -> bool: ...

@final
class Signature:
    """One way to call a model."""
    @property
    def key(self) -> str: ...
    @property
    def inputs(self) -> list[Port]: ...
    @property
    def outputs(self) -> list[Port]: ...

@final
class CancelToken:
    """Lets another thread stop the calls that are given it."""
    def __new__(cls) -> Self: ...
    def cancel(self) -> None: ...
    @property
    def is_cancelled(self) -> bool: ...

@final
class TensorTable:
    """The tensors of a TFLite file, under its own indices."""
    def __new__(cls, source: _Path | bytes) -> Self: ...
    @property
    def subgraphs(self) -> list[list[tuple[Port, list[int], bool]]]:
        """Each tensor's declaration, its initial shape, and whether an operator gives it."""
    @property
    def signatures(self) -> list[tuple[int, list[int], list[int]]]:
        """Each signature's subgraph, and the indices of its inputs and of its outputs."""
    def constant(self, subgraph: int, index: int) -> Any: ...

def devices() -> list[tuple[str, str]]:
    """Each value that `device` takes here, with the hardware's name. The best GPU is the first."""

@final
class DeviceTensor:
    """A tensor that stays where its model computes."""
    @property
    def dtype(self) -> str: ...
    @property
    def shape(self) -> tuple[int, ...]: ...
    def numpy(self) -> Any:
        """Copies it to the host."""

@final
class Model:
    """An ONNX, TFLite or TF.js model. Many threads may run it at once."""
    def __new__(
        cls,
        source: _Path | bytes,
        *,
        device: str = "cpu",
        precision: Literal["exact", "bf16"] = "exact",
        cache: _Path | None = None,
        threads: int | None = None,
        optimize: bool = True,
        fetch: Sequence[str] | None = None,
        entry: str | None = None,
        files: dict[str, bytes] | None = None,
        memory_limit: int | None = None,
        timeout: float | None = None,
        cancel: CancelToken | None = None,
    ) -> Self:
        """`fetch` makes inner values the outputs, and `entry` picks a model in an archive.

        `device` is "cpu", "gpu" for the best adapter, or one of `devices()`.
        `precision="bf16"` makes products on the CPU faster, and good to about three digits.
        `cache` is a folder that keeps the prepared weights, for a faster next start.
        `files` stand in for those beside the model, such as its external data.
        `timeout` bounds the loading, and then each call that does not give its own.
        """
    @property
    def format(self) -> Literal["ONNX", "TFLite", "TF.js"]: ...
    @property
    def adapter(self) -> str | None:
        """The name of the GPU that it runs on."""
    @property
    def metadata(self) -> dict[str, str]: ...
    @property
    def custom_metadata(self) -> dict[str, str]:
        """The part of `metadata` that the model's author added."""
    @property
    def labels(self) -> list[str]: ...
    @property
    def signatures(self) -> list[Signature]: ...
    def signature(self, key: str | None = None) -> Signature:
        """By default the only one, else `serving_default`."""
    def run(
        self,
        inputs: Mapping[str, Any],
        *,
        signature: str | None = None,
        outputs: Sequence[str] | None = None,
        keep_on_device: Sequence[str] = ...,
        timeout: float | None = None,
        cancel: CancelToken | None = None,
    ) -> dict[str, Any]:
        """Runs from the model's initial state. With `outputs`, it computes only those.

        The outputs in `keep_on_device` come as `DeviceTensor`s, which any call takes as inputs.
        """
    def upload(
        self, inputs: Mapping[str, Any], *, signature: str | None = None
    ) -> dict[str, DeviceTensor]:
        """Copies inputs to the model's GPU once, for many calls."""
    def why_rows_mix(
        self, shapes: dict[str, Sequence[int]], *, signature: str | None = None
    ) -> str | None:
        """Why a row's result might depend on its batch, for inputs of these shapes."""
    def runner(self, signature: str | None = None) -> Runner: ...

@final
class Runner:
    """Calls one signature, and keeps its inputs and the model's state. It serves one thread."""
    @property
    def signature(self) -> Signature: ...
    def sibling(self, signature: str) -> Runner:
        """A runner for another signature, which shares this one's variables."""
    def run(
        self, inputs: Mapping[str, Any], *, timeout: float | None = None
    ) -> dict[str, Any]:
        """Replaces some inputs, invokes, and gives all outputs."""
    def set_input(self, name: str, value: Any) -> None: ...
    def resize_input(self, name: str, shape: Sequence[int]) -> None: ...
    def allocate_tensors(self) -> None:
        """Checks the inputs' shapes, and gives the outputs theirs."""
    def invoke(self, *, timeout: float | None = None) -> None: ...
    def input(self, name: str) -> Any: ...
    def output(self, name: str) -> Any: ...
    def carry(self, output: str, input: str) -> None:
        """Makes an output of each call the next call's input."""
    def cut(self, length: int) -> None:
        """Keeps the first positions of each carried input, along the axis that calls lengthen."""
    def fork(self) -> Runner:
        """A runner with the same inputs and state, which goes its own way from here."""
    def reset(self) -> None:
        """Puts variables and carried inputs back as they were at the start."""

@final
class Embedder:
    """Turns texts into vectors. Many threads may use it at once."""
    def __new__(
        cls,
        source: _Path,
        *,
        prompt: str | None = None,
        prompt_name: str | None = None,
        max_length: int | None = None,
        device: str = "cpu",
        precision: Literal["exact", "bf16"] = "exact",
        cache: _Path | None = None,
        threads: int | None = None,
        memory_limit: int | None = None,
        timeout: float | None = None,
    ) -> Self:
        """`source` is a folder laid out as on Hugging Face, a model in it, or "hf:OWNER/NAME"."""
    @property
    def prompts(self) -> dict[str, str]: ...
    @property
    def max_length(self) -> int:
        """The most tokens that are read of a text."""
    def embed(
        self,
        texts: str | Iterable[str],
        *,
        prompt: str | None = None,
        prompt_name: str | None = None,
        timeout: float | None = None,
    ) -> Any:
        """An array with a row for each text, or the vector of one string."""

@final
class Classifier:
    """Scores texts, or pairs of them, for each label. Many threads may use it at once."""
    def __new__(
        cls,
        source: _Path,
        *,
        max_length: int | None = None,
        device: str = "cpu",
        precision: Literal["exact", "bf16"] = "exact",
        cache: _Path | None = None,
        threads: int | None = None,
        memory_limit: int | None = None,
        timeout: float | None = None,
    ) -> Self: ...
    @property
    def labels(self) -> list[str]: ...
    @property
    def max_length(self) -> int: ...
    def classify(
        self,
        texts: str | Iterable[str | Sequence[str]],
        *,
        timeout: float | None = None,
    ) -> Any:
        """An array with a row for each text or pair, and a column for each label."""

class Generator:
    def __new__(
        cls,
        source: _Path,
        *,
        device: str = "cpu",
        precision: Literal["exact", "bf16"] = "exact",
        cache: _Path | None = None,
        threads: int | None = None,
        memory_limit: int | None = None,
        timeout: float | None = None,
    ) -> Self: ...
    @property
    def has_chat_template(self) -> bool: ...
    @property
    def context_length(self) -> int | None: ...
    def token(self, token: str) -> int | None:
        """The number of a token of the vocabulary."""
    def tokenize(self, text: str) -> list[int]: ...
    def stream(
        self,
        prompt: str | Sequence[dict[str, str]] | Sequence[int],
        *,
        raw: bool = False,
        features: Any = None,
        max_tokens: int | None = None,
        temperature: float | None = None,
        top_k: int | None = None,
        top_p: float | None = None,
        repetition_penalty: float | None = None,
        seed: int | None = None,
        stop: str | Sequence[str] | None = None,
        filter: Callable[[list[int], list[int], Any], object] | None = None,
        timeout: float | None = None,
    ) -> Reply:
        """Starts the reply to a message, a chat or some tokens. `raw` skips the chat template.

        `features` go to an encoder that takes no text. `filter` gets the prompt's tokens, the
        reply's so far, and the next token's scores, which it changes in place.
        """

@final
class Reply:
    """The pieces of a reply's text, which are computed as they are read."""
    def __iter__(self) -> Self: ...
    def __next__(self) -> str: ...
    def text(self) -> str:
        """All that has not been read yet."""
    @property
    def tokens(self) -> list[int]: ...
    @property
    def prompt_tokens(self) -> list[int]: ...
    @property
    def reused_tokens(self) -> int:
        """How many of the prompt's tokens the cache already held."""
    @property
    def model_seconds(self) -> float:
        """The time that the model itself has taken so far."""
    @property
    def ending(
        self,
    ) -> Literal["stop_token", "stop_text", "max_tokens", "failed"] | None: ...

@final
class Records:
    """Iterates over the records of RecordIO or TFRecord files, or over shard K of N."""
    def __new__(
        cls,
        paths: _Path | Sequence[_Path],
        *,
        shard: tuple[int, int] = ...,
        framing: Literal["recordio", "tfrecord", "lines"] | None = None,
        multipart: _Multipart | None = None,
    ) -> Self: ...
    def __iter__(self) -> Self: ...
    def __next__(self) -> bytes: ...

def decode_record(record: bytes) -> dict[str, Any]:
    """The features of a tf.Example, SequenceExample, recordio-protobuf or MXNet image record."""

@final
class Summary:
    """What a job has done. `resumed` of its `rows` came from earlier attempts."""
    def __new__(
        cls,
        rows: int,
        skipped: int,
        resumed: int,
        missing: int = 0,
        empty_rows: int = 0,
        first_empty_line: int | None = None,
        escaped_cells: int = 0,
        not_finite: int = 0,
        cut_texts: int = 0,
    ) -> Self: ...
    @property
    def rows(self) -> int: ...
    @property
    def skipped(self) -> int: ...
    @property
    def resumed(self) -> int: ...
    @property
    def missing(self) -> int:
        """The missing values that the model got as NaN, or as an empty string."""
    @property
    def empty_rows(self) -> int:
        """The rows of separators alone that were left out."""
    @property
    def first_empty_line(self) -> int | None: ...
    @property
    def escaped_cells(self) -> int:
        """The cells that got a leading `'`, so that a spreadsheet does not run them."""
    @property
    def not_finite(self) -> int:
        """The NaNs and infinities that JSON lines hold as `null`."""
    @property
    def cut_texts(self) -> int:
        """The texts that were cut to the model's longest input."""

def score(
    model: _Path | Model | Embedder | Classifier,
    data: _Path | Sequence[_Path] | Iterator[bytes] | None,
    output: _Path | None,
    *,
    signature: str | None = None,
    map: dict[str, str | Sequence[str]] = ...,
    column: str | None = None,
    pair: str | None = None,
    keep: str | Sequence[str] | dict[str, str] | None = None,
    fetch: str | Sequence[str] | None = None,
    dequantize: bool = False,
    top: int | None = None,
    labels: _Path | Sequence[str] | None = None,
    batch: int | None = None,
    shard: tuple[int, int] | None = None,
    device: str = "cpu",
    precision: Literal["exact", "bf16"] = "exact",
    cache: _Path | None = None,
    threads: int | None = None,
    on_error: Literal["stop", "skip"] = "stop",
    resume: bool = False,
    restart: bool = False,
    model_version: str | None = None,
    pipe: str | None = None,
    pipe_root: _Path | None = None,
    input_format: str | None = None,
    output_format: str | None = None,
    header: bool | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    decimal_comma: bool = False,
    framing: Literal["recordio", "tfrecord", "lines"] | None = None,
    multipart: _Multipart | None = None,
    max_record_size: int | None = None,
    fit: Literal["stretch", "crop", "letterbox"] | None = None,
    resize: int | tuple[int, int] | None = None,
    size: int | tuple[int, int] | None = None,
    interpolation: Literal["nearest", "bilinear", "bicubic", "lanczos"] | None = None,
    pixels: Literal["0..255", "0..1", "-1..1", "imagenet"] | None = None,
    mean: Sequence[float] = ...,
    std: Sequence[float] = ...,
    layout: Literal["nchw", "nhwc"] | None = None,
    bgr: bool = False,
    padding: int = 0,
    optimize: bool = True,
    entry: str | None = None,
    memory_limit: int | None = None,
    timeout: float | None = None,
) -> tuple[Summary, bytes]:
    """The job behind `tenrun.score`. Without `output`, the bytes are the results."""
