"""The examples in the manual's pages."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

_BLOCK = re.compile(r"^(<!-- not run: [^\n]+ -->\n)?```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@dataclass
class Example:
    """A fenced block. `<!-- not run: REASON -->` above it marks one that tests can only parse."""

    language: str
    text: str
    is_run: bool

    def commands(self):
        """Each shell command's words, with the output that a console block shows for it."""
        text = self.text.replace("\\\n", " ")
        if self.language == "sh":
            pairs = [(line, None) for line in text.splitlines()]
        elif self.language == "console":
            pairs = [part.split("\n", 1) for part in re.split(r"(?m)^\$ ", text)[1:]]
        else:
            pairs = []
        split = [(shlex.split(line, comments=True), shown) for line, shown in pairs]
        return [(words, shown) for words, shown in split if words]


def without_notes(stderr):
    """Whether a tool's start gets a note depends on the machine, and on the tests before."""
    return re.sub(r"(?m)^threshnet: note: starting .*\n", "", stderr)


def examples(page):
    found = _BLOCK.findall(page.read_text(encoding="utf-8"))
    return [Example(language, text, not mark) for mark, language, text in found]
