"""Runs the programs that threshnet relies on, each with a time limit."""

import atexit
import math
import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ...sim import InputError, MissingToolError, ThreshnetError
from ...sim.errors import quote

# Far longer waits overflow the system's timers.
_LONGEST_TIMEOUT = 1e6


class ToolError(ThreshnetError):
    """A program failed."""


class ToolTimeoutError(ToolError):
    """A program ran out of time."""


class Heartbeat(NamedTuple):
    """A file that a running program adds to at least every so many seconds, unless it hangs."""

    path: Path
    seconds: float

    def size(self) -> int:
        return self.path.stat().st_size if self.path.exists() else 0


def check_timeout(timeout: object) -> float:
    if not (isinstance(timeout, int | float) and 0 < timeout < math.inf):
        raise InputError(f"--timeout must be a positive number of seconds, not {quote(timeout)}")
    return min(timeout, _LONGEST_TIMEOUT)


@contextmanager
def work_folder() -> Iterator[Path]:
    """A temporary folder, which is kept only if an error points to a log in it."""
    folder = Path(tempfile.mkdtemp(prefix="threshnet-"))
    keep = False
    try:
        yield folder
    except ToolError as error:
        keep = str(folder) in str(error)
        raise
    finally:
        if not keep:
            shutil.rmtree(folder, ignore_errors=True)


def find_program(name: str, advice: str) -> str:
    """The path of a program on PATH. `advice` says how to install it."""
    if path := shutil.which(name):
        return path
    raise MissingToolError(f"{name} is not on PATH; {advice}")


def run_program(
    task: str,
    command: Sequence[str],
    folder: Path,
    *,
    timeout: float,
    log: Path | None = None,
    transcript: Path | None = None,
    heartbeat: Heartbeat | None = None,
) -> str:
    """Run `command` in `folder` and return all that it printed, which also goes to `log`.

    `task` names the work in an error message. `transcript` is a file in which the program itself
    records its output, and is removed.
    """
    # In a process group of its own, the compilers that it starts can be stopped with it.
    with subprocess.Popen(
        command,
        cwd=folder,
        env=_environment(),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        start_new_session=True,
    ) as process:
        try:
            output, overdue = _collect(process, timeout, heartbeat)
        except BaseException:
            _kill(process)
            process.wait()
            raise
    if transcript and transcript.exists():
        output = _merged(transcript.read_text(encoding="utf-8", errors="replace"), output)
        transcript.unlink()
    if log:
        log.write_text(output, encoding="utf-8")
    see = f"; see {log}" if log else ""
    if overdue:
        raise ToolTimeoutError(f"{task} {overdue}{see}")
    if process.returncode:
        raise ToolError(f"{task} failed: {_first_error(output, process.returncode)}{see}")
    return output


def _environment() -> dict[str, str] | None:
    """Ours, unless it has no cache to write in: the WebAssembly tools cannot start without one."""
    with suppress(OSError, RuntimeError):
        usual = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        if os.access(usual if usual.exists() else usual.parent, os.W_OK | os.X_OK):
            return None
    return {**os.environ, "XDG_CACHE_HOME": _temporary_cache()}


@cache
def _temporary_cache() -> str:
    """This process's own, since it will hold machine code that another user must not supply."""
    folder = tempfile.mkdtemp(prefix="threshnet-cache-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def _collect(
    process: "subprocess.Popen[str]", timeout: float, heartbeat: Heartbeat | None
) -> tuple[str, str | None]:
    """All that the process prints, and why it had to be stopped, if it had."""
    deadline, size = time.monotonic() + timeout, 0
    interval = heartbeat.seconds if heartbeat else math.inf
    overdue = f"did not finish in {timeout:g} s"
    while (left := deadline - time.monotonic()) > 0:
        with suppress(subprocess.TimeoutExpired):
            return process.communicate(timeout=min(left, interval))[0], None
        if heartbeat and left > interval:
            if size == heartbeat.size():
                overdue = f"made no progress for {interval:.0f} s; look for an endless loop"
                break
            size = heartbeat.size()
    _kill(process)
    return process.communicate()[0], overdue


def _merged(recorded: str, printed: str) -> str:
    """A crash is printed, but not recorded."""
    known = set(recorded.splitlines())
    return recorded + "".join(f"{line}\n" for line in printed.splitlines() if line not in known)


def _kill(process: "subprocess.Popen[str]") -> None:
    with suppress(ProcessLookupError):
        if hasattr(os, "killpg"):
            os.killpg(process.pid, signal.SIGKILL)
        else:
            process.kill()


def _first_error(output: str, status: int) -> str:
    lines = [line.strip() for line in output.splitlines() if line.strip()]
    if "Traceback (most recent call last):" in lines:  # Its frames quote code, and say nothing.
        lines = [line.strip() for line in output.splitlines() if line[:1].strip()]
    errors = [line for line in lines if "ERROR:" in line]
    errors = errors or [line for line in lines if re.search("(?i)error|no such file", line)]
    errors = errors or lines[-1:]
    return errors[0][:300] if errors else f"exit status {status}"
