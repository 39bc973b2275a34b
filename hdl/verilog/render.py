"""Fills the templates that surround a core."""

from collections.abc import Sequence
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from ..buses.axi import AxiStreamTop
from ..design.top import Top
from ..lib.logic import LUT_PRIMITIVES
from ..lib.probes import Probe

_ENVIRONMENT = Environment(
    loader=PackageLoader(__package__),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)


def render(
    template: str, top: Top, name: str, *, probes: Sequence[Probe] | None = None, **values: Any
) -> str:
    """Fill `template`. It is told of these `probes` inside the core, by default of all."""
    scope = "dut.core" if isinstance(top, AxiStreamTop) else "dut"
    paths = [
        {"out": f"{scope}.{out.name}", "done": f"{scope}.{done.name}", "width": len(out)}
        for out, done in (top.probes if probes is None else probes)
    ]
    input_bits, output_bits = data_widths(top)
    return _ENVIRONMENT.get_template(f"{template}.jinja").render(
        name=name,
        top=top,
        clocked=isinstance(top, AxiStreamTop),
        ports=list(top.signature.members),
        input_bits=input_bits,
        output_bits=output_bits,
        probes=paths,
        lut_primitives=LUT_PRIMITIVES,
        **values,
    )


def data_widths(top: Top) -> tuple[int, int]:
    """The widths of the data ports, in and out."""
    if isinstance(top, AxiStreamTop):
        return len(top.s_axis_tdata), len(top.m_axis_tdata)
    return len(top.x), len(top.y)
