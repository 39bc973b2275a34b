import gc
import json
import os
import shutil
import signal
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from threshnet.tools.cli import run

from .manual import without_notes

pytest_plugins = ["tests.shortcuts"]

# With every library loaded, Python's usual pace of collecting takes a tenth of the tests' time.
gc.set_threshold(100_000)
# As in the command. A library's idle threads would spin on the cores of the other workers.
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile("threshnet", derandomize=True, deadline=None, database=None)
settings.load_profile("threshnet")

# A shell's background jobs ignore Ctrl-C, as would every process that the tests start.
signal.signal(signal.SIGINT, signal.default_int_handler)

SIMULATORS = {"icarus": "iverilog", "verilator": "verilator", "riscv": "riscv64-unknown-elf-gcc"}


def pytest_addoption(parser):
    parser.addoption(
        "--require-simulators",
        action="store_true",
        help="fail, instead of skipping, a test whose simulator or cross compiler is not installed",
    )


def pytest_collection_finish():
    gc.freeze()


def pytest_runtest_setup(item):
    for marker, program in SIMULATORS.items():
        if item.get_closest_marker(marker) and shutil.which(program) is None:
            stop = pytest.fail if item.config.getoption("--require-simulators") else pytest.skip
            stop(f"{program} is not installed")


@pytest.fixture(scope="session")
def public_data():
    folder = os.environ.get("THRESHNET_DATA")
    if not folder:
        pytest.skip("THRESHNET_DATA does not name the folder of public data")
    return Path(folder)


@dataclass
class Outcome:
    status: int
    stdout: str
    stderr: str

    def json(self, status=0):
        assert (self.status, self.stderr) == (status, "")
        return json.loads(self.stdout)

    def refusal(self):
        """The one line that bad input gets."""
        assert (self.status, self.stdout) == (2, "")
        (line,) = self.stderr.splitlines()
        return line.removeprefix("threshnet: ")


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs `threshnet ...` in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def invoke(*arguments):
        capsys.readouterr()
        status = run([str(argument) for argument in arguments])
        stdout, stderr = capsys.readouterr()
        return Outcome(status, stdout, without_notes(stderr))

    return invoke
