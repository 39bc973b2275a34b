import gzip
import re
import shutil
import tempfile
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from threshnet.hdl import (
    SimulatorBackend,
    ToolError,
    check_backend,
    cosimulate,
    cosimulate_learning,
    export,
    export_learning,
)
from threshnet.hdl.cores.choice import make_core
from threshnet.hdl.cosim import bench, verilog_simulators
from threshnet.sim import InputError, Layer, MissingToolError, Network, train

from ..oracles import EXAMPLE, example_truth_table, signs
from ..reference import plain_predict, random_network, random_signs
from .helpers import ICARUS, SIMULATORS, VERILATOR, awkward_networks, changed, paired_network

MAKE_CORE = "threshnet.hdl.design.network.make_core"


def example_network():
    rows = np.repeat([signs(row) for row in EXAMPLE["weights"]], 2, axis=0)
    thresholds = np.column_stack([EXAMPLE["t_plus"], EXAMPLE["t_minus"]]).ravel()
    return Network([Layer(rows, thresholds), Layer([[1, -1, 1, -1]], [0])])


@pytest.mark.parametrize("simulator", SIMULATORS)
@pytest.mark.parametrize("arch", ["combinational", "pipelined"])
def test_the_known_truth_table(simulator, arch):
    x, y = example_truth_table()
    with SimulatorBackend(simulator, arch=arch) as backend:
        backend.load(example_network())
        np.testing.assert_array_equal(backend.predict(x), y)
        np.testing.assert_array_equal(backend.predict(x[::-1] > 0), y[::-1])
        assert backend.predict(x[:0]).shape == (0, 1)


@pytest.mark.parametrize("output", ["bits", "scores", "argmax"])
def test_a_backend_answers_as_the_model_does(output):
    network = random_network((17, 5, 3), output)
    x = random_signs(np.random.default_rng(0), 50, 17)
    with SimulatorBackend() as backend:
        backend.load(network)
        answers = backend.predict(x)
    np.testing.assert_array_equal(answers, plain_predict(network, x))
    assert answers.dtype == network.predict(x).dtype


@pytest.mark.parametrize("output", ["bits", "scores", "argmax"])
@pytest.mark.parametrize(("rows", "faults"), [(8, ()), (7, ("8 vectors gave 7 results",))])
def test_a_backend_may_answer_in_lists_but_must_answer_every_vector(output, rows, faults):
    network = random_network((3, 2), output)
    backend = SimpleNamespace(load=id, predict=lambda x: network.predict(x)[:rows].tolist())
    result = check_backend(network, backend)
    assert (result.passed, result.faults) == (not faults, faults)


unrolled_options = st.one_of(
    st.just({"arch": "combinational"}),
    st.fixed_dictionaries(
        {
            "stream_width": st.sampled_from([None, 8, 16, 64]),
            "pipeline_depth": st.sampled_from([None, 1, 2, 5, 20]),
        }
    ),
)


@pytest.mark.parametrize(
    ("simulator", "examples"),
    [("amaranth", 24), pytest.param("icarus", 6, marks=pytest.mark.icarus)],
)
def test_awkward_networks_agree(simulator, examples):
    @settings(max_examples=examples)
    @given(awkward_networks(), unrolled_options)
    def check(network, options):
        result = cosimulate(network, simulator=simulator, vectors=100, **options)
        assert (result.first_mismatches, result.faults) == ((), ())
        assert result.passed
        assert result.layers_compared

    check()


@pytest.mark.parametrize("simulator", SIMULATORS)
def test_timing_is_measured_and_waves_are_saved(simulator, tmp_path):
    network, waves = random_network((70, 2, 3), "argmax"), tmp_path / "my waves.vcd"
    options = {"stream_width": 32, "pipeline_depth": 4}
    result = cosimulate(network, simulator=simulator, vectors=20, vcd=waves, **options)
    assert (result.passed, result.latency, result.cycles_per_vector) == (True, 5, 3)
    assert "m_axis_tvalid" in waves.read_text()


@pytest.mark.parametrize("simulator", [ICARUS, VERILATOR])
def test_a_vector_wider_than_one_slice(simulator):
    network = random_network((1100, 1), "scores")
    assert cosimulate(network, simulator=simulator, arch="combinational", vectors=12).passed


@pytest.mark.parametrize(
    ("network", "fault"),
    [
        (paired_network(31, 2), {"flip": 2}),
        (paired_network(31, 2), {"move": 2}),
        (random_network((17, 5, 3, 2)), {"flip": 2}),
        (random_network((17, 5, 3, 2)), {"move": -2}),
    ],
    ids=str,
)
def test_a_fault_in_any_unit_is_caught_and_named(network, fault, monkeypatch):
    for index, layer in enumerate(network.layers):
        for unit in range(layer.units):
            faulty = changed(network, index, unit, **fault)
            monkeypatch.setattr(MAKE_CORE, lambda _, o, n=faulty: make_core(n, o))
            result = cosimulate(network, arch="combinational")
            assert not result.passed
            assert (index, unit) in {(m.layer, m.unit) for m in result.first_mismatches}


