import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from matplotlib.figure import Figure
from matplotlib.textpath import TextPath

from threshnet.sim import InputError, capacity, success_curve
from threshnet.tools import plot_capacity, plot_sweep, reproduce, sweep
from threshnet.tools.reports.plot_text import plain, setting
from threshnet.tools.reports.plots import legend_below


def curve(inputs=31, **options):
    return success_curve(inputs, samples=[3, 9], trials=20, **options)


def legend(axes):
    return [text.get_text() for text in axes.get_legend().get_texts()]


def title(axes):
    return axes.get_title().replace("\n", " ")


@pytest.fixture
def study(tmp_path, no_plots):
    return lambda **keys: sweep({"trials": 4, **keys}, tmp_path / "study")


def test_the_legend_has_what_differs_and_the_title_the_rest():
    results = [curve(31, margin=2), curve(63, margin=2, patterns="biased:0.3")]
    top, bottom = plot_capacity(results, against="load")
    assert legend(top) == ["$N$ = 31, patterns fair", "$N$ = 63, patterns biased:0.3"]
    assert title(top) == (
        r"one neuron, rule hebb, independent labels, margin 2, $\epsilon$ = 0, 20 trials, seed 0"
    )
    for axes, key in ((top, "success"), (bottom, "mean_error")):
        for series, result in zip(axes.containers, results, strict=True):
            expected = [[p.samples / result.inputs, getattr(p, key)] for p in result.curve]
            assert series[0].get_xydata().tolist() == expected


def test_a_second_call_keeps_the_title_true():
    axes = Figure().add_subplot()
    assert plot_capacity(curve(31), ax=axes) is axes
    assert "$N$ = 31" in title(axes)
    plot_capacity(curve(63), ax=axes)
    assert "$N$" not in title(axes)
    assert legend(axes) == ["$N$ = 31", "$N$ = 63"]
    assert len({series[0].get_color() for series in axes.containers}) == 2


def test_a_capacity_is_marked_at_its_load():
    result = capacity(63, trials=50)
    axes = plot_capacity(result, against="load", quantity="success")
    (mark,) = (line for line in axes.lines if line.get_label().startswith("capacity"))
    assert mark.get_xdata()[0] == pytest.approx(result.capacity / 63)


def test_several_capacities_have_one_entry_each_on_a_linear_axis():
    results = [capacity(inputs, trials=100) for inputs in (63, 511)]
    axes = plot_capacity(results, quantity="success")
    _, *entries = legend(axes)
    for entry, result in zip(entries, results, strict=True):
        assert entry.startswith(f"$N$ = {result.inputs}, capacity {result.capacity} (")
    assert axes.get_xscale() == "linear"
    assert axes.get_legend().get_window_extent().x0 > axes.bbox.x1


@pytest.mark.parametrize("name", ["a$b_c$.py:f", r"$\nope$", r"a\$b$", "$", "数\udc80\n.csv"])
@pytest.mark.filterwarnings("error")
def test_a_users_name_stays_text(name):
    def outlines(text):
        return (TextPath((0, 0), text).codes == 1).sum()

    spelled = name.encode("unicode_escape").decode() if not name.isascii() else name
    assert outlines("$N$ " + plain(name)) == outlines("$N$") + sum(map(outlines, spelled))
    assert setting("rule", name) in title(plot_capacity(replace(curve(), rule=name))[0])


def test_a_study_on_given_axes(study):
    result = study(inputs=[31, 63], samples=[3, 6, 9], margin=1)
    figure = Figure()
    axes = plot_sweep(result, ax=figure.subfigures(1, 2)[0].add_subplot(), quantity="mean_error")
    assert (figure.axes, figure.legends, figure.get_suptitle()) == ([axes], [], "")
    assert legend(axes) == ["$N$ = 31", "$N$ = 63"]
    assert "margin 1" in title(axes)
    drawn = [y for line in axes.lines for y in line.get_ydata()]
    assert drawn == [row["mean_error"] for row in result.rows]


def test_panels_need_axes_each(study):
    result = study(inputs=[15, 17, 19, 21], seed=[1, 2, 3], samples=[2, 3])
    with pytest.raises(InputError, match=r"drawn on 3 axes, and .*ax.* has 1"):
        plot_sweep(result, ax=Figure().add_subplot())
    panels = plot_sweep(result, ax=Figure().subplots(1, 3))
    assert [title(axes)[:7] for axes in panels] == ["seed 1,", "seed 2,", "seed 3,"]


