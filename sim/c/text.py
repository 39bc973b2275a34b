"""Users' text and names in C source, which is always plain ASCII."""

import re
import textwrap

from jinja2 import Environment

from ..errors import InputError, argument, quote
from ..templates import templates_of

MAX_NAME_LENGTH = 64
MAX_LITERAL_BYTES = 4095
"""The longest string literal that every C99 compiler takes."""
LINE_LENGTH = 100

_KEYWORDS = """
auto break case char const continue default do double else enum extern float for goto if inline int
long register restrict return short signed sizeof static struct switch typedef union unsigned void
volatile while
"""
# A backslash could join two lines, and so could the trigraph ??/.
_UNSAFE_IN_COMMENT = re.compile(r"[^ -~]|\\|(?<=\*)/|(?<=/)\*|(?<=\?)\?")
_UNSAFE_IN_STRING = re.compile(rb'[^ -~]|["\\?]')


def check_identifier(name: object) -> None:
    """Refuse a `name` that cannot begin the names of a C program's functions and macros."""
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
        raise InputError(
            f"{argument('name')} must be a C identifier, not {quote(name)}; "
            "use letters, digits and _, with a letter first"
        )
    if name in _KEYWORDS.split():
        raise InputError(f"{argument('name', name)} is a reserved word in C; choose another")
    if len(name) > MAX_NAME_LENGTH:
        raise InputError(
            f"{argument('name')} has {len(name)} characters; use at most {MAX_NAME_LENGTH}"
        )


def in_comment(text: object) -> str:
    """`text` as it can stand between spaces in a comment, with <U+000A> for a line feed."""
    return _UNSAFE_IN_COMMENT.sub(lambda found: f"<U+{ord(found[0]):04X}>", str(text))


def comment(text: str) -> str:
    """A block comment. Each line of `text` is wrapped, and keeps its indent."""
    lines = []
    for line in map(in_comment, text.strip("\n").split("\n")):
        indent = " " * 2 * (len(line) - len(line.lstrip()))
        wrapped = textwrap.wrap(
            line, LINE_LENGTH - 3, subsequent_indent=indent, break_on_hyphens=False
        )
        lines += [f" * {each}" for each in wrapped] or [" *"]
    return "\n".join(["/*", *lines, " */"])


def utf8(text: object) -> bytes:
    return str(text).encode(errors="backslashreplace")


def string(text: object) -> str:
    """A literal of `text` in UTF-8, which may have at most `MAX_LITERAL_BYTES`."""
    # Unlike a hexadecimal escape, an octal one ends after three digits.
    escaped = _UNSAFE_IN_STRING.sub(lambda found: b"\\%03o" % found[0][0], utf8(text))
    return f'"{escaped.decode()}"'


def c_templates(package: str) -> Environment:
    """The templates of `package`, with the filters `comment`, `in_comment` and `c_string`."""
    templates = templates_of(package)
    templates.filters |= {"comment": comment, "in_comment": in_comment, "c_string": string}
    return templates
