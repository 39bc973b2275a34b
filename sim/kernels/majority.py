"""The clipped Hebb rule: a majority vote at each input, counted in bit planes.

A counter holds, for each run of 512 inputs, one vector for each bit of the count. It starts at
a bias chosen so that its top plane turns 1 exactly where the ones are a strict majority: that
plane is the weight row, with a tie giving -1.
"""

from .vectors import LANES, Code, Memory, Value, Variable, whole_vectors

_ADDER_PLANES = 4
ROWS_AT_ONCE = 1 << _ADDER_PLANES


def plane_count(largest_group: int) -> int:
    """The planes that a vote among up to `largest_group` rows needs."""
    return max(_ADDER_PLANES, (largest_group // 2).bit_length() + 1)


def counter_words(words: int, planes: int) -> int:
    """The size of a counter for rows of `words` words."""
    return whole_vectors(words) * planes


def winners(counter: Memory, planes: Value, column: Value) -> Memory:
    """The eight words of the weight row from word `column`, a multiple of eight."""
    return counter + (column * planes + (planes - 1) * LANES)


def start_vote(code: Code, counter: Memory, planes: Value, words: Value, voters: Value) -> None:
    """Reset a counter for a vote among `voters` rows."""
    bias = (code.constant(1) << (planes - 1)) - (voters >> 1) - 1
    with code.loop(0, planes) as plane:
        fill = (((bias >> plane) & 1) * -1).spread(LANES)
        with code.loop(0, words, LANES) as column:
            counter[column * planes + plane * LANES] = fill


def add_votes(
    code: Code,
    counter: Memory,
    planes: Value,
    words: Value,
    patterns: Memory,
    flips: Memory,
    members: Memory,
    count: Value,
) -> None:
    """Add the first `count` samples that `members` names, each times its label.

    Up to ROWS_AT_ONCE further entries of `members` are read, and must name samples too.
    """
    with code.loop(0, words, LANES) as column:
        cell = counter + column * planes
        low = [Variable(cell.vector(plane * LANES)) for plane in range(_ADDER_PLANES)]
        with code.loop(0, count, ROWS_AT_ONCE) as first:

            def carry_out(plane: int, offset: int) -> Value:
                """Add 2**plane rows to the planes below `plane`, and return their overflow."""
                if plane == 0:
                    sample = members[first + offset]
                    row = patterns.vector(sample * words + column) ^ flips[sample]
                    return (first + offset < count).choose(row, 0)
                a = carry_out(plane - 1, offset)
                b = carry_out(plane - 1, offset + (1 << (plane - 1)))
                c = low[plane - 1].value
                low[plane - 1].value = a ^ b ^ c
                return (a & b) | (c & (a | b))

            carry = Variable(carry_out(_ADDER_PLANES, 0))
            with code.loop(_ADDER_PLANES, planes) as upper:
                before = cell.vector(upper * LANES)
                cell[upper * LANES] = before ^ carry.value
                carry.value &= before
        for plane, register in enumerate(low):
            cell[plane * LANES] = register.value
