import csv
import gzip
import io
import itertools
import random
from contextlib import suppress
from decimal import Decimal, localcontext

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from threshnet.sim import InputError
from threshnet.sim.errors import arguments_as_flags
from threshnet.sim.tables.cells import Notation
from threshnet.sim.tables.readers import open_table, splitting

from .reading import cells_of, read, refusal, saved, write

pytestmark = pytest.mark.usefixtures("each_parser")

_random = random.Random(1)
WORDS = ["red", "dark blue", "café", "a,b", "c;d", 'say "x"']
SAMPLES = {
    "bits": [[_random.randrange(2) for _ in range(5)] for _ in range(20)],
    "reals": [[*(_random.gauss(0, 9) for _ in range(3)), "MR"[row % 2]] for row in range(20)],
    "words": [[*_random.choices("xob", k=4), _random.choice(["won", "lost"])] for _ in range(40)],
    "mixed": [
        [row / 4, _random.choice(WORDS), "" if row % 5 == 0 else row, ["no", "yes"][row % 2]]
        for row in range(30)
    ],
    "pairs": [[row / 8, ["no", "yes"][row % 2]] for row in range(20)],
}
ENCODINGS = ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]


@settings(max_examples=80)
@given(st.randoms(use_true_random=True))
def test_every_way_of_saving_gives_the_same_cells(draw):
    case, separator = draw.choice([str, str.upper, str.title]), draw.choice(",;\t| ")
    rows = SAMPLES[draw.choice(list(SAMPLES))]
    rows = [[case(cell) if isinstance(cell, str) else cell for cell in row] for row in rows]
    width, mark, missing = len(rows[0]), draw.choice(".,"), draw.choice(["", "?", "NA", "nan"])
    names = draw.choice([None, [case(f"größe {column}") for column in range(width)]])
    spaced = separator == " "
    quoting = draw.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    joint = draw.choice(["{}", "{} ", " {} "]).format(separator)
    trailing = draw.choice(["", separator])

    def line(cells):
        texts = []
        for cell in cells:
            text = str(cell).replace(".", mark) or missing or "?" * spaced
            buffer = io.StringIO()
            csv.writer(buffer, delimiter=separator, quoting=quoting).writerow([text])
            texts.append(buffer.getvalue()[:-2])
        return joint.join(texts) + trailing

    blank = draw.choice([[], [""], ["  "], [separator * (width - 1)]])
    title = draw.choice(
        [[], ["Survey"], ["# made by a script", "# yesterday"], ["Survey", "Spring"]]
    )
    padding = draw.choice(["", separator * (width - 1)])
    lines = [*(text + padding for text in title), *blank, *([line(names)] if names else [])]
    lines += [*map(line, rows[:7]), *blank, *map(line, rows[7:]), *blank]
    if not spaced and draw.random() < 0.2:
        lines.insert(0, f"sep={separator}")
    end = draw.choice(["\n", "\r\n", "\r", "\r\r\n"])
    content = (end.join(lines) + draw.choice(["", end])).encode(draw.choice(ENCODINGS))
    table, cells = read(draw.choice([bytes, gzip.compress])(content))
    assert (table.names, cells) == (names, rows), "\n".join(lines[:6])


BODY = "1,2.5,no\n0,3.5,yes\n1,0.5,no\n0,1.5,yes\n"
NAMES = ["a", "b", "y"]


@pytest.mark.parametrize(
    ("top", "names"),
    [
        ("Survey, 2024\na,b,y\n", NAMES),
        ("2024\na,b,y\n", NAMES),
        ("Survey, 2024\n", None),
        ("One, two, three, four\na,b,y\n", NAMES),
        ("Survey, spring, north\n\na,b,y\n", NAMES),
        ("Date,2024-05-01,\nRuns,3,\n,,\na,b,y\n", NAMES),
        ("# a,b,y\n", NAMES),
        ("a,b,y\n# measured\n", NAMES),
        ('a,"b\n(cm)",y\n', ["a", "b (cm)", "y"]),
        ("0,1,2\n", ["0", "1", "2"]),
        ("size,2019,y\n", ["size", "2019", "y"]),
        ("a,NA,\n", ["a", "NA", ""]),
    ],
)
def test_what_stands_above_the_data(top, names):
    table, cells = read(top + BODY)
    assert (table.names, cells) == (names, read(BODY)[1])
    table, again = read(top + BODY, known=names or NAMES, known_values=["no", "yes"])
    assert (table.names, again) == (names, cells)


