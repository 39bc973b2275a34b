"""Writes the header of an exported Verilog file, and reads back a file that is to be checked."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...sim.errors import InputError, argument, naming
from ...sim.files import decode_text
from .weights import READMEMH, words_wanted

MAX_VERILOG_BYTES = 1 << 28
# Amaranth leaves operands to be widened by Verilog's rules, and keeps every named signal. The
# modules share one file on purpose, and have no delay that would need a timescale.
_WAIVED = ("WIDTH", "UNUSED", "DECLFILENAME", "TIMESCALEMOD")
_RECORD = re.compile(r"^// threshnet: (\{.*\})\s*$", re.MULTILINE)


def with_header(verilog: str, title: str, record: Mapping[str, object]) -> str:
    """Put a header above `verilog`, from which `read_verilog` gets `record` back."""
    lines = [
        f"// {title}, written by threshnet from an Amaranth design.",
        "// The data sheet beside this file describes the ports. `cosim` reads the next line.",
        f"// threshnet: {json.dumps(record)}",
        "",
        "/* verilator lint_save */",
        *(f"/* verilator lint_off {warning} */" for warning in _WAIVED),
        "",
        verilog,
        "/* verilator lint_restore */\n",
    ]
    return "\n".join(lines)


@dataclass(frozen=True)
class GivenVerilog:
    """Verilog to check in place of a fresh export. `record` is empty unless it has our header.

    `files` has what it reads with `$readmemh`, by name. A tool must find those where it runs.
    """

    text: str
    path: Path | None = None
    record: Mapping[str, Any] = field(default_factory=dict)
    files: Mapping[str, bytes] = field(default_factory=dict)

    @property
    def timing(self) -> Mapping[str, object]:
        """The clocks that the header states, if it states any."""
        timing = self.record.get("timing")
        return timing if isinstance(timing, dict) else {}

    def merged_options(self, asked: dict[str, Any], recorded: dict[str, Any]) -> dict[str, Any]:
        """Add the options that the header records to the user's, which must not contradict them."""
        for key, value in asked.items():
            if value is not None and value != recorded.get(key, value):
                raise InputError(
                    f"{self.path} was not exported with {argument(key, value)}; leave that out"
                )
        return {**asked, **recorded}

    def check_module(self, name: str) -> None:
        if not re.search(rf"\bmodule\s+\\?{name}\b(?!\$)", self.text):
            raise InputError(
                f"{self.path} has no module {name}; name its top module with {argument('name')}"
            )


def read_verilog(path: Path) -> GivenVerilog:
    data = _read(path)
    with naming(path):
        text = re.sub(r"\r\n?", "\n", decode_text(data))
    try:
        record = json.loads(match[1]) if (match := _RECORD.search(text)) else {}
    except ValueError:
        record = {}
    files = {name: _read_weights(path, text, name) for name in READMEMH.findall(text)}
    return GivenVerilog(text, path, record, files)


def _read_weights(verilog: Path, text: str, name: str) -> bytes:
    """A simulator would only leave the rest of the array unknown if the file is short."""
    advice = f"; {verilog.name} reads its weights from that file, so keep the two together"
    data = _read(path := verilog.with_name(name), advice)
    if (words := len(data.split())) < (wanted := words_wanted(text, name)):
        raise InputError(
            f"{path} has {words:,} of the {wanted:,} words that {verilog.name} reads; export again"
        )
    return data


def _read(path: Path, advice: str = "") -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_VERILOG_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}{advice}") from None
    if len(data) > MAX_VERILOG_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_VERILOG_BYTES:,} bytes")
    return data
