"""Choosing encoders from a file, and matching later files to them."""

from dataclasses import astuple
from pathlib import Path

import numpy as np
import pytest

from threshnet.sim import (
    Encoding,
    InputError,
    Layer,
    Network,
    predict_file,
    read_inputs,
    train_file,
)
from threshnet.sim.datasets import source
from threshnet.sim.encoding import Binary, OneHot, Skip, Thermometer, Threshold
from threshnet.sim.tables import applying, survey

from ..reference import plain_predict

RNG = np.random.default_rng(0)
ROWS = 60
SIZE = RNG.permutation(ROWS) * 2.5
COLOUR = RNG.choice(["red", "green", "sky blue"], ROWS)
RIPE = RNG.choice(["yes", "no"], ROWS)
KIND = np.where(SIZE > 70, "big fruit", "berry")
FRUIT = {"size": SIZE, "colour": COLOUR, "ripe": RIPE, "kind": KIND}


def write(columns, name="data", *, header=True):
    rows = [columns] * header + list(zip(*columns.values(), strict=True))
    Path(name).write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    return name


def fit(columns=FRUIT, **options):
    return train_file(write(columns), "hebb", **options)


def changed(column, row, value):
    return [value if index == row else cell for index, cell in enumerate(column)]


def encoder_of(cells, name="extra", **options):
    return fit({name: cells, **FRUIT}, **options).network.encoding.columns[0]


def test_the_bits_of_a_table():
    network = fit(encode="size=thermometer:3").network
    expected = np.column_stack(
        [
            SIZE[:, None] > np.quantile(SIZE, [0.25, 0.5, 0.75]),
            COLOUR[:, None] == ["green", "red", "sky blue"],
            RIPE == "yes",
        ]
    )
    np.testing.assert_array_equal(read_inputs(network, "data"), 2 * expected - 1)
    result = predict_file(network, "data")
    np.testing.assert_array_equal(result.outputs, plain_predict(network, expected))
    assert result.warnings == ()
    write(dict(enumerate(expected.T * 1)), "bits", header=False)
    np.testing.assert_array_equal(predict_file(network, "bits", bits=True).outputs, result.outputs)
    with pytest.raises(InputError, match=r"rows have 7 columns, but .* or give `bits=True`"):
        predict_file(network, "bits")


@pytest.mark.parametrize(
    ("name", "cells", "expected"),
    [
        ("c", [7] * ROWS, Skip()),
        ("c", ["same", "SAME"] * 30, Skip()),
        ("c", ["?"] * ROWS, Skip()),
        ("", range(ROWS), Skip()),
        ("PlantId", range(900, 900 + ROWS), Skip()),
        ("id", changed(range(ROWS), 3, "x7"), Skip()),
        ("remark", [f"note {i}" for i in range(ROWS)], Skip()),
        ("c", ["x", ""] * 30, Binary(["", "x"])),
        ("c", [5, ""] * 30, Binary(["", 5])),
        ("c", ["b", "?", "a"] * 20, OneHot(["", "a", "b"])),
        ("doors", [4, "more", 2] * 20, OneHot([2, 4, "more"])),
        ("c", ["true", "false", "maybe"] * 20, OneHot(["false", "true", "maybe"])),
        ("c", ["TRUE", "false"] * 30, Threshold(1, fill=0, span=(0, 1))),
        ("c", [-1, 1] * 30, Threshold(1, fill=-1, span=(-1, 1))),
        ("c", [0, 1, 1, ""] * 15, Threshold(1, fill=1, missing_bit=True, span=(0, 1))),
        ("c", [-1, 0, 1] * 20, Thermometer([0, 1], fill=0, span=(-1, 1))),
        ("c", [-1, 0, 1.5] * 20, Thermometer([-0.5, 0.8], fill=0, span=(-1, 1.5))),
    ],
)
def test_the_automatic_choice(name, cells, expected):
    assert encoder_of(cells, name) == expected


