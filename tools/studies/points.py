"""One grid point of a sweep: a search for a capacity or the trials at one size, and its row."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple, cast

from ...sim import InputError, capacity
from ...sim.errors import arguments_as_flags
from ...sim.montecarlo.arguments import experiment_of, trial_setup
from ...sim.montecarlo.experiment import USUAL_TRIALS, Experiment, check_kept
from ...sim.montecarlo.loads import sizes_at
from ...sim.montecarlo.measure import CurvePoint, curve_point, run_sizes
from ...sim.montecarlo.search import USUAL_ROUNDS
from ...sim.progress import Progress
from ...sim.rules.hebb import Hebb
from ...sim.rules.registry import RULES, named_rule
from ...sim.rules.rule import Kind, Resources, Rule, Setup
from .cells import Cell, cell_key
from .own_values import OwnValue, contents

Value = bool | int | float | str | None
Point = Mapping[str, Value]
Row = dict[str, Value]

CAPACITY_COLUMNS = ("capacity", "capacity_low", "capacity_high", "dips", "counting", "sauer")
CURVE_COLUMNS = (
    "success",
    "success_low",
    "success_high",
    "mean_error",
    "stderr",
    "exact_mean_error",
)
# Options that say where, how fast or in what detail a result is computed, and never what it is.
NOT_KEYS = ("threads", "progress", "backend", "max_hours", "port", "baud", "timeout", "per_trial")

_SOMETIMES_USED = {"free_rows", "label_model"}.union(*map(vars, RULES.values()))
# Grid points that differ only in size follow each other, and share their checked options.
_KEPT = 8
_TASK = "point"
# The last digits of a special function vary with the library and the CPU.
_DIGITS = 10


class Option(NamedTuple):
    kind: type
    default: Value


# A study's keys, in the order of the columns and of the grid, whose last key changes fastest.
# Stored studies leave out a key at its default, so these defaults must never change, even if
# those of `capacity` do.
OPTIONS = {
    "inputs": Option(int, None),
    "pairs": Option(int, None),
    "rule": Option(str, None),
    "k": Option(float, 0.5),
    "free_rows": Option(bool, False),
    "sweeps": Option(int, None),
    "epsilon": Option(float, 0.0),
    "margin": Option(int, 0),
    "eta": Option(float, 0.1),
    "label_model": Option(str, None),
    "patterns": Option(str, "fair"),
    "weight_flips": Option(float, 0.0),
    "stuck_at_0": Option(float, 0.0),
    "stuck_at_1": Option(float, 0.0),
    "input_flips": Option(float, 0.0),
    "counter_bits": Option(int, None),
    "trials": Option(int, None),
    "seed": Option(int, 0),
    "load": Option(float, None),
    "samples": Option(int, None),
}
SEARCH_ONLY = {"eta"}


def applies(key: str, point: Point) -> bool:
    """Whether the rule and the network of a grid point have any use for this key."""
    if key not in _SOMETIMES_USED:
        return True
    rule, kind = _rule_and_kind(point)
    if key == "free_rows":
        return kind == "pairs" and key in rule.builds
    if key == "label_model":
        return kind == "pairs"
    return key in rule.options(kind)


def exists(point: Point) -> bool:
    """Whether a grid point's rule builds its kind of network."""
    rule, kind = _rule_and_kind(point)
    return kind in rule.builds


def _rule_and_kind(point: Point) -> tuple[Rule, Kind]:
    name = point.get("rule") or Hebb.name
    rule = named_rule(name.content) if isinstance(name, OwnValue) else RULES[str(name)]
    return rule, "neuron" if point.get("pairs") is None else "pairs"


def _arguments(point: Point) -> dict[str, Any]:
    """Every option but the size, as a measurement takes it."""
    arguments = {key: option.default for key, option in OPTIONS.items()} | contents(point)
    del arguments["load"], arguments["samples"]
    return arguments


def setup_at(point: Point) -> Setup:
    """The network and the label model of a grid point."""
    with naming_keys():
        return _setup(**_arguments(point))


@lru_cache(maxsize=_KEPT)
def _setup(**arguments: Any) -> Setup:
    return trial_setup(arguments)


