import pytest

from threshnet.sim import InputError
from threshnet.sim.files import decode_text

ENCODINGS = ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
TEXTS = [
    "thé\n",
    "1,café\r\n",
    "señor\n",
    "+1,-1,?\n" * 50,
    "É\nÉ\n½\n" * 9,
    "\x1b[32mred\x1b[0m,1\n",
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


@pytest.mark.parametrize(
    ("text", "code_page"),
    [("名前、身長、体重", "shift_jis"), ("이름 나이 성별", "cp949"), ("имя, я, юг", "cp1251")],
)
def test_a_comment_may_be_in_any_code_page(text, code_page):
    for end in ("\nk = 1", "\nk = 10"):
        assert decode_text(f"# {text * 9}{end}".encode(code_page)).endswith(end)


@pytest.mark.parametrize("encoding", [each for each in ENCODINGS if each != "cp1252"])
def test_any_script_is_decoded(encoding):
    text = "名前,věk,имя\n太郎,1,\N{CAT}\n" * 20
    assert decode_text(text.encode(encoding)) == text


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize(
    "text", ["一,最,y\n" + "1,2,0\n" * 50, "Ā,b\n1,2\n", "名前\u3000,値\n" * 20], ids=range(3)
)
def test_characters_with_a_zero_low_byte_need_no_byte_order_mark(text, encoding):
    assert decode_text(text.encode(encoding)) == text


def test_a_byte_order_mark_settles_any_doubt():
    text = "一,\u3000\u3000\N{GRINNING FACE}\n" * 20
    assert decode_text(text.encode("utf-16")) == decode_text(text.encode("utf-32")) == text


def test_other_bytes_are_refused():
    with pytest.raises(InputError, match=r"^not text in UTF-8, .*; save it as UTF-8$"):
        decode_text("1,2,3\n".encode("utf-16")[:-1])
