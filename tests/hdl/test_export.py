import os
import re
import subprocess
import sys
from itertools import cycle

import numpy as np
import pytest

from threshnet.hdl import (
    SimulatorBackend,
    cosimulate,
    estimate,
    export,
    export_learning,
    load_image,
)
from threshnet.sim import InputError, Layer, Network
from threshnet.sim.errors import arguments_as_flags

from ..manual import examples
from ..reference import random_network
from .helpers import changed, lint, paired_network, run_icarus

ARCHITECTURES = [{"arch": "combinational"}, {}, {"stream_width": 8}, {"arch": "folded"}]
ARCHITECTURES.append({"arch": "folded", "stream_width": 8, "cycles": 40, "loadable": True})


def top_ports(path, name):
    module = re.search(rf"module {name}\((.*?)\);(.*?)endmodule", path.read_text(), re.DOTALL)
    declared = re.findall(r"(input|output) (?:\[(\d+):0\] )?(\w+);", module[2])
    ports = {port: (flow, int(top or 0) + 1) for flow, top, port in declared}
    return [(port, *ports[port]) for port in module[1].split(", ")]


def test_combinational_ports(tmp_path):
    result = export(random_network((13, 5), "argmax"), tmp_path, arch="combinational", name="net")
    names = ["net.core", "net.md", "net.v", "net_tb.v"]
    assert sorted(path.name for path in tmp_path.iterdir()) == names
    assert top_ports(result.verilog, "net") == [("x", "input", 13), ("y", "output", 3)]
    assert result.latency == 0


def test_stream_ports_and_modules(tmp_path):
    result = export(random_network((13, 4, 9)), tmp_path, pipeline_depth=3)
    assert top_ports(result.verilog, "threshnet") == [
        ("aclk", "input", 1),
        ("aresetn", "input", 1),
        ("s_axis_tdata", "input", 16),
        ("s_axis_tvalid", "input", 1),
        ("s_axis_tready", "output", 1),
        ("s_axis_tlast", "input", 1),
        ("m_axis_tdata", "output", 16),
        ("m_axis_tvalid", "output", 1),
        ("m_axis_tready", "input", 1),
        ("m_axis_tlast", "output", 1),
    ]
    assert (result.latency, result.cycles_per_vector) == (3, 1)
    modules = re.findall(r"^module (\S+)\(", result.verilog.read_text(), re.MULTILINE)
    assert modules == ["threshnet", "threshnet__core", "threshnet__layer0", "threshnet__layer1"]
    assert "| Latency | 3 clocks" in result.datasheet.read_text()


def test_a_loadable_core_has_a_load_port_and_an_image(tmp_path):
    network = random_network((13, 4, 9))
    result = export(network, tmp_path, arch="folded", loadable=True)
    assert top_ports(result.verilog, "threshnet")[10:] == [
        ("s_axis_load_tdata", "input", 8),
        ("s_axis_load_tvalid", "input", 1),
        ("s_axis_load_tready", "output", 1),
        ("s_axis_load_tlast", "input", 1),
    ]
    assert result.image.read_bytes() == load_image(network)
    assert f"{len(load_image(network))} bytes" in result.datasheet.read_text()


def test_the_command_writes_an_image_alone(cli, tmp_path):
    network = random_network((13, 4, 9))
    network.save("net.json")
    result = cli("export", "net.json", "-o", "out", "--name", "other", "--image-only", "--json")
    assert result.json() == {"image": "out/other.bin"}
    assert [path.read_bytes() for path in (tmp_path / "out").iterdir()] == [load_image(network)]


@pytest.mark.icarus
@pytest.mark.parametrize("options", ARCHITECTURES, ids=str)
def test_the_testbench_passes_its_core_and_fails_a_faulty_one(tmp_path, options):
    network = paired_network(31, 2)
    good = export(network, tmp_path / "good", **options)
    for standard in ("-g2005", "-g2012", "-DPORTS_ONLY"):
        run = run_icarus(good.testbench, good.verilog, flags=[standard])
        assert (run.returncode, run.stdout[:5]) == (0, "PASS:")
    bad = export(changed(network, 0, 2, flip=7), tmp_path / "bad", **options)
    run = run_icarus(good.testbench, bad.verilog)
    assert run.returncode != 0
    assert "layer 0 is wrong" in run.stdout
    assert "FAIL" in run.stdout


@pytest.mark.icarus
@pytest.mark.parametrize("target", ["generic", "ice40", "ecp5", "gowin"])
@pytest.mark.parametrize("core", ["pipelined", "folded", "learning"])
def test_the_data_sheets_check_runs_as_written(tmp_path, core, target):
    if core == "learning":
        result = export_learning(tmp_path, inputs=8, pairs=2, max_group=3, target=target)
    else:
        result = export(paired_network(15, 2), tmp_path, arch=core, target=target)
    blocks = {block.language: block.text for block in examples(result.datasheet)}
    run = subprocess.run(blocks["sh"], shell=True, cwd=tmp_path, capture_output=True, text=True)
    assert (run.returncode, run.stdout[:5], run.stderr) == (0, "PASS:", "")


@pytest.mark.icarus
@pytest.mark.parametrize("options", ARCHITECTURES, ids=str)
@pytest.mark.parametrize("output", ["bits", "argmax"])
def test_a_network_without_any_logic(tmp_path, options, output):
    result = export(Network([Layer([[1]], [1])], output), tmp_path, **options)
    assert run_icarus(result.testbench, result.verilog).stdout.startswith("PASS")


