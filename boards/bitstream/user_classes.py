"""Loads the platform class that FILE.py:CLASS or MODULE:CLASS names."""

import importlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from types import ModuleType

from amaranth.build import Platform

from ...sim.errors import InputError, quote
from .platforms import blaming


def load_class(reference: str) -> type[Platform]:
    """This runs the user's code, as an import does."""
    source, _, name = reference.rpartition(":")
    with blaming(f"cannot load the board from {quote(source)}"), redirect_stdout(sys.stderr):
        if source.endswith(".py"):
            module = _run_file(Path(source))
        else:
            with _importing_from(Path.cwd()):
                module = importlib.import_module(source)
    platforms = {
        key: value
        for key, value in vars(module).items()
        if isinstance(value, type) and issubclass(value, Platform)
    }
    if name not in platforms:
        others = f"it has {', '.join(platforms)}" if platforms else "define one there"
        raise InputError(f"{source} has no platform class {quote(name)}; {others}")
    return platforms[name]


def _run_file(path: Path) -> ModuleType:
    module = ModuleType(f"threshnet_user_{path.stem}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # Dataclasses look for their module there.
    with _importing_from(path.absolute().parent):
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module


@contextmanager
def _importing_from(folder: Path) -> Iterator[None]:
    """Last on the path, so that nothing there hides an installed module."""
    sys.path.append(str(folder))
    importlib.invalidate_caches()
    try:
        yield
    finally:
        sys.path.remove(str(folder))
