import struct
from pathlib import Path

import numpy as np
import pytest

from threshnet.sim import Network, random_samples

from ..reference import plain_predict, random_network

# The label is the majority of the three inputs, which one neuron learns exactly.
VOTES = "a,b,c,vote\n1,1,0,yes\n1,0,1,yes\n0,1,1,yes\n0,0,1,no\n0,1,0,no\n1,0,0,no\n"


@pytest.fixture
def trained(cli):
    Path("votes.csv").write_text(VOTES)
    Path("test.csv").write_text("1,1,1,yes\n0,0,0,yes\n")
    return cli("train", "votes.csv", "-o", "net.json", "--test", "test.csv")


def test_train_says_what_it_did(trained):
    reading, *lines = trained.stdout.splitlines()
    assert reading.startswith("Read 6 rows of votes.csv: CSV")
    assert lines == [
        "Labels from column 4 ('vote'): 'no' is -1 and 'yes' is +1",
        "Encoded 3 columns as 3 inputs: 3 bit",
        "Rule exact: solved, 0 of 6 wrong (0.00%)",
        "",
        "Confusion on the test rows, with a line for each true class:",
        "     no  yes",
        "no    0    0",
        "yes   1    1",
        "",
        "Test accuracy: 50.00% of 2 rows",
        "Saved the 3-1 network to net.json",
    ]
    assert Network.load("net.json").provenance == {"rule": "exact", "samples": 6}


def test_train_takes_images(cli):
    x = np.random.default_rng(0).integers(0, 256, (30, 3, 9, 8))
    np.savez("images.npz", x=x, y=np.arange(30) % 3)
    command = ["train", "images.npz", "-o", "net.json", "--epochs", 150, "--image"]
    flags = ["3x9x8", "--conv", "5x3,4X2", "--encode", "integer", "--shift", 1, "--scales"]
    printed, network = cli(*command, *flags, "--json").json(), Network.load("net.json")
    assert printed["shape"] == [216, 45, 4, 3]
    assert network.provenance["shift"] == 1
    assert min(network.scales) < max(network.scales) <= 15
    accuracy = cli("predict", "net.json", "images.npz", "--json").json()["accuracy"]
    assert printed["train_error"] == pytest.approx(1 - accuracy)
    assert "image 9 high and 8 wide, with 3 channels one after" in cli(*command, *flags).stdout

    assert "an array of 3x9x8, not 9x8x3; give --image the" in cli(*command, "9x8x3").refusal()
    for wrong in ["216"], ["9,8"], ["3x9x8", "--conv", "5"], ["3x9x8", "--conv", "5x3,"]:
        assert "give sizes such as" in cli(*command, *wrong).refusal()


def test_train_passes_its_flags_on(cli, trained):
    flags = "--pairs 2 --k 0.3 --label vote --label-model grouped --rule hebb --json"
    printed = cli("train", "votes.csv", "-o", "net.json", *flags.split()).json()
    provenance = {"rule": "hebb", "pairs": 2, "k": 0.3, "label_model": "grouped", "samples": 6}
    assert Network.load("net.json").provenance == provenance
    assert (printed["shape"], printed["test_accuracy"]) == ([3, 4, 1], None)
    accuracy = cli("predict", "net.json", "votes.csv", "--json").json()["accuracy"]
    assert printed["train_error"] == pytest.approx(1 - accuracy)


def test_predict_with_and_without_labels(cli, trained):
    Path("rows.csv").write_text("1,1,1\n-1,-1,1\n")
    Path("labels.csv").write_text("yes\nno\n")
    predict = ("predict", "net.json", "rows.csv")
    assert cli(*predict, "--bits", "--json").json() == {
        "predictions": ["yes", "no"],
        "accuracy": None,
        "unseen": [],
        "warnings": [],
    }
    assert cli(*predict, "--labels", "labels.csv").stdout == (
        "yes\nno\nAccuracy: 100.00% of 2 rows\n"
    )


