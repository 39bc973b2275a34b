"""Runs the programs that threshnet relies on, each with a time limit."""

import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from ..sim import MissingToolError, ThreshnetError


class ToolError(ThreshnetError):
    """A program failed."""


class ToolTimeoutError(ToolError):
    """A program ran out of time."""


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
    task: str, command: Sequence[str], folder: Path, *, timeout: float, log: Path | None = None
) -> str:
    """Run `command` in `folder` and return all that it printed, which also goes to `log`.

    `task` names the work in an error message.
    """
    # In a process group of its own, the compilers that it starts can be stopped with it.
    with subprocess.Popen(
        command,
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        start_new_session=True,
    ) as process:
        try:
            output, _ = process.communicate(timeout=timeout)
            kind, problem = ToolError, f"failed: {_first_error(output, process.returncode)}"
        except subprocess.TimeoutExpired:
            _kill(process)
            output, _ = process.communicate()
            kind, problem = ToolTimeoutError, f"did not finish in {timeout:.0f} s"
        except BaseException:
            _kill(process)
            raise
    if log:
        log.write_text(output, encoding="utf-8")
    if process.returncode:
        raise kind(f"{task} {problem}" + (f"; see {log}" if log else ""))
    return output


def _kill(process: "subprocess.Popen[str]") -> None:
    with suppress(ProcessLookupError):
        if hasattr(os, "killpg"):
            os.killpg(process.pid, signal.SIGKILL)
        else:
            process.kill()


def _first_error(output: str, status: int) -> str:
    lines = [line.strip() for line in output.splitlines() if line.strip()]
    errors = [line for line in lines if "error" in line.lower()] or lines[-1:]
    return errors[0][:300] if errors else f"exit status {status}"