def test_a_count_is_no_id_unless_it_looks_like_one():
    assert encoder_of(range(ROWS), "age").kind == "thermometer"
    write({"n": range(1, ROWS + 1), **FRUIT}, header=False)
    assert train_file("data", "hebb").notes == ("Skipped as row numbers or ids: column 1",)


def test_ties_do_not_leave_a_column_without_a_level():
    assert encoder_of([0] * 57 + [2, 3, 4], encode="extra=threshold").at == 1


@pytest.mark.parametrize(
    ("request_", "expected"),
    [
        ("extra=onehot", OneHot([1, 2, 3])),
        ("1=skip", Skip()),
        ("threshold:2", Threshold(2, fill=3, span=(0, 147.5))),
        ("EXTRA=threshold:2", Threshold(2, fill=2, span=(1, 3))),
        (["skip", "1=auto"], Thermometer([2, 3], fill=2, span=(1, 3))),
        ("extra=thermometer:-1, 2.5,7", Thermometer([-1, 2.5, 7], fill=2, span=(1, 3))),
        ("extra=thermometer:7,", Threshold(7, fill=2, span=(1, 3))),
    ],
)
def test_requests(request_, expected):
    assert encoder_of([3, 1, 2] * 20, encode=request_) == expected


def test_whole_numbers_get_whole_levels_and_the_same_bits():
    counts = np.random.default_rng(1).poisson(9, ROWS) - 9
    whole, shifted = (
        fit({"n": cells, "kind": KIND}, encode="thermometer:5").network
        for cells in (counts, counts + 0.25)
    )
    assert [level % 1 for level in whole.encoding.columns[0].levels] == [0] * 5
    assert np.array_equal(whole.encode(counts[:, None]), shifted.encode(counts[:, None] + 0.25))


@pytest.mark.parametrize(
    "cells", [SIZE, changed(SIZE, 3, ""), [7] * ROWS, ["?"] * ROWS, [0, 1] * 30, range(ROWS)]
)
def test_given_levels_do_not_depend_on_the_data(cells):
    encoder = encoder_of(cells, "id", encode="id=thermometer:1,2.5,7")
    assert (encoder.levels, encoder.width) == ((1, 2.5, 7), 3)


@pytest.mark.parametrize(("scale", "at"), [(1, 128), (1 / 255, 0.5), (16, 2040)])
def test_pixels_get_one_bit_each(scale, at):
    pixels = RNG.choice([0] * 12 + [255] * 8 + [127, 128], (40, 100))
    pixels[:, :9] = 0
    np.save("x.npy", np.column_stack([pixels * scale, np.arange(40) % 2]))
    network = train_file("x.npy", "hebb").network
    assert {column.at for column in network.encoding.columns} == {at}
    np.testing.assert_array_equal(read_inputs(network, "x.npy") > 0, pixels >= 128)


def test_many_measurements_are_not_pixels():
    np.save("x.npy", np.column_stack([RNG.random((40, 100)), np.arange(40) % 2]))
    assert train_file("x.npy", "hebb").network.inputs == 500


def test_row_order_case_and_spacing_change_nothing():
    clean = fit().network
    untidy = {name: column[::-1].tolist() for name, column in FRUIT.items()}
    for name in ("colour", "ripe", "kind"):
        untidy[name][:9] = [f" {cell.upper().replace(' ', '  ')}" for cell in untidy[name][:9]]
    result = fit(untidy)
    assert result.network == clean
    assert len(result.notes) == 2
    assert predict_file(clean, "data").warnings == ()


def test_case_can_be_kept():
    genes = ["AA", "Aa", "aa"] * 20
    result = fit({"gene": genes, "y": ["b", "B", "b"] * 20}, keep_case=True)
    assert result.network.classes == ("B", "b")
    np.testing.assert_array_equal(read_inputs(result.network, "data")[:3] > 0, np.eye(3))


