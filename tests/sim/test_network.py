"""The network's own checks and its file."""

import json
import os
import pickle
import stat

import numpy as np
import pytest

from threshnet.sim import InputError, Layer, Network
from threshnet.sim.files import write_file, write_files

from ..reference import random_network

VERSION_1 = {
    "format": "threshnet-network",
    "version": 1,
    "output": "argmax",
    "classes": ["no", 7],
    "tie_order": [1, 0],
    "provenance": {"rule": "by hand"},
    "layers": [{"weights": ["+-+", "--+"], "thresholds": [0, -2]}],
}


def refusal(function, *arguments, **options):
    with pytest.raises(InputError) as caught:
        function(*arguments, **options)
    return str(caught.value)


def test_the_file_format(tmp_path):
    (tmp_path / "in.json").write_text(json.dumps(VERSION_1))
    network = Network.load(tmp_path / "in.json")
    assert network.layers[0].weights.tolist() == [[1, -1, 1], [-1, -1, 1]]
    assert network.predict([[1, 0, 1], [1, 0, 0]]).tolist() == [1, 1]
    network.save(tmp_path / "out.json")
    assert json.loads((tmp_path / "out.json").read_text()) == VERSION_1


@pytest.mark.parametrize("output", ["bits", "scores", "argmax"])
def test_round_trips(tmp_path, output):
    network = random_network((65, 7, 3), output, classes=["é", "\n", 0], provenance={"a": [1.5]})
    network.save(tmp_path / "new" / "net.json")
    assert Network.load(tmp_path / "new" / "net.json") == network
    assert pickle.loads(pickle.dumps(network)) == network
    assert network != network.replace(classes=None)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_an_editor_saved(tmp_path, encoding):
    text = json.dumps(VERSION_1, indent=4).replace("\n", "\r\n")
    (tmp_path / "net.json").write_bytes(text.encode(encoding))
    assert Network.load(tmp_path / "net.json").classes == ("no", 7)


def test_a_network_cannot_be_changed():
    weights = np.ones((1, 3), np.int8)
    network = Network([Layer(weights, [0])], provenance={"a": 1})
    weights[0, 0] = -1
    network.provenance["a"] = 2
    assert (network.layers[0].weights.tolist(), network.provenance) == ([[1, 1, 1]], {"a": 1})
    with pytest.raises(ValueError, match="read-only"):
        network.layers[0].thresholds[0] = 1
    with pytest.raises(AttributeError):
        network.output = "scores"


CORRECT = "correct it, or restore the file"


def layer(**changes):
    return {"layers": [{**VERSION_1["layers"][0], **changes}]}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format": "onnx"}, "not a threshnet network; `threshnet train` makes one"),
        (
            {"version": 3, "new": 1},
            "format version 3 is newer than the 2 that this threshnet reads; upgrade threshnet",
        ),
        ({"version": True}, "the format version must be a positive integer, not True"),
        ({"output": None}, "output must be one of bits, scores, argmax, not None"),
        ({"output": "bits"}, "tie_order needs the output 'argmax', not 'bits'"),
        ({"tie_order": [1, 1]}, "tie_order must list each of 2 units once, not (1, 1)"),
        ({"classes": ["a", "a"]}, "classes must be 2 different names, not ['a', 'a']"),
        ({"classes": "ab"}, "classes must be a list, not 'ab'"),
        ({"layers": []}, "the number of layers must be an integer from 1 to 1,024, not 0"),
        ({"layers": VERSION_1["layers"] * 2}, "layer 1 takes 3 inputs, but layer 0 has 2 units"),
        (layer(weights=["+-+", "-+"]), "layer 0: unit 1 has 2 weights, but unit 0 has 3"),
        (
            layer(weights=["+-+", "-0+"]),
            "layer 0: weights must be + or -, but weight 1 of unit 1 is '0'",
        ),
        (
            layer(thresholds=[0, 4]),
            "layer 0: the threshold of unit 1 must be an integer from -4 to 3, not 4",
        ),
        (
            layer(thresholds=[0.5, 0]),
            "layer 0: the threshold of unit 0 must be an integer from -4 to 3, not 0.5",
        ),
        ({"classes": [1, "1"]}, "classes must be 2 different names, not [1, '1']"),
        (
            {"provenance": []},
            "provenance must be a mapping of JSON values: 'list' object is not a mapping",
        ),
        (layer(bias=[]), f"Object contains unknown field `bias` in `layers[0]`; {CORRECT}"),
        (layer(weights=[1]), f"Expected `str`, got `int` in `layers[0].weights[0]`; {CORRECT}"),
        ({"a\nb": 1}, f"Object contains unknown field `a\\nb`; {CORRECT}"),
        ({"\ud800": 1}, f"a key or a kind is not valid Unicode; {CORRECT}"),
        (
            layer(**{"z" * 500: 1}),
            f"Object contains unknown field `{'z' * 69}... in `layers[0]`; {CORRECT}",
        ),
        (
            {"encoding": {"columns": [{"kind": "bits"}]}},
            "Invalid value 'bits' in `encoding.columns[0].kind`; "
            "write one of bit, binary, onehot, threshold, thermometer, integer, quantiser, skip",
        ),
    ],
)
def test_a_bad_file_gets_one_line(tmp_path, changes, message):
    path = tmp_path / "net.json"
    path.write_text(json.dumps({**VERSION_1, **changes}))
    assert refusal(Network.load, path) == f"{path}: {message}"