@pytest.mark.parametrize("simulator", [ICARUS, VERILATOR])
def test_a_fault_that_the_output_hides_is_caught_in_verilog(simulator, tmp_path):
    network = paired_network(127, 4)
    faulty = export(changed(network, 0, 3, flip=100), tmp_path, name="faulty", stream_width=64)
    result = cosimulate(network, simulator=simulator, verilog=faulty.verilog)
    assert result.mismatches > 0
    assert {(m.layer, m.unit) for m in result.first_mismatches} == {(0, 3)}
    assert re.fullmatch(
        r"vector \d+, layer 0, unit 3: expected -?1, got -?1", str(result.first_mismatches[0])
    )


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    network = random_network((13, 3))
    return network, export(network, tmp_path_factory.mktemp("export")).verilog.read_text()


@pytest.mark.icarus
@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        (r"assign m_axis_tdata = .*", "", "vector 0, output, unit 0: expected -?1, got X"),
        (r"assign m_axis_tdata = { 5'h00", "assign m_axis_tdata = { 5'h04", "expected 0, got 1"),
        (r"assign m_axis_tlast = .*", "assign m_axis_tlast = 0;", "expected tlast 1, got 0"),
        (r"\.o_ready\(m_axis_tready\)", ".o_ready(1'b1)", "a result was withdrawn or changed"),
        (r"\.i_valid\(s_axis_tvalid\)", ".i_valid(1'b0)", "a vector gave no result"),
        (r"\.i_valid\(s_axis_tvalid\)", ".i_valid(1'b1)", "that no vector had asked for"),
        (r"\.o_valid\(m_axis_tvalid\)", ".o_valid()", "tready or tvalid is X, in clock"),
        # Right for any 0 or 1, but it reads the port while that is idle.
        (r"\.i_valid\((\w+)\)", r".i_valid(\1 ^ s_axis_tlast ^ s_axis_tlast)", "tvalid is X"),
    ],
)
def test_a_broken_port_is_caught(exported, tmp_path, old, new, complaint):
    network, text = exported
    broken, count = re.subn(old, new, text)
    assert count == 1
    (tmp_path / "broken.v").write_text(broken)
    result = cosimulate(network, verilog=tmp_path / "broken.v", vectors=148)
    assert not result.passed
    assert re.search(complaint, "\n".join(map(str, result.faults + result.first_mismatches)))


@pytest.mark.icarus
@pytest.mark.parametrize("learning", [False, True], ids=["folded", "learning"])
def test_every_probe_is_compared(learning, tmp_path):
    network = random_network((13, 4, 3))
    if learning:
        path = export_learning(tmp_path, inputs=9, pairs=2, counter_bits=3, max_group=6).verilog
        names, check = ["counter", "threshold", "hidden"], cosimulate_learning
    else:
        path = export(network, tmp_path, arch="folded").verilog
        names, check = ["layer0", "layer1"], partial(cosimulate, network, vectors=20)
    text = path.read_text()
    assert check(verilog=path).passed
    for name in names:
        # The logic keeps its wire under another name, and the probe is stuck at 0.
        renamed = text.replace(f"{name}_out", f"{name}_real")
        declaration = rf"(?:wire|reg) (\[\d+:0\] )?{name}_real\b.*;"
        broken, count = re.subn(declaration, rf"\g<0> wire \1{name}_out = 0;", renamed)
        assert count == 1
        path.write_text(broken)
        wrong = check(verilog=path).first_mismatches[0]
        assert (wrong.what if learning else f"layer{wrong.layer}") == name


@pytest.mark.icarus
def test_verilog_from_elsewhere_is_checked_at_its_ports(tmp_path):
    path = tmp_path / "vote.v"
    path.write_text(
        "module vote(input [2:0] x, output y); assign y = x[0] & x[1] | x[2] & (x[0] | x[1]);\n"
        "endmodule"
    )
    options = {"verilog": path, "arch": "combinational", "name": "vote"}
    result = cosimulate(Network([Layer([[1, 1, 1]], [0])]), **options)
    assert (result.passed, result.exhaustive, result.layers_compared) == (True, True, False)
    assert cosimulate(Network([Layer([[1, 1, 1]], [1])]), **options).mismatches == 3


@pytest.mark.icarus
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_verilog_saved_by_a_windows_editor(exported, tmp_path, encoding):
    network, text = exported
    (tmp_path / "saved.v").write_text(f"// Geprüft\n{text}", encoding, newline="\r\n")
    result = cosimulate(network, verilog=tmp_path / "saved.v", vectors=4)
    assert (result.passed, result.layers_compared) == (True, True)


