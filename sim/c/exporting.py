"""Writes a network as a C header and a source file."""

import math
from dataclasses import dataclass
from pathlib import Path

from ..convolution import NO_POOL, Convolution, Window, over_one_pixel, sides
from ..encoding.codes import Raw
from ..encoding.description import code_meanings, meanings
from ..errors import InputError, argument, counted, warn_caller
from ..files import PathLike, write_files
from ..model.fields import Field
from ..model.layer import Layer
from ..model.network import Network, check_network, columns_of, copies_of, shape_text
from ..model.ports import input_field, layer_field, port_field, result_field
from .tables import WORD_BITS, tables_of, type_bytes, type_name
from .text import MAX_LITERAL_BYTES, c_templates, check_identifier, in_comment, utf8

# C's own, and the one that glibc's all include. On the include path, NAME.h would hide them.
_SYSTEM_HEADERS = """
assert complex ctype errno features fenv float inttypes iso646 limits locale math setjmp signal
stdalign stdarg stdatomic stdbool stddef stdint stdio stdlib stdnoreturn string tgmath threads time
uchar wchar wctype
"""
_WORD, _SUM, _BYTE = (
    Field(1, WORD_BITS, "unsigned"),
    Field(1, 32, "signed"),
    Field(1, 8, "unsigned"),
)

_TEMPLATES = c_templates("threshnet.sim.c")
_TEMPLATES.filters |= {"type": type_name, "sides": sides, "utf8": utf8, "counted": counted}


@dataclass(frozen=True)
class CExport:
    """The files that `export_c` wrote, and the memory that their function needs.

    Attributes
    ----------
    header, source : Path
    input_bytes, result_bytes : int
        The sizes of its two arguments.
    table_bytes : int
        The weights, thresholds and other constants, without the class names.
    stack_bytes : int
        The arrays that a call keeps on the stack. The compiler's own frames come on top.
    """

    header: Path
    source: Path
    input_bytes: int
    result_bytes: int
    table_bytes: int
    stack_bytes: int


@dataclass(frozen=True)
class _Step:
    """A layer as the templates see it. A fully connected one is a convolution over one pixel."""

    layer: Layer

    @property
    def shape(self) -> Convolution:
        return self.layer.convolution or over_one_pixel(self.layer.inputs)

    @property
    def pool(self) -> Window | None:
        return None if self.shape.pool == NO_POOL else self.shape.pool

    @property
    def words(self) -> int:
        return math.ceil(self.layer.fan_in / WORD_BITS)

    @property
    def is_padded(self) -> bool:
        return any(self.shape.kernel.padding)

    @property
    def has_window(self) -> bool:
        """Whether its units see anything but the input's bits as they are."""
        return bool(self.layer.convolution or self.layer.input_range)

    @property
    def kind(self) -> str:
        """Which function gives its fields."""
        return "integers" if self.layer.input_range else "masked" if self.is_padded else "bits"


def export_c(
    network: Network, folder: PathLike, *, name: str = "threshnet", raw: Raw | None = None
) -> CExport:
    """Write a network as C99 that needs no allocation, no floating point and no C library.

    Parameters
    ----------
    network : Network
    folder : path
        Gets NAME.h and NAME.c, with `void NAME_predict(const uint8_t *input, uint8_t *result)`.
        Its bytes are those on the streams of the network's core.
    name : str
        A C identifier.
    raw : int or str, optional
        The function takes each column as a code, as a core with this `raw` option does.

    Returns
    -------
    CExport

    Raises
    ------
    InputError
        If C cannot use the name, `raw` does not suit the columns, or a file cannot be written.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from threshnet.sim import Layer, Network
    >>> with TemporaryDirectory() as folder:
    ...     export_c(Network([Layer([[1, 1, 1]], [0])]), folder, name="vote").source.name
    'vote.c'
    """
    check_network(network)
    check_identifier(name)
    if name.lower() in _SYSTEM_HEADERS.split():
        raise InputError(
            f"{argument('name', name)} would hide the system's <{name.lower()}.h>; choose another"
        )
    columns = columns_of(network, raw)
    if columns and (warning := columns.warning()):
        warn_caller(warning)
    steps = [_Step(layer) for layer in network.layers]
    tables, scratch = tables_of(network, columns), _scratch(steps, is_raw=columns is not None)
    port, gives = port_field(network, raw), result_field(network)
    stack_bytes = sum(count * type_bytes(field) for field, count in scratch.values())
    done = CExport(
        Path(folder, f"{name}.h"),
        Path(folder, f"{name}.c"),
        _bytes(port.bits),
        _bytes(gives.bits),
        sum(table.size for table in tables.values()),
        stack_bytes + -stack_bytes % max(type_bytes(field) for field, _ in scratch.values()),
    )
    numbered = range(network.shape[-1]) if network.output == "argmax" else ()
    context = {
        "name": name,
        "network": network,
        "shape": shape_text(network.shape),
        "steps": steps,
        "tables": tables,
        "scratch": scratch,
        "sizes": done,
        "port": port,
        "takes": input_field(network),
        "gives": gives,
        "score_bits": 32 if layer_field(network, -1).width <= 32 else 64,
        "copies": copies_of(network),
        "classes": [*(network.classes or numbered)],
        "longest_literal": MAX_LITERAL_BYTES,
        "raw": columns,
        "codes": code_meanings(columns, _quoted) if columns else (),
        "meanings": meanings(network.encoding, _quoted) if network.encoding else (),
    }
    files = {done.header: "network.h.jinja", done.source: "network.c.jinja"}
    write_files({path: _TEMPLATES.get_template(t).render(context) for path, t in files.items()})
    return done


def _scratch(steps: list[_Step], *, is_raw: bool) -> dict[str, tuple[Field, int]]:
    """The type and length of each array that a call needs. The widest types come first."""
    first, hidden = steps[0].layer, [_bytes(step.layer.outputs) for step in steps[:-1]]
    needs = {
        "window": (_WORD, [step.words for step in steps if step.kind != "integers"]),
        "mask": (_WORD, [step.words for step in steps if step.kind == "masked"]),
        "greatest": (_SUM, [step.layer.units for step in steps if step.pool]),
        "values": (first.takes, [first.fan_in] if first.input_range else []),
        "encoded": (_BYTE, [_bytes(first.takes.bits)] if is_raw else []),
        "even": (_BYTE, hidden[::2]),
        "odd": (_BYTE, hidden[1::2]),
    }
    return {name: (field, max(counts)) for name, (field, counts) in needs.items() if counts}


def _bytes(bits: int) -> int:
    return math.ceil(bits / 8)


def _quoted(value: object) -> str:
    return f'"{in_comment(value)}"' if isinstance(value, str) else repr(value)
