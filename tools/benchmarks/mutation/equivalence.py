"""Proves that a mutant behaves as its core does at the ports, for all time.

Both start from power-up with a reset, and get the same inputs. Those are free, except that a sender
holds its beat until it is taken or a reset comes, and asks for no reserved operation. Every output
must be equal in every clock, but `m_axis_tdata` and `m_axis_tlast` only while `m_axis_tvalid` is 1.

A model checker alone seldom manages that. So simulation first guesses which registers the mutation
never disturbs. The two circuits share those, and ABC proves the guess together with the claim. It
first tries to prove more, which is often easier: that this holds for any data in the shared ones.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import reduce
from itertools import chain, pairwise
from operator import and_
from pathlib import Path
from random import Random

from ....hdl.proof.and_gates import AndGates
from ....hdl.proof.circuit import ALWAYS
from ....hdl.toolchain.flow import abc_commands
from .netlists import SELECT, Aiger, yosys

BEATS = 3
"""The beats in a whole vector of the learning core. Only the first names an operation."""
_OPERATION = [f"s_axis_tuser[{bit}]" for bit in range(3)]
_RUNS, _CLOCKS = 512, 600
_EVERY_RUN = (1 << _RUNS) - 1
_GUESSES = 8
_SECONDS = 20  # For each call of ABC, which has no limit on its whole work.
_PAYLOAD = ("m_axis_tdata", "m_axis_tlast")


class _Miter(AndGates):
    """A core and a mutant side by side, which share all registers but those that are `apart`.

    Of the shared ones, those that are `freed` take any value in each clock.
    """

    def __init__(self, netlist: Aiger, mutant: int, apart: set[int], freed: set[int]) -> None:
        super().__init__()
        ports = {name: self.input() for name in netlist.inputs if not name.startswith(SELECT)}
        self.input_names = [*ports, *(f"stored{n}" for n in sorted(freed))]
        started = self.register()
        self.registers[started] = ALWAYS
        running = ports["aresetn"] = self.both(started, ports["aresetn"])
        later_beats = [self.register() for _ in range(BEATS - 1) if _OPERATION[0] in ports]
        if later_beats:
            ports |= self._without_reserved(ports, self.any(later_beats))
        senders = {name.rpartition("_")[0] for name in ports if name.startswith("s_axis")}
        waits = {sender: self.register() for sender in sorted(senders)}
        for name, free in ports.items():
            if wait := waits.get(name.rpartition("_")[0]):
                held = self.register()
                ports[name] = self.select(self.both(wait, running), free, held)
                self.registers[held] = ports[name]

        places = range(len(netlist.registers))
        state = [self.input() if n in freed else self.register() for n in places]
        own_state = [self.register() if n in apart else state[n] for n in places]
        outputs, following = self._copy(netlist, ports | _selecting(netlist, 0), state)
        own_inputs = ports | _selecting(netlist, mutant)
        own_outputs, own_following = self._copy(netlist, own_inputs, own_state)
        self.registers |= {own_state[n]: own_following[n] for n in apart}
        self.registers |= {state[n]: following[n] for n in places if n not in freed}
        for sender, wait in waits.items():
            refused = self.both(ports[f"{sender}_tvalid"], ~outputs[f"{sender}_tready"])
            self.registers[wait] = self.both(refused, running)
        if later_beats:
            self._count_beats(later_beats, ports, outputs["s_axis_tready"])

        meant = {name: outputs["m_axis_tvalid"] for name in outputs if name.startswith(_PAYLOAD)}
        self.ports_differ = self.any(
            self.both(self.differ(signal, own_outputs[name]), meant.get(name, ALWAYS))
            for name, signal in outputs.items()
        )
        self.registers_differ = list(map(self.differ, following, own_following))

    def run(self, clocks: Iterable[Sequence[int]]) -> Iterator[list[int]]:
        """Every signal's value in each clock, given the inputs'. A value has a bit for each run."""
        sources, state = [*self.inputs, *self.registers], [0] * len(self.registers)
        # Inverted signals are negative, and so count from the end.
        values = [0, _EVERY_RUN] * (1 + len(sources) + len(self.gates))
        for given in clocks:
            for signal, value in zip(sources, [*given, *state], strict=True):
                values[signal], values[~signal] = value, value ^ _EVERY_RUN
            for (a, b), signal in self.gates.items():
                values[signal] = value = values[a] & values[b]
                values[~signal] = value ^ _EVERY_RUN
            yield values
            state = [values[signal] for signal in self.registers.values()]

    def _copy(
        self, netlist: Aiger, inputs: Mapping[str, int], state: Sequence[int]
    ) -> tuple[dict[str, int], list[int]]:
        """Add a netlist's gates. Returns its outputs, and the state that follows `state`."""
        copies = {0: 0} | dict(zip(netlist.registers, state, strict=True))
        copies |= {signal: inputs[name] for name, signal in netlist.inputs.items()}

        def copy(signal: int) -> int:
            return copies[signal] if signal >= 0 else ~copies[~signal]

        for signal, a, b in netlist.gates:
            copies[signal] = self.both(copy(a), copy(b))
        outputs = {name: copy(signal) for name, signal in netlist.outputs.items()}
        return outputs, [copy(signal) for signal in netlist.registers.values()]

    def _without_reserved(self, ports: dict[str, int], is_later: int) -> dict[str, int]:
        """On a first beat, turn the `tuser` 1 into 0, 6 into 4, and 7 into 5."""
        flag, learn, command = (ports[name] for name in _OPERATION)
        flag = self.both(flag, self.any([is_later, learn, command]))
        learn = self.both(learn, self.any([is_later, ~command]))
        return dict(zip(_OPERATION, (flag, learn, command), strict=True))

    def _count_beats(self, later_beats: list[int], ports: dict[str, int], ready: int) -> None:
        """Make each of these registers 1 while its beat is the next. A command has only a first."""
        is_first, taken = ~self.any(later_beats), self.both(ports["s_axis_tvalid"], ready)
        ends = self.any([ports["s_axis_tlast"], self.both(is_first, ports[_OPERATION[2]])])
        for before, beat in pairwise([is_first, *later_beats]):
            following = self.select(taken, beat, self.both(before, ~ends))
            self.registers[beat] = self.both(ports["aresetn"], following)


