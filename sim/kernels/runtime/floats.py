"""Vectors of float32 in the notation of vectors.py, with the functions that the rules need.

The code fixes the order of every sum. So a result varies between CPUs only with whether they fuse a
multiplication with an addition.
"""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numpy.typing import NDArray

from .vectors import Code, Memory, Operand, Value, aligned

WIDTH = 16

Floats = NDArray[np.float32]
Term: TypeAlias = "Real | float"

_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_INTEGERS = ir.VectorType(ir.IntType(32), WIDTH)
# Adding this rounds to an integer, and leaves it in the low bits.
_ROUNDER = 1.5 * 2**23
# The normal tail divided by the density at u (Mills' ratio), as a polynomial in t = 1 / (1 + 0.3
# u). It is good to 4e-6 for u up to 6.
_MILLS_SCALE = 0.3
_MILLS = (0.000451, 0.297361, 0.2946897, 0.355307, -0.0552934, 0.5632007, -0.2024061)


def aligned_floats(*shape: int) -> Floats:
    """Zeros that start on a cache line."""
    return aligned(np.float32, *shape)


class Real:
    """A vector of WIDTH floats. A Python number used with it is repeated in every lane."""

    def __init__(self, code: Code, value: Any) -> None:
        self.code = code
        self.ir = value

    @classmethod
    def constant(cls, code: Code, number: float) -> "Real":
        return cls(code, ir.Constant(_FLOATS, [float(np.float32(number))] * WIDTH))

    @classmethod
    def of_bits(cls, bits: Value) -> "Real":
        return cls(bits.code, bits.code.builder.bitcast(bits.spread(WIDTH).ir, _FLOATS))

    @classmethod
    def load(cls, memory: Memory, index: Operand) -> "Real":
        return cls.of_bits(memory.vector(index, WIDTH))

    @classmethod
    def repeat(cls, memory: Memory, index: Operand) -> "Real":
        """One element in every lane."""
        return cls.of_bits(memory[index])

    @classmethod
    def of_integers(cls, integers: Value) -> "Real":
        return cls(integers.code, integers.code.builder.sitofp(integers.ir, _FLOATS))

    def rounded(self) -> Value:
        """The nearest integers, of 32 bits. For values within 2^22 of zero."""
        return (self + _ROUNDER).bits - int(np.float32(_ROUNDER).view(np.int32))

    @property
    def bits(self) -> Value:
        return Value(self.code, self.code.builder.bitcast(self.ir, _INTEGERS))

    def store(self, memory: Memory, index: Operand) -> None:
        memory[index] = self.bits

    def add_to(self, memory: Memory, index: Operand) -> None:
        (Real.load(memory, index) + self).store(memory, index)

    def __add__(self, other: Term) -> "Real":
        return self._emit("fadd", other)

    def __sub__(self, other: Term) -> "Real":
        return self._emit("fsub", other)

    def __rsub__(self, other: float) -> "Real":
        return self._real(other) - self

    def __mul__(self, other: Term) -> "Real":
        return self._emit("fmul", other)

    def __truediv__(self, other: Term) -> "Real":
        return self._emit("fdiv", other)

    def __rtruediv__(self, other: float) -> "Real":
        return self._real(other) / self

    def __gt__(self, other: Term) -> Value:
        return Value(self.code, self.code.builder.fcmp_ordered(">", self.ir, self._real(other).ir))

    def __abs__(self) -> "Real":
        return Real.of_bits(self.bits & 0x7FFFFFFF)

    def where(self, condition: Value, otherwise: Term) -> "Real":
        chosen = self.code.builder.select(condition.ir, self.ir, self._real(otherwise).ir)
        return Real(self.code, chosen)

    def clip(self, limit: float) -> "Real":
        """Limit to [-limit, limit]."""
        above = self.where(self > -limit, -limit)
        return above.where(self._real(limit) > above, limit)

    def sqrt(self) -> "Real":
        return Real(self.code, self.code.call(f"sqrt.v{WIDTH}f32", _FLOATS, self.ir))

    def exp(self) -> "Real":
        """The exponential, for arguments between -80 and 80."""
        rounded = self * math.log2(math.e) + _ROUNDER
        rest = self - (rounded - _ROUNDER) * math.log(2)
        series = rest.polynomial([1 / math.factorial(power) for power in range(7)])
        return Real.of_bits(series.bits + (rounded.bits << 23))

    def tanh(self) -> "Real":
        return 1 - 2 / ((self.clip(10) * 2).exp() + 1)

    def normal(self) -> tuple["Real", "Real", "Real"]:
        """The standard normal's density, mass below and mass above, for values from -6 to 6."""
        density = (self * self * -0.5).exp() * (2 * math.pi) ** -0.5
        tail = density * (1 / (abs(self) * _MILLS_SCALE + 1)).polynomial(_MILLS)
        positive, rest = self > 0, 1 - tail
        return density, rest.where(positive, tail), tail.where(positive, rest)

    def polynomial(self, coefficients: Sequence[float]) -> "Real":
        """Evaluate a polynomial, whose constant coefficient comes first."""
        value = self._real(coefficients[-1])
        for coefficient in reversed(coefficients[:-1]):
            value = value * self + coefficient
        return value

    def _real(self, term: Term) -> "Real":
        return term if isinstance(term, Real) else Real.constant(self.code, term)

    def _emit(self, instruction: str, other: Term) -> "Real":
        emit = getattr(self.code.builder, instruction)
        return Real(self.code, emit(self.ir, self._real(other).ir, flags=["contract"]))


def totals(reals: Sequence[Real]) -> Real:
    """A vector whose lane i is the sum of the lanes of reals[i], of which there are WIDTH."""
    evens, odds = range(0, 2 * WIDTH, 2), range(1, 2 * WIDTH, 2)
    while len(reals) > 1:
        reals = [
            Real.of_bits(a.bits.shuffle(b.bits, evens)) + Real.of_bits(a.bits.shuffle(b.bits, odds))
            for a, b in zip(reals[::2], reals[1::2], strict=True)
        ]
    return reals[0]


def as_conditions(bits: Value) -> Value:
    """An integer as a vector of conditions, one for each of its bits."""
    kind = ir.VectorType(ir.IntType(1), bits.bits)
    return Value(bits.code, bits.code.builder.bitcast(bits.ir, kind))
