"""Theorem 2 and Figure 1: memorisation ends before the universal sample bound."""

from dataclasses import asdict

from matplotlib.figure import Figure

from ....sim.montecarlo import OverlappingClasses, generalisation_curve
from ....sim.progress import Progress
from ....sim.theory import deviation_bound, universal_sample_bound
from ...reports.plot_text import setting, state, stated_trials
from ...reports.plots import COLOURS, INK, finish, new_figure
from ...studies.cells import Cell, Results
from ..report import Block, Plot, ReportTable, Request
from .common import Chapter, Record, column

_CLASSES, _TOLERANCE = OverlappingClasses(), 0.1
_SAMPLE_BOUND = universal_sample_bound(_CLASSES.inputs, _TOLERANCE)
# Odd, so that no weight ties. Three lie past the sample bound, where the inequality has force.
_SIZES = (*((1 << power) - 1 for power in range(1, 20)), 600_001, 1_048_575, 2_097_151)
# At any size: now, and in the folders of earlier releases.
_FEWEST_TRIALS, _ONCE_FEWEST_TRIALS = 100, 10


def generalisation_point(
    *, samples: int, trials: int, seed: int, threads: int, progress: Progress
) -> Record:
    result = generalisation_curve(
        _CLASSES,
        samples=[samples],
        tolerance=_TOLERANCE,
        trials=trials,
        seed=seed,
        progress=progress,
    )
    record = asdict(result.curve[0])
    record["success_low"], record["success_high"] = record.pop("success_interval")
    return record


