"""Writes a learning core's files, and measures it on a chip."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ....sim.files import PathLike, check_writable, write_files
from ....sim.model.network import shape_text
from ....sim.theory import window
from ...cosim.budget import affordable_clocks
from ...design.export import export_paths
from ...design.measure import choose_device, measure_top
from ...lib.ports import to_integers
from ...toolchain.flow import Measurement
from ...verilog.render import render
from .options import asked_options
from .probes import watched_values
from .stimulus import Lesson
from .top import LearningTop
from .traffic import expected_bits, lesson_traffic

_MOST_TESTBENCH_CLOCKS = 40_000
_WINDOWS_LISTED = 8
_LABELS = {"threshold": "a threshold", "hidden": "a hidden unit", "dropped": "dropped"}


@dataclass(frozen=True)
class LearningExport:
    """The files that `export_learning` wrote, and the core's timing in clocks."""

    verilog: Path
    testbench: Path
    datasheet: Path
    latency: int
    cycles_per_vector: int
    cycles_per_sample: int


def export_learning(folder: PathLike, **options: Any) -> LearningExport:
    """Write NAME.v, NAME_tb.v and NAME.md into `folder`.

    `options` are the parameters of `LearningCore`, and `name`.
    """
    chosen = asked_options(options)
    verilog, testbench, datasheet = paths = export_paths(folder, chosen.name)
    for path in paths:
        check_writable(path)
    top = LearningTop(chosen)
    write_files({verilog: top.source(), testbench: _testbench(top), datasheet: _datasheet(top)})
    timing = top.latency, top.cycles_per_vector, top.cycles_per_sample
    return LearningExport(verilog, testbench, datasheet, *timing)


def measure_learning(
    *, device: str | None = None, route: bool = False, **options: Any
) -> Measurement:
    """What `measure` does, for a learning core. `options` are those of `export_learning`."""
    chosen = asked_options(options)
    chip, top = choose_device(device, chosen.target), LearningTop(chosen)
    return measure_top(top, top.source(), chosen.name, chip, route=route)


def _testbench(top: LearningTop) -> str:
    options = top.options
    clocks = min(_MOST_TESTBENCH_CLOCKS, affordable_clocks(options.word_bits, "icarus", 0.5))
    lesson = Lesson(options, 0, clocks)
    traffic = lesson_traffic(top, lesson, 0)
    expected = expected_bits(options, lesson.recalls)
    # Every counter at every recall would swamp the file.
    _, *watched = watched_values(options)
    return render(
        "testbench.v",
        top,
        options.name,
        probes=top.probes[1:],
        beats=[beat.data for beat in traffic.beats],
        tags=[beat.user << 1 | beat.last for beat in traffic.beats],
        layers=[to_integers(expected[each.name].reshape(-1, each.word_bits)) for each in watched],
        labels=[_LABELS[each.name] for each in watched],
        results=to_integers(expected["output"]),
        lasts=traffic.lasts,
        patience=traffic.patience,
    )


def _datasheet(top: LearningTop) -> str:
    options = top.options
    sizes = sorted({*range(1, min(_WINDOWS_LISTED, options.max_group) + 1), options.max_group})
    return render(
        "learning.md",
        top,
        options.name,
        options=options,
        shape=shape_text(options.shape),
        windows={size: window(options.inputs, size, options.k) for size in sizes},
    )
