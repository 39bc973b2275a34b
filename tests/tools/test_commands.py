"""What holds for all commands, and for the functions behind them."""

import re
from collections import defaultdict

import numpy as np
import pytest
import typer.main

from threshnet import tools
from threshnet.sim import InputError, Layer, Network
from threshnet.sim.rules.registry import RULES
from threshnet.tools.cli import app

COMMANDS = typer.main.get_command(app).commands
# -o names a folder or a file, and P is a list only where a curve is drawn.
# shatter was released with a --raw of its own.
VARYING = {"-o", "--samples", "--raw"}


def test_a_flag_reads_the_same_in_every_command():
    texts = defaultdict(set)
    for command in COMMANDS.values():
        flags = [each for each in command.params if each.opts[0].startswith("-")]
        assert "--json" in {each.opts[0] for each in flags}
        for each in flags:
            texts[each.opts[0]].add((each.metavar, each.help))
    assert {flag for flag, found in texts.items() if len(found) > 1} == VARYING


def test_the_help_names_every_rule():
    (flag,) = [each for each in COMMANDS["train"].params if each.name == "rule"]
    built_in = flag.help.partition(": ")[2].partition(";")[0]
    assert re.split(", | or ", built_in) == list(RULES)


def test_the_list_of_commands_is_not_cut_short(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    listed = cli("--help").stdout.partition("Commands:\n")[2].splitlines()
    assert [line.split()[0] for line in listed] == list(COMMANDS)
    assert not [line for line in listed if line.endswith("...")]


def test_public_names_are_functions_and_results_whatever_was_imported():
    for _ in range(2):
        assert [getattr(tools, name).__name__ for name in tools.__all__] == tools.__all__


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        ("info", ["net.json"], "give a Network"),
        ("plot_capacity", [23, "plot.png"], "plot a result of capacity"),
        ("sweep", [[63], "out"], "a study is a TOML file's path or a mapping"),
    ],
)
def test_functions_check_their_arguments(function, arguments, message):
    with pytest.raises(InputError, match=message):
        getattr(tools, function)(*arguments)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("predict big.json x.npy --backend amaranth", "has 250,001 bits, but hardware takes"),
        ("sweep s.toml -o out", "k = 7.0: k must be above 0"),
        ("size --inputs 32 --samples 999999999", "--samples must be at most 11,184,810"),
        ("bench --seed -1", "--seed must be an integer"),
    ],
)
def test_a_refusal_names_only_what_its_command_takes(cli, tmp_path, command, message):
    Network([Layer([[1] * 250_001], [0])]).save("big.json")
    np.save("x.npy", np.ones((1, 250_001), np.int8))
    (tmp_path / "s.toml").write_text("inputs = 31\npairs = 2\nk = 7")
    refusal = cli(*command.split()).refusal()
    assert message in refusal
    flags = {flag for each in COMMANDS[command.split()[0]].params for flag in each.opts}
    assert set(re.findall(r"--[-\w]+|`", refusal)) <= flags
