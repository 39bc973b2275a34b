"""Writes a core's Verilog, its testbench and its data sheet."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...sim import Network
from ...sim.encoding.description import meanings
from ...sim.files import PathLike, check_writable, write_files
from ...sim.model.network import shape_text
from ..cores.folded.image import load_image, network_hash
from ..cosim.budget import affordable_vectors
from ..cosim.expected import expected_layers, expected_results
from ..cosim.traffic import make_traffic
from ..cosim.vectors import choose_vectors
from ..lib.options import CoreOptions
from ..lib.ports import result_field, to_integers
from ..verilog.render import render
from ..verilog.source import verilog_source
from .top import Top, make_top

_MOST_TESTBENCH_VECTORS = 4096
_MOST_TESTBENCH_BEATS = 32_768


@dataclass(frozen=True)
class Export:
    """The files that `export` wrote, and the core's timing in clocks.

    `image` is the load image of a loadable core.
    """

    verilog: Path
    testbench: Path
    datasheet: Path
    latency: int
    cycles_per_vector: int
    image: Path | None = None


def export(network: Network, folder: PathLike, **options: Any) -> Export:
    """Write NAME.v, NAME_tb.v and NAME.md into `folder`, and NAME.bin for a loadable core.

    `options` are those of `CoreOptions`.
    """
    chosen = CoreOptions(**options)
    paths = export_paths(folder, chosen.name)
    image = _image_path(folder, chosen) if chosen.loadable else None
    for path in filter(None, [*paths, image]):
        check_writable(path)
    top = make_top(network, chosen)
    texts = (
        verilog_source(network, chosen, top),
        _testbench(network, chosen, top),
        _datasheet(network, chosen, top),
    )
    files: dict[Path, str | bytes] = dict(zip(paths, texts, strict=True))
    if image:
        files[image] = load_image(network)
    write_files(files)
    verilog, testbench, datasheet = paths
    return Export(verilog, testbench, datasheet, top.latency, top.cycles_per_vector, image)


def export_image(network: Network, folder: PathLike, **options: Any) -> Path:
    """Write NAME.bin alone. Of the `options`, only the name matters: an image fits any folding."""
    path = _image_path(folder, CoreOptions(**{"arch": "folded", **options, "loadable": True}))
    write_files({path: load_image(network)})
    return path


def export_paths(folder: PathLike, name: str) -> list[Path]:
    """Those of the Verilog, the testbench and the data sheet."""
    return [Path(folder, name + suffix) for suffix in (".v", "_tb.v", ".md")]


def _image_path(folder: PathLike, options: CoreOptions) -> Path:
    return Path(folder, f"{options.name}.bin")


def _testbench(network: Network, options: CoreOptions, top: Top) -> str:
    most = min(_MOST_TESTBENCH_VECTORS, _MOST_TESTBENCH_BEATS // top.beats)
    affordable = affordable_vectors(top, "icarus", share=0.5)
    x = choose_vectors(network, None, seed=0, most=affordable)[:most]
    traffic = make_traffic(top, x)
    trace = network.trace(x)
    return render(
        "testbench.v",
        top,
        options.name,
        beats=[beat.data for beat in traffic.beats],
        layers=list(map(to_integers, expected_layers(network, trace, folded=bool(top.folding)))),
        labels=[f"layer {index}" for index in range(len(trace))],
        results=to_integers(expected_results(network, trace)),
        patience=traffic.patience,
    )


def _datasheet(network: Network, options: CoreOptions, top: Top) -> str:
    return render(
        "datasheet.md",
        top,
        options.name,
        network=network,
        options=options,
        shape=shape_text(network.shape),
        network_hash=f"{network_hash(network):08x}",
        result=result_field(network),
        image_bytes=len(load_image(network)) if top.loadable else None,
        classes=[_table_cell(name) for name in network.classes or ()],
        input_meanings=list(meanings(network.encoding, _table_cell)) if network.encoding else [],
    )


def _table_cell(name: str | int | float) -> str:
    """A name or a category as JSON in a code span, where Markdown and HTML mean nothing."""
    text = json.dumps(name, ensure_ascii=not str(name).isprintable())
    return "`" + text.replace("`", "\\u0060").replace("|", "\\u007c") + "`"
