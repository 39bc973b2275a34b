from pathlib import Path

import pytest

from threshnet.sim import Network

from ..reference import plain_predict, random_network

# The label is the majority of the three inputs, which one neuron learns exactly.
VOTES = "a,b,c,vote\n1,1,0,yes\n1,0,1,yes\n0,1,1,yes\n0,0,1,no\n0,1,0,no\n1,0,0,no\n"


@pytest.fixture
def trained(cli):
    Path("votes.csv").write_text(VOTES)
    Path("test.csv").write_text("1,1,1,yes\n0,0,0,yes\n")
    return cli("train", "votes.csv", "-o", "net.json", "--test", "test.csv")


def test_train_says_what_it_did(trained):
    assert trained.stdout.splitlines() == [
        "Read 6 samples of 3 inputs, with labels from column 4: 'no' is -1 and 'yes' is +1",
        "Rule exact: solved, 0 of 6 wrong (0.00%)",
        "Test accuracy: 50.00%",
        "Saved the 3-1 network to net.json",
    ]
    assert Network.load("net.json").provenance == {"rule": "exact", "samples": 6}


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
            "rows.csv: there are no labels to test against; add their column",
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
