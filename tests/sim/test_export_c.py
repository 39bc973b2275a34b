"""`export-c`: its C is compiled and run, and compared with the definition of each layer."""

import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, given, settings

from threshnet.sim import Convolution, Encoding, InputError, Layer, Network, Window, export_c
from threshnet.sim.encoding import Bit, Integer, OneHot, Thermometer
from threshnet.sim.limits import MAX_BIAS, MAX_SCALE
from threshnet.sim.model.network import columns_of

from ..hdl.raw_networks import COLOURS, IMAGE, INTEGERS, MIXED, PIXELS, behind
from .c_programs import (
    WARNINGS,
    compile_c,
    input_bytes,
    packed,
    result_bytes,
    results_of,
    run_program,
)
from .plain_layers import networks, plain_predict, random_inputs, random_layer

ROWS = 24


def generated(count):
    found = []

    @settings(max_examples=count, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
    @given(networks())
    def collect(network):
        found.append(network)

    collect()
    return found


def chosen():
    """What generated networks seldom or never are."""
    rng = np.random.default_rng(0)
    padded = Convolution((5, 4, 3), Window((3, 2), (2, 1), (1, 3, 4, 0)), Window(2, 1, 1), True)
    wide = Convolution((3, 6, 13), Window(3, 1, (0, 4, 1, 4)), Window((1, 3), 2))
    tied = Layer([[1, 1], [1, -1]] * 150, [0] * 300)
    extreme = Layer([[1] * 5, [-1] * 5, [1, -1, 1, -1, 1]], [0] * 3, input_range=(0, 65535))
    longest = Layer([[1] * 32767, [-1] * 32767], [-(2**30) + 32767, 0], input_range=(0, 32768))
    pooled = Layer(
        [[1, -1], [1, 1]], [0, 0], convolution=Convolution((1, 5, 2), Window(1), Window((1, 3)))
    )
    return [
        Network([random_layer(rng, 5, 18, convolution=padded)], "scores"),
        Network([random_layer(rng, 5, 18, convolution=padded, input_range=(-9, 20))], "scores"),
        Network([random_layer(rng, 3, 117, convolution=wide), random_layer(rng, 9, 15)], "scores"),
        Network([tied], "argmax", tie_order=rng.permutation(300)),
        Network([extreme], "argmax", scales=[MAX_SCALE, -MAX_SCALE, 0], biases=[-MAX_BIAS] * 3),
        Network([longest], "scores"),
        Network([pooled], "argmax", scales=[-1, 2, -3, 1, -2, 1], biases=[1, 0, 0, 1, 1, 2]),
    ]


def raw_cases():
    twice = [Encoding(each.columns, copies=2) for each in (MIXED, INTEGERS)]
    return [
        (behind(MIXED), 6),
        (behind(twice[0]), "s16:0.5"),
        (behind(INTEGERS), 5),
        (behind(twice[1]), "s11:1/16"),
        (behind(PIXELS), 8),
        (behind(COLOURS, convolution=IMAGE), 5),
        (Network([Layer([[1, -1, 1]], [0], input_range=(-4, 300))], "scores"), "s24"),
    ]


def exported(nets, folder):
    return [export_c(net, folder, name=f"net{index}") for index, net in enumerate(nets)]


def check_networks(nets, folder, **compiling):
    rng = np.random.default_rng(1)
    xs = [random_inputs(rng, net.layers[0], ROWS) for net in nets]
    noise = rng.integers(2, size=(ROWS, 8))
    inputs = [input_bytes(net, x, noise) for net, x in zip(nets, xs, strict=True)]
    results = results_of(exported(nets, folder), inputs, **compiling)
    for index, (net, x) in enumerate(zip(nets, xs, strict=True)):
        assert results[index] == result_bytes(net, plain_predict(net, x)), f"net{index}"


def test_it_equals_the_definition_under_the_sanitizers(tmp_path):
    check_networks(chosen() + generated(40), tmp_path)


def test_it_does_so_as_optimised_cpp(tmp_path):
    check_networks(chosen()[:4], tmp_path, flags=["-O2", "-march=native"], compiler="g++")


def test_a_value_out_of_range_is_no_undefined_behaviour(tmp_path):
    (export,) = exported(chosen()[5:6], tmp_path)
    results_of([export], [[b"\xff" * export.input_bytes]])


@pytest.mark.filterwarnings("ignore:.*cannot be sent")
def test_raw_columns(tmp_path):
    rng, exports, inputs, wanted = np.random.default_rng(2), [], [], []
    for index, (net, raw) in enumerate(raw_cases()):
        columns = columns_of(net, raw)
        ends = columns.form.codes[0], columns.form.codes[-1]
        near = [np.r_[each.ladder.edges - 1, each.ladder.edges, ends] for each in columns.codings]
        codes = np.transpose([rng.choice(each, 300) for each in near]).clip(*ends)
        exports.append(export_c(net, tmp_path, name=f"net{index}", raw=raw))
        inputs.append(packed(codes, columns.form.width, spare=1))
        wanted.append(result_bytes(net, plain_predict(net, columns.inputs(codes))))
    assert results_of(exports, inputs) == wanted


@pytest.mark.riscv
@pytest.mark.parametrize("level", ["-Os", "-O3"])
def test_it_links_for_a_bare_risc_v_with_no_state(tmp_path, level):
    wide = [Layer(np.ones((2, 3000)), [0, 0], input_range=ends) for ends in (None, (0, 255))]
    exports = exported([*chosen()[2:5], *(Network([layer]) for layer in wide)], tmp_path)
    exports.append(export_c(behind(INTEGERS), tmp_path, raw=5))
    (tmp_path / "bare.ld").write_text(
        'SECTIONS { .data : { *(.data* .sdata* .bss* .sbss*) } ASSERT(!SIZEOF(.data), "state") }'
    )
    machine = [
        "-march=rv32i",
        "-mabi=ilp32",
        "-nostdlib",
        "-Wl,--no-warn-rwx-segments",
        "-Tbare.ld",
    ]
    # The second flag lets the compiler invent calls of memset, as a hosted one does.
    flags = ["-ffreestanding", "-fbuiltin", "-ftree-loop-distribute-patterns", "-std=c99", level]
    sources = [each.source.name for each in exports]
    compiler = "riscv64-unknown-elf-gcc"
    compile_c(tmp_path, *machine, *flags, *WARNINGS, *sources, "-lgcc", compiler=compiler)


NAMES = [
    "*/ int broken; /*",
    "/*/",
    "*\\\n/ x",
    "ends in \\",
    "??/",
    "*??/\n/ ???)",
    '"; int x = "',
    "a\0007\r\t\x7f",
    "é1 猫 \U0001f600",
    "\u202eright\u2066",
    "{{ 1 }} %s",
    "",
    "x" * 4095,
    "é'" * 1366,
    -7,
]


@pytest.mark.parametrize("raw", [None, 8])
def test_names_stay_text(tmp_path, raw):
    texts = [name for name in NAMES if name and isinstance(name, str)]
    encoding = Encoding([OneHot(texts), *[Thermometer([1, 2])] * len(texts)], ["first", *texts])
    layer = Layer(np.ones((len(NAMES), encoding.width)), [0] * len(NAMES))
    network = Network([layer], "argmax", encoding=encoding, classes=NAMES)
    done = export_c(network, tmp_path, name="odd", raw=raw)
    for path in (done.header, done.source):
        assert re.fullmatch(rb"[ -~\n]*", path.read_bytes())
    wanted = [str(name).encode() + b"\0" for name in NAMES]
    prints = [f"fwrite(odd_classes[{i}], 1, {len(name)}, stdout);" for i, name in enumerate(wanted)]
    (tmp_path / "main.c").write_text(
        '#include <stdio.h>\n#include "odd.h"\n'
        f"int main(void) {{ {' '.join(prints)} return ODD_CLASSES - {len(NAMES)}; }}\n"
    )
    compile_c(tmp_path, "-std=c99", *WARNINGS, "-c", "odd.c")
    compile_c(tmp_path, *WARNINGS, "main.c", "odd.o", compiler="g++")
    assert run_program(tmp_path) == b"".join(wanted)


def test_the_stated_sizes_are_the_compilers(tmp_path):
    for done in exported(chosen()[:5], tmp_path):
        tables = re.findall(r"(?m)^static const u?int\w+ (\w+)\[", done.source.read_text())
        total = " + ".join(f"sizeof {name}" for name in tables)
        done.source.with_suffix(".check.c").write_text(
            f'#include "{done.source.name}"\n'
            f'_Static_assert(sizeof(struct scratch) == {done.stack_bytes}, "stack");\n'
            f'_Static_assert({total} == {done.table_bytes}, "tables");\n'
        )
    compile_c(tmp_path, "-fsyntax-only", *tmp_path.glob("*.check.c"))


@pytest.mark.parametrize(
    ("encoding", "line"),
    [
        (
            Encoding([Bit(), Thermometer([1, 5])], ["on", "mass"]),
            '2: column 2 ("mass") is at least 5',
        ),
        (Encoding([Integer(-3, 9)], copies=2), "inputs 2k and 2k + 1 must be equal"),
    ],
)
def test_the_header_explains_the_input(tmp_path, encoding, line):
    assert line in export_c(behind(encoding), tmp_path).header.read_text()


@pytest.mark.parametrize(
    "name", ["", "9lives", "a-b", "../up", "é", "x\n", "_Bool", "int", "StdInt", "x" * 65, 7]
)
def test_a_name_that_c_cannot_use_is_refused(tmp_path, name):
    with pytest.raises(InputError, match="name"):
        export_c(behind(PIXELS), tmp_path, name=name)
    assert not [*tmp_path.iterdir()]


def test_the_command(cli):
    behind(PIXELS).save("net.json")
    record = cli("export-c", "net.json", "-o", "c", "--name", "eye", "--raw", 8, "--json").json()
    assert (record["input_bytes"], record["result_bytes"]) == (67, 6)
    again = export_c(behind(PIXELS), "again", name="eye", raw=8)
    assert Path(record["source"]).read_bytes() == again.source.read_bytes()
    assert cli("export-c", "net.json", "-o", "c", "--name", "a b").refusal() == (
        "--name must be a C identifier, not 'a b'; use letters, digits and _, with a letter first"
    )
