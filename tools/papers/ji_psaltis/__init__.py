"""Ji and Psaltis, "The VC-Dimension versus the Statistical Capacity of Multilayer Networks"."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from ...studies.cells import Cell, Results
from ...studies.fingerprints import fingerprints_for
from ..report import Paper, Report, Request
from . import bounds, capacities, dnf, figure, storage
from .common import Chapter


class _PaperPart(NamedTuple):
    """A part of the paper that can be run alone: its cells, and its chapter of the report."""

    cells: Callable[[Request], Sequence[Cell]]
    chapter: Callable[[Request, Results], Chapter]


_PARTS = {
    "theorem-1": _PaperPart(lambda request: (), bounds.theorem_chapter),
    "figure-1": _PaperPart(figure.cells, figure.chapter),
    "neuron": _PaperPart(capacities.neuron_cells, capacities.neuron_chapter),
    "pairs": _PaperPart(capacities.pair_cells, capacities.pair_chapter),
    "vc-bounds": _PaperPart(bounds.vc_cells, bounds.vc_chapter),
    "dnf": _PaperPart(dnf.cells, dnf.chapter),
    "storage": _PaperPart(storage.cells, storage.chapter),
}

_INTRODUCTION = (
    'C. Ji and D. Psaltis, "The VC-Dimension versus the Statistical Capacity of Multilayer '
    'Networks", NIPS 1991, pp. 928-935. The paper prints no measurements, so ours stand beside '
    "its formulas. The project's docs/papers.md says how the unreadable ones were rebuilt.\n\n"
    "N counts inputs, L hidden pairs and M samples, and d is the VC dimension. W counts all "
    "weights, as in the paper: N-2L-1 has W = 2NL, of which NL are distinct, since a pair shares "
    "its row.\n\n"
    "The **allowed error ε** (`epsilon`) is the training error that still counts as success. The "
    "**tolerance τ** (`tolerance`), which the paper writes as ε with a prime, is a gap between two "
    "errors. With random labels, ε = 1/2 - τ. A capacity is the most samples whose training error "
    "is at most ε with a chance of at least 0.9, and brackets hold its 95% interval."
)


def _cells(request: Request) -> list[Cell]:
    # The parts with the costliest cells come last.
    names = sorted(request.parts, key=lambda name: name in ("neuron", "storage"))
    return list(dict.fromkeys(cell for name in names for cell in _PARTS[name].cells(request)))


def _fingerprints(request: Request) -> list[Cell]:
    hebbian = fingerprints_for([{}, {"pairs": 2}, {"pairs": 2, "label_model": "independent"}])
    # Floating-point rules tie a folder to one type of CPU, so they are checked only where used.
    rules = ("anneal", "bp", "sbpi") if "storage" in request.parts else ()
    return hebbian + fingerprints_for({"rule": rule, "pairs": 2, "samples": 1} for rule in rules)


def _report(request: Request, results: Results) -> Report:
    chapters = {name: _PARTS[name].chapter(request, results) for name in request.parts}
    return Report(
        title="Ji and Psaltis (1991), reproduced",
        introduction=_INTRODUCTION,
        sections=list(chapters.values()),
        findings=[line for chapter in chapters.values() for line in chapter.findings],
        cuts=[chapter.cut for chapter in chapters.values() if chapter.cut and not request.full],
        figures={name: chapter.figures for name, chapter in chapters.items()},
    )


PAPER = Paper(_cells, _fingerprints, _report, tuple(_PARTS))
