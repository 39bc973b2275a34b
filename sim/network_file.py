"""The JSON file that holds a network. docs/network.md describes the format."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from .encoding.document import from_document, to_document
from .errors import InputError, naming, quote
from .files import PathLike, write_file
from .json_keys import check_keys
from .layer import Layer
from .limits import MAX_WEIGHTS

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
