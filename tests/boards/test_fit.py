from dataclasses import replace

import pytest

from threshnet.boards import DoesNotFitError, build
from threshnet.boards.bitstream.fit import FILL, CoreRequest, design_for, designs
from threshnet.hdl import CoreOptions, estimate
from threshnet.hdl.toolchain.chips import find_chip
from threshnet.sim import InputError
from threshnet.sim.errors import arguments_as_flags

from ..hdl.helpers import paired_network
from ..reference import random_network

HX1K, UP5K, GW1N9 = map(find_chip, ["iCE40HX1K", "iCE40UP5K", "GW1NR-9C"])
PAIRED = paired_network(64, 8)
MNIST = random_network((784, 64, 64, 64, 10), "argmax")


def first(network, chip, **request):
    return next(designs(network, CoreRequest(**request), chip), None)


def test_a_small_network_is_pipelined_with_a_deeper_and_folded_cores_behind_it():
    usual, deeper, *folded = designs(PAIRED, CoreRequest(), UP5K)
    assert (usual.options.arch, deeper.options.arch) == ("pipelined", "pipelined")
    assert deeper.latency > usual.latency
    assert {design.options.arch for design in folded} == {"folded"}
    cycles = [design.cycles_per_vector for design in folded]
    assert cycles == sorted(set(cycles))


@pytest.mark.parametrize("chip", [HX1K, UP5K, GW1N9, replace(UP5K, ram_blocks=18)])
@pytest.mark.parametrize("loadable", [False, True])
def test_no_faster_folded_core_fits(chip, loadable):
    network = random_network((200, 64, 64, 10), "argmax")
    chosen, fill = first(network, chip, loadable=loadable, arch="folded"), FILL[chip.family]
    assert chosen == design_for(network, chosen.options)
    assert chosen.fits(chip, fill)
    faster = chosen
    for _ in range(8):
        try:
            options = replace(chosen.options, cycles=faster.cycles_per_vector - 1)
            faster = design_for(network, options)
        except InputError:  # No folded core is as fast as that.
            break
        is_hardly_faster = 1.02 * faster.cycles_per_vector >= chosen.cycles_per_vector
        assert not faster.fits(chip, fill) or (is_hardly_faster and faster.cells >= chosen.cells)


def test_flip_flops_can_be_what_rules_a_pipeline_out():
    network = random_network((64, 24, 4), "argmax")
    assert first(network, GW1N9).options.arch == "pipelined"
    # nextpnr packs 658 for this core alone.
    assert first(network, replace(GW1N9, flip_flops=900)).options.arch == "folded"


@pytest.mark.parametrize("asked", [{"loadable": True}, {"cycles": 40}, {"arch": "folded"}])
def test_flags_that_imply_a_folded_core(asked):
    assert {each.options.arch for each in designs(PAIRED, CoreRequest(**asked), UP5K)} == {"folded"}


def test_what_the_user_fixes_has_no_fallback():
    (folded,) = designs(MNIST, CoreRequest(cycles=300), UP5K)
    options = CoreOptions(arch="folded", target="ice40", stream_width=8, cycles=300)
    assert replace(folded, options=options) == design_for(MNIST, options)
    (pipelined,) = designs(PAIRED, CoreRequest(pipeline_depth=2), UP5K)
    assert pipelined.options.pipeline_depth == 2


def test_a_design_without_headroom_is_tried_only_as_a_last_resort():
    tight = replace(UP5K, cells=first(PAIRED, UP5K).cells)
    assert first(PAIRED, tight).options.arch == "folded"
    assert first(PAIRED, tight, arch="pipelined").cells == tight.cells
    assert first(PAIRED, replace(tight, cells=tight.cells - 1), arch="pipelined") is None


def test_our_own_choice_is_never_slow_to_route():
    network, chip = random_network((256, 144, 4), "argmax"), find_chip("LFE5U-85F")
    assert first(network, chip, arch="pipelined").cells > 16_000
    assert max(design.cells for design in designs(network, CoreRequest(), chip)) <= 16_000


@pytest.mark.parametrize(
    ("shape", "asked", "message"),
    [
        (
            (784, 1024, 1024, 1024, 10),
            {},
            r"^the network does not fit icestick: a folded core and the link need about [\d,]+ "
            r"cells and 7\d\d RAM blocks, but its iCE40HX1K has 1,280 cells and 16 RAM blocks; "
            r"--board ulx3s would do$",
        ),
        ((784, 100, 10), {}, r"; --board icebreaker would do$"),
        ((784, 256, 256, 256, 10), {}, r"; --board icebreaker would do$"),
        # Its SPRAM gives only 64 weights a clock.
        ((784, 256, 256, 256, 10), {"cycles": 4000}, r"; --board tang_nano_9k would do$"),
        ((784, 64, 10), {"arch": "pipelined"}, r"; it fits without --arch, or --board ulx3s "),
        ((784, 64, 10), {"cycles": 200}, r"; it fits without --cycles, or --board \w+ would do$"),
        ((2048, 2048, 10), {}, r"; no known board would do, so use a smaller network$"),
    ],
)
def test_a_network_that_cannot_fit_is_refused_untouched(shape, asked, message, tmp_path):
    stages = []
    network = random_network(shape, "argmax")
    with arguments_as_flags(), pytest.raises(DoesNotFitError, match=message):
        build(network, "icestick", tmp_path / "out", progress=stages.append, **asked)
    assert stages == ["choosing the core"]
    assert not (tmp_path / "out").exists()


def test_a_core_that_is_hardly_faster_does_not_come_before_a_much_smaller_one(monkeypatch):
    usual = estimate(PAIRED, arch="folded")
    speeds_and_sizes = [(1000, 4000), (1010, 2400), (1020, 2500), (1021, 2000), (5000, 900)]
    cores = [replace(usual, cycles_per_vector=c, cells=n) for c, n in speeds_and_sizes]
    monkeypatch.setattr("threshnet.boards.bitstream.fit.folded_frontier", lambda *_: iter(cores))
    tried = designs(PAIRED, CoreRequest(arch="folded"), UP5K)
    assert [design.cycles_per_vector for design in tried] == [1010, 5000]


def test_a_core_that_fits_is_found_behind_a_smaller_one_that_does_not():
    """Weights in logic make the smallest core of this speed, but leave the link no room."""
    network = random_network((208, 16, 3), "argmax")
    request = CoreRequest(cycles=50)
    assert not design_for(network, request.options(network, "ice40")).fits(HX1K)
    found = next(designs(network, request, HX1K))
    assert found.fits(HX1K, FILL["ice40"])
    assert found == design_for(network, found.options)
