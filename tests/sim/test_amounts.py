"""Percentages, money, accountants' negatives, units and codes, in training and in prediction."""

import csv
from pathlib import Path

import numpy as np
import pytest

from threshnet.sim import Encoding, InputError, Layer, Network, predict_file, train_file
from threshnet.sim.encoding import Binary, OneHot, Skip
from threshnet.sim.tables.readers import splitting

RNG = np.random.default_rng(0)
VALUES = (RNG.normal(size=40) * 1500).round(2).tolist()
WHOLE = RNG.permutation(np.arange(10, 90, 2)).tolist()
KINDS = ["yes" if value > 0 else "no" for value in VALUES]
TO_EUROPE = str.maketrans(".,", ",.")


def write(cells, labels=KINDS, separator=",", *, header=True):
    with Path("data").open("w", encoding="utf-8", newline="") as file:
        rows = [("change", "alarm")] * header + list(zip(cells, labels, strict=False))
        csv.writer(file, delimiter=separator).writerows(rows)
    return "data"


def fit(cells, **options):
    return train_file(write(cells), "hebb", **options)


def encoder_of(cells, **options):
    return fit(cells, **options).network.encoding.columns[0]


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize(
    ("positive", "negative", "europe"),
    [
        ("{}%", "-{}%", False),
        ("+{} %", "\N{MINUS SIGN}{}\N{NO-BREAK SPACE}%", True),
        ("{}%", "({}%)", False),
        ("{}", "({})", False),
        ("{}", "{}-", False),
        ("{}", "{}-", True),
        ("{}", "({})", True),
        ("${}", "-${}", False),
        ("$ {} ", "$ ({})", False),
        ("{}", "(£{})", False),
        ("R$ {}", "R$ -{}", True),
        ("{} €", "-{} €", True),
    ],
)
def test_amounts_give_the_network_of_plain_numbers(positive, negative, europe, separator, header):
    plain = train_file(write(VALUES, header=header), "hebb").network
    digits = [f"{abs(value):,.2f}".translate(TO_EUROPE if europe else {}) for value in VALUES]
    cells = [
        (positive if value > 0 else negative).format(text)
        for value, text in zip(VALUES, digits, strict=True)
    ]
    result = train_file(write(cells, separator=separator, header=header), "hebb")
    assert (result.network, result.notes, result.warnings) == (plain, (), ())
    assert predict_file(plain, "data").accuracy == result.confusion["train"].accuracy
    if not (europe and negative == "({})"):
        bits = plain.encode([[value] for value in VALUES])
        assert np.array_equal(plain.encode([[cell] for cell in cells]), bits)


@pytest.mark.parametrize("form", ["{}%", "${:,}", "{:,}-"])
def test_whole_amounts_and_their_thousands(form):
    values = [value * (1 if "%" in form else 25) for value in WHOLE]
    cells = [form.format(value) for value in values]
    if form.endswith("-"):
        with pytest.raises(InputError, match=r"row \d+, .*-' could be -[12]\.\d+ or -[12]\d+; "):
            fit(cells)
    else:
        assert fit(cells).network == fit(values).network


@pytest.mark.parametrize("rows_in_a_block", [1, 1 << 20])
@pytest.mark.parametrize(
    ("usual", "odd", "message"),
    [
        ("{}%", 0.47, "0.47 here, but '{}%' in row 2"),
        ("{}", "47%", "'47%' here, but {} in row 2"),
        ("${}", "5 €", "'5 €' here, but '${}' in row 2"),
        ("${}", "5%", "'5%' here, but '${}' in row 2"),
        ("{}%", "12 kg", "'12 kg' is not a number"),
        ("{}%", "(-5%)", "'(-5%)' is not a number"),
        ("{} €", "1,234 €", "'1,234 €' could be 1.234 or 1234"),
    ],
)
def test_a_column_has_one_unit(monkeypatch, usual, odd, message, rows_in_a_block):
    monkeypatch.setattr(splitting, "BLOCK_CELLS", rows_in_a_block)
    network = fit(WHOLE).network
    cells = [*map(usual.format, WHOLE[:-1]), odd]
    for action in (lambda: fit(cells), lambda: predict_file(network, "data")):
        with pytest.raises(InputError) as caught:
            action()
        assert f"row 41, column 1 ('change'): {message.format(WHOLE[0])}" in str(caught.value)
    with pytest.raises(InputError, match="row 40, column 1: "):
        network.encode([[cell] for cell in cells])
    assert encoder_of(cells, encode="change=onehot").width == 40


def test_zero_and_missing_values_need_no_unit():
    assert encoder_of(["5%", "0", "", "7%"] * 10) == encoder_of([5, 0, "", 7] * 10)