@pytest.mark.parametrize(
    ("content", "names", "cells"),
    [
        ("1,,\n1,2,a\n3,4,b\n", None, [[1, "", ""], [1, 2, "a"], [3, 4, "b"]]),
        ("1 ,2 ,3\n4 ,5 ,6\n", None, [[1, 2, 3], [4, 5, 6]]),
        ("#DIV/0!,1,1\n\uff15,2,2\n", None, [["#DIV/0!", 1, 1], [5, 2, 2]]),
        (",0,1\n0,5,6\n1,7,8\n", ["", "0", "1"], [[0, 5, 6], [1, 7, 8]]),
        ("0,1\n" + "0.5,1.5\n" * 4, ["0", "1"], [[0.5, 1.5]] * 4),
        ("1,2,3\n4,5,6\n", None, [[1, 2, 3], [4, 5, 6]]),
        (",,\n,,a,b\n,,1,2\n", ["a", "b"], [[1, 2]]),
        ("'a','b'\n'1','x y'\n", ["a", "b"], [[1, "x y"]]),
        ("  1   2\t3\n 10  20 30\n", None, [[1, 2, 3], [10, 20, 30]]),
        ("1.234,5;\N{MINUS SIGN}2,5\n1 000,25;1,234\n", None, [[1234.5, -2.5], [1000.25, 1.234]]),
        ('"1,234.5",1.234\n"1,000,000",inf\n', None, [[1234.5, 1.234], [1e6, np.inf]]),
        (
            "1,None,true\n2,10.100.100.100,1_0\n\x1a",
            None,
            [[1, "None", "true"], [2, "10.100.100.100", "1_0"]],
        ),
        (b"1,\x81\n2,\x8d\n", None, [[1, "\x81"], [2, "\x8d"]]),
        (saved(np.savetxt, [[0.1, 2]], header="a b"), ["a", "b"], [[0.1, 2]]),
    ],
)
def test_small_files(content, names, cells):
    table, found = read(content)
    assert (table.names, found) == (names, cells)


@pytest.mark.parametrize("content", [",a,y\n0,5,1\n1,6,0\n", '"a" "y"\n"1" 5 1\n"2" 6 0\n'])
def test_the_row_labels_of_pandas_and_r(content):
    table, cells = read(content)
    assert (table.has_index, table.names, len(cells)) == (True, ["", "a", "y"], 2)
    assert not read("a,b,y\n" + BODY)[0].has_index


def test_a_doubtful_header_is_settled_by_the_user_or_the_network():
    content = "sky,wind\nsun,calm\nrain,gale\n"
    assert refusal(content) == (
        "data, row 1, column 1: 'sky' could be a column's name or a value; "
        "say which with `header=True` or `header=False`"
    )
    for hints in [{"header": True}, {"known": ["Wind", "Sky"]}]:
        assert read(content, **hints)[0].names == ["sky", "wind"]
    for hints in [{"header": False}, {"known_values": ["sky", "wind"]}]:
        assert len(read(content, **hints)[1]) == 3


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("column", range(3))
def test_quoted_line_breaks_wherever_a_block_ends(monkeypatch, separator, column):
    monkeypatch.setattr(splitting, "BLOCK_CELLS", 2)
    notes = ["one\ntwo", "a, b\n\n\n\n# c\nd", 'say "x"\nagain', "plain"]
    rows = [[row, row / 4] for row in range(24)]
    for index, row in enumerate(rows):
        row.insert(column, notes[index % 4])
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=separator).writerows([NAMES, *rows])
    table, cells = read(buffer.getvalue())
    assert (table.names, cells) == (NAMES, rows)
    below = buffer.getvalue().count("\n") + 1
    assert refusal(buffer.getvalue() + "7\n").startswith(f"data, row {below}: ")


