"""The patterns' half of a sweep of belief propagation, for one block of 64 patterns."""

from .blocks import BLOCK
from .floats import WIDTH, Real, Sum, as_conditions
from .jit import primitive
from .vectors import LANES, Code, Memory, Value, Variable

# A field further from its threshold, in deviations, counts as this far. Then nothing underflows,
# and a pattern that is hopelessly wrong pulls no harder than one that is badly wrong.
FURTHEST = 6.0
# What `answer` reads about each voter, and what it adds up for each, lane by lane.
OFFSET, VARIANCE, SHARPNESS, REACH, VOTER_FIELDS = range(5)
PULL, STIFFNESS, VOTER_TOTALS = range(3)

_VOTERS_AT_ONCE = 4
_PARTS = range(0, BLOCK, WIDTH)
# Keeps products of chances clear of denormal numbers, which are slow.
_LEAST_CHANCE = 1e-14


@primitive
def add_selected(
    code: Code,
    sums: Memory,
    sums_stride: Value,
    terms: Memory,
    terms_stride: Value,
    quarters: Memory,
    count: Value,
    voters: Value,
) -> None:
    """To sums[k, j], for j below 64, add each terms[k, i] for which word i has bit j set.

    The words come as `quarters` of 16 bits, which load straight into mask registers.
    """

    def add(first: Value, together: int) -> None:
        rows = [first + voter for voter in range(together)]
        tile = [[Sum(Real.load(sums, row * sums_stride + at)) for at in _PARTS] for row in rows]
        with code.loop(0, count) as index:
            masks = [as_conditions(quarters[index * len(_PARTS) + at // WIDTH]) for at in _PARTS]
            for row, totals in zip(rows, tile, strict=True):
                term = Real.repeat(terms, row * terms_stride + index)
                for total, mask in zip(totals, masks, strict=True):
                    before = total.value
                    total.value = (before + term).where(mask, before)
        for row, totals in zip(rows, tile, strict=True):
            for total, at in zip(totals, _PARTS, strict=True):
                total.value.store(sums, row * sums_stride + at)

    whole = voters & -_VOTERS_AT_ONCE
    with code.loop(0, whole, _VOTERS_AT_ONCE) as voter:
        add(voter, _VOTERS_AT_ONCE)
    with code.loop(whole, voters) as voter:
        add(voter, 1)


@primitive
def answer(
    code: Code,
    fields: Memory,
    pulls: Memory,
    totals: Memory,
    voter_fields: Memory,
    labels: Memory,
    doubts: Memory,
    step: Memory,
    scratch: Memory,
    voters: Value,
    quorum: Value,
) -> None:
    """Replace `fields` by how hard each pattern pulls on each voter, and move `pulls` that way.

    A pull is the derivative of ln(Z + doubt) in the voter's mean field, where Z is the chance
    that the vote gives the label. The stiffness is minus the second derivative. A voter says yes
    above its threshold, and changes its mind again at a distance REACH from it, unless that is 0.
    """
    zero, one = Real.constant(code, 0), Real.constant(code, 1)
    row = quorum * WIDTH
    last = row - WIDTH
    yeses, noes, slopes, bends, later, earlier = (scratch + voters * (WIDTH * n) for n in range(6))

    def keep(voter: Value, *values: Real) -> None:
        """The chances of yes and no, and the first and minus the second derivative of the first."""
        for value, memory in zip(values, (yeses, noes, slopes, bends), strict=True):
            value.store(memory, voter * WIDTH)

    def no_votes(counts: Memory) -> None:
        one.store(counts, 0)
        with code.loop(WIDTH, row, WIDTH) as count:
            zero.store(counts, count)

    def add_vote(after: Memory, before: Memory, voter: Value) -> None:
        """Both hold the chance of each number of yeses below the quorum."""
        yes, no = Real.load(yeses, voter * WIDTH), Real.load(noes, voter * WIDTH)
        fewer = Sum(zero)
        with code.loop(0, row, WIDTH) as count:
            same = Real.load(before, count)
            (same * no + (fewer.value * yes + _LEAST_CHANCE)).store(after, count)
            fewer.value = same

    def about(voter: Value, field: int) -> Real:
        return Real.repeat(voter_fields, voter * VOTER_FIELDS + field)

    with code.loop(0, code.constant(BLOCK), WIDTH) as part:
        with code.loop(0, voters) as voter:
            at = voter * BLOCK + part
            mean = Real.load(fields, at) * 2 + about(voter, OFFSET)
            cavity = mean - about(voter, VARIANCE) * Real.load(pulls, at)
            distance = (cavity * about(voter, SHARPNESS)).clip(FURTHEST)
            density, yes, no = distance.normal()
            keep(voter, yes, no, density, distance * density)
            with code.when(~voter_fields[voter * VOTER_FIELDS + REACH].equals(0)):
                reach = about(voter, REACH)
                far = ((cavity - reach) * about(voter, SHARPNESS)).clip(FURTHEST)
                far_density, beyond, short = far.normal()
                # The difference of the two small tails keeps its precision.
                inside = abs((no - short).where(distance + far > 0, yes - beyond))
                keep(
                    voter,
                    inside.where(reach > 0, yes + short),
                    (no + beyond).where(reach > 0, inside),
                    density - far_density,
                    distance * density - far * far_density,
                )

        # Both outcomes are summed, since one minus the other would lose the small chances.
        carried, lost = Sum(zero), Sum(zero)
        no_votes(earlier)
        with code.loop(0, voters) as voter:
            counts = earlier + voter * row
            carried.value += Real.load(counts, last) * Real.load(yeses, voter * WIDTH)
            add_vote(counts + row, counts, voter)
        with code.loop(0, row, WIDTH) as count:
            lost.value += Real.load(earlier, voters * row + count)
        label = Real.load(labels, part)
        scale = label / (carried.value.where(label > 0, lost.value) + Real.load(doubts, part))

        no_votes(later)
        with code.loop(0, voters) as done:
            voter = voters - done - 1
            at = voter * BLOCK + part
            decisive = Sum(zero)
            with code.loop(0, row, WIDTH) as count:
                before = Real.load(earlier, voter * row + count)
                decisive.value += before * Real.load(later, last - count)
            add_vote(later, later, voter)
            sharpness = about(voter, SHARPNESS)
            leverage = decisive.value * scale * sharpness
            pull = leverage * Real.load(slopes, voter * WIDTH)
            pull = pull.where(abs(pull) > _LEAST_CHANCE, 0)
            stiffness = pull * pull + leverage * Real.load(bends, voter * WIDTH) * sharpness
            pull.store(fields, at)
            old = Real.load(pulls, at)
            (old + ((pull - old) * Real.repeat(step, 0) + _LEAST_CHANCE)).store(pulls, at)
            pull.add_to(totals, (voter * VOTER_TOTALS + PULL) * WIDTH)
            stiffness.add_to(totals, (voter * VOTER_TOTALS + STIFFNESS) * WIDTH)


def scratch_floats(voters: int, quorum: int) -> int:
    """How much scratch `answer` needs."""
    return WIDTH * (5 * voters + (voters + 1) * quorum)


@primitive
def cost_of_errors(
    code: Code,
    patterns: Memory,
    signed_costs: Memory,
    rows: Memory,
    limits: Memory,
    words: Value,
    voters: Value,
    needed: Value,
) -> Value:
    """What the integer network's errors cost.

    Each row has two limits. A pattern that differs from it in fewer bits than the first gains a
    vote, and in fewer than the second loses one. The output is +1 from `needed` votes on.
    """
    parts = range(0, BLOCK, LANES)
    votes = [Variable(code.zeros()) for _ in parts]
    with code.loop(0, voters) as voter:
        distances = [Variable(code.zeros()) for _ in parts]
        with code.loop(0, words) as word:
            weights = rows[voter * words + word]
            for distance, part in zip(distances, parts, strict=True):
                distance.value += (patterns.vector(word * BLOCK + part) ^ weights).popcount()
        for vote, distance in zip(votes, distances, strict=True):
            vote.value += (distance.value < limits[voter * 2]).resize(64)
            vote.value -= (distance.value < limits[voter * 2 + 1]).resize(64)
    total = code.zeros()
    for vote, part in zip(votes, parts, strict=True):
        cost = signed_costs.vector(part)
        if_wrong = (vote.value < needed).choose(cost, code.zeros() - cost)
        total += (if_wrong < 0).choose(0, if_wrong)
    return total.total()
