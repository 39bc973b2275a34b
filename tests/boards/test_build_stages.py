"""How a build goes wrong, with stubs for the tools and the programmer."""

import os
import subprocess
from functools import partial
from unittest.mock import Mock

import pytest
from amaranth_boards.icestick import ICEStickPlatform

from threshnet.boards import DoesNotFitError, TimingError, build
from threshnet.hdl import ToolError
from threshnet.sim import InputError, MissingToolError
from threshnet.tools import info

from .. import shortcuts
from ..reference import random_network
from . import stub_tools
from .stub_tools import PACKS, routes

NETWORK = random_network((16, 4, 1))
NO_ROOM = "echo \"ERROR: Unable to place cell 'a', no BELs remaining\"; exit 255"
HANGS = '[ "$1" = -V ] && exit; echo trap; sleep 600'
OTHERS = {"top.v": "mine", "threshnet.bin": "a load image", "threshnet_top.bin.good": "a copy"}


@pytest.fixture
def tools(tmp_path, monkeypatch):
    return partial(stub_tools.install, tmp_path / "tools", monkeypatch)


@pytest.fixture
def folder(tmp_path):
    """Holds the bitstreams of earlier builds, and files that must outlast the next."""
    folder = tmp_path / "out"
    folder.mkdir()
    for name, text in {"threshnet_top.bin": "stale", "threshnet_top.fs": "stale", **OTHERS}.items():
        (folder / name).write_text(text)
    yield folder
    assert {name: (folder / name).read_text() for name in OTHERS} == OTHERS


def bitstreams(folder):
    return {
        path.name: path.read_text()
        for suffix in ("bin", "fs")
        for path in folder.glob(f"threshnet_top.{suffix}")
    }


@pytest.mark.parametrize(
    ("variable", "body", "message", "log"),
    [
        ("YOSYS", "echo 'ERROR: trap'; exit 1", "synthesis failed: ERROR: trap", "synthesis"),
        ("YOSYS", HANGS, "synthesis did not finish in 1 s", "synthesis"),
        ("NEXTPNR_ICE40", "echo trap; exit 1", "placing and routing failed: trap", "routing"),
        ("NEXTPNR_ICE40", "echo trap", "placing and routing gave no timing report", "routing"),
        ("ICEPACK", f"{PACKS}; echo trap; exit 1", "packing failed: trap", "packing"),
        ("ICEPACK", "echo trap", "packing wrote no bitstream", "packing"),
    ],
)
def test_a_failed_stage_names_its_log(variable, body, message, log, tools, folder, monkeypatch):
    monkeypatch.setattr(shortcuts, "LEAST_TIMEOUT", 0)  # Only the stub is to run out of time.
    tools(**{variable: body})
    with pytest.raises(ToolError) as failure:
        build(NETWORK, "icestick", folder, timeout=1 if body == HANGS else 1800)
    log = folder / f"threshnet_top.{log}.log"
    assert str(failure.value).startswith(f"{message}; see {log}")
    assert "trap" in log.read_text()
    assert bitstreams(folder) == {}


def test_an_interrupted_build_leaves_no_bitstream(tools, folder):
    # The stub's first run asks for its version.
    tools(ICEPACK=f'[ "$1" = -V ] && exit; {PACKS}; sleep 0.2; kill -INT {os.getpid()}; sleep 600')
    with pytest.raises(KeyboardInterrupt):
        build(NETWORK, "icestick", folder)
    assert bitstreams(folder) == {}


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"baud": 5_000_000}, "cannot make 5000000 baud"),
        ({"timeout": 0}, "`timeout` must be a positive number"),
        ({"arch": "combinational"}, "a board needs a clocked core"),
        ({"arch": "pipelined", "loadable": True}, "`loadable` needs `arch='folded'`"),
        ({"cycles": 9, "pipeline_depth": 2}, "`pipeline_depth` needs `arch='pipelined'`"),
        ({"cycles": 1}, "`cycles=1` is too few"),
    ],
)
def test_a_refusal_leaves_the_folder_as_it_was(asked, message, folder):
    before = sorted(folder.iterdir())
    with pytest.raises(InputError, match=message):
        build(NETWORK, "icestick", folder, **asked)
    assert sorted(folder.iterdir()) == before


def test_a_missing_tool_leaves_the_old_bitstream(tools, folder, monkeypatch):
    tools()
    monkeypatch.setenv("ICEPACK", "no-such-packer")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    with pytest.raises(MissingToolError, match="no-such-packer"):
        build(NETWORK, "icestick", folder)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_a_missed_clock_falls_back_on_a_deeper_pipeline_and_then_on_folding(tools, folder):
    verilog = "threshnet_board.v"
    tools(NEXTPNR_ICE40=f"if grep -q ram_style {verilog}; then {routes(12)}; else {routes(11)}; fi")
    stages = []
    result = build(NETWORK, "icestick", folder, progress=stages.append)
    assert (result.arch, result.fmax_mhz, result.cells) == ("folded", 12, 9)
    usual, deeper = result.abandoned
    assert usual.startswith("pipelined core: timing failed: it reaches 11.00 MHz")
    assert deeper.startswith("pipelined core of depth ")
    assert stages[-1] == f"folded core of {result.cycles_per_vector} cycles: packing"
    assert bitstreams(folder) == {"threshnet_top.bin": "bits\n"}


