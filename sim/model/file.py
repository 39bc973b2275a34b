"""The JSON file that holds a network. docs/formats.md describes the format.

msgspec checks which keys there are and how they nest. The values that are typed `Any` here are
checked by the constructors of `Network`, `Layer` and the encoders, as for any other caller.
"""

import json
from collections.abc import Iterator, Mapping
from dataclasses import MISSING, fields
from functools import reduce
from operator import or_
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
import numpy as np
from msgspec.structs import asdict

from ..convolution import Convolution, Window
from ..encoding.encoders import KINDS, Encoder, Encoding, Quantiser, even_levels, period_of
from ..errors import InputError, check_integer, naming, quote
from ..files import PathLike, write_file
from ..limits import MAX_INPUT_BITS, MAX_INPUTS, MAX_STEPS, MAX_WEIGHTS
from .layer import Layer

FORMAT = "threshnet-network"
VERSION = 2
MAX_FILE_BYTES = 2 * MAX_WEIGHTS

_SIZE_LIMIT = f"a network file holds at most {MAX_FILE_BYTES:,} bytes"
_LONGEST_PROBLEM = 100
_REMEDY = "correct it, or restore the file"
# In ASCII, "+" and "-" lie on either side of ",": a weight is the comma's code minus its own.
_COMMA = ord(",")


class _Stored(msgspec.Struct, forbid_unknown_fields=True):
    """A JSON object that has no keys but the fields of its class."""


def _stored_encoder(kind: type[Encoder]) -> type[msgspec.Struct]:
    """An encoder is stored as its kind, its fields, and how many columns in a row have it."""
    keys = [
        (each.name, Any, msgspec.NODEFAULT if each.default is MISSING else each.default)
        for each in fields(kind)
    ]
    return msgspec.defstruct(
        kind.kind,
        [*keys, ("repeat", Any, 1)],
        bases=(_Stored,),
        kw_only=True,
        tag_field="kind",
        tag=kind.kind,
    )


if TYPE_CHECKING:
    _StoredEncoder = msgspec.Struct
else:
    _StoredEncoder = reduce(or_, map(_stored_encoder, KINDS.values()))


class _StoredEncoding(_Stored):
    columns: list[_StoredEncoder]
    names: Any = None
    label_column: Any = None
    label_name: Any = None
    copies: Any = None
    repeat: Any = None


class _StoredWindow(_Stored):
    size: Any
    stride: Any = 1
    padding: Any = 0


class _StoredConvolution(_Stored):
    image: Any
    kernel: _StoredWindow
    pool: _StoredWindow | None = None
    channels_first: Any = False


class _StoredLayer(_Stored):
    weights: Annotated[list[str], msgspec.Meta(min_length=1)]
    thresholds: Any
    input_range: Any = None
    convolution: _StoredConvolution | None = None


class _StoredNetwork(_Stored):
    output: Any
    layers: list[_StoredLayer]
    classes: Any = None
    tie_order: Any = None
    scales: Any = None
    biases: Any = None
    provenance: Any = None
    encoding: _StoredEncoding | None = None


def write(path: PathLike, arguments: Mapping[str, Any]) -> None:
    """Save the arguments of `Network`."""
    document = {"format": FORMAT, "version": 1, **arguments}
    if encoding := document.pop("encoding"):
        with naming(f"cannot write {path}"):
            document["encoding"] = _encoding_document(encoding)
    if not document["scales"]:
        del document["scales"], document["biases"]
    document["layers"] = list(map(_layer_document, arguments["layers"]))
    if any(_keys_of_version_2(document)):  # Any other file stays open to older readers.
        document["version"] = 2
    text = json.dumps(document, indent=1) + "\n"
    if len(text) > MAX_FILE_BYTES:  # It could never be loaded.
        raise InputError(f"cannot write {path}: {_SIZE_LIMIT}")
    write_file(path, text)


def _keys_of_version_2(document: Mapping[str, Any]) -> Iterator[str]:
    """The keys that version 1 lacks. Its encoders lack only those that need an input_range."""
    encoding = document.get("encoding") or {}
    places: list[tuple[Mapping[str, Any], tuple[str, ...]]]
    places = [(document, ("scales", "biases")), (encoding, ("copies", "repeat"))]
    places += [(column, ("whole",)) for column in encoding.get("columns", ())]
    places += [(layer, ("input_range", "convolution")) for layer in document["layers"]]
    return (key for place, keys in places for key in keys if key in place)


def _layer_document(layer: Layer) -> dict[str, Any]:
    document = {
        "input_range": layer.input_range,
        "convolution": msgspec.to_builtins(layer.convolution),
        "weights": [row.tobytes().decode() for row in _COMMA - layer.weights],
        "thresholds": layer.thresholds.tolist(),
    }
    return {key: value for key, value in document.items() if value is not None}


def _encoding_document(encoding: Encoding) -> dict[str, Any]:
    """Equal neighbours are written once, as are the channels of integers. Defaults are left out."""
    count = len(encoding.columns)
    # Version 1 can hold any encoding of bits, but not `repeat`.
    period = period_of(encoding.columns) if encoding.input_range else 1
    period = count if period == 1 else period
    columns, steps = [], 0
    for run, encoder in Encoding(encoding.columns[:period]).runs():
        entry: dict[str, Any] = {"kind": encoder.kind}
        for field in sorted(fields(encoder), key=lambda field: bool(field.kw_only)):
            if (value := getattr(encoder, field.name)) is not field.default:
                entry[field.name] = value
        levels = encoder.levels if isinstance(encoder, Quantiser) else ()
        if len(levels) > 3 and levels == even_levels(levels[0], levels[-1], len(levels)):
            entry["levels"] = {"first": levels[0], "last": levels[-1], "count": len(levels)}
            steps = _counted_steps(steps, len(levels))
        columns.append(entry | ({"repeat": len(run)} if len(run) > 1 else {}))
    document = {key: getattr(encoding, key, None) for key in _StoredEncoding.__struct_fields__}
    document["columns"] = columns
    if period < count:
        document["repeat"] = count // period
    if encoding.copies == 1:
        del document["copies"]
    return {key: value for key, value in document.items() if value is not None}


