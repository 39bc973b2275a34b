"""Loading what a user names as FILE.py:NAME or MODULE:NAME, and saying where it went wrong."""

import importlib
import sys
import sysconfig
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from .errors import InputError, quote

_LONGEST_REASON = 300
_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))

# The modules that the last file imported from its own folder.
_siblings: list[str] = []


def load_module(source: str, what: str, folder: Path = Path()) -> ModuleType:
    """Run FILE.py or import MODULE, as found from `folder`. `what` is for a message."""
    try:
        with redirect_stdout(sys.stderr):
            if source.lower().endswith(".py"):
                return _run_file(folder / source)
            with _importing_from(folder.absolute()):
                return importlib.import_module(source)
    except (Exception, SystemExit) as error:
        raise InputError(f"cannot load {what} from {quote(source)}: {reason(error)}") from error


def _run_file(path: Path) -> ModuleType:
    module = ModuleType(f"threshnet_user_{path.stem}")
    module.__file__ = str(path.absolute())
    sys.modules[module.__name__] = module  # Dataclasses look for their module there.
    with _importing_from(folder := path.absolute().parent), _with_own_siblings(folder):
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module


class _SiblingFinder(NamedTuple):
    """Prefers a module in `folder` to a namesake elsewhere among the user's files."""

    folder: Path
    preferred: set[str]

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        sibling = None if path else PathFinder.find_spec(name, [str(self.folder)])
        usual = sibling and sibling.origin and PathFinder.find_spec(name)
        if not sibling or not usual or _is_same(usual.origin, sibling.origin):
            return None
        if not is_users({"__name__": name, "__file__": usual.origin}):
            return None
        self.preferred.add(name)
        return sibling


@contextmanager
def _with_own_siblings(folder: Path) -> Iterator[None]:
    """Import the files in `folder` as they are now, whatever else has been imported by name."""
    # They may have been edited since, and another folder may have its own of the same name.
    while _siblings:
        sys.modules.pop(_siblings.pop(), None)
    namesakes = {
        name: sys.modules.pop(name)
        for name, file in _named_as_in(folder).items()
        if file and not file.is_relative_to(folder.resolve() / name.partition(".")[0])
        if file != (folder / f"{name}.py").resolve()
    }
    known, finder = set(sys.modules) | set(namesakes), _SiblingFinder(folder, set())
    sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
        for name in _named_as_in(folder).keys() - known:
            if name.partition(".")[0] in finder.preferred:
                del sys.modules[name]  # Other code must go on getting its own.
            else:
                _siblings.append(name)
        sys.modules.update(namesakes)


def _is_same(first: str | None, second: str | None) -> bool:
    return Path(first or "").resolve() == Path(second or "").resolve()


def _named_as_in(folder: Path) -> dict[str, Path | None]:
    """The user's modules that `folder` also has by name, each with its real file."""
    found = {}
    for name, module in list(sys.modules.items()):
        namespace, top = getattr(module, "__dict__", {}), folder / name.partition(".")[0]
        if is_users(namespace) and (top.is_dir() or Path(f"{top}.py").is_file()):
            file = namespace.get("__file__")
            found[name] = Path(file).resolve() if isinstance(file, str) else None
    return found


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
