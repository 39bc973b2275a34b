"""Estimates the size of a learning core without making it."""

from ...buses.cost import bus_cells
from ...lib.memory import Cost, Family, family_of
from .counters import Windows, counter_storage, record_storage, ring_storage
from .options import LearningOptions

# Fitted to nextpnr's counts: the cells for a lane, for a counter's bit in it, for a bit of a
# field, and for each bit of the numbers that only pairs need.
_CELLS: dict[Family, tuple[float, ...]] = {
    "ice40": (4.1, 2.0, 5.4, 5.5),
    "ecp5": (0.5, 3.5, 3.0, 6.3),
    "gowin": (4.2, 4.7, 0.0, 9.6),
}
_POINTER_BIT_CELLS = 4


def learning_cost(options: LearningOptions) -> Cost:
    """Cells and RAM blocks, counted as in `Estimate`, with the cells of any bus."""
    family, rows = family_of(options.target), options.rows
    field_bits = (options.inputs + 1).bit_length()
    memories, pair_bits, cells = [counter_storage(options)], 0, 0.0
    if options.pairs:
        memories += [record_storage(options), Windows.of(options).storage]
        pair_bits = field_bits + rows.bit_length() + options.max_group.bit_length()
    if options.beats > 1:  # Each row's field then waits in a ring.
        if ring := ring_storage(rows, field_bits, options.target):
            memories.append(ring)
            cells = _POINTER_BIT_CELLS * rows.bit_length()
        elif family == "ice40":  # The others count flip-flops apart.
            cells = (rows - 1) * field_bits
    counts = options.lanes, options.word_bits, field_bits, pair_bits
    cells += sum(count * each for count, each in zip(counts, _CELLS[family], strict=True))
    cells += bus_cells(options.as_core_options(), 1)
    costs = [memory.cost for memory in memories]
    return Cost(round(cells) + sum(c.cells for c in costs), sum(c.ram_blocks for c in costs))