def _counted_steps(steps: int, more: object) -> int:
    """Equal steps take no room in a file, so their number needs a limit of its own."""
    steps += check_integer("count", more, 1, (1 << MAX_INPUT_BITS) - 1)
    return check_integer("the number of levels in equal steps", steps, 1, MAX_STEPS)


def read(path: PathLike) -> dict[str, Any]:
    """Load the arguments of `Network`."""
    document = _parse(Path(path))
    if not isinstance(document, dict) or document.pop("format", None) != FORMAT:
        raise InputError("not a threshnet network; `threshnet train` makes one")
    version = _checked_version(document.pop("version", None))  # A newer one may have other keys.
    try:
        stored = msgspec.convert(document, _StoredNetwork)
    except UnicodeError:
        raise InputError(f"a key or a kind is not valid Unicode; {_REMEDY}") from None
    except msgspec.ValidationError as error:
        # The message may quote a key of any length and characters.
        problem, at, place = repr(str(error))[1:-1].partition(" - at `$.")
        problem = problem[:_LONGEST_PROBLEM] + "..." * (len(problem) > _LONGEST_PROBLEM)
        where = at and f" in `{place[:_LONGEST_PROBLEM]}"
        remedy = f"write one of {', '.join(KINDS)}" if place.endswith(".kind`") else _REMEDY
        raise InputError(f"{problem}{where}; {remedy}") from None
    if version == 1 and (key := next(_keys_of_version_2(document), None)):
        raise InputError(f"the key {key!r} needs format version 2, not 1; {_REMEDY}")
    with naming("the encoding"):
        encoding = stored.encoding and _read_encoding(stored.encoding)
    layers = []
    for index, layer in enumerate(stored.layers):
        with naming(f"layer {index}"):
            layers.append(_read_layer(layer))
    return asdict(stored) | {"layers": layers, "encoding": encoding}


def _parse(path: Path) -> object:
    """msgspec's own parser would accept a repeated key, and refuse a byte order mark."""
    too_large = InputError(_SIZE_LIMIT)
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise too_large
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)  # A pipe has no size to ask for.
    except OSError as error:
        raise InputError(f"cannot read the network: {error.strerror}") from None
    if len(data) > MAX_FILE_BYTES:
        raise too_large
    try:
        return json.loads(data, object_pairs_hook=_without_repeats)
    except InputError:
        raise
    except json.JSONDecodeError as error:
        problem = f"bad JSON at line {error.lineno}, column {error.colno}"
    except (ValueError, RecursionError):
        problem = "not readable as JSON"
    raise InputError(f"damaged, or not a network file ({problem}); restore it or train again")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    entries: dict[str, Any] = {}
    for key, value in pairs:
        if key in entries:
            raise InputError(f"the key {quote(key)} appears twice; remove one")
        entries[key] = value
    return entries


def _checked_version(version: object) -> int:
    if type(version) is not int or version < 1:
        raise InputError(f"the format version must be a positive integer, not {quote(version)}")
    if version > VERSION:
        raise InputError(
            f"format version {version} is newer than the {VERSION} that this threshnet reads; "
            "upgrade threshnet"
        )
    return version


def _read_encoding(stored: _StoredEncoding) -> Encoding:
    columns: list[Encoder] = []
    steps = 0
    for entry in stored.columns:
        kind, arguments = KINDS[type(entry).__name__], asdict(entry)
        with naming(f"column {len(columns) + 1}"):
            repeat = check_integer("repeat", arguments.pop("repeat"), 1, MAX_INPUTS - len(columns))
            if kind is Quantiser and isinstance(even := arguments["levels"], dict):
                if even.keys() != {"first", "last", "count"}:
                    raise InputError(
                        f"equal steps have first, last and count, not {quote([*even])}"
                    )
                steps = _counted_steps(steps, even["count"])
                arguments["levels"] = even_levels(**even)
            columns += [kind(**arguments)] * repeat
    arguments = asdict(stored) | {"columns": columns}
    if (repeat := arguments.pop("repeat")) is not None:
        columns *= check_integer("repeat", repeat, 1, MAX_INPUTS // max(len(columns), 1))
    return Encoding(**{key: value for key, value in arguments.items() if value is not None})


def _read_layer(stored: _StoredLayer) -> Layer:
    rows = stored.weights
    for unit, row in enumerate(rows):
        if len(row) != len(rows[0]):
            raise InputError(f"unit {unit} has {len(row)} weights, but unit 0 has {len(rows[0])}")
        if row.count("+") + row.count("-") != len(row):
            position = len(row) - len(row.lstrip("+-"))
            raise InputError(
                f"weights must be + or -, but weight {position} of unit {unit} "
                f"is {quote(row[position])}"
            )
    codes = np.frombuffer("".join(rows).encode(), np.int8).reshape(len(rows), len(rows[0]))
    return Layer(
        _COMMA - codes,
        stored.thresholds,
        input_range=stored.input_range,
        convolution=_read_convolution(stored.convolution) if stored.convolution else None,
    )


def _read_convolution(stored: _StoredConvolution) -> Convolution:
    with naming("the kernel"):
        kernel = Window(**asdict(stored.kernel))
    with naming("the pool"):
        pool = Window(**asdict(stored.pool)) if stored.pool else None
    return Convolution(stored.image, kernel, pool, stored.channels_first)
