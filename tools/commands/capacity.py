"""`threshnet capacity`"""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import asdict
from decimal import ROUND_FLOOR, Context
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from ..terminal import progress, show, table
from . import options as flags

if TYPE_CHECKING:
    from ...boards import Board
    from ...hdl import SimulatorBackend
    from ...sim import SuccessCurve

_BackendName = Literal["model", "amaranth", "icarus", "verilator"]
_WIDENING = 6


def command(
    inputs: Annotated[int, typer.Option(metavar="N", help="The number of inputs.")],
    pairs: flags.Pairs = None,
    rule: flags.Rule = None,
    k: flags.WindowWidth = 0.5,
    free_rows: flags.FreeRows = False,
    sweeps: flags.Sweeps = None,
    epsilon: flags.Epsilon = 0.0,
    eta: Annotated[float, typer.Option(help="The allowed chance of failure.")] = 0.1,
    label_model: Annotated[
        str | None,
        typer.Option(
            metavar="grouped|independent",
            help="Whether each pair's samples share a label. Grouped for hebb with --pairs.",
        ),
    ] = None,
    weight_flips: flags.WeightFlips = 0.0,
    stuck_at_0: flags.StuckAt0 = 0.0,
    stuck_at_1: flags.StuckAt1 = 0.0,
    input_flips: flags.InputFlips = 0.0,
    counter_bits: flags.CounterBits = None,
    samples: Annotated[
        str | None,
        typer.Option(metavar="P[,P...]", help="Measure only these sizes, without a search."),
    ] = None,
    trials: Annotated[
        int | None,
        typer.Option(
            metavar="T",
            help="Trials at each size; a search stops sooner where the answer is clear. "
            "By default 10,000, falling to 200 for large networks.",
        ),
    ] = None,
    threads: Annotated[
        int | None, typer.Option(metavar="J", help="By default one for each CPU.")
    ] = None,
    backend: Annotated[
        _BackendName,
        typer.Option(help="Recall on the model, or on the loadable folded core in a simulator."),
    ] = "model",
    port: flags.Port = None,
    baud: flags.Baud = flags.DEFAULT_BAUD,
    timeout: flags.Timeout = None,
    max_hours: Annotated[
        float,
        typer.Option(metavar="H", help="Refuse a run on a circuit that would take longer."),
    ] = 1.0,
    placeholder: Annotated[
        Path | None,
        typer.Option(
            metavar="NET.json",
            help="Only save a network of this shape, from which to build a board for --port.",
        ),
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw the curve as .png, .svg or .pdf.")
    ] = None,
    seed: flags.Seed = 0,
    as_json: flags.Json = False,
) -> None:
    """Measure how many random samples a network stores."""
    from ...sim import capacity, success_curve
    from ...sim.rules.rule import check_between
    from ..plots import check_plot_path, plot_capacity

    if placeholder:
        _save_placeholder(inputs, pairs, placeholder, as_json)
        return
    check_between("eta", eta, 0, 1)  # Also with --samples, which has no use for it.
    if plot:
        check_plot_path(plot)
    with ExitStack() as stack:
        hardware = (
            _board(port, backend, baud, timeout)
            if port is not None
            else _simulator(backend, inputs, pairs)
        )
        if hardware:
            stack.enter_context(hardware)
        report = stack.enter_context(progress("capacity"))
        options: dict[str, Any] = {
            "rule": rule,
            "k": k,
            "free_rows": free_rows,
            "sweeps": sweeps,
            "epsilon": epsilon,
            "label_model": label_model,
            "weight_flips": weight_flips,
            "stuck_at_0": stuck_at_0,
            "stuck_at_1": stuck_at_1,
            "input_flips": input_flips,
            "counter_bits": counter_bits,
            "trials": trials,
            "seed": seed,
            "threads": threads,
            "backend": hardware,
            "max_hours": max_hours,
            "progress": report,
        }
        result: SuccessCurve
        if samples is None:
            result = capacity(inputs, pairs, eta=eta, **options)
        else:
            result = success_curve(inputs, pairs, samples=_sizes(samples), **options)
    if plot:
        plot_capacity(result, plot)
    where = f"the board at {port}" if port else f"the loadable folded core in {backend}"
    show(asdict(result), _lines(result, where if hardware else None), as_json=as_json)


