"""The checks of a loadable core: images that it must refuse, and good ones at awkward moments."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ...sim import Layer, Network
from ..buses.traffic import Action, Fate, Step, Traffic, drain_clocks, first_byte_apart, image_steps
from ..cores.folded.image import CRC_BYTES, image_body, image_header, load_image, sealed
from ..lib.core import Core
from .feed import Feed
from .stimulus import Check, Stimulus, joined

# A core that accepts an image takes the beat that is on offer within so many clocks.
_VERDICT_CLOCKS = 8
_MOST_CUTS = 12
_MOMENTS = "behind a stall", "against a flood", "before a reset", "after a cut", "with gaps"
_CRC_POLYNOMIAL = 0xEDB8_8320

Answers = Callable[[Feed, int], Stimulus]
"""Sends so many whole vectors, and expects the answers of the given feed's network."""


def bad_image_checks(feed: Feed, rng: np.random.Generator) -> list[Check]:
    """Images that the core of `feed` must refuse. They leave it without a network."""
    network, image, header = feed.network, feed.image(), len(image_header(feed.outline))
    body = image[:-CRC_BYTES]
    inside = rng.permutation(range(1, len(body))).tolist()[:_MOST_CUTS]
    # The first cut keeps a huge image from being sent once more.
    cuts = [header + 1, len(image) - 1, len(image), 1, *inside]
    tiny = Network([Layer([[1] * (2 if network.shape == (1, 1) else 1)], [0])], network.output)
    places = [int(rng.integers(header, len(body))), len(image) - 1, header, len(body) - 1]

    def refused(name: str, why: str, makers: Sequence[Callable[[], bytes]]) -> Check:
        cases = [partial(_refusal_of, make) for make in makers]
        return Check(name, f"an image {why} is refused", cases)

    corrupt = [partial(_flipped, image, place) for place in places]
    corrupt += (partial(_with_wrong_residue, image, bit) for bit in range(8 * CRC_BYTES))
    short = [partial(sealed, body[: header + 1]), partial(bytes, image[:-1])]
    short += (partial(sealed, body[:-missing]) for missing in range(1, 2 * CRC_BYTES))
    short += (partial(bytes, image[:length]) for length in (1, header, len(body)))
    # A count of bytes that wraps would take these for an image that ends in the right place.
    long = [partial(sealed, image + bytes((1 << power) - CRC_BYTES)) for power in range(2, 9)]
    long += partial(sealed, body + bytes(1)), partial(bytes, image + image)
    other = [partial(load_image, tiny)]
    other += (partial(_with_wrong_header, body, place) for place in reversed(range(header)))
    return [
        Check(
            "image cut by a reset",
            "a reset during a load leaves the core without a network",
            [partial(_cut_by_reset, image, cut, place % 2) for place, cut in enumerate(cuts)],
        ),
        replace(refused("corrupt image", "with a wrong CRC", corrupt), turns=4),
        refused("short image", "that ends early", short),
        replace(refused("long image", "that runs on", long), is_essential=False),
        refused("image of another shape", "with another header", other),
    ]


def recovery_check(feed: Feed, vectors: Stimulus) -> Check:
    """Load the feed's network straight after a bad image, and run `vectors` on it."""
    image = feed.image()
    bad = image_steps(_flipped(image[:3], 1), is_bad=True)
    loading = Stimulus(Traffic(bad + image_steps(image)))
    rule = "a good image is accepted whatever came before it"
    return Check("good image after bad ones", rule, [lambda: joined([loading, vectors])])