def test_two_keys_make_rows_and_columns_of_panels_whose_ticks_stay_apart(study):
    grid = {"inputs": [15, 17, 19, 21], "seed": [1, 2, 3, 4], "epsilon": [0, 0.1, 0.2]}
    panels = plot_sweep(study(**grid, samples=[100, 101, 102, 400]))
    rows = {}
    for axes in panels:
        rows.setdefault(axes.get_subplotspec().rowspan, []).append(set(title(axes).split(", ")))
    assert all(set.intersection(*row) for row in rows.values())
    assert 101 not in panels[0].get_xticks()


def test_loads_that_round_to_one_size_share_their_result_in_a_heat_map(study):
    sizes, loads = range(11, 33, 2), [0.1, 0.12, 0.14, 0.3]
    result = study(inputs=sizes, load=loads)
    assert result.points < len(sizes) * len(loads)
    (image,) = plot_sweep(result, quantity="mean_error").images
    measured = {(row["inputs"], row["samples"]): row["mean_error"] for row in result.rows}
    expected = [[measured[n, int(n * load + 0.5)] for load in loads] for n in sizes]
    assert image.get_array().tolist() == expected


def test_a_teachers_plot_has_the_fresh_error():
    result = success_curve(31, samples=[5, 50], patterns="teacher", trials=20)
    above, below = plot_capacity(result)
    assert [point.fresh_error for point in result.curve] == list(below.lines[0].get_ydata())
    assert "independent" not in title(above)


def test_a_studys_mean_error_has_bars_of_two_standard_errors(study):
    result = study(inputs=31, samples=[20, 40])
    (bars,) = plot_sweep(result, quantity="mean_error").collections
    lengths = [high - low for (_, low), (_, high) in bars.get_segments()]
    assert lengths == pytest.approx([4 * row["stderr"] for row in result.rows])


def test_a_legend_of_long_names_fits_its_figure():
    figure = Figure((5, 3))
    axes = figure.add_subplot()
    for letter in "abcd":
        axes.plot([], label=letter * 20)
    legend_below(figure, [axes])
    (only,) = figure.legends
    assert figure.bbox.width / 2 < only.get_window_extent().width < figure.bbox.width


def test_a_collapse_in_other_formats(tmp_path, no_plots):
    loads = [round(0.6 + 0.06 * step, 2) for step in range(11)]
    keys = {"inputs": [251, 501, 1001], "load": loads, "epsilon": 0.2, "trials": 200}
    png, pdf, svg = sweep(keys, tmp_path, plot_formats=["svg", "pdf"]).plots
    assert [png.name, pdf.name, svg.name] == ["collapse.png", "collapse.pdf", "collapse.svg"]
    assert b"/FontFile2" in pdf.read_bytes()
    assert r"$\epsilon$ = 0.2" in svg.read_text()


def test_formats_only_redraw_and_repeat_in_another_process(cli):
    Path("s.toml").write_text("inputs = [15, 31]\ntrials = 20\n")
    cli("sweep", "s.toml", "-o", "out")
    before = {path: path.read_bytes() for path in Path("out").iterdir()}
    printed = cli("sweep", "s.toml", "-o", "out", "--plot-formats", "svg,pdf", "--json").json()
    assert printed["computed"] == 0
    assert printed["plots"] == [f"out/capacity.{suffix}" for suffix in ("png", "pdf", "svg")]
    assert before == {path: path.read_bytes() for path in before}
    pdf = Path("out/capacity.pdf").read_bytes()
    assert b"/FontFile2" in pdf
    assert b"/Type3" not in pdf

    code = (
        "from threshnet.tools import sweep; sweep('s.toml', 'again', plot_formats=['pdf', 'svg'])"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
    for name in ("capacity.pdf", "capacity.svg"):
        assert Path("again", name).read_bytes() == Path("out", name).read_bytes()


def test_a_report_in_another_format(tmp_path):
    result = reproduce("ji-psaltis", tmp_path, only="theorem-1", plot_formats="svg")
    assert {"bound-h.png", "bound-h.svg"} <= {path.name for path in result.files}
    assert (tmp_path / "report/bound-h.svg").read_bytes().startswith(b"<?xml")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: plot_capacity([]), "plot a result of capacity"),
        (lambda: plot_capacity([curve(), 3]), "plot a result of capacity or success_curve, not 3"),
        (lambda: plot_capacity(curve(), ax=Figure()), "must be matplotlib axes"),
        (lambda: plot_capacity(curve(), ax=Figure().subplots(3)), "drawn on 1 or 2 axes"),
        (lambda: plot_capacity(curve(), against="N"), "one of samples, load"),
        (lambda: plot_sweep(curve()), "plot a result of sweep"),
        (lambda: sweep({"inputs": 9}, "out", plot_formats="eps"), "one of png, pdf, svg"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(InputError, match=message):
        call()