@pytest.mark.parametrize(
    ("content", "column"),
    [
        ('0.5,"1,234"\n1.5,987\n', [1234, 987]),
        ("1\t1,234\n2\t1,000,000\n", [1234, 1e6]),
        ("1;1,234\n2;1,000,000\n", [1234, 1e6]),
        ("1;1.234\n2;2.000,5\n", [1234, 2000.5]),
    ],
)
def test_thousands_separators_that_the_file_proves(content, column):
    assert [row[1] for row in read(content)[1]] == column


@pytest.mark.parametrize("content", ['1,"1,234"\n2,987\n', '0.5,"1,234"\n1.5,1.233\n'])
def test_thousands_separators_that_it_does_not(content):
    assert refusal(content).startswith("data, row 1, column 2: '1,234' could be")


def test_comments_above_and_among_the_rows():
    table, cells = read("# a, note\n" * 300 + "a,b,y\n" + (BODY + "#\n# more, text\n") * 2)
    assert (table.names, cells) == (NAMES, read(BODY * 2)[1])


def test_r_names_its_rows_freely():
    table, cells = read('"a" "y"\n"17" 5 1\n"Fiat 128" 6 0\n')
    assert (table.names, cells) == (["", "a", "y"], [[17, 5, 1], ["Fiat 128", 6, 0]])


def test_years_above_numbers_are_never_taken_for_data():
    body = "".join(f"{row}.5,{row}.25\n" for row in range(6))
    assert refusal("2019,2020\n" + body).startswith("data, row 1, column 1: '2019' could be")
    assert read("2020,2019\n" + body, known=["2019", "2020", "y"])[0].names == ["2020", "2019"]
    indexed = "".join(f"{row},{row}.5,1.5\n" for row in range(6))
    assert read(",2019,2020\n" + indexed)[0].has_index


def test_the_reading_is_described():
    content = gzip.compress("Title\na;b\n1,5;2\n2,5;3\n".encode("utf-16"))
    assert read(content)[0].reading == (
        "CSV, gzipped, UTF-16LE, parted by semicolons, decimal commas, a header, "
        "1 title row skipped"
    )


def test_numbers_that_are_names_keep_their_spellings():
    ids = ["007", "7", "1e5", "100000", "9007199254740993001", "9007199254740993002", "x", "7"]
    with open_table(write("".join(f"1,{name}\n" for name in [*ids, "?"]))) as table:
        texts, places = next(table.blocks).spellings(1)
    assert [texts[place] for place in places] == [*ids, ""]
    assert len(texts) == 8


@pytest.mark.parametrize("odd", [[], ["-0", ".5", "5.", "1e999", "0e99999"]])
def test_numbers_are_rounded_as_python_rounds_them(odd):
    rng = np.random.default_rng(2)
    reals = (rng.standard_normal(1500) * 10.0 ** rng.integers(-320, 305, 1500)).tolist()
    reals += rng.standard_normal(1500).tolist()
    texts = [format(real, form) for real in reals for form in ("", ".6g", ".18e", "+.25E")]
    with localcontext(prec=1200):
        for real in reals[::3]:
            tie = (Decimal(real) + Decimal(np.nextafter(real, np.inf))) / 2
            texts += [f"{tie:.{digits}e}" for digits in (17, 22, 30, 80)]
    texts += [str(2**power + step) for power in (53, 63, 64, 80) for step in (*range(9), 1025)]
    texts = [text if odd else text.lstrip("+") for text in texts] + odd
    with open_table(write("\n".join(texts))) as table:
        values = np.concatenate([block.values[:, 0] for block in table.blocks])
    assert values.tobytes() == np.array([float(text) for text in texts]).tobytes()


