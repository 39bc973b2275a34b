"""`threshnet shatter`"""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from ..reports.terminal import CHECK_FAILED, progress, show, table, warn
from . import options as flags

if TYPE_CHECKING:
    from ...sim import Shattering


def command(
    inputs: Annotated[int | None, flags.INPUTS] = None,
    rule: Annotated[str, flags.RULE] = "backprop",
    hidden: flags.Hidden = None,
    subsets: Annotated[
        str, typer.Option(metavar="COUNT|all", help="How many subsets of a size must fail.")
    ] = "1000",
    most: Annotated[
        int | None,
        typer.Option(metavar="M", help="The largest size to try; with --data by default 12."),
    ] = None,
    points: Annotated[
        int | None,
        typer.Option(metavar="P", help="Draw P points, by default 200; or take the first P rows."),
    ] = None,
    data: flags.Data = None,
    label: flags.Label = None,
    no_label: Annotated[bool, typer.Option("--no-label", help="Every column is an input.")] = False,
    header: flags.Header = None,
    encode: flags.Encode = None,
    keep_case: flags.KeepCase = False,
    raw: Annotated[
        bool, typer.Option("--raw", help="For backprop: do not standardise the file's columns.")
    ] = False,
    scale: Annotated[
        float, typer.Option(metavar="F", help="For backprop: multiplies the points.")
    ] = 1.0,
    init_range: Annotated[
        float | None,
        typer.Option(metavar="R", help="For backprop: weights start within +-R; by default 0.01."),
    ] = None,
    init_seed: Annotated[
        int | None,
        typer.Option(metavar="S", help="For backprop: decides the initial weights; by default 0."),
    ] = None,
    learning_rate: flags.LearningRate = None,
    momentum: Annotated[
        float | None, typer.Option(metavar="F", help="For backprop; by default 0.")
    ] = None,
    updates: Annotated[
        int | None,
        typer.Option(
            metavar="COUNT", help="For backprop: a training's budget; by default 100,000."
        ),
    ] = None,
    pairs: flags.Pairs = None,
    free_rows: flags.FreeRows = False,
    k: Annotated[float | None, flags.WINDOW_WIDTH] = None,
    sweeps: flags.Sweeps = None,
    epochs: flags.Epochs = None,
    recheck: Annotated[
        bool, typer.Option("--recheck", help="Train on every labelling of the witness again.")
    ] = False,
    threads: flags.Threads = None,
    seed: flags.Seed = 0,
    as_json: flags.Json = False,
) -> None:
    """Measure how many points a rule can label in every way.

    The rules are backprop, hebb, hebb-positive, sbpi, bp, anneal, exact and ste. By default
    backprop has 100 hidden units and a learning rate of 0.1. The points are random, with --inputs,
    or the rows of --data without their label.
    """
    from ...sim import shatter

    with _progress_kept_on_interrupt() as report:
        result = shatter(
            inputs,
            rule=rule,
            hidden=flags.layer_sizes(hidden),
            pairs=pairs,
            subsets=_subset_count(subsets),
            most=most,
            points=points,
            data=data,
            label=label,
            labelled=not no_label,
            header=header,
            encode=encode or (),
            keep_case=keep_case,
            standardise=not raw,
            scale=scale,
            init_range=init_range,
            init_seed=init_seed,
            learning_rate=learning_rate,
            momentum=momentum,
            updates=updates,
            free_rows=free_rows,
            k=k,
            sweeps=sweeps,
            epochs=epochs,
            seed=seed,
            threads=threads,
            progress=report,
        )
        report(f"{result.effective_capacity} shattered; rechecking the witness")
        rechecked = result.recheck(threads) if recheck else None
    show(asdict(result) | {"rechecked": rechecked}, _lines(result, rechecked), as_json=as_json)
    if rechecked is False:
        raise typer.Exit(CHECK_FAILED)


@contextmanager
def _progress_kept_on_interrupt() -> Iterator[Callable[[str], None]]:
    latest: list[str] = []

    def report(detail: str) -> None:
        latest[:] = [detail]
        spinner(detail)

    try:
        with progress("shatter") as spinner:
            yield report
    except KeyboardInterrupt:
        warn(f"interrupted at: {detail}" for detail in latest)
        raise


def _subset_count(text: str) -> int | None:
    if not re.fullmatch(r"all|[0-9]{1,18}", text):
        raise typer.BadParameter("give a number such as 1000, or all", param_hint="--subsets")
    return None if text == "all" else int(text)


def _lines(result: "Shattering", rechecked: bool | None) -> Iterator[str]:
    options = [
        f"{name.replace('_', ' ')} {','.join(map(str, value)) if name == 'hidden' else value}"
        for name, value in result.settings.items()
    ]
    options += [f"scale {result.scale:g}"] * (result.scale != 1)
    yield f"{result.rule}, {result.inputs:,} inputs, {result.points:,} points, seed {result.seed}"
    if options:
        yield ", ".join(options).replace("free rows True", "free rows")
    yield from result.notes
    yield ""
    yield from table(
        ["size", "subsets", "trainings", "shattered"],
        (
            [row.size, f"{row.subsets:,}", f"{row.trainings:,}", "yes" if row.shattered else "no"]
            for row in result.sizes
        ),
    )
    yield ""
    yield f"Effective capacity: {_verdict(result)}"
    if result.witness.indices:
        yield f"Witness, counted from 0: points {', '.join(map(str, result.witness.indices))}"
    if rechecked is not None:
        yield f"Recheck: {'every labelling was learned' if rechecked else 'a labelling FAILED'}"
    if result.vc_dimension is not None:
        yield f"No network shatters more of the cube: the VC dimension is {result.vc_dimension}"
    if result.rule == "backprop" and result.settings["hidden"] == [0]:
        yield f"A linear classifier has the VC dimension d + 1 = {result.inputs + 1:,}"
    yield from _bounds(result.bounds)


def _verdict(result: "Shattering") -> str:
    capacity = result.effective_capacity
    if result.ended == "points":
        return f"{capacity} (all the points)"
    if result.ended != "failed":
        return f"at least {capacity} (larger subsets were not tried)"
    if result.exhaustive:
        return f"{capacity} (exhaustive: no subset of {capacity + 1} is shattered)"
    return f"{capacity} (no subset of {capacity + 1} shattered in {result.subsets:,} tried)"


def _bounds(bounds: dict[str, int]) -> Iterator[str]:
    if "counting" in bounds:
        yield f"Counting bound: the VC dimension is at most {bounds['counting']:,}"
        return
    yield f"VC dimension of this network of {bounds['weights']:,} real weights, as threshold units:"
    lower, rough = bounds["baum_lower"], bounds["baum_lower_rough"]
    yield f"  at least {lower:,} (Baum; the rough form W - 2h gives {rough:,})"
    yield f"  at most {bounds['baum_haussler_upper']:,} (Baum and Haussler)"
