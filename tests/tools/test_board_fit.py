"""`info --board`."""

import pytest
from amaranth_boards.icestick import ICEStickPlatform

from threshnet.hdl import estimate
from threshnet.tools import info

from ..boards import stub_tools
from ..reference import random_network

SMALL, MEDIUM, LARGE = (26, 8, 3), (104, 32, 3), (784, 256, 10)


def saved(shape):
    network = random_network(shape, "argmax")
    network.save("net.json")
    return network


@pytest.mark.parametrize(
    ("shape", "flags", "arch"),
    [(SMALL, [], "pipelined"), (MEDIUM, [], "folded"), (SMALL, ["--cycles", 40], "folded")],
)
def test_the_first_core_is_the_one_that_build_takes(cli, tmp_path, monkeypatch, shape, flags, arch):
    saved(shape)
    arguments = ["net.json", "--board", "icestick", *flags]
    fit = cli("info", *arguments, "--json").json()["fit"]
    text = cli("info", *arguments).stdout
    stub_tools.install(tmp_path / "tools", monkeypatch)
    built = cli("build", *arguments, "-o", "out", "--json").json()
    first, cycles = fit["cores"][0], built["cycles_per_vector"]
    assert (fit["fits"], fit["reason"], fit["board"]) == (True, None, built["board"])
    assert (first["arch"], first["cycles_per_vector"], built["arch"]) == (arch, cycles, arch)
    top = text.split("with the link")[1].splitlines()[1].split()
    assert (top[0], top[-2:]) == (arch, [f"{cycles:,}", "yes"])


def test_a_core_that_is_too_large_is_listed_with_its_excess(cli):
    network = saved(MEDIUM)
    last = info(network, board=ICEStickPlatform).fit.cores[-1]
    assert (last.arch, last.fits, last.candidate) == ("pipelined", False, False)
    alone = estimate(network, target="ice40", stream_width=8).cells
    assert 300 < last.cells - alone < 400  # The link.
    text = cli("info", "net.json", "--board", "icestick").stdout
    assert f"no, by {last.cells - 1280:,} cells\n" in text


def test_a_network_that_does_not_fit_gives_status_1(cli):
    saved(LARGE)
    arguments = ["net.json", "--board", "icestick"]
    fit = cli("info", *arguments, "--json").json(status=1)["fit"]
    assert (fit["fits"], {core["fits"] for core in fit["cores"]}) == (False, {False})
    assert cli("build", *arguments, "-o", "out").stderr == f"threshnet: {fit['reason']}\n"
    excess = fit["cores"][0]["ram_blocks"] - 16
    assert f"no, by {excess} RAM blocks\n" in cli("info", *arguments).stdout


def test_no_fit_is_claimed_for_a_chip_of_unknown_size(cli):
    saved(SMALL)
    assert cli("info", "net.json", "--board", "arty_a7", "--json").json()["fit"]["fits"] is None
    assert "no fit is checked" in cli("info", "net.json", "--board", "arty_a7").stdout


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--stream-width", 16], "a board's core takes bytes; leave out --stream-width"),
        (["--arch", "combinational"], "a board needs a clocked core; use --arch pipelined"),
    ],
)
def test_a_core_that_no_board_takes_is_refused(cli, flags, message):
    saved(SMALL)
    assert cli("info", "net.json", "--board", "icestick", *flags).refusal().startswith(message)
