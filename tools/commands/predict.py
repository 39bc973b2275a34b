"""`threshnet predict`"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Literal

import typer

from ..terminal import progress, show, warn
from .options import DEFAULT_BAUD, Baud, Header, Json, Labels, NetworkFile, Port, Timeout


def command(
    network_file: NetworkFile,
    data: Annotated[Path, typer.Argument(metavar="DATA", help="Raw rows, with or without labels.")],
    label: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN",
            help="The label's column: a name, or a position from 1. Else as in training.",
        ),
    ] = None,
    labels: Labels = None,
    header: Header = None,
    bits: Annotated[
        bool, typer.Option("--bits", help="The rows are the network's input bits, not raw rows.")
    ] = False,
    backend: Annotated[
        Literal["model", "amaranth", "icarus", "verilator"],
        typer.Option(help="The model, or a simulator that runs the network's circuit."),
    ] = "model",
    port: Port = None,
    baud: Baud = DEFAULT_BAUD,
    timeout: Timeout = None,
    as_json: Json = False,
) -> None:
    """Print a network's answer for each row of a file."""
    from ...sim import Backend, InputError, Network, predict_file

    network = Network.load(network_file)
    with ExitStack() as stack:
        hardware: Backend | None = None
        if port is not None:
            from ...boards import Board

            if backend != "model":
                raise InputError("--port and --backend each say what computes; leave one out")
            hardware = stack.enter_context(Board(port, baud=baud, timeout=timeout))
        elif backend != "model":
            from ...hdl import SimulatorBackend

            hardware = stack.enter_context(SimulatorBackend(backend))
        report = stack.enter_context(progress("predict"))
        result = predict_file(
            network,
            data,
            label=label,
            labels=labels,
            bits=bits,
            header=header,
            backend=hardware,
            progress=report,
        )
    answers = result.answers()
    show(
        {
            "predictions": answers,
            "accuracy": result.accuracy,
            "unseen": result.unseen,
            "warnings": result.warnings,
        },
        _lines(answers, result.accuracy, result.labelled),
        as_json=as_json,
    )
    if not as_json:
        warn(result.warnings)


def _lines(answers: Sequence[object], accuracy: float | None, labelled: int) -> Iterator[str]:
    for answer in answers:
        yield ",".join(map(str, answer)) if isinstance(answer, list) else str(answer)
    if accuracy is not None:
        yield f"Accuracy: {accuracy:.2%} of {labelled} rows"
