"""`Network`, the one description that the simulator, the hardware and the reports share."""

import json
from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..convolution import sides
from ..encoding.codes import Raw
from ..encoding.encoders import ClassName as ClassName
from ..encoding.encoders import Encoding, plain_encoder
from ..encoding.raw import RawColumns, raw_columns
from ..errors import InputError, check_choice, check_integer, check_list, naming, quote
from ..files import PathLike
from ..limits import MAX_BIAS, MAX_LAYERS, MAX_SCALE, MAX_WEIGHTS
from ..words import read_only, slices
from .bits import CHUNK_ENTRIES, packed_chunks, unpack
from .inputs import checked_integers, input_rows
from .layer import Layer

Output = Literal["bits", "scores", "argmax"]
Integers = NDArray[np.signedinteger[Any]]


class Network:
    """A network of binary weights and integer thresholds: an immutable list of layers.

    Parameters
    ----------
    layers
        First to last. Each takes as many inputs as the one before has outputs. Only the first may
        take integers.
    output
        What the last layer gives: its "bits", its "scores" (field - threshold), or the
        "argmax" of those scores.
    encoding
        How `encode` turns raw rows into inputs.
    classes
        Names for the answers. A single output bit has two, for -1 and +1; otherwise each output
        of the last layer has one.
    tie_order
        For "argmax": the units in the order in which they win a tie. By default the lowest wins.
    provenance
        How the network was made, as JSON values. It never changes an answer.
    scales, biases
        For "argmax": an integer of each kind for every class, whose score is then
        scale x field + bias. The last layer's thresholds must be 0.

    Raises
    ------
    InputError
        If the layers do not fit each other, or another argument does not fit the layers.

    Examples
    --------
    >>> majority = Network([Layer([[1, 1, 1]], [0])])
    >>> majority.predict([[1, 1, 0], [0, 0, 1]]).tolist()
    [[1], [-1]]
    """

    def __init__(
        self,
        layers: Iterable[Layer],
        output: Output = "bits",
        *,
        encoding: Encoding | None = None,
        classes: Iterable[ClassName] | None = None,
        tie_order: Iterable[int] | None = None,
        provenance: Mapping[str, Any] | None = None,
        scales: Iterable[int] | None = None,
        biases: Iterable[int] | None = None,
    ) -> None:
        check_choice("output", output, get_args(Output))
        self._layers = _checked_layers(layers)
        first, last = self._layers[0], self._layers[-1]
        self._output = output
        self._encoding = None if encoding is None else _checked_encoding(encoding, first)
        units = last.outputs
        class_count = 2 if output != "argmax" and units == 1 else units
        self._classes = None if classes is None else _checked_classes(classes, class_count)
        self._tie_order = None if tie_order is None else _checked_order(tie_order, output, units)
        self._provenance = _checked_provenance({} if provenance is None else provenance)
        self._scales, self._biases = _checked_scaling(scales, biases, output, last)

    @property
    def layers(self) -> tuple[Layer, ...]:
        """The layers, first to last."""
        return self._layers

    @property
    def output(self) -> Output:
        """What the last layer gives: "bits", "scores" or "argmax"."""
        return self._output

    @property
    def encoding(self) -> Encoding | None:
        """How raw rows become inputs, or None if they must be inputs already."""
        return self._encoding

    @property
    def classes(self) -> tuple[ClassName, ...] | None:
        """The names of the answers, if they have any."""
        return self._classes

    @property
    def tie_order(self) -> tuple[int, ...] | None:
        """The order in which units win a tie, or None if the lowest wins."""
        return self._tie_order

    @property
    def scales(self) -> tuple[int, ...] | None:
        """What each class's field is multiplied by, or None if the classes have thresholds."""
        return self._scales

    @property
    def biases(self) -> tuple[int, ...] | None:
        """What is added to each class's scaled field, or None if there are no scales."""
        return self._biases

    @property
    def provenance(self) -> dict[str, Any]:
        """A copy of the record of how the network was made."""
        return dict(json.loads(self._provenance))

    @property
    def inputs(self) -> int:
        """The number of input bits or integers."""
        return self._layers[0].inputs

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of inputs, then the number of outputs of each layer."""
        return (self.inputs, *(layer.outputs for layer in self._layers))

    def check_inputs(self, x: ArrayLike) -> NDArray[np.generic]:
        """Turn what `predict` takes into a (batch, inputs) array, refusing any other width."""
        input_range = self._layers[0].input_range
        return input_rows(x, self.inputs, copies_of(self), self._encoding, input_range)

    def encode(self, rows: object, *, raw: Raw | None = None) -> Integers:
        """Turn raw rows into inputs for `predict`, by the network's encoding.

        A category never seen in training, or data on another scale, gives a warning.

        Parameters
        ----------
        rows
            An array or a list of rows, or a form with names, by which the columns are then matched:
            a list of dicts, a dict of columns, a structured array or a data frame. Without an
            encoding, the rows must be inputs already. For a convolution, an array of images may
            have its channels first or last, and flat rows are in the network's order.
        raw
            Give a code for each column instead, as a core with this `raw` option takes them.

        Returns
        -------
        (batch, inputs) array of +-1, or of integers if the first layer takes those
            Bits are int8, in which a product such as `x @ w` overflows: use `astype(int)` first.

        Raises
        ------
        InputError
            If the columns do not match the encoding's, or a cell does not suit its encoder.

        Examples
        --------
        >>> from threshnet.sim.encoding import Thermometer
        >>> network = Network([Layer([[1, 1]], [0])], encoding=Encoding([Thermometer([1, 5])]))
        >>> network.encode([[3.5], [7]]).tolist()
        [[1, -1], [1, 1]]
        """
        from ..tables.rows import encode_rows  # Slow to import, and most commands read no table.

        classes = self._classes if self._encoding else None
        convolution, shape = self._layers[0].convolution, self.provenance.get("input_shape")
        return encode_rows(rows, encoding_of(self), classes, convolution, shape, raw)

    def predict(self, x: ArrayLike) -> Integers:
        """Compute the network's output for each row of inputs.

        Parameters
        ----------
        x : (batch, inputs) array of +-1, 0/1 or bool
            Or of whole numbers, if the first layer has an `input_range`. An image is flat. If the
            encoding has two copies, a row holds each input once, or twice as `encode` gives it.
            If each input is a named column, a data frame's columns are matched by name.

        Returns
        -------
        array
            (batch, outputs) of +-1 for "bits", (batch, outputs) of integers for "scores", and
            (batch,) class indices for "argmax". Bits are int8, in which sums of products overflow:
            use `astype(int)` first.

        Raises
        ------
        InputError
            If `x` has another width, holds another value, or has two copies that differ.
        """
        matrix = self.check_inputs(x)
        if self._output == "argmax":
            out: Integers = np.empty(len(matrix), np.int64)
        else:
            out = self._empty_entry(len(matrix), len(self._layers) - 1)
        for part, packed in self._chunks(matrix):
            for layer in self._layers[:-1]:
                packed = layer.fire(packed)
            out[part] = self.decide(self._last_entry(packed))
        return out

    def trace(self, x: ArrayLike) -> list[Integers]:
        """Compute the outputs of every layer. `x` is as for `predict`.

        Returns
        -------
        list of (batch, outputs) arrays
            Each layer's outputs as +-1. The last holds the scores, unless the output is "bits".
            A convolution's are pooled, and flat in the order of row, column and unit.
        """
        matrix = self.check_inputs(x)
        trace = [self._empty_entry(len(matrix), index) for index in range(len(self._layers))]
        for part, packed in self._chunks(matrix):
            for layer, entry in zip(self._layers[:-1], trace[:-1], strict=True):
                packed = layer.fire(packed)
                entry[part] = unpack(packed, layer.outputs)
            trace[-1][part] = self._last_entry(packed)
        return trace

    def _chunks(self, matrix: NDArray[np.generic]) -> Iterator[tuple[slice, NDArray[Any]]]:
        """Check a few rows at a time, and give them as the first layer takes them."""
        widest = max(self.inputs, self.shape[-1], max(self.shape) // 8)  # Hidden bits stay packed.
        if input_range := self._layers[0].input_range:
            for part in slices(len(matrix), CHUNK_ENTRIES // 4 // widest):
                yield part, checked_integers(matrix[part], input_range, part.start)
        else:
            yield from packed_chunks(matrix, widest)

    def _empty_entry(self, batch: int, index: int) -> Integers:
        scores = index == len(self._layers) - 1 and self._output != "bits"
        kind = self._score_type if scores else np.int8
        return np.empty((batch, self._layers[index].outputs), kind)

    @property
    def _score_type(self) -> type[np.signedinteger[Any]]:
        return np.int64 if self._scales else np.int32

    def _last_entry(self, rows: NDArray[Any]) -> Integers:
        last = self._layers[-1]
        if self._output == "bits":
            return unpack(last.fire(rows), last.outputs)
        scores = last.fields(rows)
        by_unit = scores.reshape(-1, last.units)
        by_unit -= last.thresholds
        return with_scales(self, scores)

    def decide(self, last: Integers) -> Integers:
        """Turn the last entry of a `trace` into what `predict` gives."""
        if self._output != "argmax":
            return last
        from ..kernels.layers.dense import winners  # Loads numba.

        units = self.shape[-1]
        scores = np.asarray(last, self._score_type)
        if scores.shape[1:] != (units,):
            raise InputError(f"scores must have the shape (batch, {units}), not {scores.shape}")
        order = np.arange(units) if self._tie_order is None else np.array(self._tie_order)
        out = np.empty(len(scores), np.int64)
        winners(read_only(scores), order, out)
        return out

    def save(self, path: PathLike) -> None:
        """Write the network to one JSON file. A failure leaves any old file as it was.

        Raises
        ------
        InputError
            If the file cannot be written.
        """
        from . import file  # Loads msgspec.

        file.write(path, self._arguments())

    @classmethod
    def load(cls, path: PathLike) -> "Network":
        """Read a network from a file that `save` wrote.

        Raises
        ------
        InputError
            If the file cannot be read, is damaged, or is in a newer format. The message says where.
        """
        from . import file

        with naming(path):
            return cls(**file.read(path))

    def replace(self, **changes: Any) -> "Network":
        """Return a copy with some of the constructor's arguments changed."""
        return Network(**{**self._arguments(), **changes})

    def _arguments(self) -> dict[str, Any]:
        return {
            "output": self._output,
            "classes": self._classes,
            "tie_order": self._tie_order,
            "scales": self._scales,
            "biases": self._biases,
            "provenance": self.provenance,
            "encoding": self._encoding,
            "layers": self._layers,
        }

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Network):
            return NotImplemented
        return self._arguments() == other._arguments()

    def __hash__(self) -> int:
        return hash((self._layers, self._output))

    def __repr__(self) -> str:
        return f"<Network {shape_text(self.shape)}, output {self._output}>"


