"""The weights' half of a sweep of belief propagation, for one voter."""

from .floats import WIDTH, Real, Sum
from .jit import primitive
from .vectors import Code, Memory, Value

# The rows of a voter's beliefs.
GATHERED, EVIDENCE, FIELD, MEAN, MOVE, PRIOR, BELIEF_ROWS = range(7)
# The numbers that `update_weights` takes.
STEP, REINFORCEMENT, PULL_SUM, CENTRE_PULL, REACTION, CENTRE_REACTION, COEFFICIENTS = range(7)
# The sums over the weights that it gives back, lane by lane.
MEAN_SUM, CENTRE, SIGNS_CENTRE, SPREAD, CENTRE_SPREAD, TURN, MOTION, WEIGHT_TOTALS = range(8)
# Far beyond certainty, and far below overflow.
STRONGEST = 1e4


@primitive
def update_weights(
    code: Code,
    beliefs: Memory,
    signs: Memory,
    totals: Memory,
    coefficients: Memory,
    centres: Memory,
    present: Memory,
    length: Value,
) -> None:
    """Turn what was gathered from the patterns into new fields, means and packed signs.

    `centres` holds the mean of each input, and `present` is 0 for the padding and else 1.
    """
    zero = Real.constant(code, 0)
    given = [Real.repeat(coefficients, index) for index in range(COEFFICIENTS)]
    sums = [Sum(zero) for _ in range(WEIGHT_TOTALS)]
    with code.loop(0, length, WIDTH) as at:
        old = [Real.load(beliefs, length * row + at) for row in range(BELIEF_ROWS)]
        centre, exists = Real.load(centres, at), Real.load(present, at)
        constancy = centre * centre
        variation = exists - constancy
        pull = old[GATHERED] * 2 - given[PULL_SUM] + centre * (given[CENTRE_PULL] - given[PULL_SUM])
        reaction = variation * given[REACTION] + constancy * given[CENTRE_REACTION]
        heard = pull + reaction * old[MEAN] + old[PRIOR]
        evidence = old[EVIDENCE] + (heard - old[EVIDENCE]) * given[STEP]
        field = (evidence + old[FIELD] * given[REINFORCEMENT]).clip(STRONGEST) * exists
        mean = field.tanh() * exists
        move = mean - old[MEAN]
        new = {GATHERED: zero, EVIDENCE: evidence, FIELD: field, MEAN: mean, MOVE: move}
        for row, value in new.items():
            value.store(beliefs, length * row + at)
        signs[at // WIDTH] = (field > 0).as_bits()
        spread = 1 - mean * mean
        terms = {
            MEAN_SUM: mean,
            CENTRE: centre * mean,
            SIGNS_CENTRE: centre.where(field > 0, 0 - centre),
            SPREAD: variation * spread,
            CENTRE_SPREAD: constancy * spread,
            TURN: move * old[MOVE],
            MOTION: move * move,
        }
        for index, term in terms.items():
            sums[index].value += term
    for index, total in enumerate(sums):
        total.value.store(totals, index * WIDTH)
