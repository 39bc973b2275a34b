"""Refuses Verilog that Yosys, which reads it for a proof, may not read as a simulator does."""

import re
from collections.abc import Iterator
from pathlib import Path

from ...sim import InputError
from ...sim.errors import argument
from ..verilog.weights import READMEMH

_LONGEST_MACRO = 1 << 16
_STRING = r'"(?:\\.|[^"\\\n])*"'
# Comments, attributes, strings and escaped names, inside which nothing is code.
_NOT_CODE = re.compile(
    rf'//[^\n]*|/\*[\s\S]*?\*/|\(\*(?!\s*\))(?:{_STRING}|[^"/`])*?\*\)|{_STRING}|\\\S+'
)
_HINT = re.compile(
    r"(?i)^/[/*]\s*(?:verilator\s+(?!lint_)\w+|\w+\s+(?:translate_o|synthesis_o|\w+_case\b)\w*)"
    r"|^\(\*.*\b(?:full_case|parallel_case|blackbox|whitebox)\b"
    r"|^\\.*(?:[`\"]|/[/*])",
    re.DOTALL,
)
_NAME = r"(?<![\w$'])[A-Za-z_][\w$]*"
_WORDS = "force release deassign defparam specify task real wand wor tri0 tri1 triand trior trireg"
_BEFORE_DELAYS = """
assign wire tri uwire supply0 supply1 signed scalared vectored and nand or nor xor xnor buf not
bufif0 bufif1 notif0 notif1 always initial forever begin end else endcase default
"""
_IN_BLOCKS = "begin end if else for while repeat case casex casez default endcase endfunction"

# Each pattern, and the advice for what it finds.
_REFUSED = {
    r"`(?!(?:timescale|default_nettype\s+(?:none|wire)|resetall)\b)\w*": (
        "resolve macros, includes and conditions first, as `iverilog -E` does"
    ),
    r"(?<![\w$])\$(?!(?:signed|unsigned|clog2)\b)\w*": "leave out system tasks",
    rf"(?<![\w$])(?:{'|'.join(_WORDS.split())})(?![\w$])": "write the logic without it",
    r"[\w$\]]\s*\.\s*[A-Za-z_][\w$]*": "use ports in place of hierarchical names",
    r"\(\*(?!\s*\))|/[*/]|[^\t\n\f -~]": "leave it out",
}
_CLOCK = re.compile(r"\bposedge\b")
# Parameters follow the name of a module. Any other # is a delay.
_BEFORE_PARAMETERS = re.compile(rf"([:@]?)\s*({_NAME})\s*$")
# The rest of a block, and perhaps more: none of these words can stand inside one.
_REST = r".*?(?=(?<![\w$])(?:always|assign|initial|wire|endmodule|endgenerate|function)(?![\w$]))"
_CLOCKED_BLOCK = re.compile(rf"\bposedge\b{_REST}", re.DOTALL)
_LISTED_BLOCK = re.compile(rf"@\s*\(([\w\s,]+)\)({_REST})", re.DOTALL)
_TARGET = re.compile(rf"({_NAME})(?=((?:\s*\[[^\]]*\])*)\s*=(?!=))")
_MACRO = re.compile(rf'{_STRING}|\\\S+|`define[ \t]+(\w+)[ \t]([^\n"\\]*)$|`(\w+)', re.MULTILINE)
_BLOCKING = re.compile(r"(?<![\w$])reg\s[^;]*|(?<![<>=!])(=)(?!=)")
_INITIAL_VALUE = re.compile(r"^(\s*reg (?:\[\d+:0\] )?\w+) = \d+'h[0-9a-f]+;", re.MULTILINE)
_CONTENTS = re.compile(r"^  initial begin(?:\n    \w+\[\d+\] = \d+'h[0-9a-f]+;)++\n  end$", re.M)
_PARTIAL_WRITE = re.compile(r"(?<=\)\n)      \w+\[[\w\[\]:']+\]\[\d+:\d+\] <= \w+;")


