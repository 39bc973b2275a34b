"""The command line, plots, studies and benchmarks."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .papers.reproducing import Reproduction, reproduce

__all__ = ["Reproduction", "reproduce"]


def __getattr__(name: str) -> object:
    # Imported on first use, since `--help` passes through this package and must stay quick.
    if name in __all__:
        from .papers import reproducing

        return getattr(reproducing, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