def test_held_out_rows_do_not_shape_the_network():
    odd = FRUIT | {"size": changed(SIZE, 4, 1e6), "colour": changed(COLOUR, 9, "mauve")}
    result = fit(odd, holdout=5)
    assert "row 11, column 2 ('colour'): 'mauve' was never seen" in result.warnings[0]
    held = np.arange(ROWS) % 5 == 4
    answers = np.array(predict_file(result.network, "data").answers())
    assert result.holdout_accuracy == np.mean(answers[held] == KIND[held])
    classes = result.network.classes
    assert result.confusion["holdout"].matrix == [
        [np.sum(held & (truth == KIND) & (answers == answer)) for answer in classes]
        for truth in classes
    ]
    rest = fit({name: column[~held] for name, column in FRUIT.items()}).network
    assert (result.network.encoding, result.network.layers) == (rest.encoding, rest.layers)


def test_a_large_file_is_read_again_and_sampled(monkeypatch):
    values = RNG.normal(size=3000)
    table = {"v": values, "c": RNG.choice(["a", "b", "c"], 3000), "y": values > 0}
    monkeypatch.setattr(survey, "SAMPLE_CELLS", 1000)
    kept = fit(table, holdout=3, encode="thermometer:3").network
    shares = [np.mean(values < level) for level in kept.encoding.columns[0].levels]
    assert shares == pytest.approx([0.25, 0.5, 0.75], abs=0.07)
    monkeypatch.setattr(source, "MAX_KEPT_BYTES", 0)
    monkeypatch.setattr(applying, "_INPUTS_AT_ONCE", 1000)
    assert fit(table, holdout=3, encode="thermometer:3").network == kept


@pytest.mark.parametrize(
    ("columns", "header", "labelled", "warning"),
    [
        (dict(reversed(FRUIT.items())), True, True, None),
        ({"RIPE": RIPE, " Size": SIZE, "colour": COLOUR}, True, False, None),
        ({"": range(ROWS), **FRUIT}, True, True, None),
        ({"other": RIPE, **FRUIT}, True, True, "does not use the columns ['other']"),
        (dict(zip("abcd", FRUIT.values(), strict=True)), True, True, "taken in order"),
        (FRUIT, False, True, None),
        ({"size": SIZE, "colour": COLOUR, "ripe": RIPE}, False, False, None),
    ],
)
def test_columns_are_matched(columns, header, labelled, warning):
    network = fit().network
    expected = predict_file(network, "data")
    result = predict_file(network, write(columns, "other", header=header))
    np.testing.assert_array_equal(result.outputs, expected.outputs)
    assert result.accuracy == (expected.accuracy if labelled else None)
    assert [warning in line for line in result.warnings] == [True] * bool(warning)


def test_row_labels_may_be_left_out():
    network = fit({"": range(ROWS), **FRUIT}).network
    expected = read_inputs(network, "data")
    np.testing.assert_array_equal(read_inputs(network, write(FRUIT)), expected)
    write(FRUIT, header=False)
    np.testing.assert_array_equal(read_inputs(network, "data", label=-1), expected)
    with pytest.raises(InputError, match="may start with one or hold the label"):
        read_inputs(network, "data")


def test_unseen_values_are_listed_with_their_places():
    network = fit().network
    rows = {"ripe": ["no", "", "no"], "size": [1, 2, "?"], "colour": ["pink", "red", "pink"]}
    result = predict_file(network, write(rows))
    assert list(map(astuple, result.unseen)) == [
        (2, 3, "colour", "pink", 2),
        (3, 1, "ripe", None, 1),
        (4, 2, "size", None, 1),
    ]
    filled = network.encode([[np.sort(SIZE)[29], "red", "no"]])[0, :-4]
    np.testing.assert_array_equal(read_inputs(network, "data", warn=print)[2, :-4], filled)


