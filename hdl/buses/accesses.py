"""Turns traffic into the accesses that firmware would make, and checks what the registers show.

All that is known beforehand is decided here, once, which keeps both drivers small.
"""

from collections.abc import Iterator
from itertools import cycle

from .registers import STICKY, WORD_BITS, ControlBit, Register, RegisterMap, StatusBit
from .traffic import Action, BusRule, Fate, PortRule, Step, first_byte_apart

WORD_MASK = (1 << WORD_BITS) - 1
ACCESS_BITS = 2 * WORD_BITS + 8
"""The `data` of a `READ` or a `POLL`: a value, its mask, and the number of a rule in `RULES`."""
_LOAD_BITS = StatusBit.LOADING | StatusBit.BAD_IMAGE


class RegisterRule(BusRule):
    """What a driver watches on a bus with registers, in the words that report a breach."""

    ENDS = "an access did not end in the stated clocks"
    UNASKED = "the bus gave an error, or an answer that no access had asked for"
    RESPONSE = "a response was withdrawn, changed or overtaken before being taken"
    MISO = "MISO changed while SCK was high, or spi_miso_oe did not follow spi_cs_n"
    FAULTLESS = "STATUS shows an X, or a fault that nothing had caused"
    IDENTITY = "ID or INTERFACE is not that of this core"
    HASH = "HASH is not that of the network that the core should hold"
    VERDICT = "LOADING or BAD_IMAGE is wrong"
    CLEAN = "a reset did not clear STATUS"
    STATUS = "STATUS does not show what has happened"
    ZERO = "a read that found nothing did not give 0"
    INTERRUPT = "irq is not STATUS under the mask that was written to INTERRUPT"


RULES = (
    *RegisterRule,
    PortRule.HELD,
    PortRule.REGISTERED,
    PortRule.REFUSES,
    PortRule.ASKED,
    PortRule.TAKES,
    PortRule.ANSWERS,
)


def reading(
    word: int, value: int, rule: BusRule, mask: int = WORD_MASK, *, irq: bool = False
) -> Step:
    """Expect `value` in the bits of `mask`, and then `irq`."""
    data = (RULES.index(rule) << WORD_BITS | int(mask)) << WORD_BITS | int(value) & int(mask)
    return Step(Action.READ, amount=word, last=int(irq), data=data)


def polling(value: int, mask: int, rule: BusRule = PortRule.TAKES) -> Step:
    """Wait for `value` in those bits of STATUS. A core that takes too long has broken `rule`."""
    return reading(Register.STATUS.word, value, rule, mask)._replace(action=Action.POLL)


def writing(word: int, value: int, *, missing: int = 0) -> Step:
    """Write at once, with those byte strobes `missing`."""
    return Step(Action.WRITE, amount=word, data=missing << WORD_BITS | int(value))


ROOM = polling(StatusBit.READY, StatusBit.READY)


def as_accesses(steps: list[Step], registers: RegisterMap, beat_width: int) -> list[Step]:
    """Rewrite the steps for a core that has just started.

    A `HOLD` becomes a write that does not wait for room, and `BYTES` no longer wait either.
    """
    firmware, accesses = _Firmware(registers, beat_width), []
    for step in steps:
        for place, each in enumerate(firmware.play(step)):
            accesses.append(each._replace(gap=0 if place else step.gap, results=step.results))
    return accesses


class _Firmware:
    """Follows what the core must hold as the steps go by."""

    def __init__(self, registers: RegisterMap, beat_width: int) -> None:
        self._noise = WORD_MASK >> beat_width << beat_width  # The core must ignore these bits.
        self._is_loadable, self._hash = registers.is_loadable, registers.network_hash
        self._has_network, self._is_loading, self._operation = True, False, 0
        self._is_by_pin = cycle((False, True))

    def play(self, step: Step) -> Iterator[Step]:
        if step.action == Action.HOLD:
            yield writing(Register.INPUT.word + step.last, step.data)
            if step.results == Fate.CHECKED:
                yield reading(Register.STATUS.word, StatusBit.REFUSED, PortRule.REFUSES, STICKY)
                yield writing(Register.CONTROL.word, ControlBit.CLEAR)
        elif step.action == Action.BEAT:
            if step.user != self._operation:
                self._operation = step.user
                yield from (ROOM, writing(Register.OPERATION.word, step.user))
            yield step._replace(data=step.data | self._noise)
        elif step.action == Action.BYTES:
            yield from self._load(step)
        elif step.action == Action.RESET:
            yield from self._reset(step)
        elif step.action == Action.AWAIT and step.results == Fate.LEFT:
            yield polling(StatusBit.RESULT, StatusBit.RESULT, PortRule.ANSWERS)
        else:
            begins_load = step.action == Action.WRITE and step.amount == Register.LOAD.word
            if self._is_loadable and begins_load:
                self._has_network = False
            yield step

    def _load(self, step: Step) -> Iterator[Step]:
        """Only an image's first byte may be kept waiting, so the others go in a burst."""
        rest = [step]
        if not self._is_loading:
            first, *rest = first_byte_apart(step)
            yield from (*self._hash_shown(), ROOM, first, ROOM)
            if not first.last:
                loading = StatusBit.LOADING
                yield reading(Register.STATUS.word, loading, RegisterRule.VERDICT, _LOAD_BITS)
        yield from rest
        sent = step.data & (1 << 8 * step.amount) - 1
        self._hash = (sent << WORD_BITS | self._hash) >> 8 * step.amount  # An image ends with it.
        self._is_loading, self._has_network = not step.last, bool(step.last and not step.user)
        if step.last:
            yield polling(0, StatusBit.LOADING, RegisterRule.VERDICT)
            yield reading(Register.STATUS.word, self._verdict, RegisterRule.VERDICT, _LOAD_BITS)
            yield from self._hash_shown()

    def _reset(self, step: Step) -> Iterator[Step]:
        self._is_loading, self._operation = False, 0
        yield step if next(self._is_by_pin) else writing(Register.CONTROL.word, ControlBit.RESET)
        settled = WORD_MASK ^ StatusBit.READY.value  # The core may take a few clocks to start.
        yield reading(Register.STATUS.word, self._verdict, RegisterRule.CLEAN, settled)
        yield from self._hash_shown()

    @property
    def _verdict(self) -> int:
        return 0 if self._has_network else StatusBit.BAD_IMAGE

    def _hash_shown(self) -> Iterator[Step]:
        if self._has_network:
            yield reading(Register.HASH.word, self._hash, RegisterRule.HASH)
