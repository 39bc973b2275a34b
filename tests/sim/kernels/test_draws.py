import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from threshnet.sim import InputError, unpack
from threshnet.sim.kernels.runtime.jit import helper, primitive
from threshnet.sim.kernels.runtime.threefry import draw_words, threefry
from threshnet.sim.kernels.trials import Draws
from threshnet.sim.kernels.trials import draws as draws_module

from . import plain

# The "threefry4x64 20" rows of Random123's kat_vectors: counter, key, output.
KNOWN_ANSWERS = [
    ("0 0 0 0", "0 0 0 0", "09218ebde6c85537 55941f5266d86105 4bd25e16282434dc ee29ec846bd2e40b"),
    (
        "ffffffffffffffff " * 4,
        "ffffffffffffffff " * 4,
        "29c24097942bba1b 0371bbfb0f6f4e11 3c231ffa33f83a1c cd29113fde32d168",
    ),
    (
        "243f6a8885a308d3 13198a2e03707344 a4093822299f31d0 082efa98ec4e6c89",
        "452821e638d01377 be5466cf34e90c6c be5466cf34e90c6c c0ac29b7c97c50dd",
        "a7e8fde591651bd9 baafd0c30138319b 84a5c1a729e685b9 901d406ccebc1ba4",
    ),
]
SEEDS = st.sampled_from([0, 2**63 - 1, 2**63, 2**64 - 1]) | st.integers(0, 2**64 - 1)
TRIALS = st.sampled_from([0, 2**32, 2**63 - 1]) | st.integers(0, 1000)


@primitive
def _encrypt(code, counter, key, out):
    words = threefry([counter[i].spread(8) for i in range(4)], [key[i] for i in range(4)])
    for place, word in enumerate(words):
        out[place] = word.lane(7)


@helper
def encrypt(counter, key, out):
    _encrypt(counter, key, out)


@helper
def draw_from(out, seed, first):
    draw_words(out, seed, 1, 0, first, len(out))


@pytest.mark.parametrize("row", KNOWN_ANSWERS)
def test_threefry_gives_the_published_answers(row):
    counter, key, expected = ([int(word, 16) for word in words.split()] for words in row)
    out = np.zeros(4, np.uint64)
    encrypt(np.array(counter, np.uint64), np.array(key, np.uint64), out)
    assert out.tolist() == plain.threefry(counter, key) == expected


@given(SEEDS, TRIALS, st.sampled_from([1, 3, 63, 64, 65, 200]), st.integers(1, 40))
def test_patterns_follow_the_documented_layout(seed, trial, inputs, samples):
    words = -(-inputs // 64)
    for p, row in enumerate(Draws(inputs, samples, seed).patterns(trial).tolist()):
        drawn = sum(
            plain.stream_word(seed, trial, 0, p * words + w) << 64 * w for w in range(words)
        )
        assert sum(word << 64 * w for w, word in enumerate(row)) == drawn % 2**inputs


@given(SEEDS, TRIALS, st.sampled_from([1, 64, 65, 4200]), st.integers(1, 3))
def test_labels_follow_the_documented_layout(seed, trial, groups, size):
    words = [plain.stream_word(seed, trial, 1, j) for j in range(groups // 64 + 1)]
    expected = [1 if words[g // 64] >> g % 64 & 1 else -1 for g in range(groups)]
    assert Draws(5, groups, seed).labels(trial).tolist() == expected
    grouped = Draws(5, groups * size, seed, groups).labels(trial)
    assert grouped.dtype == np.int8
    assert grouped.tolist() == np.repeat(expected, size).tolist()


def test_the_layout_never_changes():
    draws = Draws(inputs=64, samples=9, seed=0)
    assert draws.patterns(0)[[0, 8], 0].tolist() == [0x09218EBDE6C85537, 0x55941F5266D86105]
    assert draws.labels(0).tolist() == [1, -1, 1, -1, -1, -1, -1, -1, -1]


def test_the_last_words_of_the_largest_trial_have_their_own_counters():
    first, out = 2**45 - 64, np.zeros(64, np.uint64)
    draw_from(out, np.uint64(2**64 - 1), first)
    assert out.tolist() == [plain.stream_word(2**64 - 1, 1, 0, first + j) for j in range(64)]


def test_patterns_depend_on_neither_samples_nor_groups_nor_calls(monkeypatch):
    longer = Draws(130, 90, 7).patterns(2)
    monkeypatch.setattr(draws_module, "_WORDS_A_CALL", 64)
    assert np.array_equal(Draws(130, 60, 7, groups=4).patterns(2), longer[:60])


def test_numpy_integers_mean_what_python_integers_do():
    typed = Draws(np.int8(100), np.int16(300), np.uint64(2**64 - 1))
    assert np.array_equal(typed.patterns(np.uint64(3)), Draws(100, 300, 2**64 - 1).patterns(3))


def test_inputs_are_fair_and_uncorrelated():
    x = unpack(Draws(130, 20_000, 1).patterns(0), 130).astype(np.float32)
    assert np.abs(x.sum(axis=0)).max() < 5 * np.sqrt(len(x))
    assert np.abs(x.T @ x - len(x) * np.eye(130)).max() < 5 * np.sqrt(len(x))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((0, 1, 0), "`inputs` must be an integer from 1 to 1,048,576, not 0"),
        ((1, 2**31, 0), "`samples` must be .* to 2,147,483,647, not 2147483648"),
        ((1, 1, -1), "`seed` must be an integer from 0 to .*, not -1"),
        ((1, 1, 2**64), "`seed` must be"),
        ((1, 10, 0, 4), "10 samples do not make 4 equal groups; use a multiple of 4"),
    ],
)
def test_impossible_draws_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        Draws(*arguments)