@pytest.mark.parametrize(
    ("key", "message"), [("output", "'output' appears twice"), ("\\ud800", "correct it")]
)
def test_a_repeated_or_unreadable_key_is_refused(tmp_path, key, message):
    (tmp_path / "net.json").write_text(json.dumps(VERSION_1)[:-1] + f', "{key}": "bits"}}')
    assert message in refusal(Network.load, tmp_path / "net.json")


def test_any_value_in_any_place_is_loaded_or_refused(tmp_path):
    path, refused = tmp_path / "net.json", 0
    for value in (None, True, -1, 1e999, 10**30, "", [], [[]], [0, [1]], [{}, {}], {}, {"a": 1}):
        variants = [{key: value} for key in VERSION_1]
        for changes in (*variants, layer(weights=value), layer(thresholds=value)):
            path.write_text(json.dumps({**VERSION_1, **changes}))
            try:
                Network.load(path)
            except InputError:
                refused += 1
    assert refused > 90


@pytest.mark.parametrize(
    "content", [b"", json.dumps(VERSION_1).encode()[:-9], b"\x93NUMPY\xff", b"[" * 100_000], ids=len
)
def test_a_damaged_file(tmp_path, content):
    (tmp_path / "net.json").write_bytes(content)
    assert "damaged, or not a network file" in refusal(Network.load, tmp_path / "net.json")


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "net.json").open("wb") as file:
        file.truncate(1 << 32)
    assert "holds at most 536,870,912 bytes" in refusal(Network.load, tmp_path / "net.json")


def test_a_file_too_large_to_load_is_not_saved(tmp_path, monkeypatch):
    monkeypatch.setattr("threshnet.sim.model.file.MAX_FILE_BYTES", 100)
    assert "holds at most" in refusal(Network([Layer([[1]], [0])]).save, tmp_path / "net.json")
    assert not list(tmp_path.iterdir())


def test_a_full_disk_leaves_the_old_files(tmp_path, monkeypatch):
    paths = [tmp_path / "first", tmp_path / "second"]
    write_files(dict.fromkeys(paths, "old"))
    calls = []

    def fsync(_):
        calls.append(None)
        if len(calls) == 2:
            raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", fsync)
    assert refusal(write_files, dict.fromkeys(paths, "new")) == (
        f"cannot write {paths[1]}: No space left on device; choose another place"
    )
    assert {path: path.read_text() for path in tmp_path.iterdir()} == dict.fromkeys(paths, "old")


def test_writing_keeps_links_and_permissions(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.touch(0o600)
    link.symlink_to(real)
    write_file(link, "new")
    assert (link.is_symlink(), real.read_text()) == (True, "new")
    assert stat.S_IMODE(real.stat().st_mode) == 0o600
