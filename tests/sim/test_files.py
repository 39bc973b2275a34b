import pytest

from threshnet.sim import InputError
from threshnet.sim.files import decode_text

ENCODINGS = ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
TEXTS = [
    "thé\n",
    "1,café\r\n",
    "señor\n",
    "+1,-1,?\n" * 50,
    "k = 0.4 # 5 €, coding: latin-1\n",
    "0,1\n" * 100_000 + "1,é\n",
]


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("text", TEXTS, ids=range(len(TEXTS)))
def test_every_documented_encoding_is_decoded(text, encoding):
    assert decode_text(text.encode(encoding)) == text


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("text", ["", "é", "ü\n", "aß", "? ?\n"])
def test_the_shortest_texts_are_decoded(text, encoding):
    assert decode_text(text.encode(encoding)) == text


def test_a_comment_may_be_in_any_code_page():
    assert decode_text("k = 1 # 名前、値\n".encode("shift_jis")).startswith("k = 1 # ")


def test_other_bytes_are_refused():
    with pytest.raises(InputError, match=r"^not text in UTF-8, .*; save it as UTF-8$"):
        decode_text(bytes(range(255)))
