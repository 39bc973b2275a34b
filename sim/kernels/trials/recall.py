"""Counts the samples of a block that a trial's network gets wrong.

N-1 is the top plane of a counter. N-2L-1 is its panels, as in layers/tiles.py, and LIMITS vectors
for each panel. `flips` holds the labels, as steps.py describes.
"""

from functools import partial

from ..layers import lookup
from ..layers.tiles import Tile, distance_limit, lane_sums, last_word_mask, words_of
from ..runtime.jit import primitive
from ..runtime.vectors import LANES, Code, Memory, Value, Variable, whole_vectors
from .counters import weight_words

# A pair's limits on the distance: for its two units on a positive sample, then on a negative one.
LIMITS = 4
_VOTERS = 64  # The samples whose votes are counted side by side.


@primitive
def neuron_misses(
    code: Code,
    counter: Memory,
    planes: Value,
    inputs: Value,
    margin: Value,
    patterns: Memory,
    flips: Memory,
    count: Value,
) -> Value:
    """How many samples the counter's weight row gets wrong. Here the lanes are words."""
    words, lanes = words_of(inputs), code.lane_numbers()
    last = (words - 1) & -LANES
    whole = (lanes + last < words - 1).choose(-1, 0)
    mask = (lanes + last).equals(words - 1).choose(last_word_mask(inputs), whole)
    for_yes = distance_limit(inputs, margin - margin.at_most(1)).spread(LANES)
    for_no = distance_limit(inputs, margin * -1).spread(LANES)
    errors = Variable(code.zeros())
    with code.loop(0, count, LANES) as first:
        samples = [patterns + (first + offset) * words for offset in range(LANES)]
        weights = weight_words(counter, planes, last).vector(0)
        sums = [Variable(((weights ^ sample.vector(last)) & mask).popcount()) for sample in samples]
        with code.loop(0, last, LANES) as column:
            weights = weight_words(counter, planes, column).vector(0)
            for total, sample in zip(sums, samples, strict=True):
                total.value += (weights ^ sample.vector(column)).popcount()
        limit = (flips.vector(first) < 0).choose(for_no, for_yes)
        fired = lane_sums([total.value for total in sums]) < limit
        errors.value += _count_wrong(fired, flips, first, count)
    return errors.value.total()


def _pair_misses(
    by_label: bool,
    code: Code,
    panels: Memory,
    limits: Memory,
    pairs: Value,
    inputs: Value,
    patterns: Memory,
    flips: Memory,
    count: Value,
) -> Value:
    """How many samples the network gets wrong. Both units of a pair use one distance."""
    words = words_of(inputs)
    errors = Variable(code.zeros())
    with code.loop(0, count, LANES) as first:
        tile = Tile([patterns + (first + offset) * words for offset in range(LANES)], inputs)
        votes = [Variable(code.zeros()) for _ in range(LANES)]
        with code.loop(0, pairs, LANES) as pair:
            distances = tile.distances(panels + pair * whole_vectors(words))
            for offset, (vote, distance) in enumerate(zip(votes, distances, strict=True)):
                place = pair * LIMITS + (flips[first + offset] & 2 * LANES if by_label else 0)
                plus, minus = limits.vector(place), limits.vector(place + LANES)
                vote.value += (distance < plus).resize(64) - (distance < minus).resize(64)
        fired = code.zeros() < lane_sums([vote.value for vote in votes])
        errors.value += _count_wrong(fired, flips, first, count)
    return errors.value.total()


# Without a margin both labels have the same limits, which then stay in registers.
pair_misses = primitive(partial(_pair_misses, False))
pair_misses_by_label = primitive(partial(_pair_misses, True))


@primitive
def pair_misses_by_lookup(
    code: Code,
    panels: Memory,
    limits: Memory,
    pairs: Value,
    inputs: Value,
    patterns: Memory,
    flips: Memory,
    count: Value,
    room: Memory,
) -> Value:
    """As `_pair_misses`, in whole blocks of lookup.py."""
    words, errors = words_of(inputs), Variable(code.zeros())
    with code.loop(0, count, lookup.BLOCK) as block:
        x = patterns + block * words
        distances = lookup.block_distances(x, inputs, panels, whole_vectors(words), pairs, room)
        with code.loop(0, lookup.BLOCK, _VOTERS) as lane:
            is_no = flips.vector(block + lane, _VOTERS).resize(room.bits) < 0
            votes = Variable(code.zeros(room.bits, _VOTERS))
            with code.loop(0, pairs) as pair:
                own = limits + ((pair & -LANES) * LIMITS + (pair & LANES - 1))
                four = [own[limit * LANES].resize(room.bits) for limit in range(LIMITS)]
                distance = distances.vector(pair * lookup.BLOCK + lane, _VOTERS)
                plus, minus = (distance < is_no.choose(four[2 + n], four[n]) for n in range(2))
                votes.value += minus.extend(room.bits) - plus.extend(room.bits)
            for start in range(0, _VOTERS, LANES):
                fired = code.zeros() < votes.value.part(start, LANES).extend(64)
                errors.value += _count_wrong(fired, flips, block + lane + start, count)
    return errors.value.total()


def _count_wrong(fired: Value, flips: Memory, first: Value, count: Value) -> Value:
    """1 in the lane of each misclassified sample, for the eight from `first` that exist."""
    exists = fired.code.lane_numbers() < count - first
    return (fired.equals(flips.vector(first) < 0) & exists).resize(64)
