"""The critical loads of a study with a load axis: one fit over N for each setting of the rest."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ...sim import InputError, Transition, fit_transition
from ...sim.progress import Progress
from ...sim.rules.hebb import Hebb, HebbPositive
from ..reports.collapse_plot import SIZE_INCHES, plot_collapse
from ..reports.plot_text import settings, state
from ..reports.plots import new_figure, save_plot
from .grid import Grid
from .points import OPTIONS, Point, Row, rounded, setup_at

TRANSITIONS, COLLAPSE = "transitions.csv", "collapse"
_FIGURES = (
    *("critical_load", "critical_low", "critical_high"),
    *("exponent", "exponent_low", "exponent_high"),
    *("deviance", "degrees_of_freedom", "p_value"),
)
SIZE_KEYS = ("inputs", "load", "samples")
_ALWAYS_STATED = ("pairs", "rule", "epsilon", "label_model", "seed")
_MOST_DRAWN = 8
# The fit settles to about a hundredth of its standard error.
_DIGITS = 5


class StudyFit(NamedTuple):
    """A row of transitions.csv, the options that its plot states, and the fit unless refused."""

    row: Row
    stated: Row
    transition: Transition | None


def has_transitions(grid: Grid) -> bool:
    return "load" in grid.axes and "inputs" in grid.varying


def fit_study(grid: Grid, rows: Sequence[Row], progress: Progress) -> Iterator[StudyFit]:
    """`rows` are those of results.csv, in the order of the grid's points."""
    groups: dict[object, list[tuple[Point, Row]]] = {}
    for point, row in zip(grid.points, rows, strict=True):
        others = tuple(item for item in point.items() if item[0] not in SIZE_KEYS)
        groups.setdefault(others, []).append((point, row))
    for done, members in enumerate(groups.values()):
        progress(f"{done:,} of {len(groups):,} transitions fitted")
        measured = [row for _, row in members if row["error"] is None]
        point, first = members[0][0], measured[0] if measured else members[0][1]
        options = {key: x for key, x in first.items() if key in OPTIONS and key not in SIZE_KEYS}
        options["trials"] = point.get("trials")  # By default, each size has a number of its own.
        stated = {key: x for key, x in options.items() if key in (*_ALWAYS_STATED, *point)}
        try:
            transition, refusal = _fit(point, options["rule"], measured), None
        except InputError as error:
            transition, refusal = None, str(error)
        yield StudyFit(options | _figures(transition) | {"refusal": refusal}, stated, transition)


def _fit(point: Point, rule: object, rows: Sequence[Any]) -> Transition:
    setup = setup_at(point)
    is_hebbian = rule in (Hebb.name, HebbPositive.name) and "patterns" not in point
    # Their curves sharpen as they slide, so a few sizes can pass for a transition.
    if not setup.epsilon and (setup.faults or is_hebbian):
        cause = "with faults" if setup.faults else f"under {rule}"
        raise InputError(
            f"{cause}, the load that is stored without any error falls to 0 as N grows; "
            "set epsilon above 0, or leave out load to search for the capacity at each N"
        )
    sizes, loads, trials = ([row[key] for row in rows] for key in ("inputs", "load", "trials"))
    # A row's success has ten digits, which give the count exactly.
    successes = [round(row["success"] * row["trials"]) for row in rows]
    allowed = [setup.epsilon * row["samples"] for row in rows]
    return fit_transition(sizes, loads, successes, trials, seed=setup.seed, allowed_errors=allowed)


def _figures(found: Transition | None) -> Row:
    if found is None:
        return dict.fromkeys(_FIGURES)
    values = (
        *(found.critical_load, *found.interval, found.exponent, *found.exponent_interval),
        *(found.deviance, found.degrees_of_freedom, found.p_value),
    )
    figures = (rounded(x, _DIGITS) if isinstance(x, float) else x for x in values)
    return dict(zip(_FIGURES, figures, strict=True))


def draw_collapses(fits: Sequence[StudyFit], folder: Path, formats: Sequence[str]) -> list[Path]:
    """A row of two panels for each of the first fits that were not refused."""
    drawn = [(fit.stated, fit.transition) for fit in fits if fit.transition][:_MOST_DRAWN]
    if not drawn:
        return []
    width, height = SIZE_INCHES
    figure = new_figure(width, height * len(drawn))
    panels = figure.subplots(len(drawn), 2, squeeze=False)
    for (stated, transition), pair in zip(drawn, panels, strict=True):
        plot_collapse(transition, ax=pair)
        state(pair[0], settings(stated))
    return save_plot(panels[0, 0], folder / COLLAPSE, formats)