def test_the_list_of_unseen_values_is_bounded():
    network = fit().network
    rows = {"size": [1] * 500, "colour": [f"c{500 - i}" for i in range(500)], "ripe": ["no"] * 500}
    result = predict_file(network, write(rows))
    assert [each.row for each in result.unseen] == list(range(2, 102))
    assert result.warnings[10:] == ("data: more cells with values never seen in training: 490",)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"size": SIZE, "color": COLOUR, "ripe": RIPE}, r"no column 'colour'; .* \['color'\]"),
        (FRUIT | {"size": changed(SIZE, 7, "1O")}, r"row 9, column 1 \('size'\): '1O' is not a"),
        (FRUIT | {"size ": SIZE}, "several columns are called 'size'"),
    ],
)
def test_bad_rows_to_predict(columns, message):
    network = fit().network
    with pytest.raises(InputError, match=message):
        predict_file(network, write(columns))


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"size": changed(SIZE, 7, "tall")}, {}, r"row 9, column 1 \('size'\): 'tall' is not a"),
        ({"size": changed([0, 1] * 30, 7, "o")}, {}, "row 9, .* `encode='1=onehot'`"),
        ({"kind": SIZE}, {}, "60 different labels in 60 rows are too many for classes"),
        ({}, {"encode": "colour=thermometer"}, r"row 2, column 2 \('colour'\): .* not a number"),
        ({}, {"encode": "colour=binary"}, "binary takes two values"),
        ({}, {"encode": "kind=skip"}, r"column 4 \('kind'\) is the label"),
        ({}, {"encode": "weight=skip"}, "there is no column 'weight'"),
        ({}, {"encode": "skip"}, "no column is left to learn from"),
        ({}, {"encode": 3}, "`encode` must be a list, not 3"),
        ({}, {"encode": {"size": "skip"}}, "`encode` must be a list, not {'size'"),
        ({}, {"encode": "fourier"}, "where KIND is auto, binary"),
        ({}, {"encode": "threshold:nan"}, "T must be a finite number"),
        ({}, {"encode": "thermometer:0"}, "K must be an integer from 1 to 1,024"),
        ({}, {"encode": "thermometer:2.5"}, "not '2.5'; .* one fixed level is threshold:T"),
        ({}, {"encode": "thermometer:1,5,2,5"}, "rising levels, with decimal points"),
        ({}, {"encode": "thermometer:1,,2"}, "a level must be a finite number, not ''"),
        ({}, {"holdout": 1}, "K must be an integer from 2"),
        ({}, {"holdout": 61}, "holds out none of 60 rows"),
        ({}, {"test_labels": "y"}, "give `test` too"),
    ],
)
def test_bad_training(columns, options, message):
    with pytest.raises(InputError, match=message):
        fit(FRUIT | columns, **options)


def test_declared_categories_are_not_measurements():
    head = "@relation r\n@attribute c {1,2,3}\n@attribute y {a,b}\n@data\n"
    Path("data").write_text(head + "1,a\n2,b\n3,a\n")
    assert train_file("data", "hebb").network.encoding.columns == (OneHot([1, 2, 3]),)


def predicted(network, text, **options):
    Path("new").write_text(text)
    return predict_file(network, "new", **options)


def test_a_header_that_training_lacked_is_reported():
    columns = {"colour": COLOUR, "ripe": RIPE, "again": RIPE[::-1], "kind": KIND}
    network = train_file(write(columns, header=False), "hebb").network
    below = "red,yes,no\ngreen,no,no\n"
    result = predicted(network, "brown,maybe,soon\n" + below)
    assert len(result.outputs) == 2
    assert result.warnings == (
        "new, row 1: ['brown', 'maybe', 'soon'] is taken for a header, though training had none; "
        "give `header=True` if it is one, or `header=False` if it is data",
    )
    assert predicted(network, "colour,ripe,again\n" + below, header=True).warnings == ()
    assert len(predicted(network, "brown,maybe,soon\n" + below, header=False).outputs) == 3
    network = train_file(write(FRUIT, header=False), "hebb").network
    assert predicted(network, "size,colour,ripe\n5,red,no\n99,red,yes\n").warnings == ()


