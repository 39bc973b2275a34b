"""Starts programs so that none outlives the process that needs it."""

import os
import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from subprocess import DEVNULL, PIPE, Popen
from typing import Any

# Leads the program's process group, and kills it when its input ends. The system ends that input
# however we die, even by SIGKILL, which no handler of ours would see.
_GUARD = ("/bin/sh", "-c", "read _; kill -9 0")


@contextmanager
def started(
    command: Sequence[str], **options: Any
) -> Iterator[tuple["Popen[Any]", Callable[[], None]]]:
    """Start a program with Popen's `options`. Yields it, and a function that kills it.

    The program and all that it starts end with the block at the latest. They have a process group
    of their own, so Ctrl-C at the terminal reaches only their owner.
    """
    with ExitStack() as stack:
        group = None
        if os.name == "posix":
            guard = Popen(_GUARD, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL, process_group=0)
            group = stack.enter_context(guard).pid
        process = stack.enter_context(Popen(command, process_group=group, **options))

        def kill() -> None:
            if group:
                with suppress(ProcessLookupError, PermissionError):  # macOS: only the dead remain.
                    os.killpg(group, signal.SIGKILL)
            process.kill()
            process.wait()

        stack.callback(kill)
        yield process, kill