def test_predict_prints_scores_as_rows(cli):
    network = random_network([3, 2], "scores")
    network.save("net.json")
    Path("rows.csv").write_text("1,0,1\n")
    ((first, second),) = plain_predict(network, [[1, 0, 1]])
    assert cli("predict", "net.json", "rows.csv").stdout == f"{first},{second}\n"


def test_a_label_cannot_drive_the_terminal(cli):
    Path("data.csv").write_text("1,\x1b[2J\n0,[red]\n")
    assert "\x1b" not in cli("train", "data.csv", "-o", "net.json").stdout
    assert cli("predict", "net.json", "data.csv").stdout.startswith("\\x1b[2J\n[red]\n")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-o link.csv", "cannot write link.csv: it is an input; choose another place"),
        (
            "-o test.csv --test ./test.csv",
            "cannot write test.csv: it is an input; choose another place",
        ),
        ("-o .", "cannot write .: it is a folder; choose another place"),
        (
            "-o net.json --pairs 2 --test rows.csv",
            "rows.csv: there are no labels to test against; add their column, "
            "or give --test-labels",
        ),
        (
            "-o rows.csv --labels rows.csv",
            "cannot write rows.csv: it is an input; choose another place",
        ),
        (
            "-o net.json --hidden 8,,8",
            "Invalid value for --hidden: give sizes such as 64,64, or 0 for none; see --help",
        ),
    ],
)
def test_a_refusal_changes_no_file(cli, trained, flags, message):
    Path("link.csv").symlink_to("votes.csv")
    Path("rows.csv").write_text("1,1,1\n")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert cli("train", "votes.csv", *flags.split()).refusal() == message
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_train_tells_why_errors_remain(cli, tmp_path):
    (tmp_path / "xor.csv").write_text("0,0,0\n0,1,1\n1,0,1\n1,1,0\n")
    result = cli("train", "xor.csv", "-o", "net.json", "--json").json()
    assert (result["status"], result["errors"], result["contradictions"]) == ("impossible", 1, 0)
    assert result["reason"].startswith("no N-1 network with N = 2")
    flags = ["--rule", "sbpi", "--sweeps", 5, "--time-limit", 60]
    assert "out of budget" in cli("train", "xor.csv", "-o", "net.json", *flags).stdout
    flags = ["--rule", "exact", "--pairs", 1, "--free-rows", "--json"]
    assert cli("train", "xor.csv", "-o", "net.json", *flags).json()["status"] == "solved"

    (tmp_path / "both.csv").write_text("0,1,0\n0,1,1\n0,1,1\n")
    assert (
        "Contradictory samples, wrong under any rule: 1"
        in cli("train", "both.csv", "-o", "net.json").stdout
    )
    flags = ["--epsilon", 0.34, "--json"]
    assert cli("train", "both.csv", "-o", "net.json", *flags).json()["status"] == "solved"


def write_idx(name, array):
    head = struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape)
    Path(name).write_bytes(head + array.astype(np.uint8).tobytes())


def test_images_from_idx_to_a_confusion_matrix(cli):
    rng = np.random.default_rng(0)
    labels = np.arange(90) % 3
    lit = (rng.random((3, 10, 10)) < 0.5)[labels] ^ (rng.random((90, 10, 10)) < 0.3)
    for name, array in {"x": 255 * lit[:60], "y": labels[:60], "tx": 255 * lit[60:]}.items():
        write_idx(name, array)
    write_idx("ty", labels[60:])
    flags = "--labels y --test tx --test-labels ty --hidden 16,8 --epochs 30 --learning-rate 0.1"
    result = cli("train", "x", "-o", "net.json", *flags.split(), "--dropout", 0, "--json").json()
    assert result["shape"] == [100, 16, 8, 3]
    assert result["encoding"] == "100 columns as 100 inputs: 100 threshold at 128"
    network = Network.load("net.json")
    asked = {"rule": "ste", "epochs": 30, "learning_rate": 0.1, "dropout": 0}
    assert asked.items() <= network.provenance.items()

    answers = plain_predict(network, lit[60:].reshape(30, 100))
    matrix = np.bincount(3 * labels[60:] + answers, minlength=9).reshape(3, 3)
    assert result["confusion"]["test"]["matrix"] == matrix.tolist()
    assert result["test_accuracy"] == matrix.trace() / 30 > 0.5
    predicted = cli("predict", "net.json", "tx", "--labels", "ty", "--json").json()
    assert predicted["predictions"] == answers.tolist()
    assert predicted["accuracy"] == result["test_accuracy"]

    write_idx("bits", lit)
    assert "on another scale" in cli("predict", "net.json", "bits").stderr
    assert cli("predict", "net.json", "bits", "--bits").stderr == ""


