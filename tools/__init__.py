"""The command line, plots, studies and benchmarks."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .benchmarks import bench
    from .benchmarks.measuring import Benchmark
    from .choosing.results import BoardSearch
    from .choosing.search import train_for_board
    from .demonstration import Demo, demo
    from .papers import Reproduction, reproduce
    from .reports.capacity_plot import plot_capacity
    from .reports.collapse_plot import plot_collapse
    from .reports.network_info import NetworkInfo, info
    from .sizing.size import Sizing, size
    from .studies.sweep_plot import plot_sweep
    from .studies.sweeping import Sweep, sweep

__all__ = [
    "Benchmark",
    "BoardSearch",
    "Demo",
    "NetworkInfo",
    "Reproduction",
    "Sizing",
    "Sweep",
    "bench",
    "demo",
    "info",
    "plot_capacity",
    "plot_collapse",
    "plot_sweep",
    "reproduce",
    "size",
    "sweep",
    "train_for_board",
]

# No submodule may share a public name, since importing it would put the module in its place.
_MODULES = {
    ".benchmarks": ("Benchmark", "bench"),
    ".choosing.results": ("BoardSearch",),
    ".choosing.search": ("train_for_board",),
    ".reports.capacity_plot": ("plot_capacity",),
    ".reports.collapse_plot": ("plot_collapse",),
    ".demonstration": ("Demo", "demo"),
    ".reports.network_info": ("NetworkInfo", "info"),
    ".papers": ("Reproduction", "reproduce"),
    ".sizing.size": ("Sizing", "size"),
    ".studies.sweep_plot": ("plot_sweep",),
    ".studies.sweeping": ("Sweep", "sweep"),
}


def __getattr__(name: str) -> object:
    # Imported on first use, since `--help` passes through this package and must stay quick.
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(module, __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
