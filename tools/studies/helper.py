"""A process that computes cells for one thread, where Python's lock would keep that thread idle.

A cheap cell spends more time in formulas, which hold the lock, than in kernels, which do not.
"""

import os
import pickle
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from .cells import Cell
from .worker import FINGERPRINT

_BATCH_SECONDS = 0.2


class Helper:
    """Only a gain in speed: whatever it fails to compute, for any reason, is left to the caller."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        with suppress(OSError):
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", f"import {__name__} as h; h.serve()", FINGERPRINT],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env={**os.environ, "PYTHONPATH": os.pathsep.join(map(str, sys.path))},
                start_new_session=True,  # Ctrl-C is for the parent, which then closes this.
            )

    def compute(self, cells: Sequence[Cell]) -> list[Any]:
        """The results of as many of the first cells as take a moment; none if it has failed."""
        process = self._process
        if process and process.stdin and process.stdout:
            with suppress(OSError, EOFError, ValueError, pickle.PickleError):
                process.stdin.write(pickle.dumps(cells))
                process.stdin.flush()
                return list(pickle.load(process.stdout))
        return []

    def close(self) -> None:
        if self._process:
            self._process.kill()
            with suppress(OSError, ValueError), self._process:
                pass  # Leaving closes its pipes and waits for it.


def serve() -> None:
    parent = os.getppid()

    def end_with_parent(_: str) -> None:
        if os.getppid() != parent:
            sys.exit()

    while sys.argv[1] == FINGERPRINT:
        cells, results = pickle.load(sys.stdin.buffer), []
        deadline = time.monotonic() + _BATCH_SECONDS
        for cell in cells:
            results.append(cell.compute(1, end_with_parent))
            if time.monotonic() > deadline:
                break
        sys.stdout.buffer.write(pickle.dumps(results))
        sys.stdout.buffer.flush()