def _cell(request: Request, size: int, fewest: int) -> Cell:
    trials = min(400, max(fewest, (1 << 21) // size)) * (5 if request.full else 1)
    arguments = {"samples": size, "trials": trials, "seed": request.seed}
    return Cell("figure-1-point", generalisation_point, arguments, f"Figure 1, {size:,} samples")


def cells(request: Request) -> list[Cell]:
    chosen = []
    for size in _SIZES:
        now, once = (_cell(request, size, n) for n in (_FEWEST_TRIALS, _ONCE_FEWEST_TRIALS))
        chosen.append(once if once.key in request.kept and now.key not in request.kept else now)
    return chosen


def _stated(points: list[Record], seed: int) -> list[str]:
    return [
        "N-1",
        setting("inputs", _CLASSES.inputs),
        f"{_CLASSES.informative} informative inputs with agreement {_CLASSES.agreement:g}",
        setting("rule", "hebb"),
        stated_trials(column(points, "trials")),
        setting("seed", seed),
    ]


def _draw_errors(points: list[Record], seed: int) -> Figure:
    figure = new_figure()
    axes = figure.add_subplot()
    for colour, key, label in zip(COLOURS, ("train", "true"), ("training", "true"), strict=False):
        axes.errorbar(
            column(points, "samples"),
            column(points, f"{key}_error"),
            [2 * stderr for stderr in column(points, f"{key}_stderr")],
            fmt="o-",
            color=colour,
            markersize=3,
            linewidth=1,
            label=f"{label} error, with two standard errors",
        )
    for level, style, label in (
        (_CLASSES.best_error, "--", "best error of N-1"),
        (_CLASSES.bayes_error, ":", "Bayes error"),
    ):
        axes.axhline(level, color=INK, linestyle=style, linewidth=1, label=f"{label}, {level:.4f}")
    state(axes, _stated(points, seed))
    finish(axes, xscale="log", xlabel="samples $M$", ylabel="error")
    return figure


def _draw_transitions(points: list[Record], seed: int) -> Figure:
    figure = new_figure()
    axes, sizes = figure.add_subplot(), column(points, "samples")
    epsilon = _CLASSES.best_error - _TOLERANCE
    label = r"$\Pr(r \leq \epsilon)$, with 95% intervals"
    axes.plot(sizes, column(points, "success"), "o-", color=COLOURS[0], markersize=3, label=label)
    ends = column(points, "success_low"), column(points, "success_high")
    axes.fill_between(sizes, *ends, color=COLOURS[0], alpha=0.15, linewidth=0)
    label = rf"$\Pr(r < {_CLASSES.bayes_error - _TOLERANCE:.3f})$, of inequality 5"
    below_bayes = column(points, "below_bayes")
    axes.plot(sizes, below_bayes, "s-", color=COLOURS[2], markersize=3, label=label)
    fine = sorted({*sizes, *(round(_SAMPLE_BOUND * step / 500) for step in range(480, 520))})
    bound = [deviation_bound(size, _CLASSES.inputs, _TOLERANCE) for size in fine]
    axes.plot(fine, bound, color=COLOURS[1], label=r"$h(2M; d, \tau)$, with $d = N$")
    label = f"$A d$ = {_SAMPLE_BOUND:,.0f}"
    axes.axvline(_SAMPLE_BOUND, color=INK, linestyle=":", linewidth=1, label=label)
    gaps = (
        f"tolerance {setting('tolerance', _TOLERANCE)}",
        f"allowed training error {setting('epsilon', round(epsilon, 3))}",
    )
    state(axes, [*_stated(points, seed), *gaps])
    finish(axes, xscale="log", xlabel="samples $M$", ylabel="chance, for the training error $r$")
    axes.legend(fontsize="small", loc="center", bbox_to_anchor=(0.64, 0.6))
    return figure


def _row(point: Record) -> list[str]:
    return [
        f"{point['samples']:,}",
        f"{point['trials']:,}",
        *(f"{point[key]:.4f}" for key in ("train_error", "true_error", "success")),
        f"{point['bound']:.3g}",
        "holds" if point["holds"] else "BROKEN",
    ]


def chapter(request: Request, results: Results) -> Chapter:
    points = [results[cell] for cell in cells(request)]
    figures = {
        "bayes_error": _CLASSES.bayes_error,
        "best_error": _CLASSES.best_error,
        "sample_bound": _SAMPLE_BOUND,
        "memorised": max((p["samples"] for p in points if p["success"] >= 0.9), default=0),
        "sizes": len(points),
        "fewest_trials": min(column(points, "trials")),
        "sizes_holding": sum(column(points, "holds")),
        "sizes_with_h_below_1": sum(point["bound"] < 1 for point in points),
        "last_train_error": points[-1]["train_error"],
    }
    header = ["M", "trials", "training", "true", "Pr(r ≤ ε)", "paper: h", "inequality 4"]
    blocks: list[Block] = [
        f"Two equally likely classes on {_CLASSES.inputs} inputs, of which {_CLASSES.informative} "
        f"equal the label with chance {_CLASSES.agreement:g} and the rest are fair. The Bayes "
        f"error is {_CLASSES.bayes_error:.4f}. A weight cannot be 0, so the best N-1 network also "
        f"hears the noise, and errs {_CLASSES.best_error:.4f} of the time. Both are exact, as is "
        "the true error of each network that the Hebb rule builds.",
        Plot(
            "errors",
            "Memorisation gives way to generalisation: both errors meet at the best one.",
            _draw_errors(points, request.seed),
            points,
        ),
        f"With the tolerance τ = {_TOLERANCE} and the allowed error ε = best error - τ, inequality "
        "4 says that the training error r is below ε with a chance of at most h. For d we take its "
        "upper bound N. Below A d, h is 1 and the inequality says nothing.",
        Plot(
            "figure-1",
            f"Figure 1, measured with {stated_trials(column(points, 'trials'))} at each size.",
            _draw_transitions(points, request.seed),
            points,
        ),
        ReportTable("theorem-2", header, [_row(point) for point in points], points),
    ]
    finding = (
        "Theorem 2: inequality 4 holds at {sizes_holding} of {sizes} sizes, with {fewest_trials} "
        "or more trials at each; h is below 1 at {sizes_with_h_below_1}. The last size memorised "
        "is {memorised:,}, far below A d = {sample_bound:,.0f}. Training error ends at "
        "{last_train_error:.4f}, beside a best error of {best_error:.4f} and a Bayes error of "
        "{bayes_error:.4f}."
    ).format(**figures)
    cut = "Figure 1 has a fifth of the trials of --full."
    return Chapter("Theorem 2 and Figure 1", blocks, [finding], figures, cut)
