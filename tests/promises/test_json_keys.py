import shutil

import pytest

from threshnet.sim import Convolution, Layer, Network, Window, export_qonnx, train_file

from ..boards import stub_tools
from ..hdl.helpers import paired_network
from ..test_manual import COMMANDS
from .json_keys import RELEASED, check_keys
from .surface import STORED

# These are slow or never end, so the tests that run them anyway check their keys.
CHECKED_ELSEWHERE = ("demo", "reproduce ji-psaltis -o out", "virtual-board net.json")
TEXTS = {
    "table.csv": "size,colour,ripe\n" + "4,green,no\n6,red,yes\n5,red,no\n7,green,yes\n" * 2,
    "new.csv": "size,colour\n4,brown\n",
    "study.toml": "inputs = [7, 9]\nsamples = 3\ntrials = 5\n",
    "search.toml": "inputs = 7\nmargin = 1\nrule = 'exact'\ntrials = 50\n",
    "loads.toml": "inputs = [7, 9]\nload = 0.3\ntrials = 5\n",
}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    for name, text in TEXTS.items():
        (folder / name).write_text(text)
    paired_network(7, 2).save(folder / "net.json")
    export_qonnx(paired_network(7, 2), folder / "model.onnx")
    convolution = Convolution((2, 2, 1), Window(1))
    Network([Layer([[1]], [0], convolution=convolution)]).save(folder / "image.json")
    train_file(folder / "table.csv", "hebb").network.save(folder / "table.json")
    shutil.copytree(STORED / "reproduction-1", folder / "kd")
    return folder


@pytest.mark.parametrize("command", [each for each in RELEASED if each not in CHECKED_ELSEWHERE])
def test_the_keys_are_those_released(cli, files, command, tmp_path, monkeypatch):
    shutil.copytree(files, tmp_path, dirs_exist_ok=True)
    if command.startswith("build"):
        stub_tools.install(tmp_path / "tools", monkeypatch)
    check_keys(command, cli(*command.split(), "--json").json())


def test_every_command_is_pinned():
    assert {command.split()[0] for command in RELEASED} == set(COMMANDS)
