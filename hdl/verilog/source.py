"""The text of NAME.v, whose header records how it was exported."""

import json
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from ...sim import Network
from ..cores.folded.image import network_hash
from ..design.top import Top
from ..lib.options import CoreOptions
from .convert import to_verilog

# Amaranth leaves operands to be widened by Verilog's rules, and keeps every named signal. The
# modules share one file on purpose, and have no delay that would need a timescale.
_WAIVED = ("WIDTH", "UNUSED", "DECLFILENAME", "TIMESCALEMOD")
_RECORD = re.compile(r"^// threshnet: (\{.*\})\s*$", re.MULTILINE)


@dataclass(frozen=True)
class Header:
    """What an exported file says about itself."""

    shape: tuple[int, ...]
    output: str
    options: CoreOptions


def verilog_source(network: Network, options: CoreOptions, top: Top) -> str:
    chosen = {key: value for key, value in asdict(options).items() if value}
    record = {"shape": network.shape, "output": network.output, "options": chosen}
    return recorded_source(f"Network {network_hash(network):08x}", record, top, options.name)


def recorded_source(title: str, record: Mapping[str, object], top: Top, name: str) -> str:
    """The Verilog of `top`, under a header from which `read_record` gets `record` back."""
    lines = [
        f"// {title}, written by threshnet from an Amaranth design.",
        "// The data sheet beside this file describes the ports. `cosim` reads the next line.",
        f"// threshnet: {json.dumps(record)}",
        "",
        "/* verilator lint_save */",
        *(f"/* verilator lint_off {warning} */" for warning in _WAIVED),
        "",
        to_verilog(top, name),
        "/* verilator lint_restore */\n",
    ]
    return "\n".join(lines)


def read_record(source: str) -> dict[str, Any]:
    """Empty unless the file has an export's header."""
    try:
        return dict(json.loads(match[1])) if (match := _RECORD.search(source)) else {}
    except ValueError:
        return {}


def read_header(source: str) -> Header | None:
    """None for Verilog from elsewhere, such as a netlist."""
    record = read_record(source)
    try:
        return Header(tuple(record["shape"]), record["output"], CoreOptions(**record["options"]))
    except (ValueError, KeyError, TypeError):
        return None
