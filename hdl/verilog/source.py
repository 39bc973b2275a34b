"""The text of NAME.v, whose header records how it was exported."""

import json
import re
from dataclasses import asdict, dataclass

from ...sim import Network
from ..cores.top import Top
from ..folded.image import network_hash
from ..options import CoreOptions
from .convert import to_verilog

# Amaranth leaves operands to be widened by Verilog's rules, and keeps every named signal. The
# modules share one file on purpose.
_WAIVED = ("WIDTH", "UNUSED", "DECLFILENAME")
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
    lines = [
        f"// Network {network_hash(network):08x}, written by threshnet from an Amaranth design.",
        "// The data sheet beside this file describes the ports. `cosim` reads the next line.",
        f"// threshnet: {json.dumps(record)}",
        "",
        "/* verilator lint_save */",
        *(f"/* verilator lint_off {warning} */" for warning in _WAIVED),
        "",
        to_verilog(top, options.name),
        "/* verilator lint_restore */\n",
    ]
    return "\n".join(lines)


def read_header(source: str) -> Header | None:
    """None for Verilog from elsewhere, such as a netlist."""
    if not (match := _RECORD.search(source)):
        return None
    try:
        record = json.loads(match[1])
        return Header(tuple(record["shape"]), record["output"], CoreOptions(**record["options"]))
    except (ValueError, KeyError, TypeError):
        return None