def copies_of(network: Network) -> int:
    """How many inputs carry each bit: 1, or 2 side by side."""
    return network.encoding.copies if network.encoding else 1


def bit_count(network: Network) -> int:
    """The number of input bits that can vary freely, with copies counted once."""
    return network.inputs // copies_of(network)


def has_convolution(network: Network) -> bool:
    return any(layer.convolution for layer in network.layers)


def with_scales(network: Network, scores: Integers) -> Integers:
    """The last layer's fields less its thresholds, with any class scales and biases applied."""
    if not network.scales:
        return scores
    return scores * np.array(network.scales, np.int64) + np.array(network.biases, np.int64)


def encoding_of(network: Network, *, bits: bool = False) -> Encoding:
    """A network's own encoding or, if it has none or `bits` is set, one that changes no input."""
    own, plain = network.encoding, plain_encoder(network.layers[0].input_range)
    if own and (not bits or set(own.columns) == {plain}):
        return own
    return Encoding([plain] * bit_count(network), copies=copies_of(network))


def columns_of(network: Network, raw: Raw | None) -> RawColumns | None:
    """A network's columns as codes in the form `raw`, if that is given."""
    return None if raw is None else raw_columns(encoding_of(network), raw)


def shape_text(shape: Iterable[int]) -> str:
    """Write a shape as 784-64-10."""
    return "-".join(map(str, shape))