def test_many_classes_get_a_list_of_mistakes(cli):
    Path("data.csv").write_text("".join(f"{i % 7},{i % 300}\n" for i in range(900)))
    train = ("train", "data.csv", "-o", "net.json", "--epochs", 1)
    confusion = cli(*train, "--json").json()["confusion"]["train"]
    assert (confusion["matrix"], len(confusion["mistakes"])) == (None, 10)
    assert len(cli(*train).stdout.splitlines()) < 25


def test_a_new_category_is_reported(cli):
    Path("data.csv").write_text("sky,go\nsun,yes\nrain,no\nfog,no\n")
    Path("rows.csv").write_text("sky\nsun\nhail\n")
    cli("train", "data.csv", "-o", "net.json", "--header")
    printed = cli("predict", "net.json", "rows.csv")
    assert (printed.status, len(printed.stdout.splitlines())) == (0, 2)
    assert printed.stderr == (
        "threshnet: warning: rows.csv, row 3, column 1 ('sky'): 'hail' was never seen in "
        "training; it sets none of the column's bits\n"
    )
    assert cli("predict", "net.json", "rows.csv", "--json").json()["unseen"] == [
        {"row": 3, "column": 1, "name": "sky", "value": "hail", "count": 1}
    ]
    result = cli("predict", "net.json", "rows.csv", "--no-header", "--json").json()
    assert len(result["predictions"]) == 3


def test_info_and_the_data_sheet_say_what_each_bit_means(cli):
    Path("data.csv").write_text("t,<b>|`,k,y\n1,a|b,7,p\n,c,7,q\n2,\x1b,7,p\n2,c,7,q\n")
    cli("train", "data.csv", "-o", "net.json")
    info = cli("info", "net.json").stdout
    assert "  input 0: column 1 ('t') is at least 2, or is missing\n" in info
    assert "\x1b" not in info
    cli("export", "net.json", "-o", "out")
    column = '2 (`"<b>\\u007c\\u0060"`)'
    assert (
        '| 0 | 1 (`"t"`) | is at least 2, or is missing |\n'
        '| 1 | 1 (`"t"`) | is missing |\n'
        f'| 2 | {column} | is `"\\u001b"` |\n'
        f'| 3 | {column} | is `"a\\u007cb"` |\n'
        f'| 4 | {column} | is `"c"` |\n'
        '| none | 3 (`"k"`) | is not used |\n'
    ) in Path("out/threshnet.md").read_text()


@pytest.mark.parametrize(
    ("name", "flags", "least"),
    [("tic-tac-toe.data", "", 0.97), ("agaricus-lepiota.data", "--label 1 --epochs 10", 0.998)],
)
def test_public_tables(cli, public_data, name, flags, least):
    flags = f"-o net.json --hidden 64,64 --holdout 5 --json {flags}".split()
    assert cli("train", public_data / "datasets" / name, *flags).json()["holdout_accuracy"] >= least


@pytest.mark.parametrize("flags", ["", "--pairs 4", "--pairs 4 --rule anneal --threads 1"])
def test_a_single_label_is_warned_of(cli, flags):
    x, _ = random_samples(40, 30)
    np.savetxt("blocked.csv", np.column_stack([x > 0, np.ones(30)]), fmt="%d", delimiter=",")
    (warning,) = cli("train", "blocked.csv", "-o", "net.json", *flags.split(), "--json").json()[
        "warnings"
    ]
    assert warning.startswith("every row has the label 1, but a network is no set or block list")
    others, _ = random_samples(40, 2000, seed=1)
    assert np.mean(Network.load("net.json").predict(others) > 0) > 0.4