def test_a_training_row_that_is_taken_for_a_title_is_reported():
    rows = Path(write(FRUIT, header=False)).read_text()
    Path("data").write_text("unknown,,,\n" + rows)
    (warning,) = train_file("data", "hebb").warnings
    assert warning.startswith("data, row 1: 'unknown' is taken for a title")


def test_a_category_that_spells_a_number_matches_that_number():
    network = Network(
        [Layer([[1, 1, 1]], [0])], encoding=Encoding([OneHot(["1", "02.5", "Infinity"])])
    )
    assert network.encode([["1"], [2.5], ["Infinity"]]).tolist() == (2 * np.eye(3) - 1).tolist()


def test_a_first_row_of_unseen_categories_is_never_lost_silently():
    network = fit({"colour": COLOUR, "ripe": RIPE, "kind": KIND}).network
    below = "red,yes\ngreen,no\n"
    with pytest.raises(InputError, match="row 1, column 1: 'brown' could be a column's name"):
        predicted(network, "brown,maybe\n" + below)
    assert len(predicted(network, "brown,maybe\n" + below, header=False).outputs) == 3
    assert len(predicted(network, "brown,maybe\n").outputs) == 1
    assert (
        "row 1: 'brown' is taken for a title" in predicted(network, "brown,\n" + below).warnings[0]
    )


def test_rows_without_a_label_are_predicted_and_not_scored():
    network = fit().network
    rows = ["150,red,yes,{}\n", "5,green,no,{}\n", "9,red,no,{}\n"]
    blank = predicted(network, "".join(row.format("?") for row in rows))
    assert (blank.accuracy, blank.labelled, blank.warnings) == (None, 0, ())
    first, _, last = blank.answers()
    other = next(name for name in network.classes if name != last)
    some = predicted(network, "".join(rows).format(first, "", other))
    assert (some.answers(), some.accuracy, some.labelled) == (blank.answers(), 0.5, 2)
    assert "row 2, column 4: the label is missing" in some.warnings[0]


def test_a_lone_row_may_end_in_a_missing_value():
    assert [each.column for each in predicted(fit().network, "5,red,\n").unseen] == [3]


@pytest.mark.parametrize(
    ("text", "sizes"),
    [
        ("size\n99,5\n4,25\n", [99.5, 4.25]),
        ("99,5\n4,25\n", [99.5, 4.25]),
        ("99\n4,5\n7\n", [99, 4.5, 7]),
        ("99,berry\n4,berry\n", [99, 4]),
        ('size\n99\n""\n4\n', [99, None, 4]),
    ],
)
@pytest.mark.filterwarnings("ignore:.*(missing value|decimal marks)")
def test_a_network_of_one_column(text, sizes):
    network = fit({"size": SIZE, "kind": KIND}).network
    Path("new").write_text(text)
    assert np.array_equal(read_inputs(network, "new"), network.encode([[size] for size in sizes]))


def test_a_label_file_with_the_index_of_pandas():
    Path("labels").write_text(",0\n" + "".join(f"{row},{kind}\n" for row, kind in enumerate(KIND)))
    inputs = {name: cells for name, cells in FRUIT.items() if name != "kind"}
    apart = fit(inputs, labels="labels")
    assert apart.confusion == fit().confusion


def test_full_width_letters_are_the_same_category():
    network = fit().network
    wide = "\uff52\uff45\uff44"
    assert np.array_equal(network.encode([[5, wide, "no"]]), network.encode([[5, "red", "no"]]))


@pytest.mark.parametrize("name", ["X", "...1", "No.", "patient_no", "rownames", "Unnamed: 0.1"])
def test_row_numbers_under_their_usual_names_are_skipped(name):
    assert encoder_of(range(1, ROWS + 1), name, holdout=2) == Skip()
    assert encoder_of(RNG.permutation(ROWS) * 7, name).kind == "thermometer"


