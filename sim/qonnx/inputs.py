"""Turns what a graph does to its input into an encoding of the user's data."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..encoding.encoders import (
    NEVER,
    Encoder,
    Encoding,
    Integer,
    Numeric,
    Quantiser,
    Range,
    Thermometer,
    Threshold,
    check_range,
    range_bits,
)
from ..errors import InputError, argument
from ..limits import MAX_INPUT_BITS
from .graph import ACCEPTED, Graph, ModelInput, Tensor
from .layers import SUMS_OF_TWO_BITS
from .levels import Levels, bit_levels, linear_levels
from .operators import QUANTIZERS, ROUNDERS
from .stage import Stage
from .steps import MOST_STEPS, Steps, find_steps

_FARTHEST_INPUT = 2.0**100  # Leaves float32 room for the model's own scaling.
_MOST_LEVELS = (1 << MAX_INPUT_BITS) - 1


@dataclass(frozen=True)
class UserData:
    """What the user says of the data. The model's input is data x `scale` + `offset`."""

    scale: float = 1.0
    offset: float = 0.0
    bits: bool = False
    range: Range | None = None

    @property
    def rescaled(self) -> bool:
        return (self.scale, self.offset) != (1, 0)

    def received(self, data: Tensor, dtype: np.dtype[Any]) -> Tensor:
        """What the model receives for the user's data."""
        values = data * self.scale + self.offset
        # A quantizer steps at 0, so 33 x (1/255) - 33/255 must not miss it by a rounding.
        values = np.where(abs(values) < 2.0**-50 * abs(self.offset), 0.0, values)
        if dtype.kind in "fb":
            return values.astype(dtype)
        bounds = np.iinfo(dtype)
        return np.asarray(np.rint(values).clip(bounds.min, min(bounds.max, 2**62)), dtype)


@dataclass(frozen=True)
class InputCoding:
    """The first stage as an encoder for each kind of input. With none, the data are bits of +-1.

    `ties` are the whole numbers for which the rounding of the user's own scaling picks the level.
    """

    encoders: Sequence[Encoder]
    kinds: Tensor
    levels: Levels
    data: UserData
    ties: list[int]

    @property
    def encoding(self) -> Encoding | None:
        return Encoding([self.encoders[kind] for kind in self.kinds]) if self.encoders else None


def read_input(graph: Graph, stage: Stage, reader: Stage, data: UserData) -> InputCoding:
    """Read the first `stage`, whose result goes to the stage `reader`."""
    # Inputs with the same parameters are one kind, and are worked out once.
    lists = [np.zeros(stage.channels), *(each for f in stage.functions for each in f.lists)]
    _, firsts, kinds = np.unique(lists, axis=1, return_index=True, return_inverse=True)
    source = _InputStage(graph, stage.select(firsts), reader, data)
    encoders, levels = source.read()
    kinds = kinds.ravel()
    return InputCoding(encoders, kinds, levels.select(kinds), source.data, source.ties)


