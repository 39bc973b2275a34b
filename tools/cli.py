"""The `threshnet` command: its subcommands, and how errors become an exit status."""

import atexit
import gc
import logging
import os
import re
import signal
import sys
import warnings
from collections.abc import Callable, Sequence
from dataclasses import fields, is_dataclass
from functools import cache, wraps
from inspect import Parameter, Signature, signature
from typing import Annotated, Any, NoReturn

import typer

from .commands import boards, hardware, networks, storage, studies
from .reports.terminal import note, printable, protected_streams, warn

_BAD_INPUT = 2
# How a library that is being loaded, or a new thread, fails when no addresses are left.
_NO_ADDRESSES = re.compile("failed to map segment|can't start new thread|[Cc]annot allocate memory")

# In the order of --help: what a network stores, making one, its hardware, and our own claims.
_COMMANDS: dict[str, Callable[..., int | None]] = {
    "demo": studies.demo,
    "size": storage.size,
    "capacity": storage.capacity,
    "sweep": studies.sweep,
    "shatter": storage.shatter,
    "train": networks.train,
    "import": networks.import_,
    "info": hardware.info,
    "predict": networks.predict,
    "export-qonnx": networks.export_qonnx,
    "export-c": networks.export_c,
    "export": hardware.export,
    "cosim": hardware.cosim,
    "boards": boards.boards,
    "build": boards.build,
    "virtual-board": boards.virtual_board,
    "reproduce": studies.reproduce,
    "bench": studies.bench,
}


def _for_typer(command: Callable[..., int | None]) -> Callable[..., int | None]:
    """Wrap a command, so that typer sees the fields of each dataclass that it takes as flags.

    While it runs, the library's messages name flags and not Python's arguments, and its notes
    are printed.
    """
    parameters: list[Parameter] = []
    groups: dict[str, Any] = {}
    for each in signature(command).parameters.values():
        if is_dataclass(each.annotation):
            groups[each.name] = each.annotation
            parameters += signature(groups[each.name]).parameters.values()
        else:
            parameters.append(each)

    @wraps(command)
    def wrapped(**values: Any) -> int | None:
        from ..sim.errors import arguments_as_flags
        from ..sim.progress import notes_to

        for name, group in groups.items():
            values[name] = group(**{field.name: values.pop(field.name) for field in fields(group)})
        with arguments_as_flags(), notes_to(note):
            return command(**values)

    by_name = [each.replace(kind=Parameter.KEYWORD_ONLY) for each in parameters]
    wrapped.__signature__ = Signature(by_name)  # type: ignore[attr-defined]
    return wrapped


app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
for _name, _command in _COMMANDS.items():
    app.command(_name)(_for_typer(_command))


@app.callback(invoke_without_command=True)
def _top(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Capacity, Verilog and co-simulation for networks of binary weights and integer thresholds.

    Start with `threshnet demo`.
    """
    if version:
        from importlib import metadata

        print(f"threshnet {metadata.version('threshnet')}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        print(context.get_help())


def run(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    try:
        status = int(app(arguments, prog_name="threshnet", standalone_mode=False) or 0)
        sys.stdout.flush()  # A full disk may show only now.
        return status
    except typer.TyperException as error:
        describe = getattr(error, "format_message", error.__str__)
        # typer checks choices with pydantic, which puts the kind of error before the reason.
        message = describe().replace(": Value error, ", ": ", 1)
        return _refuse(f"{message.rstrip('.')}; see --help")
    except Exception as error:
        if _is_out_of_memory(error):
            return _refuse("out of memory; ask for a smaller size, or raise any `ulimit -v`")
        from ..sim import ThreshnetError

        if isinstance(error, OSError):
            return _refuse(f"{error.filename or 'writing output'}: {error.strerror or error}")
        if not isinstance(error, ThreshnetError):
            raise
        return _refuse(str(error), error.status)


def main() -> NoReturn:
    # Our matrices are small. BLAS threads gain little on them, and on a busy machine cost fourfold.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports and circuits make many objects and little garbage. Looking for it at Python's usual
    # pace, and again at the exit, takes a sixth of a short command's time.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    # Amaranth would report each component whose options were refused.
    warnings.filterwarnings("ignore", message=".* created but never used")
    warnings.showwarning = lambda message, *_, **__: _warn_once(str(message))
    # After Ctrl-C, Dask's threads log tracebacks for as long as they live.
    logging.disable()
    # Unwinding stops the tools, which run in sessions of their own, and removes temporary files.
    for name in ("SIGTERM", "SIGHUP"):
        if (number := getattr(signal, name, None)) and signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, lambda received, _: sys.exit(128 + received))
    with protected_streams():
        sys.exit(run())


@cache
def _warn_once(message: str) -> None:
    warn([message])


def _is_out_of_memory(error: BaseException) -> bool:
    if isinstance(error, ImportError | OSError | RuntimeError):
        return bool(_NO_ADDRESSES.search(f"{error} {error.__context__}"))
    return isinstance(error, MemoryError)


def _refuse(message: str, status: int = _BAD_INPUT) -> int:
    print(f"threshnet: {printable(message)}", file=sys.stderr)
    return status
