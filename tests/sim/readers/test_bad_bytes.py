"""Foreign, oversized and damaged files, and pipes."""

import gzip
import io
import lzma
import os
import pickle
import random
import struct
import tracemalloc
import zipfile

import numpy as np
import pytest

from threshnet.sim import InputError
from threshnet.sim.tables import table
from threshnet.sim.tables.readers import open_table, streams

from .reading import PARSERS, cells_of, read, refusal, saved, use_parser, write
from .test_arff import DENSE, SPARSE
from .test_arrays import IMAGES, idx

CSV = 'Title\na,b,y\n1,-2.5e3,"x, y"\n\n0,?,no\n1,0.125,"""x"""\n7,8,no\n'
SEEDS = {
    "csv": CSV.encode(),
    "semicolons": CSV.replace(",", " ; ").replace(".", ",").encode(),
    "spaces": CSV.replace(",", " ").encode(),
    "numbers": b'1,2.5,"3"\n4,5e1,6\n7,.5,"-9"\n',
    "decimal commas": b"1;2,5;3\n4;5,25;6\n7;0,5;-9\n",
    "utf-16": CSV.replace(",", "\t").encode("utf-16"),
    "gzip": gzip.compress(CSV.encode(), mtime=0),
    "arff": DENSE.encode(),
    "sparse": SPARSE.encode(),
    "idx": idx(IMAGES[:2], ">f4"),
    "npy": saved(np.save, IMAGES[:2].astype("U3", "F")),
    "npz": saved(np.savez_compressed, x=IMAGES[:2], y=["a", "b"]),
}


def zipped(name, content, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        archive.writestr(name, content)
    return buffer.getvalue()


def npy_header(shape):
    header = {"descr": "|i1", "fortran_order": False, "shape": shape}
    return saved(np.lib.format.write_array_header_1_0, header)


def mutated(content, draw):
    data = bytearray(content)
    for _ in range(draw.randint(1, 3)):
        start = draw.randrange(len(data))
        new = draw.choice([draw.randbytes(1), bytes([draw.choice(b"\"',;\t\n .e-#{}0")]), b""])
        data[start : start + draw.choice([0, 1, 1, 1, 4])] = new
    return bytes(data)


def outcome(content, **hints):
    try:
        with open_table(write(content), **hints) as found:
            blocks = list(found.blocks)
    except InputError as error:
        assert "\n" not in str(error)  # noqa: PT017
        return str(error)
    assert blocks
    return [
        (number, repr(block.value(row, column)), texts[places[row]])
        for block in blocks
        for column in range(found.width)
        for texts, places in [block.spellings(column)]
        for row, number in enumerate(block.rows)
    ]


@pytest.mark.parametrize("form", SEEDS)
def test_mutated_bytes_are_read_or_refused_alike_by_every_parser(monkeypatch, form):
    draw, refused = random.Random(form), 0
    for _ in range(150):
        content, results = mutated(SEEDS[form], draw), []
        for parser in PARSERS:
            with monkeypatch.context() as patch:
                use_parser(patch, parser)
                results.append(outcome(content))
        assert results[0] == results[1] == results[2], content
        refused += isinstance(results[0], str)
    assert refused > 10


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (zipped("xl/workbook.xml", ""), "the file is damaged or cut short"),
        (zipped("a.csv", CSV), "a zip file with no arrays"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", "the file is damaged or cut short"),
        (b"PAR1\x15\x04", "the file is damaged or cut short"),
        (pickle.dumps([[1]]), "a pickle, which could run code and is never read"),
        (lzma.compress(b"1,2", preset=0), "an archive, or compressed otherwise than by gzip"),
        (b'[{"a": 1, "b": 2}]', "JSON, not a table"),
        (b"<!DOCTYPE html>", "HTML or XML, not a table"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)), "not a table in a known format"),
        (b"# a, b\n" * 20_000 + b"1,2", "the first 128 KiB hold only comments or blank lines"),
    ],
    ids=range(10),
)
def test_foreign_files_are_named(content, message):
    assert refusal(content).partition(";")[0] == f"data: {message}"


@pytest.mark.parametrize("row", [1, 2, 50_000])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_the_row_of_a_nul_is_named(row, encoding):
    content = "1,north\r\n" * (row - 1) + "2,south\0\r\n" + "3,east\r\n" * 9
    assert refusal(content.encode(encoding)) == (
        f"data, row {row}: there is a NUL character (a zero byte); remove it"
    )


WIDE_ARFF = "@relation r\n" + "@attribute a real\n" * 12_000 + "@data\n"
HUGE = {
    "idx": (lambda: b"\0\0\x08\x03" + b"\xff" * 12, "needs more than the 0 bytes there are"),
    "gzipped idx": (
        lambda: gzip.compress(struct.pack(">3I", 0x802, 10**7, 784)),
        "needs more than the file may unpack to",
    ),
    "npy": (lambda: npy_header((10**12, 9)), "needs more than the 0 bytes there are"),
    "npy header": (lambda: b"\x93NUMPY\x02\0\xff\xff\xff\xff{", "damaged or cut short"),
    "npz": (lambda: zipped("x.npy", npy_header((10**6, 9))), "needs more than the 0 bytes"),
    "zip bomb": (lambda: zipped("x.npy", bytes(1 << 22)), "unpacks to over"),
    "bzip2": (lambda: zipped("x.npy", "", zipfile.ZIP_BZIP2), "an unusual compression"),
    "gzip bomb": (lambda: gzip.compress(b"1\n" + (b" " * 999 + b"\n") * 4000), "unpacks to over"),
    "blank lines": (lambda: b"1\n" + b"\n" * 300_000, "more than 200,000 rows"),
    "endless line": (lambda: b"1" * (1 << 22), "a line is over"),
    "columns": (lambda: b"," * (1 << 20) + b",,1", "more than 1,048,577 columns"),
    "sparse": (lambda: WIDE_ARFF + "{}\n" * 100_000, "the sparse rows stand for over"),
}


@pytest.mark.parametrize("kind", HUGE)
def test_huge_files_are_refused_in_little_memory(monkeypatch, kind):
    monkeypatch.setattr(streams, "MAX_UNPACKED_BYTES", 1 << 20)
    monkeypatch.setattr(streams, "MAX_LINE_BYTES", 1 << 21)
    monkeypatch.setattr(table, "MAX_ROWS", 200_000)
    make, message = HUGE[kind]
    content = make()
    tracemalloc.start()
    found = refusal(content)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert message in found
    assert peak < 1 << 25


@pytest.mark.skipif(not os.path.isdir("/dev/fd"), reason="pipes have no names")  # noqa: PTH112
@pytest.mark.parametrize("form", ["csv", "gzip", "idx", "npy", "npz"])
def test_pipes(form):
    def cells(path):
        with open_table(path) as found:
            return cells_of(found)

    reading, writing = os.pipe()
    os.write(writing, SEEDS[form])
    os.close(writing)
    pipe, expected = f"/dev/fd/{reading}", read(SEEDS[form])[1]
    assert cells(pipe) == expected
    with pytest.raises(InputError, match="the pipe is empty, or was read already"):
        cells(pipe)
    os.close(reading)