@pytest.mark.verilator
@pytest.mark.parametrize(
    ("options", "output"),
    list(zip([*ARCHITECTURES, *ARCHITECTURES[::4]], cycle(["bits", "scores", "argmax"]))),
    ids=str,
)
def test_lint(tmp_path, options, output):
    verilog = export(random_network((61, 17, 7, 3), output), tmp_path, **options).verilog
    assert lint(verilog) == ""


@pytest.mark.parametrize("arch", ["pipelined", "folded"])
def test_the_same_network_gives_the_same_bytes(tmp_path, arch):
    network = random_network((40, 9, 4), "argmax")
    network.save(tmp_path / "net.json")
    export(network, tmp_path / "here", arch=arch)
    command = [sys.executable, "-m", "threshnet.tools", "export", "net.json", "-o", "else where"]
    command += ["--arch", arch]
    environment = {**os.environ, "PYTHONHASHSEED": "7", "AMARANTH_USE_YOSYS": "system"}
    subprocess.run(command, cwd=tmp_path, env=environment, check=True, capture_output=True)
    for path in (tmp_path / "here").iterdir():
        assert path.read_bytes() == (tmp_path / "else where" / path.name).read_bytes()
        assert not re.search(r"(?<!\w)/\w+/\w+|\.py\b", path.read_text())


@pytest.mark.parametrize("options", [{"pipeline_depth": 2}, {"arch": "folded", "cycles": 40}])
def test_numpys_integers_are_options_too(tmp_path, options):
    options = {"stream_width": 8, **options}
    converted = {key: np.int64(n) if isinstance(n, int) else n for key, n in options.items()}
    network = random_network((13, 2))
    plain, other = (
        export(network, tmp_path / "a", **options),
        export(network, tmp_path, **converted),
    )
    assert other.verilog.read_text() == plain.verilog.read_text()


def test_users_text_stays_text(tmp_path):
    names = ["a|b`<script>", "*/\nendmodule\x1b[2J"]
    network = random_network((5, 1), classes=names, provenance={"note": "*/\nendmodule"})
    result = export(network, tmp_path / "named")
    plain = export(random_network((5, 1)), tmp_path / "plain")
    assert result.verilog.read_text() == plain.verilog.read_text()
    rows = result.datasheet.read_text().splitlines()
    assert r'| 0 | `"a\u007cb\u0060<script>"` |' in rows
    assert r'| 1 | `"*/\nendmodule\u001b[2J"` |' in rows


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"name": "2fast"}, "--name must be a Verilog identifier, not '2fast'; use letters"),
        ({"name": "../up"}, "--name must be a Verilog identifier, not '../up'"),
        ({"name": "ok\n"}, r"--name must be a Verilog identifier, not 'ok\n'"),
        ({"name": "module"}, "--name module is a reserved word in Verilog; choose another"),
        ({"name": "n" * 65}, "--name has 65 characters; use at most 64"),
        ({"stream_width": 12}, "--stream-width must be a multiple of 8, such as 16, not 12"),
        ({"stream_width": 0}, "--stream-width must be an integer from 8 to 32,768, not 0"),
        ({"pipeline_depth": 0}, "--pipeline-depth must be an integer from 1 to 256, not 0"),
        ({"arch": "combinational", "stream_width": 8}, "--stream-width needs --arch pipelined"),
        ({"arch": "pipelined", "cycles": 50}, "--cycles needs --arch folded, not pipelined"),
        ({"arch": "combinational", "loadable": True}, "--loadable needs --arch folded, not comb"),
        ({"arch": "folded", "cycles": 0}, "--cycles must be an integer from 1 to"),
        ({"arch": "folded", "cycles": 1}, "--cycles 1 is too few: a folded core needs 6"),
        ({"arch": "serial"}, "--arch must be one of combinational, pipelined"),
    ],
)
def test_bad_options_write_nothing(tmp_path, options, message):
    with arguments_as_flags(), pytest.raises(InputError, match=f"^{re.escape(message)}"):
        export(random_network((5, 1)), tmp_path / "out", **options)
    assert not list(tmp_path.iterdir())


def test_a_python_caller_is_told_of_arguments(tmp_path):
    with pytest.raises(InputError) as refusal:
        export(random_network((5, 1)), tmp_path, arch="pipelined", cycles=50)
    assert str(refusal.value) == "`cycles` needs `arch='folded'`, not pipelined"


@pytest.mark.parametrize("options", [{"cycles": 50}, {"loadable": True}], ids=str)
def test_an_option_of_the_folded_core_implies_it(tmp_path, options):
    network = random_network((5, 1))
    implied = export(network, tmp_path / "implied", **options)
    stated = export(network, tmp_path / "stated", arch="folded", **options)
    assert implied.verilog.read_bytes() == stated.verilog.read_bytes()
    assert estimate(network, **options).arch == "folded"
    assert cosimulate(network, vectors=2, **options).options.arch == "folded"
    with SimulatorBackend(**options) as backend:
        backend.load(network)


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ((1000, 251), "at most 250,000 distinct weights, but this network has 251,000"),
        ((40_000, 1), "the input has 40,000 bits, but hardware takes at most 32,768"),
    ],
)
def test_limits(tmp_path, shape, message):
    with pytest.raises(InputError, match=message):
        export(random_network(shape), tmp_path)


def test_the_limit_of_a_folded_core(tmp_path):
    with pytest.raises(
        InputError, match="at most 8,388,608 weights, but this network has 8,392,704"
    ):
        export(random_network((4096, 2049)), tmp_path, arch="folded")
