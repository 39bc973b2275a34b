import datetime
import gzip
import random
import sys
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from threshnet.sim import InputError, MissingToolError, predict_file, train_file
from threshnet.sim.tables.readers import parquet

from .reading import read, refusal, saved, write
from .test_bad_bytes import mutated

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "mass": np.where(RNG.random(30) < 0.1, np.nan, RNG.uniform(1, 9, 30).round(3)),
        "2024": RNG.integers(0, 9, 30),
        "share": [f"{value}%" for value in RNG.integers(1, 99, 30)],
        "site": pd.Categorical(RNG.choice(["café", 'a, "b"', None], 30)),
        "day": pd.to_datetime(RNG.choice(["2024-05-01", "2024-05-02"], 30)),
        "digits": RNG.choice(["007", "1.5", "12"], 30),
        "ripe": RNG.random(30) < 0.5,
    }
)
SAVERS = {
    "XLSX": lambda file: FRAME.to_excel(file, index=False, engine="openpyxl"),
    "ODS": lambda file: FRAME.to_excel(file, index=False, engine="odf"),
    "Parquet": lambda file: FRAME.to_parquet(file),
}


def workbook(*sheets, change=lambda book: None):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for number, rows in enumerate(sheets):
        sheet = book.create_sheet(f"s{number}")
        for row in rows:
            sheet.append(row)
    change(book)
    return saved(book.save)


def columns(**cells):
    return saved(lambda file: pq.write_table(pa.table(cells), file, row_group_size=2))


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("form", SAVERS)
def test_the_network_is_that_of_the_csv_file(monkeypatch, form, pack):
    monkeypatch.setattr(parquet, "BLOCK_CELLS", 100)
    FRAME.to_csv("plain", index=False)
    expected = train_file("plain", "hebb")
    fit = train_file(write(pack(saved(SAVERS[form]))), "hebb")
    assert (fit.network, fit.notes, fit.warnings) == (expected.network, (), ())
    assert fit.reading.startswith(form)
    assert predict_file(fit.network, "data").accuracy == expected.confusion["train"].accuracy


def test_a_sheet_has_titles_and_margins_and_its_own_row_numbers():
    rows = [[], ["Survey"], [], [None, "size\n(cm)", 2024, "y"]]
    rows += [[None, row + 0.125, row, "no\nway" if row % 2 else "yes"] for row in range(6)]
    table, cells = read(workbook(rows))
    assert (table.names, cells[1]) == (["size (cm)", "2024", "y"], [1.125, 1, "no way"])
    assert table.reading == "XLSX, sheet 's0', a header, 1 title row skipped"
    with pytest.raises(InputError, match=r"data, row 11, column 1 \('size \(cm\)'\): 'tall' is"):
        train_file(write(workbook([*rows, [None, "tall", 1, "yes"]])))


@pytest.mark.filterwarnings("error")
def test_the_cells_of_a_sheet():
    def as_percent(book):
        book["s0"]["A1"].number_format = "0%"

    moment = datetime.datetime(2024, 5, 1, 3, 4)
    row = [0.47, 1.234, "2,5", "3,5", " 7 ", "#DIV/0!", None, True, moment, moment.time(), "a;b"]
    assert read(workbook([row], change=as_percent), header=False)[1] == [
        [0.47, 1.234, 2.5, 3.5, 7, "", "", "True", "2024-05-01 03:04:00", "03:04:00", "a;b"]
    ]


def test_a_column_of_formulas_without_results_is_called_empty():
    rows = [["a", "b", "y"], *([row % 3, f"=A{row}*2", row % 2] for row in range(2, 9))]
    assert train_file(write(workbook(rows)), "hebb").notes == ("Skipped as empty: column 2 ('b')",)


def test_the_first_sheet_with_something_to_show_is_read():
    def hide(book):
        book["s0"].sheet_state, book.active = "hidden", 1

    table, cells = read(workbook([[1, 2]], [], [[3, 4]], [], change=hide))
    assert (cells, table.warnings) == ([[3, 4]], [])
    assert read(workbook([[1, 2]], [[3, 4]]))[0].warnings == [
        "data: the sheet 's0' is read, and not 's1'; to read another sheet, move it to the front"
    ]
    notes = workbook([["About this file"], ["See the next sheet"]], [[3, 4]])
    assert refusal(notes).startswith("data, sheet 's0', row 1, column 1: ")
    assert refusal(workbook([])).startswith("data: there are no rows of data")


