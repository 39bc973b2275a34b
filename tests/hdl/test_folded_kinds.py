"""Convolutions, integer inputs and class scales in the folded core."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from threshnet.hdl.cores.folded.search import variants

from ..sim.plain_layers import networks
from .helpers import folded_task
from .test_folded import check_plan

MOST_CYCLES = 1500


@st.composite
def planned(draw):
    """A network, its options, and any of its plans that is quick to simulate."""
    network = draw(networks(counts=(1, 2, 3, 4, 6, 9)))
    options = {"stream_width": draw(st.sampled_from([None, 8, 24, 1024]))}
    options["loadable"] = draw(st.booleans())
    task = folded_task(network, 1 if options["loadable"] else draw(st.integers(1, 2)), **options)
    task = task if task.can_share_rows else folded_task(network, **options)
    lanes, width = draw(st.integers(1, max(task.rows))), draw(st.sampled_from([8, 16, 24, 40]))
    slices = draw(st.sampled_from([1, 2, 8])) if task.scans[0].is_integer else 1
    return network, draw(st.sampled_from(list(variants(task, lanes, width, slices)))), options


@pytest.mark.parametrize(
    ("simulator", "examples"),
    [("amaranth", 10), pytest.param("icarus", 10, marks=pytest.mark.icarus)],
)
def test_any_plan_of_any_network_agrees(simulator, examples, monkeypatch):
    @settings(max_examples=examples)
    @given(planned().filter(lambda case: case[1].cycles_per_vector < MOST_CYCLES))
    def check(case):
        network, plan, options = case
        check_plan(network, plan, monkeypatch, 3, simulator=simulator, **options)

    check()
