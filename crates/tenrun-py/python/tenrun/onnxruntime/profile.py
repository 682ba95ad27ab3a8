"""The times of a session's loading and of its runs, in Chrome's trace format."""

import json
import os
import threading
import time
from pathlib import Path


class Profile:
    def __init__(self, prefix: str) -> None:
        self.start_ns = time.time_ns()
        self._path = f"{prefix}_{time.strftime('%Y-%m-%d_%H-%M-%S')}.json"
        self._events: list[dict[str, object]] = []

    def add(self, name: str, start_ns: int) -> None:
        """An event that ends now."""
        self._events.append(
            {
                "cat": "Session",
                "name": name,
                "ph": "X",
                "pid": os.getpid(),
                "tid": threading.get_native_id(),
                "ts": (start_ns - self.start_ns) // 1000,
                "dur": (time.time_ns() - start_ns) // 1000,
                "args": {},
            }
        )

    def save(self) -> str:
        Path(self._path).write_text(json.dumps(self._events))
        return self._path