def reload_check(
    core: Core, held: Feed, other: Feed, answers: Answers, rng: np.random.Generator
) -> Check:
    """Load the two networks in turn, into a core that starts with `held`."""

    def case(number: int, moment: str) -> Stimulus:
        old, new = (other, held) if number % 2 else (held, other)
        image, turn = _with_noise(new, rng), number // len(_MOMENTS)
        earlier, later = answers(old, 1 + turn % 2), answers(new, 4)
        loading = [*_with_gaps(image, rng)] if moment == "with gaps" else image_steps(image)
        if moment == "behind a stall":
            earlier.traffic.stalls[0] = drain_clocks(core) + len(image) * turn // 2
        if moment == "after a cut":
            cut = image_steps(image[: rng.integers(1, len(image))], last=False)
            steps = [*cut, Step(Action.AWAIT), Step(Action.RESET), *loading, *later.traffic.steps]
        elif moment == "against a flood":
            flood = [Step(Action.HOLD, last=1), loading[0]._replace(gap=turn), *loading[1:]]
            doomed = [s._replace(results=Fate.DISCARDED) for s in (*flood, Step(Action.RESET))]
            steps = [Step(Action.AWAIT), *doomed, *later.traffic.steps]
        elif moment == "before a reset":
            steps = [Step(Action.AWAIT), *loading, Step(Action.RESET, turn), *later.traffic.steps]
        else:
            begun = int(rng.integers(core.beats)) * core.loads_within_vector
            steps = _inserted(loading, later.traffic.steps, begun)
        return joined([earlier, replace(later, traffic=replace(later.traffic, steps=steps))])

    rule = "vectors that end after an image's first byte get the new network, and others the old"
    cases = [partial(case, number, moment) for number, moment in enumerate(4 * _MOMENTS)]
    return Check("good image at an awkward moment", rule, cases, is_essential=False)


def _inserted(loading: list[Step], beats: list[Step], begun: int) -> list[Step]:
    """Load after `begun` of the beats, with the next one on offer all the while."""
    following = beats[begun]._replace(gap=0)
    during = _holding(loading, following._replace(action=Action.HOLD, amount=0))
    return [*beats[:begun], *during, following, *beats[begun + 1 :]]


def _holding(loading: list[Step], beat: Step) -> list[Step]:
    """Put `beat` on offer after an image's first byte, from which on the core must refuse it."""
    first, *rest = first_byte_apart(loading[0])
    return [first, beat, *rest, *loading[1:]]


def _refusal(image: bytes, before: Sequence[Step] = ()) -> Stimulus:
    """The core must take all of `image` and then no beat, not even after a reset."""
    beat, reset = Step(Action.HOLD), Step(Action.RESET, _VERDICT_CLOCKS)
    loading = _holding(image_steps(image, is_bad=True), beat) if image else [beat]
    return Stimulus(Traffic([*before, *loading, reset, beat, reset]))


def _refusal_of(make_image: Callable[[], bytes]) -> Stimulus:
    return _refusal(make_image())


def _cut_by_reset(image: bytes, cut: int, sends_rest: int) -> Stimulus:
    before = [*image_steps(image[:cut], last=False), Step(Action.RESET)]
    return _refusal(image[cut:] if sends_rest else b"", before)


def _with_gaps(image: bytes, rng: np.random.Generator) -> Iterator[Step]:
    for place, (octet, gap) in enumerate(zip(image, rng.integers(0, 3, len(image)), strict=True)):
        yield Step(Action.BYTES, int(gap), 1, int(place == len(image) - 1), data=octet)


def _with_noise(feed: Feed, rng: np.random.Generator) -> bytes:
    """The feed's image, with noise in the spare bits that end each row of weights."""
    body, filled = (
        np.frombuffer(image_body(feed.network, feed.raw, bit), np.uint8) for bit in (False, True)
    )
    return sealed((body | filled & rng.integers(0, 256, len(body), np.uint8)).tobytes())


def _flipped(image: bytes, place: int) -> bytes:
    return image[:place] + bytes([image[place] ^ 1 << place % 8]) + image[place + 1 :]


def _with_wrong_header(body: bytes, place: int) -> bytes:
    return sealed(_flipped(body, place))


def _with_wrong_residue(image: bytes, bit: int) -> bytes:
    """Spoil the CRC so that the register which checks it ends up wrong in just one `bit`.

    Any other damage changes about half of its bits, and so passes a core that ignores some.
    """
    error = 1 << bit
    for _ in range(8 * CRC_BYTES):  # The register's steps, backwards.
        error = (error ^ _CRC_POLYNOMIAL) << 1 | 1 if error >> 31 else error << 1
    crc = zlib.crc32(body := image[:-CRC_BYTES]) ^ error
    return body + crc.to_bytes(CRC_BYTES, "little")
