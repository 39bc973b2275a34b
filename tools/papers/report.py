"""What a paper provides, and its report: Markdown, with a CSV for each table and each plot."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from ...sim.files import write_files
from ..reports.csv_text import Records, csv_text
from ..reports.plots import figure_files
from ..studies.cells import Cell, Results

REPORT, ATTACHMENTS = "report.md", "report"


@dataclass(frozen=True)
class ReportTable:
    """A table of `header` and `rows`. NAME.csv holds `data`."""

    name: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    data: Records


@dataclass(frozen=True)
class Plot:
    """A figure, saved as NAME.png and in any other formats. NAME.csv holds `data`."""

    name: str
    caption: str
    figure: Figure
    data: Records


@dataclass(frozen=True)
class Attachment:
    """Any other file, linked from the report. `name` includes its suffix."""

    name: str
    caption: str
    content: str


Block = str | ReportTable | Plot | Attachment


@dataclass(frozen=True)
class Section:
    """A heading and its content. A string is a paragraph of Markdown."""

    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Report:
    """A whole report. It opens with the findings and the cuts, which the command also prints.

    `findings` are the main results, a sentence each, and `figures` are their numbers as JSON.
    `cuts` say, a sentence each, where this run did less than the paper.
    """

    title: str
    introduction: str
    sections: Sequence[Section]
    findings: Sequence[str]
    cuts: Sequence[str]
    figures: Mapping[str, Any]


@dataclass(frozen=True)
class Request:
    """What the user asked for. `parts` holds the chosen ones of `Paper.parts`, by default all.

    `kept` has the keys of the stored cells, if the user keeps outdated results. A paper whose cells
    have changed then asks for its earlier ones, so that a finished folder stays finished.
    """

    full: bool = False
    seed: int = 0
    parts: tuple[str, ...] = ()
    kept: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Paper:
    """A paper: a request's cells and fingerprints, the report on them, and its parts' names.

    Cells start in the order given, so the costliest should come last. `report` finds a result by
    building its cell again: `results[cell]`. A cell that the default and the full run have in
    common is computed once for a folder.
    """

    cells: Callable[[Request], Sequence[Cell]]
    fingerprints: Callable[[Request], Sequence[Cell]]
    report: Callable[[Request, Results], Report]
    parts: tuple[str, ...]


def write_report(
    report: Report, folder: Path, command: str, formats: Sequence[str] = ("png",)
) -> tuple[Path, ...]:
    """Write every file or none, and return their paths, the Markdown's first."""
    files: dict[str, str | bytes] = {}
    paragraphs = [f"# {report.title}", report.introduction, f"Made by `{command}`."]
    for title, items in (("Findings", report.findings), ("What was cut", report.cuts)):
        if items:
            paragraphs += [f"## {title}", "\n".join(f"- {item}" for item in items)]
    for section in report.sections:
        paragraphs.append(f"## {section.title}")
        for block in section.blocks:
            paragraphs.append(_markdown(block))
            for name, content in _files(block, formats):
                if files.setdefault(name, content) != content:
                    raise ValueError(f"two parts of the report write {name}")
    attached = {folder / ATTACHMENTS / name: content for name, content in files.items()}
    write_files({**attached, folder / REPORT: "\n\n".join(paragraphs) + "\n"})
    return (folder / REPORT, *attached)


def _markdown(block: Block) -> str:
    if isinstance(block, str):
        return block
    if isinstance(block, Attachment):
        return f"{block.caption}: {_link(block.name)}"
    source = f"Data: {_link(f'{block.name}.csv')}"
    if isinstance(block, Plot):
        return f"![{block.caption}]({ATTACHMENTS}/{block.name}.png)\n\n{block.caption} {source}"
    rule = ["---", *["---:"] * (len(block.header) - 1)]
    return "\n".join([*map(_table_row, (block.header, rule, *block.rows)), "", source])


def _link(name: str) -> str:
    return f"[{name}]({ATTACHMENTS}/{name})"


def _table_row(cells: Sequence[object]) -> str:
    texts = ("-" if cell is None else str(cell).replace("|", r"\|") for cell in cells)
    return f"| {' | '.join(texts)} |"


def _files(block: Block, formats: Sequence[str]) -> Iterator[tuple[str, str | bytes]]:
    if isinstance(block, Attachment):
        yield block.name, block.content
    if isinstance(block, ReportTable | Plot):
        yield f"{block.name}.csv", csv_text(block.data)
    if isinstance(block, Plot):
        yield from figure_files(block.figure, block.name, formats).items()
