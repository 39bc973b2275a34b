"""A small notation for LLVM vector code, in which primitives are written.

Python runs once, at compile time: an operator on a `Value` emits an instruction, a Python list
is a set of registers, and a Python loop is unrolled. LLVM splits the vectors to fit the CPU, so
every target computes the same bits. Only `look_up` is not portable.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Generic, Protocol, TypeAlias, TypeVar

import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numpy.typing import NDArray

from .target import cpu_target

LANES = 8
_VECTOR_BYTES = 8 * LANES
_LOOK_UP = {16: "x86.ssse3.pshuf.b.128", 32: "x86.avx2.pshuf.b", 64: "x86.avx512.pshuf.b.512"}

Operand: TypeAlias = "Value | int"
Number = TypeVar("Number", "Value", int)
Element = TypeVar("Element", bound=np.generic)
Words = NDArray[np.int64]


def whole_vectors(count: Number) -> Number:
    """`count` rounded up to a multiple of LANES."""
    return (count + (LANES - 1)) & -LANES


def aligned_words(count: int) -> Words:
    """Zeroed words that start on a cache line, so that no vector straddles two."""
    words = np.zeros(count + LANES, np.int64)
    start = -words.ctypes.data % _VECTOR_BYTES // words.itemsize
    return words[start : start + count]


def aligned(kind: type[Element], *shape: int) -> NDArray[Element]:
    """An array of zeros, of any type and shape, that starts on a cache line."""
    count = math.prod(shape)
    words = aligned_words(-(-count * np.dtype(kind).itemsize // 8))
    return words.view(kind)[:count].reshape(shape)


class Value:
    """A signed integer, or a vector of them. A scalar used with a vector fills every lane."""

    def __init__(self, code: "Code", value: Any) -> None:
        self.code = code
        self.ir = value
        self.lanes: int = getattr(value.type, "count", 1)
        self.bits: int = getattr(value.type, "element", value.type).width

    def __add__(self, other: Operand) -> "Value":
        return self._emit("add", other)

    def __sub__(self, other: Operand) -> "Value":
        return self._emit("sub", other)

    def __mul__(self, other: Operand) -> "Value":
        return self._emit("mul", other)

    def __floordiv__(self, other: Operand) -> "Value":
        """For values that are not negative."""
        return self._emit("udiv", other)

    def __and__(self, other: Operand) -> "Value":
        return self._emit("and_", other)

    def __or__(self, other: Operand) -> "Value":
        return self._emit("or_", other)

    def __xor__(self, other: Operand) -> "Value":
        return self._emit("xor", other)

    def __lshift__(self, other: Operand) -> "Value":
        return self._emit("shl", other)

    def __rshift__(self, other: Operand) -> "Value":
        """Shifts zeros in, whatever the sign."""
        return self._emit("lshr", other)

    def __invert__(self) -> "Value":
        return self ^ -1

    def __lt__(self, other: Operand) -> "Value":
        return self._emit("icmp_signed", other, "<")

    def below(self, other: Operand) -> "Value":
        """As `<`, for values without a sign."""
        return self._emit("icmp_unsigned", other, "<")

    def equals(self, other: Operand) -> "Value":
        return self._emit("icmp_signed", other, "==")

    def choose(self, if_true: Operand, if_false: Operand) -> "Value":
        """Select by this condition, lane by lane."""
        chosen = self.code.constant(if_true) if isinstance(if_true, int) else if_true
        options = chosen.spread(self.lanes)._matched(if_false)
        return Value(self.code, self.code.builder.select(self.ir, *options))

    def at_most(self, other: Operand) -> "Value":
        return (self < other).choose(self, other)

    def popcount(self) -> "Value":
        return self._call("ctpop", self.ir)

    def trailing_zeros(self) -> "Value":
        return self._call("cttz", self.ir, ir.IntType(1)(0))

    def add_saturating(self, other: Operand) -> "Value":
        return self._call("sadd.sat", *self._matched(other))

    def add_bytes(self, other: Operand) -> "Value":
        """Add bytes without a sign, and stop at 255."""
        return self._call("uadd.sat", *self._matched(other))

    def shift_in(self, other: "Value", distance: int) -> "Value":
        """Shift left, filling up with the top bits of `other`."""
        return self._call("fshl", self.ir, *other._matched(distance))

    def rotate_left(self, distance: int) -> "Value":
        return self.shift_in(self, distance)

    def resize(self, bits: int) -> "Value":
        """Truncate each lane to `bits` bits, or extend it with zeros."""
        convert = self.code.builder.trunc if bits < self.bits else self.code.builder.zext
        return Value(self.code, convert(self.ir, _type(bits, self.lanes)))

    def extend(self, bits: int) -> "Value":
        """Widen each lane to `bits` bits, keeping its sign."""
        return Value(self.code, self.code.builder.sext(self.ir, _type(bits, self.lanes)))

    def viewed(self, bits: int) -> "Value":
        """The same bytes as lanes of another width."""
        kind = _type(bits, self.lanes * self.bits // bits)
        return Value(self.code, self.code.builder.bitcast(self.ir, kind))

    def as_bits(self) -> "Value":
        """A vector of conditions as one integer, with lane i in bit i."""
        return self.viewed(self.lanes)

    def lane(self, index: int) -> "Value":
        return Value(self.code, self.code.builder.extract_element(self.ir, ir.IntType(32)(index)))

    def total(self) -> "Value":
        """The sum of the lanes."""
        return self._call("vector.reduce.add", self.ir, returns=ir.IntType(self.bits))

    def shuffle(self, other: "Value", order: Sequence[int]) -> "Value":
        """Pick lanes by number. Those of `other` are numbered after these."""
        picks = ir.Constant(ir.VectorType(ir.IntType(32), len(order)), list(order))
        return Value(self.code, self.code.builder.shuffle_vector(self.ir, other.ir, picks))

    def part(self, start: int, lanes: int) -> "Value":
        return self.shuffle(self, range(start, start + lanes))

    def look_up(self, table: "Value") -> "Value":
        """Replace each byte by that entry of a table of 16. Only for a target with `lookup_lanes`.

        LLVM has no portable instruction for this, and ends the process if the target lacks it.
        """
        code, lanes = self.code, cpu_target().lookup_lanes
        tables = table.shuffle(table, [lane % table.lanes for lane in range(lanes)]).ir
        parts = (self.part(start, lanes).ir for start in range(0, self.lanes, lanes))
        found = (code.call(_LOOK_UP[lanes], tables.type, tables, part) for part in parts)
        return code.join([Value(code, entries) for entries in found])

    def spread(self, lanes: int) -> "Value":
        """A scalar in each of `lanes` lanes. A vector stays as it is."""
        if self.lanes >= lanes:
            return self
        first = self.code.vector([self, self])
        return first.shuffle(first, [0] * lanes)

    def _matched(self, other: Operand) -> tuple[Any, Any]:
        if isinstance(other, int):
            other = Value(self.code, ir.IntType(self.bits)(other))
        return self.spread(other.lanes).ir, other.spread(self.lanes).ir

    def _emit(self, instruction: str, other: Operand, *options: str) -> "Value":
        emit = getattr(self.code.builder, instruction)
        return Value(self.code, emit(*options, *self._matched(other)))

    def _call(self, name: str, *arguments: Any, returns: Any = None) -> "Value":
        suffix = f"v{self.lanes}i{self.bits}" if self.lanes > 1 else f"i{self.bits}"
        result = self.code.call(f"{name}.{suffix}", returns or self.ir.type, *arguments)
        return Value(self.code, result)


class Memory:
    """An array as a flat run of integers. Assigning a vector fills several elements."""

    def __init__(self, code: "Code", pointer: Any, bits: int, is_uint8: bool = False) -> None:
        self.code = code
        self.bits = bits
        self.is_uint8 = is_uint8  # Only a primitive's own arguments know this.
        self._pointer = pointer

    def __add__(self, offset: Operand) -> "Memory":
        return Memory(self.code, self._address(offset, self.bits, 1), self.bits)

    def __getitem__(self, index: Operand) -> Value:
        return self.vector(index, 1)

    def __setitem__(self, index: Operand, value: Value) -> None:
        self.code.builder.store(value.ir, self._address(index, value.bits, value.lanes), align=1)

    def vector(self, index: Operand, lanes: int = LANES) -> Value:
        address = self._address(index, self.bits, lanes)
        return Value(self.code, self.code.builder.load(address, align=1))

    def address(self, index: Operand) -> Any:
        return self._address(index, self.bits, 1)

    def viewed(self, bits: int) -> "Memory":
        """The same bytes as integers of another width."""
        return Memory(self.code, self._address(0, bits, 1), bits)

    def prefetch(self, index: Operand) -> None:
        """Ask the CPU to fetch an element's cache line. The index may lie outside the array."""
        reading, keep_close, is_data = map(ir.IntType(32), (0, 3, 1))
        address = self._address(index, 8, 1)
        self.code.call("prefetch.p0", ir.VoidType(), address, reading, keep_close, is_data)

    def _address(self, index: Operand, bits: int, lanes: int) -> Any:
        builder = self.code.builder
        offset = self.code.constant(index) if isinstance(index, int) else index
        return builder.bitcast(
            builder.gep(self._pointer, [offset.ir]), _type(bits, lanes).as_pointer()
        )


