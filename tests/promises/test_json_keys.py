import shutil
from pathlib import Path

import pytest

from threshnet.sim import Convolution, Layer, Network, Window

from ..boards import stub_tools
from ..hdl.helpers import paired_network
from ..test_manual import COMMANDS
from .json_keys import RELEASED, check_keys
from .surface import STORED

# These are slow or never end, so the tests that run them anyway check their keys.
CHECKED_ELSEWHERE = ("demo", "reproduce ji-psaltis -o out", "virtual-board net.json")


@pytest.fixture
def files(cli, tmp_path, monkeypatch):
    paired_network(7, 2).save("net.json")
    Network([Layer([[1]], [0], convolution=Convolution((2, 2, 1), Window(1)))]).save("image.json")
    Path("table.csv").write_text(
        "size,colour,ripe\n" + "4,green,no\n6,red,yes\n5,red,no\n7,green,yes\n" * 2
    )
    Path("new.csv").write_text("size,colour\n4,brown\n")
    Path("study.toml").write_text("inputs = [7, 9]\nsamples = 3\ntrials = 5\n")
    Path("search.toml").write_text("inputs = 7\nmargin = 1\nrule = 'exact'\ntrials = 50\n")
    Path("loads.toml").write_text("inputs = [7, 9]\nload = 0.3\ntrials = 5\n")
    shutil.copytree(STORED / "reproduction-1", "kd")
    cli("train", "table.csv", "-o", "table.json", "--rule", "hebb")
    cli("export-qonnx", "net.json", "-o", "model.onnx")
    return lambda: stub_tools.install(tmp_path / "tools", monkeypatch)


@pytest.mark.parametrize("command", [each for each in RELEASED if each not in CHECKED_ELSEWHERE])
def test_the_keys_are_those_released(cli, files, command):
    if command.startswith("build"):
        files()
    check_keys(command, cli(*command.split(), "--json").json())


def test_every_command_is_pinned():
    assert {command.split()[0] for command in RELEASED} == set(COMMANDS)
