import inspect
from pathlib import Path

import pytest
import typer.main

from threshnet.sim import Network
from threshnet.tools.cli import app

from ..hdl.helpers import SIMULATORS, changed, paired_network
from ..promises.json_keys import check_keys
from ..promises.surface import choices_within
from ..reference import random_network


@pytest.fixture
def saved(cli):
    network = paired_network(31, 2)
    network.save("net.json")
    return network


def test_export(cli, saved, tmp_path):
    result = cli("export", "net.json", "-o", "out", "--name", "core", "--stream-width", 8, "--json")
    result = result.json()
    assert (result["verilog"], result["cycles_per_vector"]) == ("out/core.v", 4)
    assert f"| Latency | {result['latency']} clocks" in (tmp_path / "out/core.md").read_text()


def test_cosim(cli, saved, tmp_path):
    (tmp_path / "rows.csv").write_text(("0," * 31 + "1\n") * 3)
    result = cli("cosim", "net.json", "--vectors", 50, "--data", "rows.csv", "--json").json()
    assert (result["vectors"], result["mismatches"], result["simulator"]) == (53, 0, "amaranth")
    assert (result["units"], result["units_in_both_states"]) == (5, 5)


@pytest.mark.icarus
def test_a_mismatch_gives_status_1(cli, saved):
    changed(saved, 0, 1, move=2).save("faulty.json")
    assert cli("export", "faulty.json", "-o", "out", "--arch", "combinational").status == 0
    outcome = cli("cosim", "net.json", "--verilog", "out/threshnet.v")
    assert outcome.status == 1
    assert outcome.stdout.startswith("FAIL: ")
    assert ", layer 0, unit 1: expected 1, got -1" in outcome.stdout
    refusal = cli("cosim", "net.json", "--verilog", "out/threshnet.v", "--arch", "pipelined")
    assert refusal.refusal() == (
        "out/threshnet.v was not exported with --arch pipelined; leave that out"
    )


@pytest.mark.icarus
def test_prove(cli, saved):
    proof = cli("cosim", "net.json", "--prove", "--json").json()["proof"]
    assert (proof["proved"], proof["method"]) == (True, "parts")
    changed(saved, 0, 0, flip=3).save("faulty.json")
    cli("export", "faulty.json", "-o", "out", "--arch", "combinational")
    # One vector misses the fault, so the failure is the proof's.
    arguments = ["--verilog", "out/threshnet.v", "--vectors", 1, "--prove", "--json"]
    result = cli("cosim", "net.json", *arguments).json(status=1)
    assert (result["passed"], result["mismatches"], result["proof"]["proved"]) == (False, 0, False)
    text = cli("cosim", "net.json", *arguments[:-1]).stdout
    assert text.startswith("FAIL: The Verilog differs from the network")
    assert "PASS" not in text


@pytest.mark.parametrize("backend", SIMULATORS[:2])
def test_predict_on_a_simulator(cli, tmp_path, backend):
    random_network((4, 3), "argmax", classes=["a", "b", "c"]).save("net.json")
    (tmp_path / "rows.csv").write_text("".join(",".join(f"{n:04b}") + "\n" for n in range(16)))
    model = cli("predict", "net.json", "rows.csv", "--json").json()
    assert len(set(model["predictions"])) > 1
    assert cli("predict", "net.json", "rows.csv", "--backend", backend, "--json").json() == model


def test_info(cli, saved):
    result = cli("info", "net.json", "--json").json()
    assert (result["shape"], result["weights"], result["distinct_weights"]) == ([31, 4, 1], 128, 66)
    saved.replace(provenance={"note": "\x1b[2J"}).save("net.json")
    assert "Made with: note \\x1b[2J" in cli("info", "net.json").stdout


def test_info_estimates_each_architecture_that_can_be_built(cli, saved):
    estimates = cli("info", "net.json", "--stream-width", 8, "--json").json()["estimates"]
    assert len({(each["arch"], each["target"]) for each in estimates}) == 12
    assert {each["cycles_per_vector"] for each in estimates if each["arch"] == "pipelined"} == {4}
    assert "No folded core: --cycles 2 is too few" in cli("info", "net.json", "--cycles", 2).stdout


@pytest.mark.parametrize(
    ("flags", "archs"),
    [
        (["--arch", "pipelined"], {"pipelined"}),
        (["--cycles", 50], {"folded"}),
        (["--loadable"], {"folded"}),
        (["--cycles", 50, "--pipeline-depth", 2], {"combinational", "pipelined", "folded"}),
    ],
)
def test_info_estimates_the_architecture_that_is_asked_for(cli, saved, flags, archs):
    estimates = cli("info", "net.json", *flags, "--json").json()["estimates"]
    assert ({each["arch"] for each in estimates}, len(estimates)) == (archs, 4 * len(archs))


