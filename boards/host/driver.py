"""The host's side of a board."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ...hdl import load_image
from ...hdl.cores.folded.image import network_hash
from ...hdl.cores.learning.options import LearningOptions, Operation
from ...hdl.design.raw_feed import feed_for
from ...hdl.lib.outline import Outline, Stamp
from ...hdl.lib.ports import decode_results
from ...hdl.lib.sizes import ceil_div
from ...hdl.toolchain.programs import check_timeout
from ...sim import Network
from ...sim.encoding.codes import Raw
from ...sim.encoding.encoders import Range
from ...sim.errors import argument
from ...sim.files import PathLike
from ...sim.model.backend import Job
from ...sim.model.fields import Bits
from ...sim.model.inputs import checked_values, input_rows
from ...sim.model.network import Integers, Output, check_network, copies_of, shape_text
from ..link.uart import check_baud
from ..protocol import DEFAULT_BAUD, LEARNING_KEYS, VERSIONS, Command, Description, Response, Status
from .course import Course, file_course, more_samples, whole_course
from .exchange import BoardError, Exchange
from .teaching import DroppedError, teach

if TYPE_CHECKING:
    from ...sim import FileFit

DEFAULT_TIMEOUT = 5.0
# Loads to try, and times in a row that the network may go missing, before giving up.
_ATTEMPTS = 4


@dataclass(frozen=True)
class Identity:
    """What a board says about itself, in answer to `Board.identify`.

    Attributes
    ----------
    shape, output
        Those of the network that it was built for.
    loadable : bool
        Whether it takes other networks that differ only in weights, thresholds, scales and biases.
    hash : int or None
        The hash of the network that it holds; None if it holds none, as after a bad load. For a
        learning core it changes with all that is taught, and is None until something has been.
    self_test_passed : bool
        Whether its core gave the right answers to a few built-in vectors when it started.
    input_range : (int, int) or None
        The least and greatest integer that it takes, or None if it takes bits.
    raw : int, str or None
        The form in which it takes raw columns, if it does. `input_range` is then that of a code.
    learning : dict or None
        Of a learning core: its `inputs`, `pairs`, `counter_bits`, `k` and `max_group`.
    dropped : bool
        Whether a learning core has found no room for a sample since it was cleared.
    """

    shape: tuple[int, ...]
    output: Output
    loadable: bool
    hash: int | None
    self_test_passed: bool
    input_range: Range | None = None
    raw: Raw | None = None
    learning: dict[str, Any] | None = None
    dropped: bool = False


class Board(AbstractContextManager["Board"]):
    """A board on a serial port, as a `Backend`. Use it in a `with` block, or call `close`.

    It recovers from lost and damaged bytes, and from a reset of the board. A learning core
    forgets everything in a reset, which is an error.

    Parameters
    ----------
    port : str or path
        A device, such as "/dev/ttyUSB1" or "COM4".
    network : Network, optional
        Given to `load` at once. Without one, the board answers for the network that it holds.
    baud : int
        As given to `build`.
    timeout : float, optional
        How many seconds may pass without any new answer, beyond the time that the bytes take.
        By default 5.

    Raises
    ------
    BoardError
        From any method, if the board cannot be reached, failed its self-test, or cannot hold the
        network.
    MissingToolError
        If pyserial is not installed.
    """

    def __init__(
        self,
        port: PathLike,
        network: Network | None = None,
        *,
        baud: int = DEFAULT_BAUD,
        timeout: float | None = None,
    ) -> None:
        timeout = check_timeout(DEFAULT_TIMEOUT if timeout is None else timeout)
        self._exchange = Exchange(str(port), check_baud(baud), timeout)
        self._network: Network | None = None
        try:
            self._hash = self.identify().hash
            if network is not None:
                self.load(network)
        except BaseException:
            self.close()
            raise

    @property
    def retries(self) -> int:
        """How many requests have been sent again."""
        return self._exchange.retries

    @property
    def raw(self) -> Raw | None:
        """The form in which the board takes raw columns, if it does."""
        return self._description.raw

    def identify(self) -> Identity:
        """Ask the board what it holds now."""
        ((_, response),) = self._exchange.ask(Command.IDENTIFY, [b""])
        description = Description.decode(response.body)
        if description is None:
            raise BoardError(
                f"{self._exchange.port} speaks version {int.from_bytes(response.body[:1])} of the "
                f"protocol, not {VERSIONS[0]} to {VERSIONS[-1]}; upgrade threshnet, "
                "or build the board again"
            )
        self._description = description
        self._passed = passed = Status.SELF_TEST_PASSED in response.status
        (shape, output, _), loadable = description.stamp, description.loadable
        takes, core = (description.input_range, self.raw), description.learning
        options = {key: getattr(core, key) for key in LEARNING_KEYS} if core else None
        learns = options, Status.DROPPED in response.status
        return Identity(shape, output, loadable, _held(response), passed, *takes, *learns)

    def load(self, network: Network) -> None:
        """Make sure that the board holds `network`, sending it to a loadable core that does not."""
        check_network(network)
        self._load(network, self.identify())

    def check_takes(self, shape: tuple[int, ...]) -> None:
        """Refuse, saying what to build, unless any N-1 or N-2L-1 of this shape can be loaded."""
        loadable, held = self.identify().loadable, self._description.stamp
        if loadable and held == Stamp(shape, "bits"):
            return
        kind = "a loadable" if loadable else "a fixed"
        if self._description.learning:
            kind = "a learning"
        more = (
            "" if held.crc is None else " and raw columns, integers, convolutions or class scales"
        )
        pairs = f" --pairs {shape[1] // 2}" if len(shape) > 2 else ""
        raise BoardError(
            f"{self._exchange.port} holds {kind} core {held}{more}, "
            f"but these trials need a loadable {shape_text(shape)} one with bits as output; run "
            f"`threshnet capacity --inputs {shape[0]}{pairs} --placeholder net.json`, then "
            "`threshnet build net.json --board BOARD -o board --loadable --program`"
        )

    def predict_each(self, jobs: Sequence[Job]) -> list[Integers]:
        """Load each network in turn, and predict for its inputs."""
        # Asked only once, since every answer names the network that computed it.
        held, answers = self.identify(), []
        for network, x in jobs:
            self._load(network, held)
            held = replace(held, hash=self._hash)
            answers.append(self.predict(x))
        return answers

    def _load(self, network: Network, held: Identity) -> None:
        wanted, port = network_hash(network, self.raw), self._exchange.port
        if not held.self_test_passed and held.hash is None:
            raise self._untrusted(None)
        if held.learning and (held.hash != wanted or held.shape != network.shape):
            how = argument("Board.learn", flag=f"`threshnet train DATA -o NET.json --port {port}`")
            raise BoardError(
                f"{port} holds a learning core, which cannot load a network and has not learned "
                f"this one; teach it with {how}"
            )
        if (stamp := self._description.stamp) != (outline := Outline.of(network, self.raw)).stamp:
            raise BoardError(f"{port} holds {stamp.unlike(outline)}; build and program this one")
        # The hash ignores the encoding, but a core for two copies may read only one of them.
        differs = held.hash != wanted or self._description.copies > copies_of(network)
        if differs and not held.loadable:
            levels = "" if self.raw is None else ", or other levels"
            raise BoardError(
                f"{port} holds a different network of this shape{levels}; build and program "
                f"this one, with {argument('loadable', True)} to change it later"
            )
        self._network, self._hash = network, wanted
        if held.hash == wanted:
            return
        for _ in range(_ATTEMPTS):
            ((_, response),) = self._exchange.ask(Command.LOAD, [load_image(network, raw=self.raw)])
            if _held(response) == wanted:
                return
        raise BoardError(f"{port} refused the network {_ATTEMPTS} times; program the board again")

    def predict(self, x: ArrayLike) -> Integers:
        """Send `x` to the board, and return the answers as `Network.predict` does."""
        if self._network:
            return self.predict_raw(feed_for(self._network, self.raw).giving(x))
        if self.raw is not None:
            raise BoardError(
                f"{self._exchange.port} takes raw columns; load its network, or call predict_raw"
            )
        return self.predict_raw(x)

    def predict_raw(self, codes: ArrayLike) -> Integers:
        """As `predict`, for the rows on the line, which `Network.encode` gives for `raw`."""
        octets = np.packbits(self._vectors(codes), axis=1, bitorder="little")
        field, gap = self._description.result, self._description.gap
        results = np.zeros((len(octets), ceil_div(field.bits, 8)), np.uint8)
        missing, failures = np.ones(len(octets), bool), 0
        while (rows := np.flatnonzero(missing)).size:
            if failures:
                self._recover(failures)
            payloads = [row.tobytes() for row in octets[rows]]
            for index, response in self._exchange.ask(Command.INFER, payloads, gap):
                if not self._is_trusted(response, results.shape[1]):
                    failures += 1
                    break
                results[rows[index]], missing[rows[index]], failures = list(response.body), False, 0
        return decode_results(field, np.unpackbits(results, axis=1, bitorder="little"))

    def learn(self, x: ArrayLike, y: ArrayLike, *, keep: bool = False) -> None:
        """Teach a learning core, so that it holds what `train(x, y, "hebb", ...)` gives.

        Each sample is learned once and in order, whatever the line loses.

        Parameters
        ----------
        x, y
            Rows of bits, and labels of two classes, as for `train`.
        keep : bool
            Add the samples to what the board holds, instead of clearing it first. In N-2L-1 they
            all go to the open pair, which stays open until `next_pair`.

        Raises
        ------
        InputError
            If the samples do not suit the core.
        BoardError
            If the board has no learning core, was reset meanwhile, or has dropped a sample.
        """
        core = self._learner()
        self._teach(more_samples(core, x, y) if keep else whole_course(core, x, y))

    def learn_file(self, path: PathLike, **options: Any) -> "FileFit":
        """As `learn`, for a labelled table. Takes the keywords of `train_file`, and returns as it.

        The board decides the rule and its options. It then holds the network that is returned,
        which has the table's encoding and classes.
        """
        course, fit = file_course(self._learner(), path, options)
        self._teach(course)
        self.load(fit.network)
        return fit

    def next_pair(self) -> None:
        """Close a learning core's open pair, even if it is empty. It does nothing in N-1."""
        self._teach(Course.of_command(self._learner(), Operation.CLOSE))

    def clear(self) -> None:
        """Make a learning core forget every sample, and open its first pair."""
        self._teach(Course.of_command(self._learner(), Operation.CLEAR))

    def _learner(self) -> LearningOptions:
        if self._description.learning is None:
            build = argument("build_learning", flag="`threshnet build --learning --inputs N`")
            raise BoardError(
                f"{self._exchange.port} holds a network, and cannot learn; "
                f"give it a learning core with {build}"
            )
        return self._description.learning

    def _teach(self, course: Course) -> None:
        if course.operations[0] == Operation.CLEAR:  # What the board holds then does not matter.
            self._hash = self.identify().hash
        if not self._passed:
            raise self._untrusted(None)
        self._network = None
        last = teach(self._exchange, course, self._hash, self._description.gap)
        if last is None:
            raise self._forgotten()
        self._hash = last.hash
        if Status.DROPPED in last.status and course.has_samples:
            raise DroppedError(self._exchange.port, self._learner())

    def _forgotten(self) -> BoardError:
        problem = "has forgotten its samples, as after a reset, or another program has taught it"
        if self._hash is None:
            problem = "has learned nothing since it was started or reset"
        return BoardError(f"{self._exchange.port} {problem}; teach it from the start")

    def _vectors(self, x: ArrayLike) -> Bits:
        """The bits to send, provided that the board takes `x`."""
        takes, ends = self._description.takes, self._description.input_range
        matrix = input_rows(x, takes.count, self._description.copies, None, ends)
        return takes.encode(checked_values(matrix, ends))

    def _is_trusted(self, response: Response, size: int) -> bool:
        if Status.SELF_TEST_PASSED not in response.status:
            raise self._untrusted(_held(response))
        is_result = Status.RESULT in response.status and len(response.body) == size
        return is_result and _held(response) == self._hash

    def _untrusted(self, held: int | None) -> BoardError:
        reason = "so its answers cannot be trusted; program it again"
        if held is None and not self._description.learning:
            reason = (
                "since the weights in its flash are damaged or missing; program the flash again"
            )
        return BoardError(f"{self._exchange.port} failed its self-test, {reason}")

    def _recover(self, failures: int) -> None:
        """Load the network again, after the board was reconfigured or loaded by another program."""
        if self._description.learning:
            raise self._forgotten()
        if self._network is None or failures > _ATTEMPTS:
            problem = "holds no network" if self._hash is None else "has lost its network"
            raise BoardError(f"{self._exchange.port} {problem}; load one, or program it again")
        self.load(self._network)

    def close(self) -> None:
        """Free the port for other programs. The board keeps its network."""
        self._exchange.close()

    def __exit__(self, *exception: object) -> None:
        self.close()


def _held(response: Response) -> int | None:
    return response.hash if Status.LOADED in response.status else None
