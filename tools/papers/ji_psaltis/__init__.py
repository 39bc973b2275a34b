"""Ji and Psaltis, "The VC-Dimension versus the Statistical Capacity of Multilayer Networks"."""

from ...studies import Cell, Results
from ..report import Paper, Report, Request
from . import bounds, capacities, dnf, figure, storage

_PARTS = {
    "theorem-1": bounds.THEOREM_PART,
    "figure-1": figure.PART,
    "neuron": capacities.NEURON_PART,
    "pairs": capacities.PAIR_PART,
    "vc-bounds": bounds.VC_PART,
    "dnf": dnf.PART,
    "storage": storage.PART,
}

_INTRODUCTION = (
    'C. Ji and D. Psaltis, "The VC-Dimension versus the Statistical Capacity of Multilayer '
    'Networks", NIPS 1991, pp. 928-935. The paper prints no measurements, so ours stand beside '
    "its formulas. N counts inputs, L hidden pairs, W weights and M samples; d is the VC "
    "dimension and e the paper's tolerance. A capacity is the most samples whose training error "
    "is at most epsilon with a chance of at least 0.9, and brackets hold its 95% interval. "
    "The project's docs/papers.md says how the unreadable formulas were rebuilt."
)


def _cells(request: Request) -> list[Cell]:
    # The parts with the costliest cells come last.
    names = sorted(request.parts, key=lambda name: name in ("neuron", "storage"))
    return list(dict.fromkeys(cell for name in names for cell in _PARTS[name].cells(request)))


def _report(request: Request, results: Results) -> Report:
    chapters = {name: _PARTS[name].chapter(request, results) for name in request.parts}
    return Report(
        title="Ji and Psaltis (1991), reproduced",
        introduction=_INTRODUCTION,
        sections=[chapter.section for chapter in chapters.values()],
        findings=[line for chapter in chapters.values() for line in chapter.findings],
        cuts=[chapter.cut for chapter in chapters.values() if chapter.cut and not request.full],
        figures={name: chapter.figures for name, chapter in chapters.items()},
    )


PAPER = Paper(_cells, _report, tuple(_PARTS))
