"""Measures the time and memory of a function in a fresh process, imports included."""

import json
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from ...sim.errors import ThreshnetError, argument

_MEBIBYTE = 1 << 20


class Usage(NamedTuple):
    """Wall-clock time, and the peak resident size plus that of the largest child.

    The size is None where the system does not tell it, as on Windows.
    """

    seconds: float
    mebibytes: float | None


def in_fresh_process(function: Callable[..., object], *arguments: object) -> Usage:
    """Measure `function(*arguments)`. It must be at a module's top level and take JSON values."""
    call = json.dumps([function.__module__, function.__name__, arguments])
    start = time.perf_counter()
    child = subprocess.run(
        [sys.executable, "-P", "-m", __name__, call], capture_output=True, text=True, check=False
    )
    if child.returncode:
        reason = child.stderr.strip().rpartition("\n")[2] or f"status {child.returncode}"
        raise ThreshnetError(
            f"measuring in a fresh process failed ({reason}); try {argument('quick', True)}"
        )
    return Usage(time.perf_counter() - start, int(child.stdout) / _MEBIBYTE or None)


def peak_bytes() -> int:
    """The most memory that this process has had resident, or 0 if that is unknown."""
    # On Linux, getrusage would report the parent's peak if that was higher.
    with suppress(OSError):
        for line in Path("/proc/self/status").read_text().splitlines():
            if line.startswith("VmHWM:"):
                return int(line.split()[1]) * 1024
    return _reported_peak("RUSAGE_SELF")


def _reported_peak(who: str) -> int:
    try:
        import resource
    except ImportError:
        return 0
    peak = resource.getrusage(getattr(resource, who)).ru_maxrss
    return peak if sys.platform == "darwin" else peak * 1024


if __name__ == "__main__":
    _module, _function, _arguments = json.loads(sys.argv[1])
    getattr(import_module(_module), _function)(*_arguments)
    print(peak_bytes() + _reported_peak("RUSAGE_CHILDREN"))