def _board(port: str, backend: str, baud: int, timeout: float | None) -> "Board":
    from ...boards import Board
    from ...sim import InputError

    if backend != "model":
        raise InputError("--port and --backend each say what computes; leave one out")
    return Board(port, baud=baud, timeout=timeout)


def _simulator(backend: _BackendName, inputs: int, pairs: int | None) -> "SimulatorBackend | None":
    if backend == "model":
        return None
    from ...hdl import SimulatorBackend
    from ...hdl.folded.search import plan_folded
    from ...sim import InputError
    from ...sim.montecarlo.pace import placeholder_network

    # A simulator pays for every clock, so a wider core than the default one is quicker.
    network = placeholder_network(inputs, pairs)
    cycles = max(1, plan_folded(network, loadable=True).cycles_per_vector // _WIDENING)
    while True:
        try:
            plan_folded(network, loadable=True, cycles=cycles)
        except InputError:  # No core is that fast.
            cycles += 1 + cycles // 4
        else:
            return SimulatorBackend(backend, arch="folded", loadable=True, cycles=cycles)


def _save_placeholder(inputs: int, pairs: int | None, path: Path, as_json: bool) -> None:
    from ...sim.montecarlo.pace import placeholder_network
    from ...sim.network import shape_text

    network = placeholder_network(inputs, pairs)
    network.save(path)
    line = f"Saved a {shape_text(network.shape)} network to {path}; build it with --loadable"
    show({"placeholder": path, "shape": network.shape}, [line], as_json=as_json)


def _sizes(text: str) -> list[int]:
    from ...sim.errors import InputError, quote

    try:
        return [int(size) for size in text.split(",")]
    except ValueError:
        raise InputError(
            f"--samples takes whole numbers with commas between, such as 20,40, not {quote(text)}"
        ) from None


def _lines(result: "SuccessCurve", circuit: str | None) -> Iterator[str]:
    from ...sim import Capacity
    from ..plots import describe, describe_faults

    def brief(value: float | None, digits: int = 4) -> str:
        return "-" if value is None else f"{value:.{digits}g}"

    yield f"{describe(result)}, epsilon {result.epsilon:g}, seed {result.seed}"
    if faults := describe_faults(result):
        yield f"Imperfect hardware: {faults}"
    if circuit:
        yield f"Recalled on {circuit}"
    yield ""
    yield from table(
        ["samples", "trials", "success", "mean error", "stderr", "exact mean error"],
        (
            [
                point.samples,
                point.trials,
                f"{point.success:.4f}",
                brief(point.mean_error),
                brief(point.stderr, 2),
                brief(point.exact_mean_error),
            ]
            for point in result.curve
        ),
    )
    yield ""
    if isinstance(result, Capacity):
        low, high = result.interval
        yield (
            f"Capacity at eta {result.eta:g}: {result.capacity} samples "
            f"({result.confidence:.0%} interval {low} to {high})"
        )
        if not result.capacity:
            yield f"No size tried succeeds with chance {1 - result.eta:g}."
        elif not low:
            yield "No size clearly succeeds; raise --trials for a lower end."
        if result.dips:
            yield f"Some smaller sizes fail: {', '.join(map(str, result.dips))}"
        yield ""
    yield from _bound_lines(result)


def _bound_lines(result: "SuccessCurve") -> Iterator[str]:
    bounds = result.bounds
    yield f"Counting bound: the VC dimension is at most {int(bounds['counting'])}"
    if bounds["construction"]:
        yield f"One pair for each point: the VC dimension is at least {bounds['construction']}"
    if result.label_model == "grouped":
        yield "Grouped labels give no Sauer bound; for one, use --label-model independent."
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
