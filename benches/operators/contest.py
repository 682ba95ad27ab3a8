"""One row of the race."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass
class Contest:
    format: str
    name: str
    # Gives the model's file, and its inputs by name.
    build: Callable[[], tuple[bytes, dict[str, Any]]]
    # Whether the outputs depend on a generator of random numbers.
    is_random: bool = False


def describe(arrays: list[Any]) -> str:
    """The types and shapes of the first operands, such as `int64[256,1024] int64[]`."""
    return " ".join(
        f"{it.dtype.name}[{','.join(map(str, it.shape))}]" for it in arrays[:2]
    )
