"""The register buses against clients that threshnet did not write."""

import json
from dataclasses import asdict

import pytest

from .bus_cases import case_of
from .cocotb_runs import run_cocotb

pytestmark = pytest.mark.icarus


def run_scenario(name, folder, seed=0, resets=8):
    """Returns how many tests ran, and how many failed."""
    case = case_of(name)
    core = case.design.core
    facts = {"bus": case.bus, "inputs": case.inputs, "groups": case.groups, "seed": seed}
    facts |= {"beat_bytes": core.beat_width // 8, "cycles": core.cycles_per_vector}
    facts |= {"networks": list(map(asdict, case.networks)), "resets": resets}
    (folder / "case.json").write_text(json.dumps(facts, default=bytes.hex))
    (verilog := folder / "core.v").write_text(case.verilog)
    return run_cocotb("bus_client", verilog, {"CASE": str(folder / "case.json")})


@pytest.mark.parametrize(
    "name",
    [
        "axi-lite pipelined",
        "axi-lite loadable",
        "wishbone raw loadable",
        "wishbone learning",
        "spi raw loadable",
    ],
)
def test_no_wrong_answer_and_no_hang(tmp_path, name):
    assert run_scenario(name, tmp_path) == (1, 0)