def _selecting(netlist: Aiger, mutant: int) -> dict[str, int]:
    names = [name for name in netlist.inputs if name.startswith(SELECT)]
    return {name: ALWAYS * (mutant >> bit & 1) for bit, name in enumerate(names)}


def is_equivalent(netlist: Aiger, mutant: int, folder: Path) -> bool | None:
    """True if that is proved, False if some inputs tell the two apart, and else None."""
    disturbed: set[int] = set()
    if _simulation_differs(netlist, mutant, set(), [], disturbed):
        return False
    if _decide(netlist, mutant, _data_registers(netlist), disturbed.copy(), folder):
        return True
    return _decide(netlist, mutant, set(), disturbed, folder)


def _decide(
    netlist: Aiger, mutant: int, data: set[int], disturbed: set[int], folder: Path
) -> bool | None:
    """As `is_equivalent`, but with those `data` registers freed that the mutation leaves alone."""
    if data and _simulation_differs(netlist, mutant, data - disturbed, [], disturbed):
        return False
    for _ in range(_GUESSES):
        miter = _Miter(netlist, mutant, disturbed, freed := data - disturbed)
        shared = [each for n, each in enumerate(miter.registers_differ) if n not in disturbed]
        broken = miter.any([miter.ports_differ, *shared])
        status, bits = _model_check(miter.aiger(broken), folder)
        if status != "snl_SAT":
            return status == "snl_UNSAT" or None
        # These inputs break the guess or the claim. Simulation goes on from them.
        width, values = len(miter.inputs), [bit * _EVERY_RUN for bit in bits]
        opening = [values[start : start + width] for start in range(0, len(values), width)]
        if _simulation_differs(netlist, mutant, freed, opening, disturbed):
            return False
    return None


def _simulation_differs(
    netlist: Aiger, mutant: int, freed: set[int], opening: list[list[int]], disturbed: set[int]
) -> bool:
    """Whether the ports differ on `opening` or on random inputs after it. Adds to `disturbed`."""
    miter = _Miter(netlist, mutant, set(range(len(netlist.registers))) - freed, freed)
    for values in miter.run(chain(opening, _random_inputs(miter.input_names))):
        if values[miter.ports_differ]:
            return True
        disturbed.update(n for n, signal in enumerate(miter.registers_differ) if values[signal])
    return False


def _data_registers(netlist: Aiger) -> set[int]:
    """The places of the registers that `tdata` reaches within two clocks."""
    reached = {signal for name, signal in netlist.inputs.items() if "tdata" in name}
    for _ in range(2):
        for signal, a, b in netlist.gates:
            if not reached.isdisjoint((a, ~a, b, ~b)):
                reached.add(signal)
        reached |= {each for each, fed in netlist.registers.items() if {fed, ~fed} & reached}
    return {place for place, signal in enumerate(netlist.registers) if signal in reached}


def _random_inputs(names: Sequence[str]) -> Iterator[list[int]]:
    """Each input keeps a bias of its own through a run. Most runs have no reset and no load."""
    random = Random(0)

    def seldom(halvings: int) -> int:
        return reduce(and_, (random.getrandbits(_RUNS) for _ in range(halvings)))

    biases = {name: (seldom(1), seldom(1), seldom(2)) for name in names}
    for _ in range(_CLOCKS):
        values = []
        for name in names:
            biased, high, active = biases[name]
            value = biased & (high ^ seldom(4)) | ~biased & seldom(1)
            if name == "aresetn":
                value = _EVERY_RUN & ~(seldom(6) & active)
            values.append(value & active if name == "s_axis_load_tvalid" else value)
        yield values


def _model_check(aiger: bytes, folder: Path) -> tuple[str, list[int]]:
    """Ask ABC whether the output can ever be 1. Returns its answer, and any inputs that do it."""
    commands = [
        "read_aiger miter.aig; strash; dc2; scorr; dc2",
        # The first solver acts only if no register is left, and the second only if one is.
        f"dsat; pdr -t -T {_SECONDS}; write_status status",
    ]
    (folder / "miter.aig").write_bytes(aiger)
    (folder / "status").unlink(missing_ok=True)
    yosys(folder, "model checking", abc_commands(folder, "\n".join(commands)))
    status, _, inputs = (folder / "status").read_text().splitlines()[:3]
    return status.split()[0], [int(bit) for bit in inputs if bit in "01"]