def test_blocks_and_row_numbers_carry_on_through_a_long_file(monkeypatch):
    monkeypatch.setattr(splitting, "BLOCK_CELLS", 3000)
    content = "n,word\n" + "".join(f"{row},word{row % 999}\r\n\r\n" for row in range(12_000))
    with open_table(write(content)) as table:
        assert [row for block in table.blocks for row in block.rows] == list(range(2, 24_002, 2))
    assert read(content)[1] == [[row, f"word{row % 999}"] for row in range(12_000)]


EVEN = "give every row the same columns"
SEPARATORS = "save the numbers with decimal points and no thousands separators"
STRAY = "the cell runs over several lines; look for a stray quotation mark"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b\n\n", ": there are no rows of data; give one sample to a row"),
        (BODY + "1,2\n" + BODY, f", row 5: the table has 3 columns, but this row has 2; {EVEN}"),
        ("1,2\n" + BODY, f", row 1: the table has 3 columns, but this row has 2; {EVEN}"),
        ("a,b\n" + BODY, f", row 1: the table has 3 columns, but this row has 2; {EVEN}"),
        ("a;b\n1;2\nIn all: 1", f", row 3: the table has 2 columns, but this row has 1; {EVEN}"),
        ("a,b,c,d\n" + BODY, f", row 1: the table has 3 columns, but this row has 4; {EVEN}"),
        (
            BODY + "1,2,no,x\n" + BODY,
            f", row 5, column 4: 'x' lies outside the table's 3 columns; {EVEN}",
        ),
        (BODY + '1,2,"no\n' + BODY, f", row 5, column 3: {STRAY}"),
        (BODY + '1,2,"no\n1,2,no"\n', f", row 5, column 3: {STRAY}"),
        (BODY + '1,2,"no', f", row 5, column 3: {STRAY}"),
        ("1\t2\n3\t1,234\n", f", row 2, column 2: '1,234' could be 1.234 or 1234; {SEPARATORS}"),
        ("0,5;2\n3;1.234\n", f", row 2, column 2: '1.234' could be 1.234 or 1234; {SEPARATORS}"),
        ("1;987\n0;1.234\n", f", row 2, column 2: '1.234' could be 1.234 or 1234; {SEPARATORS}"),
        (
            "a,b,y\nm,kg,-\n" + BODY,
            ", row 2, column 1: 'm' is in a second row of names or units; "
            "keep one row of names above the data",
        ),
        (BODY.encode("utf-16")[:-1], ": the UTF-16LE text is damaged or cut short; save it again"),
    ],
    ids=range(15),
)
def test_refusals(content, message):
    assert refusal(content) == "data" + message


@pytest.mark.parametrize(
    ("name", "titles"),
    [("tic-tac-toe.data", 0), ("agaricus-lepiota.data", 1), ("sonar.csv", 0)],
)
def test_public_tables_equal_the_csv_modules(public_data, name, titles):
    path = public_data / "datasets" / name
    rows = list(csv.reader(path.read_text().splitlines()))
    expected = [
        [float(cell) if cell[0].isdigit() else cell.strip("?") for cell in row]
        for row in rows[titles:]
    ]
    with open_table(path) as table:
        assert (table.names, cells_of(table)) == (rows[0] if titles else None, expected)


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("rows", ["red,u,no\nblue,v,yes\n", "1,2.5,no\n0,3.5,yes\n"])
@pytest.mark.parametrize("index", [False, True])
def test_joined_files_with_a_header_each_are_refused(mark, rows, index):
    lines = ["colour,size,ripe", *(rows * 10).split()]
    if index:
        lines = [f"{number or ''},{line}" for number, line in enumerate(lines)]
    assert refusal((mark + "\n".join(lines) + "\n") * 2) == (
        "data, row 22: the header is repeated; "
        "remove this row, or give `header=False` if both are data"
    )


