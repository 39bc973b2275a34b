"""The boards of amaranth-boards by name, and a user's own."""

import difflib
import importlib
import inspect
import pkgutil
import re
from contextlib import suppress
from functools import cache

import amaranth_boards
from amaranth.build import Platform

from ...sim.errors import InputError, argument, quote
from ...sim.user_code import load_module
from .platforms import BoardInfo, blaming, check_uart, describe

BUILT = ("icestick", "icebreaker", "tang_nano_9k", "ulx3s")
# A module's name means its first variant, except for these.
_USUAL_VARIANTS = {"ulx3s": "ulx3s_85f"}
_Entry = tuple[str, type[Platform]]  # A board's name, and its class.


def list_boards() -> list[BoardInfo]:
    """List the boards that `build` knows by name.

    Returns
    -------
    list of BoardInfo
        Every board of amaranth-boards that has a UART and a clock, sorted by name.

    Examples
    --------
    >>> {board.name: board.cells for board in list_boards()}["icestick"]
    1280
    """
    boards = []
    for name in sorted({name for name, _ in _entries().values()}):
        with suppress(InputError):
            boards.append(find_board(name)[1])
    return boards


def find_board(
    board: str | type[Platform] | Platform, *, needs_uart: bool = True
) -> tuple[Platform, BoardInfo]:
    """`board` is a name, FILE.py:CLASS, MODULE:CLASS, or a platform class or instance."""
    name = None
    if isinstance(board, str):
        name, board = (None, _load_class(board)) if ":" in board else _look_up(board)
    if isinstance(board, type) and issubclass(board, Platform):
        with blaming(f"cannot set up the board {name or board.__name__}"):
            board = board()
    if not isinstance(board, Platform):
        raise InputError(f"a board is a name or an Amaranth platform, not {quote(board)}")
    if needs_uart:
        check_uart(name or type(board).__name__, board)
    return board, describe(name or type(board).__name__, board, built=name in BUILT)


def _look_up(name: str) -> _Entry:
    if entry := _entries().get(_key(name)):
        return entry
    names = {_key(board.name): board.name for board in list_boards()}
    longer = [key for key in names if len(_key(name)) > 2 and _key(name) in key]
    near = dict.fromkeys([*difflib.get_close_matches(_key(name), names), *longer])
    hint = f"did you mean {' or '.join(names[key] for key in list(near)[:4])}? " if near else ""
    raise InputError(
        f"unknown board {quote(name)}; {hint}`threshnet boards` lists {', '.join(BUILT)} "
        f"and the rest, and {argument('board', 'FILE.py:CLASS')} takes your own"
    )


def _key(name: str) -> str:
    return re.sub(r"[-_ ]", "", name.lower()).removesuffix("platform")


@cache
def _entries() -> dict[str, _Entry]:
    """Each board under the keys of its name and of its class."""
    entries: dict[str, _Entry] = {}
    for module in pkgutil.iter_modules(amaranth_boards.__path__):
        variants = {} if module.ispkg else _variants(module.name)
        usual = _USUAL_VARIANTS.get(module.name) or next(iter(variants), None)
        for name, platform in variants.items():
            shown = module.name.lower() if name == usual else name
            entries |= dict.fromkeys(map(_key, (name, shown, platform.__name__)), (shown, platform))
    return entries


def _variants(module_name: str) -> dict[str, type[Platform]]:
    """A module's platforms, such as ulx3s_12f for ULX3S_12F_Platform."""
    module = importlib.import_module(f"amaranth_boards.{module_name}")
    variants = {}
    for class_name, value in vars(module).items():
        is_own = isinstance(value, type) and value.__module__ == module.__name__
        if is_own and issubclass(value, Platform) and not inspect.isabstract(value):
            stem, key = _key(module_name), _key(class_name)
            name = f"{module_name}_{key.removeprefix(stem)}" if key.startswith(stem) else key
            variants[name.rstrip("_").lower()] = value
    return variants


def _load_class(reference: str) -> type[Platform]:
    """Load FILE.py:CLASS or MODULE:CLASS. This runs the user's code, as an import does."""
    source, _, name = reference.rpartition(":")
    module = load_module(source, "the board")
    platforms = {
        key: value
        for key, value in vars(module).items()
        if isinstance(value, type) and issubclass(value, Platform)
    }
    if name not in platforms:
        others = f"it has {', '.join(platforms)}" if platforms else "define one there"
        raise InputError(f"{source} has no platform class {quote(name)}; {others}")
    return platforms[name]
