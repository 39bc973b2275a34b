"""The C driver, compiled for this computer, against the Verilog in Icarus."""

import ctypes
import subprocess
from ctypes import CFUNCTYPE, POINTER, byref, c_int, c_size_t, c_uint8, c_uint32, c_void_p
from pathlib import Path

import pytest

from threshnet.hdl import export, export_learning
from threshnet.hdl.design.network import NetworkDesign
from threshnet.hdl.firmware.driver import driver_text
from threshnet.hdl.lib.options import options_for
from threshnet.sim import export_c

from ..manual import ROOT, examples
from ..reference import random_network
from ..sim.c_programs import WARNINGS, compile_c
from .bus_cases import NAMES, PAIRS, case_of

OK, MISUSE, NO_NETWORK, ABSENT, WRONG_CORE, TIMED_OUT, WAS_RESET, FAULT, BUS_FAILED = range(9)
ID, INTERFACE, STATUS, INPUT, INPUT_LAST, RESULT_BIT = 0x00, 0x04, 0x0C, 0x20, 0x24, 2
BASE = 0x4000_3000
ACCESSORS = """#include <stdint.h>
uint32_t (*peek)(uintptr_t);
void (*poke)(uintptr_t, uint32_t);
#define THRESHNET_CORE_READ peek
#define THRESHNET_CORE_WRITE poke
"""
LOADABLE = [name for name in NAMES if "loadable" in name]
ONE_A_BUS = ["axi-lite pipelined", "wishbone loadable", "spi learning"]


def cores(names):
    return pytest.mark.parametrize("rig", names, indirect=True)


