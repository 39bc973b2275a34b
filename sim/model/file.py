"""The JSON file that holds a network. docs/network.md describes the format."""

import json
from collections.abc import Mapping
from dataclasses import MISSING, fields
from pathlib import Path
from typing import Any

import numpy as np

from ..encoding.encoders import KINDS, Encoder, Encoding
from ..errors import InputError, check_choice, check_integer, check_list, naming, quote
from ..files import PathLike, write_file
from ..limits import MAX_INPUTS, MAX_WEIGHTS
from .layer import Layer


def check_keys(
    entry: Mapping[str, Any], required: tuple[str, ...], optional: tuple[str, ...] = ()
) -> None:
    known = required + optional
    for key in entry:
        if key not in known:
            raise InputError(f"unknown key {quote(key)}; the keys are {', '.join(known)}")
    for key in required:
        if key not in entry:
            raise InputError(f"the key {key!r} is missing")


_ENCODING_KEYS = ("names", "label_column", "label_name")


def to_document(encoding: Encoding) -> dict[str, Any]:
    """Equal neighbours are written once, and defaults not at all."""
    columns = []
    for run, encoder in encoding.runs():
        entry: dict[str, Any] = {"kind": encoder.kind}
        for field in sorted(fields(encoder), key=lambda field: bool(field.kw_only)):
            if (value := getattr(encoder, field.name)) is not field.default:
                entry[field.name] = value
        columns.append(entry | ({"repeat": len(run)} if len(run) > 1 else {}))
    optional = {key: getattr(encoding, key) for key in _ENCODING_KEYS}
    return {"columns": columns} | {k: v for k, v in optional.items() if v is not None}


def from_document(document: object) -> Encoding:
    if not isinstance(document, dict):
        raise InputError(f"it must be a JSON object, not {quote(document)}")
    check_keys(document, ("columns",), _ENCODING_KEYS)
    columns: list[Encoder] = []
    for entry in check_list("columns", document["columns"]):
        with naming(f"column {len(columns) + 1}"):
            encoder = _encoder(entry)
            repeat = check_integer("repeat", entry.get("repeat", 1), 1, MAX_INPUTS - len(columns))
        columns += [encoder] * repeat
    return Encoding(**{**document, "columns": columns})


def _encoder(entry: object) -> Encoder:
    if not isinstance(entry, dict):
        raise InputError(f"an encoder must be a JSON object, not {quote(entry)}")
    check_choice("kind", entry.get("kind"), KINDS)
    kind = KINDS[entry["kind"]]
    required = tuple(field.name for field in fields(kind) if field.default is MISSING)
    optional = tuple(field.name for field in fields(kind) if field.default is not MISSING)
    check_keys(entry, ("kind", *required), (*optional, "repeat"))
    return kind(**{key: entry[key] for key in (*required, *optional) if key in entry})


FORMAT = "threshnet-network"
VERSION = 1
MAX_FILE_BYTES = 2 * MAX_WEIGHTS

_SIZE_LIMIT = f"a network file holds at most {MAX_FILE_BYTES:,} bytes"
_REQUIRED = ("format", "version", "output", "layers")
_OPTIONAL = ("classes", "tie_order", "provenance", "encoding")
# In ASCII, "+" and "-" lie on either side of ",": a weight is the comma's code minus its own.
_COMMA = ord(",")


def write(path: PathLike, arguments: Mapping[str, Any]) -> None:
    """Save the arguments of `Network`."""
    document = {"format": FORMAT, "version": VERSION, **arguments}
    if encoding := document.pop("encoding"):
        document["encoding"] = to_document(encoding)
    document["layers"] = [
        {
            "weights": [row.tobytes().decode() for row in _COMMA - layer.weights],
            "thresholds": layer.thresholds.tolist(),
        }
        for layer in arguments["layers"]
    ]
    text = json.dumps(document, indent=1) + "\n"
    if len(text) > MAX_FILE_BYTES:  # It could never be loaded.
        raise InputError(f"cannot write {path}: {_SIZE_LIMIT}")
    write_file(path, text)


def read(path: PathLike) -> dict[str, Any]:
    """Load the arguments of `Network`."""
    document = _parse(Path(path))
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError("not a threshnet network; `threshnet train` makes one")
    _check_version(document.get("version"))
    check_keys(document, _REQUIRED, _OPTIONAL)
    if not isinstance(document["layers"], list):
        raise InputError(f"layers must be a list, not {quote(document['layers'])}")
    if document.get("encoding") is not None:
        with naming("the encoding"):
            document["encoding"] = from_document(document["encoding"])
    layers = []
    for index, entry in enumerate(document["layers"]):
        with naming(f"layer {index}"):
            layers.append(_read_layer(entry))
    return {
        "layers": layers,
        "output": document["output"],
        **{key: document.get(key) for key in _OPTIONAL},
    }


def _parse(path: Path) -> object:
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


def _check_version(version: object) -> None:
    if type(version) is not int or version < 1:
        raise InputError(f"the format version must be a positive integer, not {quote(version)}")
    if version > VERSION:
        raise InputError(
            f"format version {version} is newer than the {VERSION} that this threshnet reads; "
            "upgrade threshnet"
        )


def _read_layer(entry: object) -> Layer:
    if not isinstance(entry, dict):
        raise InputError(f"a layer must be a JSON object, not {quote(entry)}")
    check_keys(entry, ("weights", "thresholds"))
    rows = entry["weights"]
    if not isinstance(rows, list) or not rows or not all(isinstance(row, str) for row in rows):
        raise InputError('weights must be a list of rows such as "+--+"')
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
    return Layer(_COMMA - codes, entry["thresholds"])
