"""An encoding as the JSON values that a network file holds. docs/network.md describes them."""

from dataclasses import MISSING, fields
from typing import Any

from ..errors import InputError, check_choice, check_integer, check_list, naming, quote
from ..json_keys import check_keys
from ..limits import MAX_INPUTS
from .encoders import KINDS, Encoder
from .encoding import Encoding

_OPTIONAL = ("names", "label_column", "label_name")


def to_document(encoding: Encoding) -> dict[str, Any]:
    """Equal neighbours are written once, and defaults not at all."""
    columns = []
    for run, encoder in encoding.runs():
        entry: dict[str, Any] = {"kind": encoder.kind}
        for field in sorted(fields(encoder), key=lambda field: bool(field.kw_only)):
            if (value := getattr(encoder, field.name)) is not field.default:
                entry[field.name] = value
        columns.append(entry | ({"repeat": len(run)} if len(run) > 1 else {}))
    optional = {key: getattr(encoding, key) for key in _OPTIONAL}
    return {"columns": columns} | {k: v for k, v in optional.items() if v is not None}


def from_document(document: object) -> Encoding:
    if not isinstance(document, dict):
        raise InputError(f"it must be a JSON object, not {quote(document)}")
    check_keys(document, ("columns",), _OPTIONAL)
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
