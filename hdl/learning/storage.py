"""The learning core's memories. Only the table of windows relies on its initial contents."""

from collections.abc import Sequence

from amaranth.hdl import Module, Mux, Signal, Value

from ..cores.hierarchy import add_module
from ..cores.values import delayed
from ..folded.memory import BankedMemory
from ..folded.storage import family_of, index_bits, plan_storage
from ..options import Target

# A ring of more flip-flops than this is larger than a RAM block and its pointer.
_LONGEST_RING_BITS = 220


def add_ram(
    m: Module, platform: object, name: str, depth: int, width: int, target: Target
) -> BankedMemory:
    storage, _ = plan_storage(depth, width, width, family_of(target))
    add_module(m, platform, name, ram := BankedMemory(storage, [0] * depth, target))
    return ram


def add_table(
    m: Module, platform: object, name: str, words: Sequence[int], width: int, target: Target
) -> BankedMemory:
    storage, _ = plan_storage(len(words), width, 0, family_of(target))
    add_module(m, platform, name, table := BankedMemory(storage, words, target))
    return table


def ring(
    m: Module, platform: object, newest: Signal, advance: Value, length: int, target: Target
) -> Value:
    """What the register `newest`, which loads on `advance`, held `length - 1` loads ago."""
    if length * len(newest) <= _LONGEST_RING_BITS:
        oldest = newest
        for place in range(1, length):
            oldest = delayed(m, oldest, advance, f"{newest.name}{place}")
        return oldest
    ram = add_ram(m, platform, f"{newest.name}s", length, len(newest), target)
    pointer = Signal(index_bits(length), name="ring_pointer")
    following = Signal.like(pointer, name="ring_following")
    after = Signal.like(pointer, name="ring_after")
    m.d.comb += [
        following.eq(Mux(pointer == length - 1, 0, pointer + 1)),
        after.eq(Mux(following == length - 1, 0, following + 1)),
        ram.write_address.eq(pointer),
        ram.write_data.eq(newest),
        ram.write_enable.eq(advance),
        ram.read_address.eq(Mux(advance, after, following)),
    ]
    m.d.sync += pointer.eq(Mux(advance, following, pointer))
    return ram.read_data
