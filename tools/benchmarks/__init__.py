"""Benchmarks of threshnet beside other tools, measured in one run: the suites, and `bench`."""

from collections.abc import Iterable, Iterator, Sequence
from importlib import import_module
from typing import NamedTuple

from ...sim.errors import argument, check_choice, check_integer
from ...sim.limits import MAX_SEED
from ...sim.progress import Progress
from ..reports.terminal import table
from .measuring import Benchmark, Comparison, describe_machine, require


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
    "images": _Suite("images", "run_predict", peers=("onnx", "onnxruntime")),
    "memory": _Suite("resources", "run_memory"),
    "start": _Suite("commands", "run_start"),
    "table": _Suite("commands", "run_table"),
    "scaling": _Suite("resources", "run_scaling"),
    "accuracy": _Suite("accuracy", peers=("sklearn",)),
    "import": _Suite("images", "run_import", peers=("onnx",)),
    "mnist": _Suite("training", "run_convolutions"),
    "training": _Suite("training", "run_beside_earlier"),
    "rules": _Suite("rules"),
    "anneal": _Suite("storage", "run_epoch"),
    "storage": _Suite("storage", "run_loads"),
    "filled": _Suite("storage", "run_board"),
    "patterns": _Suite("trials", "run_patterns"),
    "coverage": _Suite("transitions", "run_coverage"),
    "critical": _Suite("transitions", "run_rules"),
    "backprop": _Suite("backprop"),
    "sweep": _Suite("sweep"),
    "mutation": _Suite("mutation"),
    "area": _Suite("area", peers=("da4ml",)),
    "clock": _Suite("hardware", "run_clock"),
    "pairs": _Suite("hardware", "run_pairs"),
    "lanes": _Suite("hardware", "run_lanes"),
    "buses": _Suite("hardware", "run_buses"),
    "estimates": _Suite("hardware", "run_estimates"),
    "export": _Suite("hardware", "run_export"),
    "icarus": _Suite("hardware", "run_icarus"),
    "link": _Suite("link", "run_size"),
    "line": _Suite("link", "run_line", peers=("serial",)),
    "spram": _Suite("spram", peers=("serial",)),
    "raw": _Suite("raw", peers=("sklearn",)),
    "cnn": _Suite("convolutions", "run_mnist", peers=("onnx",)),
    "cnv": _Suite("convolutions", "run_cifar", peers=("onnx",)),
    "soc": _Suite("soc", peers=("onnx", "pythondata_cpu_picorv32")),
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
    seed = check_integer(argument("seed"), seed, 0, MAX_SEED)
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


def bench_lines(report: Benchmark) -> Iterator[str]:
    """What the command prints."""
    machine = report.machine
    yield f"{machine.cpu}, {machine.cores} cores; kernels for {machine.target} ({machine.vectors})"
    yield f"numpy's BLAS: {machine.blas}"
    yield ", ".join(f"{package} {version}" for package, version in machine.versions.items())
    if report.quick:
        yield "A quick run: the figures are rough."
    for name, cases in report.suites.items():
        yield ""
        yield from _table(name, cases) if cases else [f"{name}: its tools or data are absent"]


def _table(suite: str, cases: Sequence[Comparison]) -> list[str]:
    rows = [_cells(case) for case in cases]
    columns = list(dict.fromkeys(column for row in rows for column in row))
    return table(
        [f"{suite} ({cases[0].unit})", *columns],
        [
            [case.case, *(row.get(column, "-") for column in columns)]
            for case, row in zip(cases, rows, strict=True)
        ],
    )


def _cells(case: Comparison) -> dict[str, str]:
    cells = {
        name: "unknown" if figure is None else f"{figure:,.{_decimals(name, figure)}f}"
        for name, figure in case.figures.items()
    }
    if case.relative is not None:
        cells["ratio"] = f"{case.relative:.2f}x"
    if case.share_of_peak is not None:
        cells["of peak"] = f"{case.share_of_peak:.0%}"
    if case.ratio is not None:
        cells["gain"] = f"{case.ratio:.2f}x"
    if case.agrees is not None:
        cells["answers"] = "equal" if case.agrees else "DIFFER"
    return cells


def _decimals(name: str, figure: float) -> int:
    if name.startswith("%"):
        return 1
    return 0 if figure >= 10 or figure == int(figure) else 3
