"""`threshnet bench`"""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from ..reports.terminal import CHECK_FAILED, progress, show, table
from . import options as flags

if TYPE_CHECKING:
    from ..benchmarks import Benchmark, Comparison

Suites = Annotated[
    str | None,
    typer.Option(
        "--suite",
        metavar="NAME[,NAME...]",
        help="Run only these: cpu (layer, trials, threads, predict, memory), start, table, "
        "scaling, rules, anneal, storage, filled, backprop, sweep or chip (area, clock, pairs, "
        "estimates, export, icarus, link, line).",
    ),
]
Quick = Annotated[bool, typer.Option("--quick", help="Small sizes, one round: rough figures.")]


def command(
    suite: Suites = None, quick: Quick = False, seed: flags.Seed = 0, as_json: flags.Json = False
) -> None:
    """Measure speed, memory and chip area beside other tools."""
    from ..benchmarks import SUITES, bench

    names = SUITES if suite is None else flags.names(suite)
    with progress("bench") as update:
        report = bench(names, seed=seed, quick=quick, progress=update)
    show({**asdict(report), "agrees": report.agrees}, _lines(report), as_json=as_json)
    if not report.agrees:
        raise typer.Exit(CHECK_FAILED)


def _lines(report: "Benchmark") -> Iterator[str]:
    machine = report.machine
    yield f"{machine.cpu}, {machine.cores} cores; kernels for {machine.target} ({machine.vectors})"
    yield f"numpy's BLAS: {machine.blas}"
    yield ", ".join(f"{package} {version}" for package, version in machine.versions.items())
    if report.quick:
        yield "A quick run: the figures are rough."
    for name, cases in report.suites.items():
        yield ""
        yield from _table(name, cases) if cases else [f"{name}: not installed"]


def _table(suite: str, cases: Sequence["Comparison"]) -> list[str]:
    rows = [_cells(case) for case in cases]
    columns = list(dict.fromkeys(column for row in rows for column in row))
    return table(
        [f"{suite} ({cases[0].unit})", *columns],
        [
            [case.case, *(row.get(column, "-") for column in columns)]
            for case, row in zip(cases, rows, strict=True)
        ],
    )


def _cells(case: "Comparison") -> dict[str, str]:
    cells = {
        name: f"{figure:,.{0 if figure >= 10 or figure == int(figure) else 3}f}"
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
