"""Runs a core in Amaranth's own simulator. It mirrors harness.v.jinja."""

from contextlib import nullcontext
from pathlib import Path
from typing import Any

from amaranth.hdl import ClockDomain, Module, Signal
from amaranth.sim import Simulator

from ..buses.axi import AxiStreamTop
from ..design.top import Top
from .traffic import Observation, Offer, Traffic

_PERIOD = 1e-8
_RESET_CLOCKS = 2


def run_in_amaranth(top: Top, traffic: Traffic, vcd: Path | None = None) -> Observation:
    seen = Observation(layers={index: [] for index in range(len(top.probes))})
    m = Module()
    m.submodules.dut = top
    if isinstance(top, AxiStreamTop):
        m.domains.harness = domain = ClockDomain()
        m.d.comb += top.aclk.eq(domain.clk)
    simulator = Simulator(m)
    if isinstance(top, AxiStreamTop):
        simulator.add_clock(_PERIOD, domain="harness")

    async def testbench(context: Any) -> None:
        drive = _drive_streams if isinstance(top, AxiStreamTop) else _drive_logic
        await drive(context, top, traffic, seen)

    simulator.add_testbench(testbench)
    with simulator.write_vcd(str(vcd)) if vcd else nullcontext():
        simulator.run()
    return seen


def _digits(context: Any, signal: Signal) -> str:
    return f"{context.get(signal):0{len(signal)}b}"


async def _drive_logic(context: Any, top: Top, traffic: Traffic, seen: Observation) -> None:
    for clock, beat in enumerate(traffic.beats):
        context.set(top.x, beat.data)
        await context.delay(_PERIOD)
        seen.offers.append(Offer(clock, True, "0", _digits(context, top.y)))
        for index, probe in enumerate(top.probes):
            seen.layers[index].append(_digits(context, probe.out))


async def _drive_streams(context: Any, top: Top, traffic: Traffic, seen: Observation) -> None:
    await context.tick("harness").repeat(_RESET_CLOCKS)
    context.set(top.aresetn, 1)
    beats, stalls = iter(traffic.beats), iter(traffic.stalls)
    beat, stall = next(beats, None), next(stalls, 0)
    clock = quiet = waited = 0
    while quiet <= traffic.patience:
        offering = beat is not None and waited >= beat.gap
        port = "s_axis_load" if beat is not None and beat.load else "s_axis"
        context.set(top.s_axis_tvalid, offering and port == "s_axis")
        if top.loadable:
            context.set(top.s_axis_load_tvalid, offering and port == "s_axis_load")
        context.set(top.m_axis_tready, stall == 0)
        if beat is not None and offering:
            context.set(getattr(top, f"{port}_tdata"), beat.data)
            context.set(getattr(top, f"{port}_tlast"), beat.last)
            if top.user_bits:
                context.set(top.s_axis_tuser, beat.user)

        quiet, waited = quiet + 1, waited + 1
        if offering and context.get(getattr(top, f"{port}_tready")):
            if port == "s_axis":
                seen.beats_taken.append(clock)
            beat, quiet, waited = next(beats, None), 0, 0
        if context.get(top.m_axis_tvalid):
            last, data = _digits(context, top.m_axis_tlast), _digits(context, top.m_axis_tdata)
            seen.offers.append(Offer(clock, stall == 0, last, data))
            if stall:
                stall -= 1
            elif (following := next(stalls, None)) is not None:
                stall, quiet = following, 0
        for index, probe in enumerate(top.probes):
            if context.get(probe.done):
                seen.layers[index].append(_digits(context, probe.out))
        await context.tick("harness")
        clock += 1
