"""Checks the arguments of `Network`, and gives each the immutable form in which it is kept."""

import json
from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from .encoding import Encoding
from .errors import InputError, check_integer, check_list, quote
from .layer import Layer
from .limits import MAX_LAYERS, MAX_WEIGHTS


def checked_layers(layers: Iterable[Layer]) -> tuple[Layer, ...]:
    checked = check_list("layers", layers)
    check_integer("the number of layers", len(checked), 1, MAX_LAYERS)
    for index, layer in enumerate(checked):
        if not isinstance(layer, Layer):
            raise InputError(f"layer {index} must be a Layer, not {quote(layer)}")
    for index, (before, layer) in enumerate(pairwise(checked), start=1):
        if layer.inputs != before.units:
            raise InputError(
                f"layer {index} takes {layer.inputs} inputs, "
                f"but layer {index - 1} has {before.units} units"
            )
    weights = sum(layer.weights.size for layer in checked)
    check_integer("the number of weights", weights, 1, MAX_WEIGHTS)
    return checked


def checked_classes(classes: Iterable[object], count: int) -> tuple[Any, ...]:
    names = tuple(
        name.item() if isinstance(name, np.generic) else name
        for name in check_list("classes", classes)
    )
    for name in names:
        if not isinstance(name, str | int) or isinstance(name, bool):
            raise InputError(f"a class name must be text or an integer, not {quote(name)}")
    # A file of labels could not tell 1 from "1".
    if len(names) != count or len(set(map(str, names))) != count:
        raise InputError(f"classes must be {count} different names, not {quote(list(names))}")
    return names


def checked_order(tie_order: Iterable[int], output: str, units: int) -> tuple[int, ...]:
    if output != "argmax":
        raise InputError(f"tie_order needs the output 'argmax', not {output!r}")
    order = tuple(
        check_integer("an entry of tie_order", unit, 0, units - 1)
        for unit in check_list("tie_order", tie_order)
    )
    if sorted(order) != list(range(units)):
        raise InputError(f"tie_order must list each of {units} units once, not {quote(order)}")
    return order


def checked_encoding(encoding: Encoding, inputs: int) -> Encoding:
    if not isinstance(encoding, Encoding):
        raise InputError(f"encoding must be an Encoding, not {quote(encoding)}")
    if encoding.width != inputs:
        raise InputError(
            f"the encoding gives {encoding.width} bits, but the network takes {inputs} inputs"
        )
    return encoding


def checked_provenance(provenance: Mapping[str, Any]) -> str:
    """As JSON text, which nobody can change."""
    try:
        return json.dumps({**provenance}, allow_nan=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"provenance must be a mapping of JSON values: {error}") from None
