"""The ceiling of any popcount kernel on this CPU: xor, popcount and add, all in registers."""

from ...words import WORD_BITS
from ..runtime.jit import kernel, primitive
from ..runtime.vectors import LANES, Code, Memory, Value, Variable, Words

_CHAINS = 16  # Independent, and enough of them to hide the three instructions' latency.
PRODUCTS_A_ROUND = _CHAINS * LANES * WORD_BITS
STATE_WORDS = (_CHAINS + 1) * LANES


@kernel
def spin(state: Words, rounds: int) -> None:
    """Each round adds popcount(word ^ key) to every word. The last vector holds the keys."""
    _spin(state, rounds)


@primitive
def _spin(code: Code, state: Memory, rounds: Value) -> None:
    key = state.vector(_CHAINS * LANES)
    chains = [Variable(state.vector(chain * LANES)) for chain in range(_CHAINS)]
    with code.loop(0, rounds):
        for total in chains:
            total.value += (total.value ^ key).popcount()
    for chain, total in enumerate(chains):
        state[chain * LANES] = total.value
