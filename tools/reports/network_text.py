"""What `train`, `predict` and `import` print."""

from collections.abc import Iterator, Sequence
from decimal import ROUND_CEILING, Context
from pathlib import Path
from statistics import fmean

from ...sim import FileFit, Network
from ...sim.datasets.prediction import Confusion
from ...sim.encoding import Threshold
from ...sim.encoding.description import summary
from ...sim.encoding.encoders import NEVER, Numeric
from ...sim.errors import argument, quote
from ...sim.model.network import encoding_of, shape_text
from .terminal import printable, table

_MOST_CLASSES_SHOWN = 20
_LONGEST_NAME = 12
_ROWS = {"train": "training", "holdout": "held-out", "test": "test"}


def train_json(fit: FileFit) -> dict[str, object]:
    network = fit.network
    return {
        "reading": fit.reading,
        "label_column": fit.label_column,
        "encoding": summary(encoding_of(network)),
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
        "fold_accuracies": fit.fold_accuracies,
        "confusion": fit.confusion,
    }


def train_lines(fit: FileFit, data: Path, output: Path) -> Iterator[str]:
    network = fit.network
    rows = sum(each.samples for name, each in fit.confusion.items() if name != "test")
    yield f"Read {rows:,} rows of {data}: {fit.reading}"
    yield _labels(fit)
    yield f"Encoded {summary(encoding_of(network))}"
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
    if folds := fit.fold_accuracies:
        yield (
            f"Cross-validated accuracy: {fmean(folds):.2%}, the mean of {len(folds):,} folds "
            f"from {min(folds):.2%} to {max(folds):.2%}"
        )
    for name, each in list(fit.confusion.items())[1:]:
        yield f"{_ROWS[name].capitalize()} accuracy: {each.accuracy:.2%} of {each.samples:,} rows"
    yield f"Saved the {shape_text(network.shape)} network to {output}"


def _labels(fit: FileFit) -> str:
    encoding, classes = fit.network.encoding, fit.network.classes or ()
    source = f"column {fit.label_column}" if fit.label_column else "a separate list"
    if count := fit.network.provenance.get("labels_one_hot"):
        source = f"{count:,} one-hot columns"
    if fit.label_column and encoding and encoding.label_name:
        source += f" ({quote(encoding.label_name)})"
    if list(classes) == [-1, 1]:
        return f"Labels from {source}: -1 and +1"
    if len(classes) == 2:
        return f"Labels from {source}: {quote(classes[0])} is -1 and {quote(classes[1])} is +1"
    names = ", ".join(map(quote, classes[:_MOST_CLASSES_SHOWN]))
    more = ", ..." if classes[_MOST_CLASSES_SHOWN:] else ""
    return f"Labels from {source}, in {len(classes):,} classes: {names}{more}"


def _explanation(fit: FileFit) -> Iterator[str]:
    is_ste = fit.network.provenance["rule"] == "ste"
    if fit.contradictions:
        yield f"Contradictory samples, wrong under any rule: {fit.contradictions}"
    if fit.reason and not is_ste:
        yield f"Proof: {fit.reason}"
        if fit.network.shape[1:] == (1,) and fit.errors > fit.contradictions:
            yield f"Hidden layers, such as {argument('hidden', '64,64')}, may do better."
    elif fit.status == "out of budget" and is_ste:
        yield "Training stopped at the time limit."
    elif fit.status == "out of budget":
        more = f"{argument('sweeps')} or {argument('pairs')}, or {argument('hidden')} layers"
        yield f"This is the best network seen. More {more}, may find a better one."


def _confusion(confusion: Confusion, classes: Sequence[object], rows: str) -> Iterator[str]:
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


def answer_lines(answers: Sequence[object], accuracy: float | None, labelled: int) -> Iterator[str]:
    for answer in answers:
        yield ",".join(map(str, answer)) if isinstance(answer, list) else str(answer)
    if accuracy is not None:
        yield f"Accuracy: {accuracy:.2%} of {labelled:,} rows"


def import_json(network: Network, output: Path) -> dict[str, object]:
    return {
        "network": output,
        "layers": [{"inputs": layer.inputs, "units": layer.units} for layer in network.layers],
        "output": network.output,
        "checked_inputs": network.provenance["checked_inputs"],
        "notes": network.provenance.get("notes", []),
        "rounding_share": network.provenance.get("rounding_share", 0.0),
    }


def import_lines(network: Network, output: Path) -> Iterator[str]:
    yield f"Wrote {output}: {shape_text(network.shape)}, output {network.output}"
    yield _input_rule(network)
    checked, warnings = network.provenance["checked_inputs"], import_warnings(network)
    if warnings:
        yield f"Checked against the model's graph on {checked:,} generated inputs; see the warning"
    else:
        yield f"Every layer agrees with the model's graph on generated inputs ({checked:,} in all)"
    notes = network.provenance.get("notes", [])
    yield from (f"Note: {note}" for note in notes if note not in warnings)


def import_warnings(network: Network) -> list[str]:
    """The last notes, which explain these entries of the provenance."""
    count = len({"rounding_share", "tied_values"} & network.provenance.keys())
    return network.provenance["notes"][-count:] if count else []


def _input_rule(network: Network) -> str:
    if network.encoding is None:
        return "The inputs are bits: -1/+1 or 0/1"
    encoders = [each for _, each in network.encoding.runs() if isinstance(each, Numeric)]
    ends = network.encoding.input_range
    cuts = [at for each in encoders for at in (each.cuts[0], each.cuts[-1]) if abs(at) < NEVER]
    if ends and not cuts:
        return f"The inputs are whole numbers from {ends[0]} to {ends[1]}"
    # Rounded up, so that the value shown does reach its level.
    digits = Context(prec=6, rounding=ROUND_CEILING)
    low, high = (f"{float(digits.create_decimal(repr(at))):g}" for at in (min(cuts), max(cuts)))
    advice = (
        f"if that misfits your data, see {argument('input_scale')} and {argument('input_offset')}"
    )
    if isinstance(encoders[0], Threshold):
        rule = low if low == high else f"its column's threshold, from {low} to {high}"
        return f"An input bit is +1 for a value >= {rule}; {advice}"
    becomes = f"an integer from {ends[0]} to {ends[1]}" if ends else "one of three values"
    levels = f"a level at {low}" if low == high else f"levels from {low} to {high}"
    if min(cuts) == 0 < max(cuts) < 1e-30:
        levels = "its sign"
    return f"An input becomes {becomes}, by {levels}; {advice}"