def plain_verilog(text: str, path: Path | None = None) -> str:
    """The text without comments and attributes. Raises an InputError if it is not plain."""

    def refuse(within: str, position: int, found: str, advice: str) -> InputError:
        line, found = within.count("\n", 0, position) + 1, " ".join(found.split())[:40] or found
        return InputError(
            f"{path or 'the export'}, line {line}: simulation and synthesis may differ on "
            f"{found!a}, so {argument('prove')} refuses it; {advice}"
        )

    def without_remark(match: re.Match[str]) -> str:
        if _HINT.search(match[0]):
            raise refuse(text, match.start(), match[0], "leave it out")
        return match[0] if match[0][0] in '"\\' else " " + "\n" * match[0].count("\n")

    def defused(match: re.Match[str]) -> str:
        return "0" if match[0][0] == '"' else re.sub(r"\W", "_", match[0])

    macros: dict[str, str] = {}

    def expanded(match: re.Match[str]) -> str:
        """Macros without arguments are put in here, so that the checks see what they stand for."""
        if match[1]:
            body = _MACRO.sub(expanded, match[2]).strip()
            if len(body) > _LONGEST_MACRO:  # Macros of macros can double on every line.
                raise refuse(match.string, match.start(), "`define", "use a shorter macro")
            macros[match[1]] = body
            return ""
        return macros.get(match[3], match[0])

    plain = _MACRO.sub(expanded, _NOT_CODE.sub(without_remark, text))
    if _CLOCK.search(plain):  # Contents from a file go the way of all others, below.
        plain = READMEMH.sub("", plain)
    code = re.sub(rf"{_STRING}|\\\S+", defused, plain)
    for position, found, advice in _findings(code):
        raise refuse(code, position, found, advice)
    if not _CLOCK.search(code):
        return plain
    # A proof starts from any state and assumes nothing of what a memory holds. Yosys would take
    # minutes over an export's initial values, and over its writes to parts of a wide word.
    plain = _PARTIAL_WRITE.sub(";", plain)
    plain = _CONTENTS.sub(lambda match: "\n" * match[0].count("\n"), plain)
    return _INITIAL_VALUE.sub(r"\1;", plain)


def _findings(code: str) -> Iterator[tuple[int, str, str]]:
    for pattern, advice in _REFUSED.items():
        yield from ((match.start(), match[0], advice) for match in re.finditer(pattern, code))
    for match in re.finditer("#", code):
        before = _BEFORE_PARAMETERS.search(code[max(0, match.start() - 200) : match.start()])
        if not before or before[1] or before[2] in _BEFORE_DELAYS.split():
            yield match.start(), "#", "leave out delays"
    if _CLOCK.search(code):
        # In a simulator these race with the clock.
        for match in re.finditer(r"@(?!\s*\(\s*(?:pos|neg)edge\b)\*?", code):
            yield match.start(), match[0], "in a clocked core, use assign"
        for block in _CLOCKED_BLOCK.finditer(code):
            for match in filter(lambda match: match[1], _BLOCKING.finditer(block[0])):
                yield block.start() + match.start(), "=", "in a clocked block, use <="
    else:
        for match in re.finditer(r"(?<![\w$])initial(?![\w$])", code):
            yield match.start(), "initial", "use assign"
    yield from _stale_reads(code)


def _stale_reads(code: str) -> Iterator[tuple[int, str, str]]:
    """A simulator runs a block or a function again only when its list or an argument changes."""
    shared = {*_IN_BLOCKS.split(), *re.findall(rf"\bfunction\b[^;(]*?({_NAME})\s*[;(]", code)}
    for declaration in re.findall(r"\b(?:parameter|localparam)\b[^;]*", code):
        shared.update(re.findall(rf"({_NAME})\s*=", declaration))
    for event in re.finditer(r"@(?!\s*(?:\*|\(\s*(?:\*|posedge\b|negedge\b)))", code):
        if block := _LISTED_BLOCK.match(code, event.start()):
            whole = (name for name, index in _TARGET.findall(block[2]) if not index)
            known = shared.union(whole, re.findall(_NAME, block[1]))
            body = re.sub(r"\bbegin\s*:\s*\w+", "", _TARGET.sub("", block[2]))
            if known.issuperset(re.findall(_NAME, body)):
                continue
        yield event.start(), "@", "write @* in place of a list that may lack a signal"
    for function in re.finditer(r"\bfunction\b.*?\bendfunction\b", code, re.DOTALL):
        own = re.findall(r"\b(?:function|input|reg|integer)\b[^;]*|\bbegin\s*:\s*\w+", function[0])
        known = shared.union(re.findall(_NAME, " ".join(own)))
        for name in re.finditer(_NAME, function[0]):
            if name[0] not in known:
                yield function.start() + name.start(), name[0], "pass it to the function"
