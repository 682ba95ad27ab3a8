"""Embeds, classifies and generates text."""

from collections.abc import Sequence
from typing import Any

from tenrun import _native
from tenrun._native import Classifier, Embedder
from tenrun.errors import InvalidError
from tenrun.scoring import _Data, _Path, score

_LOADING = ("max_length", "device", "precision", "cache", "threads", "memory_limit")


class Generator(_native.Generator):
    """Writes replies with a language model. Many threads may use it at once.

    It keeps the cache of its last reply, so a chat passes all its messages each time, and only the
    new ones are computed.
    """

    def generate(
        self, prompt: str | Sequence[dict[str, str]] | Sequence[int], **options: Any
    ) -> str:
        """The whole reply. The options are those of `stream`."""
        return self.stream(prompt, **options).text()


def embed(
    model: _Path | Embedder,
    data: _Data = None,
    output: _Path | None = None,
    **options: Any,
) -> Any:
    """Gives each row of a dataset an `embedding`, as `tenrun embed` does.

    It is `score` with `column=`, and with the keywords of `Embedder` unless `model` is one.
    """
    loaded = _load(Embedder, model, options, "prompt", "prompt_name")
    return score(loaded, data, output, **options)


def classify(
    model: _Path | Classifier,
    data: _Data = None,
    output: _Path | None = None,
    **options: Any,
) -> Any:
    """Scores the text or the pair in each row of a dataset, as `tenrun classify` does.

    It is `score` with `column=` and `pair=`, and with the keywords of `Classifier` unless `model` is one.
    """
    return score(_load(Classifier, model, options), data, output, **options)


def _load(kind: Any, model: object, options: dict[str, Any], *own: str) -> Any:
    """Takes the keywords for loading out of `options`."""
    loading = {name: options.pop(name) for name in (*_LOADING, *own) if name in options}
    if not isinstance(model, kind):
        return kind(model, timeout=options.get("timeout"), **loading)
    if loading:
        raise InvalidError(
            f"{list(loading)} apply to loading, and this model is loaded"
        )
    return model