def _declared_range(source: ModelInput) -> Range | None:
    """The integers that the input's QONNX annotation or its type allows, if a layer takes them."""
    if source.annotation == "TERNARY":
        return -1, 1
    for each in (source.annotation, source.dtype.name.upper()):
        if (found := re.fullmatch(r"(U?)INT([1-9]\d?)", each)) and int(found[2]) <= MAX_INPUT_BITS:
            count = 1 << int(found[2])
            return (0, count - 1) if found[1] else (-count // 2, count // 2 - 1)
    return None


class _InputStage:
    """Each reading gives an encoder for each channel, and their levels."""

    def __init__(self, graph: Graph, stage: Stage, reader: Stage, data: UserData) -> None:
        self.graph, self.stage, self.reader, self.data = graph, stage, reader, data
        self.ties: list[int] = []

    def read(self) -> tuple[Sequence[Encoder], Levels]:
        source, data = self.graph.source, self.data
        binary = source.dtype.kind == "b" or source.annotation == "BINARY"
        if data.bits or binary or source.annotation == "BIPOLAR":
            return self._bits(0 if binary or source.dtype.kind == "u" else -1)
        if data.range:
            return self._integers(data.range)
        declared = self.graph.exported.input_range or _declared_range(source)
        if declared and not data.rescaled and not self.stage.last(QUANTIZERS | ROUNDERS):
            return self._integers(declared)
        return self._reals()

    def _entering(self, data: Tensor) -> Tensor:
        return self.data.received(data, self.graph.source.dtype)

    def _results(self, data: Tensor) -> Tensor:
        """Each channel's result for each of the user's values."""
        entering = self._entering(data.repeat(self.stage.channels).reshape(len(data), -1))
        self.stage.check_numbers(entering[0])
        return self.stage.apply(entering)

    def _bits(self, low: int) -> tuple[Sequence[Encoder], Levels]:
        given = {"input_scale": self.data.scale != 1, "input_offset": self.data.offset != 0}
        for name, is_given in (given | {"input_range": self.data.range is not None}).items():
            if is_given:
                who = f"{argument('bits', True)} says" if self.data.bits else "the model declares"
                raise InputError(f"{who} that the input is bits, so leave out {argument(name)}")
        levels = bit_levels(*self._results(np.array([low, 1])))
        if not levels.varies.all():
            node = self.stage.functions[-1].node
            raise node.refusal("gives one value for both values of an input bit")
        if low == 0 and not levels.centred_on(self.reader.padding):
            return self._integers((0, 1))
        self.data = UserData((1 - low) / 2, (1 + low) / 2)
        return [], levels

    def _integers(self, ends: Range) -> tuple[Sequence[Encoder], Levels]:
        """Whole numbers go to the first layer as they are, if the graph only rescales them."""
        n = np.arange(ends[0], ends[1] + 1)
        if len(n) * self.stage.channels > MOST_STEPS:
            raise self._too_many_levels()
        levels = linear_levels(self._results(n), n[:, np.newaxis], ends)
        if levels and levels.centred_on(self.reader.padding):
            return [Integer(*ends)] * self.stage.channels, levels
        steps = find_steps(self.stage, lambda at, _: self._entering(at), *ends, _MOST_LEVELS)
        encoders, levels = self._encoders(steps, steps.positions.astype(np.float64))
        # These levels say nothing of other data, which the graph would treat otherwise.
        return [replace(each, span=ends, whole=True) for each in encoders], levels

    def _reals(self) -> tuple[Sequence[Encoder], Levels]:
        dtype = self.graph.source.dtype
        farthest = min(_FARTHEST_INPUT, float(np.finfo(dtype).max)) if dtype.kind == "f" else 2**31
        end = int(np.float64((farthest + abs(self.data.offset)) / self.data.scale).view(np.int64))
        whole = dtype.kind != "f" or self.stage.last(QUANTIZERS | ROUNDERS)
        steps = find_steps(
            self.stage,
            lambda rank, _: self._entering(_ranked(rank)),
            -end,
            end,
            _MOST_LEVELS if whole else 2,
        )
        if not steps.complete and (not whole or steps.counts.max() > _MOST_LEVELS):
            if quantizer := self.stage.last(QUANTIZERS):
                raise quantizer.refusal(f"gives inputs of more than {MAX_INPUT_BITS} bits")
            raise self.reader.product.refusal(
                "is a real-valued first layer, since no node quantizes its input. If your data are "
                f"-1 and +1, give {argument('bits', True)}; if they are whole numbers, give their "
                f"range, as in {argument('input_range', (0, 255), flag='--input-range 0:255')}"
            )
        if not steps.complete:
            raise self._too_many_levels()
        return self._encoders(steps, self._neater(_ranked(steps.positions), steps))

    def _too_many_levels(self) -> InputError:
        return InputError(
            f"the model treats its inputs in {self.stage.channels:,} ways, which together have "
            f"more than the limit of {MOST_STEPS:,} levels; give all inputs the same scaling"
        )

    def _neater(self, exact: Tensor, steps: Steps) -> Tensor:
        """Move each step, which lies half a float32 spacing below a value such as 127.5, to it."""
        at = exact
        if len(exact) <= 2:
            rounded = np.array([float(f"{x:.6g}") if abs(x) > 1e-35 else 0.0 for x in exact.flat])
            rounded = rounded.reshape(exact.shape)
            near = np.isclose(rounded, exact, rtol=2.0**-23, atol=1e-35)
            same = self.stage.apply(self._entering(rounded)) == steps.values[1:]
            at = np.where(near & same, rounded, exact)
        if known := self.graph.exported.levels:
            above = np.sort(known)[np.searchsorted(np.sort(known), exact).clip(max=len(known) - 1)]
            at = np.where(self._entering(above) == self._entering(exact), above, at)
        return at

    def _ties(self, at: Tensor) -> list[int]:
        """The whole numbers that reach another level if their scaling is rounded otherwise."""
        data, dtype = self.data, self.graph.source.dtype
        if dtype.kind != "f" or not self.stage.last(QUANTIZERS | ROUNDERS):
            return []
        n = np.rint(np.vstack([at, at - 1])).clip(-_MOST_LEVELS, _MOST_LEVELS)
        if 4 * len(np.unique(n)) < len(at):  # Steps that are far finer than the data hardly matter.
            return []
        scaled, entering = n * data.scale, self._entering(n)
        exact = (scaled.astype(dtype) == scaled) & (entering == scaled + data.offset)
        blur = np.finfo(dtype).eps * (abs(scaled) + abs(data.offset))
        below, above = (self.stage.apply((entering + move).astype(dtype)) for move in (-blur, blur))
        return [*map(int, np.unique(n[(below != above) & ~exact & (entering != 0)]))]

    def _encoders(self, steps: Steps, at: Tensor) -> tuple[list[Numeric], Levels]:
        """Bits where the first layer can take them, since any core runs those. Else integers."""
        stage, reader, counts = self.stage, self.reader, steps.counts
        if not counts.any():
            node = stage.last({"Relu"}) or stage.last(QUANTIZERS) or reader.product
            advice = (
                f"check {argument('input_range')}, {argument('input_scale')} and "
                f"{argument('input_offset')}"
            )
            raise node.refusal(
                "leaves the same value for every input", advice if self.data.range else ACCEPTED
            )
        self.ties = self._ties(at) if self.data.rescaled else []
        wants_integers = self.graph.exported.input_range
        if counts.max() == 1 and not wants_integers:
            bits = bit_levels(*steps.values)
            if bits.centred_on(reader.padding):
                cuts = np.where(bits.varies, at[0], -bits.constant_bits * NEVER)
                return [Threshold(each) for each in cuts.tolist()], bits
        ternary = (counts == 2).all() and not (wants_integers or reader.convolution)
        if ternary and (pairs := linear_levels(steps.values, SUMS_OF_TWO_BITS)):
            return [Thermometer(each) for each in at.T.tolist()], pairs
        return self._quantisers(steps, at)

    def _quantisers(self, steps: Steps, at: Tensor) -> tuple[list[Numeric], Levels]:
        values = steps.values.astype(np.float64)
        rises, exported = abs(np.diff(values, axis=0)), self.graph.exported.input_range
        # Rounding blurs a single step, so the swing is measured over all of them.
        least = 1.0 if exported and not (rises % 1).any() else rises[rises > 0].min()
        jumps = np.rint(rises / least)
        swing = rises.sum() / jumps.sum()
        # The integer 0 stands for the padding, or for 0, if that is on a step or halfway between.
        origin = self.reader.padding or 0.0
        lows = (values[0] - origin) / swing * np.where(values[-1] < values[0], -1, 1)
        if self.reader.padding is not None and (abs(lows - np.rint(lows)) > 0.25).any():
            jumps, lows, swing = 2 * jumps, 2 * lows, swing / 2
        n = np.vstack([np.zeros_like(lows), jumps.cumsum(axis=0)])
        if n.max() > _MOST_LEVELS:
            raise self._uneven()
        n, lows = n.astype(np.int64), np.rint(lows).clip(-(2**17), 2**17).astype(np.int64)
        highest = n[-1].clip(min=1)  # A channel that never changes still has one level.
        if range_bits(int(lows.min()), int((lows + highest).max())) > MAX_INPUT_BITS:
            lows = np.zeros_like(lows)
        ends = check_range("the input's range", (lows.min(), (lows + highest).max()))
        levels = linear_levels(steps.values, n + lows, ends, swing)
        if levels is None:
            raise self._uneven()
        if exported and exported[0] <= ends[0] and ends[1] <= exported[1]:
            levels = replace(levels, input_range=exported)
        columns: list[Numeric] = [
            Quantiser(tuple(cuts.repeat(repeats).tolist()) or (NEVER,), low)
            for cuts, repeats, low in zip(at.T, np.diff(n, axis=0).T, lows.tolist(), strict=True)
        ]
        return columns, levels

    def _uneven(self) -> InputError:
        node = self.stage.functions[-1].node if self.stage.functions else self.reader.product
        return node.refusal(
            f"leaves inputs that are not evenly spaced, as integers of {MAX_INPUT_BITS} bits are"
        )


def _ranked(rank: Tensor) -> Tensor:
    """The float64 values that lie `rank` representable numbers above zero."""
    return np.asarray(np.copysign(np.abs(rank).view(np.float64), rank))
