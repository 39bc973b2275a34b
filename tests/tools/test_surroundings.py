"""Commands on an unkind machine: closed streams, full disks, few addresses, cold caches, kills."""

import fcntl
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
from amaranth.back import rtlil

from threshnet.boards.bitstream import serial_link
from threshnet.hdl import ToolError, export
from threshnet.hdl.toolchain import programs
from threshnet.sim import progress
from threshnet.tools import cli as command_line

from ..boards import stub_tools
from ..hdl.helpers import changed
from ..manual import without_notes
from ..reference import random_network

NETWORK = random_network((20, 7, 4), "argmax")
FULL = "No space left on device; make room there, or set {} to another folder\n"
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full and `ulimit -v`")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    monkeypatch.delenv("YOWASP_CACHE_DIR", raising=False)
    NETWORK.save("net.json")


def shell(line, *prefix, **options):
    """Run a line in which `threshnet` is the command. Returns the status and stderr."""
    script = f'threshnet() {{ "$0" -m threshnet.tools "$@"; }}; {line}'
    options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True} | options
    run = subprocess.run([*prefix, "sh", "-c", script, sys.executable], **options)
    return run.returncode, without_notes(run.stderr or "")


@pytest.fixture
def unread():
    """A pipe whose reader has left, as `head` does."""
    reading, writing = os.pipe()
    os.close(reading)
    yield writing
    os.close(writing)


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("info net.json >&-", 0),
        ("export net.json -o rtl --json <&- >&- 2>&-", 0),
        ("info absent.json >&2 2>&-", 2),  # The refusal must not turn up on stdout.
    ],
)
def test_a_closed_stream_keeps_the_status(line, status):
    assert shell(f"threshnet {line}") == (status, "")


@pytest.mark.parametrize("line", ["--help", "predict net.json x.npy", "info net.json --json"])
def test_a_reader_that_leaves_is_no_failure(line, unread):
    np.save("x.npy", np.ones((20_000, 20), np.uint8))
    assert shell(f"threshnet {line}", stdout=unread) == (0, "")


def test_a_refusal_that_nobody_reads(unread):
    assert shell("threshnet --absent", stderr=unread) == (2, "")


@on_linux
@pytest.mark.parametrize("line", ["threshnet --version", "PYTHONUNBUFFERED=1 threshnet --help"])
def test_a_full_disk_behind_stdout(line):
    message = "threshnet: cannot write stdout: No space left on device\n"
    assert shell(f"{line} >/dev/full") == (2, message)


@pytest.mark.icarus
def test_a_failed_check_that_nobody_reads(unread):
    export(changed(NETWORK, 0, 2, flip=5), "rtl")
    assert shell("threshnet cosim net.json --verilog rtl/threshnet.v", stdout=unread) == (1, "")


@pytest.fixture
def small_disk(tmp_path):
    """Runs a line while the folder `small` is a disk of so many KiB, which only that line sees."""
    (tmp_path / "small").mkdir()

    def run(size, line):
        mount = f"mount -t tmpfs -o size={size}k none small"
        return shell(f"{mount} && {line}", "unshare", "--map-root-user", "--mount")

    if sys.platform != "linux" or run(4, "true")[0]:
        pytest.skip("this user cannot mount a private disk")
    return run


@pytest.mark.parametrize(
    ("size", "line"),
    [
        (40, "export net.json -o rtl"),  # Our own writing fails.
        (104, "export net.json -o rtl"),  # Yosys writes a part of the Verilog, and succeeds.
        pytest.param(
            1300, "cosim net.json --simulator icarus --vectors 6000", marks=pytest.mark.icarus
        ),
        (100, "cosim net.json --vcd waves.vcd"),
    ],
)
def test_a_full_temporary_folder_is_named(small_disk, tmp_path, size, line):
    message = f"threshnet: cannot write in {tmp_path / 'small'}: {FULL.format('TMPDIR')}"
    assert small_disk(size, f"TMPDIR=$PWD/small threshnet {line}") == (2, message)
    assert not Path("rtl/threshnet.v").exists()


def test_a_full_temporary_folder_is_named_when_a_pipe_is_copied(small_disk, tmp_path):
    np.savez("x.npz", x=np.ones((5_000, 20), np.uint8))
    line = "cat x.npz | TMPDIR=$PWD/small threshnet predict net.json /dev/stdin"
    message = f"threshnet: cannot copy /dev/stdin to {tmp_path / 'small'}: {FULL.format('TMPDIR')}"
    assert small_disk(8, line) == (2, message)


