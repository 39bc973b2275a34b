from pathlib import Path

import pytest

from threshnet.sim import Convolution, Layer, Network, Window

from ..boards import stub_tools
from ..hdl.helpers import paired_network
from ..test_manual import COMMANDS
from .surface import STORED

# "COMMAND ARGUMENTS: KEY KEY ...", where a key such as curve.samples lies within another.
RELEASED = dict(line.split(": ") for line in (STORED / "json-keys.txt").read_text().splitlines())


def keys_within(value):
    if isinstance(value, list):
        return {key for item in value for key in keys_within(item)}
    if not isinstance(value, dict):
        return set()
    return {*value, *(f"{key}.{inner}" for key in value for inner in keys_within(value[key]))}


@pytest.fixture
def files(cli, tmp_path, monkeypatch):
    paired_network(7, 2).save("net.json")
    Network([Layer([[1]], [0], convolution=Convolution((2, 2, 1), Window(1)))]).save("image.json")
    Path("table.csv").write_text(
        "size,colour,ripe\n" + "4,green,no\n6,red,yes\n5,red,no\n7,green,yes\n" * 2
    )
    Path("new.csv").write_text("size,colour\n4,brown\n")
    Path("study.toml").write_text("inputs = [7, 9]\nsamples = 3\ntrials = 5\n")
    Path("loads.toml").write_text("inputs = [7, 9]\nload = 0.3\ntrials = 5\n")
    cli("train", "table.csv", "-o", "table.json", "--rule", "hebb")
    cli("export-qonnx", "net.json", "-o", "model.onnx")
    return lambda: stub_tools.install(tmp_path / "tools", monkeypatch)


@pytest.mark.parametrize("command", RELEASED)
def test_every_released_key_is_still_there(cli, files, command):
    if command.startswith("build"):
        files()
    assert set(RELEASED[command].split()) <= keys_within(cli(*command.split(), "--json").json())


def test_every_command_is_pinned():
    # A virtual board runs until it is stopped, so its keys are checked where it is started.
    assert {command.split()[0] for command in RELEASED} == set(COMMANDS) - {"virtual-board"}
