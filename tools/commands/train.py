"""`threshnet train`"""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

import typer

from ..terminal import progress, show
from .options import Epsilon, FreeRows, Json, Pairs, Rule, Seed, Sweeps, WindowWidth

if TYPE_CHECKING:
    from ...sim import Fit
    from ...sim.rules import LabelModel


def command(
    data: Annotated[
        Path, typer.Argument(metavar="DATA", help="CSV, NPY or NPZ: input bits and a label.")
    ],
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="NET.json", help="Where to save the network.")
    ],
    rule: Rule = None,
    pairs: Pairs = None,
    free_rows: FreeRows = False,
    epsilon: Epsilon = 0.0,
    sweeps: Sweeps = None,
    time_limit: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Stop a search after this long.")
    ] = None,
    k: WindowWidth = 0.5,
    label: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN",
            help="The label's column: a name, or a position from 1. Else the last.",
        ),
    ] = None,
    label_model: Annotated[
        str,
        typer.Option(
            metavar="grouped|independent",
            help="Grouped: the rows come as L equal runs, each with one label.",
        ),
    ] = "independent",
    test: Annotated[
        Path | None, typer.Option(metavar="DATA", help="Also score the network on this file.")
    ] = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Train a network on a file of labelled bits."""
    from ...sim import train_file
    from ...sim.files import check_writable
    from ...sim.network import shape_text

    check_writable(output, sources=[data, test])
    with progress("train") as report:
        model = cast("LabelModel", label_model)
        fit = train_file(
            data,
            rule,
            pairs,
            seed,
            k=k,
            label_model=model,
            free_rows=free_rows,
            epsilon=epsilon,
            sweeps=sweeps,
            time_limit=time_limit,
            label=label,
            test=test,
            progress=report,
        )
    network = fit.network
    network.save(output)

    assert network.classes is not None
    negative, positive = network.classes
    source_of_labels = f"column {fit.label_column}" if fit.label_column else "their own array"
    lines = [
        f"Read {fit.samples} samples of {network.inputs} inputs, with labels from "
        f"{source_of_labels}: {negative!r} is -1 and {positive!r} is +1",
        f"Rule {network.provenance['rule']}: {fit.status}, {fit.errors} of {fit.samples} wrong "
        f"({fit.errors / fit.samples:.2%})",
        *_explanation(fit),
        *([] if fit.test_accuracy is None else [f"Test accuracy: {fit.test_accuracy:.2%}"]),
        f"Saved the {shape_text(network.shape)} network to {output}",
    ]
    result = {
        "rule": network.provenance["rule"],
        "shape": network.shape,
        "classes": network.classes,
        "samples": fit.samples,
        "errors": fit.errors,
        "status": fit.status,
        "reason": fit.reason,
        "contradictions": fit.contradictions,
        "train_error": fit.errors / fit.samples,
        "test_accuracy": fit.test_accuracy,
    }
    show(result, lines, as_json=as_json)


def _explanation(fit: "Fit") -> Iterator[str]:
    if fit.contradictions:
        yield f"Contradictory samples, wrong under any rule: {fit.contradictions}"
    if fit.reason:
        yield f"Proof: {fit.reason}"
    elif fit.status == "out of budget":
        yield "This is the best network seen. More --sweeps or more --pairs may find a better one."