def test_percentages_and_fractions_do_not_meet_in_silence():
    percents, fractions = [f"{value}%" for value in WHOLE], [value / 100 for value in WHOLE]
    for trained, other in [(percents, fractions), (fractions, percents)]:
        rows = [[cell, *RNG.normal(size=2)] for cell in trained]
        text = "".join(f"{a},{b},{c},{kind}\n" for (a, b, c), kind in zip(rows, KINDS, strict=True))
        Path("data").write_text(text)
        network = train_file("data", "hebb").network
        assert predict_file(network, "data").warnings == ()
        with pytest.warns(UserWarning, match="another scale. In column 1 "):
            network.encode([[cell, 0, 0] for cell in other[:2]])


@pytest.mark.parametrize(
    "categories",
    [["$", "$$", "$$$"], ["1+", "1-", "2-"], ["(0,1)", "(1,1)", "(1,10)"], ["1st", "2nd", "3rd"]],
)
def test_categories_stay_categories(categories):
    result = fit(categories * 13)
    assert (result.network.encoding.columns, result.notes) == ((OneHot(categories),), ())


def test_few_amounts_stay_apart():
    for cells in (["1-", "2-"], ["5%", ""]):
        network = fit(cells * 20).network
        assert sorted(network.encode([[cell] for cell in cells]).ravel()) == [-1, 1]
    assert network.encoding.columns == (Binary(["", "5%"]),)


def test_saved_categories_and_classes_that_look_like_amounts_stay_texts():
    cells = ["5%", 5, "(1)", -1, "1-", "$1,234", "1,234 €", "47 %", "47%"]
    network = Network([Layer(2 * np.eye(9) - 1, [8] * 9)], encoding=Encoding([OneHot(cells)]))
    assert np.array_equal(network.encode([[cell] for cell in cells]) > 0, np.eye(9))
    result = predict_file(network, write(cells, range(9)))
    assert (result.accuracy, result.warnings) == (1, ())
    labels = ["5%", "5", "(5)", "-5"] * 10
    assert set(train_file(write(VALUES, labels), epochs=1).network.classes) == {"5%", 5, "(5)", -5}


@pytest.mark.parametrize(
    "forms", [["{} kg"], ["{}ms", "1.{}s"], ["{}°C"], ["{} m2"], ["USD {}"], ["${}K", "${}M"]]
)
def test_other_units_are_refused_or_pointed_out(forms):
    cells = [forms[row % len(forms)].format(value) for row, value in enumerate(WHOLE)]
    with pytest.raises(InputError, match=r"row 2, column 1 .* not a number; .* leave that unit"):
        fit(cells, header=True)
    assert fit(cells[:4] * 10, header=True).notes == (
        f"Cells such as {min(cells[:4])!r} in column 1 ('change') are categories; "
        "leave out the unit to have them compared as numbers",
    )


def with_a_second_column(cells):
    rows = zip(cells, VALUES, KINDS, strict=True)
    Path("data").write_text("code,x,y\n" + "".join(f"{a},{b},{c}\n" for a, b, c in rows))
    return train_file("data", "hebb")


@pytest.mark.parametrize("every", [2, 3, 10])
@pytest.mark.parametrize("form", ["XB {}", "K/2 {}", "c{}", "{}-A7"])
def test_codes_that_are_mostly_digits_are_skipped(form, every):
    codes = [(form if row % every == 1 else "{}").format(n * 997) for row, n in enumerate(WHOLE)]
    result = with_a_second_column(codes)
    assert result.network.encoding.columns[0] == Skip()
    assert result.notes == ("Skipped as free text, ids or too many categories: column 1 ('code')",)


@pytest.mark.parametrize(
    "words",
    [
        ["XB 47857"],
        ["unknown", "none", "tbd"],
        ["about 5000", "over 9000", "ca. 300"],
        ["5000kg", "7000kg", "9000kg"],
        ["<100", ">9000", "100-200"],
    ],
)
def test_numbers_with_stray_words_are_no_codes(words):
    with pytest.raises(InputError, match=f"row 2, column 1 .*{words[0]}' is not a number"):
        with_a_second_column([*words, *(n * 997 for n in WHOLE[len(words) :])])


def test_points_in_euros_may_part_thousands():
    cells = [f"{25 * value:,} €".translate(TO_EUROPE) for value in WHOLE]
    with pytest.raises(InputError, match=r"€' could be [12]\.\d+ or [12]\d+; .* or units"):
        fit(cells)
    assert encoder_of(["1,200.50 €", "1.759 €"] * 20).span == (1.759, 1200.5)


@pytest.mark.parametrize("form", ["{},-", "{},- €", "€ {},\N{EN DASH}", "{}.-"])
def test_a_dash_for_no_cents_is_no_minus(form):
    values = [value - 30 for value in WHOLE]
    assert fit(list(map(form.format, values))).network == fit(values).network


def test_texts_in_python_are_read_as_in_a_file():
    network = fit(VALUES).network
    with pytest.raises(InputError, match=r"row 2, column 1: '1,049' could be 1\.049 or 1049"):
        network.encode([["996"], ["1,049"]])
    for texts, values in [(["1,049", "2,000.5"], [1049, 2000.5]), (["1,049", "2,5"], [1.049, 2.5])]:
        assert np.array_equal(network.encode(np.c_[texts]), network.encode(np.c_[values]))
