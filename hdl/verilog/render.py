"""Fills the templates that surround a core."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from ..cores.axi import AxiStreamCore
from ..cores.top import Top

_ENVIRONMENT = Environment(
    loader=PackageLoader(__package__),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)


def render(template: str, top: Top, name: str, *, probed: bool = True, **values: Any) -> str:
    """Fill `template`. Unless `probed`, it is told of no signal inside the core."""
    scope = "dut.core" if isinstance(top, AxiStreamCore) else "dut"
    probes = [
        {"out": f"{scope}.{out.name}", "done": f"{scope}.{done.name}", "width": len(out)}
        for out, done in (top.probes if probed else ())
    ]
    input_bits, output_bits = data_widths(top)
    return _ENVIRONMENT.get_template(f"{template}.jinja").render(
        name=name,
        top=top,
        clocked=isinstance(top, AxiStreamCore),
        ports=list(top.signature.members),
        input_bits=input_bits,
        output_bits=output_bits,
        probes=probes,
        **values,
    )


def data_widths(top: Top) -> tuple[int, int]:
    """The widths of the data ports, in and out."""
    if isinstance(top, AxiStreamCore):
        return len(top.s_axis_tdata), len(top.m_axis_tdata)
    return len(top.x), len(top.y)
