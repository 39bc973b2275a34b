"""`reproduce`: runs a paper's experiments, and writes a report with its results beside ours.

Each paper is a folder whose package has a `PAPER`, and is listed in `PAPERS`.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Any

from ...sim.errors import argument, check_choice, check_integer
from ...sim.files import PathLike, check_writable
from ...sim.limits import MAX_SEED
from ...sim.progress import Progress
from ..reports.plots import checked_formats
from ..reports.terminal import tally_text
from ..studies.folder import open_study
from ..studies.running import executor, run_cells
from .report import ATTACHMENTS, REPORT, Paper, Request, write_report

# Each paper's module, imported only when it is asked for.
PAPERS = {"ji-psaltis": ".ji_psaltis", "kraaijveld-duin": ".kraaijveld_duin"}


@dataclass(frozen=True)
class Reproduction:
    """The result of `reproduce`.

    Attributes
    ----------
    paper, full, seed : str, bool, int
        As given to `reproduce`.
    report, files : Path, tuple of Path
        The Markdown report, and its plots and data.
    computed, reused : int
        How many jobs (stored units of work) this call computed, and how many the folder held.
    outdated : bool
        Whether all jobs were reused although they would now come out differently.
    findings, cuts : tuple of str
        The report's opening sentences: the main results, and where it did less than the paper.
    figures : dict
        The numbers behind the findings.
    """

    paper: str
    full: bool
    seed: int
    report: Path
    files: tuple[Path, ...]
    computed: int
    reused: int
    outdated: bool
    findings: tuple[str, ...]
    cuts: tuple[str, ...]
    figures: Mapping[str, Any]


def reproduce(
    paper: str,
    folder: PathLike,
    *,
    full: bool = False,
    only: str | Sequence[str] | None = None,
    seed: int = 0,
    threads: int | None = None,
    scheduler: str | None = None,
    keep_outdated: bool = False,
    progress: Progress | None = None,
    plot_formats: str | Sequence[str] | None = None,
) -> Reproduction:
    """Repeat a paper's experiments, and write a report that sets our results beside its own.

    Results are stored as they finish, so the same call resumes after an interruption.

    Parameters
    ----------
    paper : {"ji-psaltis", "kraaijveld-duin"}
    folder : path
        Where the results and report.md go.
    full : bool
        Use the paper's settings, instead of smaller ones that take minutes.
    only : str or list of str, optional
        The parts to run, such as "table-2". By default all.
    seed, threads : int
        By default, one thread for each CPU.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers then do the computing.
    keep_outdated : bool
        Report a finished study even if its results would now come out differently.
    progress : callable, optional
        Called now and then with a line of text.
    plot_formats : {"pdf", "svg"} or a list of them, optional
        Save each plot in these formats too, beside its PNG. They change no result.

    Returns
    -------
    Reproduction

    Raises
    ------
    InputError
        For a bad argument, or a folder that holds something else or is in use.
    ThreshnetError
        If Dask is missing, or the cluster cannot be used.
    """
    check_choice("the paper", paper, PAPERS)
    seed = check_integer(argument("seed"), seed, 0, MAX_SEED)
    formats = checked_formats(plot_formats)
    source: Paper = import_module(PAPERS[paper], __package__).PAPER
    request = Request(bool(full), seed, _parts(source, only))
    fingerprints = source.fingerprints(request)

    study = {"command": "reproduce", "paper": paper, "seed": seed}
    with (
        executor(threads, scheduler, fingerprints) as execute,
        open_study(folder, study, (REPORT, ATTACHMENTS)) as opened,
    ):
        check_writable(opened.path / REPORT)
        if keep_outdated:
            request = replace(request, kept=frozenset(opened.journal.results))
        cells = source.cells(request)
        tally = run_cells(
            opened, cells, execute, progress, fingerprints, keep_outdated=keep_outdated
        )
        if progress:
            progress("writing the report")
        report = source.report(request, tally.results)
        command = _command(paper, source, request)
        markdown, *files = write_report(report, opened.path, command, formats)
    return Reproduction(
        paper=paper,
        full=request.full,
        seed=seed,
        report=markdown,
        files=tuple(files),
        computed=tally.computed,
        reused=tally.reused,
        outdated=tally.outdated,
        findings=tuple(report.findings),
        cuts=tuple(report.cuts),
        figures=report.figures,
    )


def _parts(paper: Paper, only: str | Sequence[str] | None) -> tuple[str, ...]:
    if not only:
        return paper.parts
    chosen = list(only) if isinstance(only, Iterable) and not isinstance(only, str) else [only]
    for part in chosen:
        check_choice(f"a part in {argument('only')}", part, paper.parts)
    return tuple(part for part in paper.parts if part in chosen)


def _command(name: str, paper: Paper, request: Request) -> str:
    words = ["threshnet reproduce", name, "-o DIR", f"--seed {request.seed}"]
    if request.full:
        words.append("--full")
    if request.parts != paper.parts:
        words.append(f"--only {','.join(request.parts)}")
    return " ".join(words)


def reproduction_lines(result: Reproduction) -> Iterator[str]:
    """What the command prints."""
    yield from result.findings
    yield from (f"Cut: {cut}" for cut in result.cuts)
    yield ""
    yield tally_text(result.computed, result.reused, "job")
    yield f"Wrote {result.report}, with {len(result.files)} files of plots and data."
