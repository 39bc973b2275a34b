"""A file of each released format, which every later version must open whole."""

import csv
import json
import shutil
import sys
from itertools import product
from pathlib import Path

import msgspec.inspect
import numpy as np
import pytest

from threshnet.boards import protocol
from threshnet.boards.link.boot import flash_contents
from threshnet.hdl import load_image
from threshnet.sim import InputError, Network, import_qonnx, predict_file, read_inputs
from threshnet.sim.encoding import Encoding, Quantiser
from threshnet.sim.model import file as network_file
from threshnet.tools import reproduce, sweep
from threshnet.tools.studies.folder import FORMAT_VERSION

from ..reference import plain_predict
from .json_keys import keys_within
from .surface import STORED

NETWORK = STORED / "network-1.json"


def test_every_version_has_a_stored_file():
    def versions(pattern):
        return {json.loads(path.read_bytes())["version"] for path in STORED.glob(pattern)}

    assert versions("network-*.json") == set(range(1, network_file.VERSION + 1))
    assert versions("*/study.json") == set(range(1, FORMAT_VERSION + 1))
    assert {int(path.stem[7:]) for path in STORED.glob("serial-*")} == set(protocol.VERSIONS)


def keys_of(kind):
    """The keys that a reader takes for one of msgspec's types, named as by `keys_within`."""
    for inner in getattr(kind, "types", ()) or filter(None, [getattr(kind, "item_type", None)]):
        yield from keys_of(inner)
    for field in getattr(kind, "fields", ()):
        yield from (field.name, *(f"{field.name}.{key}" for key in keys_of(field.type)))


def test_every_key_and_encoder_of_a_network_is_in_a_stored_file():
    files = [json.loads(path.read_bytes()) for path in STORED.glob("network-*.json")]
    known = set(keys_of(msgspec.inspect.type_info(network_file._StoredNetwork)))
    assert {"encoding.columns.whole", "layers.convolution.pool.stride"} < known
    assert known - keys_within(files) == set()
    kinds = {column["kind"] for file in files for column in file["encoding"]["columns"]}
    assert kinds == set(network_file.KINDS)


def test_a_network_keeps_everything_that_its_file_says(tmp_path):
    written, network = json.loads(NETWORK.read_text(encoding="utf-8")), Network.load(NETWORK)
    for entry, layer in zip(written["layers"], network.layers, strict=True):
        signs = [[int(f"{sign}1") for sign in row] for row in entry["weights"]]
        assert (layer.weights.tolist(), layer.thresholds.tolist()) == (signs, entry["thresholds"])
    assert (network.output, network.tie_order) == ("argmax", (2, 0, 1))
    assert (network.classes, network.provenance) == (("früh", "spät", 7), written["provenance"])
    network.save(tmp_path / "again.json")
    assert Network.load(tmp_path / "again.json") == network


def test_a_network_encodes_raw_rows_as_it_did():
    network = Network.load(NETWORK)
    rows = [
        {"lit": 1, "id": "a", "door": "open", "colour": "red", "x": 0.1, "y": 0, "heat": 25},
        {"lit": 0, "id": "b", "door": "shut", "colour": "?", "x": 0.09, "y": 3, "heat": "?"},
    ]
    bits = [[1, 1, 0, 0, 1, 1, 0, 1, 1, 1, 0], [0, 0, 1, 0, 0, 0, 1, 1, 0, 0, 1]]
    np.testing.assert_array_equal(network.encode(rows) > 0, bits)
    result = predict_file(network, STORED / "network-1.csv")
    np.testing.assert_array_equal(result.outputs, plain_predict(network, bits))
    assert result.accuracy == 0.5