class Rig:
    """A driver and its core. Each access first calls `before`, and each read passes `spoil`."""

    def __init__(self, case, library, simulator):
        self.case, self.library, self.simulator = case, library, simulator
        self.handle = (c_uint32 * 16)()  # The timeout comes first.
        self.is_spi, self.transfer_status = case.bus == "spi", 0
        self.transfer = CFUNCTYPE(c_int, c_void_p, POINTER(c_uint8), c_size_t)(self._transfer)
        self.accessors = {
            "peek": CFUNCTYPE(c_uint32, c_size_t)(self._peek),
            "poke": CFUNCTYPE(None, c_size_t, c_uint32)(self._poke),
        }
        for name, function in self.accessors.items():
            c_void_p.in_dll(library, name).value = ctypes.cast(function, c_void_p).value
        self.mend()

    def mend(self):
        self.before, self.spoil = lambda: None, lambda offset, word: word
        self.accesses, self.transfer_status = [], 0

    def steps(self, *steps):
        lines = (f"{letter} {a:x} {b:x}\n" for letter, a, b in steps)
        print(*lines, sep="", end="", file=self.simulator.stdin, flush=True)
        answers = [self.simulator.stdout.readline().split() for _ in steps]
        self.irq = int(answers[-1][1])
        return [int(word, 16) for word, _ in answers]  # An unknown bit is an error.

    def frame(self, sent):
        return self.steps(*(("s", byte, k == len(sent)) for k, byte in enumerate(sent, 1)))

    def _note(self, offset, size=4):
        self.before()
        self.accesses.append((offset, size))

    def _peek(self, address):
        self._note(address - BASE)
        return self.spoil(address - BASE, *self.steps(("r", address - BASE, 0)))

    def _poke(self, address, word):
        self._note(address - BASE)
        self.steps(("w", address - BASE, word))

    def _transfer(self, context, frame, count):
        assert context == BASE
        self._note(offset := frame[0] % 128 * 4, count)
        word = int.from_bytes(self.frame(frame[:count])[2:], "little")
        for k, byte in enumerate(self.spoil(offset, word).to_bytes(count + 4, "little")):
            if k + 2 < count:
                frame[k + 2] = byte
        return self.transfer_status

    def write(self, offset, byte):
        """What another program might do to the core."""
        if self.is_spi:
            self.frame([0x80 | offset // 4, byte])
        else:
            self.steps(("w", offset, byte))
        self.rest()

    def rest(self):
        self.steps(("i", 2 * self.case.design.core.cycles_per_vector + 20, 0))

    def at_access(self, number, action):
        self.mend()
        self.before = lambda: len(self.accesses) == number and action()

    def pull_reset(self):
        """On SPI it comes in the middle of a frame, and may outlast several."""
        number = len(self.accesses)
        if self.is_spi:
            self.steps(("x", 7 * number % 30, 1 if number % 2 else 90))
        else:
            self.steps(("x", 0, 1), ("i", 3, 0))

    def call(self, name, *arguments):
        return getattr(self.library, f"threshnet_core_{name}")(self.handle, *arguments)

    def init(self):
        return self.call("init", *[self.transfer] * self.is_spi, c_size_t(BASE))

    def give(self, name, kind):
        return self.call(name, byref(value := kind())), value.value

    def answer(self, name, *arguments):
        size = len(self.case.networks[0].results[0])
        result = ctypes.create_string_buffer(b"\xa7" * (size + 4), size + 4)
        status = self.call(name, *arguments, result)
        assert result.raw[size:] == b"\xa7" * 4
        return status or result.raw[:size]

    def predict(self, row=0):
        return self.answer("predict", self.case.inputs[row])

    def load(self, image):
        return self.call("load", image, c_size_t(len(image)))

    def teach(self):
        for label, samples in self.case.groups:
            assert [self.call("learn", each, label) for each in samples] == [OK] * len(samples)
            assert self.call("close") == OK

    def assert_holds(self, number=0, rows=None):
        held = self.case.networks[number]
        assert [self.predict(row) for row in range(len(held.results))[:rows]] == held.results[:rows]
        assert self.give("hash", c_uint32) == (OK, held.hash)

    def assert_recovers(self, error):
        """The error lasts, and keeps the driver off the bus, until a reset."""
        self.mend()
        assert (self.predict(), self.answer("receive"), self.accesses) == (error, error, [])
        self.steps(("i", 130, 0))
        assert self.call("reset") == OK
        self.teach()
        assert self.predict(1) == self.case.networks[0].results[1]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folders = {}

    def build(name):
        if name not in folders:
            case, folder = case_of(name), tmp_path_factory.mktemp("driver")
            header, source = driver_text("threshnet", case.design.bus)
            texts = {"threshnet_driver.h": header, "driver.c": source, "core.v": case.verilog}
            for file, text in {**texts, "accessors.h": ACCESSORS}.items():
                (folder / file).write_text(text)
            flags = "-std=c99", "-shared", "-fPIC", "-nostdlib", "-include", "accessors.h"
            compile_c(folder, *flags, *WARNINGS, "driver.c", "-o", "driver.so")
            master = Path(__file__).with_name("bus_master.v")
            define = "-D" + case.bus.replace("-", "_")
            subprocess.run(["iverilog", define, master, "core.v"], cwd=folder, check=True)
            folders[name] = folder
        return folders[name]

    return build


@pytest.fixture
def rig(request, built):
    folder, pipes = built(request.param), dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    with subprocess.Popen(["vvp", "-n", folder / "a.out"], text=True, **pipes) as simulator:
        rig = Rig(case_of(request.param), ctypes.CDLL(folder / "driver.so"), simulator)
        assert rig.init() == OK
        rig.teach()
        rig.mend()
        yield rig


@pytest.mark.icarus
# ctypes would only warn of an exception in a callback.
@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
class TestOnTheCore:
    @cores(NAMES)
    def test_whole_calls_and_halves_give_the_models_answers(self, rig):
        rig.assert_holds()
        assert (rig.answer("receive"), rig.irq) == (MISUSE, 0)
        assert rig.call("send", rig.case.inputs[1]) == OK
        rig.rest()
        assert (rig.irq, rig.call("send", rig.case.inputs[0]), rig.predict()) == (1, MISUSE, MISUSE)
        assert rig.answer("receive") == rig.case.networks[0].results[1]
        rig.rest()
        assert rig.irq == 0

    @cores(NAMES)
    def test_a_reset_at_any_moment_is_an_error(self, rig):
        rig.predict()
        count = len(rig.accesses)
        for number in sorted({*range(min(6, count)), count // 2, *range(count)[-4:]}):
            rig.at_access(number, rig.pull_reset)
            outcome = rig.predict()
            if number == count - 1 and outcome == rig.case.networks[0].results[0]:
                outcome = rig.predict()  # It came too late to matter to the first.
            # While the pin is held, nothing answers on SPI.
            assert outcome in [WAS_RESET, *[ABSENT] * rig.is_spi]
            rig.assert_recovers(outcome)

    @cores(ONE_A_BUS)
    @pytest.mark.parametrize("level", [0, 0xFFFF_FFFF])
    def test_an_absent_core_is_noticed(self, rig, level):
        def vanish():
            rig.spoil = lambda offset, word: level

        rig.predict()
        rig.at_access(len(rig.accesses) - 3, vanish)  # As the result is read.
        assert (rig.predict(), rig.give("hash", c_uint32)[0]) == (ABSENT, ABSENT)
        rig.accesses.clear()
        assert (rig.init(), [offset for offset, _ in rig.accesses]) == (ABSENT, [ID])
        rig.assert_recovers(ABSENT)

    @cores(ONE_A_BUS)
    @pytest.mark.parametrize("register", [ID, INTERFACE])
    def test_another_core_is_left_alone(self, rig, register):
        rig.spoil = lambda offset, word: word ^ (offset == register)
        assert rig.init() == WRONG_CORE
        assert {offset for offset, _ in rig.accesses} <= {ID, INTERFACE}

    @cores(ONE_A_BUS)
    def test_a_result_that_never_comes_times_out(self, rig):
        assert rig.call("send", rig.case.inputs[0]) == OK
        rig.mend()
        rig.handle[0], rig.spoil = 7, lambda offset, word: word & ~RESULT_BIT
        assert (rig.answer("receive"), len(rig.accesses)) == (TIMED_OUT, 7)
        rig.handle[0] = 1000
        rig.assert_recovers(TIMED_OUT)

    @cores(["axi-lite loadable", "wishbone raw", "spi folded"])
    def test_a_late_result_is_not_taken_for_the_next(self, rig):
        usual, rig.handle[0] = rig.handle[0], 1
        assert rig.predict() == TIMED_OUT
        rig.handle[0] = usual
        rig.rest()
        rig.assert_recovers(TIMED_OUT)

    @cores([*ONE_A_BUS, "wishbone raw"])
    @pytest.mark.parametrize("register", [INPUT, INPUT_LAST], ids=["half a vector", "a result"])
    def test_what_another_program_left_behind(self, rig, register):
        assert rig.predict() == rig.case.networks[0].results[0]
        rig.write(register, 0x5A)
        assert rig.predict() == FAULT
        rig.assert_recovers(FAULT)
        rig.write(register, 0x5A)
        assert rig.init() == OK
        rig.teach()
        rig.assert_holds(rows=2)

    @cores(LOADABLE)
    def test_a_refused_write_is_a_fault(self, rig):
        assert rig.load(b"?") == NO_NETWORK
        rig.write(INPUT, 0)
        assert rig.load(rig.case.networks[0].image) == FAULT

    @cores(["spi folded"])
    def test_spi_sends_bursts_and_reports_a_failed_transfer(self, rig):
        rig.predict()
        assert [size for offset, size in rig.accesses if offset == INPUT] == [2, 65, 3]
        rig.transfer_status = -1
        assert rig.predict() == BUS_FAILED
        rig.assert_recovers(BUS_FAILED)

    @cores(LOADABLE)
    def test_loads(self, rig):
        first, image = (each.image for each in rig.case.networks)
        assert (rig.load(image), rig.load(b""), rig.init()) == (OK, MISUSE, OK)
        rig.assert_holds(1)
        for bad in (image[:-1], image + b"\0", image[:-9] + bytes([image[-9] ^ 4]) + image[-8:]):
            assert (rig.load(bad), rig.predict(), rig.init()) == (NO_NETWORK, NO_NETWORK, OK)
            assert rig.give("hash", c_uint32)[0] == NO_NETWORK
            assert rig.load(first) == OK
        rig.assert_holds(0)
        rig.at_access(3, rig.pull_reset)
        assert rig.load(image) == WAS_RESET
        rig.mend()
        assert (rig.call("reset"), rig.predict(), rig.load(image)) == (OK, NO_NETWORK, OK)
        rig.assert_holds(1)

    @cores(list(PAIRS))
    def test_dropped_samples_and_clearing(self, rig):
        has_pairs = bool(rig.case.design.options.pairs)
        assert rig.give("dropped", c_int) == (OK, 0)
        if has_pairs:  # The last is closed.
            assert rig.call("learn", rig.case.inputs[0], 1) == OK
            assert rig.give("dropped", c_int) == (OK, 1)
            rig.assert_holds()
        assert (rig.call("clear"), rig.give("dropped", c_int)) == (OK, (OK, 0))
        assert [rig.predict(row) for row in range(6)] != rig.case.networks[0].results
        rig.teach()
        rig.assert_holds()


def test_the_exported_drivers_and_the_network_in_c_share_a_cpp_program(tmp_path):
    network = random_network((9, 2))
    exports = [
        export(network, tmp_path, name="a", bus="wishbone", loadable=True),
        export_learning(tmp_path, inputs=8, name="b", bus="spi"),
    ]
    portable = export_c(network, tmp_path, name="a")
    headers = [portable.header, *(each.driver_header for each in exports)]
    (tmp_path / "main.cpp").write_text(
        "".join(f'#include "{path.name}"\n' for path in headers * 2)
        + "static_assert(A_INPUT_BYTES == A_CORE_INPUT_BYTES, __FILE__);\n"
        + "static_assert(A_RESULT_BYTES == A_CORE_RESULT_BYTES, __FILE__);\n"
        + "int main() { a_core a; b_core b; return a_core_init(&a, 0) || b_core_clear(&b); }\n"
    )
    sources = [portable.source, *(each.driver_source for each in exports)]
    compile_c(tmp_path, "-O2", *WARNINGS, "main.cpp", *sources)
    compile_c(tmp_path, "-xc++", "-fsyntax-only", *WARNINGS, *sources[1:])
    manual = next(each for each in examples(ROOT / "docs/firmware.md") if each.language == "c")
    (tmp_path / "manual.c").write_text(
        manual.text.replace("classifier", "a").replace("CLASSIFIER", "A")
    )
    compile_c(tmp_path, "-std=c99", *WARNINGS, "manual.c", sources[1])
    stream = export(network, tmp_path, name="a")
    assert (stream.driver_header, stream.driver_source, sources[1].exists()) == (None, None, False)


def test_names_that_differ_only_in_case_clash_aloud(tmp_path):
    """They share their macros, so a skipped header would leave one with the other's sizes."""
    for folder, (name, inputs) in enumerate({"net": 8, "Net": 16}.items()):
        network, place = random_network((inputs, 1)), tmp_path / str(folder)
        header = driver_text(name, NetworkDesign(network, options_for(network, bus="spi")).bus)[0]
        with (tmp_path / "both.c").open("a") as both:
            both.write(header + export_c(network, place, name=name).header.read_text())
    with pytest.raises(
        AssertionError, match=r"(?s)NET_CORE_INPUT_BYTES.? redefined.*NET_INPUT_BYTES"
    ):
        compile_c(tmp_path, "-fsyntax-only", "both.c")
