import dataclasses
import json
from pathlib import Path

import pytest

from threshnet.sim import capacity, success_curve
from threshnet.tools import plot_capacity


def test_json_is_the_python_result(cli):
    flags = "--inputs 255 --pairs 4 --k 0.4 --epsilon 0.05 --eta 0.2 --trials 300 --seed 3"
    printed = cli("capacity", *flags.split(), "--threads", 1, "--json").json()
    result = capacity(255, 4, k=0.4, epsilon=0.05, eta=0.2, trials=300, seed=3)
    assert printed == json.loads(json.dumps(dataclasses.asdict(result)))
    assert (printed["label_model"], printed["bounds"]["counting"]) == ("grouped", 1084)


def test_given_sizes_only(cli):
    flags = "--inputs 63 --pairs 4 --label-model independent --samples 30,7 --trials 1 --json"
    printed = cli("capacity", *flags.split()).json()
    assert "capacity" not in printed
    assert printed["label_model"] == "independent"
    assert [
        (point["samples"], point["trials"], point["stderr"], point["exact_mean_error"])
        for point in printed["curve"]
    ] == [(7, 1, None, None), (30, 1, None, None)]


def test_text_reports_the_capacity_the_dip_and_the_bound(cli):
    outcome = cli("capacity", "--inputs", 1023, "--pairs", 8, "--k", 0.25)
    assert outcome.stdout.splitlines()[-6:] == [
        "Capacity at eta 0.1: 32 samples (95% interval 32 to 32)",
        "Some smaller sizes fail: 8",
        "",
        "Counting bound: the VC dimension is at most 8344",
        "One pair for each pattern: the VC dimension is at least 8",
        "Grouped labels give no Sauer bound; for one, use --label-model independent.",
    ]


def test_text_keeps_the_capacity_apart_from_the_bounds(cli):
    assert cli("capacity", "--inputs", 255).stdout.splitlines()[-6:] == [
        "Capacity at eta 0.1: 23 samples (95% interval 23 to 24)",
        "",
        "Counting bound: the VC dimension is at most 255",
        "Sauer bound: the VC dimension is at least 15, for certain",
        "  (23 samples succeed with a chance of at least 0.922)",
        "Asymptotic only, no bound at this size: C/A = 0.101, with A = 227.907",
    ]


def test_text_explains_capacity_zero(cli):
    outcome = cli("capacity", "--inputs", 63, "--pairs", 64, "--trials", 100, "--plot", "zero.png")
    assert "No size tried succeeds with chance 0.9." in outcome.stdout
    assert Path("zero.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(("suffix", "start"), [("svg", b"<?xml"), ("PDF", b"%PDF")])
def test_a_plot_has_its_format_and_repeats(tmp_path, suffix, start):
    result, path = success_curve(63, samples=[1, 9, 900], trials=50), tmp_path / f"plot.{suffix}"
    plot_capacity(result, path)
    first = path.read_bytes()
    plot_capacity(result, path)
    assert first.startswith(start)
    assert path.read_bytes() == first


def test_the_figure_shows_the_result():
    result = capacity(255, trials=300)
    top, bottom = plot_capacity(result)
    assert top.lines[0].get_xydata().tolist() == [[p.samples, p.success] for p in result.curve]
    assert top.get_legend_handles_labels()[1][1].startswith(f"capacity {result.capacity} (")
    assert list(bottom.lines[0].get_ydata()) == [p.exact_mean_error for p in result.curve]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--samples 5 --eta 7", "--eta must be above 0 and below 1, not 7.0"),
        ("--baud 9600", "--baud and --timeout are for a board; give --port, or leave them out"),
        ("--plot plot.csv", "cannot plot to plot.csv: end its name in .png, .svg or .pdf"),
        (
            "--samples 5;6 --plot plot.png",
            "Invalid value for --samples: give sizes such as 20,40; see --help",
        ),
        (
            "--label-model shared",
            "--label-model must be one of grouped, independent, not 'shared'",
        ),
    ],
)
def test_refusals_leave_no_file(cli, flags, message):
    assert cli("capacity", "--inputs", 63, *flags.split()).refusal() == message
    assert not list(Path().iterdir())
