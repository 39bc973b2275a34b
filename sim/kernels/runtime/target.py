"""The CPU that numba compiles for, which need not be the one that it runs on.

A CPU's name implies features that numba does not list. So LLVM compiles one vector popcount for
the target, and the instructions that it picks show what the target has.
"""

import re
from functools import cache
from typing import NamedTuple

from llvmlite import binding
from numba.core import registry

_POPCOUNT = """
declare <8 x i64> @llvm.ctpop.v8i64(<8 x i64>)
define <8 x i64> @probe(<8 x i64> %words) {
  %counts = call <8 x i64> @llvm.ctpop.v8i64(<8 x i64> %words)
  ret <8 x i64> %counts
}
"""
# What the assembly holds, the name for that, and the lanes of a look-up.
_VECTORS = (
    (r"vpopcntq", "AVX-512", 0),
    (r"\bcnt\b", "NEON", 0),
    (r"pshufb.*zmm", "AVX-512 without popcount", 64),
    (r"pshufb.*ymm", "AVX2", 32),
    (r"pshufb", "SSSE3", 16),
)


class Target(NamedTuple):
    """A CPU's name, and its widest vector instructions.

    `lookup_lanes` is the number of bytes that one instruction looks up in a table. It is 0 if there
    is no such instruction, or no need for one because vectors have a popcount.
    """

    name: str
    vectors: str
    lookup_lanes: int


@cache
def cpu_target() -> Target:
    return target_of(*registry.cpu_target.target_context.codegen().magic_tuple())


def target_of(triple: str, name: str, features: str) -> Target:
    machine = binding.Target.from_triple(triple).create_target_machine(name, features)
    assembly = machine.emit_assembly(binding.parse_assembly(_POPCOUNT))
    found = (entry for pattern, *entry in _VECTORS if re.search(pattern, assembly))
    return Target(name, *next(found, ("default features", 0)))