@pytest.mark.parametrize(("rows", "corner"), [([[1]], "XFD1048576"), ([], "Z1000000")])
def test_a_stray_cell_far_away_is_refused(rows, corner):
    content = workbook(rows, change=lambda book: book["s0"].__setitem__(corner, 1))
    assert refusal(content).startswith("data: a sheet spans over 16,777,216 cells")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (pa.array([0.1, None, np.nan], pa.float32()), [0.1, "", ""]),
        (pa.array(np.array([0.5, -2, np.inf], np.float16)), [0.5, -2, np.inf]),
        ([Decimal("1.234"), None, Decimal("-0.000000001")], [1.234, "", -1e-9]),
        (pa.array(["b", None, "5"]).dictionary_encode(), ["b", "", 5]),
        (pa.array(["1,234.5", "1,234", "a\nb"], pa.large_string()), [1234.5, 1234, "a\nb"]),
        (pa.nulls(3), ["", "", ""]),
        ([True, None, False], ["True", "", "False"]),
        ([b"a", None, b"\xff\0"], ["a", "", r"\xff\x00"]),
        (
            pa.array([0, None, 1001], pa.timestamp("ns")),
            ["1970-01-01", "", "1970-01-01 00:00:00.000001"],
        ),
        (pa.array([1, None, 60], pa.duration("s")), ["0:00:01", "", "0:01:00"]),
    ],
    ids=range(10),
)
def test_the_cells_of_a_parquet_column(cells, expected):
    assert read(columns(a=cells))[1] == [[cell] for cell in expected]


def test_the_index_of_pandas_is_never_the_label():
    frame = FRAME.sample(frac=1, random_state=0)
    assert read(saved(frame.to_parquet))[0].names == list(FRAME)
    table, cells = read(saved(frame.set_index("2024").to_parquet))
    assert table.names[:2] == ["2024", "mass"]
    assert [row[0] for row in cells] == frame["2024"].tolist()


def test_polars_and_long_labels():
    labels = [2**62 // 100 + row % 2 for row in range(6)]
    frame = pl.DataFrame({"x": pl.Series(list("ababab"), dtype=pl.Categorical), "y": labels})
    assert train_file(write(saved(frame.write_parquet)), "hebb").network.classes == (*labels[:2],)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([[1], [2], [3]], ", column 1 ('a'): holds values of type 'list<element: int64>'"),
        ([{"b": 1}], ", column 1 ('a'): holds values of type 'struct<b: int64>'"),
        (["a", "b", "c\0"], ", row 3: there is a NUL character (a zero byte)"),
        (["1", "2", "1,234"], ", row 3, column 1 ('a'): '1,234' could be 1.234 or 1234"),
        (pa.array([], pa.int8()), ": there are no rows of data"),
    ],
    ids=range(5),
)
def test_parquet_refusals(cells, message):
    assert refusal(columns(a=cells)).partition(";")[0] == f"data{message}"


@pytest.mark.parametrize("form", SAVERS)
def test_damaged_files_are_read_or_refused_in_one_line(form, capfd):
    content, draw, messages = saved(SAVERS[form]), random.Random(0), []
    assert "damaged or cut short" in refusal(content[:-30])
    for _ in range(60):
        try:
            read(mutated(content, draw))
        except InputError as error:
            messages.append(str(error))
    assert len(messages) > 10
    assert "\n" not in "".join(messages) + capfd.readouterr().err


@pytest.mark.parametrize(("form", "module"), [("ODS", "python_calamine"), ("Parquet", "pyarrow")])
def test_a_missing_extra_is_named(monkeypatch, form, module):
    Path("data").write_bytes(saved(SAVERS[form]))
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(MissingToolError, match=r"pip install 'threshnet\[tables\]'"):
        train_file("data")
