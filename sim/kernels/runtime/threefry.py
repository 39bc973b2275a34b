"""The random generator Threefry4x64-20 (Salmon, Moraes, Dror and Shaw, SC 2011).

Each trial of a seed has several streams of 64-bit words, and any page of a stream can be computed
directly. docs/formats.md fixes the layout. Changing it would change every seeded result.
"""

from collections.abc import Iterator, Sequence

from .jit import primitive
from .vectors import LANES, Code, Memory, Value

PATTERN_STREAM = 0
LABEL_STREAM = 1
RULE_STREAM = 2
FIRST_FAULT_STREAM = 3
START_STREAM = 16
TEACHER_STREAM = 17
# Each further binary digit of a chance has a stream this much higher.
DIGIT_STREAMS = 256
PAGE_WORDS = 32
# One page is a chain of dependent instructions; two at once keep the vector units busy.
_PAGES_AT_ONCE = 2
DRAW_WORDS = _PAGES_AT_ONCE * PAGE_WORDS

_ROUNDS = 20
_KEY_PARITY = 0x1BD11BDAA9FC1A22
_ROTATIONS = ((14, 16), (52, 57), (23, 40), (5, 37), (25, 33), (46, 12), (58, 22), (32, 32))


def threefry(counter: Sequence[Value], key: Sequence[Value]) -> list[Value]:
    """The four output words for four words of counter and four of key, in every lane."""
    schedule = [*key, key[0] ^ key[1] ^ key[2] ^ key[3] ^ _KEY_PARITY]

    def inject(state: Sequence[Value], number: int) -> list[Value]:
        subkey = [schedule[(number + place) % 5] for place in range(4)]
        subkey[3] += number
        return [word + addend for word, addend in zip(state, subkey, strict=True)]

    a, b, c, d = inject(counter, 0)
    for done in range(1, _ROUNDS + 1):
        first, second = _ROTATIONS[(done - 1) % 8]
        a, c = a + b, c + d
        b, d = d.rotate_left(second) ^ c, b.rotate_left(first) ^ a
        if done % 4 == 0:
            a, b, c, d = inject((a, b, c, d), done // 4)
    return [a, b, c, d]


def drawn_vectors(
    code: Code, seed: Value, trial: Value, stream: Value, first: Value
) -> Iterator[tuple[int, Value]]:
    """DRAW_WORDS words of a stream, as vectors and their offsets. `first` must start a page."""
    zero = code.constant(0)
    lanes = code.lane_numbers()
    blocks = lanes.shuffle(lanes + LANES, range(_PAGES_AT_ONCE * LANES))
    counter = (blocks + (first >> 2), trial, stream, zero)
    for place, words in enumerate(threefry(counter, (seed, zero, zero, zero))):
        for page in range(_PAGES_AT_ONCE):
            part = words.shuffle(words, range(page * LANES, (page + 1) * LANES))
            yield page * PAGE_WORDS + place * LANES, part


def write_words(
    code: Code, out: Memory, seed: Value, trial: Value, stream: Value, first: Value, count: Value
) -> None:
    """Write `count` words of a stream, rounded up to DRAW_WORDS. `first` must start a page."""
    with code.loop(0, count, DRAW_WORDS) as done:
        for offset, words in drawn_vectors(code, seed, trial, stream, first + done):
            out[done + offset] = words


draw_words = primitive(write_words)
