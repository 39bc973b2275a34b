"""Loading what a user names as FILE.py:NAME or MODULE:NAME, and saying where it went wrong."""

import importlib
import sys
import sysconfig
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from types import ModuleType
from typing import Any

from .errors import InputError, quote

_LONGEST_REASON = 300
_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))

# The modules that the last file imported from its own folder.
_siblings: list[str] = []


def load_module(source: str, what: str, folder: Path = Path()) -> ModuleType:
    """Run FILE.py or import MODULE, as found from `folder`. `what` is for a message."""
    try:
        with redirect_stdout(sys.stderr):
            if source.endswith(".py"):
                return _run_file(folder / source)
            with _importing_from(folder.absolute()):
                return importlib.import_module(source)
    except (Exception, SystemExit) as error:
        raise InputError(f"cannot load {what} from {quote(source)}: {reason(error)}") from error


def _run_file(path: Path) -> ModuleType:
    # They may have been edited since, and another folder may have its own of the same name.
    while _siblings:
        sys.modules.pop(_siblings.pop(), None)
    module = ModuleType(f"threshnet_user_{path.stem}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # Dataclasses look for their module there.
    known, folder = set(sys.modules), path.absolute().parent
    try:
        with _importing_from(folder):
            exec(compile(path.read_bytes(), path, "exec"), vars(module))
    finally:
        for name in sys.modules.keys() - known:
            top = folder / name.partition(".")[0]
            is_beside = top.is_dir() or top.with_suffix(".py").is_file()
            if is_beside and is_users(getattr(sys.modules[name], "__dict__", {})):
                _siblings.append(name)
    return module


@contextmanager
def _importing_from(folder: Path) -> Iterator[None]:
    """Put `folder` last on the path, so that nothing there hides an installed module."""
    sys.path.append(str(folder))
    importlib.invalidate_caches()
    try:
        yield
    finally:
        sys.path.remove(str(folder))


def is_users(namespace: Mapping[str, Any]) -> bool:
    """Whether the module with these globals is neither ours, nor Python's, nor installed."""
    package, file = str(namespace.get("__name__")).partition(".")[0], namespace.get("__file__")
    if package in ("threshnet", "__main__"):
        return package == "__main__"
    if not isinstance(file, str):
        return package not in sys.stdlib_module_names
    is_installed = {"site-packages", "dist-packages"} & set(Path(file).parts)
    is_pythons = package in sys.stdlib_module_names and Path(file).is_relative_to(_STANDARD_LIBRARY)
    return not (is_installed or is_pythons)


def reason(error: BaseException) -> str:
    """An exception in one line, with the last line of the user's own code that it came through."""
    text = " ".join(f"{type(error).__name__}: {error}".split()).rstrip(":")
    if len(text) > _LONGEST_REASON:
        text = text[: _LONGEST_REASON - 3] + "..."
    places = [
        f" ({frame.f_code.co_filename}, line {line})"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if is_users(frame.f_globals)
    ]
    return text + "".join(places[-1:])