@pytest.mark.icarus
def test_verilog_that_does_not_compile(exported, tmp_path):
    network, text = exported
    (tmp_path / "cut.v").write_text(text[: len(text) // 2])
    with pytest.raises(ToolError, match=r"^compiling in icarus failed: .*cut\.v:\d+: .*error"):
        cosimulate(network, verilog=tmp_path / "cut.v")


@pytest.mark.icarus
def test_a_zero_delay_loop_is_stopped(exported, tmp_path, monkeypatch):
    monkeypatch.setattr(bench, "_CLOCK_TIMEOUT", 0.2)
    network, text = exported
    loop = "reg spin = 0; always @(posedge m_axis_tvalid, spin) spin <= !spin;\nendmodule"
    (tmp_path / "loop.v").write_text(text.replace("endmodule", loop, 1))
    with pytest.raises(ToolError, match=r"^simulating in icarus made no progress for \d s; look"):
        cosimulate(network, verilog=tmp_path / "loop.v")


def test_a_backend_that_is_never_closed_leaves_no_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    backend = SimulatorBackend()
    backend.load(example_network())
    assert list(tmp_path.iterdir())
    del backend
    assert not list(tmp_path.iterdir())


def test_verilog_of_another_shape_is_refused(exported, tmp_path):
    path = tmp_path / "other.v"
    path.write_text(exported[1])
    with pytest.raises(InputError) as refusal:
        cosimulate(random_network((14, 3)), verilog=path)
    assert str(refusal.value) == (
        f"{path} holds a network 13-3 with output bits, not 14-3 with output bits; export it again"
    )


@pytest.mark.parametrize("simulator", ["icarus", "verilator"])
def test_a_missing_simulator_says_how_to_install_it(simulator, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(MissingToolError, match=r"is not on PATH; install .*apt-get install"):
        cosimulate(example_network(), simulator=simulator)


@pytest.mark.verilator
def test_verilator_without_a_compiler_says_how_to_install_one(monkeypatch, tmp_path):
    monkeypatch.delenv("OBJCACHE", raising=False)
    for name in ("verilator", "verilator_bin", "make", "perl", "python3", "sh", "uname"):
        if path := shutil.which(name):
            (tmp_path / name).symlink_to(path)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(MissingToolError, match=r"^\S+\+\+ is not on PATH; install .*g\+\+"):
        cosimulate(example_network(), simulator="verilator")


@pytest.mark.verilator
def test_verilator_refuses_a_temporary_folder_with_a_space(monkeypatch, tmp_path):
    (tmp_path / "my files").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "my files"))
    with pytest.raises(InputError, match="my files, whose path has a space; set TMPDIR"):
        cosimulate(example_network(), simulator="verilator")


@pytest.mark.verilator
@pytest.mark.parametrize(("loadable", "level"), [(True, "-O1"), (False, "-O0")])
def test_only_a_core_that_is_used_again_is_optimized(loadable, level, monkeypatch):
    commands = []
    monkeypatch.setattr(
        verilog_simulators, "run_program", lambda _, command, *a, **k: commands.append(command)
    )
    with SimulatorBackend("verilator", arch="folded", loadable=loadable) as backend:
        backend.load(example_network())
    assert f"OPT_FAST={level}" in " ".join(*commands)


@pytest.fixture(scope="module")
def zeros_and_ones(public_data):
    """MNIST's training bits and labels, then its test bits and labels."""
    folder = public_data / "datasets"

    def idx(name, header):
        return np.frombuffer(gzip.decompress((folder / name).read_bytes()), np.uint8, offset=header)

    table = np.loadtxt(folder / "mnist_5k.csv.gz", np.uint8, delimiter=",")
    table = table[table[:, -1] <= 1]
    digits = idx("t10k-labels-idx1-ubyte.gz", 8)
    images = idx("t10k-images-idx3-ubyte.gz", 16).reshape(-1, 784)
    return table[:, :-1] >= 128, table[:, -1], images[digits <= 1] >= 128, digits[digits <= 1]


@pytest.mark.verilator
def test_mnist_zeros_against_ones(zeros_and_ones, tmp_path):
    x, y, test_x, test_y = zeros_and_ones
    network = train(x, y, "bp").network
    assert np.mean((plain_predict(network, test_x)[:, 0] > 0) == test_y) > 0.98
    verilog = export(network, tmp_path).verilog
    result = cosimulate(network, simulator="verilator", verilog=verilog, data=test_x)
    assert result.passed
    assert result.vectors > len(test_x) == 2115
    assert result.units_in_both_states == result.units - result.constant_units


def test_a_mismatch_names_the_sample_that_shows_it(monkeypatch):
    network = Network([Layer([[1] * 15, [1, -1] * 7 + [1]], [14, 0])])
    faulty = changed(network, 0, 0, move=1)
    monkeypatch.setattr(MAKE_CORE, lambda _, options: make_core(faulty, options))
    data = random_signs(np.random.default_rng(0), 9, 15)
    data[6] = 1  # The only input that fires unit 0.
    (mismatch,) = cosimulate(network, vectors=1, data=data).first_mismatches[:1]
    assert str(mismatch) == "vector 7, layer 0, unit 0: expected 1, got -1"


def test_a_wide_unit_exports_and_runs_in_amaranths_simulator(tmp_path):
    """A plain sum of this many bits exhausts Python's recursion limit in both."""
    network = random_network((1024, 1))
    assert cosimulate(network, simulator="amaranth", arch="combinational", vectors=6).passed
    assert "input [1023:0] s_axis_tdata" in export(network, tmp_path).verilog.read_text()
