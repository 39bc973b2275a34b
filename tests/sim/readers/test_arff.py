import gzip
import io

import pytest
from scipy.io import arff

from .reading import read, refusal

pytestmark = pytest.mark.usefixtures("each_parser")

HEAD = """% Shapes
@RELATION shapes

@ATTRIBUTE 'side length' NUMERIC
@attribute corners\tinteger
@attribute colour {red,'dark blue',NA}
@DATA
"""
DENSE = HEAD + "1.5,3,red\n0,?,'dark blue'\n-2e-3,0,NA\n0,0,red\n7,4,?\n"
SPARSE = HEAD + "{0 1.5, 1 3}\n{1 ?, 2 'dark blue'}\n{0 -2e-3,2 NA}\n{}\n{0 7, 1 4, 2 ?}\n"


@pytest.mark.parametrize(
    "content",
    [
        DENSE,
        SPARSE,
        DENSE.replace("'", '"'),
        DENSE.replace(",", " , ").replace("\n", "\r\n\r\n"),
        DENSE.replace("\n", " % it's a comment\n%\n"),
        DENSE.replace(",", "\t"),
        DENSE.replace("colour {", "colour{"),
        gzip.compress(SPARSE.encode("utf-16")),
    ],
    ids=range(8),
)
def test_cells_equal_scipys(content):
    records, meta = arff.loadarff(io.StringIO(DENSE.replace("'dark blue'", "dark blue")))
    expected = [
        [
            cell.decode().strip("?") if isinstance(cell, bytes) else cell if cell == cell else ""
            for cell in record
        ]
        for record in records.tolist()
    ]
    table, cells = read(content)
    assert (table.names, cells) == (meta.names(), expected)
    assert table.categories == {2: list(meta["colour"][1])}


def test_strings_keep_what_is_quoted():
    content = "@relation r\n@attribute s string\n@attribute d date 'yyyy'\n@data\n"
    assert read(content + r"'it\'s 5%, {a}','1-2' % no")[1] == [["it's 5%, {a}", "1-2"]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (HEAD, ": there are no rows of data"),
        (HEAD + "1,2\n", ", row 8: the table has 3 columns, but this row has 2"),
        (HEAD + "1,two,red\n", ", row 8, column 2 ('corners'): 'two' is not a number"),
        (HEAD + "1,2,'red\n", ", row 8: value 3 has a stray quotation mark"),
        (HEAD + "1,2,red,{5}\n", ", row 8: the row has a weight"),
        (HEAD + "{0 1}, {5}\n", ", row 8: cannot read '0 1}, {5'"),
        (HEAD + "{0 1, 3 1}\n", ", row 8: cannot read ' 3 1'"),
        (HEAD + "{0 1, 0 2}\n", ", row 8: cannot read ' 0 2'"),
        (HEAD.replace("integer", "relational"), ", row 5: 'corners' has the type 'relational'"),
        (DENSE.replace("@DATA", ""), ", row 8: '1.5,3,red' is no declaration"),
    ],
    ids=range(10),
)
def test_refusals(content, message):
    assert refusal(content).partition(";")[0] == "data" + message
