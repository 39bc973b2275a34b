import csv
import json
import re
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from matplotlib.figure import Figure

from threshnet import tools
from threshnet.sim.shattering.backprop import Backprop
from threshnet.sim.theory.bounds import real_weight_bounds
from threshnet.tools.papers import ji_psaltis, kraaijveld_duin
from threshnet.tools.papers.kraaijveld_duin import experiments
from threshnet.tools.papers.kraaijveld_duin.experiments import LINEAR, TABLES
from threshnet.tools.papers.report import Report, ReportTable, Request, Section, write_report
from threshnet.tools.studies.cells import cell_key, digest
from threshnet.tools.studies.folder import RESULTS_VERSION

PAPER = "kraaijveld-duin"
EVERYTHING = Request(parts=kraaijveld_duin.PAPER.parts)
LARGEST = (262143, 524287, 600001, 1048575, 2097151)


def rows(path):
    with path.open() as file:
        return list(csv.DictReader(file))


@pytest.fixture
def calls(monkeypatch):
    """Stands in for the measurement, which then gives 5 everywhere, and for the slow drawing."""
    made = []

    def effective_capacity(*, threads, progress, **options):
        made.append(options)
        bounds = real_weight_bounds(options["inputs"], options["hidden"])
        return {"capacity": 5, "bounds": bounds, "witness": {"indices": [], "points": []}}

    monkeypatch.setattr(experiments, "effective_capacity", effective_capacity)
    monkeypatch.setattr(kraaijveld_duin, "draw_tables", lambda _: Figure((1, 1)))
    return made


def test_the_linear_check_finds_d_plus_one_with_witnesses(tmp_path, monkeypatch):
    monkeypatch.setattr(experiments, "subsets_for", lambda *_: 40)
    result = tools.reproduce(PAPER, tmp_path, only="linear", threads=2)
    assert result.figures["tables"]["linear"]["ours"] == [2, 3, 4, 5, 6]
    assert (tmp_path / "report/effective-capacity.png").read_bytes().startswith(b"\x89PNG")
    witnesses = json.loads((tmp_path / "report/witnesses.json").read_text())
    assert len(witnesses) == 5
    for inputs, witness in enumerate(witnesses, 1):
        points = np.array(witness["points"])
        # Hyperplanes shatter exactly the affinely independent sets.
        assert np.linalg.matrix_rank(points[1:] - points[0]) == inputs == len(points) - 1
        labels = list(product((-1, 1), repeat=inputs + 1))
        assert Backprop(inputs, hidden=0).learns([points] * len(labels), labels).all()


def test_results_change_only_with_their_version():
    # If this fails, stored cells would mix with different new ones: raise RESULTS_VERSION.
    result = experiments.effective_capacity(
        inputs=2, hidden=0, subsets=40, threads=1, progress=lambda _: None
    )
    assert (RESULTS_VERSION, result["witness"]["indices"]) == (1, [40, 135, 198])
    assert result["witness"]["points"][0] == pytest.approx([0.926351868, 0.400222836])


@pytest.mark.parametrize(
    ("paper", "parts", "expected"),
    [
        (ji_psaltis.PAPER, "theorem-1 figure-1 neuron pairs vc-bounds dnf", "9631515bc66e7180"),
        (ji_psaltis.PAPER, "storage", "8f48a824ececc4fd"),
        (kraaijveld_duin.PAPER, " ".join(kraaijveld_duin.PAPER.parts), "b55ba760da527d76"),
    ],
)
def test_stored_cells_keep_their_keys(paper, parts, expected):
    # If this fails, a finished folder would no longer hold all that its report needs.
    # Figure 1 now has more trials, but --keep-outdated must still ask for the released cells.
    released = frozenset(
        cell_key("figure-1-point", {"samples": size, "trials": trials * times, "seed": 0})
        for size, trials in {32767: 64, 65535: 32, 131071: 16, **dict.fromkeys(LARGEST, 10)}.items()
        for times in (1, 5)
    )
    requests = [Request(full, 0, tuple(parts.split()), released) for full in (False, True)]
    assert digest(sorted({cell.key for each in requests for cell in paper.cells(each)})) == expected


