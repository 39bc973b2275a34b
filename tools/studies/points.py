"""One grid point of a sweep: a call of `capacity` or `success_curve`, and its row of results."""

from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any, NamedTuple, cast

from ...sim import Capacity, InputError, SuccessCurve, capacity, success_curve
from ...sim.errors import arguments_as_flags
from ...sim.montecarlo.arguments import trial_setup
from ...sim.montecarlo.experiment import USUAL_TRIALS, check_kept
from ...sim.montecarlo.loads import sizes_at
from ...sim.montecarlo.search import USUAL_ROUNDS
from ...sim.progress import Progress
from ...sim.rules.hebb import Hebb
from ...sim.rules.registry import RULES, named_rule
from ...sim.rules.rule import Kind, Rule, Setup
from .cells import Cell
from .own_values import contents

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

_RULE_OPTIONS = {name for rule in RULES.values() for name in vars(rule)}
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
    rule, kind = _rule_and_kind(point)
    if key == "free_rows":
        return kind == "pairs" and key in rule.builds
    if key == "label_model":
        return kind == "pairs"
    return key in rule.options(kind) or key not in _RULE_OPTIONS


def exists(point: Point) -> bool:
    """Whether a grid point's rule builds its kind of network."""
    rule, kind = _rule_and_kind(point)
    return kind in rule.builds


def _rule_and_kind(point: Point) -> tuple[Rule, Kind]:
    rule = named_rule(contents(point).get("rule") or Hebb.name)
    return rule, "neuron" if point.get("pairs") is None else "pairs"


def _arguments(point: Point) -> dict[str, Any]:
    """Every option as a measurement takes it, but for a load, which `at_load` makes samples."""
    defaults = {key: option.default for key, option in OPTIONS.items() if key != "load"}
    return defaults | contents(point)


def setup_at(point: Point) -> Setup:
    """The network and the label model of a grid point."""
    with naming_keys():
        return trial_setup(_arguments(point))


def at_load(point: Point) -> Point:
    """The same grid point, with the samples that its load comes to."""
    rest = {key: value for key, value in point.items() if key != "load"}
    setup = setup_at(rest)
    with naming_keys():
        (samples,) = sizes_at(setup, cast(float, point["load"]))
    return rest | {"samples": samples}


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


def point_cell(point: Point, per_trial: bool = False, stored: Container[str] = ()) -> Cell:
    """A grid point's cell. One that is `stored` with its trials also serves without them."""
    plain = Cell("point", measure_point, point, describe_point(point))
    with_trials = replace(plain, arguments={**point, "per_trial": True})
    return with_trials if per_trial or with_trials.key in stored else plain


def measure_point(*, threads: int, progress: Progress, **point: Value) -> Row:
    """A grid point's results, or the error that ended it: a search can meet a limit part-way."""
    try:
        result = _measure(point, threads, progress)
    except InputError as error:
        return {"error": str(error)}
    row: dict[str, Any] = {"rule": result.rule, "label_model": result.label_model}
    if point.get("per_trial"):
        row["per_trial"] = [
            (at.samples, at.trial_errors, at.trial_sweeps or (), at.sweep_budget)
            for at in result.curve
        ]
    values: tuple[Value, ...]
    if isinstance(result, Capacity):
        dips, bounds = " ".join(map(str, result.dips)) or None, result.bounds
        values = (result.capacity, *result.interval, dips, int(bounds["counting"]), bounds["sauer"])
        return row | dict(zip(CAPACITY_COLUMNS, values, strict=True))
    (at,) = result.curve
    figures = (at.success, *at.success_interval, at.mean_error, at.stderr, at.exact_mean_error)
    values = tuple(None if x is None else rounded(x) for x in figures)
    if at.fresh_error is not None:
        row["fresh_error"] = rounded(at.fresh_error)
    return row | {"trials": at.trials} | dict(zip(CURVE_COLUMNS, values, strict=True))


def _measure(point: Point, threads: int, progress: Progress) -> SuccessCurve:
    options: dict[str, Any] = _arguments(point) | {"threads": threads, "progress": progress}
    samples = options.pop("samples")
    with naming_keys():
        if samples is None:
            return capacity(**options)
        shared = {key: x for key, x in options.items() if key not in SEARCH_ONLY}
        return success_curve(samples=[samples], **shared)


@contextmanager
def naming_keys() -> Iterator[None]:
    """Errors are about a study's keys, and may be stored, so they name no flags or arguments."""
    try:
        with arguments_as_flags(False):
            yield
    except InputError as error:
        raise InputError(str(error).replace("`", "")) from error.__cause__
