"""The checks of the register map: its constants, each fault, and the interrupt.

HASH, the verdict on an image and the state after a reset are checked wherever they occur.
"""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import zip_longest

from ..buses.accesses import ROOM, WORD_MASK, RegisterRule, reading, writing
from ..buses.bus import Bus
from ..buses.register_bus import RegisterBus
from ..buses.registers import (
    IDENTITY,
    READABLE,
    STICKY,
    WORD_BITS,
    ControlBit,
    Register,
    StatusBit,
)
from ..buses.traffic import Action, Fate, Step, Traffic
from .stimulus import Check, Stimulus

# No core holds so many vectors, beyond those that its latency explains.
_MOST_WAITING = 12
_RESET, _ANSWER = Step(Action.RESET), Step(Action.AWAIT)
_VECTOR = Step(Action.BEAT, last=1)


def register_checks(bus: Bus) -> list[Check]:
    """The checks for `bus`, if it has registers. They may leave a core without a network."""
    if not isinstance(bus, RegisterBus):
        return []

    def check(name: str, rule: str, *cases: list[Step], turns: int = 1) -> Check:
        return Check(name, rule, [partial(_scene, steps) for steps in cases], turns=turns)

    ends = {Register.RESULT.word, min(bus.map.words, 1 << bus.address_bits) - 1}
    empty = [*(_nothing_at(word) for word in sorted(ends)), _command(ControlBit.NEXT)]
    flood = bus.core.latency // bus.core.cycles_per_vector + _MOST_WAITING
    flooded = [_VECTOR, *[writing(Register.INPUT_LAST.word, 0)] * flood]
    constants = [
        reading(Register.ID.word, IDENTITY, RegisterRule.IDENTITY),
        reading(Register.INTERFACE.word, bus.map.interface, RegisterRule.IDENTITY),
    ]
    return [
        check("identity", "the registers say which core this is", [*constants, _RESET]),
        check(
            "empty result",
            "asking for a result that is not there sets EMPTY",
            _each_sets(StatusBit.EMPTY, empty),
        ),
        check(
            "full input",
            "a write that finds no room sets REFUSED",
            [*flooded, *_raises(StatusBit.REFUSED, ignored=StatusBit.RESULT), _RESET],
        ),
        check(
            "bad access",
            "a bad access sets BAD_ACCESS, and does nothing else",
            *(_each_sets(StatusBit.BAD_ACCESS, some) for some in _bad_accesses(bus)),
            turns=4,
        ),
        check("interrupt", "irq follows STATUS and INTERRUPT", list(_interrupts())),
        check(
            "load begun",
            "a load shows in STATUS from its first write on",
            *[list(_load_begun())] * bus.map.is_loadable,
        ),
    ]


def _scene(steps: list[Step]) -> Stimulus:
    """No result is taken unless a step says so, and no fault ends the run unless one does."""
    return Stimulus(Traffic([step._replace(results=Fate.LEFT) for step in (ROOM, *steps)]))


def _command(bits: int) -> Step:
    return writing(Register.CONTROL.word, bits)


def _enable(bits: int) -> Step:
    return writing(Register.INTERRUPT.word, bits)


def _nothing_at(word: int) -> Step:
    return reading(word, 0, RegisterRule.ZERO)


def _status(bits: int, ignored: int = 0, *, irq: bool = False) -> Step:
    mask = WORD_MASK ^ int(ignored | StatusBit.READY | StatusBit.LAST)
    return reading(Register.STATUS.word, bits, RegisterRule.STATUS, mask, irq=irq)


def _each_sets(fault: StatusBit, accesses: Iterable[Step | None]) -> list[Step]:
    cleared = _status(fault), _command(ControlBit.CLEAR), _status(0)
    return [step for each in accesses if each for step in (each, *cleared)]


def _raises(bit: StatusBit, ignored: int = 0) -> Iterator[Step]:
    """With `bit` set, it alone raises the interrupt. That stays enabled."""
    yield from (_enable(0xFF ^ int(bit | ignored | StatusBit.READY)), _status(bit, ignored))
    yield from (_enable(bit), _status(bit, ignored, irq=True))


def _interrupts() -> Iterator[Step]:
    yield from _raises(StatusBit.READY)
    faults = {StatusBit.EMPTY: Register.RESULT, StatusBit.BAD_ACCESS: Register.CONTROL}
    for fault, register in faults.items():
        yield from (_enable(0), _nothing_at(register.word), *_raises(fault))
        yield from (_command(ControlBit.CLEAR), _status(0))
    # NEXT leaves the faults alone, and CLEAR the result.
    yield from (_VECTOR, _ANSWER, _command(ControlBit.CLEAR), *_raises(StatusBit.RESULT))
    yield from (writing(Register.ID.word, 0), _command(ControlBit.NEXT))
    yield _status(StatusBit.BAD_ACCESS)
    for _ in range(2):  # Resets take turns, by the pin and by CONTROL.
        yield from (_enable(STICKY | StatusBit.READY), writing(Register.ID.word, 0))
        yield from (_VECTOR, _ANSWER, _RESET, ROOM, _status(0))


def _load_begun() -> Iterator[Step]:
    """The core may be too busy to notice a first byte, which spoils HASH all the same."""
    begun = writing(Register.LOAD.word, 0)
    yield from (_VECTOR, ROOM, begun)
    yield from (*_raises(StatusBit.LOADING, ignored=StatusBit.RESULT), _RESET)
    yield from (*_raises(StatusBit.BAD_IMAGE), _RESET)


def _bad_accesses(bus: RegisterBus) -> Iterable[tuple[Step | None, ...]]:
    """Reads and writes in the wrong direction or one bit off, and parts of a word, one of each."""
    writable = [each.word for each in bus.map.writable]
    readable = [*(each.word for each in READABLE), *range(Register.RESULT.word, bus.map.words)]
    bits = [1 << place for place in reversed(range(bus.address_bits))]

    def near(*words: int) -> list[int]:
        return [word ^ bit for bit in bits for word in words]

    reads = [*near(Register.STATUS.word, Register.RESULT.word), *writable, bus.map.words]
    writes = [*near(Register.CONTROL.word), *(each.word for each in Register)]
    # A write that got through would reset the core, and so leave no fault.
    kinds = (
        [_nothing_at(w) for w in reads if w not in readable and w < 1 << bus.address_bits],
        [writing(word, WORD_MASK) for word in writes if word not in writable],
        [writing(Register.CONTROL.word, WORD_MASK, missing=1 << lane) for lane in range(4)]
        * (bus.word_bits == WORD_BITS),
    )
    return zip_longest(*map(dict.fromkeys, kinds))
