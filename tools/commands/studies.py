"""The commands that run many measurements: `demo`, `sweep`, `reproduce` and `bench`."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated

import typer

from ..reports.terminal import exit_status, interruptible, progress, show, warn
from . import options as flags
from .options import option, switch

_RESUMES = "interrupted; finished work is kept in {}, and the same command resumes"
_OUTDATED = (
    "{} was finished by a threshnet, a CPU or a function that computes differently; its results "
    "are given as they were, so for new ones choose another folder"
)


@dataclass
class StudyFlags:
    """How to run work that is stored in a folder."""

    scheduler: Annotated[
        str | None, option("ADDRESS", "Run on this Dask cluster, such as tcp://HOST:8786.")
    ] = None
    keep_outdated: Annotated[
        bool,
        switch("--keep-outdated", "Report a finished study that would now come out differently."),
    ] = False
    threads: flags.Threads = None


def demo(
    folder: flags.Folder = Path("threshnet-demo"),
    seed: flags.Seed = 0,
    plot_formats: flags.PlotFormats = None,
    as_json: flags.Json = False,
) -> int:
    """Take a tour: capacities, training, Verilog and checks."""
    from ..demonstration import demo, demo_lines

    with progress("demo") as report:
        result = demo(folder, seed=seed, progress=report, plot_formats=_names(plot_formats))
    show(result, demo_lines(result), as_json=as_json)
    return exit_status(result.passed)


def sweep(
    study: Annotated[
        Path,
        typer.Argument(
            metavar="STUDY.toml",
            help="Options of `capacity`, with lists for those that vary: inputs = [63, 255].",
        ),
    ],
    folder: flags.Folder,
    options: StudyFlags,
    per_trial: flags.PerTrial = False,
    plot_formats: flags.PlotFormats = None,
    as_json: flags.Json = False,
) -> int:
    """Measure a grid of networks into results.csv and plots.

    The same command resumes after an interruption.
    """
    from ...sim.progress import prints_to_stderr
    from ..studies.sweep_text import sweep_lines
    from ..studies.sweeping import sweep

    with prints_to_stderr(), interruptible("sweep", lambda _: _RESUMES.format(folder)) as report:
        result = sweep(
            study,
            folder,
            **vars(options),
            per_trial=per_trial,
            plot_formats=_names(plot_formats),
            progress=report,
        )
    show(vars(result), sweep_lines(result), as_json=as_json)
    if result.outdated:
        warn([_OUTDATED.format(folder)])
    return exit_status(not result.failed)


def reproduce(
    paper: Annotated[str, typer.Argument(metavar="ji-psaltis|kraaijveld-duin", help="The paper.")],
    folder: flags.Folder,
    *,
    full: Annotated[
        bool, switch("--full", "Use the paper's settings, not smaller ones that take minutes.")
    ] = False,
    only: Annotated[
        str | None, option("PART[,PART...]", "Run only these parts, such as table-2.")
    ] = None,
    options: StudyFlags,
    plot_formats: flags.PlotFormats = None,
    seed: flags.Seed = 0,
    as_json: flags.Json = False,
) -> None:
    """Repeat a paper's experiments, and write a report.

    The same command resumes after an interruption.
    """
    from ..papers import reproduce, reproduction_lines

    with interruptible(paper, lambda _: _RESUMES.format(folder)) as report:
        result = reproduce(
            paper,
            folder,
            full=full,
            only=_names(only),
            seed=seed,
            **vars(options),
            plot_formats=_names(plot_formats),
            progress=report,
        )
    show(result, reproduction_lines(result), as_json=as_json)
    if result.outdated:
        warn([_OUTDATED.format(folder)])


def bench(
    suite: Annotated[
        str | None,
        option(
            "NAME[,NAME...]",
            "Run only these: cpu (layer, trials, threads, predict, images, memory), start, table, "
            "scaling, accuracy, import, mnist, training, rules, anneal, storage, filled, patterns, "
            "coverage, critical, backprop, sweep, mutation or chip (area, clock, pairs, lanes, "
            "buses, estimates, export, icarus, link, line, spram, raw, cnn, cnv, soc).",
        ),
    ] = None,
    quick: Annotated[bool, switch("--quick", "Small sizes, one round: rough figures.")] = False,
    seed: flags.Seed = 0,
    as_json: flags.Json = False,
) -> int:
    """Measure speed, memory and chip area beside other tools."""
    from ..benchmarks import bench, bench_lines

    with progress("bench") as report:
        result = bench(_names(suite), seed=seed, quick=quick, progress=report)
    show({**asdict(result), "agrees": result.agrees}, bench_lines(result), as_json=as_json)
    return exit_status(result.agrees)


def _names(text: str | None) -> list[str] | None:
    """The items of a value such as "table-2,table-3"."""
    return None if text is None else [name.strip() for name in text.split(",")]
