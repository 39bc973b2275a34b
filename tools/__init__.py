"""The command line, plots, studies and benchmarks."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .papers.reproducing import Reproduction, reproduce
    from .sizing import Sizing, size
    from .studies.sweeping import Sweep, sweep

__all__ = ["Reproduction", "Sizing", "Sweep", "reproduce", "size", "sweep"]

_MODULES = {
    "Reproduction": ".papers.reproducing",
    "reproduce": ".papers.reproducing",
    "Sizing": ".sizing",
    "size": ".sizing",
    "Sweep": ".studies.sweeping",
    "sweep": ".studies.sweeping",
}


def __getattr__(name: str) -> object:
    # Imported on first use, since `--help` passes through this package and must stay quick.
    if name in _MODULES:
        return getattr(import_module(_MODULES[name], __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