def test_a_network_that_takes_each_bit_twice_answers_as_it_did(tmp_path):
    network = Network.load(STORED / "network-2.json")
    rows = list(product((0, 1), (0, 1), (10, 20, 30)))
    bits = np.array([(lit, armed, heat >= 20, heat >= 30) for lit, armed, heat in rows])
    # The pairs that do not cancel in the file's first layer say this.
    alarms = [(armed and heat >= 20) or (not lit and heat >= 30) for lit, armed, heat in rows]
    np.testing.assert_array_equal(network.encode(rows) > 0, bits.repeat(2, axis=1))
    for x in (bits, bits.repeat(2, axis=1)):
        np.testing.assert_array_equal(network.predict(x)[:, 0] > 0, alarms)
    network.save(tmp_path / "again.json")
    assert json.loads((tmp_path / "again.json").read_text())["version"] == 2
    assert Network.load(tmp_path / "again.json") == network


def test_a_network_of_integers_convolutions_and_scales_answers_as_it_did(tmp_path):
    network = Network.load(STORED / "network-2-images.json")
    table = np.loadtxt(STORED / "network-2-images.csv", int, delimiter=",")
    rows, scores, classes = np.split(table, [40, 43], axis=1)
    np.testing.assert_array_equal(network.trace(network.encode(rows))[-1], scores)
    np.testing.assert_array_equal(network.predict(network.encode(rows)), classes[:, 0])
    network.save(tmp_path / "again.json")
    assert Network.load(tmp_path / "again.json") == network


def test_a_network_of_repeated_columns_and_wide_scales_answers_as_it_did():
    network = Network.load(STORED / "network-2-channels.json")
    x = network.encode([[0, 7, 2, 9, 7, 0], [3, 0, 0, 2, 0, 1]])
    assert x.tolist() == [[-1, 2, 2, 0], [1, 0, 0, 1]]
    fields = np.array([[-1, 5], [2, -2]])
    scores = fields * [70_000, 69_999] + [5_000_000_000, 5_000_070_000]
    np.testing.assert_array_equal(network.trace(x)[-1], scores)
    with pytest.raises(InputError, match="whole number"):
        network.encode([[0.5, 0, 0, 0, 0, 0]])


@pytest.mark.parametrize(
    ("network", "raw", "image"),
    [
        ("network-1.json", None, "image-1.bin"),
        ("network-1.json", 10, "image-2-raw.bin"),
        ("network-2-images.json", None, "image-2.bin"),
        ("network-2-channels.json", "s6", "image-2-channels.bin"),
    ],
)
def test_a_load_image_is_the_same_bytes(network, raw, image):
    assert load_image(Network.load(STORED / network), raw=raw) == (STORED / image).read_bytes()


def test_raw_codes_are_the_same():
    """A core that was exported earlier relies on the scales behind them."""
    codes = read_inputs(Network.load(NETWORK), STORED / "network-1.csv", raw=10, warn=print)
    assert codes.tolist() == [[1, 0, 1, 2, 1, 0, 25], [0, 0, 0, 0, 0, 3, 1023]]


def test_a_flash_has_the_image_where_it_was():
    assert flash_contents(b"bits", b"TNLI") == b"bits".ljust(0x20000, b"\xff") + b"TNLI"


def test_an_exported_model_comes_back():
    network, imported = Network.load(NETWORK), import_qonnx(STORED / "model-1.onnx")
    every_input = np.arange(1 << network.inputs)[:, None] >> np.arange(network.inputs) & 1
    np.testing.assert_array_equal(imported.predict(every_input), network.predict(every_input))
    assert imported.classes == network.classes


def test_an_exported_model_of_integers_convolutions_and_scales_comes_back():
    network = Network.load(STORED / "network-2-images.json")
    imported = import_qonnx(STORED / "model-2.onnx")
    for name in ("layers", "scales", "biases", "tie_order", "classes"):
        assert getattr(imported, name) == getattr(network, name)
    # Only the metadata has these levels exactly.
    assert imported.encoding == Encoding([Quantiser([n / 10 for n in range(1, 16)], -8)] * 40)


