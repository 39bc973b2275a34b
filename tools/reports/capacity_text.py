"""A capacity or a success curve in words, for the terminal."""

from collections.abc import Iterator
from decimal import ROUND_FLOOR, Context

from ...sim import Capacity, SuccessCurve
from ...sim.errors import argument
from ...sim.montecarlo.patterns import has_fair_labels
from .terminal import brief, table


def describe(result: SuccessCurve) -> str:
    """One line that names the network, the rule, the label model and any other patterns."""
    if result.pairs is None:
        network = f"N-1 with N = {result.inputs}"
    else:
        network = f"N-2L-1 with N = {result.inputs}, L = {result.pairs}"
        network += f", k = {result.k:g}" if result.k else ", free rows" * result.free_rows
    margin = f", margin {result.margin}" if result.margin else ""
    patterns = f", patterns {result.patterns}" if result.patterns != "fair" else ""
    return f"{network}, rule {result.rule}, {result.label_model} labels{patterns}{margin}"


def describe_faults(result: SuccessCurve) -> str:
    """List the faults and the counters' limit. The text is empty for perfect hardware."""
    chances = {
        "weight flips": result.weight_flips,
        "stuck at 0": result.stuck_at_0,
        "stuck at 1": result.stuck_at_1,
        "input flips": result.input_flips,
    }
    parts = [f"{name} {chance:g}" for name, chance in chances.items() if chance]
    if result.counter_bits:
        parts.append(f"{result.counter_bits}-bit counters")
    return ", ".join(parts)


def report_lines(result: SuccessCurve, circuit: str | None) -> Iterator[str]:
    """What `capacity` prints. `circuit` names the backend, and is None for the model."""
    yield f"{describe(result)}, epsilon {result.epsilon:g}, seed {result.seed}"
    if faults := describe_faults(result):
        yield f"Imperfect hardware: {faults}"
    yield from result.notes
    if circuit:
        yield f"Recalled on {circuit}"
    yield ""
    # A teacher's patterns have no exact mean error.
    is_taught = result.curve[0].fresh_error is not None
    last = "fresh error" if is_taught else "exact mean error"
    yield from table(
        ["samples", "load", "trials", "success", "mean error", "stderr", last],
        (
            [
                point.samples,
                f"{point.load:.4f}",
                point.trials,
                f"{point.success:.4f}",
                brief(point.mean_error),
                brief(point.stderr, 2),
                brief(point.fresh_error if is_taught else point.exact_mean_error),
            ]
            for point in result.curve
        ),
    )
    yield ""
    yield from _trial_lines(result)
    if isinstance(result, Capacity):
        low, high = result.interval
        yield (
            f"Capacity at eta {result.eta:g}: {result.capacity} samples "
            f"({result.confidence:.0%} interval {low} to {high})"
        )
        if not result.capacity:
            yield f"No size tried succeeds with chance {1 - result.eta:g}."
        elif not low:
            yield f"No size clearly succeeds; raise {argument('trials')} for a lower end."
        if result.dips:
            yield f"Some smaller sizes fail: {', '.join(map(str, result.dips))}"
        yield ""
    yield from _bound_lines(result)


def _trial_lines(result: SuccessCurve) -> Iterator[str]:
    for point in result.curve:
        budget = f"Sweeps, of at most {point.sweep_budget},"
        for name, values in (("Errors", point.trial_errors), (budget, point.trial_sweeps)):
            if values:
                yield f"{name} at {point.samples} samples: {' '.join(map(str, values))}"
    if result.curve[0].trial_errors:
        yield ""


def _bound_lines(result: SuccessCurve) -> Iterator[str]:
    bounds = result.bounds
    yield f"Counting bound: the VC dimension is at most {int(bounds['counting'])}"
    if bounds["construction"]:
        yield f"One pair for each pattern: the VC dimension is at least {bounds['construction']}"
    if not has_fair_labels(result.patterns):
        yield "Sauer bound: none, since it needs labels that are known to be fair."
    elif result.label_model == "grouped":
        independent = argument("label_model", "independent")
        yield f"Grouped labels give no Sauer bound; for one, use {independent}."
    elif bounds["sauer_chance"] is None:
        yield "Sauer bound: none, since too little was stored."
    else:
        confidence = bounds["sauer_confidence"]
        sureness = "for certain" if confidence == 1 else f"with {confidence:.0%} confidence"
        chance = Context(prec=3, rounding=ROUND_FLOOR).create_decimal(bounds["sauer_chance"])
        yield f"Sauer bound: the VC dimension is at least {bounds['sauer']}, {sureness}"
        yield f"  ({bounds['sauer_samples']} samples succeed with a chance of at least {chance:g})"
    if bounds["asymptotic_a"]:
        yield (
            f"Asymptotic only, no bound at this size: C/A = {bounds['asymptotic_c_over_a']:.3g}, "
            f"with A = {bounds['asymptotic_a']:.6g}"
        )