def check_network(network: object) -> None:
    if not isinstance(network, Network):
        raise InputError(
            f"the network must be a Network, not {quote(network)}; Network.load reads a saved one"
        )


def _checked_layers(layers: Iterable[Layer]) -> tuple[Layer, ...]:
    checked = check_list("layers", layers)
    check_integer("the number of layers", len(checked), 1, MAX_LAYERS)
    for index, layer in enumerate(checked):
        if not isinstance(layer, Layer):
            raise InputError(f"layer {index} must be a Layer, not {quote(layer)}")
    for index, (before, layer) in enumerate(pairwise(checked), start=1):
        _check_follows(layer, before, index)
    weights = sum(layer.weights.size for layer in checked)
    check_integer("the number of weights", weights, 1, MAX_WEIGHTS)
    return checked


def _check_follows(layer: Layer, before: Layer, index: int) -> None:
    given = (*before.convolution.pooled, before.units) if before.convolution else (before.units,)
    taken = layer.convolution.image if layer.convolution else (layer.inputs,)
    if layer.inputs != before.outputs or (len(given) == len(taken) and given != taken):
        outputs = f"gives {sides(given)}" if before.convolution else f"has {before.units} units"
        raise InputError(
            f"layer {index} takes {sides(taken)} inputs, but layer {index - 1} {outputs}"
        )
    if layer.input_range:
        raise InputError(f"layer {index} gets bits, so it cannot have an input_range")
    if layer.convolution and layer.convolution.channels_first:
        raise InputError(f"layer {index} gets its channels last, so it cannot be channels_first")