def test_a_crowded_chip_falls_back_only_on_smaller_cores(tools, folder):
    tools(NEXTPNR_ICE40=NO_ROOM)
    stages = []
    with pytest.raises(DoesNotFitError, match=r"\(the last of \d designs\): .*no BELs.*larger"):
        build(random_network((32, 12, 1)), "icebreaker", folder, progress=stages.append)
    tried = [stage for stage in stages if stage.endswith("synthesis")]
    assert [stage.split()[0] for stage in tried] == ["pipelined"] + ["folded"] * (len(tried) - 1)
    assert bitstreams(folder) == {}


def test_the_users_own_choice_is_not_replaced(tools, folder):
    tools(NEXTPNR_ICE40=routes(11.99))
    with pytest.raises(TimingError, match=r"^folded core of \d+ cycles: .*; try `cycles=60` or"):
        build(NETWORK, "icestick", folder, cycles=30)
    assert bitstreams(folder) == {}


def test_no_pipeline_is_advised_that_would_be_refused(tools, folder):
    tools(NEXTPNR_ICE40=routes(11.99))
    with pytest.raises(TimingError, match="; try `arch='folded'` or "):
        build(random_network((2, 1)), "icebreaker", folder, pipeline_depth=129)


class Suffixed(ICEStickPlatform):
    @property
    def command_templates(self):
        return [*super().command_templates, '{{invoke_tool("dfu-suffix")}} {{name}}.bin']


def test_a_platforms_own_step_runs_after_packing(tools, folder, monkeypatch):
    tools(DFU_SUFFIX='echo suffix >> "$1"')
    assert build(NETWORK, Suffixed, folder).bitstream.read_text() == "bits\nsuffix\n"
    monkeypatch.setenv("DFU_SUFFIX", "absent-tool")
    with pytest.raises(MissingToolError, match=r"^absent-tool is not on PATH; .* DFU_SUFFIX$"):
        build(NETWORK, Suffixed, folder)
    assert bitstreams(folder) == {"threshnet_top.bin": "bits\nsuffix\n"}


def test_the_programmer_gets_the_bitstream_and_not_our_output(tools, folder, capfd):
    tools(ICEPROG='cat "$1"')
    result = build(NETWORK, "icestick", folder, program=True)
    assert (result.programmed, result.programmed_into) == (True, "flash")
    assert tuple(capfd.readouterr()) == ("", "bits\n")


def test_the_bitstream_outlasts_a_failing_programmer(tools, folder):
    tools(ICEPROG="exit 2")
    with pytest.raises(ToolError, match=r"ICEPROG ended with status 2; .* is .*threshnet_top.bin$"):
        build(NETWORK, "icestick", folder, program=True)
    assert bitstreams(folder) == {"threshnet_top.bin": "bits\n"}


def test_a_missing_programmer_is_named_before_any_tool_runs(tools, folder, monkeypatch):
    tools(YOSYS="exit 1")
    monkeypatch.setenv("ICEPROG", "absent-programmer")
    with pytest.raises(MissingToolError, match=r"^programming icestick needs absent-programmer, "):
        build(NETWORK, "icestick", folder, program=True)
    assert set(bitstreams(folder).values()) == {"stale"}


def test_a_users_programmer_runs_once_and_is_named_as_on_windows(tools, folder, monkeypatch):
    calls = []

    class Own(ICEStickPlatform):
        def toolchain_program(self, products, name):
            calls.append(products.get(f"{name}.bin"))
            nameless = Mock(side_effect=FileNotFoundError(2, "The system cannot find the file"))
            monkeypatch.setattr(subprocess.Popen, "_execute_child", nameless)
            subprocess.check_call(["my-programmer", name])

    tools()
    with pytest.raises(MissingToolError, match=r"^programming needs my-programmer, "):
        build(NETWORK, Own, folder, program=True)
    assert calls == [b"bits\n"]


def test_a_dry_run_gives_the_builds_choice_without_a_tool_or_a_file(tools, folder, monkeypatch):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    with monkeypatch.context() as patch:
        patch.setattr(subprocess, "Popen", None)
        patch.setattr("threshnet.hdl.toolchain.processes.Popen", None)
        dry = build(NETWORK, "icestick", folder, loadable=True, program=True, dry_run=True)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before
    assert (dry.dry_run, dry.bitstream, dry.programmed, dry.fmax_mhz) == (True, None, False, None)
    assert dry.cells == info(NETWORK, board="icestick", loadable=True).fit.cores[0].cells
    tools()
    real = build(NETWORK, "icestick", folder, loadable=True)
    for name in ("arch", "cycles_per_vector", "link_vectors_per_second", "network_hash"):
        assert getattr(dry, name) == getattr(real, name)
