"""Reads a Verilog file that the user wants checked."""

import re
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from ...sim import InputError, Network
from ...sim.model.network import check_network
from ..lib.options import CoreOptions
from ..lib.ports import outline_text
from .source import read_header, read_record

MAX_VERILOG_BYTES = 1 << 28


@dataclass(frozen=True)
class GivenVerilog:
    """Verilog to run in place of a fresh export, and whether it has an export's inner signals."""

    text: str
    probed: bool
    path: Path | None = None


def read_verilog(
    path: Path, network: Network, options: dict[str, Any]
) -> tuple[GivenVerilog, CoreOptions]:
    """The file, and the options that describe it: those in its header, or else `options`."""
    check_network(network)
    text = read_text(path)
    if "learning" in read_record(text):
        raise InputError(f"{path} holds a learning core; give --learning, and no network")
    if header := read_header(text):
        _check_outline(path, header.shape, header.output, network)
        options = as_recorded(path, options, asdict(header.options))
    chosen = CoreOptions(**options)
    check_module(path, text, chosen.name)
    return GivenVerilog(text, probed=header is not None and "layer0_out" in text, path=path), chosen


def as_recorded(path: Path, options: dict[str, Any], recorded: dict[str, Any]) -> dict[str, Any]:
    """The options that a file's header records. The user's must not contradict them."""
    for key, value in options.items():
        if value is not None and value != recorded.get(key, value):
            flag = "--" + key.replace("_", "-")
            raise InputError(f"{path} was not exported with {flag} {value}; leave that out")
    return {**options, **recorded}


def check_module(path: Path, text: str, name: str) -> None:
    if not re.search(rf"\bmodule\s+\\?{name}\b(?!\$)", text):
        raise InputError(f"{path} has no module {name}; name its top module with --name")


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_VERILOG_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > MAX_VERILOG_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_VERILOG_BYTES:,} bytes")
    encoding = "utf-16" if data.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig"
    return data.decode(encoding, errors="replace").replace("\r\n", "\n").replace("\r", "\n")


def _check_outline(path: Path, shape: tuple[int, ...], output: str, network: Network) -> None:
    if (shape, output) != (network.shape, network.output):
        raise InputError(
            f"{path} holds a network {outline_text(shape, output)}, "
            f"not {outline_text(network.shape, network.output)}; export it again"
        )
