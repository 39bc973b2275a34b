"""`threshnet predict`"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

import typer

from ..reports.terminal import progress, show, warn
from . import options as flags


def command(
    network_file: flags.NetworkFile,
    data: Annotated[Path, typer.Argument(metavar="DATA", help="Raw rows, with or without labels.")],
    label: flags.Label = None,
    labels: flags.Labels = None,
    header: flags.Header = None,
    bits: Annotated[
        bool, typer.Option("--bits", help="The rows are the network's input bits, not raw rows.")
    ] = False,
    backend: flags.Backend = "model",
    port: flags.Port = None,
    baud: flags.Baud = flags.DEFAULT_BAUD,
    timeout: flags.Timeout = None,
    as_json: flags.Json = False,
) -> None:
    """Print a network's answer for each row of a file."""
    from ...sim import Network, predict_file
    from ..backends import open_backend

    flags.check_port(port, baud, timeout)
    network = Network.load(network_file)
    with open_backend(backend, port, baud, timeout) as hardware, progress("predict") as report:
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
