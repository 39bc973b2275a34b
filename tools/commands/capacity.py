"""`threshnet capacity`"""

from inspect import signature
from pathlib import Path
from typing import Annotated, Any

import typer

from ..reports.terminal import progress, show
from . import options as flags


def _chance(flag: str, event: str) -> Any:
    return flags.option(flag, "CHANCE", f"The chance that {event}.")


def command(
    inputs: flags.Inputs,
    pairs: flags.Pairs = None,
    rule: flags.Rule = None,
    k: flags.WindowWidth = 0.5,
    free_rows: flags.FreeRows = False,
    sweeps: flags.Sweeps = None,
    epsilon: flags.Epsilon = 0.0,
    eta: flags.Eta = 0.1,
    label_model: Annotated[str | None, flags.LABEL_MODEL] = None,
    weight_flips: Annotated[float, _chance("--weight-flips", "a weight bit is flipped")] = 0.0,
    stuck_at_0: Annotated[float, _chance("--stuck-at-0", "a weight bit reads 0, or -1")] = 0.0,
    stuck_at_1: Annotated[float, _chance("--stuck-at-1", "a weight bit reads 1, or +1")] = 0.0,
    input_flips: Annotated[float, _chance("--input-flips", "an input bit flips at recall")] = 0.0,
    counter_bits: flags.CounterBits = None,
    samples: Annotated[
        str | None,
        typer.Option(
            metavar="P[,P...]", help="Measure only these numbers of samples, without a search."
        ),
    ] = None,
    trials: Annotated[
        int | None,
        typer.Option(
            metavar="T",
            help="Trials at each size; a search stops sooner where the answer is clear. "
            "By default 10,000, falling to 200 for large networks.",
        ),
    ] = None,
    threads: flags.Threads = None,
    backend: flags.Backend = "model",
    port: flags.Port = None,
    baud: flags.Baud = flags.DEFAULT_BAUD,
    timeout: flags.Timeout = None,
    max_hours: Annotated[
        float,
        typer.Option(metavar="HOURS", help="Refuse a run on a circuit that would take longer."),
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
    """Measure how many random samples a network stores.

    The rules are hebb (the default), hebb-positive, sbpi, bp, anneal, exact and ste. Labels are
    grouped by default only for hebb with --pairs. With --backend or --port, a loadable folded core
    recalls.
    """
    given = dict(locals())
    from ...sim import capacity, success_curve
    from ...sim.errors import check_between
    from ..backends import core_for_trials, open_backend
    from ..reports.capacity_plot import plot_capacity
    from ..reports.capacity_text import report_lines
    from ..reports.plots import check_plot_path

    if placeholder:
        _save_placeholder(inputs, pairs, placeholder, as_json)
        return
    check_between("--eta", eta, 0, 1)  # Also with --samples, which has no use for it.
    if plot:
        check_plot_path(plot)
    flags.check_port(port, baud, timeout)
    core = {} if backend == "model" else core_for_trials(inputs, pairs)
    with (
        open_backend(backend, port, baud, timeout, **core) as hardware,
        progress("capacity") as report,
    ):
        given |= {"backend": hardware, "progress": report}
        if samples is not None:
            given["samples"] = _sizes(samples)
        measure = capacity if samples is None else success_curve
        # Each of the function's arguments is the flag of the same name.
        result = measure(**{name: given[name] for name in signature(measure).parameters})
    if plot:
        plot_capacity(result, plot)
    where = f"the board at {port}" if port else f"the loadable folded core in {backend}"
    show(result, report_lines(result, where if hardware else None), as_json=as_json)


def _save_placeholder(inputs: int, pairs: int | None, path: Path, as_json: bool) -> None:
    from ...sim.model.network import shape_text
    from ...sim.montecarlo.pace import placeholder_network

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
