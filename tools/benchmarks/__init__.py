"""Benchmarks of threshnet beside other tools, measured in one run: the suites, and `bench`."""

from collections.abc import Iterable
from importlib import import_module
from typing import NamedTuple

from ...sim.errors import check_choice, check_integer
from ...sim.limits import MAX_SEED
from ...sim.progress import Progress
from .measuring import Benchmark, Comparison, describe_machine, require

__all__ = ["SUITES", "Benchmark", "Comparison", "bench"]


class _Suite(NamedTuple):
    """`function(seed, quick)` yields comparisons. Its module is imported only to run it."""

    module: str
    function: str = "run"
    peers: tuple[str, ...] = ()


_SUITES = {
    "layer": _Suite("inference", "run_layer", peers=("faiss", "numkong")),
    "trials": _Suite("trials"),
    "threads": _Suite("trials", "run_on_threads"),
    "predict": _Suite("inference", "run_predict"),
    "memory": _Suite("resources", "run_memory"),
    "start": _Suite("commands", "run_start"),
    "table": _Suite("commands", "run_table"),
    "scaling": _Suite("resources", "run_scaling"),
    "rules": _Suite("rules"),
    "anneal": _Suite("storage", "run_epoch"),
    "storage": _Suite("storage", "run_loads"),
    "filled": _Suite("storage", "run_board"),
    "backprop": _Suite("backprop"),
    "sweep": _Suite("sweep"),
    "area": _Suite("area", peers=("da4ml",)),
    "clock": _Suite("hardware", "run_clock"),
    "pairs": _Suite("hardware", "run_pairs"),
    "estimates": _Suite("hardware", "run_estimates"),
    "export": _Suite("hardware", "run_export"),
    "icarus": _Suite("hardware", "run_icarus"),
    "link": _Suite("link", "run_size"),
    "line": _Suite("link", "run_line", peers=("serial",)),
}
SUITES = tuple(_SUITES)
_GROUPS = {"cpu": SUITES[: SUITES.index("start")], "chip": SUITES[SUITES.index("area") :]}


def bench(
    suites: Iterable[str] | None = None,
    *,
    seed: int = 0,
    quick: bool = False,
    progress: Progress = lambda _: None,
) -> Benchmark:
    """Measure threshnet beside other tools, with every library limited to one thread.

    Parameters
    ----------
    suites : list of str, optional
        Names from `threshnet bench --help`; by default all. "cpu" and "chip" stand for several.
    seed : int
    quick : bool
        Use small sizes and one round. The answers are still checked, but the figures are rough.
    progress : callable
        Called with each suite's name as it starts.

    Returns
    -------
    Benchmark

    Raises
    ------
    InputError, MissingToolError
        For an unknown suite, or if a package of the extra `bench` or a tool is missing.
    """
    names = [suites] if isinstance(suites, str) else list(SUITES if suites is None else suites)
    names = [member for name in names for member in _GROUPS.get(name, [name])]
    seed = check_integer("the seed", seed, 0, MAX_SEED)
    for name in names:
        check_choice("a suite", name, SUITES)
    # Import the peers first, so that a missing one is reported at once and the limit on threads
    # applies to the others.
    for name in names:
        for peer in _SUITES[name].peers:
            require(peer)
    results: dict[str, list[Comparison]] = {}
    with require("threadpoolctl").threadpool_limits(1):
        for name in dict.fromkeys(names):
            progress(name)
            suite = _SUITES[name]
            run = getattr(import_module(f".{suite.module}", __package__), suite.function)
            results[name] = list(run(seed, quick))
    return Benchmark(describe_machine(), seed, quick, results)