def test_row_numbers_under_another_name_are_pointed_out():
    columns = {"patient": range(1, ROWS + 1), **FRUIT}
    assert fit(columns).notes == (
        "If column 1 ('patient') only numbers the rows, give `encode='1=skip'`",
    )
    assert fit(columns, encode="patient=auto").notes == ()


def test_numbers_among_many_placeholders_are_not_categories():
    cells = [size if row % 4 == 0 else "-" for row, size in enumerate(SIZE)]
    with pytest.raises(InputError, match=r"row 3, column 1 \('extra'\): '-' is not a number"):
        encoder_of(cells)


@pytest.mark.parametrize("place", [0, 3])
def test_labels_that_are_also_a_column_are_pointed_out(place):
    items = [(name, FRUIT[name]) for name in ("size", "colour", "ripe")]
    write({"truth": KIND}, "labels")
    assert fit(dict(items), labels="labels").notes == ()
    items.insert(place, ("kind", KIND))
    assert fit(dict(items), labels="labels").notes == (
        f"The labels are also an input, in column {place + 1} ('kind'); "
        f"give `label={place + 1}` to leave it out",
    )
    assert fit(dict(items), labels="labels", label=place + 1).network.layers == fit().network.layers


def test_a_row_of_totals_is_named_before_a_rare_class():
    write({"size": [*SIZE, SIZE.sum()], "kind": [*changed(KIND, 2, "nut"), ROWS]})
    assert train_file("data", epochs=1).notes == (
        "Only one row has the class 60: data, row 62, column 2 ('kind'); "
        "remove the row if it holds totals, units or a note",
    )


def test_a_label_in_place_of_a_skipped_column_is_not_passed_over():
    network = fit({"id": range(ROWS), "size": SIZE, "kind": (SIZE > 70) * 1}).network
    write({"size": SIZE, "kind": (SIZE > 70) * 1}, header=False)
    assert "taken to include 'id', which training" in predict_file(network, "data").warnings[0]
    write({"id": range(ROWS), "size": SIZE, "kind": (SIZE > 70) * 1}, header=False)
    assert predict_file(network, "data").warnings == ()


def test_an_empty_row_that_shifts_the_answers_is_reported():
    network = fit().network
    Path("new").write_text("size,colour,ripe\n5,red,no\n,,\n,,\n")
    assert predict_file(network, "new").warnings == ()
    Path("new").write_text("size,colour,ripe\n5,red,no\n,,\n90,red,no\n")
    assert predict_file(network, "new").warnings == (
        "new, row 3: a row of empty cells is skipped, so has no answer; "
        "write ? in one of them if it is a sample",
    )


def test_a_label_in_front_is_never_taken_for_a_pixel_silently():
    network = Network([Layer([[1, -1, 1]], [0])], encoding=Encoding([Threshold(70)] * 3))
    pixels = {"p1": SIZE, "p2": SIZE[::-1], "p3": [0] * ROWS}
    columns = {"label": (SIZE > 70) * 1, **pixels}
    with pytest.raises(InputError, match=r"column 1 \('label'\), by its name, or column 4 "):
        predict_file(network, write(columns))
    assert predict_file(network, write(columns, header=False)).warnings == (
        "data: column 4 is taken for the label, though it is always 0; "
        "if that is wrong, name the label's column with `label`",
    )
    result = predict_file(network, "data", label=1)
    expected = plain_predict(network, np.column_stack(list(pixels.values())) >= 70)
    assert (result.outputs.tolist(), result.warnings) == (expected.tolist(), ())
    write({"label": columns["label"]}, "labels")
    write(columns | {"p3": [0, 99] * 30}, header=False)
    assert "though 99 is no class" in predict_file(network, "data", labels="labels").warnings[0]