class _Emitted(Protocol):
    """A `Value`, or a `Real` of floats.py."""

    code: "Code"
    ir: Any

    def __init__(self, code: "Code", value: Any) -> None: ...


Held = TypeVar("Held", bound=_Emitted)


class Variable(Generic[Held]):
    """A register that keeps its value from one turn of a loop to the next."""

    def __init__(self, initial: Held) -> None:
        self._code, self._kind = initial.code, type(initial)
        self._slot = cgutils.alloca_once(self._code.builder, initial.ir.type)
        self.value = initial

    @property
    def value(self) -> Held:
        return self._kind(self._code, self._code.builder.load(self._slot))

    @value.setter
    def value(self, value: Held) -> None:
        self._code.builder.store(value.ir, self._slot)


class Code:
    """The function being written: its constants and its control flow."""

    def __init__(self, builder: Any) -> None:
        self.builder = builder

    def constant(self, number: int) -> Value:
        return Value(self, ir.IntType(64)(number))

    def zeros(self, bits: int = 64, lanes: int = LANES) -> Value:
        return Value(self, ir.Constant(_type(bits, lanes), None))

    def vector(self, scalars: Sequence[Value]) -> Value:
        vector = ir.Constant(_type(scalars[0].bits, len(scalars)), None)
        for lane, scalar in enumerate(scalars):
            vector = self.builder.insert_element(vector, scalar.ir, ir.IntType(32)(lane))
        return Value(self, vector)

    def join(self, vectors: Sequence[Value]) -> Value:
        """One vector of all their lanes. Their number is a power of two."""
        while len(vectors) > 1:
            pairs = zip(vectors[::2], vectors[1::2], strict=True)
            vectors = [a.shuffle(b, range(2 * a.lanes)) for a, b in pairs]
        return vectors[0]

    def table(self, content: bytes) -> Memory:
        """Constant bytes, as a part of the compiled code."""
        module = self.builder.module
        name = module.get_unique_name("table")
        table = cgutils.global_constant(module, name, cgutils.make_bytearray(content))
        table.align = _VECTOR_BYTES
        return Memory(self, self.builder.bitcast(table, ir.IntType(8).as_pointer()), 8)

    def lane_numbers(self) -> Value:
        return Value(self, ir.Constant(_type(64, LANES), list(range(LANES))))

    def call(self, name: str, returns: Any, *arguments: Any) -> Any:
        """Call one of LLVM's intrinsic functions."""
        kind = ir.FunctionType(returns, [argument.type for argument in arguments])
        function = cgutils.get_or_insert_function(self.builder.module, kind, f"llvm.{name}")
        return self.builder.call(function, arguments)

    @contextmanager
    def loop(self, start: Operand, stop: Operand, step: int = 1) -> Iterator[Value]:
        """A loop at run time, over range(start, stop, step)."""
        bounds = (self.constant(n) if isinstance(n, int) else n for n in (start, stop, step))
        with cgutils.for_range_slice(self.builder, *(n.ir for n in bounds)) as (index, _):
            yield Value(self, index)

    @contextmanager
    def repeat_while(self, condition: Callable[[], Value]) -> Iterator[None]:
        test = self.builder.append_basic_block("while")
        self.builder.branch(test)
        self.builder.position_at_end(test)
        with self.when(condition()):
            yield
            self.builder.branch(test)

    def when(self, condition: Value) -> Any:
        """A context whose code runs only if the condition holds."""
        return self.builder.if_then(condition.ir)


def _type(bits: int, lanes: int) -> Any:
    return ir.VectorType(ir.IntType(bits), lanes) if lanes > 1 else ir.IntType(bits)
