"""The commands that make, use and convert a network, from `train` to `export-c`."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from ..reports.terminal import progress, show, warn
from . import options as flags
from .options import given, option

NetworkOutput = Annotated[Path, flags.output("NET.json", "The network to write.")]
Labels = Annotated[Path | None, option("FILE", "The true labels, one to a row, or as IDX.")]


@dataclass
class TrainFlags:
    """The flags that `train_file` takes as they are."""

    labels: Labels = None
    labels_one_hot: Annotated[
        int | None, option("K", "The last K columns, or a K-column array of labels, are the class.")
    ] = None
    encoding: Annotated[
        Path | None, option("NET.json", "Keep this network's encoding instead of fitting one.")
    ] = None
    copies: Annotated[
        int | None,
        option(
            "1|2",
            "Present each input bit once, or twice so that ste can give it the weight 0. "
            "By default whichever does better.",
        ),
    ] = None
    scores: Annotated[
        bool, flags.switch("--scores", "Let the network give its scores instead of a class.")
    ] = False
    test: Annotated[Path | None, option("DATA", "Also score the network on this file.")] = None
    test_labels: Annotated[
        Path | None, option("FILE", "The test file's labels, if it has none.")
    ] = None
    holdout: Annotated[
        int | None, option("K", "Keep every K-th row from training, and score on those.")
    ] = None
    folds: Annotated[
        int | None, option("K", "Cross-validate in K stratified folds, then train on all rows.")
    ] = None
    rule: flags.Rule = None
    epochs: flags.Epochs = None
    learning_rate: flags.LearningRate = None
    dropout: Annotated[
        float | None, option("FRACTION", "For ste: the share of input bits disturbed in training.")
    ] = None
    shift: Annotated[
        int | None,
        option("PIXELS", "With --image: move the images by up to this much in training."),
    ] = None
    scales: Annotated[
        bool, flags.switch("--scales", "For ste: give each class a whole scale of its own.")
    ] = False
    pairs: flags.Pairs = None
    free_rows: flags.FreeRows = False
    epsilon: flags.Epsilon = 0.0
    sweeps: flags.Sweeps = None
    time_limit: Annotated[float | None, option("SECONDS", "Stop training after this long.")] = None
    k: flags.WindowWidth = 0.5
    counter_bits: flags.CounterBits = None
    threads: flags.Threads = None
    seed: flags.Seed = 0
    label_model: Annotated[str, flags.LABEL_MODEL] = "independent"


@dataclass
class SearchFlags:
    """What `train_for_board` takes beside the flags of `train_file`."""

    board: Annotated[str | None, flags.BOARD] = None
    effort: flags.Effort = 1.0
    plot: flags.Plot = None


def train(
    data: Annotated[
        Path,
        typer.Argument(
            metavar="DATA",
            help="A labelled table: CSV, Excel, ODS, Parquet, ARFF, LIBSVM, IDX, NPY or NPZ.",
        ),
    ],
    output: NetworkOutput,
    *,
    hidden: flags.Hidden = None,
    image: Annotated[
        str | None,
        option("HxW[xC]", "Each row is an image of this size. With channels first, write CxHxW."),
    ] = None,
    conv: Annotated[
        str | None,
        option(
            "CxK[,CxK...]",
            "With --image: convolutions of C channels and a K x K kernel, each with 2 x 2 pooling.",
        ),
    ] = None,
    columns: flags.ColumnFlags,
    options: TrainFlags,
    search: SearchFlags,
    link: flags.PortFlags,
    as_json: flags.Json = False,
) -> None:
    """Train a network on a table of labelled rows.

    For real data, start with --hidden 64 --holdout 5. The rule is then ste, as it is for --image,
    integers or more than two classes.

    To store patterns, give the --pairs that `size` names. The rule is then bp, or anneal from 16
    pairs (8 with --free-rows). It is exact for N-1 up to 20 inputs, bp for a larger N-1, and hebb
    for grouped labels or --counter-bits.

    With --board, it searches hidden sizes and encodings that fit that board, and saves the best.
    --effort and --plot are for that search.

    With --port, it also teaches the rows to a board's learning core, which decides the rule.
    """
    from ...sim import InputError, train_file
    from ...sim.files import check_writable
    from ...sim.progress import prints_to_stderr
    from ..reports.network_text import train_json, train_lines

    check_writable(output, sources=[data, options.labels, options.test, options.test_labels])
    layers = {"hidden": flags.layer_sizes(hidden), "image": _image(image), "conv": _conv(conv)}
    arguments = {**layers, **vars(options), **given(columns)}
    if search.board is None and given(search):
        raise InputError("--effort and --plot are for a search; give --board too")
    if link.port is not None:
        from ...boards import Board

        if search.board is not None:
            raise InputError("--port teaches a board, and --board searches for one; leave one out")
        with progress("train") as report, Board(**vars(link)) as board:
            fit = board.learn_file(
                data, **layers, **given(options), **given(columns), progress=report
            )
        record = train_json(fit)
        lines = iter([*train_lines(fit, data, output), f"Taught the board at {link.port}"])
    elif search.board is None:
        with prints_to_stderr(), progress("train") as report:
            fit = train_file(data, **arguments, progress=report)
        record, lines = train_json(fit), train_lines(fit, data, output)
    else:
        from ..choosing.search import train_for_board
        from ..choosing.text import search_json, search_lines

        with progress("train") as report:
            found = train_for_board(data, **vars(search), **arguments, progress=report)
        fit = found.fit
        record, lines = search_json(found), search_lines(found, data, output, search.board)
    fit.network.save(output)
    show(record, lines, as_json=as_json)
    if not as_json:
        warn(fit.warnings)


def _image(text: str | None) -> list[int] | None:
    return None if text is None else _sides(text, (2, 3), "--image", "28x28 or 32x32x3")


def _conv(text: str | None) -> list[list[int]] | None:
    if text is None:
        return None
    return [_sides(each, (2,), "--conv", "16x5,32x3") for each in text.split(",")]


def _sides(text: str, counts: tuple[int, ...], flag: str, example: str) -> list[int]:
    """Whole numbers with an x between them, of which there must be one of `counts`."""
    with suppress(ValueError):
        if len(sides := [int(side) for side in text.lower().split("x")]) in counts:
            return sides
    raise typer.BadParameter(f"give sizes such as {example}", param_hint=flag)


def predict(
    network_file: flags.NetworkFile,
    data: Annotated[Path, typer.Argument(metavar="DATA", help="Raw rows, with or without labels.")],
    *,
    rows: flags.RowFlags,
    labels: Labels = None,
    backend: flags.Backend = "model",
    link: flags.PortFlags,
    as_json: flags.Json = False,
) -> None:
    """Print a network's answer for each row of a file.

    If the rows have labels, the last line is the accuracy.
    """
    from ...sim import Network, predict_file
    from ..backends import core_for_predictions, open_backend
    from ..reports.network_text import answer_lines

    network = Network.load(network_file)
    core = {} if backend == "model" else core_for_predictions(network)
    with open_backend(backend, **vars(link), **core) as hardware, progress("predict") as report:
        result = predict_file(
            network, data, **vars(rows), labels=labels, backend=hardware, progress=report
        )
    answers = result.answers()
    record = {
        "predictions": answers,
        "accuracy": result.accuracy,
        "unseen": result.unseen,
        "warnings": result.warnings,
    }
    show(record, answer_lines(answers, result.accuracy, result.labelled), as_json=as_json)
    if not as_json:
        warn(result.warnings)


def import_(
    model: Annotated[Path, typer.Argument(metavar="MODEL.onnx", help="An ONNX or QONNX model.")],
    output: NetworkOutput,
    input_scale: Annotated[
        str, option("S", "The model's input is your data times S, such as 1/255 or 0.5.")
    ] = "1",
    input_offset: Annotated[
        str, option("B", "The model's input is your data times S, plus B.")
    ] = "0",
    bits: flags.Bits = False,
    input_range: Annotated[
        str | None,
        option("LOW:HIGH", "For an input with no quantizer: your data are these whole numbers."),
    ] = None,
    as_json: flags.Json = False,
) -> None:
    """Read a binary network from Brevitas, FINN or Larq.

    Every layer is checked against the model's own graph. The graph does not say how your data was
    scaled: for a model that was trained on pixels / 255, give --input-scale 1/255.
    """
    from ...sim import import_qonnx
    from ...sim.files import check_writable
    from ..reports.network_text import import_json, import_lines, import_warnings

    check_writable(output, [model])
    with progress("import"):
        network = import_qonnx(
            model,
            input_scale=input_scale,
            input_offset=input_offset,
            bits=bits,
            input_range=input_range,
        )
    network.save(output)
    show(import_json(network, output), import_lines(network, output), as_json=as_json)
    if not as_json:
        warn(import_warnings(network))


def export_qonnx(
    network_file: flags.NetworkFile,
    model: Annotated[Path, flags.output("MODEL.onnx", "The model to write.")],
    as_json: flags.Json = False,
) -> None:
    """Write a network as a QONNX model."""
    from ...sim import Network
    from ...sim.files import check_writable
    from ...sim.model.network import encoding_of
    from ...sim.qonnx.exporting import export_qonnx, input_thresholds

    check_writable(model, [network_file])
    network = Network.load(network_file)
    export_qonnx(network, model)
    encoded = "integers" if network.layers[0].input_range else "bits"
    takes = encoded if input_thresholds(network) is None else "values"
    form = {"bits": "bits as -1 and +1", "values": "raw values"}.get(takes, takes)
    count = len(encoding_of(network).columns) if takes == "values" else network.inputs
    lines = [f"Wrote {model}: it takes {count:,} {form}, output {network.output}"]
    if takes != "values" and network.encoding:
        lines.append(f"The network's encoding is left out; make the {takes} with Network.encode")
    show({"model": model, "input": takes, "output": network.output}, lines, as_json=as_json)


def export_c(
    network_file: flags.NetworkFile,
    folder: flags.Folder,
    name: flags.Name = None,
    raw: flags.Raw = None,
    as_json: flags.Json = False,
) -> None:
    """Write a network as portable C99.

    NAME_predict takes and gives the same bytes as the core's streams.
    """
    from ...sim import Network, export_c

    named = {} if name is None else {"name": name}
    done = export_c(Network.load(network_file), folder, raw=raw, **named)
    lines = [
        f"Wrote {done.header} and {done.source}",
        f"Bytes: {done.input_bytes:,} of input, {done.result_bytes:,} of result, "
        f"{done.table_bytes:,} of tables, {done.stack_bytes:,} of arrays on the stack",
    ]
    show(done, lines, as_json=as_json)
