"""`reproduce`: run a paper's cells in a folder, and write its report there."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from ...sim.errors import check_choice, check_integer
from ...sim.files import PathLike, check_writable
from ...sim.limits import MAX_SEED
from ...sim.progress import Progress
from ..studies import executor, open_study, run_cells
from ..studies.fingerprints import BACKPROP_PROBE, probes_for
from .report import ATTACHMENTS, REPORT, Paper, Request, write_report

# Each paper's module, imported only when it is asked for.
PAPERS = {"ji-psaltis": ".ji_psaltis", "kraaijveld-duin": ".kraaijveld_duin"}
_PROBES = {
    "ji-psaltis": probes_for([{}, {"pairs": 2}, {"pairs": 2, "label_model": "independent"}]),
    "kraaijveld-duin": [BACKPROP_PROBE],
}
# Rules in floating point tie a folder to one type of CPU, so only a part that uses them asks.
_PART_PROBES = {
    "storage": probes_for({"rule": r, "pairs": 2, "samples": 1} for r in ("anneal", "bp", "sbpi"))
}


@dataclass(frozen=True)
class Reproduction:
    """A finished report. `files` are its plots and data.

    Of its cells, this call `computed` some and `reused` those that the folder held. `findings`
    and `cuts` are the sentences that the report opens with; `figures` has the findings' numbers.
    `outdated` says that all cells were reused, and that they would now come out differently.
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
) -> Reproduction:
    """Repeat the experiments of "ji-psaltis" or "kraaijveld-duin", and report them in `folder`.

    `full` uses the paper's settings instead of a cut that takes minutes. `only` picks parts, such
    as "table-2". Cells are stored as they finish, so the same call resumes after an interruption.
    They run on local `threads`, or on the Dask cluster whose `scheduler` has this address.
    `keep_outdated` reports a finished study even if its results would now come out differently.
    """
    check_choice("the paper", paper, PAPERS)
    seed = check_integer("the seed", seed, 0, MAX_SEED)
    source: Paper = import_module(PAPERS[paper], __package__).PAPER
    request = Request(bool(full), seed, _parts(paper, source, only))
    cells = source.cells(request)
    probes = _PROBES[paper] + [p for part in request.parts for p in _PART_PROBES.get(part, [])]

    study = {"command": "reproduce", "paper": paper, "seed": seed}
    with (
        executor(threads, scheduler, probes) as execute,
        open_study(folder, study, (REPORT, ATTACHMENTS)) as opened,
    ):
        check_writable(opened.path / REPORT)
        tally = run_cells(opened, cells, execute, progress, probes, keep_outdated=keep_outdated)
        if progress:
            progress("writing the report")
        report = source.report(request, tally.results)
        markdown, *files = write_report(report, opened.path, _command(paper, source, request))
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


def _parts(name: str, paper: Paper, only: str | Sequence[str] | None) -> tuple[str, ...]:
    if not only:
        return paper.parts
    chosen = list(only) if isinstance(only, Iterable) and not isinstance(only, str) else [only]
    for part in chosen:
        check_choice(f"a part of {name}", part, paper.parts)
    return tuple(part for part in paper.parts if part in chosen)


def _command(name: str, paper: Paper, request: Request) -> str:
    words = ["threshnet reproduce", name, "-o DIR", f"--seed {request.seed}"]
    if request.full:
        words.append("--full")
    if request.parts != paper.parts:
        words.append(f"--only {','.join(request.parts)}")
    return " ".join(words)