def test_the_report_sets_every_cell_beside_the_papers(cli, calls, tmp_path):
    result = cli("reproduce", PAPER, "-o", "out", "--full", "--json").json()
    # 52 cells of tables 2 to 7, six of them the standard experiment, and five linear checks.
    assert result["computed"] == len(calls) == 52 - 5 + 5
    assert {(call["subsets"], call["seed"]) for call in calls} == {(1000, 0)}
    assert result["cuts"] == []

    printed = [entry.paper for table in TABLES for entry in table.entries]
    near = sum(value in (4, 5, 6) for value in printed)
    assert [result["figures"][key] for key in ("cells", "within_1", "equal")] == [52, near, 8]
    text = (tmp_path / result["report"]).read_text()
    assert text.count("- Miss: table") == 52 - near
    assert "| 1 | 3 | 5 | **no** | 1,000 | 5 / 5 | 3 / 0 | 24 / 24 |" in text
    assert "equal to the paper's: 35 of 36. In table 2 at hidden units h = 1, the lower" in text

    links = {f"out/{link}" for link in re.findall(r"\]\((.*?)\)", text)}
    assert links == set(result["files"])
    for table in (LINEAR, *TABLES):
        data = rows(tmp_path / f"out/report/{table.name}.csv")
        assert [(float(row[table.varies]), int(row["paper"]), row["ours"]) for row in data] == [
            (getattr(entry.experiment, table.varies), entry.paper, "5") for entry in table.entries
        ]


def test_a_default_run_marks_its_cuts_and_a_full_one_builds_on_it(cli, calls, tmp_path):
    first = cli("reproduce", PAPER, "-o", "out", "--json").json()
    cut = sum(call["subsets"] < 1000 for call in calls)
    assert (tmp_path / "out/report.md").read_text().count("(cut)") == cut > 0
    assert any("16 for 10,000,000" in sentence for sentence in first["cuts"])

    shown = cli("reproduce", PAPER, "-o", "out", "--full").stdout
    assert f"Computed {cut} jobs and reused {52 - cut} from earlier runs." in shown
    assert "cut" not in (tmp_path / "out/report.md").read_text().lower()


def test_an_interrupted_run_ends_with_the_same_files(cli, calls, tmp_path):
    def interrupt(text):
        if text.startswith("3 of"):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        tools.reproduce(PAPER, "resumed", only=["table-7", "table-2"], progress=interrupt)
    for folder, threads, reused in (("resumed", 2, 3), ("straight", 1, 0)):
        options = ("-o", folder, "--only", "table-2,table-7", "--threads", threads, "--json")
        result = cli("reproduce", PAPER, *options).json()
        assert (result["reused"], result["computed"]) == (reused, 11 - reused)
    for name in (result["report"], *result["files"]):
        assert (tmp_path / name).read_bytes() == (
            tmp_path / name.replace("straight", "resumed")
        ).read_bytes()


def test_the_seed_reaches_every_cell():
    cells = kraaijveld_duin.cells(replace(EVERYTHING, seed=9))
    assert {cell.arguments["seed"] for cell in cells} == {9}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["ji"], "the paper must be one of ji-psaltis, kraaijveld-duin, not 'ji'"),
        (
            [PAPER, "--only", "table-1"],
            "a part in --only must be one of linear, table-2",
        ),
        ([PAPER, "--only", ""], "a part in --only must be one of"),
        ([PAPER, "--seed", -1], "--seed must be an integer from 0"),
        ([PAPER, "--threads", 0], "--threads must be an integer from 1"),
    ],
)
def test_bad_requests_make_no_folder(cli, tmp_path, arguments, message):
    assert cli("reproduce", *arguments, "-o", "out").refusal().startswith(message)
    assert not (tmp_path / "out").exists()


def test_a_folder_in_other_use_is_refused(cli, calls, tmp_path):
    (tmp_path / "report.md").write_text("mine")
    assert "holds report.md" in cli("reproduce", PAPER, "-o", ".").refusal()
    assert (tmp_path / "report.md").read_text() == "mine"
    assert not calls
    tools.reproduce(PAPER, "out", only="linear")
    assert "'seed' is 0 and not 1" in cli("reproduce", PAPER, "-o", "out", "--seed", 1).refusal()


def test_a_table_escapes_its_cells_in_markdown_and_in_csv(tmp_path):
    table = ReportTable("sizes", ["a|b", "c"], [["1,5", None]], [{"a|b": "1,5", "c": None}])
    write_report(Report("Title", "", [Section("Sizes", [table])], [], [], {}), tmp_path, "command")
    assert "| a\\|b | c |\n| --- | ---: |\n| 1,5 | - |" in (tmp_path / "report.md").read_text()
    assert rows(tmp_path / "report/sizes.csv") == [{"a|b": "1,5", "c": ""}]