@pytest.mark.parametrize("flags", [["--cycles", 50], ["--loadable"]], ids=str)
def test_every_command_takes_a_folded_cores_flag_alike(cli, saved, tmp_path, flags):
    assert cli("export", "net.json", "-o", "out", *flags).status == 0
    assert "| Architecture | folded |" in (tmp_path / "out/threshnet.md").read_text()
    checked = cli("cosim", "net.json", "--vectors", 2, *flags, "--json").json()
    assert checked["options"]["arch"] == "folded"
    board = ["--board", "icestick", "-o", "out"]
    for command in (
        ["export", "-o", "out"],
        ["cosim"],
        ["info"],
        ["virtual-board"],
        ["build", *board],
    ):
        refusal = cli(*command, "net.json", "--arch", "pipelined", *flags).refusal()
        assert refusal == f"{flags[0]} needs --arch folded, not pipelined"


def test_a_wrong_choice_is_refused_plainly_by_every_command(cli):
    choices = [
        (name, each.opts[0])
        for name, command in typer.main.get_command(app).commands.items()
        for each in command.params
        if any(choices_within(inspect.signature(command.callback).parameters[each.name].annotation))
    ]
    assert ("export", "--target") in choices
    for name, flag in choices:
        refusal = cli(name, flag, "xilinx").refusal()
        assert refusal.startswith(f"Invalid value for '{flag}': 'xilinx' is not one of '")


def test_demo(cli, tmp_path):
    result = cli("demo", "-o", "my demo", "--json").json()
    check_keys("demo", result)
    assert result["passed"]
    runs = result["runs"] + result["strong_runs"]
    for run, shape in zip(runs, [(255, 1), (255, 8, 1), (255, 1)], strict=True):
        assert Network.load(run["network"]).shape == shape
        assert (tmp_path / run["plot"]).read_bytes().startswith(b"\x89PNG")
        recalled = cli("predict", run["network"], run["patterns"], "--json").json()
        assert (len(recalled["predictions"]), recalled["accuracy"]) == (run["capacity"], 1)
    assert runs[2]["capacity"] > 5 * runs[0]["capacity"]

    pumps, shapes = result["tasks"]
    for task in (pumps, shapes):
        labels = [line.rpartition(",")[2] for line in Path(task["data"]).read_text().split()[1:]]
        answers = cli("predict", task["network"], task["data"], "--json").json()["predictions"]
        held_out = [a == b for a, b in zip(answers[4::5], labels[4::5], strict=True)]
        assert task["accuracy"] == sum(held_out) / len(held_out) > 0.9
    assert "threshnet_core_predict" in Path(pumps["driver"]).read_text()
    assert pumps["cosimulation"]["levels"] > 0  # The core encodes the raw columns itself.
    assert Network.load(shapes["network"]).layers[0].convolution


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["info", "gone.json"], "gone.json: cannot read the network: No such file or directory"),
        (["info", "net.json", "--stream-width", 7], "--stream-width must be an integer from 8"),
        (["cosim", "net.json", "--prove", "--pipeline-depth", 2], "needs --arch pipelined"),
        (["export", "net.json"], "Missing option '-o' / '--output'; see --help"),
        (
            ["export", "net.json", "-o", "net.json"],
            "net.json is not a folder; choose another place",
        ),
        (["export", "net.json", "-o", "out", "--name", "a b"], "must be a Verilog identifier"),
        (["cosim", "net.json", "--vectors", 10**9], "--vectors must be an integer from 1 to"),
        (["cosim", "net.json", "--vcd", "net.json"], "cannot write net.json: it is an input"),
        (["cosim", "net.json", "--verilog", "gone.v"], "cannot read gone.v: No such file"),
        (["cosim", "net.json", "--verilog", "net.json"], "net.json has no module threshnet"),
        (
            ["cosim", "net.json", "--target", "ice40", "--simulator", "amaranth"],
            "Amaranth's simulator cannot run the primitives of --target ice40",
        ),
    ],
)
def test_bad_input(cli, saved, tmp_path, arguments, message):
    assert message in cli(*arguments).refusal()
    assert [path.name for path in tmp_path.iterdir()] == ["net.json"]
    assert Network.load("net.json") == saved
