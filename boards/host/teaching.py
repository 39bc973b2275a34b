"""Makes each step of a course take effect once and in order, on a line that loses frames."""

import secrets

from ...hdl.cores.learning.options import LearningOptions
from ..protocol import HASH_BYTES, STEP_HEAD, Command, Response
from .course import Course
from .exchange import BoardError, Exchange

_HASHES = 1 << 8 * HASH_BYTES
# A loss wastes the rest of its batch, and each batch costs a round trip.
_LONGEST_BATCH = 512


class DroppedError(BoardError):
    """A learning core has had no room for a sample. It has learned all the others."""

    def __init__(self, port: str, core: LearningOptions) -> None:
        super().__init__(
            f"{port} has dropped samples, since a pair takes at most {core.max_group:,} and none "
            "is open after the last; clear it, and teach it fewer"
        )


def teach(exchange: Exchange, course: Course, held: int | None, gap: int) -> Response | None:
    """Teach a board whose hash is `held`, and return the response that shows the last step done.

    Each step names the hash before it and a new one, so a response tells how far the board has
    come. If it has none of those hashes, it has lost its place, and None is returned.
    """
    count = len(course.operations)
    first = 1 + secrets.randbelow(_HASHES - 1 - count)  # 0 is the hash after a reset.
    hashes = [held or 0, *range(first, first + count)]
    if course.hash is not None:
        hashes[-1] = course.hash
    places = {each: place for place, each in enumerate(hashes)}

    def payload(step: int) -> bytes:
        head = STEP_HEAD.pack(course.operations[step], hashes[step], hashes[step + 1])
        return head + bytes(course.vectors[step])

    # The first step goes alone. A late repeat of it could otherwise meet its hash again, when a
    # board is taught the network that it holds already.
    done, batch = 0, 1
    while True:
        payloads = [payload(step) for step in range(done, min(done + batch, count))]
        *_, (_, latest) = exchange.ask(Command.TEACH, payloads, gap)
        # Every step of the batch has been answered, so at least its first has taken effect.
        reached = places.get(latest.hash, 0)
        if reached <= done:
            return None
        if reached == count:
            return latest
        done, batch = reached, min(2 * (reached - done), _LONGEST_BATCH)
