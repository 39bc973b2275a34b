import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from threshnet.hdl import ToolError, cosimulate, estimate, export, measure
from threshnet.hdl.toolchain import programs
from threshnet.hdl.toolchain.programs import Heartbeat, ToolTimeoutError, run_program
from threshnet.sim import InputError, MissingToolError

from ..manual import without_notes
from ..reference import random_network
from .helpers import changed

FAMILIES = ["ice40", "ecp5", "gowin"]


def script(path, body):
    path.write_text(f'#!/bin/sh\n[ "$1" = -V ] && echo "Stub 9.9" && exit 0\n{body}\n')
    path.chmod(0o755)
    return path


@pytest.mark.icarus
@pytest.mark.parametrize(
    ("target", "arch", "netlist"),
    [
        ("ice40", "combinational", False),
        *((target, "pipelined", False) for target in FAMILIES),
        # test_folded.py has the iCE40's.
        *((target, "folded", True) for target in ("ecp5", "gowin")),
    ],
)
def test_primitives_and_netlists_agree_with_the_model(target, arch, netlist):
    network = random_network((29, 9, 4), "argmax")
    result = cosimulate(network, target=target, arch=arch, netlist=netlist, vectors=30)
    assert (result.passed, result.simulator) == (True, "icarus")
    assert result.layers_compared != netlist


@pytest.mark.icarus
@pytest.mark.parametrize("target", ["ecp5", "gowin"])
def test_a_netlist_with_block_ram_that_has_no_model(target):
    network = random_network((200, 40, 4), "argmax")
    options = {"target": target, "arch": "folded", "stream_width": 8, "cycles": 600}
    assert estimate(network, **options).ram_blocks > 0
    assert cosimulate(network, netlist=True, vectors=5, **options).passed


@pytest.mark.verilator
@pytest.mark.parametrize("target", ["ecp5", "gowin"])  # The learning board's tests have ice40.
def test_a_netlist_in_verilator(target):
    network = random_network((20, 4))
    assert cosimulate(network, simulator="verilator", target=target, netlist=True).passed


@pytest.mark.icarus
def test_a_faulty_netlist_is_caught(tmp_path):
    network = random_network((29, 4))
    faulty = export(changed(network, 0, 2, flip=5), tmp_path, arch="combinational", target="ice40")
    result = cosimulate(network, verilog=faulty.verilog, netlist=True)
    assert {(mismatch.layer, mismatch.unit) for mismatch in result.first_mismatches} == {(None, 2)}


def test_a_netlist_needs_a_family():
    with pytest.raises(InputError, match=r"^`netlist` needs a chip family; give `target='ice40'`"):
        cosimulate(random_network((5, 1)), netlist=True)


def test_cells_a_weight():
    packed = measure(random_network((64, 32)), arch="combinational", target="ice40")
    assert 0.4 < packed.cells / (64 * 32) < 0.6
    assert (packed.flip_flops, packed.ram_blocks, packed.fmax_mhz) == (0, 0, None)


def test_pipelining_raises_the_clock_rate():
    network = random_network((40, 3))
    shallow, default = (
        measure(network, target="ice40", route=True, pipeline_depth=depth) for depth in (1, None)
    )
    assert default.fmax_mhz > max(100, 1.5 * shallow.fmax_mhz)


def test_a_yosys_on_the_path_is_not_used_unasked(tmp_path, monkeypatch):
    script(tmp_path / "yosys", "exit 1")
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("YOSYS", raising=False)
    assert programs.find_tool("yosys").command[0] == sys.executable
    monkeypatch.setenv("YOSYS", "yosys")
    assert programs.find_tool("yosys") == programs.Tool((str(tmp_path / "yosys"),), "9.9")


def test_a_failed_stage_names_its_log(tmp_path, monkeypatch):
    monkeypatch.setenv("YOSYS", str(script(tmp_path / "stub", "echo 'ERROR: trap'; exit 1")))
    with pytest.raises(ToolError) as failure:
        measure(random_network((5, 1)))
    log = Path(re.fullmatch("synthesis failed: ERROR: trap; see (.*)", str(failure.value))[1])
    assert log.read_text() == "ERROR: trap\n"
    shutil.rmtree(log.parent)


def test_a_tool_gets_a_cache_when_the_user_has_none(tmp_path, monkeypatch):
    """Amaranth's Yosys starts in this way, and would then take seconds to compile."""
    (tmp_path / "a file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "a file" / "cache"))
    start = "import wasmtime; wasmtime.Config().cache = True; print('started')"
    assert (
        run_program("starting", [sys.executable, "-c", start], tmp_path, timeout=60) == "started\n"
    )


def test_a_python_tools_error_is_its_message_and_not_its_code(tmp_path):
    (tmp_path / "tool.py").write_text("raise OSError('the ' + 'reason')")
    with pytest.raises(ToolError, match=r"^packing failed: OSError: the reason$"):
        run_program("packing", [sys.executable, "tool.py"], tmp_path, timeout=60)


def test_a_program_that_hangs_is_stopped_with_its_children(tmp_path):
    """Its output is read to the end, which a surviving child would add to."""
    stub = script(tmp_path / "stub", "(sleep 30; echo survived) & sleep 600")
    with pytest.raises(ToolTimeoutError, match=r"^routing did not finish in 0.3 s; see "):
        run_program("routing", [stub], tmp_path, timeout=0.3, log=tmp_path / "log")
    assert "survived" not in (tmp_path / "log").read_text()


def test_a_slow_program_with_a_heartbeat_is_left_to_finish(tmp_path):
    stub = script(tmp_path / "stub", "for n in $(seq 24); do echo >> beat; sleep .1; done; echo ok")
    heartbeat = Heartbeat(tmp_path / "beat", 1)
    assert run_program("waiting", [stub], tmp_path, timeout=60, heartbeat=heartbeat) == "ok\n"


def test_an_error_after_abc_is_reported_and_logged(tmp_path):
    (tmp_path / "a.v").write_text("module a(input [3:0] x, output y); assign y = ^x; endmodule")
    commands, log = "read_verilog a.v; techmap; abc -lut 4; stat; absent", tmp_path / "log"
    with pytest.raises(ToolError, match=r"^synthesis failed: ERROR: No such command: absent"):
        programs.run_tool("yosys", ["-p", commands], tmp_path, task="synthesis", log=log)
    assert log.read_text().count("Printing statistics") == 1


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_to_threshnet_stops_its_tool(number, tmp_path):
    random_network((5, 1)).save(tmp_path / "net.json")
    # More than a pipe holds, so that threshnet is surely waiting for the stub by then.
    body = (
        f"echo $$ $PWD > {tmp_path}/stub.txt; seq 99999; kill -{int(number)} $PPID; exec sleep 60"
    )
    result = subprocess.run(
        [sys.executable, "-m", "threshnet.tools", "cosim", "net.json", "--prove"],
        cwd=tmp_path,
        env=os.environ | {"YOSYS": str(script(tmp_path / "stub", body))},
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
        capture_output=True,
        text=True,
        check=False,
    )
    assert (result.returncode, without_notes(result.stderr).strip()) == (128 + number, "")
    stub, folder = (tmp_path / "stub.txt").read_text().split()
    assert not Path(folder).exists()
    with pytest.raises(ProcessLookupError):
        os.kill(int(stub), 0)


def test_missing_tools_give_the_install_command(monkeypatch):
    monkeypatch.setattr(programs.metadata, "entry_points", lambda **_: [])
    with pytest.raises(MissingToolError, match=r"^yosys is not installed; .* 'threshnet\[fpga\]'"):
        measure(random_network((5, 1)))