START_ICEPACK = """"$0" -c 'from threshnet.hdl.toolchain.programs import *
with work_folder() as folder: run_tool("icepack", ["-h"], folder, task="packing")'"""


def test_a_full_cache_is_named(small_disk, tmp_path):
    _, stderr = small_disk(8, f"XDG_CACHE_HOME=$PWD/small {START_ICEPACK}")
    assert stderr.endswith(f"cannot write in {tmp_path / 'small'}: {FULL.format('XDG_CACHE_HOME')}")


def test_a_compiler_that_found_no_room_and_cleaned_up(tmp_path):
    command = ["sh", "-c", "echo 'as: No space left on device'; exit 1"]
    with pytest.raises(ToolError, match=re.escape(f"cannot write in {tmp_path.parent}: No space")):
        programs.run_program("compiling", command, tmp_path, timeout=60)


@on_linux
def test_verilog_is_the_same_with_few_addresses(cli):
    for line in ("export net.json -o {}", "build net.json --board arty_a7 -o {}"):
        assert shell(f"ulimit -v 8000000; threshnet {line.format('limited')}") == (0, "")
        assert cli(*line.format("usual").split()).status == 0
    for name in ("threshnet.v", "threshnet_board.v", "threshnet_top.v"):
        assert Path("limited", name).read_text() == Path("usual", name).read_text()


@on_linux
def test_yowasp_runs_with_few_addresses_and_leaves_its_usual_cache():
    # The packer has no flag for help, and answers with its usage and status 1.
    _, stderr = shell(f"ulimit -v 4000000; YOWASP_CACHE_DIR=$PWD/cache {START_ICEPACK}")
    assert "packing failed: " in stderr
    assert "wasmtime" not in stderr.lower()
    assert [path.name for path in Path("cache").iterdir()] == ["no-reservations"]


@on_linux
def test_a_tool_that_lacks_addresses_says_what_to_do(tmp_path, monkeypatch):
    monkeypatch.setattr(programs.wasm, "address_space", lambda: 4_096_000)
    command = [sys.executable, "-c", "bytes(1 << 60)"]
    with pytest.raises(ToolError, match=r"^routing ran out of memory; raise `ulimit -v`, now 4000"):
        programs.run_program("routing", command, tmp_path, timeout=60)


@on_linux
def test_threads_that_lack_addresses():
    line = "ulimit -v 3000000; ulimit -s 4000000; threshnet capacity --inputs 31 --threads 2"
    advice = "threshnet: out of memory; ask for a smaller size, or raise any `ulimit -v`\n"
    assert shell(line) == (2, advice)


def test_a_killed_command_takes_its_tool_and_the_tools_children(tmp_path, monkeypatch):
    os.mkfifo("alive")
    body = f'[ "$1" = -V ] && exit; exec > {tmp_path}/alive; sleep 60 && echo survived & echo runs'
    stub_tools.install(tmp_path / "tools", monkeypatch, YOSYS=f"{body}; wait; echo survived")
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    arguments = ["-m", "threshnet.tools", "build", "net.json", "--board", "icestick", "-o", "out"]
    with subprocess.Popen([sys.executable, *arguments]) as command, Path("alive").open() as alive:
        assert alive.readline() == "runs\n"
        command.kill()
        assert alive.read() == ""  # The pipe ends once the stub and its child have both ended.


@pytest.mark.parametrize("cold", ["Amaranth's Yosys", "yosys"])
def test_a_first_start_is_announced_and_limited(cold, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(progress, "_SLOW_SECONDS", 0.1)
    monkeypatch.setattr(programs, "_versions", {})
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    if cold == "yosys":
        monkeypatch.setattr(
            serial_link, "board_verilog", lambda top, _: rtlil.convert(top, ports=[])
        )
    line = "build net.json --board icestick -o out --timeout 1"
    assert command_line.run(line.split()) == 2
    reason = "its first start compiles it, which can take minutes"
    assert capsys.readouterr().err.splitlines() == [
        f"threshnet: note: starting {cold}; {reason}",
        f"threshnet: {cold} did not start in 1 s; {reason}; raise --timeout",
    ]


def test_waiting_for_another_process_to_start_a_tool_is_limited(tmp_path, monkeypatch):
    monkeypatch.setattr(programs, "_versions", {})
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with Path(f"threshnet-{os.getuid()}-icepack.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with pytest.raises(ToolError, match=r"^icepack did not start in 0.2 s"):
            programs.find_tool("icepack", timeout=0.2)
