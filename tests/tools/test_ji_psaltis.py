import csv
import math
import re
from pathlib import Path
from types import SimpleNamespace

import pytest

from threshnet.sim import InputError, capacity
from threshnet.sim.theory import neuron_mean_error
from threshnet.tools import reproduce
from threshnet.tools.papers.ji_psaltis import PAPER, capacities
from threshnet.tools.papers.ji_psaltis import bounds as ji_psaltis_bounds
from threshnet.tools.papers.ji_psaltis import figure as ji_psaltis_figure
from threshnet.tools.papers.ji_psaltis import storage as ji_psaltis_storage
from threshnet.tools.papers.report import Request
from threshnet.tools.studies import folder

from ..oracles import ORACLES
from ..promises.json_keys import check_keys


def rows(name):
    return list(csv.DictReader(Path(f"out/report/{name}.csv").read_text().splitlines()))


def test_the_whole_report_on_small_networks(cli, monkeypatch):
    monkeypatch.setattr(ji_psaltis_figure, "_SIZES", (1, 63, 4095))
    monkeypatch.setattr(capacities, "_INPUTS", (63, 255))
    monkeypatch.setattr(capacities, "_TOLERANCES", (0.25, 0.4))
    monkeypatch.setattr(capacities, "_SHAPES", [(127, 4), (127, 16)])
    monkeypatch.setattr(ji_psaltis_bounds, "_SHAPES", [(63, None), (255, 4)])
    monkeypatch.setattr(ji_psaltis_storage, "_MOST_PAIRS", {32: 4})
    monkeypatch.setattr(capacities, "affordable_trials", lambda *_: 200)
    printed = cli("reproduce", "ji-psaltis", "-o", "out", "--plot-formats", "svg", "--json").json()
    check_keys("reproduce ji-psaltis -o out", printed)
    figures = printed["figures"]

    assert list(figures) == list(PAPER.parts)
    constants = [float(row["a"]) for row in rows("constant-a")]
    assert constants == pytest.approx([oracle["A"] for oracle in ORACLES["A"]])
    limits = {oracle["eps_prime"]: oracle["M_over_N"] for oracle in ORACLES["n1_limit"]}
    for trend in figures["neuron"]:
        assert trend["limit_over_n"] == pytest.approx(limits[trend["tolerance"]])
        assert 0.7 < trend["capacity_over_n"] / trend["limit_over_n"] < 1
        short = trend["capacity_over_n"] * (math.pi * trend["tolerance"]) ** 2
        assert trend["share_of_paper"] == pytest.approx(short)
        assert f"{short:.0%} of it at tolerance {trend['tolerance']}" in " ".join(
            printed["findings"]
        )
    row = rows("neuron")[0]
    assert int(row["capacity"]) == capacity(63, epsilon=0.25, trials=int(row["trials"])).capacity
    counts = [(int(row["functions"]), int(row["paper"])) for row in rows("function-counts")]
    assert counts == [(o["shared"], o["printed_bound_W_eq_2N"]) for o in ORACLES["function_counts"]]
    assert figures["vc-bounds"]["above_paper"] == 0
    assert float(rows("vc")[-1]["paper_counting"]) == pytest.approx(
        2 * 255 * 4 + 4 * math.log2(510)
    )
    assert [int(row["true_rows"]) for row in rows("dnf")[:4]] == [5, 2, 64, 32]
    assert 0.05 < int(rows("dnf")[4]["true_rows"]) / 2**16 < 0.95
    assert figures["dnf"]["mismatches"] == 0
    assert figures["pairs"]["above_theorem"] == 2
    assert figures["figure-1"]["sizes_holding"] == 3
    loads = {row["rule"]: float(row["load"]) for row in rows("storage") if row["pairs"] == "4"}
    assert min(loads["anneal"], loads["bp"]) > loads["sbpi"] > loads["hebb"] > 0
    (trend,) = figures["storage"]
    assert trend["last_load"] == loads["anneal"]
    assert trend["last_load_under_log_law"] == pytest.approx(trend["first_load"] * 6 / 7)

    plots = sorted(Path("out/report").glob("*.png"))
    assert len(plots) == 7
    assert all(rows(plot.stem) for plot in plots)
    report = Path("out/report.md").read_text()
    assert "## What was cut" in report
    assert all(f"95% intervals.](report/{name}.png)" in report for name in ("neuron", "pairs"))

    # An SVG keeps each of its texts as a comment.
    drawn = {p.stem: re.findall("<!-- (.*) -->", p.with_suffix(".svg").read_text()) for p in plots}
    assert all(re.search(r"\$\\(tau|epsilon)\$ = |\$N\$ = ", " ".join(t)) for t in drawn.values())
    texts = [*report.splitlines(), *(text for each in drawn.values() for text in each)]
    theorem = [text for text in texts if "Theorem 3" in text]
    theorem += [rows("pairs")[0]["paper_formula"], figures["pairs"]["theorem_formula"]]
    assert len(theorem) > 6
    assert all("rebuilt" in text for text in theorem)
    assert not [text for text in texts if re.search(r"(?<![\w.])e\b", text)]


def test_figure_1_has_many_trials_at_every_size():
    assert min(cell.arguments["trials"] for cell in ji_psaltis_figure.cells(Request())) >= 100


def test_a_folder_with_the_fewer_trials_of_a_release(tmp_path, monkeypatch):
    def run(**options):
        result = reproduce("ji-psaltis", tmp_path, only="figure-1", **options)
        return result.computed, result.figures["figure-1"]["fewest_trials"]

    monkeypatch.setattr(ji_psaltis_figure, "_SIZES", (16383, 32767))
    monkeypatch.setattr("threshnet.tools.papers.report.figure_files", lambda *_: {})
    with monkeypatch.context() as released:
        released.setattr(ji_psaltis_figure, "_FEWEST_TRIALS", 10)
        assert run() == (2, 64)
    with monkeypatch.context() as later:
        later.setattr(folder, "RESULTS_VERSION", 2)
        with pytest.raises(InputError, match="would compute differently"):
            run()
        assert run(keep_outdated=True) == (0, 64)
    assert run() == (1, 100)
    assert run(keep_outdated=True) == (0, 100)


def test_a_full_run_goes_further():
    def shapes(full):
        cells = PAPER.cells(Request(full, 0, PAPER.parts))
        return {tuple(map(cell.arguments.get, ("inputs", "pairs", "epsilon"))) for cell in cells}

    assert shapes(False) < shapes(True)
    assert (64, 1024, None) in shapes(True)


@pytest.mark.parametrize("edge", [0, 3, 150, 197, 900])
def test_the_storage_search_brackets_a_sharp_edge(monkeypatch, edge):
    def curve(*_, samples, **options):
        return SimpleNamespace(curve=[SimpleNamespace(success=float(samples[0] <= edge))])

    monkeypatch.setattr(ji_psaltis_storage, "success_curve", curve)
    found = ji_psaltis_storage.half_capacity(rule="anneal", inputs=64, pairs=4)
    assert found["low"] <= edge < found["high"] <= max(found["low"] + 1, 1.025 * found["low"])


@pytest.mark.parametrize(("inputs", "epsilon"), [(63, 0.01), (255, 0.25), (1023, 0.45)])
def test_the_mean_error_crossing(inputs, epsilon):
    samples = capacities.mean_error_crossing(inputs, epsilon)
    assert neuron_mean_error(inputs, samples) <= epsilon < neuron_mean_error(inputs, samples + 1)
