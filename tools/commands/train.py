"""`threshnet train`"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..reports.terminal import printable, progress, show, table, warn
from . import options as flags

if TYPE_CHECKING:
    from ...sim import FileFit
    from ...sim.datasets.prediction import Confusion

_MOST_CLASSES_SHOWN = 20
_LONGEST_NAME = 12
_ROWS = {"train": "training", "holdout": "held-out", "test": "test"}


def command(
    data: Annotated[
        Path, typer.Argument(metavar="DATA", help="A labelled table: CSV, ARFF, IDX, NPY or NPZ.")
    ],
    output: flags.NetworkOutput,
    rule: flags.Rule = None,
    hidden: flags.Hidden = None,
    epochs: flags.Epochs = None,
    learning_rate: flags.LearningRate = None,
    dropout: Annotated[
        float | None,
        typer.Option(
            metavar="FRACTION", help="For ste: the share of input bits disturbed in training."
        ),
    ] = None,
    pairs: flags.Pairs = None,
    free_rows: flags.FreeRows = False,
    epsilon: flags.Epsilon = 0.0,
    sweeps: flags.Sweeps = None,
    time_limit: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Stop training after this long.")
    ] = None,
    k: flags.WindowWidth = 0.5,
    counter_bits: flags.CounterBits = None,
    label: flags.Label = None,
    labels: flags.Labels = None,
    header: flags.Header = None,
    encode: flags.Encode = None,
    keep_case: flags.KeepCase = False,
    label_model: Annotated[str, flags.LABEL_MODEL] = "independent",
    test: Annotated[
        Path | None, typer.Option(metavar="DATA", help="Also score the network on this file.")
    ] = None,
    test_labels: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The test file's labels, if it has none.")
    ] = None,
    holdout: Annotated[
        int | None,
        typer.Option(metavar="K", help="Keep every K-th row from training, and score on those."),
    ] = None,
    threads: flags.Threads = None,
    seed: flags.Seed = 0,
    as_json: flags.Json = False,
) -> None:
    """Train a network on a table of labelled rows.

    The rules are hebb, hebb-positive, sbpi, bp, anneal, exact and ste. The default is bp, but
    anneal for all but a few --pairs, ste with --hidden or more than two classes, exact for N-1 up
    to 20 inputs, and hebb for grouped labels.
    """
    from ...sim import train_file
    from ...sim.files import check_writable

    check_writable(output, sources=[data, labels, test, test_labels])
    with progress("train") as report:
        fit = train_file(
            data,
            rule,
            pairs,
            seed,
            label=label,
            labels=labels,
            header=header,
            encode=encode or (),
            keep_case=keep_case,
            holdout=holdout,
            test=test,
            test_labels=test_labels,
            progress=report,
            hidden=flags.layer_sizes(hidden),
            epochs=epochs,
            learning_rate=learning_rate,
            dropout=dropout,
            k=k,
            counter_bits=counter_bits,
            label_model=label_model,
            free_rows=free_rows,
            epsilon=epsilon,
            sweeps=sweeps,
            time_limit=time_limit,
            threads=threads,
        )
    fit.network.save(output)
    show(_result(fit), _lines(fit, data, output), as_json=as_json)
    if not as_json:
        warn(fit.warnings)


def _result(fit: "FileFit") -> dict[str, object]:
    network = fit.network
    return {
        "reading": fit.reading,
        "label_column": fit.label_column,
        "encoding": _encoding(fit),
        "notes": fit.notes,
        "warnings": fit.warnings,
        "rule": network.provenance["rule"],
        "shape": network.shape,
        "classes": network.classes,
        "samples": fit.samples,
        "errors": fit.errors,
        "status": fit.status,
        "reason": fit.reason,
        "contradictions": fit.contradictions,
        "train_error": fit.errors / fit.samples,
        "holdout_accuracy": fit.holdout_accuracy,
        "test_accuracy": fit.test_accuracy,
        "confusion": fit.confusion,
    }


def _encoding(fit: "FileFit") -> str:
    from ...sim.encoding.description import summary
    from ...sim.model.network import encoding_of

    return summary(encoding_of(fit.network))


def _lines(fit: "FileFit", data: Path, output: Path) -> Iterator[str]:
    from ...sim.model.network import shape_text

    network = fit.network
    rows = sum(each.samples for name, each in fit.confusion.items() if name != "test")
    yield f"Read {rows:,} rows of {data}: {fit.reading}"
    yield _labels(fit)
    yield f"Encoded {_encoding(fit)}"
    yield from fit.notes
    rule = network.provenance["rule"]
    # ste aims at new rows, so errors on these ones are no failure.
    status = "" if rule == "ste" else f"{fit.status}, "
    yield (
        f"Rule {rule}: {status}{fit.errors:,} of {fit.samples:,} wrong "
        f"({fit.errors / fit.samples:.2%})"
    )
    yield from _explanation(fit)
    name, last = list(fit.confusion.items())[-1]
    yield ""
    yield from _confusion(last, network.classes or (), _ROWS[name])
    yield ""
    for name, each in list(fit.confusion.items())[1:]:
        yield f"{_ROWS[name].capitalize()} accuracy: {each.accuracy:.2%} of {each.samples:,} rows"
    yield f"Saved the {shape_text(network.shape)} network to {output}"


def _labels(fit: "FileFit") -> str:
    from ...sim.errors import quote

    encoding, classes = fit.network.encoding, fit.network.classes or ()
    source = f"column {fit.label_column}" if fit.label_column else "a list of their own"
    if fit.label_column and encoding and encoding.label_name:
        source += f" ({quote(encoding.label_name)})"
    if len(classes) == 2:
        return f"Labels from {source}: {quote(classes[0])} is -1 and {quote(classes[1])} is +1"
    names = ", ".join(map(quote, classes[:_MOST_CLASSES_SHOWN]))
    more = ", ..." if classes[_MOST_CLASSES_SHOWN:] else ""
    return f"Labels from {source}, in {len(classes):,} classes: {names}{more}"


def _explanation(fit: "FileFit") -> Iterator[str]:
    is_ste = fit.network.provenance["rule"] == "ste"
    if fit.contradictions:
        yield f"Contradictory samples, wrong under any rule: {fit.contradictions}"
    if fit.reason and not is_ste:
        yield f"Proof: {fit.reason}"
        if fit.network.shape[1:] == (1,) and fit.errors > fit.contradictions:
            yield "Hidden layers, such as --hidden 64,64, may do better."
    elif fit.status == "out of budget" and is_ste:
        yield "Training stopped at the time limit."
    elif fit.status == "out of budget":
        yield (
            "This is the best network seen. More --sweeps or --pairs, or --hidden layers, "
            "may find a better one."
        )


def _confusion(confusion: "Confusion", classes: Sequence[object], rows: str) -> Iterator[str]:
    if confusion.matrix and len(classes) <= _MOST_CLASSES_SHOWN:
        names = [printable(str(name)) for name in classes]
        heads = [n if len(n) <= _LONGEST_NAME else n[: _LONGEST_NAME - 3] + "..." for n in names]
        yield f"Confusion on the {rows} rows, with a line for each true class:"
        lines = ([name, *counts] for name, counts in zip(names, confusion.matrix, strict=True))
        yield from table(["", *heads], lines)
    elif confusion.mistakes:
        yield f"The commonest mistakes on the {rows} rows:"
        yield from table(["true class", "answer", "rows"], confusion.mistakes)
    else:
        yield f"No mistakes on the {rows} rows"