def _checked_scaling(
    scales: Iterable[int] | None, biases: Iterable[int] | None, output: str, last: Layer
) -> tuple[tuple[int, ...] | None, tuple[int, ...] | None]:
    if scales is None and biases is None:
        return None, None
    if output != "argmax":
        raise InputError(f"scales and biases need the output 'argmax', not {output!r}")
    if last.thresholds.any():
        raise InputError(
            "with scales, the last layer's thresholds must be 0; take scale x threshold "
            "from each bias instead"
        )

    def checked(name: str, given: object, most: int) -> tuple[int, ...]:
        values = check_list(name, given)
        if len(values) != last.outputs:
            raise InputError(f"{last.outputs} classes need as many {name}, not {len(values)}")
        return tuple(check_integer(f"an entry of {name}", each, -most, most) for each in values)

    return checked("scales", scales, MAX_SCALE), checked("biases", biases, MAX_BIAS)


def _checked_classes(classes: Iterable[object], count: int) -> tuple[Any, ...]:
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


def _checked_order(tie_order: Iterable[int], output: str, units: int) -> tuple[int, ...]:
    if output != "argmax":
        raise InputError(f"tie_order needs the output 'argmax', not {output!r}")
    order = tuple(
        check_integer("an entry of tie_order", unit, 0, units - 1)
        for unit in check_list("tie_order", tie_order)
    )
    if sorted(order) != list(range(units)):
        raise InputError(f"tie_order must list each of {units} units once, not {quote(order)}")
    return order


def _checked_encoding(encoding: Encoding, first: Layer) -> Encoding:
    if not isinstance(encoding, Encoding):
        raise InputError(f"encoding must be an Encoding, not {quote(encoding)}")
    given, taken = encoding.input_range, first.input_range
    if encoding.width != first.inputs:
        raise InputError(
            f"the encoding gives {encoding.width} {'integers' if given else 'bits'}, "
            f"but the network takes {first.inputs} inputs"
        )
    if given != taken and not (given and taken and taken[0] <= given[0] < given[1] <= taken[1]):
        gives, takes = (
            f"integers from {ends[0]} to {ends[1]}" if ends else "bits" for ends in (given, taken)
        )
        raise InputError(f"the encoding gives {gives}, but the first layer takes {takes}")
    return encoding


def _checked_provenance(provenance: Mapping[str, Any]) -> str:
    """Keep the provenance as JSON text, which unlike a dict cannot be changed."""
    try:
        return json.dumps({**provenance}, allow_nan=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"provenance must be a mapping of JSON values: {error}") from None