@pytest.mark.icarus
@pytest.mark.parametrize(
    ("core", "network", "options"),
    [
        ("core-1.v", NETWORK, {"arch": "pipelined", "stream_width": 8}),
        ("core-1-loadable.zip", NETWORK, {"arch": "folded", "loadable": True}),
        ("core-1-learning.zip", None, {"pairs": 2, "max_group": 2}),
        ("core-2-spi.zip", NETWORK, {"bus": "spi", "raw": 10, "readmemh": True, "loadable": True}),
        ("core-2-images.zip", STORED / "network-2-images.json", {"status_pins": True}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_exported_verilog_still_cosimulates(cli, core, network, options):
    """Its header is read and its probes found. Today's images and register accesses suit it."""
    if core.endswith(".zip"):
        shutil.unpack_archive(STORED / core)
    else:
        shutil.copy(STORED / core, "threshnet.v")
    held = [network, "--vectors", 20] if network else ["--learning"]
    result = cli("cosim", *held, "--verilog", "threshnet.v", "--json").json()
    assert (result["passed"], result["layers_compared"]) == (True, True)
    assert options.items() <= result["options"].items()


def rows_of(path):
    return list(csv.DictReader(Path(path).read_text(encoding="utf-8").splitlines()))


@pytest.mark.parametrize("name", ["curves-1", "capacities-1", "research-1", "research-2"])
def test_a_sweep_that_lacks_a_job_ends_as_it_did(tmp_path, name):
    """No fingerprint may have changed. The last two have loads, patterns and users' functions."""
    tables = [table for table in ("results.csv", "trials.csv") if (STORED / name / table).exists()]
    folder = shutil.copytree(STORED / name, tmp_path / name, ignore=lambda *_: tables)
    *kept, _ = (folder / "journal.txt").read_bytes().splitlines(keepends=True)
    (folder / "journal.txt").write_bytes(b"".join(kept))
    if sys.version_info[:2] != (3, 11):  # A function's digest is that of its bytecode.
        manifest = json.loads((folder / "study.json").read_bytes())
        probes = manifest["probes"]
        manifest["probes"] = {label: probes[label] for label in probes if "= own.py" not in label}
        (folder / "study.json").write_text(json.dumps(manifest))
    result = sweep(folder / "study.toml", folder, per_trial="trials.csv" in tables)
    assert (result.computed, result.reused) == (1, len(kept))
    for table in tables:
        for now, then in zip(rows_of(folder / table), rows_of(STORED / name / table), strict=True):
            assert then.items() <= now.items()


def test_a_reproduction_gives_its_report_without_computing_any_cell(tmp_path):
    folder = shutil.copytree(STORED / "reproduction-1", tmp_path / "kd")
    result = reproduce("kraaijveld-duin", folder, only="linear", keep_outdated=True)
    assert (result.computed, result.figures["tables"]["linear"]["ours"]) == (0, [2, 3, 4, 5, 6])


def test_so_does_one_of_the_other_paper(tmp_path, monkeypatch):
    """Its Figure 1 has fewer trials than a new one."""
    monkeypatch.setattr("threshnet.tools.papers.report.figure_files", lambda *_: {})
    folder = shutil.copytree(STORED / "reproduction-1-ji", tmp_path / "jp")
    released = {
        "figure-1": {"memorised": 31, "sizes_holding": 22, "last_train_error": 0.25059759645347424},
        "vc-bounds": {"consistent": 16, "least_gain": 46.44296806908063, "counts": 7},
        "dnf": {"rows": 65740, "mismatches": 0},
    }
    result = reproduce("ji-psaltis", folder, only=list(released), keep_outdated=True)
    assert (result.computed, result.reused, result.outdated) == (0, 50, False)
    for part, figures in released.items():
        assert figures.items() <= result.figures[part].items()


def test_so_does_the_part_on_storage(tmp_path, monkeypatch):
    """The folder has the smallest networks only. Its rules use floats, so it may be outdated."""
    monkeypatch.setattr("threshnet.tools.papers.report.figure_files", lambda *_: {})
    monkeypatch.setattr("threshnet.tools.papers.ji_psaltis.storage._MOST_PAIRS", {64: 2})
    folder = shutil.copytree(STORED / "reproduction-1-storage", tmp_path / "jp")
    result = reproduce("ji-psaltis", folder, only="storage", keep_outdated=True)
    assert (result.computed, result.figures["storage"][0]["last_load"]) == (0, 106 / 128)
