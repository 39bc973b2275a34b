"""Fills the panels of N-2L-1 with rows and windows, as a trial's samples arrive."""

from collections.abc import Callable
from functools import partial

from .jit import primitive
from .majority import add_votes, start_vote, winners
from .pair_plans import FIRST_PAIR, PAIRS, SAMPLES, WINDOWS
from .saturating import add_counts, start_count
from .tiles import distance_limit, words_of
from .vectors import LANES, Code, Memory, Value, Variable, whole_vectors


def _learn(
    begin: Callable[..., None],
    add: Callable[..., None],
    code: Code,
    plan: Memory,
    progress: Memory,
    counter: Memory,
    planes: Value,
    panels: Memory,
    limits: Memory,
    inputs: Value,
    patterns: Memory,
    flips: Memory,
    members: Memory,
    count: Value,
) -> None:
    """Deal a side's next `count` samples to its groups, and store each group that fills up.

    `progress` holds how many of the side's samples earlier blocks have dealt. `begin` and `add`
    write the code that resets a counter and adds to it.
    """
    words, samples, pairs = words_of(inputs), plan[SAMPLES], plan[PAIRS]
    dealt = Variable(code.constant(0))
    with code.repeat_while(lambda: dealt.value < count):
        learnt = progress[0]
        # Group j starts at floor(j * samples / pairs). This skips the empty ones.
        group = ((learnt + 1) * pairs - 1) // samples
        start, stop = group * samples // pairs, (group + 1) * samples // pairs
        taken, voters = (stop - learnt).at_most(count - dealt.value), members + dealt.value
        with code.when(learnt.equals(start)):
            begin(code, counter, planes, words, stop - start)
        add(code, counter, planes, words, patterns, flips, voters, taken)
        with code.when((learnt + taken).equals(stop)):
            pair = plan[FIRST_PAIR] + group
            panel, lane = pair & -LANES, pair & (LANES - 1)
            _store_row(code, panels + (panel * whole_vectors(words) + lane), counter, planes, words)
            label = flips[voters[0]] | 1
            window = plan + ((stop - start - samples // pairs) * 2 + WINDOWS)
            for unit in range(2):
                limit = distance_limit(inputs, window[unit] * label)
                limits[panel * 2 + lane + unit * LANES] = limit
        progress[0] = learnt + taken
        dealt.value += taken


def _store_row(code: Code, lane: Memory, counter: Memory, planes: Value, words: Value) -> None:
    """Copy a counter's weight row into one lane of a panel."""
    with code.loop(0, words, LANES) as column:
        row = winners(counter, planes, column)
        for word in range(LANES):
            lane[(column + word) * LANES] = row[word]


def _learner(name: str, begin: Callable[..., None], add: Callable[..., None]) -> Callable[..., int]:
    emit = partial(_learn, begin, add)
    emit.__name__ = name  # type: ignore[attr-defined]
    return primitive(emit)


learn_by_vote = _learner("learn_by_vote", start_vote, add_votes)
learn_saturating = _learner("learn_saturating", start_count, add_counts)