def at_load(point: Point) -> Point:
    """The same grid point, with the samples that its load comes to."""
    setup = setup_at(point)
    with naming_keys():
        (samples,) = sizes_at(setup, cast(float, point["load"]))
    return {key: value for key, value in point.items() if key != "load"} | {"samples": samples}


def describe_point(point: Point) -> str:
    return ", ".join(f"{key} = {value_text(value)}" for key, value in point.items())


def value_text(value: Value) -> str:
    """A value as a study's file would spell it."""
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


def rounded(figure: float, digits: int = _DIGITS) -> float:
    return float(f"{figure:.{digits}g}")


class _AcceptedError(Exception):
    """Ends a measurement that has got as far as its first trial."""


def check_point(point: Point) -> None:
    """Raise any error that measuring the grid point would raise before its first trial."""

    def stop(_: str) -> None:
        raise _AcceptedError

    with suppress(_AcceptedError):
        _measure(point, 1, stop)


def check_kept_trials(points: Iterable[Point]) -> None:
    """Refuse grid points that may have too many trials in all to keep each one's outcome."""
    total = 0
    for point in points:
        rounds = 1 if "samples" in point else USUAL_ROUNDS
        total += rounds * cast(int, point.get("trials", USUAL_TRIALS[0]))
    check_kept(total)


def point_cell(point: Point, per_trial: bool = False, stored: Collection[str] = ()) -> Cell:
    """A grid point's cell. One that is `stored` with its trials also serves without them."""
    with_trials = {**point, "per_trial": True}
    has_trials = per_trial or (stored and cell_key(_TASK, with_trials) in stored)
    return Cell(_TASK, measure_point, with_trials if has_trials else point, describe_point(point))


def measure_point(*, threads: int, progress: Progress, **point: Value) -> Row:
    """A grid point's results, or the error that ended it: a search can meet a limit part-way."""
    try:
        return _measure(point, threads, progress)
    except InputError as error:
        return {"error": str(error)}


def _measure(point: Point, threads: int, progress: Progress) -> Row:
    measure = _curve_row if "samples" in point else _capacity_row
    with naming_keys():
        return measure(point, Resources.checked(threads, progress))


def _capacity_row(point: Point, resources: Resources) -> Row:
    found = capacity(**_arguments(point), threads=resources.threads, progress=resources.progress)
    dips, bounds = " ".join(map(str, found.dips)) or None, found.bounds
    values = (found.capacity, *found.interval, dips, int(bounds["counting"]), bounds["sauer"])
    row = _shared_columns(found.rule, found.label_model, found.curve)
    return row | dict(zip(CAPACITY_COLUMNS, values, strict=True))


def _curve_row(point: Point, resources: Resources) -> Row:
    """It leaves out the bounds of `success_curve`, which would cost more than cheap trials do."""
    arguments = _arguments(point)
    experiment = replace(_experiment(**arguments), resources=resources)
    (tally,) = run_sizes(experiment, [cast(int, point["samples"])], arguments["trials"])
    at = curve_point(experiment, tally)
    row = _shared_columns(experiment.rule.name, experiment.setup.label_model, [at])
    if at.fresh_error is not None:
        row["fresh_error"] = rounded(at.fresh_error)
    figures = (at.success, *at.success_interval, at.mean_error, at.stderr, at.exact_mean_error)
    values = (None if x is None else rounded(x) for x in figures)
    return row | {"trials": at.trials} | dict(zip(CURVE_COLUMNS, values, strict=True))


@lru_cache(maxsize=_KEPT)
def _experiment(**arguments: Any) -> Experiment:
    usual = {"per_trial": False, "backend": None, "threads": 1, "progress": None}
    return experiment_of(usual | arguments)


def _shared_columns(rule: str, label_model: str, curve: Sequence[CurvePoint]) -> Row:
    row: dict[str, Any] = {"rule": rule, "label_model": label_model}
    if curve[0].trial_errors:
        row["per_trial"] = [
            (at.samples, at.trial_errors, at.trial_sweeps or (), at.sweep_budget) for at in curve
        ]
    return row


@contextmanager
def naming_keys() -> Iterator[None]:
    """Errors are about a study's keys, and may be stored, so they name no flags or arguments."""
    try:
        with arguments_as_flags(False):
            yield
    except InputError as error:
        raise InputError(str(error).replace("`", "")) from error.__cause__
