import csv
import math
from statistics import NormalDist

import numpy as np
import pytest
from matplotlib.figure import Figure

from threshnet.sim import InputError, fit_transition
from threshnet.tools import plot_collapse, sweep

pytestmark = pytest.mark.usefixtures("no_plots")

LOADS = [load / 100 for load in range(76, 110, 2)]


def test_a_study_finds_the_load_at_which_hebb_passes_an_error(cli, tmp_path):
    (tmp_path / "s.toml").write_text(
        f"inputs = [251, 501, 1001, 2001]\nload = {[*LOADS, 0.7601]}\nepsilon = [0, 0.2]\n"
        "trials = 300\n"
    )
    result = cli("sweep", "s.toml", "-o", "out", "--json").json()
    refused, found = result["transitions"]
    assert "under hebb, the load that is stored without any error falls to 0" in refused["refusal"]
    assert (refused["critical_load"], result["failed"], result["points"]) == (None, 0, 136)
    # Hebb's mean error tends to Phi(-sqrt(2 / (pi load))), and scatters as 1 / sqrt(N).
    limit = 2 / (math.pi * NormalDist().inv_cdf(0.2) ** 2)
    assert found["critical_low"] < limit < found["critical_high"] < found["critical_low"] + 0.04
    assert found["exponent_low"] < 2 < found["exponent_high"]
    assert (found["epsilon"], found["degrees_of_freedom"]) == (0.2, 4 * len(LOADS) - 7)

    with (tmp_path / "out/transitions.csv").open() as file:
        stored = list(csv.DictReader(file))
    assert stored[0]["refusal"] == refused["refusal"]
    assert float(stored[1]["critical_load"]) == found["critical_load"]
    assert result["plots"] == ["out/collapse.png"]
    text = cli("sweep", "s.toml", "-o", "out").stdout
    assert "No critical load at epsilon = 0.0: under hebb" in text
    assert f"Critical load at epsilon = 0.2: {found['critical_load']:#.4g} (95% interval" in text


def test_a_study_allows_for_the_rounding_of_its_allowed_errors(tmp_path):
    loads = [load / 100 for load in range(16, 33)]
    study = {"inputs": [255, 511, 1023, 2047], "load": loads, "epsilon": 0.05, "trials": 200}
    (found,) = sweep(study, tmp_path).transitions
    limit = 2 / (math.pi * NormalDist().inv_cdf(0.05) ** 2)
    assert found["critical_low"] < limit < found["critical_high"] < found["critical_low"] + 0.03


def test_only_loads_at_several_sizes_are_fitted(tmp_path):
    study = {"inputs": [15, 31], "epsilon": 0.1, "trials": 5}
    (row,) = sweep(study | {"load": [0.2, 0.4]}, tmp_path / "two").transitions
    assert "at least three sizes" in row["refusal"]
    for name, more in {"one": {"inputs": 15, "load": 0.2}, "samples": {"samples": 4}}.items():
        assert sweep(study | more, tmp_path / name).transitions == ()
        assert not (tmp_path / name / "transitions.csv").exists()
    faulty = study | {"load": 0.2, "rule": "sbpi", "epsilon": 0, "input_flips": 0.1}
    assert "with faults" in sweep(faulty, tmp_path / "faults").transitions[0]["refusal"]


def test_a_users_file_is_not_overwritten(tmp_path):
    (tmp_path / "transitions.csv").write_text("mine")
    with pytest.raises(InputError, match=r"holds transitions\.csv"):
        sweep({"inputs": [15, 31], "load": 0.2}, tmp_path)


def test_the_plot_draws_the_points_as_measured_and_as_scaled():
    n, load = np.meshgrid([100, 400, 1600], np.linspace(0.5, 0.9, 21))
    won = np.round(500 / (1 + np.exp(2 * (load - 0.7) * n**0.5)))
    found = fit_transition(n, load, won, 500, resamples=200)
    curves, collapse = plot_collapse(found)
    for size in range(3):
        assert curves.lines[size].get_xdata() == pytest.approx(load[:, size])
        assert collapse.lines[size].get_ydata() == pytest.approx(won[:, size] / 500)
        scaled = (load - 0.7) * n**0.5
        assert collapse.lines[size].get_xdata() == pytest.approx(
            scaled[:, size], rel=0.05, abs=0.01
        )
    assert r"$\alpha_c$ = 0.7000 " in collapse.get_title()
    mine = Figure().add_subplot()
    assert plot_collapse(found, ax=mine) is mine
    with pytest.raises(InputError, match="result of fit_transition"):
        plot_collapse([found])