@pytest.mark.parametrize("cell", ["-0", "nan", "+nan", "1_0", "1,", "1,5", "1];[2", '"1', "true"])
@pytest.mark.parametrize("number", ["2.5", "2,5"])
def test_an_odd_cell_means_the_same_in_any_run(monkeypatch, cell, number):
    def last_row(content):
        with suppress(InputError):
            return repr(read(content)[1][-1])

    content = f"1;{number}\n" * 9 + f"3;{cell}\n"
    in_the_first_run = last_row(content)
    monkeypatch.setattr(splitting, "BLOCK_CELLS", 1)
    assert last_row(content) == in_the_first_run


@pytest.mark.parametrize("mark", [".", ",", ""])
def test_cells_that_look_like_numbers_are_judged_as_plain_number_judges_them(mark):
    notation = Notation(lambda *_: "", mark, grouped=[0])
    for characters in itertools.product("01.,-+e ", repeat=4):
        cell = "".join(characters)
        found = notation.block_of_lines([1], [cell])
        expected = notation.block(np.zeros((1, 1), int), [1], [cell])
        assert repr(found.value(0, 0)) == repr(expected.value(0, 0)), cell


@pytest.mark.parametrize("rows_above", [1, 20_000])
@pytest.mark.parametrize("length", [400, 401])
def test_a_number_of_over_400_characters_is_a_word_wherever_it_stands(rows_above, length):
    cell = "0." + "5" * (length - 2)
    with open_table(write("1,2\n" * rows_above + f"1,{cell}\n"), header=False) as table:
        assert list(table.blocks)[-1].value(-1, 1) == (cell if length > 400 else float(cell))


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_first_accent_may_come_late(pack, encoding):
    with open_table(write(pack(("1,tea\n" * 30_000 + "2,thé\n").encode(encoding)))) as table:
        assert list(table.blocks)[-1].value(-1, 1) == "thé"


def test_joined_files_may_differ_in_encoding():
    text = "1,café\n2,„Gruß“\n"
    assert read(text.encode() + text.encode("cp1252"))[1] == read(text * 2)[1]


def test_a_character_may_lie_across_the_end_of_the_sample():
    for shift in range(4):
        content = "1," + "x" * shift + "y\n" + "2,a\N{GRINNING FACE}\n" * 500 + "3,b\n" * 999
        assert read(content.encode("utf-16"))[1] == read(content)[1]


def test_joined_files_lose_their_byte_order_marks():
    assert read("\ufeffred,1\nblue,0\n" * 3)[1] == [["red", 1], ["blue", 0]] * 3


@pytest.mark.parametrize("separator", [",", " "])
def test_pandas_may_write_no_cell_above_its_index(separator):
    table, cells = read("a,b,y\n0,5,2.5,no\n1,7,3.5,yes\n2,6,1.5,no\n".replace(",", separator))
    assert (table.names, table.has_index, len(cells)) == (["", "a", "b", "y"], True, 3)


def test_points_between_tabs_may_part_thousands():
    assert refusal("851\tno\n1.147\tyes\n") == (
        f"data, row 2, column 1: '1.147' could be 1.147 or 1147; {SEPARATORS}"
    )
    assert read("851\tno\n1.147\tyes\n2.5\tno\n")[1][1] == [1.147, "yes"]
    assert read("0\tno\n1.147\tyes\n")[1][1] == [1.147, "yes"]


def test_the_command_line_is_told_of_flags():
    with arguments_as_flags():
        assert refusal("sky,wind\nsun,calm\nrain,gale\n").endswith("with --header or --no-header")


@pytest.mark.parametrize("cells", [[""], [" "], ["1", "null"], ["1", "true"], ["1", "[2]"]])
def test_what_json_would_take_among_numbers_stays_a_word(cells):
    block = Notation(lambda *_: "").block_of_lines([1], ["\0".join(cells)])
    assert block.value(0, len(cells) - 1) == {" ": "", "null": ""}.get(cells[-1], cells[-1])
